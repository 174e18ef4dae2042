"""From files and tables to a clean log. One machine, Spark and context tables all go through these steps.

1. `take` reads one input through its format's reader and `Intake.accept`, and `enter` adds up the accounts.
2. The rows are regrouped into parts of whole people.
3. `finish_people` derives each part's launches and events.
4. `finish_log` takes the steps that look at all people at once.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs import protocols
from apphabit.logs.deriving import Rules, derive
from apphabit.logs.filters import filter_apps
from apphabit.logs.kinds import KEPT, SUMMED
from apphabit.logs.log import LAUNCHES, Log
from apphabit.logs.partitions import Partitioner
from apphabit.progress import progress, warn
from apphabit.reading import event_tables
from apphabit.reading.formats import format_named, recognise
from apphabit.reading.inputs import Input, files_of, find_inputs, refuse_model
from apphabit.reading.intake import Intake
from apphabit.reading.messages import require_rows, warn_of
from apphabit.reading.options import kept_columns, reading_settings, rules_of
from apphabit.reading.owners import Owners, SomeoneElses, only, refuse_two_devices, settle
from apphabit.reading.settings import ReadingSettings
from apphabit.tabular.files import WrongKind
from apphabit.tabular.grids import Source
from apphabit.tabular.header import check_readable
from apphabit.tabular.tally import LINE, LINES_PER_FILE, Tally

# A log that has been read can take these options as it is. With any other, its rows are read once more.
_OF_A_WHOLE_LOG = ("user", "everyone", "clean", "encoding", "min_app_launches", "max_app_spread")


def read(
    source: Any,
    *,
    format: str | None = None,
    timezone: str | None = None,
    user: str | None = None,
    clean: bool = True,
    **options: Any,
) -> Log:
    """Read a path, glob, folder, Polars, pandas or Arrow table, a `Log`, or a list of them, as one log.

    `timezone` is needed for files that hold only UTC. `user` picks the person of that name or, if the name occurs
    nowhere, names the person of files that name nobody. `clean=False` takes the rows as they are. The other options
    are the fields of `ReadingSettings`, such as `events` and `keep`.
    """
    settings = reading_settings(format=format, timezone=timezone, user=user, clean=clean, **options)
    if isinstance(source, Log):
        if not needs_rows(settings):
            return _filtered(
                only(source, settings.user) if settings.user and not settings.everyone else source, settings
            )
        settings = with_columns_of(source, settings)
    inputs, rules = find_inputs(source, settings.events), rules_of(settings)
    with ThreadPoolExecutor(1) as worker:

        def one_pass(owners: Owners) -> tuple[Intake, Tally, Partitioner]:
            intake, tally, people = Intake(settings, owners), Tally(), Partitioner(worker)
            with progress("Reading", None) as advance:
                for rows in take_all(inputs, intake, tally, log_rows):
                    people.add(rows)
                    advance(rows.height)
            return intake, tally, people

        intake, tally, people = settle(settings, files_of(inputs), one_pass)
        check_intake(intake, tally)
        with progress("Cleaning", tally.kept) as advance:
            parts = list(finish_people(people, intake, rules, tally, advance))
    events = [part.events for part in parts] if tally.events else []
    return finish_log(Log([part.launches for part in parts], tally=tally, event_partitions=events), intake)


def needs_rows(settings: ReadingSettings) -> bool:
    """Whether some option applies to rows as they are read, and so cannot be applied to a log as it is."""
    usual = ReadingSettings()
    given = (name for name in (each.name for each in fields(settings)) if name not in _OF_A_WHOLE_LOG)
    pairs = ((getattr(settings, name), getattr(usual, name)) for name in given)
    return any(value is not None if default is None else value != default for value, default in pairs)


def with_columns_of(log: Log, settings: ReadingSettings) -> ReadingSettings:
    """The settings for reading a log's rows once more, so that it keeps its further columns."""
    numbers = [name for name, kind in log.kept_columns.items() if kind.is_numeric()]
    add_up = tuple(dict.fromkeys([*numbers, *settings.add_up]))
    keep = tuple(name for name in dict.fromkeys([*log.kept_columns, *settings.keep]) if name not in add_up)
    return replace(settings, keep=keep, add_up=add_up)


@dataclass
class Account:
    """What became of one input, or of one piece of it."""

    of_events: bool = False
    format: str = ""
    tally: Tally = field(default_factory=Tally)
    # Why a file that was only found in a folder is no log.
    passed_over: str | None = None
    someone_elses: bool = False


Reader = Callable[[Source, Intake, Account], Iterator[pl.DataFrame]]


def log_rows(source: Source, intake: Intake, account: Account) -> Iterator[pl.DataFrame]:
    """The accepted rows of a log in any format, or of a table of events."""
    if account.of_events:
        account.format, batches = event_tables.NAME, event_tables.read(source, intake)
    else:
        account.format = intake.options.format or recognise(source, intake.options.columns)
        batches = format_named(account.format).read(source, intake)
    return (intake.accept(batch, source) for batch in batches)


