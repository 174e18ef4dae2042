"""The model file."""

import io
import json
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
