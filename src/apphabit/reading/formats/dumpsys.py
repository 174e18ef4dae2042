"""The text of `adb shell dumpsys usagestats`, also with `-c`, `--checkin` or `file`, which give times as epochs."""

import re
from collections.abc import Iterator

import polars as pl

from apphabit.logs.kinds import ACTIVITY, Kind, is_kind
from apphabit.reading.formats.event_words import android_meaning, translate
from apphabit.reading.formats.roles import with_profile
from apphabit.reading.intake import Intake
from apphabit.tabular.files import WrongKind
from apphabit.tabular.grids import Source
from apphabit.tabular.grids.delimited import chunks
from apphabit.tabular.tally import LINE
from apphabit.tabular.time_zones import Clock

_EVENT_START = r'(?i)^\s*time=["\d]'
_EVENT = r'(?i)^\s*time=(?<spelled>"[^"]*"|\d+)\s+type=(?<event>\S+)(?:\s+package=(?<app>\S+))?'
# The totals of hundreds of packages may come before the first event, so a section's heading counts too.
_MARK = re.compile(
    r'(?im)^[ \t]*(time=("[^"\n]*"|\d+)\s+type=\w+'
    r"|user=\d+\s+(Last 24 hour|In-memory|interval=|beginTime=)|interval=daily\s+file=\d)"
)
_OWNER = "0"


def recognises(source: Source) -> bool:
    """By an event line, or by the heading of a section."""
    return bool(_MARK.search(source.head))


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """The event lines. Another Android user, such as a work profile, is a person of their own."""
    found = [] if source.file is None else list(_events(source))
    if not any(events.height for events in found):
        raise WrongKind(f"{source} has no usage events. Save the whole output of `adb shell dumpsys usagestats`.")
    rows = pl.concat(found)
    intake.tally.read += rows.height
    profile = pl.when(pl.col("profile") != _OWNER).then("profile")
    rows = rows.with_columns(with_profile(pl.lit(intake.person(source), pl.String), profile))
    spelled = rows["spelled"].str.strip_chars('"')
    clock = Clock(str(source), lambda: [spelled], intake.options.timezone, intake.options.date_order)
    rows = rows.with_columns(clock.read(spelled, None, None, rows["profile"]))
    rows = translate(rows, android_meaning, intake.tally)
    # Every profile lists the screen's events, even one that is never used, such as that of cloned apps.
    unused = (pl.col("profile") != _OWNER) & ~is_kind(Kind.RESUMED).any().over("profile")
    yield intake.tally.drop(rows, unused, "event of an unused profile")


def _events(source: Source) -> Iterator[pl.DataFrame]:
    assert source.file
    first, profile = 1, _OWNER
    with source.file.text(source.encoding) as text:
        for chunk in chunks(text, source.file):
            lines = pl.Series(chunk.split("\n")[:-1])
            profiles = lines.str.extract(r"(?i)^\s*user=(\d+)").forward_fill().fill_null(profile)
            activity = lines.str.extract(r"(?i) instanceId=(\S+)").fill_null(lines.str.extract(r"(?i) class=(\S+)"))
            rows = lines.str.extract_groups(_EVENT).struct.unnest()
            numbers = pl.int_range(first, first + len(lines))
            rows = rows.with_columns(numbers.alias(LINE), activity.alias(ACTIVITY), profile=profiles)
            yield rows.filter(lines.str.contains(_EVENT_START))
            first, profile = first + len(lines), profiles[-1]
