"""Keeping a model's people and the database in step. Memory changes only after the disk has."""

import sqlite3
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from apphabit.logs.rules import EARLIEST, is_noise
from apphabit.prediction import times
from apphabit.prediction.history import EMPTY, HOUR, NO_OFFSET, State, advance
from apphabit.prediction.model import Model
from apphabit.prediction.vocabulary import place_key
from apphabit.progress import note
from apphabit.service import snapshots, window
from apphabit.service.database import Database, Entry
from apphabit.service.schemas import Event
from apphabit.service.settings import CLOCK_AHEAD_MINUTES

NOISE, TOO_OLD, FUTURE = "noise", "too_old", "future"
OUTCOMES = (window.ACCEPTED, window.DUPLICATE, window.CONFLICT, NOISE, TOO_OLD, FUTURE)
_EARLIEST, _ = times.split(EARLIEST)
_EASTMOST_OFFSET = 14 * HOUR


class JournalLimit(NamedTuple):
    """How many events a restart may have to replay. A longer journal means fewer snapshots to write."""

    least: int = 10_000
    a_person: int = 40


@dataclass
class Ingested:
    """What became of a batch: each event's outcome, and the app that each person has opened next."""

    outcomes: list[str]
    next_apps: dict[str, str] = field(default_factory=dict)


