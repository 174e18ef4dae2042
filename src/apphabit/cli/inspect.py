"""`apphabit inspect`."""

from typing import Any

import click

from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, print_json, print_table


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@json_option
@log_options
def command(logs: tuple[str, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Show what was read and kept, and what was dropped and why."""
    from apphabit.logs.reading import read
    from apphabit.logs.summary import summarise

    summary = summarise(read(logs, **reading))
    if as_json:
        print_json(summary)
        return
    several = len(summary["files"]) > 1
    totals = {name: value for name, value in summary.items() if not isinstance(value, list)}
    sections = {
        "Files": summary["files"],
        "Launches": [{"what": name.replace("_", " "), "value": value} for name, value in totals.items()],
        "Dropped": [
            {"reason": row["reason"], "rows": row["rows"], "first lines": _lines(row["examples"], several)}
            for row in summary["dropped"]
        ],
        "Unreadable cells, left empty": summary["cells_left_empty"],
        "Protocol": summary["steps"],
        "Files passed over": [{"why": message} for message in summary["skipped"]],
    }
    for title, rows in sections.items():
        if rows:
            print_table(rows, title)
            click.echo()


def _lines(examples: list[dict[str, Any]], with_files: bool) -> str:
    return ", ".join(f"{row['file']}:{row['line']}" if with_files else str(row["line"]) for row in examples)
