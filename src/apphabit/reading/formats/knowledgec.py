"""Apple's `knowledgeC.db`."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from apphabit.logs.event_names import NOTIFICATION, SCREEN_OFF, SCREEN_ON, UNLOCK
from apphabit.logs.kinds import EVENT, Kind, is_kind
from apphabit.progress import note
from apphabit.reading.formats.event_words import Meaning, translate
from apphabit.reading.formats.lookups import looked_up, lookup
from apphabit.reading.formats.roles import with_profile
from apphabit.reading.intake import Intake
from apphabit.tabular.grids import Source
from apphabit.tabular.header import find_table, headers_with
from apphabit.tabular.numbers import numbers, seconds
from apphabit.tabular.tally import Tally
from apphabit.tabular.time_zones import Clock

_COLUMNS = {
    "stream": ["ZSTREAMNAME"],
    "text": ["ZVALUESTRING"],
    "number": ["ZVALUEINTEGER"],
    "start": ["ZSTARTDATE"],
    "stop": ["ZENDDATE"],
    "offset": ["ZSECONDSFROMGMT"],
    "source": ["ZSOURCE"],
    "metadata": ["ZSTRUCTUREDMETADATA"],
}
_USAGE, _FOCUS, _NOTIFICATIONS = "/app/usage", "/app/infocus", "/notification/usage"
# By a stream's name in small letters and, for the streams of states, its value.
_MEANINGS: dict[str, Meaning] = {
    _USAGE: Kind.LAUNCH,
    _FOCUS: Kind.LAUNCH,
    "/display/isbacklit 1": SCREEN_ON,
    "/display/isbacklit 0": SCREEN_OFF,
    "/device/islocked 0": UNLOCK,
    f"{_NOTIFICATIONS} receive": NOTIFICATION,
}
_NOTIFYING_APP = "Z_DKNOTIFICATIONUSAGEMETADATAKEY__BUNDLEID"
_EPOCH = datetime(2001, 1, 1)
_FARTHEST_SECONDS = 1e11
_TWICE = "use that /app/inFocus also holds"


def recognises(source: Source) -> bool:
    """By the columns of `ZOBJECT`."""
    return bool(headers_with(source, "ZSTREAMNAME", "ZVALUESTRING", "ZSTARTDATE"))


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """Uses of apps, the screen, unlocks and notifications. A device that syncs to this one is a person of its own."""
    batches = list(find_table(source, _COLUMNS, ["stream", "text", "start"]).batches(intake.tally))
    if not batches:
        return
    rows, person = pl.concat(batches), intake.person(source)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in _COLUMNS if name not in rows)
    # This device's own rows have no source, or one with no device.
    device = looked_up("source", lookup(source, "ZSOURCE", "Z_PK", "ZDEVICEID"))
    rows = rows.with_columns(
        with_profile(pl.lit(person, pl.String), device),
        numbers(rows["start"]).clip(-_FARTHEST_SECONDS / 10, _FARTHEST_SECONDS),
        numbers(rows["stop"]),
        pl.col("stream").str.to_lowercase(),
    )
    rows = _one_account_of_use(rows.with_columns(_word(), _app(source)), intake.tally)
    rows = rows.with_columns(time=pl.lit(_EPOCH) + pl.duration(microseconds=(pl.col("start") * 1e6).round()))
    rows = translate(rows, _MEANINGS.get, intake.tally)
    clock = Clock(str(source), list, intake.options.timezone, None, utc=True)
    offsets = numbers(rows["offset"]).cast(pl.Int32, strict=False)
    length = pl.when(is_kind(Kind.LAUNCH)).then(seconds((rows["stop"] - rows["start"]).round(6)))
    yield rows.with_columns(*clock.read(rows["time"], offsets), duration=length)
    found = rows.filter(is_kind(Kind.LAUNCH))["user"].unique().sort()
    names = [f"this device ({name})" if name == person else f"a synced device ({name})" for name in found]
    note(f"{source} holds app usage of {', '.join(names) or 'no device'}. From macOS 14 it holds no iPhone's.")


def _word() -> pl.Expr:
    """The key of each row in `_MEANINGS`."""
    stream = pl.col("stream")
    value = pl.when(stream == _NOTIFICATIONS).then(pl.col("text").str.to_lowercase()).otherwise("number")
    return pl.when(stream.is_in([_USAGE, _FOCUS])).then(stream).otherwise(stream + " " + value).alias(EVENT)


def _app(source: Source) -> pl.Expr:
    sender = pl.coalesce(
        looked_up("metadata", lookup(source, "ZSTRUCTUREDMETADATA", "Z_PK", _NOTIFYING_APP)),
        looked_up("source", lookup(source, "ZSOURCE", "Z_PK", "ZBUNDLEID")),
    )
    return pl.when(pl.col("stream") == _NOTIFICATIONS).then(sender).otherwise("text").alias("app")


def _one_account_of_use(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """`/app/usage` runs on while an app is behind others, so it serves only where there is no `/app/inFocus`."""
    start, stop = pl.col("start"), pl.max_horizontal("start", "stop")
    first, last = (edge.filter(pl.col("stream") == _FOCUS) for edge in (start, stop))
    covered = (stop > first.min().over("user")) & (start < last.max().over("user"))
    return tally.drop(rows, (pl.col("stream") == _USAGE) & covered, _TWICE)
