"""`apphabit predict`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from apphabit.cli.fit_options import spark_option
from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table
from apphabit.clock import parse_time
from apphabit.errors import ApphabitError
from apphabit.prediction.settings import DEFAULT_K
from apphabit.progress import note, warn

if TYPE_CHECKING:
    from apphabit.prediction.model import Model

_ONLY_KNOWN = "Only a person's own apps and those of many people are named, within --candidate and --exclude."
_EXAMPLES = """\b
Examples:
  apphabit predict launches.csv --user u1
  apphabit predict habits.apphabit --user u1 --at 2025-03-14T08:30 --within 10m
  apphabit predict habits.apphabit --queries queries.csv -o answers.csv"""


def _is_model(sources: tuple[str, ...]) -> bool:
    from apphabit.storage import is_model

    return len(sources) == 1 and (sources[0].endswith(".apphabit") or is_model(sources[0]))


def _open(sources: tuple[str, ...], at: datetime | None, reading: dict[str, Any], user: str | None = None) -> Model:
    from apphabit.prediction.model import load

    if _is_model(sources):
        if "events" in reading:
            raise ApphabitError("--events goes with a log. Add events to a model with: apphabit update")
        return load(sources[0])
    from apphabit.api.predict import as_of
    from apphabit.reading.pipeline import read

    return as_of(read(sources, **reading, everyone=True), at, user)


def _print_suggestions(
    model: Model, user: str | None, at: datetime | None, place: str | None, as_json: bool, wanted: dict[str, Any]
) -> None:
    """Answer one query, and say for whom, when, and which question."""
    from apphabit.prediction.engine import times
    from apphabit.prediction.engine.state import EMPTY

    user, within = model.whose(user), wanted["within"]
    if user not in model.states:
        warn(f"There are no launches of {user!r} here, so only apps that many people use can be suggested.")
    when, basis = times.query_time(at, model.states.get(user, EMPTY))
    ahead = wanted["ahead"] = wanted["ahead"] or at is None
    found = model.predict(user, when, place, **wanted)
    suggestions = [each._asdict() for each in found]
    if not suggestions:
        warn(f"There is nothing to suggest. {_ONLY_KNOWN}")
    if as_json:
        asked = {"user": user, "at": when, "at_basis": basis, "place": place}
        asked["question"] = "within" if within else "ahead" if ahead else "at_launch"
        chance = {"within": times.seconds_within(within), "any_launch": found.any_launch} if within else {}
        print_json({**asked, **chance, "suggestions": suggestions})
        return
    print_table(suggestions, f"{user} at {when.isoformat(' ', 'seconds')} ({basis})")
    if within:
        click.echo(
            f"The probability is that the app is opened within {within}. For any app it is {found.any_launch:.3f}."
        )
    else:
        click.echo(
            f"The probability is that the app is next, {'whenever that is' if ahead else 'if one is opened then'}."
        )


def _write_answers(
    sources: tuple[str, ...],
    queries: str,
    output: str,
    master: str | None,
    reading: dict[str, Any],
    wanted: dict[str, Any],
) -> int:
    """Answer a table, and return its number of queries."""
    spelling: dict[str, Any] = {name: reading.get(name) for name in ("encoding", "timezone", "date_order")}
    if master:
        from apphabit import spark

        spark.check_output(output)
        model = _open(sources, None, reading)
        with spark.session(master):
            return spark.write_answers(model, queries, output, **wanted, **spelling)
    from apphabit.prediction import batch
    from apphabit.reading.queries import read_queries

    batch.check_output(output)
    table = read_queries(queries, **spelling)
    model, question = _open(sources, None, reading), (wanted.pop("ahead"), wanted.pop("within"))
    if unanswered := len(table) - batch.write_answers(model, table, output, model.wanted(**wanted), *question):
        warn(f"Queries with nothing to suggest, and so with no row: {unanswered:,}. {_ONLY_KNOWN}")
    return len(table)


@click.command(epilog=_EXAMPLES)
@click.argument("sources", metavar="MODEL|LOG...", nargs=-1, required=True)
@click.option("--at", metavar="TIME", help="Which app is it, if one is opened then? Such as 2025-03-14T08:30.")
@click.option("--ahead", is_flag=True, help="Which app is next, whenever that is? This is asked if there is no --at.")
@click.option("--within", metavar="SPAN", help="Which apps are opened in this time? From 1m to 24h.")
@click.option("--place", help="Where the person is.")
@click.option("-k", default=DEFAULT_K, help="How many apps to suggest.")
@click.option("--exclude", metavar="APP", multiple=True, help="Never suggest this app. May be repeated.")
@click.option("--candidate", "candidates", metavar="APP", multiple=True, help="Suggest only these. May be repeated.")
@click.option("--queries", metavar="FILE", help="Answer a table of user, time and place, into -o.")
@click.option("-o", "--output", metavar="FILE", help="With --queries: the answers, as .parquet, .csv or a folder/.")
@json_option
@spark_option
@log_options
def command(
    sources: tuple[str, ...],
    at: str | None,
    place: str | None,
    queries: str | None,
    output: str | None,
    as_json: bool,
    master: str | None,
    reading: dict[str, Any],
    **wanted: Any,
) -> None:
    """Suggest the next app, from a model or a log.

    --user picks the person. A log needs no fitting: it is read with the shipped weights. With no --at, the time is
    now or, for an old log or one with no time zone, that of the last launch or event.
    """
    from apphabit.prediction.predictor import question_of

    wanted["candidates"] = wanted["candidates"] or None
    question_of(at, wanted["ahead"], wanted["within"])
    if master and not (queries and _is_model(sources)):
        raise ApphabitError("--spark answers a table of --queries from a model. Give both, or leave out --spark.")
    if queries is None and output is None:
        when = None if at is None else parse_time(at)
        if when is not None and "timezone" in reading:
            from apphabit.api.predict import in_zone

            when = in_zone(when, reading["timezone"])
        user = reading.get("user")
        _print_suggestions(_open(sources, when, reading, user), user, when, place, as_json, wanted)
        return
    if queries is None or output is None or at or place or as_json:
        raise ApphabitError("--queries and -o go together, and without --at, --place or --json.")
    if "user" in reading and _is_model(sources):
        raise ApphabitError("With --queries, the table's user column names the people. Leave out --user.")
    keep_inputs(output, *sources, queries)
    count = _write_answers(sources, queries, output, master, reading, wanted)
    note(f"Wrote the answers to {count:,} queries to {output}.")
