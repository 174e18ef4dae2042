"""One reader for each format. To add one, write its module and name it in `settings.FORMAT_NAMES`."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

import polars as pl

from apphabit.logs.grids import Source
from apphabit.logs.intake import Intake


class Format(Protocol):
    """What each module here offers."""

    def recognises(self, source: Source) -> bool:
        """Whether the content is of this format."""

    def read(self, source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
        """Batches for `Intake.accept`. Every row is counted as read in `intake.tally`."""


def format_named(name: str) -> Format:
    """The reader of a format."""
    return cast(Format, import_module(f"{__name__}.{name.replace('-', '_')}"))
