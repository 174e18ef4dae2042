"""Stopping a long command on one machine."""

import signal
import subprocess
import sys
import time

import pytest

import apphabit

# Only a guard against a hang: the command would run for hours.
PATIENCE_SECONDS = 120
ENDLESS_FIT = """
import signal, apphabit.embedding.training as training, apphabit.cli as cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
def announce(graphs):
    print("training", flush=True)
    return 10**12
training.default_samples = announce
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fit_stops_and_keeps_the_old_model(tmp_path, number):
    log = apphabit.simulate(users=5, days=2)
    log.launches.with_columns(category=log.launches["app"].str.head(5)).write_parquet(tmp_path / "log.parquet")
    (tmp_path / "model").write_text("old")
    arguments = [sys.executable, "-c", ENDLESS_FIT, "fit", "log.parquet", "--method", "cap", "-o", "model"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as fit:
        try:
            assert fit.stdout.readline() == "training\n"
            time.sleep(1)
            fit.send_signal(number)
            _, notes = fit.communicate(timeout=PATIENCE_SECONDS)
        finally:
            fit.kill()
    assert fit.returncode == 1
    assert "Traceback" not in notes
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.parquet", "model"]
    assert (tmp_path / "model").read_text() == "old"
