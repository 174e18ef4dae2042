"""Options of the commands that fit predictors."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from apphabit.prediction.settings import METHODS, FitSettings
from apphabit.settings import cores

Command = TypeVar("Command", bound=Callable[..., Any])

METHOD = click.Choice(list(METHODS), case_sensitive=False)
spark_option = click.option(
    "--spark", "master", metavar="MASTER", help="Run on Spark: 'local[*]', yarn, spark://HOST:PORT, ..."
)
_OPTIONS = (
    click.option("--apps", metavar="APPS", help="A table of apps with their categories."),
    click.option("--from-scratch", is_flag=True, help="Ignore the shipped weights."),
    click.option(
        "--min-users",
        default=FitSettings.min_users,
        help="How many people must use an app before it is offered to anyone else.",
    ),
    click.option("--seed", default=FitSettings.seed, help="Seeds the training."),
    click.option("--threads", type=int, default=cores, show_default="all cores", help="How many threads work."),
)


def fit_options(command: Command) -> Command:
    """Add the keyword arguments that `apphabit.fit` and `apphabit.evaluate` share."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
