"""`apphabit fit`."""

from typing import Any

import click

from apphabit.cli.fit_options import METHOD, fit_options
from apphabit.cli.options import keep_logs, log_options
from apphabit.prediction.settings import DEFAULT_METHOD
from apphabit.progress import note


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@click.option("--method", type=METHOD, default=DEFAULT_METHOD, help="How to predict.")
@fit_options
@log_options
def command(logs: tuple[str, ...], output: str, method: str, reading: dict[str, Any], **settings: Any) -> None:
    """Fit a predictor on a log."""
    from apphabit.api.predict import fit
    from apphabit.logs.reading import read

    keep_logs(output, *logs, *filter(None, [settings["apps"]]))
    model = fit(read(logs, **reading), method, **settings)
    model.save(output)
    note(f"Wrote {output}: {model.summary}.")
