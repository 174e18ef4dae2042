"""`apphabit inspect`."""

from itertools import groupby
from typing import Any

import click

from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, print_json, print_table

_LABELS = {"rows_events": "rows that are events"}
_PEOPLE_SHOWN = 20


@click.command(epilog="\b\nExample:\n  apphabit inspect exports/ --user-from file --timezone Europe/Berlin")
@click.argument("logs", metavar="LOG...|MODEL", nargs=-1, required=True)
@json_option
@log_options
def command(logs: tuple[str, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Show what a log or a model holds, and what was dropped."""
    from apphabit.storage import is_model

    if len(logs) == 1 and is_model(logs[0]):
        _show_model(logs[0], as_json)
    else:
        _show_log(logs, as_json, reading)


def _show_model(path: str, as_json: bool) -> None:
    from apphabit.prediction.description import describe
    from apphabit.prediction.model import load

    facts = describe(load(path))
    if as_json:
        print_json(facts)
        return
    cells = {name: ", ".join(map(str, value)) if isinstance(value, list) else value for name, value in facts.items()}
    print_table(({"what": name.replace("_", " "), "value": value} for name, value in cells.items()), "Model")


def _show_log(logs: tuple[str, ...], as_json: bool, reading: dict[str, Any]) -> None:
    from apphabit.reading.pipeline import read
    from apphabit.usage.summary import by_person, summarise

    log = read(logs, **reading)
    summary: dict[str, Any] = summarise(log) | {"by_person": by_person(log)}
    if as_json:
        print_json(summary)
        return
    several = len(summary["files"]) > 1
    totals = {name: value for name, value in summary.items() if not isinstance(value, list)}
    people = "People" if summary["people"] <= _PEOPLE_SHOWN else f"The first {_PEOPLE_SHOWN} people; --json has more"
    sections = {
        "Files": summary["files"],
        "Launches": [
            {"what": _LABELS.get(name, name.replace("_", " ")), "value": value} for name, value in totals.items()
        ],
        people: summary["by_person"][:_PEOPLE_SHOWN],
        "Events": summary["events"],
        "Not launches (to keep one, give --noise a file with the line !NAME)": summary["recognised"],
        "Added": summary["added"],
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
    by_file = groupby(examples, lambda row: f"{row['file']}: " if with_files else "")
    return "; ".join(file + ", ".join(str(row["line"]) for row in rows) for file, rows in by_file)
