"""Rebuild the shipped weights of `habit`: python scripts/build_pretrained.py DATA_FOLDER

They learn from the UbiqLog launches before the benchmark's cutoff, and from nothing else.
"""

import sys
from pathlib import Path

import apphabit
from apphabit import storage
from apphabit.evaluation.splits import by_time
from apphabit.prediction.habit import weights
from apphabit.prediction.habit.method import SHIPPED, WEIGHTS_KIND


def main(data: Path) -> None:
    log = apphabit.read(data / "ubiqlog_launches.csv.gz", clean=False)
    training = log.where(by_time(log).train)
    model = apphabit.fit(training, from_scratch=True)
    storage.save(SHIPPED, WEIGHTS_KIND, *weights.to_stored(model.method.vector))
    SHIPPED.chmod(0o644)
    print(f"Trained {weights.SIZE:,} weights on {len(training):,} launches.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
