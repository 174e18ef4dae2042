"""`apphabit classify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from apphabit.classification.settings import METHODS, REVIEW_BELOW, TOP
from apphabit.cli.options import Command, log_options
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table
from apphabit.errors import ApphabitError
from apphabit.progress import note

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 100
METHOD = click.Choice(METHODS, case_sensitive=False)
context_option = click.option("--log", metavar="LOG", help="Launches or a context table: how the apps are used.")


def knowledge_options(command: Command) -> Command:
    """Add the options that say what the classifier may draw on."""
    options = (
        click.option(
            "--taxonomy",
            metavar="NAME|FILE",
            help="default, zhu2012, a table of categories, or ActivityWatch's export.",
        ),
        click.option(
            "--encoder",
            metavar="FOLDER",
            envvar="APPHABIT_ENCODER",
            help="Use the ONNX sentence encoder in this folder.",
        ),
        click.option("--no-encoder", is_flag=True, help="Go without the sentence encoder."),
        click.option("--offline", is_flag=True, help="Never download: use the encoder only if it is already here."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def knowledge(options: dict[str, Any]) -> dict[str, Any]:
    """The options as the library takes them."""
    without = options.pop("no_encoder")
    return options | {"encoder": False} if without else options


@click.command(
    epilog="\b\nExamples:\n  apphabit classify com.whatsapp Einstellungen\n"
    "  apphabit classify launches.csv --labels codebook.csv -o apps.csv"
)
@click.argument("apps", nargs=-1, metavar="APP...|APPS|LOG")
@click.option(
    "--labels",
    metavar="FILE",
    multiple=True,
    help="A table of app and category to learn from. Of several, the last wins.",
)
@click.option("--model", metavar="FILE", help="Start from a saved classifier.")
@click.option("--save", metavar="FILE", help="Save the classifier, with its labels.")
@click.option("--method", type=METHOD, help="full, unless the model has another.")
@click.option("-k", "--top", "k", type=click.IntRange(1), metavar="N", default=TOP, help="Categories to rank.")
@click.option(
    "--review-below", type=click.FloatRange(0, 1), metavar="P", default=REVIEW_BELOW, help="Doubtful confidence."
)
@click.option("-o", "--output", metavar="FILE", help="Write a row for each app, as .csv, .tsv or .parquet.")
@click.option("--rapids", metavar="FILE", help="Write package_name,genre for RAPIDS.")
@click.option("--log-output", metavar="FILE", help="Write the log with a category column.")
@json_option
@context_option
@knowledge_options
@log_options
def command(
    apps: tuple[str, ...],
    output: str | None,
    rapids: str | None,
    log_output: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Sort apps into categories.

    Give package ids or names, a table with app and any of name, description and snippet, or a log.
    """
    from apphabit.api.classify import classify, with_categories
    from apphabit.classification.results import flat, for_rapids
    from apphabit.knowledge.app_lists import path_or_app, read_apps_from
    from apphabit.knowledge.side_inputs import SideInputs
    from apphabit.logs.writing import write_log
    from apphabit.tabular.writing import write_table

    if not (apps or options["log"] or options["save"]):
        raise ApphabitError("There is nothing to classify. Give package ids, a table of apps or a log.")
    given = [path_or_app(app) for app in apps] or ([Path(options["log"])] if options["log"] else [])
    _check_outputs([output, rapids, log_output], [item for item in given if isinstance(item, Path)], options)
    for_logs = SideInputs.of(options["labels"], options["taxonomy"], reading).for_logs([*given, options["log"]])
    found = read_apps_from(given, for_logs, beside_log=bool(apps and options["log"]))
    if log_output and found.log is None:
        raise ApphabitError("--log-output adds categories to a log. Give the log in place of the apps.")
    table = classify(found, **knowledge(options), **reading)
    if output:
        write_table(flat(table), output)
    if rapids:
        write_table(for_rapids(table), rapids)
    if log_output and found.log:
        write_log(with_categories(found.log, table), log_output)
    if written := [path for path in (output, rapids, log_output, options["save"]) if path]:
        note(f"Wrote {', '.join(written)}.")
    if doubtful := table["review"].sum():
        note(f"{doubtful:,} of {table.height:,} apps are marked for review. Correct them with --labels.")
    if as_json:
        print_json(table.to_dicts())
    elif not (output or rapids or log_output) and table.height:
        _show(table)


def _check_outputs(tables: list[str | None], inputs: list[Path], options: dict[str, Any]) -> None:
    from apphabit.tabular.writing import check_table_path

    outputs = [path for path in (*tables, options["save"]) if path]
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise ApphabitError("Two outputs have the same path. Give each its own file.")
    for path in outputs:
        keep_inputs(path, *inputs, options["log"], *options["labels"], options["taxonomy"])
    # `--save` may replace `--model`: that is how a classifier is brought up to date, and its labels are kept.
    for path in filter(None, tables):
        keep_inputs(path, options["model"])
        check_table_path(path)


def _show(table: "pl.DataFrame") -> None:
    """A row for each app. Runners-up follow a doubtful app, or every app if -k was given."""
    asked = click.get_current_context().get_parameter_source("k") is not ParameterSource.DEFAULT
    shown = table.head(_SHOWN).drop("group", *(name for name in ("name", "uses") if not table[name].count()))
    rows = []
    for row in shown.to_dicts():
        others = row.pop("top")[1:]
        rows.append(row | {"evidence": row["evidence"].partition(":")[0]})
        rows += [dict.fromkeys(row) | other for other in others if asked or row["review"]]
    print_table(rows)
    if table.height > _SHOWN:
        note(f"These are {_SHOWN} of {table.height:,} apps. Get all with -o FILE or --json.")
