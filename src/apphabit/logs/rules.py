"""The cleaning rules, for files and for live streams. This module imports no large library.

Take one person's rows in order of instant, ties in order of arrival. The first rule that fits drops a row:

1. **Wrong clock.** Its local time is before `clock.EARLIEST` or after `clock.latest()`.
2. **Noise.** `Noise().role(app)` gives it a role. A system panel or keyboard is dropped, and a home screen or a screen
   event becomes an event. Later rules do not see the rows that rules 1 and 2 take out.
3. **Conflict.** It has a place, and the first row with a place at the same instant has another.
4. **Duplicate.** An earlier row that is no conflict has the same instant and app.
5. **Repeat.** The previous row that passed rules 1 to 4, whether kept or itself a repeat, has the same app
   and began at most `REPEAT_SECONDS` earlier, with no event of `SESSION_ENDS` since. So a chain of repeats is one
   launch, however long it is.

So far, whether a row is kept depends on earlier rows only. One more rule needs a whole log, and is not for streams:

6. **Stray date.** Pauses of over `STRAY_PAUSE` cut a person's launches into stretches. One of at most `STRAY_LAUNCHES`
   is dropped if a later one has at least `STRAY_RATIO` times as many. A person who comes back loses nothing.
"""

import fnmatch
import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path

from apphabit.logs.event_names import event_named

REPEAT_SECONDS = 60
# A phone may start at the date of its software, until the network sets its clock. A study's earlier wave is longer.
STRAY_PAUSE = timedelta(days=365)
STRAY_LAUNCHES = 50
STRAY_RATIO = 10


# The roles that are no events. Any other role is the name of the event that such a row becomes.
APP = "app"
SYSTEM = "system"
KEYBOARD = "keyboard"
_WILDCARD = re.compile(r"[*?]|\[.*\]")
_TABLES = ("non_launches.tsv", "system_names.tsv")


class _Names:
    """Roles by name or by pattern, in any letter case. A whole name wins, and then the first pattern."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._whole: dict[str, str] = {}
        patterns: dict[str, list[str]] = {}
        for role, name in entries:
            self._whole.setdefault(name.casefold(), role)
            if _WILDCARD.search(name):
                patterns.setdefault(role, []).append(name.casefold())
        self._patterns = [(role, pattern) for role, its in patterns.items() for pattern in its]
        # Nearly every app is ruled out by its start or its end, before any pattern is compiled.
        self._edges = [(_WILDCARD.split(pattern)[0], _WILDCARD.split(pattern)[-1]) for _, pattern in self._patterns]
        self._starts = tuple(start for start, end in self._edges if start or not end)
        self._ends = tuple(end for start, end in self._edges if end and not start)

    def role(self, app: str) -> str | None:
        name = app.casefold()
        if name in self._whole or not (name.startswith(self._starts) or name.endswith(self._ends)):
            return self._whole.get(name)
        for (role, pattern), (start, end) in zip(self._patterns, self._edges, strict=True):
            if name.startswith(start) and name.endswith(end) and fnmatch.fnmatchcase(name, pattern):
                return role
        return None


class Noise:
    """Tells by its name what is not a launch: from the built-in tables, and from a user's lines, which win.

    A line is `NAME` for something to drop, `!NAME` for a real app, or `NAME = EVENT` for something that is an event.
    """

    def __init__(self, lines: Iterable[str] = ()) -> None:
        entries = [_entry(text) for line in lines if (text := line.strip()) and not text.startswith("#")]
        self._own = _Names(sorted(entries, key=lambda entry: entry[0] != APP))

    def role(self, app: str) -> str | None:
        """`APP`, `SYSTEM`, `KEYBOARD` or the name of an event. None if no list has the app."""
        return self._own.role(app) or _built_in_role(app)


def _entry(line: str) -> tuple[str, str]:
    if line.startswith("!"):
        return APP, line[1:].strip()
    name, _, event = line.rpartition("=")
    return (event_named(event.strip()), name.strip()) if name and event else (SYSTEM, line)


def built_in_names() -> list[tuple[str, str]]:
    """The role and the name or pattern of each line of the built-in tables, in order."""
    lines = (line for name in _TABLES for line in Path(__file__).with_name(name).read_text("utf-8").splitlines())
    entries = [line.partition("\t")[::2] for line in lines if line and not line.startswith(("#", "role\t"))]
    # Some trackers write a Windows program without its suffix. Only a made-up word, such as LockApp, is safe so.
    bare = [(role, name[:-4]) for role, name in entries if name.endswith(".exe") and re.search("[a-z][A-Z]", name)]
    return entries + bare


@cache
def _built_in() -> _Names:
    return _Names(built_in_names())


@lru_cache(maxsize=16_384)
def _built_in_role(app: str) -> str | None:
    return _built_in().role(app)
