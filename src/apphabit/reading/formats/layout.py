"""A format that is only a set of columns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from apphabit.logs.kinds import Kind
from apphabit.reading.formats.event_words import Dictionary, translate
from apphabit.reading.formats.roles import as_given, given_columns, timed_rows, with_profile
from apphabit.reading.formats.shapes import front_tasks, refuse_totals
from apphabit.reading.intake import Intake
from apphabit.tabular.aliases import plain
from apphabit.tabular.grids import Source
from apphabit.tabular.grids.base import Header
from apphabit.tabular.header import Table, find_table


@dataclass(frozen=True)
class Layout:
    """One arrangement of columns, and what its rows are. Names that may stand for each other are joined by `|`.

    The roles are those of `roles.COLUMNS`, and `profile` for a second user or device of the same person. A column
    with any other role only helps to recognise the layout, or serves `refine`.
    """

    # By role, the columns that every such table has, and those that it may have.
    columns: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    # Whether a table with any further column is somebody's own, and not of this layout.
    exact: bool = False
    # What each row is, or what the words of the column `event` mean.
    rows_are: Kind | Dictionary = Kind.LAUNCH
    # A step of this layout's own. It gets each batch with times and durations read, before `rows_are` applies.
    refine: Callable[[pl.DataFrame, Intake], pl.DataFrame] | None = None

    def headers(self, source: Source) -> list[Header]:
        """The headers of a source that fit."""
        needed = [self._names[role] for role in self.columns]
        fitting = [header for header in source.headers if len(header.names) >= len(needed)]
        for names in needed:
            fitting = [header for header in fitting if not names.isdisjoint(map(plain, header.names))]
        if self.exact:
            known = set().union(*self._names.values())
            return [header for header in fitting if known.issuperset(map(plain, filter(str.strip, header.names)))]
        return fitting

    def recognises(self, source: Source) -> bool:
        """By its columns."""
        return bool(self.headers(source))

    def read(self, source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
        """The rows of the table that fits."""
        return self.rows(self.table(source, intake, self.headers(source)), intake)

    def table(self, source: Source, intake: Intake, among: list[Header]) -> Table:
        """The best of these headers, with the columns that the user has named in place of the usual ones."""
        given = dict(given_columns(intake))
        if "app" not in self.columns:
            # The option is then meant for the table of apps beside this one.
            names = {plain(name) for header in among for name in header.names}
            given = {role: name for role, name in given.items() if plain(name) in names}
        # A column that the user has given another role no longer has its usual one.
        taken = set(map(plain, given.values()))
        needed = [role for role in self.columns if role in ("time", "app") or taken.isdisjoint(self._names[role])]
        return find_table(source, as_given(given, self._aliases), [*given, *needed], among)

    def rows(self, table: Table, intake: Intake) -> Iterator[pl.DataFrame]:
        """The batches of a table that `table` has found."""
        batches = refuse_totals(timed_rows(table, intake), table)
        for rows in front_tasks(batches, intake.tally) if self.rows_are is Kind.POLLED else batches:
            rows = self.refine(rows, intake) if self.refine else rows
            if "profile" in rows:
                person = pl.col("user") if "user" in rows else pl.lit(intake.person(table.source), pl.String)
                rows = rows.with_columns(with_profile(person, pl.col("profile")))
            if isinstance(self.rows_are, Kind):
                yield rows.with_columns(self.rows_are.column)
            else:
                yield translate(rows, self.rows_are, intake.tally)

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        return {role: names.split("|") for role, names in {**self.columns, **self.optional}.items()}

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        return {role: set(map(plain, names)) for role, names in self._aliases.items()}


class Layouts:
    """A format with several layouts. A table is of the first that fits it, and a database may hold one of each."""

    def __init__(self, *layouts: Layout) -> None:
        self._layouts = layouts

    def recognises(self, source: Source) -> bool:
        """By the columns of any layout."""
        return any(layout.recognises(source) for layout in self._layouts)

    def read(self, source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
        """The rows of each table that fits. If none does, the first layout says what is missing."""
        taken: list[Header] = []
        for layout in self._layouts:
            if headers := [header for header in layout.headers(source) if header not in taken]:
                taken += headers
                yield from layout.rows(layout.table(source, intake, headers), intake)
        if not taken:
            yield from self._layouts[0].read(source, intake)
