"""`apphabit report`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import click

from apphabit.cli.classify import knowledge, knowledge_options
from apphabit.cli.fit_options import fit_options
from apphabit.cli.options import log_options
from apphabit.cli.output import keep_inputs
from apphabit.progress import note

_EXAMPLES = """\b
Examples:
  apphabit report launches.csv -o report.html
  apphabit report study/ --user u13 --labels labels.csv -o u13.html
"""
_TYPED = "apphabit.report.typed"


class _Remembering(click.Command):
    """A command that keeps its arguments as they were typed, for the page to show."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)


@click.command(cls=_Remembering, epilog=_EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE.html", required=True, help="The page to write.")
@click.option("--csv", metavar="FILE", help="Also write launches and minutes by person, day and category.")
@click.option(
    "--labels",
    metavar="APPS",
    multiple=True,
    help="A table of app and category, such as the page's download. Of several, the last wins.",
)
@click.option("--bedtime", metavar="FROM-TO", help="The hours to count as bedtime, if not 22:00-02:00.")
@click.option("--refine", is_flag=True, help="Train the model on a long log too, as evaluate does. It is slower.")
@knowledge_options
@fit_options
@log_options
def command(logs: tuple[str, ...], output: str, reading: dict[str, Any], **options: Any) -> None:
    """Write one web page about a person or a study."""
    from apphabit.report.writing import check_paths, write_report

    check_paths(output, options["csv"])
    for path in (output, options["csv"]):
        keep_inputs(path, *logs, *options["labels"], options["taxonomy"], options["apps"])
    typed = _as_shown(click.get_current_context().meta[_TYPED], logs, reading)
    report = write_report(logs, output, reading=reading, command=["apphabit", "report", *typed], **knowledge(options))
    note(f"Wrote {', '.join(map(str, report.files))}.")


def _as_shown(typed: list[str], logs: tuple[str, ...], reading: dict[str, Any]) -> list[str]:
    """The arguments for the page. One person's page must not list everyone's files."""
    if "user" not in reading:
        return typed
    if len(reading.get("events", ())) > 1:
        of_events = [word.partition("=")[0] == "--events" or before == "--events" for before, word in _paired(typed)]
        first = of_events.index(True)
        typed = [word for word, hidden in zip(typed, of_events, strict=True) if not hidden]
        typed[first:first] = ["--events", "EVENTS..."]
    if len(logs) > 1:
        typed = ["LOG...", *(word for before, word in _paired(typed) if word not in logs or before == "--user")]
    return typed


def _paired(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each word, after the one before it."""
    return pairwise(["", *words])
