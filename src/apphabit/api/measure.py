"""Measuring how apps are used."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from apphabit.api.coding import CodingOptions, code_apps
from apphabit.errors import ApphabitError
from apphabit.logs.log import Log, summed
from apphabit.logs.partitions import on_disk
from apphabit.progress import progress, warn
from apphabit.reading.options import reading_settings
from apphabit.reading.pipeline import read
from apphabit.reading.roster import Roster, read_roster
from apphabit.reading.settings import ReadingSettings
from apphabit.settings import check_known
from apphabit.storage import AnyPath, replacing
from apphabit.tabular.writing import check_table_path, write_table
from apphabit.tabular.zone_names import zone_named
from apphabit.usage.activity import SPANS, SURVEYS, Activity
from apphabit.usage.measures import MEASURES, choose_measures
from apphabit.usage.pooling import pool, sum_keys, sums_of
from apphabit.usage.record import Coding, digests, input_files, methods_record, record_path
from apphabit.usage.request import PeopleCounts, Request
from apphabit.usage.settings import CATEGORY_KEYS, KEYS, ONE_DAY, TIME_KEYS, MeasureSettings, names_in
from apphabit.usage.surveys import read_surveys

# Enough for a millisecond in minutes.
_DECIMALS = 6
_NAMES_SHOWN = 3


def measure(
    log: Any, by: str | Sequence[str] | None = None, *, output: AnyPath | None = None, **options: Any
) -> pl.DataFrame:
    """A table of measures, with a row for each person and each value of the keys `by`.

    `log` is a `Log`, or anything that `read` takes. `by` names any of day (the default), week, weekday, hour, segment,
    window, app, category, group and place. What the log cannot give is null. `output` also writes the table, and its
    methods record beside it. The options, which docs/measures.md describes, are:

    - the table's shape: `measures`, `pooled`, `zeros` and `sums`;
    - the study: `roster`, and `surveys` with `before` and `after`;
    - the rules: `segments`, `day_start`, `max_gap`, `min_coverage`, `valid_only`, `session_gap`, `max_session`
      and `open_within`;
    - categories: `labels`, `taxonomy`, `classifier`, `review_below`, `leave_doubtful`, `encoder` and `offline`;
    - those of `read`.
    """
    if output is not None:
        check_table_path(output)
    job = Measuring.of(log, by, **options)
    table = pl.concat(job.tables())
    if output is not None:
        job.write([table], output)
    return table


@dataclass
class Measuring:
    """One run: a log that has been read, and what is asked of it. `counts` is complete once `tables` has ended."""

    log: Log
    request: Request
    reading: ReadingSettings | None
    coding: Coding | None
    inputs: dict[str, Any]
    counts: Counter[str]
    record_file: str | None = None

    @classmethod
    def of(
        cls,
        source: Any,
        by: str | Sequence[str] | None = None,
        *,
        measures: str | Sequence[str] = (),
        pooled: bool = False,
        zeros: bool = True,
        sums: str | Sequence[str] = (),
        surveys: Any = None,
        reader: Callable[..., Log] = read,
        **options: Any,
    ) -> "Measuring":
        """Check the options of `measure`, read the log with `reader`, and find any categories that are needed."""
        rules, coding_options, read_options = _sorted_options(options)
        read_options["add_up"] = [*names_in(sums), *names_in(read_options.get("add_up", ()))]
        reading, wishes = reading_settings(**read_options), CodingOptions(**coding_options)
        settings = MeasureSettings.of(**rules, timezone=_zone_name(reading.timezone))
        already_kept = source.kept_columns if isinstance(source, Log) else {}
        keys = _keys(by, settings, rules, surveys, [*reading.keep, *already_kept])
        _check_columns(keys, reading.add_up)
        chosen = choose_measures(names_in(measures), keys, pooled=pooled)
        by_category = not set(keys).isdisjoint(CATEGORY_KEYS)
        if not by_category and (wishes.has_own_categories or wishes.leave_doubtful):
            raise ApphabitError("An option is for categories, but the table has none. Add category or group to --by.")

        roster, spans, survey_rows = _study(surveys, reading, settings)
        # Asking for a column that a log has would have all its rows read again.
        to_add = [name for name in reading.add_up if already_kept.get(name) != pl.Float64]
        log = reader(source, **wishes.for_logs(source, read_options) | {"roster": roster, "add_up": to_add})
        coding = code_apps(log, wishes, read_options) if by_category else None
        request = Request(
            by=keys,
            measures=chosen,
            settings=settings,
            pooled=pooled,
            zeros=zeros,
            sums=reading.add_up,
            kept=pl.Schema(log.kept_columns),
            apps=coding and coding.apps,
            spans=spans,
            surveys=_with_owner(survey_rows, log),
        )
        inputs = _inputs(source, surveys, reading, wishes)
        return cls(log, request, None if isinstance(source, Log) else reading, coding, inputs, Counter())

    def tables(self) -> Iterator[pl.DataFrame]:
        """The table of measures in parts, of which only one is in memory at a time."""
        request = self.request
        if request.pooled:
            sums = summed((sums_of(request, activity) for activity in self._activities()), sum_keys(request))
            return map(self.finisher(), pool(request, sums))
        return map(self.finisher(), map(request.table, self._activities()))

    def _activities(self) -> Iterator[Activity]:
        accounts = []
        with progress("Measuring", len(self.log.partitions)) as advance:
            for launches, events in self.log.parts_with_events(*self.request.columns):
                for activity in self.request.activities(launches, events):
                    accounts.append(self.request.account(activity))
                    yield activity
                advance(1)
        yield self.take_stock(accounts)

    def take_stock(self, accounts: Sequence[PeopleCounts]) -> Activity:
        """Add up the partitions' counts. Returns the activity of the people who are listed but in no partition."""
        absent = sorted(set(self.request.listed).difference(*(account.listed for account in accounts)))
        if absent:
            some = ", ".join(map(repr, absent[:_NAMES_SHOWN])) + ", ..." * (len(absent) > _NAMES_SHOWN)
            warn(f"Listed people of whom the log has nothing: {len(absent):,} ({some}). Their measures are empty.")
        activity = self.request.without_data(absent)
        self.counts = Counter()
        for account in (*accounts, self.request.account(activity)):
            self.counts.update(account.counts)
        return activity

    def finisher(self) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """What puts apps' names and places' labels beside their ids. It can be sent to another machine."""
        facts = {
            "app": self.log.apps.select("app", app_name="name"),
            "place": self.log.places.select("place", place_label="label"),
        }
        facts = {
            key: table.drop_nulls().unique(key, keep="first") for key, table in facts.items() if key in self.request.by
        }

        def finish(table: pl.DataFrame) -> pl.DataFrame:
            for key, known in facts.items():
                if known.height and known.columns[1] not in table:
                    words = table[key].replace_strict(*known, default=None, return_dtype=pl.String)
                    table = table.insert_column(table.get_column_index(key) + 1, words.alias(known.columns[1]))
            return table

        return finish

    def write(self, tables: Iterable[pl.DataFrame], output: AnyPath) -> None:
        """Write the parts of the table as one file, and the methods record beside it."""
        if Path(output).exists() and any(Path(output).samefile(path) for path in input_files(self.inputs.values())):
            raise ApphabitError(f"{output} is also an input. Write to another file.")
        write_table(pl.concat([on_disk(rounded(table)) for table in tables]), output)
        self.write_record(record_path(output))

    def record(self) -> dict[str, Any]:
        """The methods record."""
        return methods_record(
            self.request, self.reading, self.log.tally, self.counts, self.coding, digests(self.inputs)
        )

    def write_record(self, path: AnyPath) -> None:
        """Write the methods record as JSON."""
        text = json.dumps(self.record(), indent=2, ensure_ascii=False)
        with replacing(path) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
        self.record_file = str(path)


