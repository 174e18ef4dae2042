"""Finding a table's header and columns, and reading tidy cells from them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.tabular.aliases import MAY_BE_MISSING, plain
from apphabit.tabular.files import WrongKind
from apphabit.tabular.grids import Source
from apphabit.tabular.grids.base import BROKEN, NO_APOSTROPHE, UNPADDED, Header
from apphabit.tabular.grids.workbook import Workbook
from apphabit.tabular.numbers import null_where
from apphabit.tabular.tally import BLANK, FOOTER, HEADER, LINE, RAGGED, UNREADABLE, Tally
from apphabit.tabular.writing import unguarded

Aliases = Mapping[str, Sequence[str]]
_NAMES_SHOWN = 30
# So many lines of prose under a short table do not make it unreadable.
_PROSE_ROWS = 3
# How R, pandas, databases and spreadsheets write that a value is missing.
_MISSING_MARKS = ["", "NA", "<NA>", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "\\N"]


class MissingColumn(WrongKind):
    """No header has a column that is needed."""

    def __init__(self, message: str, column: str = "app") -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Table:
    """A source with its header found. `positions` holds the columns that it has, under our names."""

    source: Source
    header: Header
    positions: Mapping[str, int]
    # The same table in other sheets of a workbook.
    continued: Sequence["Table"] = ()

    def __contains__(self, column: str) -> bool:
        return column in self.positions

    @property
    def decimal_comma(self) -> bool:
        """Spreadsheets separate cells with semicolons where the comma is the decimal mark."""
        return self.header.part == ";"

    def spelling(self, column: str) -> str:
        """The source's own name for a column."""
        return self.header.names[self.positions[column]].strip()

    def batches(self, tally: Tally, *, typed: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """The rows, with `LINE`. Cells are stripped text or null, but for times, lists and `typed` numbers."""
        for batch in self._cells():
            tally.read += batch.height
            if BROKEN in batch:
                batch = tally.drop(batch, batch[BROKEN], RAGGED).drop(BROKEN)
            padded, guarded = UNPADDED not in batch, NO_APOSTROPHE not in batch
            batch = _tidy(batch.drop(UNPADDED, NO_APOSTROPHE, strict=False), self.positions, typed, padded)
            if self.header.line and guarded:  # text or a workbook: the only kinds that a spreadsheet guard reaches
                batch = batch.with_columns(unguarded(batch[name]) for name in self.positions)
            if all(batch[name].has_nulls() for name in self.positions):
                batch = tally.drop(batch, pl.all_horizontal(pl.col(*self.positions).is_null()), BLANK)
            if self.header.line:
                again = (pl.col(name) == self.spelling(name) for name in self.positions)
                batch = tally.drop(batch, pl.all_horizontal(again), HEADER)
            if batch.height:
                yield batch

    def _cells(self) -> Iterator[pl.DataFrame]:
        yield from self.source.grid.batches(self.header, self.positions)
        for sheet in self.continued:
            spelled = _match(sheet.header, {name: [self.spelling(name)] for name in self.positions})
            positions = {name: at for name, at in (spelled | dict(sheet.positions)).items() if name in self}
            absent = [pl.lit(None, pl.String).alias(name) for name in self.positions if name not in positions]
            yield from (batch.with_columns(absent) for batch in self.source.grid.batches(sheet.header, positions))

    def whole(self, tally: Tally) -> pl.DataFrame:
        """All rows at once."""
        batches = list(self.batches(tally))
        check_readable(self.source, tally)
        if not batches and self.source.file:
            raise WrongKind(f"{self.source} has a header but no rows. Export it again.")
        return pl.concat(batches or [pl.DataFrame(schema={**dict.fromkeys(self.positions, pl.String), LINE: pl.Int64})])


def _tidy(batch: pl.DataFrame, columns: Collection[str], typed: Collection[str], padded: bool) -> pl.DataFrame:
    kinds = {name: batch[name].dtype for name in columns}
    texts = [
        name
        for name, kind in kinds.items()
        if not (kind.is_temporal() or kind.is_nested() or (name in typed and kind.is_numeric()))
    ]
    # pandas turns a column of whole ids into floats as soon as one is missing.
    cells = [
        pl.col(name).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if kinds[name].is_float()
        else pl.col(name).cast(pl.String).str.strip_chars()
        for name in texts
        if padded
    ]
    try:
        batch = batch.lazy().with_columns(cells).collect()
    except pl.exceptions.PolarsError:
        odd = next(name for name in texts if kinds[name] in (pl.Binary, pl.Object))
        raise ApphabitError(f"The {odd} column holds {kinds[odd]} values. Turn them into text.") from None
    return batch.with_columns(null_where(batch[name], _is_missing(batch[name])) for name in texts)


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.is_in(_MISSING_MARKS) if cells.name in MAY_BE_MISSING else cells == ""


def check_readable(source: Source, tally: Tally) -> None:
    """Stop if most of a source's rows were unreadable."""
    rows = tally.read - sum(tally.dropped.get(reason, 0) for reason in (BLANK, HEADER, FOOTER))
    if tally.unreadable > max(rows / 2, _PROSE_ROWS) or tally.unreadable == rows > 0:
        raise ApphabitError(
            f"Only {rows - tally.unreadable:,} of the {rows:,} rows of {source} can be read. "
            f"{tally.describe(*UNREADABLE).capitalize()}. Check those lines, and that the header fits them."
        )


def _match(header: Header, aliases: Aliases) -> dict[str, int]:
    """Each column's position, by its first alias in the header. Of names that look alike, the exact one wins."""
    free: dict[str, list[int]] = {}
    for at, name in enumerate(header.names):
        free.setdefault(plain(name), []).append(at)
    positions = {}
    for column, names in aliases.items():
        if (alias := next((name for name in names if plain(name) in free), None)) is not None:
            positions[column] = min(free.pop(plain(alias)), key=lambda at: header.names[at].strip() != alias)
    return positions


def find_table(source: Source, columns: Aliases, required: Collection[str] = (), among: Sequence[Header] = ()) -> Table:
    """The header that has the `required` columns and most of the others, each under one of its aliases."""
    tables = [Table(source, header, _match(header, columns)) for header in among or source.headers]
    if not tables:
        raise WrongKind(f"{source} is empty. Export it again.")

    filled = {(table.header.part, table.header.line) for table in tables}

    def merit(table: Table) -> tuple[bool, int, int]:
        names, line, part = table.header
        # A title such as "Apps" is also a column's name, but has a blank line under it.
        otherwise = (part, line + 1) in filled if table.positions else sum(map(_is_a_name, names))
        return all(column in table for column in required), len(table.positions), otherwise

    best = max(tables, key=merit)
    if missing := [column for column in required if column not in best]:
        found = ", ".join(repr(name[:40]) for name in best.header.names[:_NAMES_SHOWN])
        raise MissingColumn(
            f"{source} has no {missing[0]} column. Its columns are: {found}. "
            f"Name one of them {' or '.join(map(repr, list(dict.fromkeys(columns[missing[0]]))[:3]))}.",
            missing[0],
        )
    for column in best.positions:
        _check_once(best, column, by_case=len(columns[column]) == 1 or column not in (*required, "user"))
    if required and isinstance(source.grid, Workbook):
        return _with_other_sheets(best, tables, required)
    return best


def _is_a_name(cell: str) -> bool:
    return cell.strip()[:1].isalpha()


def _check_once(table: Table, column: str, *, by_case: bool) -> None:
    """Refuse a header that names a column twice. With `by_case`, `Duration` and `duration` are two names."""
    spelling = str.strip if by_case else lambda name: name.strip().casefold()
    if list(map(spelling, table.header.names)).count(name := spelling(table.spelling(column))) > 1:
        raise ApphabitError(f"{table.source} has two columns named {name!r}. Rename or remove one.")


def _with_other_sheets(best: Table, tables: Sequence[Table], required: Collection[str]) -> Table:
    """The table with every sheet that has its `required` columns."""
    sheets: dict[str, Table] = {}
    for table in tables:
        alike = all(name in table and plain(table.spelling(name)) == plain(best.spelling(name)) for name in required)
        # One shared name, such as `app`, does not make two sheets one table.
        if alike and (len(required) > 1 or table.positions.keys() == best.positions.keys()):
            sheets.setdefault(table.header.part, table)
    others = [table for part, table in sheets.items() if part != best.header.part]
    if others and not all("user" in table for table in (best, *others)):
        raise ApphabitError(
            f"{best.source} has the same columns in the sheets {best.header.part!r} and {others[0].header.part!r}, "
            "and nothing says whether they belong together. Join them, or save each as a file of its own."
        )
    return replace(best, continued=others)


def headers_with(source: Source, *names: str) -> list[Header]:
    """The headers that have all these names."""
    wanted = set(map(plain, names))
    return [header for header in source.headers if wanted <= set(map(plain, header.names))]
