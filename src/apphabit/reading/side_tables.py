"""The table that labels a log's places, as people really save it."""

from typing import Any

import polars as pl

from apphabit.logs.log import PLACES
from apphabit.tabular import aliases
from apphabit.tabular.files import WrongKind
from apphabit.tabular.header import Table, find_table
from apphabit.tabular.numbers import amounts
from apphabit.tabular.tables import open_source, report_rows, table_rows, with_others
from apphabit.tabular.tally import Tally

_PLACE_COLUMNS = {
    "place": (*aliases.PLACE, "id"),
    "label": ("label", "name", "place_name", "kind", "poi", "type", "category"),
    "latitude": aliases.LATITUDE,
    "longitude": aliases.LONGITUDE,
}


def read_places(source: Any, *, encoding: str | None = None) -> pl.DataFrame:
    """`place, label`. Without a label column, the label is the kind of point of interest with the highest count."""
    table = find_table(open_source(source, encoding), _PLACE_COLUMNS, ["place"])
    return label_places(table if "label" in table else with_others(table, _PLACE_COLUMNS))


def label_places(table: Table) -> pl.DataFrame:
    """`place, label` from a table that has a label or counts of points of interest."""
    tally = Tally()
    rows = table_rows(table, tally, _PLACE_COLUMNS)
    report_rows(table, tally)
    if "label" not in table:
        kinds = [name for name in table.positions if name not in _PLACE_COLUMNS]
        counts = pl.DataFrame([amounts(rows[kind], decimal_comma=table.decimal_comma, whole=True) for kind in kinds])
        if not any(column.count() for column in counts):
            raise WrongKind(f"{table.source} says nothing about its places. Add a column named 'label'.")
        most = pl.max_horizontal(pl.all())
        main = pl.coalesce(
            pl.when((pl.nth(at) == most) & (most > 0)).then(pl.lit(kind)) for at, kind in enumerate(kinds)
        )
        rows = rows.with_columns(label=counts.select(main).to_series())
    return rows.select(PLACES.names()).drop_nulls().unique("place", keep="first", maintain_order=True)
