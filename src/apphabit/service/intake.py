"""What a batch of events would change. Nothing here writes anything."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from apphabit.logs.rules import EARLIEST, is_noise
from apphabit.prediction import times
from apphabit.prediction.history import HOUR, NO_OFFSET
from apphabit.prediction.vocabulary import Vocabulary, place_key
from apphabit.service import window
from apphabit.service.schemas import Event
from apphabit.service.settings import CLOCK_AHEAD_MINUTES

NOISE, TOO_OLD, FUTURE = "noise", "too_old", "future"
OUTCOMES = (window.ACCEPTED, window.DUPLICATE, window.CONFLICT, NOISE, TOO_OLD, FUTURE)
_EARLIEST, _ = times.split(EARLIEST)
_EASTMOST_OFFSET = 14 * HOUR


class Change(NamedTuple):
    """One person's usable events, and their window before and after them."""

    user: str
    rows: list[window.Row]
    before: bytes
    after: bytes


def take_in(
    events: Sequence[Event], window_of: Callable[[str], bytes], vocabulary: Vocabulary
) -> tuple[list[str], list[Change]]:
    """Each event's outcome, and the changes. Lateness is judged by the events that came before the batch."""
    latest = time.time() + CLOCK_AHEAD_MINUTES * 60
    outcomes = [window.ACCEPTED] * len(events)
    by_user: dict[str, list[int]] = {}
    for position, event in enumerate(events):
        by_user.setdefault(event["user"], []).append(position)
    changes = []
    for user, positions in by_user.items():
        before, usable, rows = window_of(user), [], []
        for position in positions:
            event = events[position]
            local, offset = times.split(event["time"])
            if local - (_EASTMOST_OFFSET if offset == NO_OFFSET else offset) > latest:
                outcomes[position] = FUTURE
            elif is_noise(event["app"]):
                outcomes[position] = NOISE
            elif local < _EARLIEST or window.is_too_old(before, local, offset):
                outcomes[position] = TOO_OLD
            else:
                usable.append(position)
                rows.append((local, offset, place_key(event.get("place")), vocabulary.code(event["app"])))
        if rows:
            after, merged = window.merge(before, rows)
            for position, outcome in zip(usable, merged, strict=True):
                outcomes[position] = outcome
            if after != before:
                changes.append(Change(user, rows, before, after))
    return outcomes, changes