def take(source: Source, intake: Intake, account: Account, reader: Reader) -> Iterator[pl.DataFrame]:
    """The rows of one source, with `account` filled in. A file that was only found in a folder need not be a log."""
    intake.tally, has_rows = account.tally, False
    account.tally.picked, account.tally.picked_devices = intake.owners.picked, intake.owners.picked_devices
    try:
        refuse_model(source.file)
        for rows in reader(source, intake, account):
            has_rows = True
            yield rows
    except SomeoneElses:
        account.someone_elses = True
    except WrongKind as error:
        if has_rows or len(intake.files) < 2 or source.file is None or source.file.named:
            raise
        account.passed_over = str(error)


def enter(source: Source, account: Account, owners: Owners, tally: Tally) -> None:
    """Add the account of a whole input to that of the reading. Other people's files and rows leave no trace in it."""
    if account.someone_elses or (account.passed_over and owners.is_elsewhere(source.file)):
        owners.leave_out(None)
    elif account.passed_over:
        tally.skipped.append(account.passed_over)
    else:
        rows = account.tally.read
        owners.leave_out(account.tally)
        check_readable(source, account.tally)
        if account.tally.read or not rows:
            tally.add_file(str(source), account.format, account.tally)


def take_all(inputs: Sequence[Input], intake: Intake, tally: Tally, reader: Reader) -> Iterator[pl.DataFrame]:
    """The rows of all inputs, one after another, with their lines numbered across the files."""
    for item in inputs:
        source, account = Source(item.content, intake.options.encoding), Account(item.of_events)
        for rows in take(source, intake, account, reader):
            if rows.height:
                yield rows.with_columns(pl.col(LINE) + len(tally.files) * LINES_PER_FILE)
        enter(source, account, intake.owners, tally)


def check_intake(intake: Intake, tally: Tally) -> None:
    """Stop if the inputs held no rows, or no column that is to be kept."""
    require_rows(tally)
    for name in kept_columns(intake.options):
        if name not in intake.kept_found:
            raise ApphabitError(f"The log has no column {name!r} to keep. Spell it as the file's header does.")


class Part(NamedTuple):
    """The launches and the events of some whole people."""

    launches: pl.LazyFrame
    events: pl.LazyFrame


def finish_people(
    people: Partitioner, intake: Intake, rules: Rules, tally: Tally, advance: Callable[[int], object] = int
) -> Iterator[Part]:
    """The parts of the log, one at a time. `advance` is told how many rows each had."""
    settings, merged = intake.options, intake.owners.merged()
    for rows in people.parts():
        advance(rows.height)
        if merged and not settings.several_devices:
            refuse_two_devices(rows, merged)
        launches, events = derive(rows, rules, intake.cell_labels, tally)
        if settings.protocol:
            launches = protocols.apply_to_people(settings.protocol, launches, tally)
        tally.implausible += int(launches["implausible"].sum())
        further = [column for column in launches if column.name.startswith((KEPT, SUMMED))]
        further = [column.alias(column.name.removeprefix(KEPT).removeprefix(SUMMED)) for column in further]
        launches = launches.select(*(name for name in LAUNCHES if name != "end"), *further)
        if launches.height or events.height:
            yield Part(people.keep(launches, kept_columns(settings)), people.keep_events(events))


def finish_log(log: Log, intake: Intake) -> Log:
    """The log of the finished parts, after the steps that look at all people at once."""
    settings, facts = intake.options, intake.all_facts()
    require_rows(log.tally)
    log = replace(log, apps=facts.apps(), places=facts.places(), facts=facts, kept_columns=kept_columns(settings))
    if settings.protocol:
        log = protocols.apply_to_log(settings.protocol, log)
    log = _filtered(log, settings).with_own_facts(places_too=intake.owners.picked is not None)
    log.tally.picked = intake.owners.picked
    warn_of(log.tally)
    if settings.events is not None:
        _warn_of_strangers(log)
    return log


def _filtered(log: Log, settings: ReadingSettings) -> Log:
    if settings.min_app_launches is None and settings.max_app_spread is None:
        return log
    log = filter_apps(log, min_launches=settings.min_app_launches, max_spread=settings.max_app_spread)
    require_rows(log.tally)
    return log.with_own_facts()


def _warn_of_strangers(log: Log) -> None:
    """Ids that are spelled in two ways, as 7 and 007 are, would leave everyone without their events."""

    def strangers(launches: pl.DataFrame, events: pl.DataFrame) -> list[str]:
        return events.select("user").unique().join(launches, on="user", how="anti")["user"].to_list()

    if people := sorted(user for part in log.map_with_events(strangers, "user") for user in part):
        warn(f"People with events and no launches: {len(people):,}, such as {people[0]!r}. Check that the ids match.")
