"""The account of a reading: rows read + rows added = launches + events + rows dropped."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

# Where a row came from: its line, plus its file's number times `LINES_PER_FILE` once it has joined a log.
LINE = "#line"
LINES_PER_FILE = 1 << 40
_EXAMPLES = 3

BLANK = "blank row"
FOOTER = "footer"
HEADER = "repeated header"
RAGGED = "cells do not fit the header"
NO_TIME = "unreadable time"
NO_APP = "no app"
NO_USER = "no user"
NO_EVENT = "no event"
UNREADABLE = (RAGGED, NO_TIME, NO_APP, NO_USER, NO_EVENT)
OTHER_EVENT = "not a launch event"
WRONG_CLOCK = "wrong clock"
OTHER_PERSON = "another person"


class Recognised(NamedTuple):
    """This name in the app column stands for `role`: an event, or something to drop.

    `user` is the person in whose rows it behaves so, or None if it is known by its name.
    """

    user: str | None
    app: str
    role: str


@dataclass
class Tally:
    """What became of the rows. `files` and `steps` are in order, and `examples` holds values of `LINE`."""

    read: int = 0
    # By reason, the rows that a format implies and does not write, such as an app's return at an unlock.
    added: Counter[str] = field(default_factory=Counter)
    # By name, the rows that became events.
    events: Counter[str] = field(default_factory=Counter)
    dropped: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[int]] = field(default_factory=dict)
    files: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    steps: dict[str, int] = field(default_factory=dict)
    # By column, the cells that could not be read and were left empty.
    emptied: Counter[str] = field(default_factory=Counter)
    # The apps of the rows that were dropped as noise or for a wrong clock.
    dropped_apps: set[str] = field(default_factory=set)
    # The launches that were too long to believe.
    implausible: int = 0
    # What was taken for something other than a launch, with its number of rows.
    recognised: Counter[Recognised] = field(default_factory=Counter)
    # What the user should be told once, however many parts of the log gave rise to it.
    remarks: set[str] = field(default_factory=set)
    # The one person who was picked. Other people's rows then count as `OTHER_PERSON`, whatever they are dropped for.
    picked: str | None = None
    # The further names that their rows may bear until a roster is applied.
    picked_devices: tuple[str, ...] = ()

    def copy(self) -> "Tally":
        """An account that can go on without changing this one."""
        return deepcopy(self)

    @property
    def kept(self) -> int:
        """The rows that became launches."""
        return self.read + self.added.total() - self.events.total() - sum(self.dropped.values())

    @property
    def unreadable(self) -> int:
        """The rows that were dropped for being broken."""
        return sum(self.dropped.get(reason, 0) for reason in UNREADABLE)

    def are_others(self, users: pl.Series) -> pl.Series:
        """Whether each of these names is that of someone else than the person who was picked."""
        if self.picked is None:
            return pl.repeat(False, len(users), eager=True)
        return (~users.cast(pl.String).is_in([self.picked, *self.picked_devices])).fill_null(False)

    def drop(self, rows: pl.DataFrame, condition: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
        """The rows without those that meet the condition, which are counted."""
        mask = rows.select(condition).to_series() if isinstance(condition, pl.Expr) else condition
        if not mask.any():
            return rows
        mask = mask.fill_null(False)
        counted = mask
        if self.picked and reason != OTHER_PERSON and "user" in rows and not rows["user"].dtype.is_nested():
            others = mask & self.are_others(rows["user"])
            self.count(OTHER_PERSON, int(others.sum()), [])
            counted = mask & ~others
        lines = rows[LINE].filter(counted).bottom_k(_EXAMPLES).to_list() if LINE in rows else []
        self.count(reason, int(counted.sum()), lines)
        return rows.filter(~mask)

    def drop_last(self, rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        """The rows without the unbroken run, at their end, of those that meet the condition."""
        return self.drop(rows, condition.fill_null(False).cast(pl.Int8).cum_min(reverse=True) == 1, reason)

    def count(self, reason: str, rows: int, lines: list[int]) -> None:
        """Count rows that are dropped."""
        if rows:
            self.dropped[reason] = self.dropped.get(reason, 0) + rows
            self.examples[reason] = sorted([*self.examples.get(reason, []), *lines])[:_EXAMPLES]

    def forget(self, reason: str) -> int:
        """Take the rows that were dropped for a reason out of the account, as if never read. Returns how many."""
        rows = self.dropped.pop(reason, 0)
        self.examples.pop(reason, None)
        self.read -= rows
        return rows

    def add_rows(self, reason: str, rows: int) -> None:
        """Count rows that are added."""
        self.added += Counter({reason: rows})

    def add_file(self, name: str, format: str, part: "Tally") -> None:
        """Take in the account of one file."""
        first = len(self.files) * LINES_PER_FILE
        self.files.append({"file": name, "format": format, "rows": part.read})
        self.add(part, first)

    def add(self, part: "Tally", first: int = 0) -> None:
        """Take in the counts of some more rows, whose lines are numbered from `first`."""
        self.read += part.read
        self.implausible += part.implausible
        self.added += part.added
        self.events += part.events
        self.emptied += part.emptied
        self.dropped_apps |= part.dropped_apps
        self.recognised += part.recognised
        self.remarks |= part.remarks
        for reason, rows in part.dropped.items():
            self.count(reason, rows, [first + line for line in part.examples[reason]])

    def lines(self, reason: str) -> list[tuple[str, int]]:
        """The file and line of the first rows dropped for a reason."""
        places = (divmod(line, LINES_PER_FILE) for line in self.examples[reason])
        return [(self.files[file]["file"] if self.files else "", line) for file, line in places]

    def describe(self, *reasons: str) -> str:
        """Counts and first lines for some reasons, to quote in a message."""
        parts = []
        for reason in reasons:
            if reason in self.dropped:
                first = "".join(
                    f" (first at {file and file + ' '}line {line})" for file, line in self.lines(reason)[:1]
                )
                parts.append(f"{reason}: {self.dropped[reason]:,}{first}")
        return "; ".join(parts)
