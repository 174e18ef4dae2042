"""What is known about each app, as one table. Any part but the id may be missing for any app."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit.classification.learners.maxent import Numbers
from apphabit.knowledge.catalogue import entries
from apphabit.knowledge.taxonomy import Taxonomy

Learnt = TypeVar("Learnt")

# `contexts` counts the app's uses under each feature–value pair. `patterns` are its frequent contexts.
USAGE = pl.Schema(
    {
        "app": pl.String(),
        "uses": pl.Int64(),
        "contexts": pl.List(pl.Struct({"term": pl.String(), "count": pl.Float64()})),
        "patterns": pl.List(pl.String()),
    }
)
TEXTS = pl.Schema(
    {"app": pl.String(), "name": pl.String(), "description": pl.String(), "snippets": pl.List(pl.String())}
)
EVIDENCE = pl.Schema({**TEXTS, **USAGE})
MAX_SNIPPETS = 10  # the paper's M
_MAX_CHARACTERS = 4_000  # as much as the app stores allow in a description
_TAG = r"</?[a-zA-Z][^<>]{0,200}>"  # stores keep HTML in their descriptions


def gather(rows: pl.DataFrame, usage: pl.DataFrame | None = None) -> pl.DataFrame:
    """One row of `EVIDENCE` for each distinct app of `rows`, which has `app` and any of name, description, snippet."""

    def text(column: str) -> pl.Expr:
        cells = pl.col(column).cast(pl.String) if column in rows.columns else pl.lit(None, pl.String)
        return (
            cells.str.normalize()
            .str.slice(0, _MAX_CHARACTERS)
            .str.replace_all(_TAG, " ")
            .str.strip_chars()
            .replace("", None)
            .alias(column)
        )

    apps = (
        rows.select("app", text("name"), text("description"), text("snippet"))
        .group_by("app", maintain_order=True)
        .agg(
            pl.col("name", "description").drop_nulls().first(),
            snippets=pl.col("snippet").drop_nulls().unique(maintain_order=True).head(MAX_SNIPPETS),
        )
    )
    return apps.join(USAGE.to_frame() if usage is None else usage, on="app", how="left", maintain_order="left")


def with_entries(apps: pl.DataFrame) -> pl.DataFrame:
    """Add `entry`, each app's row in the catalogue."""
    return apps.with_columns(entries(apps))


def described() -> pl.Expr:
    """An app's description and snippets as one text, which may be empty."""
    parts = pl.col("description"), pl.col("snippets").list.join(" ")
    return pl.concat_str(parts, separator=" ", ignore_nulls=True).str.strip_chars().alias("text")


@dataclass(frozen=True, eq=False)
class LabelledApps:
    """Labelled apps: their evidence, and the number of each one's category in the taxonomy."""

    apps: pl.DataFrame
    labels: Numbers
    taxonomy: Taxonomy
    _learnt: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, chosen: NDArray[np.bool_]) -> "LabelledApps":
        """Some of the apps, with nothing that was learnt from the others."""
        return LabelledApps(self.apps.filter(chosen), self.labels[chosen], self.taxonomy)

    def learn(self, learner: "Callable[[LabelledApps], Learnt]") -> Learnt:
        """What `learner` makes of these examples, worked out once however many methods ask."""
        if learner not in self._learnt:
            self._learnt[learner] = learner(self)
        learnt: Learnt = self._learnt[learner]
        return learnt
