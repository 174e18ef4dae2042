"""`apphabit evaluate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from apphabit.cli.fit_options import METHOD, fit_options, spark_option
from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table

if TYPE_CHECKING:
    from apphabit.evaluation.replay import Evaluation

_VIEWS = {
    "launch": "Every launch, asked at its time",
    "ahead": "Every launch, asked ahead, at the launch before",
    "switch": "Switches to another app, asked at their time",
    "ahead_switch": "Switches to another app, asked ahead",
}
_EXAMPLES = """\b
Examples:
  apphabit evaluate launches.csv --events events.csv --within 10m
  apphabit evaluate --model habits.apphabit yesterday.parquet"""


def _view_row(score: dict[str, Any]) -> dict[str, Any]:
    """Of the intervals it shows that of Acc@1; the JSON has them all."""
    from apphabit.evaluation.metrics import CUTOFFS

    row = {"method": score["method"], **{f"Acc@{k}": score[f"acc@{k}"] for k in CUTOFFS}, "MRR": score["mrr"]}
    if score["acc@1_low"] is not None:
        row["Acc@1, 95%"] = f"{score['acc@1_low']:.3f}–{score['acc@1_high']:.3f}"
    if score["calibration_error"] is not None:
        row["calibration error"] = score["calibration_error"]
    return row


def print_evaluation(result: Evaluation) -> None:
    """A table for each view, for the steady row, and for `within`."""
    click.echo(f"Tested on {result.tested_on}. {result.repeat_rate:.1%} of them repeat the previous app.")
    tables = {}
    for view, title in _VIEWS.items():
        if scores := result.scores.filter(view=view).to_dicts():
            tables[f"{title}: {scores[0]['cases']:,} cases"] = [_view_row(score) for score in scores]
    tables["A steady row of five, at each launch"] = [
        {"method": row["method"], "Acc@5": row["acc@5"], "slots changed": row["changes"]}
        for row in result.rows.to_dicts()
    ]
    if within := result.within.to_dicts():
        tables[f"Opened within {within[0]['seconds'] / 60:g} min of a launch: {within[0]['cases']:,} cases"] = [
            {
                "method": row["method"],
                "average precision": row["average_precision"],
                "calibration error": row["calibration_error"],
                "the same, of any launch": row["any_launch_calibration_error"],
            }
            for row in within
        ]
    for title, rows in tables.items():
        if rows:
            click.echo()
            print_table(rows, title)


@click.command(epilog=_EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--method", "methods", type=METHOD, multiple=True, help="May be repeated. Default: habit and the rules.")
@click.option("--model", metavar="MODEL", help="Fit nothing: test this saved model on the launches that are new to it.")
@click.option(
    "--split",
    type=click.Choice(["time", "user-time", "users"]),
    default="time",
    help="Test on the log's last fifth, on each person's last fifth, or on a fifth of the people.",
)
@click.option("--fold", default=0, help="With --split users: which fifth, from 0 to 4.")
@click.option("--test-people", type=int, metavar="N", help="Test on a sample of so many people, which is quicker.")
@click.option("--ahead/--no-ahead", default=True, help="Also ask about each launch at the launch before it.")
@click.option("--within", metavar="SPAN", help="Also ask which apps are opened within this time, such as 10m.")
@click.option("--predictions", metavar="FILE", help="Write the ten best apps for each test launch, as Parquet.")
@json_option
@spark_option
@fit_options
@log_options
def command(logs: tuple[str, ...], as_json: bool, master: str | None, reading: dict[str, Any], **options: Any) -> None:
    """Measure how well methods predict a log."""
    from apphabit.api.predict import check_predictions_path, evaluate, questions_of, saved_model

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if source(name) != ParameterSource.DEFAULT}
    predictions = given.get("predictions")
    keep_inputs(predictions, *logs, given.get("apps"), given.get("model"))
    # Mistakes are named before the log is read.
    questions_of(options["ahead"], options["within"])
    given["model"] = saved_model(options["model"], None, {})
    if master:
        from apphabit import spark

        spark.check_methods(options["methods"])
        if predictions:
            spark.check_output(predictions)
        with spark.session(master):
            result = spark.evaluate(spark.read(logs, **reading), **given)
    else:
        from apphabit.reading.pipeline import read

        if predictions is not None:
            check_predictions_path(predictions)
        result = evaluate(read(logs, **reading), **given)
    if as_json:
        print_json(result.to_dict())
    else:
        print_evaluation(result)
