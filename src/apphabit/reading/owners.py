"""Whose rows these are: naming the people of files that name nobody, picking one person, and never merging by a guess.

`--user NAME` picks NAME wherever that name occurs: in a user column, as a computer, or in the name of some of the
files or folders. Where it does not, it names the files that name nobody.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs.kinds import KIND, STARTS, is_kind
from apphabit.logs.log import INSTANT, Log
from apphabit.progress import note, warn
from apphabit.reading.inputs import Files
from apphabit.reading.settings import DEFAULT_USER, ReadingSettings
from apphabit.tabular.files import File
from apphabit.tabular.grids import Source
from apphabit.tabular.tally import LINE, LINES_PER_FILE, NO_APP, NO_TIME, OTHER_PERSON, WRONG_CLOCK, Tally

# The computer of a row whose person was named by the option.
HOST = "#host"
_NAMELESS_HOSTS = ("", "unknown", "localhost")
_NAMES_SHOWN = 3
_SOURCES_SHOWN = 10
# A spreadsheet saves a long number as it shows it, with six digits at most.
_ROUNDED = r"^-?\d([.,]\d{1,5})?E\+[12]\d$"
_IDS_SAMPLED = 200
# Exports of one device share nearly all rows of the time that both cover. Those of two devices share nearly none.
_SHARED_ROWS_A_TURN = 10

Result = TypeVar("Result")


class SomeoneElses(Exception):
    """A file is that of another person than the one who was picked."""


class _Claim(NamedTuple):
    """`source` was taken to be `person`'s. Sources with the same `home`, such as a folder, may be merged."""

    person: str
    source: str
    home: str


