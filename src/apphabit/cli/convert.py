"""`apphabit convert`."""

from typing import Any

import click

from apphabit.cli.options import keep_logs, log_options
from apphabit.progress import note


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="A .parquet, .csv or .tsv file.")
@log_options
def command(logs: tuple[str, ...], output: str, reading: dict[str, Any]) -> None:
    """Write clean launches as one table."""
    from apphabit.logs.reading import read
    from apphabit.logs.writing import check_table_path, write_log

    check_table_path(output)
    keep_logs(output, *logs)
    log = read(logs, **reading)
    write_log(log, output)
    note(f"Wrote {log.tally.kept:,} launches, from {log.tally.read:,} rows, to {output}.")
