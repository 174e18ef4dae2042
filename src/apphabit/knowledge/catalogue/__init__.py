"""The built-in catalogue: well-known apps, each with a name, a default category and a line of description.

A language model wrote and labelled the rows from its own knowledge.
"""

from functools import cache
from pathlib import Path

import polars as pl


def app_key(app: pl.Expr) -> pl.Expr:
    """The key under which an id or a name is looked up: letter case, Unicode form and `.exe` do not count."""
    return app.str.normalize().str.strip_chars().str.to_lowercase().str.strip_suffix(".exe")


@cache
def catalogue() -> pl.DataFrame:
    """Every row: app, name, category, description."""
    files = sorted(Path(__file__).parent.glob("*.tsv"))
    return pl.concat(
        pl.read_csv(file.read_bytes(), separator="\t", quote_char=None, infer_schema=False) for file in files
    )


def entries(apps: pl.DataFrame) -> pl.Series:
    """The catalogue's row for each `app` and `name`, or null.

    The id decides. Failing that a name does, if all the catalogue's apps of that name share a category.
    """
    ids, names = _keys()

    def among(keys: pl.DataFrame, column: str) -> pl.Expr:
        return app_key(pl.col(column)).replace_strict(keys["key"], keys["entry"], default=None)

    found = pl.coalesce(among(ids, "app"), among(names, "app"), among(names, "name"))
    return apps.select(entry=found.cast(pl.UInt32)).to_series()


def catalogued(entries: pl.Series) -> pl.DataFrame:
    """The catalogue's `name` and `description` for each of `entries`, or nulls."""
    return catalogue().select(pl.col("name", "description").gather(entries))


@cache
def _keys() -> tuple[pl.DataFrame, pl.DataFrame]:
    rows = catalogue().with_row_index("entry")
    ids = rows.group_by(key=app_key(pl.col("app"))).agg(pl.col("entry").first())
    names = rows.group_by(key=app_key(pl.col("name"))).agg(
        pl.col("entry").first(), agreed=pl.col("category").n_unique() == 1
    )
    return ids, names.filter("agreed")
