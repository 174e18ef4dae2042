"""Writing files whole, and the model file: a zip of one JSON manifest and NumPy arrays."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.errors import ApphabitError

FORMAT_VERSION = 1
_MANIFEST = "apphabit.json"
_ZIP_HEADER_BYTES = 30

AnyPath = str | os.PathLike[str]
# A list of one-dimensional arrays is stored as their concatenation, without a second copy in memory.
Array = NDArray[Any] | list[NDArray[Any]]


class Stored(NamedTuple):
    """What a model file holds."""

    manifest: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def arrays_under(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The arrays whose names start with `prefix`, without it."""
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}


def _scratch_beside(path: AnyPath, *, private: bool) -> Path:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ApphabitError(f"Cannot write {path}: it is not a file. Give a file name.")
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        scratch.touch(0o600 if private else 0o666, exist_ok=False)
    except OSError as error:
        raise ApphabitError(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
    return scratch


def check_writable(path: AnyPath) -> None:
    """Refuse a path that `replacing` would refuse, before the work is done."""
    _scratch_beside(path, private=True).unlink()


def check_writable_folder(path: AnyPath) -> None:
    """Refuse a folder that can be neither written to nor made, before the work is done."""
    folder = Path(path).resolve()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise ApphabitError(f"Cannot write to {path}: {nearest.name} is a file. Give a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ApphabitError(f"Cannot write to {path}: Permission denied. Give another folder.")


@contextmanager
def replacing(path: AnyPath, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` once it is whole, and vanishes otherwise."""
    target, scratch = Path(path).resolve(), _scratch_beside(path, private=private)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save(path: AnyPath, kind: str, manifest: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write a model of this `kind`, readable by its owner alone."""
    header = {"format_version": FORMAT_VERSION, "kind": kind, "manifest": manifest}
    with replacing(path, private=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(header, allow_nan=False, default=np.generic.item))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, list):
                    layout = np.lib.format.header_data_from_array_1_0(array[0])
                    np.lib.format.write_array_header_1_0(member, layout | {"shape": (sum(map(len, array)),)})
                    member.writelines(piece.tobytes() for piece in array)
                else:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def is_model_file(path: AnyPath) -> bool:
    """Whether `path` starts as a model file does, even if the rest is cut off."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(_ZIP_HEADER_BYTES + len(_MANIFEST)).endswith(_MANIFEST.encode())


def load(path: AnyPath, kind: str) -> Stored:
    """Read a model of this `kind`. Nothing in the file is executed."""
    if not Path(path).exists():
        raise ApphabitError(f"{path} does not exist. Check the path.")
    if not is_model_file(path):
        raise ApphabitError(f"{path} is not an apphabit model file. Give a file that apphabit saved.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_MANIFEST))
            _check(path, header, kind)
            arrays = {}
            for name in archive.namelist()[1:]:
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
            return Stored(header["manifest"], arrays)
    except ApphabitError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen unrelated types on damaged bytes
        raise ApphabitError(f"{path} is cut off or damaged. Restore a copy, or make it again.") from error


def _check(path: AnyPath, header: Mapping[str, Any], kind: str) -> None:
    if header["format_version"] > FORMAT_VERSION:
        raise ApphabitError(
            f"{path} has format version {header['format_version']}, from a newer apphabit; "
            f"this one reads up to {FORMAT_VERSION}. Upgrade apphabit."
        )
    if header["kind"] != kind:
        raise ApphabitError(f"{path} holds a {header['kind']}, but a {kind} is needed here.")
