"""What a format's reader works with, and what all readers' rows pass through."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs import places
from apphabit.logs.cleaning import drop_wrong_clocks
from apphabit.logs.facts import Facts
from apphabit.logs.kinds import ACTIVITY, EVENT, KEPT, KIND, SUMMED, UNORDERED, WITHOUT_APP, Kind, is_kind
from apphabit.logs.log import LAUNCHES
from apphabit.reading.owners import HOST, Owners
from apphabit.reading.roster import read_roster
from apphabit.reading.settings import ReadingSettings
from apphabit.reading.side_tables import read_places
from apphabit.reading.towers import Towers
from apphabit.tabular.aliases import plain
from apphabit.tabular.files import File
from apphabit.tabular.grids import Source
from apphabit.tabular.header import Table
from apphabit.tabular.numbers import amounts, count_unread, numbers, seconds
from apphabit.tabular.tally import LINE, NO_APP, NO_TIME, NO_USER, Tally
from apphabit.tabular.time_column import TimeColumn
from apphabit.tabular.time_zones import ZONE_LATER

# `end` follows from `time` and `duration`.
_GIVEN = {name: kind for name, kind in LAUNCHES.items() if name != "end"}
_MARK = "#implausible"


class Learnt(NamedTuple):
    """What a reading knows besides its rows."""

    owners: Owners
    facts: Facts
    cell_labels: places.CellLabels
    kept_found: set[str]


class Intake:
    """The state of one reading. `tally` is that of the file being read."""

    def __init__(self, options: ReadingSettings, owners: Owners) -> None:
        self._roster, self._timezone = None, options.timezone
        if options.roster is not None:
            self._roster = read_roster(options.roster, encoding=options.encoding, date_order=options.date_order)
            owners.picked_devices = self._roster.devices_of(owners.picked)
            options = replace(options, timezone=ZONE_LATER) if self._roster.has_zones else options
        self.options, self.files, self.owners = options, [*owners.files.logs, *owners.files.events], owners
        self.tally = Tally()
        # A reader adds here what its format's side tables say, as `APPS` and `PLACES`.
        self.apps: list[pl.DataFrame] = []
        self.places = [] if options.places is None else [read_places(options.places, encoding=options.encoding)]
        self.cell_labels = places.CellLabels()
        # The columns of `keep` and `add_up` that some table had.
        self.kept_found: set[str] = set()
        self._decimal_comma = False
        self._facts = Facts()
        self._towers = None if options.towers is None else Towers(options.towers, options.encoding)

    def person(self, source: Source) -> str:
        """Whose rows these are, for a source that names nobody."""
        return self.owners.person(source)

    def computer(self, source: Source, host: str, bucket: str, created: str, several: bool) -> str:
        """Whose rows these are, for a source that names a computer. See `Owners.computer`."""
        return self.owners.computer(source, host, bucket, created, several)

    def beside(self, source: Source) -> Iterator[Source]:
        """The other files of this reading that lie in the same folder. So does the only file of an archive there."""
        members = Counter(file.path for file in self.files)

        def folder(file: File) -> Path:
            return (File(file.path) if members[file.path] == 1 else file).location.parent

        for file in self.files:
            if source.file and file != source.file and folder(file) == folder(source.file):
                yield Source(file, source.encoding)

    def all_facts(self) -> Facts:
        """What the side tables and the rows said about apps and places."""
        facts = Facts()
        for apps in self.apps:
            facts.add_apps(apps)
        for labels in self.places:
            facts.add_places(labels)
        facts.join(self._facts)
        return facts

    def learnt(self) -> Learnt:
        """What this intake has learnt, for another machine's."""
        return Learnt(self.owners, self.all_facts(), self.cell_labels, self.kept_found)

    def join(self, later: Learnt) -> None:
        """Take in what was learnt from rows that were read elsewhere."""
        self.owners.join(later.owners)
        self._facts.join(later.facts)
        self.cell_labels.join(later.cell_labels)
        self.kept_found |= later.kept_found

    def with_kept(self, table: Table) -> Table:
        """A table with the further columns that `accept` takes: those that the user asks to keep, and our own mark."""
        wanted = {KEPT + name: name for name in self.options.keep}
        wanted |= {SUMMED + name: name for name in self.options.add_up}
        wanted[_MARK] = "implausible"
        at = {plain(name): position for position, name in reversed(list(enumerate(table.header.names)))}
        found = {column: at[plain(name)] for column, name in wanted.items() if plain(name) in at}
        self.kept_found.update(wanted[column] for column in found)
        self._decimal_comma = table.decimal_comma
        return replace(table, positions={**table.positions, **found})

    def timed(self, table: Table, keep: bool = True) -> Iterator[pl.DataFrame]:
        """The batches of a table, with `time` and `utc_offset` read and, if `keep`, with the kept columns."""
        table = self.with_kept(table) if keep else table
        time_column = TimeColumn(table, self.options.timezone, self.options.date_order)
        for batch in table.batches(self.tally, typed=["time"]):
            yield batch.with_columns(time_column.read(batch))

    def durations(self, cells: pl.Series, table: Table, unit: float = 1.0) -> pl.Series:
        """A column of lengths of time, in seconds. A bare number counts `unit` seconds."""
        values = seconds(cells, unit=unit, decimal_comma=table.decimal_comma)
        self.tally.emptied["duration"] += count_unread(cells, values)
        return values

    def accept(self, rows: pl.DataFrame, source: Source) -> pl.DataFrame:
        """A reader's rows, without the unreadable, as the columns of `LAUNCHES` and the pipeline's own.

        The rows have `LINE`, `time` and `app`. They may have the other columns of `LAUNCHES`, those of `logs.kinds`,
        `latitude` with `longitude`, `place_label`, and an app's `name` and `category` or `category_list`.
        """
        kept = [name for name in rows.columns if name.startswith((KEPT, SUMMED))]
        for name in ("user", "app", "place", "session", "name", "category", "place_label", *kept):
            if name in rows and rows[name].dtype.is_nested():
                raise ApphabitError(
                    f"The {name.removeprefix(KEPT).removeprefix(SUMMED)} column of {source} holds lists or records. "
                    "Give one value a row."
                )
        if "user" not in rows:
            rows = rows.with_columns(user=pl.lit(self.person(source)))
        rows = rows.with_columns(
            (pl.col(name) if name in rows else pl.lit(None)).cast(kind).alias(name) for name, kind in _GIVEN.items()
        )
        if _MARK in rows:
            rows = rows.with_columns(implausible=rows[_MARK].str.to_lowercase().is_in(["true", "1", "yes"]))
        rows = rows.with_columns(self._kept(rows[name]) for name in kept)
        rows = self._drop_unreadable(rows)
        if self.options.clean and not self.options.protocol:
            rows = drop_wrong_clocks(rows, self.tally)
        if self._roster:
            rows = self._roster.apply(rows, self.tally, self._timezone)
        rows = self.owners.select(rows, source, self.tally)
        rows = places.positions_apart(rows)
        self._note_facts(rows)
        if "latitude" in rows and "longitude" in rows:
            rows = self._locate(rows)
        if self.options.request_gap is not None and KIND not in rows:
            rows = rows.with_columns(Kind.REQUEST.column)
        further = [KIND, UNORDERED, HOST, places.CELL, *kept]
        if KIND in rows:
            further += [EVENT, ACTIVITY, "launches_before"]
            if EVENT in rows:
                rows = rows.with_columns(pl.when(is_kind(Kind.EVENT)).then(pl.col(EVENT).cast(pl.String)))
            if ACTIVITY in rows:
                rows = rows.with_columns(pl.col(ACTIVITY).cast(pl.String))
        return rows.select(*_GIVEN, LINE, *(rows[name] for name in further if name in rows))

    def _note_facts(self, rows: pl.DataFrame) -> None:
        if "name" in rows or "category" in rows:
            self._facts.add_apps(rows)
        if "category_list" in rows:
            lists = rows.select("user", "app", category=pl.col("category_list").cast(pl.String)).unique(
                maintain_order=True
            )
            self._facts.add_apps(lists.with_columns(pl.col("category").str.split("|")).explode("category"))
        if "place_label" in rows:
            self._facts.add_places(rows.select("user", "place", label="place_label").drop_nulls())

    def _kept(self, cells: pl.Series) -> pl.Series:
        if cells.name.startswith(KEPT):
            return cells.cast(pl.String)
        values = amounts(cells, decimal_comma=self._decimal_comma)
        self.tally.emptied[cells.name.removeprefix(SUMMED)] += count_unread(cells, values)
        return values.alias(cells.name)

    def _drop_unreadable(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self.tally.drop(rows, rows["time"].is_null(), NO_TIME)
        needs_app = ~is_kind(*WITHOUT_APP) if KIND in rows else pl.lit(True)
        rows = self.tally.drop(rows, pl.col("app").is_null() & needs_app, NO_APP)
        return self.tally.drop(rows, rows["user"].is_null(), NO_USER)

    def _locate(self, rows: pl.DataFrame) -> pl.DataFrame:
        for name in ("latitude", "longitude"):
            values = numbers(rows[name])
            self.tally.emptied[name] += count_unread(rows[name], values)
            rows = rows.with_columns(values)
        points = places.coordinates(rows)
        if self._towers:
            return rows.with_columns(pl.col("place").fill_null(self._towers.nearest(points)))
        rows = rows.with_columns(places.cells(points))
        self.cell_labels.visit(rows)
        return rows
