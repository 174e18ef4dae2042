"""The commands on Spark beside the same commands on one machine, with the memory of Spark's driver. Linux only.

python -m benchmarks.spark FOLDER [--log NAME]... [--job NAME]... [--master MASTER] [--spark-only]

Times include starting and stopping Spark. The `small` log shows what that costs.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.scale import APPHABIT, JOBS, LOGS, command, measure, simulated

QUERIES = 100_000
PREDICT = "predict {folder}/served/ --queries {folder}/queries.csv -o {folder}/answers.parquet"
_TICKS = os.sysconf("SC_CLK_TCK")


def family(pid, depth=0):
    """A process and its descendants, each with its depth."""
    yield pid, depth
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in (thread / "children").read_text().split():
                    yield from family(int(child), depth + 1)


def measure_family(arguments):
    """Wall time, the CPU time of all processes, and peak gigabytes by depth: Python's driver, then Java's."""
    start, cpu, peaks = time.perf_counter(), {}, {}
    with tempfile.TemporaryFile("w+") as notes:
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=notes)
        while process.poll() is None:
            for pid, depth in family(process.pid):
                with suppress(OSError, IndexError):
                    cpu[pid] = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
                    kilobytes = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
                    peaks[depth] = max(peaks.get(depth, 0), kilobytes * 1024 / 1e9)
            time.sleep(0.25)
        if process.returncode:
            notes.seek(0)
            sys.exit(notes.read())
    return time.perf_counter() - start, sum(cpu.values()) / _TICKS, peaks


def prepare_queries(name, log, folder):
    people = int(LOGS[name].split()[1])
    (folder / "queries.csv").write_text("user\n" + "".join(f"u{1 + at % people}\n" for at in range(QUERIES)))
    fit = ["fit", log, "--method", "pretrained", "-o", f"{folder}/served/"]
    subprocess.run([*APPHABIT, *fit], check=True, capture_output=True)


def remove_model(folder):
    """One machine writes a file where Spark may write a folder."""
    model = folder / "model.apphabit"
    if model.is_dir():
        shutil.rmtree(model)
    model.unlink(missing_ok=True)


def main():
    jobs = JOBS | {"predict": PREDICT}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--log", action="append", choices=LOGS)
    parser.add_argument("--job", action="append", choices=jobs)
    parser.add_argument("--master", default="local-cluster[2,1,1024]")
    parser.add_argument("--spark-only", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.log or ("small", "6m", "60m"):
        log = simulated(options.folder, name)
        for job in options.job or jobs:
            if job == "predict":
                prepare_queries(name, log, options.folder)
            arguments = command(jobs[job], log, options.folder)
            remove_model(options.folder)
            wall, cpu, peaks = measure_family([*arguments, "--spark", options.master])
            line = f"{name:8}{job:10}{wall:7.1f} s {cpu:7.1f} s CPU"
            line += f" | driver: Python {peaks[0]:.2f} GB, Java {peaks[1]:.2f} GB"
            line += f" | largest executor process {max(peaks[depth] for depth in peaks if depth > 1):.2f} GB"
            remove_model(options.folder)
            if not options.spark_only:
                alone, alone_cpu, _ = measure(arguments)
                line += f" | one machine {alone:.1f} s, {alone_cpu:.1f} s CPU"
                line += f" | ratio {wall / alone:.1f}, CPU {cpu / alone_cpu:.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