class Owners:
    """Decides whose each row is, for one pass over the inputs.

    With `everyone`, nobody is picked. With `hosts_named`, the option is known to be the name of a computer.
    """

    def __init__(
        self, settings: ReadingSettings, files: Files, *, everyone: bool = False, hosts_named: bool = False
    ) -> None:
        self._settings, self.files, self._hosts_named = settings, files, hosts_named
        self.picked = None if everyone or settings.everyone else settings.user
        # What a roster gives to the person who is picked. `Intake` fills it in.
        self.picked_devices: tuple[str, ...] = ()
        # `--user NAME/10` picks a profile or a device of NAME.
        self._name = settings.user and settings.user.partition("/")[0]
        by_name = None if settings.user_from else self._name
        self._matched, self._matched_events = (_called(by_name, each) if by_name else set() for each in files)
        self._claims: dict[_Claim, None] = {}
        self._homes: dict[str, str] = {}
        self._installations: dict[tuple[str, str], tuple[str, str]] = {}
        self._renamed_hosts: set[str] = set()
        self._option_named = False
        # A few of the people who were met, and what was left out because it is not the picked person's.
        self._met: dict[str, None] = {}
        self._found = False
        self._other_rows = self._other_files = 0

    def person(self, source: Source) -> str:
        """Whose rows these are, for a source that names nobody."""
        if source.file and (self._settings.user_from or self._matched):
            return self._claim(self._by_name(source, source.file, self._matched))
        self._option_named |= self._name is not None and self._name == self._settings.user
        # With no option, each source is a home of its own, so that a second one is refused.
        home = "" if self._name else str(source.file.location if source.file else f"{source} at {id(source):#x}")
        return self._claim(_Claim(self._name or DEFAULT_USER, str(source), home))

    def _by_name(self, source: Source, file: File, matched: set[Path]) -> _Claim:
        if self._settings.user_from == "file":
            # ana.csv and ana.json in one folder are one person's.
            home = file.location.with_name(file.stem)
            name = home.name
        elif self._settings.user_from == "folder":
            home = file.location.parent
            name = home.name
        elif file.location in matched:
            return _Claim(str(self._name), str(source), "")
        else:
            name, home = str(file), file.location
        # A roster may yet give the file to the person who is picked.
        is_their_device = any(device.partition("/")[0] == name for device in self.picked_devices)
        if self.picked and name != self._name and not is_their_device:
            self._met.setdefault(name if self._settings.user_from else file.stem)
            raise SomeoneElses
        return _Claim(name, str(source), str(home))

    def _claim(self, claim: _Claim) -> str:
        self._claims.setdefault(claim)
        if (first := self._homes.setdefault(claim.person, claim.home)) == claim.home:
            return claim.person
        if user_from := self._settings.user_from:
            raise ApphabitError(
                f"{first} and {claim.home} would both be the person {claim.person!r}. "
                f"Rename one, or use --user-from {'folder' if user_from == 'file' else 'file'}."
            )
        raise ApphabitError(
            f"{next(iter(self._claims)).source} and {claim.source} name no person. If they are one person's, give "
            "--user NAME; otherwise give --user-from file or --user-from folder."
        )

    def of_events(self, source: Source) -> str:
        """Whose events these are, for a table that names nobody and is read after the log."""
        if source.file and (self._settings.user_from or self._matched_events):
            return self._by_name(source, source.file, self._matched_events).person
        if self._settings.user:
            return self._settings.user
        if len(self._met) != 1:
            raise ApphabitError(f"{source} does not say whose events it holds. Give it a user column.")
        return next(iter(self._met))

    def computer(self, source: Source, host: str, bucket: str, created: str, several: bool) -> str:
        """Whose rows these are, for a source that names a computer. `several` says whether it names others too.

        Many computers are called MacBook-Pro, but each `created` its `bucket` of rows at another moment.
        """
        by_file = self._settings.user_from or (self._matched and host != self._name)
        if host.lower() in _NAMELESS_HOSTS or by_file:
            person = self.person(source)
            return f"{person}/{host}" if several and host and not self._matched else person
        if not self._name or self._settings.roster is not None:
            self._note_installation(host, bucket, created, str(source))
        elif host == self._settings.user:
            self._hosts_named = True
            self._claim(_Claim(host, str(source), ""))
        elif not self._hosts_named:
            self._renamed_hosts.add(host)
            self._claim(_Claim(self._name, f"{host} in {source}", ""))
        return host

    def _note_installation(self, host: str, bucket: str, created: str, source: str) -> None:
        first_created, first = self._installations.setdefault((host, bucket), (created, source))
        if first_created != created:
            raise ApphabitError(
                f"{first} and {source} come from two installations on computers named {host!r}. "
                "If they are one person's, give --user NAME; otherwise give --user-from file or --user-from folder."
            )

    def select(self, rows: pl.DataFrame, source: Source, tally: Tally) -> pl.DataFrame:
        """The rows, which have a `user` column of text, with their final people and without those not picked."""
        _refuse_rounded_ids(rows, source)
        if self._renamed_hosts:
            renamed = pl.col("user").is_in(self._renamed_hosts)
            rows = rows.with_columns(
                pl.when(renamed).then("user").alias(HOST),
                user=pl.when(renamed).then(pl.lit(self._name)).otherwise("user"),
            )
        if len(self._met) < _NAMES_SHOWN and not rows["user"].is_in(list(self._met)).all():
            self._met |= dict.fromkeys(rows["user"].drop_nulls().unique(maintain_order=True).head(_NAMES_SHOWN))
        if self.picked:
            rows = tally.drop(rows, pl.col("user") != self.picked, OTHER_PERSON)
            self._found |= bool(rows["user"].count())
        return rows

    def is_elsewhere(self, file: File | None) -> bool:
        """Whether a file lies apart from those that were picked by their name."""
        return bool(self.picked and self._matched and file and file.location not in self._matched)

    def leave_out(self, tally: Tally | None) -> None:
        """Take other people's rows out of the account of one source. None stands for a source that was not read."""
        if tally is None:
            self._other_files += 1
        else:
            self._other_rows += tally.forget(OTHER_PERSON)
            # The person is there even if all their rows were dropped, and the account then says why.
            self._found |= tally.picked is not None and not tally.dropped.keys().isdisjoint(
                (NO_TIME, NO_APP, WRONG_CLOCK)
            )

    def join(self, later: "Owners") -> None:
        """Take in what was decided for rows that were read elsewhere."""
        for claim in later._claims:
            self._claim(claim)
        for (host, bucket), (created, source) in later._installations.items():
            self._note_installation(host, bucket, created, source)
        self._renamed_hosts |= later._renamed_hosts
        self._met |= later._met
        self._hosts_named |= later._hosts_named
        self._option_named |= later._option_named
        self._found |= later._found

    def revised(self) -> "Owners | None":
        """The owners for a second pass, if the last inputs have changed what the option means for the first."""
        if self._hosts_named and self._renamed_hosts:
            return Owners(self._settings, self.files, hosts_named=True)
        if self.picked and self._option_named and self._other_rows and not self._hosts_named:
            return Owners(self._settings, self.files, everyone=True)
        return None

    def merged(self) -> dict[str, list[str]]:
        """The people who were given several sources, with those sources."""
        sources: dict[str, list[str]] = {}
        for claim in self._claims:
            sources.setdefault(claim.person, []).append(claim.source)
        return {person: names for person, names in sources.items() if len(names) > 1}

    def conclude(self) -> None:
        """Stop if the picked person was not found, and else say what was merged and what was left out."""
        if self.picked and not self._found and (self._met or self._other_rows):
            raise _nobody_named(self.picked, list(self._met))
        merged = self.merged()
        for person, sources in list(merged.items())[:_NAMES_SHOWN]:
            warn(f"Took these as one person's, {person!r}: {_listed(sources)}.")
        if len(merged) > _NAMES_SHOWN:
            note(f"{len(merged) - _NAMES_SHOWN:,} more people have several files each.")
        others = {"rows": self._other_rows, "files": self._other_files}
        if left_out := [f"{count:,} {unit if count > 1 else unit[:-1]}" for unit, count in others.items() if count]:
            note(f"Kept only {self.picked!r}, and left out {' and '.join(left_out)} of other people.")


