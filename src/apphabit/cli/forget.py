"""`apphabit forget`."""

import click

from apphabit.errors import ApphabitError
from apphabit.progress import note


@click.command()
@click.argument("path", metavar="MODEL")
@click.option("--user", "users", multiple=True, required=True, help="Who to erase. May be repeated.")
def command(path: str, users: tuple[str, ...]) -> None:
    """Erase people from a model."""
    from apphabit.prediction.model import load

    model = load(path)
    if unknown := [user for user in users if user not in model.states]:
        raise ApphabitError(f"{path} knows no {unknown[0]!r}, so nothing was erased. Check the spelling.")
    model.forget(*users)
    model.save(path)
    note(f"Wrote {path}: {model.summary}.")
