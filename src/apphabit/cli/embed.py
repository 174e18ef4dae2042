"""`apphabit embed`."""

from collections.abc import Callable
from typing import Any

import click

from apphabit.cli.options import log_options
from apphabit.cli.output import keep_inputs
from apphabit.embedding.settings import KINDS, ROLES, EmbeddingSettings, Role
from apphabit.progress import note

_OPTIONS = (
    click.option("--apps", metavar="APPS", help="Table of app and category; an app may have several rows."),
    click.option("--dim", default=EmbeddingSettings.dim, help="Length of a vector."),
    click.option("--samples", type=int, help="Positive edge updates in all. Default: by the size of the graphs."),
    click.option("--negatives", default=EmbeddingSettings.negatives, help="Noise nodes for each update."),
    click.option(
        "--neighbour-noise",
        default=EmbeddingSettings.neighbour_noise,
        help="Weight of a noise node that is a neighbour: 0 in the CAP paper, 1 in word2vec.",
    ),
    click.option("--slot-minutes", default=EmbeddingSettings.slot_minutes, help="Length of a time node."),
    click.option("--threads", type=int, help="Default: all cores."),
    click.option("--seed", default=EmbeddingSettings.seed, help="The same seed and threads give the same vectors."),
)


def embedding_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--apps` and the settings of the embedding."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command(epilog="\b\nExample:\n  apphabit embed launches.csv -o vectors.parquet")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", required=True, help="A .parquet file, or .txt for word2vec's text.")
@click.option(
    "--graph",
    "graphs",
    type=click.Choice(KINDS, case_sensitive=False),
    multiple=True,
    default=EmbeddingSettings.graphs,
    help="Join apps to these nodes. May be repeated.",
)
@click.option("--vectors", "role", type=click.Choice(ROLES), default=ROLES[0], help="Which of a node's vectors.")
@embedding_options
@log_options
def command(
    logs: tuple[str, ...], output: str, role: Role, apps: str | None, reading: dict[str, Any], **settings: Any
) -> None:
    """Write vectors of apps, places, times and categories."""
    from apphabit.api.embed import embed, embedding_settings
    from apphabit.embedding.export import check_output, write_vectors
    from apphabit.reading.pipeline import read

    keep_inputs(output, *logs, apps)
    check_output(output)
    embedding_settings(settings)
    space = embed(read(logs, **reading), apps=apps, **settings)
    write_vectors(space, output, role)
    note(f"Wrote {output}: {space.summary}.")