def settle(settings: ReadingSettings, files: Files, one_pass: Callable[[Owners], Result]) -> Result:
    """The result of `one_pass` over the inputs, made again if it began with a wrong idea of whose they are."""
    owners = Owners(settings, files)
    result = one_pass(owners)
    while revised := owners.revised():
        result = one_pass(owners := revised)
    owners.conclude()
    return result


def _called(name: str, files: Sequence[File]) -> set[Path]:
    """The files that have this name, or lie in a folder that has it, unless all do. Failing that, it may be a word."""
    if len(files) < 2:
        return set()
    folders = [file.location.parent.parts for file in files]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    names = {file.location: (*file.location.parent.parts[shared:], file.stem) for file in files}
    for pattern in (rf"^{re.escape(name)}$", rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"):
        called = re.compile(pattern, re.IGNORECASE).search
        if matched := {location for location, its in names.items() if any(map(called, its))}:
            return matched if len(matched) < len(names) else set()
    return set()


def _listed(sources: Sequence[str]) -> str:
    more = len(sources) - _SOURCES_SHOWN
    return ", ".join(sources[:_SOURCES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _nobody_named(user: str, people: Sequence[str]) -> ApphabitError:
    some = ", ".join(map(repr, people[:_NAMES_SHOWN]))
    return ApphabitError(
        f"The log has no person {user!r}. " + (f"Name one such as {some}." if some else "Leave out --user.")
    )


def _refuse_rounded_ids(rows: pl.DataFrame, source: Source) -> None:
    for column in (name for name in ("user", "app", "place") if name in rows):
        ids = rows[column].head(_IDS_SAMPLED).cast(pl.String).drop_nulls().to_list()
        if rounded := [name for name in ids if "E+" in name and re.match(_ROUNDED, name)]:
            raise ApphabitError(
                f"{source} has {column} ids such as {rounded[0]}: a spreadsheet has rounded their digits away, so "
                "different ones look alike. Give the original export, or import the column as text."
            )


def refuse_two_devices(rows: pl.DataFrame, merged: dict[str, list[str]]) -> None:
    """Stop if the sources that were merged into one of these whole people show two devices in use by turns.

    Exports that follow one another take no turns, and overlapping exports of one device have the same rows.
    """
    uses = rows.filter(pl.col("user").is_in(list(merged)))
    if KIND in uses:
        uses = uses.filter(is_kind(*STARTS).fill_null(True))
    device = pl.struct(pl.col(LINE) // LINES_PER_FILE, *([HOST] if HOST in rows else [])).hash()
    uses = uses.select("user", "app", "time", instant=INSTANT.dt.truncate("1s"), device=device).sort("instant")
    uses = uses.with_columns(
        shared=pl.col("device").n_unique().over("user", "app", pl.col("time").dt.truncate("1s")) > 1
    )
    own = pl.when(~pl.col("shared")).then("device")
    people = uses.group_by("user").agg(returns=own.rle().len() - own.n_unique(), shared=pl.sum("shared"))
    people = people.filter((pl.col("returns") > 1) & (pl.col("returns") * _SHARED_ROWS_A_TURN > pl.col("shared")))
    if people.height:
        person = min(people["user"])
        raise ApphabitError(
            f"{_listed(merged[person])} show different devices in use over the same time, so they may not all be "
            f"{person!r}. If they are several people's, give --user-from file, or --user with the name of one file or "
            "computer. If one person used them all, give --several-devices."
        )


def only(log: Log, user: str) -> Log:
    """One person's log, with nothing in it that other people's rows said."""
    if log.tally.picked == user:
        return log

    def counted(launches: pl.DataFrame, events: pl.DataFrame) -> tuple[int, pl.Series, pl.Series]:
        people = pl.concat([launches["user"], events["user"]]).unique(maintain_order=True)
        own = events.filter(user=user)["event"]
        return int((launches["user"] == user).sum()), own, people.filter(people != user).head(_NAMES_SHOWN)

    launches, events, others = zip(*log.map_with_events(counted, "user"), strict=True)
    if not any(launches) and not any(map(len, events)):
        raise _nobody_named(user, pl.concat(others).to_list())
    # The account of what was dropped cannot be told apart by person, so the new one begins at the clean rows.
    tally = Tally(read=sum(launches) + sum(map(len, events)), picked=user)
    tally.events.update(dict(pl.concat(events).value_counts().iter_rows()))
    tally.recognised = Counter({key: rows for key, rows in log.tally.recognised.items() if key.user == user})
    theirs = pl.col("user") == user
    own = replace(log.where(theirs).where_events(theirs), tally=tally)
    if not tally.events:
        own = replace(own, event_partitions=())
    if log.facts:
        if not log.facts.all_attributed:
            note("This log is too large to tell whose rows named each app and place. Read it with user= to keep them.")
        facts = log.facts.of(user)
        own = replace(own, apps=facts.apps(), places=facts.places(), facts=facts)
    return own.with_own_facts(places_too=True)