class People:
    """Everyone that the service knows. Only one thread at a time may call this; any may predict from `model`.

    A person's state is their base state, which lies in their snapshot, advanced by their window of events.
    """

    def __init__(self, model: Model, database: Database, limit: JournalLimit | None = None) -> None:
        self.model = model
        self._database = database
        self._limit = limit or JournalLimit()
        self._windows: dict[str, bytes] = {}
        self._keys: dict[str, int] = {}
        # For each person with events after their snapshot, the first such entry. The oldest comes first.
        self._unsaved: OrderedDict[str, int] = OrderedDict()
        self._next_entry = self._next_key = 0
        self._drop_erased()
        self._restore()

    def _drop_erased(self) -> None:
        model = self.model
        if erased := [user for user in model.states if self._database.was_erased(user)]:
            model.forget(*erased)
            note(
                f"Left out {len(erased):,} erased from this service but still in the model file. See `apphabit forget`."
            )
        # A loaded model's states share one array, which would keep in memory whoever is erased later.
        model.states = {user: state.copy() for user, state in model.states.items()}
        self._database.flush()

    def _restore(self) -> None:
        tails: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._database.entries():
            tails[entry[1]].append(entry)
            self._next_entry = entry[0] + 1
        firsts: dict[str, int] = {}

        def replay(user: str, base: State, events: bytes, tail: Sequence[Entry]) -> None:
            if tail:
                code = self.model.vocabulary.code
                events, _ = window.merge(
                    events, [(local, offset, place, code(app)) for *_, local, offset, place, app in tail]
                )
                firsts[user] = tail[0][0]
            self._windows[user] = events
            self.model.states[user] = advance(base, window.launches(events))

        for snapshot in self._database.snapshots():
            self._keys[snapshot.user] = snapshot.key
            self._next_key = max(self._next_key, snapshot.key + 1)
            self._next_entry = max(self._next_entry, snapshot.entry)
            tail = [entry for entry in tails.pop(snapshot.user, ()) if entry[0] >= snapshot.entry]
            replay(snapshot.user, *snapshots.unpack(snapshot, self.model.vocabulary), tail)
        for user, tail in tails.items():
            replay(user, EMPTY, window.anchored(EMPTY), tail)
        self._unsaved.update(sorted(firsts.items(), key=lambda first: first[1]))

    def _base(self, user: str) -> State:
        if user in self._keys:
            return snapshots.unpack(self._database.snapshot(self._keys[user]), self.model.vocabulary)[0]
        return EMPTY if user in self._windows else self.model.states.get(user, EMPTY)

    def _store(self, user: str, base: State, events: bytes) -> int:
        """Write a snapshot that covers the journal so far, and return its key."""
        key = self._keys.get(user, self._next_key)
        self._next_key = max(self._next_key, key + 1)
        self._database.store(snapshots.pack(key, user, self._next_entry, base, events, self.model.vocabulary))
        return key

    def _shorten_journal(self) -> None:
        """Take snapshots of the people who hold the journal's oldest entries, a few at each batch."""
        start = self._next_entry - max(self._limit.least, self._limit.a_person * len(self._windows))
        due = list(takewhile(lambda user: self._unsaved[user] < start, self._unsaved))
        if not due:
            return
        windows, keys = {}, {}
        with self._database.transaction():
            for user in due:
                settled, windows[user] = window.settle(self._windows[user])
                keys[user] = self._store(user, advance(self._base(user), settled), windows[user])
            self._database.trim(start)
        self._windows.update(windows)
        self._keys.update(keys)
        for user in due:
            del self._unsaved[user]

    def _window(self, user: str) -> bytes:
        return self._windows.get(user) or window.anchored(self.model.states.get(user, EMPTY))

    def _screen(self, events: Sequence[Event], outcomes: list[str]) -> dict[str, dict[int, window.Row]]:
        """Each person's usable events by position. The others get their outcome."""
        usable: dict[str, dict[int, window.Row]] = defaultdict(dict)
        latest, window_of = time.time() + CLOCK_AHEAD_MINUTES * 60, cache(self._window)
        for position, event in enumerate(events):
            user, app = event["user"], event["app"]
            local, offset = times.split(event["time"])
            if local - (_EASTMOST_OFFSET if offset == NO_OFFSET else offset) > latest:
                outcomes[position] = FUTURE
            elif is_noise(app):
                outcomes[position] = NOISE
            elif local < _EARLIEST or window.is_too_old(window_of(user), local, offset):
                outcomes[position] = TOO_OLD
            else:
                usable[user][position] = local, offset, place_key(event.get("place")), self.model.vocabulary.code(app)
        return usable

    def ingest(self, events: Sequence[Event]) -> Ingested:
        """Learn from a batch, all of it or none. Lateness is judged by the events that came before the batch."""
        self._shorten_journal()
        done, ids = Ingested([""] * len(events)), self.model.vocabulary.ids
        windows: dict[str, bytes] = {}
        states: dict[str, State] = {}
        entries: list[Entry] = []
        firsts: dict[str, int] = {}
        for user, rows in self._screen(events, done.outcomes).items():
            before = self._window(user)
            after, outcomes = window.merge(before, list(rows.values()))
            for position, outcome in zip(rows, outcomes, strict=True):
                done.outcomes[position] = outcome
            if after == before:
                continue
            windows[user], firsts[user] = after, self._next_entry + len(entries)
            for local, offset, place, app in rows.values():
                entries.append((self._next_entry + len(entries), user, local, offset, place, ids[app]))
            if after.startswith(before):
                newer = window.launches(after, len(before))
                states[user] = advance(self.model.states.get(user, EMPTY), newer)
            else:
                newer = window.launches_after(after, before)
                states[user] = advance(self._base(user), window.launches(after))
            if len(newer):
                done.next_apps[user] = ids[newer["app"][0]]
        if entries:
            self._commit(entries, windows, states, firsts)
        return done

    def _commit(
        self, entries: list[Entry], windows: dict[str, bytes], states: dict[str, State], firsts: dict[str, int]
    ) -> None:
        # From their first event on, someone from the model file no longer depends on that file.
        adopted = [user for user in windows if user not in self._windows and user in self.model.states]
        with self._database.transaction():
            keys = {user: self._store(user, self._base(user), self._window(user)) for user in adopted}
            self._database.append(entries)
        self._next_entry += len(entries)
        self._keys.update(keys)
        self._windows.update(windows)
        for user, first in firsts.items():
            self._unsaved.setdefault(user, first)
        with self.model.lock:
            self.model.states.update(states)

    def erase(self, user: str) -> bool:
        """Erase a person, with the apps that only they had. False if there has never been such a person."""
        if user in self.model.states:
            with self._database.transaction():
                self._database.erase(user, self._keys.get(user))
            for table in (self._windows, self._keys, self._unsaved):
                table.pop(user, None)
            self.model.forget(user)
            is_noise.cache_clear()
        elif not self._database.was_erased(user):
            return False
        if not self._database.flush():
            raise sqlite3.OperationalError("another program is reading it, so its log still holds the person")
        return True
