"""The model file."""

import io
import json
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from apphabit import ApphabitError, storage


@pytest.fixture
def path(tmp_path):
    storage.save(tmp_path / "m", "predictor", {"name": "é"}, {"a": np.arange(500), "b": [np.ones(2), np.zeros(1)]})
    return tmp_path / "m"


def test_a_file_reads_back_and_is_private(path):
    manifest, arrays = storage.load(path, "predictor")
    assert (manifest, arrays["a"].tolist(), arrays["b"].tolist()) == ({"name": "é"}, [*range(500)], [1, 1, 0])
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-10], "cut off"),
        (lambda data: data[:100], "cut off"),
        (lambda data: data[:2000] + b"?" + data[2001:], "damaged"),
        (lambda data: b"", "not an apphabit model"),
        (lambda data: b"user,time,app\n" * 9, "not an apphabit model"),
    ],
)
def test_a_spoilt_file_is_named_as_such(path, spoil, cause):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ApphabitError, match=cause):
        storage.load(path, "predictor")


def test_another_kind_and_a_newer_format_are_refused(path, monkeypatch):
    with pytest.raises(ApphabitError, match="holds a predictor, but a classifier"):
        storage.load(path, "classifier")
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(ApphabitError, match="newer apphabit"):
        storage.load(path, "predictor")


def test_a_pickle_is_never_run(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("apphabit.json", json.dumps({"format_version": 1, "kind": "predictor", "manifest": {}}))
        archive.writestr("a.npy", pickled.getvalue())
    with pytest.raises(ApphabitError, match="damaged"):
        storage.load(path, "predictor")


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(path):
    class Interrupting(dict):
        def items(self):
            yield "a", np.zeros(9)
            raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        storage.save(path, "predictor", {}, Interrupting())
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_writers_take_turns(tmp_path):
    counter = tmp_path / "count"
    counter.write_text("0")
    program = """
import pathlib, sys
from concurrent.futures import ThreadPoolExecutor
from apphabit import storage
def add(_):
    with storage.locked(sys.argv[1]):
        count = int(pathlib.Path(sys.argv[1]).read_text())
        with storage.replacing(sys.argv[1]) as scratch:
            scratch.write_text(str(count + 1))
list(ThreadPoolExecutor(3).map(add, range(60)))
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, counter]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert counter.read_text() == "180"
    assert list(tmp_path.iterdir()) == [counter]


def test_what_a_killed_save_left_goes_with_the_next_lock(path):
    program = """
import os, signal, sys
from apphabit import storage
with storage.replacing(sys.argv[1]) as scratch:
    scratch.write_text("someone who will be forgotten")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGKILL
    assert len(list(path.parent.iterdir())) > 1
    with storage.locked(path):
        storage.load(path, "predictor")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("before", "private", "after"), [(0o600, False, 0o600), (0o644, True, 0o600)])
def test_a_file_gains_no_readers_by_being_replaced(path, before, private, after):
    path.chmod(before)
    with storage.replacing(path, private=private) as scratch:
        scratch.write_text("new")
    assert (path.stat().st_mode & 0o777, path.read_text()) == (after, "new")


def test_names_that_differ_only_in_case_can_be_written_together(tmp_path):
    with storage.replacing(tmp_path / "a") as small, storage.replacing(tmp_path / "A") as capital:
        small.write_text("same")
        capital.write_text("same")
    assert (tmp_path / "a").read_text() == (tmp_path / "A").read_text() == "same"
    assert not list(tmp_path.glob(".*"))
