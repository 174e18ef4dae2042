"""`apphabit measure`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from apphabit.classification.settings import REVIEW_BELOW
from apphabit.cli.classify import knowledge, knowledge_options
from apphabit.cli.fit_options import spark_option
from apphabit.cli.options import Command, log_options, side_files
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table
from apphabit.errors import ApphabitError
from apphabit.progress import note
from apphabit.usage.settings import KEYS, SESSION_GAP, MeasureSettings, span_text

if TYPE_CHECKING:
    from apphabit.api.measure import Measuring

_ROWS_SHOWN = 100
# What fits a terminal, if the user names no measures.
_SHOWN = (
    "coverage",
    "valid",
    "days",
    "launches",
    "minutes",
    "doubtful_minutes",
    "pickups",
    "sessions",
    "notifications",
)
_EXAMPLES = """\b
Examples:
  apphabit measure log.csv -o daily.csv
  apphabit measure study/ --roster roster.csv --by day,category -o categories.csv
  apphabit measure log.csv --surveys surveys.csv --before 1h -o windows.csv
  apphabit measure cells.parquet --pooled --by place,day,hour --sum bytes -o load.parquet"""


def _span_option(name: str, help: str) -> Callable[[Command], Command]:
    default = getattr(MeasureSettings, name.replace("-", "_"))
    return click.option(f"--{name}", metavar="SPAN", default=span_text(default).replace(" ", ""), help=help)


@click.command(epilog=_EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="A .csv, .tsv or .parquet file. A methods record goes beside it.")
@click.option(
    "--by", metavar="KEYS", multiple=True, help=f"Any of {', '.join(KEYS)}, with commas; or user alone.  [default: day]"
)
@click.option("--measures", metavar="NAMES", multiple=True, help="The columns, with commas, or all.")
@click.option("--pooled", is_flag=True, help="Sum over people, and count them.")
@click.option("--no-zeros", is_flag=True, help="Leave out the rows of apps, categories and places that were not used.")
@click.option(
    "--segment",
    "segments",
    metavar="SEGMENT",
    multiple=True,
    help="parts, weekend, 15m, or your own, such as bedtime=22:00-02:00.",
)
@click.option("--day-start", metavar="TIME", default="00:00", help="When a day begins, such as 04:00.")
@click.option("--surveys", metavar="FILE", help="Table of user and time: measure a window at each row.")
@click.option("--before", metavar="SPAN", multiple=True, help="A window that ends at each survey, such as 1h.")
@click.option("--after", metavar="SPAN", multiple=True, help="A window that starts at each survey.")
@_span_option("max-gap", "A longer silence of the log is time with no data.")
@click.option(
    "--min-coverage",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    default=MeasureSettings.min_coverage,
    help="A valid day has data for this share of its time.",
)
@click.option("--valid-only", is_flag=True, help="Leave out the days that are not valid.")
@click.option(
    "--session-gap",
    metavar="SPAN",
    help=f"End sessions at such a pause, not by the screen. With no screen events: {span_text(SESSION_GAP)}.",
)
@_span_option("max-session", "A longer session is taken to have lost its end.")
@_span_option("open-within", "A notification is opened if its app is launched within this time.")
@click.option(
    "--labels",
    metavar="APPS",
    multiple=True,
    help="A table of app and category, such as a codebook. Your labels always win.",
)
@click.option("--classifier", metavar="FILE", help="Take categories from a saved classifier.")
@click.option(
    "--review-below",
    type=click.FloatRange(0, 1),
    metavar="P",
    help=f"A guess with less confidence is doubtful.  [default: {REVIEW_BELOW}]",
)
@click.option("--leave-doubtful", is_flag=True, help="Put doubtful apps under Uncoded.")
@knowledge_options
@json_option
@spark_option
@log_options
def command(
    logs: tuple[str, ...],
    output: str | None,
    as_json: bool,
    master: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Measure minutes, pickups and sessions for each person."""
    from apphabit.api.measure import Measuring
    from apphabit.tabular.writing import check_table_path
    from apphabit.usage.record import record_path

    for written in (output, record_path(output)) if output else ():
        tables = [*options["labels"], *map(options.get, ("surveys", "taxonomy", "classifier"))]
        keep_inputs(written, *logs, *tables, *side_files(reading))
    if output and as_json:
        raise ApphabitError("--json prints the table, so it cannot go with -o. Leave one out.")
    options["zeros"] = not options.pop("no_zeros")
    options = {name: value for name, value in knowledge(options).items() if value != ()} | reading
    if "labels" in options:
        options["labels"] = list(options["labels"])
    if master:
        from apphabit import spark

        if not output:
            raise ApphabitError(
                "On Spark the table is written, not printed. Give -o FILE, or a folder that ends in a slash."
            )
        with spark.session(master):
            job = spark.write_measures(logs, output, **options)
    elif output:
        check_table_path(output)
        job = Measuring.of(logs, **options)
        job.write(job.tables(), output)
    else:
        job = Measuring.of(logs, **options)
        _print(job, as_json, narrow="measures" not in options)
    counts = job.counts
    if output:
        note(f"Wrote the measures to {output}, and the methods record to {job.record_file}.")
    valid, empty = counts["valid days"], counts["days"] - counts["days with data"]
    note(f"People: {counts['people']:,}. Days: {counts['days']:,}. Valid: {valid:,}. With no data: {empty:,}.")


def _print(job: "Measuring", as_json: bool, narrow: bool) -> None:
    import polars as pl

    from apphabit.api.measure import rounded
    from apphabit.usage.measures import MEASURES

    if as_json:
        print_json([row for table in job.tables() for row in rounded(table).to_dicts()])
        return
    heads, rows = [], 0
    for table in job.tables():
        heads.append(table.head(max(_ROWS_SHOWN - rows, 0)))
        rows += len(table)
    shown = pl.concat(heads)
    if narrow:
        shown = shown.select(
            column for column in shown if column.name not in MEASURES or (column.name in _SHOWN and column.count())
        )
    print_table(shown.iter_rows(named=True))
    note(
        f"Shown: {len(shown):,} of {rows:,} rows{', and the main columns' * narrow}. For the whole table, give -o FILE."
    )
