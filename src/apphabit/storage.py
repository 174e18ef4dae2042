"""Writing files whole, and the model file: a zip of one JSON manifest and NumPy arrays."""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.errors import ApphabitError

# The newest format that is read. Version 2 changed the states of predictors; other kinds are still written as 1.
FORMAT_VERSION = 2
# What a model folder holds.
FOLDER_HEAD, FOLDER_PEOPLE = "model.apphabit", "people"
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


def _beside(path: AnyPath, purpose: str) -> Path:
    """A hidden name beside `path`. It is the same each time, so that what a killed process left is found again.

    Names that differ only in case get the same one, since on macOS and Windows they are one file.
    """
    target = Path(path).resolve()
    return target.parent / f".{zlib.crc32(os.fsencode(target.name.casefold())):08x}.{purpose}"


@contextmanager
def locked(path: AnyPath) -> Iterator[None]:
    """Keep other threads and processes from writing a file or folder, for a read, a change and a write.

    The thread that holds the lock may take it again. Taking it removes what a killed writer of `path` left behind.
    """
    from filelock import FileLock

    with ExitStack() as stack:
        lock = FileLock(_beside(path, "lock"), is_singleton=True)
        try:
            Path(lock.lock_file).parent.stat()  # The lock would make a missing folder.
            stack.enter_context(lock)
        except OSError as error:
            raise ApphabitError(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
        if lock.lock_counter == 1:
            stack.callback(_remove_lock_file, Path(lock.lock_file))
            scratch = _beside(path, "partial")
            shutil.rmtree(scratch, ignore_errors=True)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield


def _remove_lock_file(file: Path) -> None:
    # A process that waits for the lock notices that its file is gone. Windows cannot remove an open file.
    with suppress(OSError):
        file.unlink()


def remove_leftovers(folder: AnyPath) -> None:
    """Remove what killed writers left in a folder, to which nobody else may be writing."""
    for path in Path(folder).glob(".*"):
        if path.suffix == ".lock":
            _remove_lock_file(path)
        elif path.suffix == ".partial":
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def scratch_folder(path: AnyPath, *, private: bool = True) -> Iterator[Path]:
    """A new hidden folder beside `path`, which may be renamed to it. Otherwise it vanishes afterwards."""
    with locked(path):
        # Windows ignores a file's mode, but gives a folder of mode 700 an access list that its files keep.
        folder = _beside(path, "partial") / os.urandom(4).hex()
        folder.mkdir(0o700 if private else 0o777, parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch_file(path: AnyPath, *, private: bool) -> Iterator[Path]:
    """An empty file of the same name as `path` in a `scratch_folder`, with no more readers than `path` has."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ApphabitError(f"Cannot write {path}: it is not a file. Give a file name.")
    with scratch_folder(path, private=private) as folder:
        mode = (0o600 if private else 0o666) & (target.stat().st_mode | 0o600 if target.exists() else 0o666)
        (folder / target.name).touch(mode)
        yield folder / target.name


def check_writable(path: AnyPath) -> None:
    """Refuse a path that `replacing` would refuse, before the work is done."""
    with _scratch_file(path, private=True):
        pass


def check_writable_folder(path: AnyPath) -> None:
    """Refuse a folder that can be neither written to nor made, before the work is done."""
    folder = Path(path).resolve()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise ApphabitError(f"Cannot write to {path}: {nearest.name} is a file. Give a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ApphabitError(f"Cannot write to {path}: Permission denied. Give another folder.")


@contextmanager
def replacing(path: AnyPath, *, private: bool = True) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` once it is whole, and vanishes otherwise.

    A `private` file is readable by its owner alone. No file gets more readers than the one that it replaces.
    """
    with _scratch_file(path, private=private) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(Path(path).resolve())


def save(path: AnyPath, kind: str, manifest: Mapping[str, Any], arrays: Mapping[str, Array], version: int = 1) -> None:
    """Write a model of this `kind` and format `version`, readable by its owner alone."""
    header = {"format_version": version, "kind": kind, "manifest": manifest}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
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


def is_model_folder(path: AnyPath) -> bool:
    """Whether a model in parts lies here. A folder that merely holds a model file is none."""
    return is_model_file(Path(path, FOLDER_HEAD)) and Path(path, FOLDER_PEOPLE).is_dir()


def is_model(path: AnyPath) -> bool:
    """Whether `path` is a model, as a file or as a folder."""
    return is_model_file(path) or is_model_folder(path)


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
