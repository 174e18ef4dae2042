"""Answers that were fetched before, in one SQLite file."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from apphabit.errors import ApphabitError
from apphabit.knowledge.sources.source import Answer, Query
from apphabit.storage import AnyPath

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"ahSn")
# An app that was not found may be published later.
_MISS_SECONDS = 30 * 86_400


class Cache:
    """The answers of one source under one set of settings. Each is on disk as soon as it is put."""

    def __init__(self, database: sqlite3.Connection, scope: str) -> None:
        self._database, self._scope = database, scope

    def get(self, query: Query) -> Answer | None:
        """The stored answer, if there is one."""
        row = self._database.execute(
            "SELECT snippets, name FROM answers WHERE scope = ? AND query = ? AND is_id = ?"
            " AND (snippets != '[]' OR fetched > ?)",
            (self._scope, *query, time.time() - _MISS_SECONDS),
        ).fetchone()
        return Answer(tuple(json.loads(row[0])), row[1]) if row else None

    def put(self, query: Query, answer: Answer) -> None:
        """Store an answer, found or not found."""
        self._database.execute(
            "REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)",
            (self._scope, *query, json.dumps(answer.snippets), answer.name, time.time()),
        )


def default_path() -> Path:
    """In the user's cache folder."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "apphabit" / "snippets.sqlite"


@contextmanager
def open_cache(path: AnyPath, scope: str) -> Iterator[Cache]:
    """Open or make the cache. It tells which apps someone has, so only its owner may read it."""
    file = Path(path)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
    try:
        with closing(sqlite3.connect(file, isolation_level=None, timeout=30)) as database:
            _prepare(database, file)
            yield Cache(database, scope)
    except sqlite3.DatabaseError as error:
        raise ApphabitError(f"Cannot use {path} as the snippet cache: {error}. Give another with --cache.") from error


def _prepare(database: sqlite3.Connection, file: Path) -> None:
    database.execute("BEGIN IMMEDIATE")
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.execute(
            "CREATE TABLE answers (scope, query, is_id, snippets, name, fetched, PRIMARY KEY (scope, query, is_id))"
        )
    database.execute("COMMIT")
    owner, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if owner != _APPLICATION_ID:
        raise sqlite3.DatabaseError("it belongs to another program")
    if version > FORMAT_VERSION:
        raise ApphabitError(
            f"{file} has format version {version}, from a newer apphabit; this one reads up to {FORMAT_VERSION}. "
            "Upgrade apphabit, or give another file with --cache."
        )
    # Thousands of answers from one index must not each wait for the disk.
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
