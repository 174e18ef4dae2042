"""Wall time, CPU time and peak memory of the commands on large simulated logs, on one machine.

python benchmarks/scale.py FOLDER [--log NAME]... [--job NAME]...

The logs are written to FOLDER once. Each run is the real command, in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

APPHABIT = [sys.executable, "-m", "apphabit.cli"]
LOGS = {
    "small": "--users 30",
    "6m": "--users 1788 --rows 6000000 --apps 1500 --places 10000",
    "60m": "--users 17880 --rows 60000000 --apps 1500 --places 10000",
    "one-person": "--users 1 --rows 1000000 --apps 2000",
    "million-people": "--users 1000000 --rows 5000000 --apps 1500 --places 10000",
    "many-apps": "--users 1000 --rows 3000000 --apps 100000 --places 10000",
    "many-places": "--users 1000 --rows 3000000 --apps 1500 --places 1000000",
}
JOBS = {
    "convert": "convert {log} -o {folder}/clean.parquet",
    "fit": "fit {log} -o {folder}/model.apphabit",
    "fit-cap": "fit {log} --method cap -o {folder}/model.apphabit",
    "evaluate": "evaluate {log}",
}


def simulated(folder, name):
    """The path of a log, which is written if it is missing."""
    path = folder / f"{name}.parquet"
    if not path.exists():
        subprocess.run([*APPHABIT, "simulate", "-o", path, *LOGS[name].split()], check=True, capture_output=True)
    return path


def command(job, log, folder):
    return [*APPHABIT, *(word.format(log=log, folder=folder) for word in job.split())]


def measure(arguments):
    """Seconds of wall time and of CPU time, and gigabytes at the peak."""
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        notes = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(notes)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--log", action="append", choices=LOGS)
    parser.add_argument("--job", action="append", choices=JOBS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    # The small log comes first, and takes on itself any compiling.
    for name in ["small", *(each for each in options.log or LOGS if each != "small")]:
        log = simulated(options.folder, name)
        for job in options.job or JOBS:
            wall, cpu, peak = measure(command(JOBS[job], log, options.folder))
            print(f"{name:16}{job:10}{wall:7.1f} s {cpu:7.1f} s CPU {peak:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
