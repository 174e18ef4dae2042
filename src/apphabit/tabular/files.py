"""The files behind paths, folders, globs and archives."""

import bz2
import glob
import gzip
import io
import lzma
import os
import shutil
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from apphabit.errors import ApphabitError
from apphabit.progress import note
from apphabit.tabular.encodings import UTF8, encoding_of

ZIP = b"PK\x03\x04"
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_WRAPPERS = (".gz", ".bz2", ".xz", ".zip", ".tar", ".tgz")
# Parquet files and databases are unpacked to disk before they are read.
MOST_EXPANSION = 100
_ALWAYS_UNPACKED_BYTES = 250_000_000
_TAR_MARK = slice(257, 262)
_LITTER = (".", "~$", "__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information")


class WrongKind(ApphabitError):
    """The file is sound, but not what was asked for. In a folder it is passed over."""


@dataclass(frozen=True)
class File:
    """A file, or a member of an archive. `named` is false if it was only found in a folder or archive."""

    path: Path
    member: str | None = None
    named: bool = True
    _encodings: dict[str | None, str] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def location(self) -> Path:
        """The full path, with an archive taken as a folder."""
        return Path(os.path.normpath(self.path.absolute() / (self.member or "")))

    @property
    def stem(self) -> str:
        """The name without its suffixes, such as `.csv.gz`."""
        name = self.location
        while name.suffix.lower() in _WRAPPERS and Path(name.stem).suffix:
            name = Path(name.stem)
        return name.stem

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unpacked."""
        try:
            archive = _archive(self.path) if self.member else None
            with archive.open(str(self.member)) if archive else self.path.open("rb") as packed:
                yield _unpacked(packed)
        except _DAMAGE as error:
            raise ApphabitError(f"{self} is cut off or damaged ({error}). Copy or export it again.") from None
        except (NotImplementedError, RuntimeError) as error:
            if not self.member:
                raise
            raise ApphabitError(f"Cannot unpack {self} ({error}). Unpack it first.") from None
        except OSError as error:
            raise ApphabitError(f"Cannot read {self}: {error.strerror or error}.") from None

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[IO[str]]:
        """The text, with every kind of line end read as `\\n`. `encoding` is for a file that is not Unicode."""
        if encoding not in self._encodings:
            self._encodings[encoding] = self._find_encoding(encoding)
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(stream, encoding=self._encodings[encoding])
            except UnicodeError:
                raise ApphabitError(
                    f"Not all of {self} is {self._encodings[encoding].removesuffix('-sig')} text. "
                    "Name its encoding with --encoding, such as cp1252 or gb18030, or save it again as UTF-8."
                ) from None

    def _find_encoding(self, stated: str | None) -> str:
        try:
            "a".encode(stated or UTF8)
        except LookupError:
            raise ApphabitError(f"--encoding {stated} is unknown. Try cp1252 or gb18030.") from None
        with self.open() as stream:
            found = encoding_of(stream, stated)
        if found is None:
            raise WrongKind(
                f"{self} holds binary data of no known kind. Give CSV, TSV, Parquet, JSON Lines, xlsx or a "
                "supported export; if it is text, name its encoding with --encoding."
            )
        if found != stated and not found.startswith("utf"):
            note(f"{self} is not UTF-8, and is read as {found}. If its names look wrong, give --encoding.")
        return found

    def head(self, size: int = 512) -> bytes:
        """The first bytes."""
        with self.open() as stream:
            return stream.read(size)

    @property
    def is_plain(self) -> bool:
        """Whether a library can open the file as it lies, with no unpacking."""
        with self.open() as stream:
            return not self.member and isinstance(stream, io.BufferedReader)

    def companion(self, suffix: str) -> "File | None":
        """The file beside this one whose name is longer by `suffix`, if there is one."""
        if self.member:
            name = self.member + suffix
            return replace(self, member=name) if name in _archive(self.path).names else None
        path = Path(f"{self.path.resolve()}{suffix}")
        return File(path) if path.is_file() else None

    def unpack(self, target: Path) -> Path:
        """Write the unpacked bytes to `target`, and return it."""
        limit = max(_ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * self.path.stat().st_size)
        with self.open() as stream, target.open("wb") as copy:
            while block := stream.read(1 << 20):
                if copy.write(block) and copy.tell() > limit:
                    raise ApphabitError(
                        f"{self} unpacks to over {MOST_EXPANSION} times its size. If that is right, unpack it first."
                    )
        return target


def temporary_folder(owner: object) -> Path:
    """A private folder that vanishes with its owner, or at the end of the program."""
    folder = tempfile.mkdtemp(prefix="apphabit-")
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def identity(path: Path) -> tuple[int, int] | Path:
    """What two paths share if they lead to one file. Some network drives give every file the inode 0."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _start(stream: IO[bytes]) -> bytes:
    start = stream.read(16)
    stream.seek(0)
    return start