def rounded(table: pl.DataFrame) -> pl.DataFrame:
    """A table as it is written."""
    return table.with_columns(table[name].round(_DECIMALS) for name in MEASURES if table.schema.get(name) == pl.Float64)


def _keys(
    by: str | Sequence[str] | None, settings: MeasureSettings, rules: dict[str, Any], surveys: Any, kept: Sequence[str]
) -> list[str]:
    """The keys of the rows, with the times first. Surveys and segments imply theirs."""
    if (surveys is None) != (not settings.windows):
        raise ApphabitError("Windows need both --surveys FILE and a length, such as --before 1h or --after 30m.")
    asked = ["day"] * (surveys is None) if by is None else [key if key in kept else key.lower() for key in names_in(by)]
    if clash := [key for key in asked if key in kept and key in KEYS]:
        raise ApphabitError(f"The kept column {clash[0]!r} has the name of another key. Rename it in the log.")
    check_known(asked, [*KEYS, *kept, "user"], "key")
    asked += ["window"] * (surveys is not None) + ["segment"] * bool(rules.get("segments"))
    times = [key for key in TIME_KEYS if key in asked]
    if "window" in times and (surveys is None or len(times) > 1):
        raise ApphabitError("A window around a survey needs --surveys, and cannot go with another key of time.")
    return [*times, *dict.fromkeys(key for key in asked if key not in (*TIME_KEYS, "user"))]


