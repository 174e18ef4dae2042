"""`apphabit fit`."""

from typing import Any

import click

from apphabit.cli.fit_options import METHOD, fit_options, spark_option
from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, keep_inputs, print_json
from apphabit.prediction.settings import DEFAULT_METHOD
from apphabit.progress import note


@click.command(epilog="\b\nExample:\n  apphabit fit launches.csv --events events.csv -o habits.apphabit")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file, or a folder/ to write.")
@click.option("--method", type=METHOD, default=DEFAULT_METHOD, help="How to predict.")
@json_option
@spark_option
@fit_options
@log_options
def command(
    logs: tuple[str, ...],
    output: str,
    method: str,
    as_json: bool,
    master: str | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Fit a predictor on a log."""
    from apphabit.prediction.description import describe
    from apphabit.prediction.partitioned import check_path

    keep_inputs(output, *logs, settings["apps"])
    check_path(output)
    if master:
        from apphabit import spark

        spark.check_methods(method)
        with spark.session(master):
            model = spark.fit(spark.read(logs, **reading), method, output=output, **settings)
    else:
        from apphabit.api.predict import fit
        from apphabit.reading.pipeline import read

        model = fit(read(logs, **reading), method, output=output, **settings)
    note(f"Wrote {output}: {model.summary}.")
    if as_json:
        print_json({"model": output, **describe(model)})