def _unpacked(stream: IO[bytes]) -> IO[bytes]:
    start = _start(stream)
    return next((unpack(stream) for mark, unpack in _COMPRESSIONS.items() if start.startswith(mark)), stream)


def find_files(sources: Iterable[str | os.PathLike[str]]) -> list[File]:
    """Each file on disk behind these paths, folders and globs, once."""
    found: dict[tuple[int, int] | Path, File] = {}
    for source in sources:
        path = Path(source).expanduser()
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches or source == "":
            raise ApphabitError(f"{source or 'An empty path'} does not exist. Check the path.")
        for match in matches:
            if not (match.is_dir() or match.is_file()):
                raise ApphabitError(f"{match} is not a file or a folder. Save its content to a file first.")
            for inner in _walk(match, [match.resolve()]) if match.is_dir() else [match]:
                if (key := identity(inner)) not in found or inner == path:
                    found[key] = File(inner, named=inner == path)
    return list(found.values())


def _walk(folder: Path, roots: list[Path]) -> Iterator[Path]:
    """The files below a folder, in order. A link to a folder is followed unless it leads into or above the `roots`."""
    try:
        with os.scandir(folder) as entries:
            paths = sorted(folder / entry.name for entry in entries if _shown(entry.name))
    except OSError as error:
        raise ApphabitError(f"Cannot read {folder}: {error.strerror}. Allow it, or name the other files.") from None
    for path in paths:
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path, roots)
        elif path.is_dir() and not any(_nested(path.resolve(), root) for root in roots):
            yield from _walk(path, [*roots, path.resolve()])


def _nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _shown(name: str) -> bool:
    """False for the litter of systems and office programs, and for the files that SQLite keeps by a database."""
    return not (name.startswith(_LITTER) or name.endswith(("-wal", "-shm", ".db-journal")))


def members(file: File) -> list[File]:
    """The files in a zip or tar archive. Any other file, a workbook included, stands for itself."""
    with file.open() as stream:
        head = stream.read(512)
        if not head.startswith(ZIP) and head[_TAR_MARK] != b"ustar":
            return [file]
        inside = _archive(file.path).names
    if "[Content_Types].xml" in inside or "mimetype" in inside:
        return [file]
    names = sorted(name for name in inside if all(map(_shown, PurePosixPath(name).parts)))
    return [replace(file, member=name, named=file.named and len(names) == 1) for name in names]


class _Archive:
    """An open archive. A compressed tar is unpacked once, not once for each member."""

    def __init__(self, path: Path) -> None:
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        plain: IO[bytes] = stack.enter_context(path.open("rb"))
        if (unpacked := _unpacked(plain)) is not plain:
            plain = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(unpacked, plain)
            plain.seek(0)
        self.open: Callable[[str], Any]
        if _start(plain).startswith(ZIP):
            folder = zipfile.ZipFile(plain)
            self.names, self.open = [name for name in folder.namelist() if not name.endswith("/")], folder.open
        else:
            tape = tarfile.TarFile(fileobj=plain)
            self.names, turn = [entry.name for entry in tape if entry.isfile()], threading.Lock()
            self.open = lambda name: io.BufferedReader(_TarMember(tape.extractfile(name), turn))


class _TarMember(io.RawIOBase):
    """The members of a tar share one position in its file, so threads take turns to read. `zipfile` does so itself."""

    def __init__(self, member: Any, turn: threading.Lock) -> None:
        self._member, self._turn = member, turn

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._member.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self._turn:
            return int(self._member.readinto(buffer))


def _archive(path: Path) -> _Archive:
    status = path.stat()
    return _last_archive(path, status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _last_archive(path: Path, *version: int) -> _Archive:
    return _Archive(path)
