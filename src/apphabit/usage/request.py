"""One table of measures that is asked for: what each partition adds to it and to the methods record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from apphabit.logs.log import EVENTS, LAUNCHES
from apphabit.usage.activity import ACTIVITY_COLUMNS, Activity
from apphabit.usage.measures import measure_people
from apphabit.usage.settings import TIME_KEYS, MeasureSettings

_LAUNCHES_A_GROUP, _PEOPLE_A_GROUP = 200_000, 5_000


class PeopleCounts(NamedTuple):
    """What the methods record counts of some people, and which of the roster's and the surveys' are among them."""

    counts: Counter[str]
    listed: list[str]


@dataclass(frozen=True, eq=False)
class Request:
    """Everything that a partition needs to be measured, on this machine or on another.

    `by` has the times first. `sums` names columns of the launches to add up, and `kept` gives the types of those and
    of the other further columns. `apps`, `spans` and `surveys` are as for `Activity`.
    """

    by: Sequence[str]
    measures: Sequence[str]
    settings: MeasureSettings
    pooled: bool
    zeros: bool
    sums: Sequence[str]
    kept: pl.Schema
    apps: pl.DataFrame | None
    spans: pl.DataFrame
    surveys: pl.DataFrame

    @property
    def columns(self) -> list[str]:
        """The columns of the launches that it reads."""
        asked = (name for name in (*self.by, *self.sums) if name == "place" or name in self.kept)
        return list(dict.fromkeys([*ACTIVITY_COLUMNS, "implausible", *asked]))

    @cached_property
    def listed(self) -> pl.Series:
        """The people of the roster and of the surveys, who get rows even if the log has nothing of them."""
        return pl.concat([self.spans["user"], self.surveys["user"]]).unique()

    @property
    def times(self) -> list[str]:
        """The keys that make periods."""
        return [key for key in self.by if key in TIME_KEYS]

    @property
    def items(self) -> list[str]:
        """The other keys."""
        return [key for key in self.by if key not in TIME_KEYS]

    def activities(self, launches: pl.DataFrame, events: pl.DataFrame) -> Iterator[Activity]:
        """What a partition's people did, in groups. Small arrays are faster, and bound the rows that are in memory."""
        people, others = (rows["user"].rle().struct.unnest() for rows in (launches, events))
        weight = pl.col("len").cast(pl.Int64) + _LAUNCHES_A_GROUP // _PEOPLE_A_GROUP
        people = people.with_columns(group=((weight.cum_sum() - weight) // _LAUNCHES_A_GROUP).rle_id())
        sizes = people.group_by("group", maintain_order=True).agg(pl.sum("len"))["len"].to_list() or [0]
        # Someone with events alone goes with the person before them.
        others = others.join(people.drop("len"), on="value", how="left", maintain_order="left")
        group_of_event = np.repeat(others["group"].forward_fill().fill_null(0).to_numpy(), others["len"].to_numpy())
        for group, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
            yield self._activity(launches.slice(end - size, size), events.filter(group_of_event == group))

    def _activity(self, launches: pl.DataFrame, events: pl.DataFrame, absent: Sequence[str] = ()) -> Activity:
        whole_weeks = "week" in self.by and {"day", "weekday"}.isdisjoint(self.by)
        more = {"spans": self.spans, "surveys": self.surveys}
        return Activity(launches, events, self.settings, self.apps, **more, absent=absent, whole_weeks=whole_weeks)

    def without_data(self, users: Sequence[str]) -> Activity:
        """The activity of people of whom the log has nothing."""
        launches = pl.Schema({**LAUNCHES, **self.kept}).to_frame().select(pl.selectors.by_name(self.columns))
        return self._activity(launches, EVENTS.to_frame(), users)

    def table(self, activity: Activity) -> pl.DataFrame:
        """The rows of these people."""
        return measure_people(activity, self.by, self.measures, zeros=self.zeros, sums=self.sums)

    def account(self, activity: Activity) -> PeopleCounts:
        """The counts of these people for the methods record."""
        days, sources = activity.spanned_days(), activity.session_sources
        uses, counted = activity.uses, activity.in_study(activity.uses.start)
        length = (uses.end - uses.start) * counted
        counts = {
            "people": len(activity.users),
            "days": len(days),
            "days with data": activity.days.has_data[days].sum(),
            "valid days": activity.days.valid[days].sum(),
            "launches next to the roster's dates": (~counted).sum(),
            "launches": counted.sum(),
            "launches with a duration": (uses.timed & counted).sum(),
            "implausible uses": (activity.launches["implausible"].to_numpy() & counted).sum(),
            "milliseconds of use": (length // 1000).sum(),
        }
        if any("session" in name for name in self.measures):
            active, sessions = activity.has_launches | activity.has_screen, activity.sessions
            counts |= {f"people with sessions from {name}": (chosen & active).sum() for name, chosen in sources.items()}
            timed = sessions.timed[activity.in_study(sessions.start)]
            counts |= {"sessions": len(timed), "sessions with a length": timed.sum()}
        if self.apps is not None:
            doubtful = activity.doubtful & counted
            counts |= {"doubtful launches": doubtful.sum(), "doubtful milliseconds": (length[doubtful] // 1000).sum()}
        listed = activity.users.filter(activity.users.is_in(self.listed.implode())).to_list()
        return PeopleCounts(Counter({name: int(count) for name, count in counts.items()}), listed)
