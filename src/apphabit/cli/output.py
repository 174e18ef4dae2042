"""Results on standard output, as a table or as JSON."""

import io
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from apphabit.errors import ApphabitError
from apphabit.progress import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


def print_json(result: Any) -> None:
    """Print a result for programs."""
    click.echo(json.dumps(result, indent=2, default=lambda moment: moment.isoformat(), allow_nan=False))


def print_table(rows: Iterable[Mapping[str, Any]], title: str | None = None) -> None:
    """Print rows for people. Cells are plain text, and are never cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in rows[0] if rows else ():
        numeric = any(type(row[name]) in (int, float) for row in rows)
        table.add_column(Text(_cell(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row.values()))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, output to a file is in a code page that lacks most of the world's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(Text(_cell(title), style="bold"))
    console.print(table)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return printable(str(value)).replace("\n", "\\n")


def keep_inputs(output: str | os.PathLike[str] | None, *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse to write over anything that the command reads: these paths, and the files behind folders and globs."""
    if not (output and Path(output).exists()):
        return
    from apphabit.tabular.files import find_files, identity

    for source in filter(None, inputs):
        paths = [Path(source)] if os.path.isdir(source) else []  # noqa: PTH112  (a long word is no error)
        with suppress(ApphabitError):  # It may be a URL or a taxonomy's name. If it is a mistake, its reader says so.
            paths += [file.path for file in find_files([source])]
        if identity(Path(output)) in map(identity, paths):
            raise ApphabitError(f"{output} is also an input. Write to another file.")
