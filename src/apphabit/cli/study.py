"""`apphabit study`."""

from typing import Any

import click

from apphabit.cli.embed import embedding_options
from apphabit.cli.options import log_options, side_files
from apphabit.cli.output import keep_inputs, print_table
from apphabit.embedding.settings import SWEEP_LAUNCHES
from apphabit.progress import note


@click.command(epilog="\b\nExample:\n  apphabit study launches.csv -o study")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder for the tables and figures.")
@click.option(
    "--all-apps",
    is_flag=True,
    help="Keep rare apps and those used at nearly all times and places, which the paper drops.",
)
@click.option(
    "--sweep-launches",
    default=SWEEP_LAUNCHES,
    metavar="N",
    help="The sweeps of beta, dimension and graphs take whole people with about so many launches.",
)
@embedding_options
@log_options
def command(
    logs: tuple[str, ...],
    output: str,
    all_apps: bool,
    sweep_launches: int,
    apps: str | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Run the CAP paper's experiments on a log."""
    from apphabit.api.embed import embedding_settings
    from apphabit.api.study import study
    from apphabit.evaluation.study.results import Study
    from apphabit.reading.pipeline import read

    for path in Study.files_in(output):
        keep_inputs(path, *logs, apps, *side_files(reading))
    embedding_settings(settings)
    limits = {"min_launches": reading.pop("min_app_launches", None), "max_spread": reading.pop("max_app_spread", None)}
    filters = {name: limit for name, limit in limits.items() if all_apps or limit is not None}
    result = study(read(logs, **reading), apps=apps, sweep_launches=sweep_launches, **filters, **settings)
    result.write(output)
    click.echo(f"Tested on {result.tested_on}.\n")
    print_table(result.tables["methods"].to_dicts())
    note(f"Wrote {len(result.tables)} tables and their figures to {output}.")
