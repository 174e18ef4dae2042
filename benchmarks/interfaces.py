"""Wall time of every command and library call: python benchmarks/interfaces.py DATA_FOLDER [SIZE]... [--only NAME]...

The sizes are `500` (simulated rows), `ubiqlog` and `6M` (simulated). `cold` runs each command on the 500 rows with
nothing compiled yet. Commands are timed from process start; library calls once imported and compiled.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import apphabit
from apphabit.cli.output import print_table

SIMULATED = {"500": "--rows 500 --users 2", "6M": "--rows 6000000 --users 1788 --apps 1500 --places 10000"}
SIMULATED["cold"] = SIMULATED["500"]
COMMANDS = {
    "--help": "--help",
    "inspect": "inspect {log}",
    "convert": "convert {log} -o clean.parquet",
    "fit": "fit {log} -o model",
    "predict MODEL": "predict model --user u1",
    "predict LOG": "predict {log} --user u1",
    "predict --queries": "predict model --queries queries.csv -o answers.parquet",
    "evaluate": "evaluate {log}",
    "forget": "forget copy --user u2",
    "fit --method cap": "fit {log} --method cap -o space",
    "similar": "similar space --app com.whatsapp",
    "embed": "embed {log} -o vectors.parquet",
    "classify APP": "classify com.whatsapp",
    "classify LOG": "classify {log} --no-encoder -o apps.csv",
    "patterns": "patterns {log}",
    "report": "report {log} --no-encoder -o report.html",
    "demo": "demo",
}
NO_LOG = ("--help", "classify APP", "demo")
QUERIES = 10_000


def run(command: str, cache: str | None = None) -> float:
    if command.startswith("forget"):
        shutil.copy("model", "copy")
    start, extra = time.perf_counter(), {"NUMBA_CACHE_DIR": cache} if cache else {}
    program = [Path(sys.executable).with_name("apphabit"), *command.split()]
    subprocess.run(program, check=True, capture_output=True, env=os.environ | extra)
    return time.perf_counter() - start


def command_seconds(size: str, command: str) -> float:
    if size == "cold":
        return run(command, tempfile.mkdtemp(dir="."))
    return min(run(command) for _ in range(1 if size == "6M" else 2))


def library_seconds(path: str) -> dict[str, float]:
    log, model = apphabit.read(path), apphabit.load("model")
    at = model.default_time("u1").time + timedelta(hours=1)
    calls = {
        "read()": (lambda: apphabit.read(path), 1),
        "load()": (lambda: apphabit.load("model"), 1),
        "predict()": (lambda: model.predict("u1", at), 2000),
        "observe()": (lambda: model.observe("u1", "com.whatsapp", at), 100),
        "predict_many()": (lambda: model.predict_many("queries.csv"), 1),
        "save()": (lambda: model.save("copy"), 1),
        "classify()": (lambda: apphabit.classify(log, encoder=False), 1),
    }
    return {name: min(timeit.repeat(call, number=n, repeat=2)) / n for name, (call, n) in calls.items()}


def shown(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.{2 if seconds < 1 else 1}f} s"


def main(data: Path, sizes: list[str], only: list[str]) -> None:
    table = defaultdict(lambda: dict.fromkeys(sizes))
    Path("queries.csv").write_text("user,time\n" + "u1,2026-06-01 08:00\nu2,2026-06-01 21:00\n" * (QUERIES // 2))
    for size in sizes:
        log = "log.csv" if size in SIMULATED else str(data / "ubiqlog_launches.csv.gz")
        if size in SIMULATED:
            run(f"simulate -o {log} {SIMULATED[size]}")
        for name, command in COMMANDS.items():
            if name in (only or COMMANDS) and (name not in NO_LOG or size in ("cold", "500")):
                seconds = command_seconds(size, command.format(log=log))
                table[name][size] = shown(seconds)
                print(size, name, shown(seconds), file=sys.stderr)
        if size != "cold" and not only:
            for name, seconds in library_seconds(log).items():
                table[name][size] = shown(seconds)
    print_table({"interface": name, **row} for name, row in table.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("sizes", nargs="*", default=["cold", "500", "ubiqlog", "6M"])
    parser.add_argument("--only", action="append", default=[])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(**vars(arguments))