def _check_columns(keys: Sequence[str], sums: Sequence[str]) -> None:
    for name in (*sums, *(key for key in keys if key not in KEYS)):
        if name in MEASURES or name.startswith(("people", "#")) or (name in sums and name in keys):
            raise ApphabitError(f"The table has a column {name!r} of its own. Rename the log's.")


def _with_owner(surveys: pl.DataFrame, log: Log) -> pl.DataFrame:
    """Surveys that name nobody are those of the log's only person."""
    if not surveys["user"].has_nulls():
        return surveys
    users = pl.concat(
        log.map_with_events(lambda *tables: pl.concat(rows["user"] for rows in tables).unique().head(2), "user")
    )
    if len(users) != 1:
        raise ApphabitError("The log has several people, but the surveys name nobody. Give them a column named 'user'.")
    return surveys.with_columns(user=pl.lit(users[0]))


def _sorted_options(options: dict[str, Any]) -> list[dict[str, Any]]:
    """The options that are given, sorted into those of the rules, of the categories and of reading."""
    rules, coding, reading = (
        [field.name for field in fields(kind)] for kind in (MeasureSettings, CodingOptions, ReadingSettings)
    )
    rules.remove("timezone")
    check_known(options, [*rules, *coding, *reading], "option")
    return [
        {name: options[name] for name in names if options.get(name) is not None} for names in (rules, coding, reading)
    ]


def _study(
    surveys: Any, reading: ReadingSettings, settings: MeasureSettings
) -> tuple[Roster | None, pl.DataFrame, pl.DataFrame]:
    """The roster, and the `SPANS` and `SURVEYS` of everyone or of the person who is picked."""
    roster, spans = None, SPANS.to_frame()
    if reading.roster is not None:
        roster = read_roster(reading.roster, encoding=reading.encoding, date_order=reading.date_order)
        roster = replace(roster, day_start=settings.day_start, margin=ONE_DAY)
        zones = {zone: _zone_name(zone) for zone in roster.spans["timezone"].drop_nulls().unique()}
        spans = roster.spans.with_columns(
            pl.col("timezone").replace_strict(zones, default=None, return_dtype=pl.String)
        )
    rows = SURVEYS.to_frame() if surveys is None else read_surveys(surveys, reading, roster)
    is_wanted = (
        pl.lit(True) if reading.user is None or reading.everyone else pl.col("user").eq(reading.user).fill_null(True)
    )
    return roster, spans.filter(is_wanted), rows.filter(is_wanted)


def _inputs(source: Any, surveys: Any, reading: ReadingSettings, coding: CodingOptions) -> dict[str, Any]:
    """Everything that was given to read, by its role."""
    given = {"log": source, "surveys": surveys, "labels": coding.labels, "classifier": coding.classifier}
    given |= {role: getattr(reading, role) for role in ("events", "roster", "places", "towers")}
    # These two may also be names, or lists of them.
    given |= {role: path for role, path in (("noise", reading.noise), ("taxonomy", coding.taxonomy)) if _is_file(path)}
    return {role: each for role, each in given.items() if each is not None}


def _zone_name(zone: str | None) -> str | None:
    """A zone's own name, or None for a fixed offset."""
    found = zone_named(str(zone)) if zone else None
    return found if isinstance(found, str) else None


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113  (a long word is no error)
