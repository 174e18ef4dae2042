"""`apphabit patterns`."""

from typing import Any

import click

from apphabit.classification.settings import PatternSettings
from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table
from apphabit.progress import note

_SHOWN = 30


@click.command(epilog="\b\nExample:\n  apphabit patterns launches.csv --user ana --support 10")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option("--app", metavar="APP", help="Only this app's patterns.")
@click.option("--support", default=PatternSettings.support, help="The least uses of the app in the context.")
@click.option("--confidence", default=PatternSettings.confidence, help="The app's least share of the context.")
@click.option("--max-length", type=int, metavar="N", help="The most features in a context.")
@click.option("--all", "everything", is_flag=True, help="Also contexts that contain a shorter pattern.")
@click.option("-k", "--top", type=int, metavar="N", help=f"Only the best supported. A printed table has {_SHOWN}.")
@click.option("-o", "--output", metavar="FILE", help="Write the patterns as .csv, .tsv or .parquet.")
@json_option
@log_options
def command(
    logs: tuple[str, ...], everything: bool, output: str | None, as_json: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Find the contexts in which each app is mostly used.

    LOG is launches, or a table of app, optional user, time and count, and other columns as context.
    With --user, only that person is mined.
    """
    from apphabit.api.patterns import patterns
    from apphabit.tabular.writing import check_table_path, write_table
    from apphabit.usage.contexts import read_contexts

    keep_inputs(output, *logs)
    if output:
        check_table_path(output)
    found = patterns(read_contexts(logs, **reading), user=reading.get("user"), shortest=not everything, **options)
    if found.is_empty():
        note("No pattern reaches the thresholds. Try a lower --confidence or --support.")
    if output:
        write_table(found, output)
        note(f"Wrote {len(found):,} patterns to {output}.")
    if as_json:
        print_json(found.to_dicts())
    elif not output and len(found):
        shown = found.head(options["top"] or _SHOWN)
        print_table(shown.to_dicts())
        if len(shown) < len(found):
            note(f"These are {len(shown)} of {len(found):,} patterns. See more with -k, --app, --json or -o.")
