"""Cells from any kind of table, told apart by content."""

import re
from functools import cached_property
from typing import Any

from apphabit.tabular.files import ZIP, File, WrongKind
from apphabit.tabular.grids import records, typed
from apphabit.tabular.grids.base import Grid, Header
from apphabit.tabular.grids.delimited import Delimited
from apphabit.tabular.grids.sqlite import SqliteFile
from apphabit.tabular.grids.workbook import Workbook

_HEAD_CHARACTERS = 65_536
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_BINARY: dict[bytes, type[typed.Parquet | Workbook | SqliteFile]] = {
    b"PAR1": typed.Parquet,
    ZIP: Workbook,
    _OLD_WORKBOOK: Workbook,
    b"SQLite format 3\0": SqliteFile,
}


class Source:
    """One file, or one table in memory."""

    def __init__(self, content: Any, encoding: str | None = None) -> None:
        self.file = content if isinstance(content, File) else None
        self.encoding = encoding
        self._content = content

    def __str__(self) -> str:
        return str(self.file or "The table")

    @cached_property
    def _start(self) -> bytes:
        return self.file.head() if self.file else b""

    @cached_property
    def head(self) -> str:
        """The start of a text file. It is empty for any other source."""
        if self.file is None or self._start.startswith(tuple(_BINARY)):
            return ""
        with self.file.text(self.encoding) as text:
            head = text.read(_HEAD_CHARACTERS)
        if not head.strip():
            raise WrongKind(f"{self} is empty. Export it again.")
        return head

    @cached_property
    def grid(self) -> Grid:
        """The cells."""
        if self.file is None:
            return typed.from_memory(self._content)
        for mark, kind in _BINARY.items():
            if self._start.startswith(mark):
                return kind(self.file)
        if re.match(r"\s*\{.*\}[ \t]*\n\s*\{|\s*\{[^\[\n]*\}\s*$", self.head):
            return records.Lines(self.file, self.encoding)
        if re.match(r'\s*(\{\s*"|\[\s*[\[\]{])', self.head):
            return records.Document(self.file, self.encoding)
        return Delimited(self.file, self.encoding, self.head)

    @cached_property
    def headers(self) -> list[Header]:
        """Every row that may name the columns."""
        return self.grid.headers()
