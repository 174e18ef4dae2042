"""SQLite databases."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import PurePath
from urllib.parse import quote

import polars as pl

from apphabit.tabular.files import File, temporary_folder
from apphabit.tabular.grids.base import BATCH_ROWS, Header
from apphabit.tabular.grids.typed import refusing_damage
from apphabit.tabular.tally import LINE

# This byte of a database is 2 if its latest changes go to a write-ahead log, a file of the same name with `-wal`.
_JOURNAL_MODE = 18


def address_of(path: PurePath) -> str:
    """An absolute path as SQLite's URI. `as_uri` would make a Windows share's server a host, which SQLite refuses."""
    return "file:///" + quote(path.as_posix().removeprefix("/"), errors="surrogateescape")


class SqliteFile:
    """A SQLite file, which is never changed. A row's line is its position in its table."""

    def __init__(self, file: File) -> None:
        self._file = file

    @cached_property
    def _address(self) -> str:
        """SQLite writes beside a database to read its write-ahead log, so such a one is read from a copy."""
        recent = self._file.companion("-wal")
        if recent or not self._file.is_plain:
            folder = temporary_folder(self)
            if recent:
                recent.unpack(folder / "copy-wal")
            return address_of(self._file.unpack(folder / "copy"))
        logged = self._file.head()[_JOURNAL_MODE : _JOURNAL_MODE + 1] == b"\2"
        return address_of(self._file.path.resolve()) + ("?immutable=1" if logged else "?mode=ro")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with (
            refusing_damage(self._file, sqlite3.Error),
            closing(sqlite3.connect(self._address, uri=True)) as connection,
        ):
            # A cell may hold any bytes.
            connection.text_factory = lambda cell: cell.decode(errors="replace")
            yield connection

    def headers(self) -> list[Header]:
        with self._connect() as connection:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
            return [
                Header(
                    [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", table)], 0, *table
                )
                for table in tables.fetchall()
            ]

    def batches(self, header: Header, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        cells = ", ".join(f"CAST({_quoted(header.names[at])} AS TEXT)" for at in columns.values())
        with self._connect() as connection:
            cursor, first = connection.execute(f"SELECT {cells} FROM {_quoted(header.part)}"), 1
            while rows := cursor.fetchmany(BATCH_ROWS // 5):
                batch = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
                yield batch.with_columns(pl.int_range(first, first + len(rows)).alias(LINE))
                first += len(rows)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
