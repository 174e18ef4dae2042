"""The latent space in which apps, places, times and categories can be compared (Figs. 15–17)."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit.embedding.settings import KINDS, NEAREST, ROLES, Kind, Role
from apphabit.errors import ApphabitError
from apphabit.storage import Stored

Vectors = NDArray[np.float32]

_CLOCK = re.compile(r"(\d{1,2})(?:[:.](\d\d))?(?::\d\d)?\s*([ap]m)?")
_MOST_COMPARED = 20_000


def unit(vectors: Vectors) -> Vectors:
    """Rows scaled to length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled = np.zeros_like(vectors)
    np.divide(vectors, lengths, out=scaled, where=lengths > 0)
    return scaled


@dataclass(frozen=True, eq=False)
class Space:
    """Two vectors for each node: one as a given node and one as an emitted node (Eq. 1).

    `halves[0]` holds apps as given and contexts as emitted, and `halves[1]` the reverse. Products mean something
    only within a half. The second, which models an app given its context, is the common space.
    Rows go by kind in the order of `KINDS`, and then by `names`.
    """

    names: dict[Kind, pl.Series]
    halves: Vectors
    slot_minutes: int
    labels: dict[Kind, dict[str, str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<apphabit space: {self.summary}>"

    @property
    def summary(self) -> str:
        """The size of the space, in words."""
        return (
            f"{self.dim} dimensions; " + ", ".join(f"{len(self.names[kind]):,} {kind}" for kind in KINDS) + " vectors"
        )

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return int(self.halves.shape[2])

    def vectors(self, kind: Kind, role: Role = "common") -> Vectors:
        """A row for each of `names[kind]`."""
        _check_kind(kind)
        if role not in ROLES:
            raise ApphabitError(f"There are no {role!r} vectors. Choose one of: {', '.join(ROLES)}.")
        half = role == "common" or (role == "emitted") == (kind == "app")
        return self.halves[int(half), self._span(kind)]

    def directions(self, kind: Kind) -> Vectors:
        """The unit vectors that `similar` compares.

        What all places, times or categories share points to the popular apps, which would then be nearest to every
        one of them. So each is measured from the mean of its kind.
        """
        vectors = unit(self.vectors(kind))
        return vectors if kind == "app" or len(vectors) < 2 else unit(vectors - vectors.mean(axis=0))

    def rows(self, kind: Kind, names: Iterable[str | None]) -> NDArray[np.int64]:
        """Each name's row of `vectors(kind)`, or -1."""
        asked = (names if isinstance(names, pl.Series) else pl.Series(list(names), dtype=pl.String)).to_frame("name")
        known = self.names[kind].to_frame("name").with_row_index()
        found = asked.join(known, on="name", how="left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def similar(self, kind: Kind, name: str, k: int = NEAREST) -> pl.DataFrame:
        """The `k` nodes of each kind with the nearest `directions`, as `kind, rank, name, label, similarity`.

        An app or a place may be named by its label, and a time as HH:MM.
        """
        if not isinstance(k, int | np.integer) or k < 1:
            raise ApphabitError(f"k must be a whole number, at least 1, not {k!r}.")
        (row,) = self.rows(kind, [self.find(kind, name)])
        asked = self.directions(kind)[row]
        nearest = []
        for other in KINDS:
            cosines = np.clip(self.directions(other) @ asked, -1, 1)
            order = np.argsort(-cosines, kind="stable")
            order = (order[order != row] if other == kind else order)[:k]
            nearest.append(
                self._described(other, self.names[other].gather(order)).with_columns(
                    rank=pl.int_range(1, pl.len() + 1), similarity=cosines[order].astype(np.float64)
                )
            )
        return pl.concat(nearest).select("kind", "rank", "name", "label", "similarity")

    def find(self, kind: Kind, name: str) -> str:
        """The node that a person means: by its own name, or else by its label or in another letter case."""
        _check_kind(kind)
        names, name = self.names[kind], str(name)
        if names.is_empty():
            cause = "Fit it with --apps." if kind == "category" else f"Fit it on a log that has a {kind} column."
            raise ApphabitError(f"This model has no {kind} vectors. {cause}")
        if kind == "time":
            name = self.slot(_minute_of_day(name))
        if name in names:
            return name
        described = self._described(kind, names).with_columns(leaf=pl.col("name").str.split("/").list.last())
        for column in ("name", "label", "leaf"):
            matches = described.filter(pl.col(column).str.to_lowercase() == name.strip().lower())["name"]
            if len(matches) == 1:
                return str(matches[0])
            if len(matches) > 1:
                raise ApphabitError(f"{name!r} fits {len(matches):,} nodes, such as {_some(matches)}. Name one.")
        close = names.filter(names.str.to_lowercase().str.contains(name.lower(), literal=True)).to_list()
        close = close or difflib.get_close_matches(name, names.head(_MOST_COMPARED)) or names.head(3).to_list()
        raise ApphabitError(f"There is no vector for the {kind} {name!r}. Try one such as {_some(close)}.")

    def table(self, role: Role = "common") -> pl.DataFrame:
        """Every node, as `kind, name, label, vector`."""
        return pl.concat(
            self._described(kind, self.names[kind]).with_columns(
                vector=pl.Series(self.vectors(kind, role), dtype=pl.Array(pl.Float32, self.dim))
            )
            for kind in KINDS
        )

    def labelled(self, apps: pl.DataFrame, places: pl.DataFrame) -> "Space":
        """The same space, with the apps' names and the places' labels of two tables, as a `Log` holds them."""
        tables: dict[Kind, pl.DataFrame] = {"app": apps.select("app", "name"), "place": places.select("place", "label")}
        labels = {
            kind: dict(table.drop_nulls().filter(pl.col(kind).is_in(self.names[kind].implode())).iter_rows())
            for kind, table in tables.items()
        }
        return replace(self, labels={kind: self.labels.get(kind, {}) | known for kind, known in labels.items()})

    def without(self, kind: Kind, names: Iterable[str]) -> "Space":
        """The space with no trace of these nodes: no name, no label and no vector."""
        gone = set(names)
        rows = self.rows(kind, gone)
        rows = rows[rows >= 0]
        kept = self.names[kind].gather(np.delete(np.arange(len(self.names[kind])), rows))
        labels = {name: label for name, label in self.labels.get(kind, {}).items() if name not in gone}
        halves = np.delete(self.halves, self._span(kind).start + rows, axis=1)
        return Space(self.names | {kind: kept}, halves, self.slot_minutes, self.labels | {kind: labels})

    def to_stored(self) -> Stored:
        """The space as a part of a model file."""
        names = {kind: self.names[kind].to_list() for kind in KINDS}
        described = {"names": names, "slot_minutes": self.slot_minutes, "labels": self.labels}
        return Stored({"space": described}, {"space": self.halves})

    @classmethod
    def from_stored(cls, stored: Stored) -> "Space":
        """The space that `to_stored` came from. Other entries are ignored."""
        described = stored.manifest["space"]
        names = {kind: pl.Series(kind, described["names"][kind], pl.String) for kind in KINDS}
        return cls(names, stored.arrays["space"], described["slot_minutes"], described["labels"])

    def slot(self, minute_of_day: int) -> str:
        """The name of the time node that holds a minute of the day."""
        return "{:02}:{:02}".format(*divmod(minute_of_day // self.slot_minutes * self.slot_minutes, 60))

    def _span(self, kind: Kind) -> slice:
        start = sum(len(self.names[earlier]) for earlier in KINDS[: KINDS.index(kind)])
        return slice(start, start + len(self.names[kind]))

    def _described(self, kind: Kind, names: pl.Series) -> pl.DataFrame:
        label = pl.col("name").replace_strict(self.labels.get(kind, {}), default=None, return_dtype=pl.String)
        return names.to_frame("name").select(pl.repeat(kind, pl.len()).alias("kind"), "name", label=label)


def _check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ApphabitError(f"There is no kind of node {kind!r}. Choose one of: {', '.join(KINDS)}.")


def _minute_of_day(clock: str) -> int:
    match = _CLOCK.fullmatch(clock.strip().lower())
    if not match or int(match[1]) > (12 if match[3] else 23) or int(match[2] or 0) > 59:
        raise ApphabitError(f"{clock!r} is not a time of day. Write it as 08:30 or 20:00.")
    hour = int(match[1]) % 12 + 12 * (match[3] == "pm") if match[3] else int(match[1])
    return hour * 60 + int(match[2] or 0)


def _some(names: Iterable[str]) -> str:
    return ", ".join(repr(name) for name, _ in zip(names, range(3), strict=False))
