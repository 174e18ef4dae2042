"""Options that every command that reads a log shares."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from apphabit.cli.output import keep_inputs
from apphabit.clock import DATE_ORDERS
from apphabit.reading.settings import DEFAULT_MAX_DURATION, FORMAT_NAMES, PROTOCOL_NAMES, USER_SOURCES, ReadingSettings

Command = Callable[..., Any]
# The options by which commands name the files that they write.
_OUTPUTS = ("output", "csv", "predictions", "save", "events_output", "log_output", "rapids")


def _columns(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter("write it as ROLE=NAME, such as app=Paket.")
    return {role.strip().lower(): name for role, _, name in (pair.partition("=") for pair in pairs)} or None


_LOG_OPTIONS = (
    click.option(
        "--format",
        type=click.Choice(FORMAT_NAMES, case_sensitive=False),
        metavar="NAME",
        help=f"Read as this format: {', '.join(FORMAT_NAMES)}.",
    ),
    click.option("--timezone", metavar="ZONE", help="Local zone, such as Europe/Berlin, for files that hold only UTC."),
    click.option("--user", metavar="NAME", help="Pick this person, or name the person of files that name nobody."),
    click.option("--user-from", type=click.Choice(USER_SOURCES), help="Name such people after each file or folder."),
    click.option("--several-devices", is_flag=True, default=None, help="One person's files may overlap in time."),
    click.option("--encoding", metavar="NAME", help="Encoding of text files, if it is not UTF-8."),
    click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS, case_sensitive=False),
        help="How to read a date such as 03/04/25.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        callback=_columns,
        help="Name the column for user, time, date, app, place, duration, event, ... or a side table's, as labels.app.",
    ),
    click.option("--events", multiple=True, metavar="FILE", help="Table of user, time, event and perhaps app."),
    click.option("--roster", metavar="FILE", help="Table of participant and any of device, start, end, timezone."),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Keep this further column of the log."),
    click.option("--sum", "add_up", multiple=True, metavar="COLUMN", help="Keep this column of numbers, added up."),
    click.option(
        "--max-duration",
        metavar="SPAN",
        help=f"A longer use is implausible, and is not summed.  [default: {DEFAULT_MAX_DURATION}]",
    ),
    click.option(
        "--max-unclosed",
        metavar="SPAN",
        help=f"The same for a use whose end is missing from the log.  [default: {ReadingSettings.max_unclosed}]",
    ),
    click.option("--no-clean", is_flag=True, help="Take the rows as they are."),
    click.option("--noise", metavar="FILE", help="More apps to drop, one a line; !APP keeps one."),
    click.option("--protocol", type=click.Choice(PROTOCOL_NAMES), help="Clean as that publication does."),
    click.option("--towers", metavar="FILE", help="Table of place, latitude, longitude: use the nearest tower."),
    click.option("--places", metavar="FILE", help="Table of place and label, or of counts of points of interest."),
    click.option(
        "--request-gap",
        type=click.FloatRange(0),
        metavar="SECONDS",
        help="Rows are network requests: a longer pause starts a launch.",
    ),
    click.option("--min-app-launches", type=click.IntRange(1), metavar="N", help="Drop apps with fewer launches."),
    click.option(
        "--max-app-spread",
        type=click.FloatRange(0, 1),
        metavar="SHARE",
        help="Drop apps used at a larger share of all times and places.",
    ),
)


def log_options(command: Command) -> Command:
    """Add the options of reading. The command gets those that were given as `reading`, for `read(logs, **reading)`."""

    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        options["clean"] = False if options.pop("no_clean") else None
        given = {field.name: options.pop(field.name, None) for field in fields(ReadingSettings)}
        reading = {name: value for name, value in given.items() if value not in (None, ())}
        for output in _OUTPUTS:
            keep_inputs(options.get(output), *side_files(reading))
        return command(*arguments, reading=reading, **options)

    for option in reversed(_LOG_OPTIONS):
        with_reading = option(with_reading)
    return with_reading


def side_files(reading: dict[str, Any]) -> list[str | None]:
    """The files that the options of reading name."""
    return [*map(reading.get, ("noise", "towers", "places", "roster")), *reading.get("events", ())]
