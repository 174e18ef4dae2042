"""The CAP paper's methods on the real log, and the choice of their settings.

python benchmarks/cap.py accuracy DATA     the test part, beside the rules
python benchmarks/cap.py validate DATA     each open setting, on the last fifth of the training part
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import apphabit
from apphabit.api.categories import app_types
from apphabit.cli.output import print_table
from apphabit.embedding.settings import KINDS, ROLES
from apphabit.evaluation.metrics import METRICS
from apphabit.evaluation.replay import run_tests
from apphabit.evaluation.splits import by_time
from apphabit.prediction import fitting
from apphabit.prediction.engine.method import method_class
from apphabit.prediction.methods import embedded
from apphabit.prediction.settings import FitSettings

SAMPLES = [3 * 10**6, 40 * 10**6]
NOISE = [0, 0.03, 0.3, 1]
# Each setting is varied alone, around the defaults.
GRIDS = {
    "cap": {"neighbour_noise": NOISE, "samples": SAMPLES, "tau_hours": [0.1, 0.25, 1, 24], "sharpness": [5, 20]},
    "ge": {"neighbour_noise": NOISE, "samples": SAMPLES, "window_minutes": [1, 360], "sharpness": [5, 20]},
    "m-ge": {"neighbour_noise": NOISE, "samples": SAMPLES, "sharpness": [5, 20]},
    "prme": {"rate": [0.005, 0.15], "samples": SAMPLES, "penalty": [0, 1e-4, 0.001, 0.03]},
    "sta": {},
}


def measure(log, types, name, options, seeds):
    """Fit before the log's cutoff and test after it. Figures are means over the seeds."""
    split, runs = by_time(log), []
    for seed in range(seeds):
        start = time.process_time()
        model = fitting.learn(log.where(split.train), name, lambda: types, FitSettings(seed=seed, threads=1), options)
        seconds = time.process_time() - start
        launch, switch, *_ = run_tests({name: model}, log, split, 1).scores.to_dicts()
        figures = {metric: launch[metric] for metric in ("acc@1", "acc@5", "mrr", "calibration_error")}
        runs.append(figures | {f"switch {metric}": switch[metric] for metric in ("acc@1", "acc@5", "mrr")})
        runs[-1]["fit, CPU s"] = seconds
    means = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
    return {"method": name, "settings": " ".join(f"{key}={value}" for key, value in options.items()), **means}


def other_vectors(log, types, name):
    """Each choice of a node's two vectors, at unit length and as trained."""
    split = by_time(log)
    model = fitting.learn(log.where(split.train), name, lambda: types, FitSettings(threads=1))
    method, space = model.method, model.method.space
    # Long vectors would make a sharp softmax round distinct scores to zero.
    method.profile = replace(method.profile, sharpness=1)
    roles = {role: np.concatenate([space.vectors(kind, role) for kind in KINDS]) for role in ROLES}
    for role, vectors in (roles | {"the other half": space.halves[0]}).items():
        for length, scale in (("unit", embedded.unit), ("as trained", np.asarray)):
            with mock.patch.object(embedded, "unit", scale):
                method.lookup = embedded.lookup_of(replace(space, halves=np.stack([vectors] * 2)), model.vocabulary.ids)
            launch = run_tests({name: model}, log, split, 1).scores.row(0, named=True)
            yield {"method": name, "vectors": role, "length": length, **{key: launch[key] for key in METRICS}}


def accuracy(arguments):
    log = apphabit.read(arguments.folder / "ubiqlog_launches.csv.gz", clean=False)
    training = log.where(by_time(log).train)
    types, names = app_types(training), arguments.only or list(GRIDS)
    if arguments.job == "validate":
        for name in names:
            variants = [{}, *({key: value} for key, values in GRIDS[name].items() for value in values)]
            print_table(measure(training, types, name, options, arguments.seeds) for options in variants)
            if issubclass(method_class(name), embedded.Embedded):
                print_table(other_vectors(training, types, name))
    else:
        print_table(
            measure(log, types, name, {}, arguments.seeds) for name in arguments.only or [*names, "mru", "markov"]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["accuracy", "validate"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="these methods")
    parser.add_argument("--seeds", type=int, default=3)
    accuracy(parser.parse_args())


if __name__ == "__main__":
    main()
