"""`apphabit convert`."""

from pathlib import Path
from typing import Any

import click

from apphabit.cli.fit_options import spark_option
from apphabit.cli.options import log_options
from apphabit.cli.output import keep_inputs
from apphabit.errors import ApphabitError
from apphabit.progress import note


@click.command(epilog="\b\nExample:\n  apphabit convert exports/ -o launches.csv --events-output events.csv")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="A .parquet, .csv or .tsv file.")
@click.option("--events-output", metavar="FILE", help="Also write the unlocks, notifications and other events.")
@spark_option
@log_options
def command(
    logs: tuple[str, ...], output: str, events_output: str | None, master: str | None, reading: dict[str, Any]
) -> None:
    """Write clean launches as one table."""
    from apphabit.logs.log import Log
    from apphabit.logs.writing import write_events, write_log
    from apphabit.reading.pipeline import read
    from apphabit.tabular.writing import check_table_path

    outputs = [path for path in (output, events_output) if path]
    if events_output and Path(events_output).resolve() == Path(output).resolve():
        raise ApphabitError(f"{output} cannot hold both the launches and the events. Name two files.")
    for path in outputs:
        keep_inputs(path, *logs)
    log: Log
    if master:
        from apphabit import spark

        for path in outputs:
            spark.check_output(path)
        with spark.session(master):
            log = spread = spark.read(logs, **reading)
            spread.write(output)
            if events_output:
                spread.write_events(events_output)
    else:
        for path in outputs:
            check_table_path(path)
        log = read(logs, **reading)
        write_log(log, output)
        if events_output:
            write_events(log, events_output)
    note(f"Wrote {log.tally.kept:,} launches, from {log.tally.read:,} rows, to {output}.")
    if events_output:
        note(f"Wrote {log.tally.events.total():,} events to {events_output}.")
    elif log.tally.events:
        note(f"The log also has {log.tally.events.total():,} events, which --events-output FILE would write.")
