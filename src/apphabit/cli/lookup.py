"""`apphabit lookup`."""

from pathlib import Path
from typing import Any

import click

from apphabit.cli.options import log_options
from apphabit.cli.output import keep_inputs
from apphabit.errors import ApphabitError
from apphabit.knowledge.sources.settings import SOURCES, LookupSettings
from apphabit.progress import note


@click.command(epilog="\b\nExample:\n  apphabit lookup apps.csv --source fdroid -o described.csv")
@click.argument("apps")
@click.option("--source", type=click.Choice(list(SOURCES), case_sensitive=False), required=True, help="Whom to ask.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The apps with snippets: .csv, .tsv or .parquet.")
@click.option("--url", metavar="URL", help="Your SearXNG instance, or a mirror of another source.")
@click.option("--contact", metavar="EMAIL", help="Sent in the User-Agent. Wikipedia requires it.")
@click.option("--language", metavar="CODE", default=LookupSettings.language, help="Of the snippets.")
@click.option("--country", metavar="CODE", default=LookupSettings.country, help="Whose App Store to ask.")
@click.option("--snippets", default=LookupSettings.snippets, help="The most snippets for an app.")
@click.option("--pause", type=float, metavar="SECONDS", help="Between calls. By default what the source asks for.")
@click.option("--timeout", metavar="SECONDS", default=LookupSettings.timeout, help="For each call.")
@click.option("--retries", default=LookupSettings.retries, help="For each call that fails.")
@click.option("--cache", metavar="FILE", help="By default ~/.cache/apphabit/snippets.sqlite.")
@click.option("--refresh", is_flag=True, help="Ask again for what is in the cache.")
@log_options
def command(apps: str, output: str, reading: dict[str, Any], **options: Any) -> None:
    """Fetch web snippets about apps, for classify.

    APPS is a table with a column app, or a log. Only ids and names are sent. A stopped run resumes where it was.
    """
    from apphabit.api.lookup import FAILED, IncompleteLookup, lookup
    from apphabit.tabular.writing import check_table_path, write_table

    keep_inputs(output, apps)
    check_table_path(output)
    if options["cache"] and Path(options["cache"]).resolve() == Path(output).resolve():
        raise ApphabitError(f"{output} is also the cache. Write to another file.")
    try:
        table = lookup(apps, **options, **reading)
    except IncompleteLookup as incomplete:
        if (incomplete.table["status"] != FAILED).any():
            write_table(incomplete.table, output)
            note(f"Wrote every app to {output}, some with the status {FAILED}.")
        raise
    write_table(table, output)
    note(f"Wrote {output}.")
