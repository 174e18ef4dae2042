"""Writing a space's vectors for other tools."""

from pathlib import Path

import polars as pl

from apphabit.embedding.settings import Role
from apphabit.embedding.space import Space
from apphabit.errors import ApphabitError
from apphabit.storage import AnyPath, check_writable, replacing

_WORD2VEC = (".txt", ".vec", ".w2v")


def check_output(path: AnyPath) -> None:
    """Refuse a file name that stands for no format, or that cannot be written."""
    if Path(path).suffix.lower() not in (".parquet", *_WORD2VEC):
        raise ApphabitError(f"Cannot tell the format of {path}. End it in .parquet, or in .txt for word2vec's text.")
    check_writable(path)


def write_vectors(space: Space, path: AnyPath, role: Role = "common") -> None:
    """Write Parquet with `kind, name, label, vector`, or word2vec's text format with words such as `app:NAME`."""
    check_output(path)
    table = space.table(role)
    with replacing(path) as scratch:
        if Path(path).suffix.lower() not in _WORD2VEC:
            table.write_parquet(scratch)
            return
        with scratch.open("wb") as file:
            file.write(f"{table.height} {space.dim}\n".encode())
            lines = table.select(_words(table), *(pl.col("vector").arr.get(i).alias(f"{i}") for i in range(space.dim)))
            lines.write_csv(file, separator=" ", include_header=False, quote_style="never")


def _words(table: pl.DataFrame) -> pl.Expr:
    """White space would end a word, so it is escaped as in a URL, and so is the escape character."""
    found = table["name"].str.extract_all(r"[\s\x1c-\x1f%]").explode().drop_nulls().unique()
    escapes = {character: "".join(f"%{byte:02X}" for byte in character.encode()) for character in [*found, " "]}
    return pl.format("{}:{}", "kind", pl.col("name").str.replace_many(escapes)).alias("word")
