"""What a library holds of a model, as the bytes that `device.memory` calls its sections."""

import copy
import re
import zlib
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.export.device import memory
from apphabit.export.device.names import NAME
from apphabit.export.device.serving import BIAS_STEP
from apphabit.export.device.text import CASE_FOLD, IS_APP, IS_DROPPED
from apphabit.export.person import is_portable, texts_of
from apphabit.export.protocol import MOST_LISTED
from apphabit.logs.event_names import KNOWN_EVENTS
from apphabit.logs.rules import APP, KEYBOARD, SYSTEM, Noise, built_in_names
from apphabit.prediction.engine.ranking import SUGGESTION
from apphabit.prediction.engine.state import MAX_APPS, MAX_NOTES
from apphabit.prediction.engine.vocabulary import Vocabulary, event_key
from apphabit.prediction.habit.method import Habit
from apphabit.prediction.habit.scoring import WORK

_ALIGNMENT = 64
_LEAST_BYTES_AN_APP = 10


class Tables(NamedTuple):
    """A library's data, and what it holds of the population."""

    content: bytes
    memory_bytes: int  # what an open model takes
    apps: int  # that anyone may be offered
    has_places: bool


def tables_within(room: int, method: Habit, vocabulary: Vocabulary) -> Tables:
    """The tables of a model, with as much of the population prior as fits in `room` bytes.

    The places go first if they alone take much of that room, and then the least popular apps.
    """
    fixed, placeless = _case_folds() | _noise(), copy.copy(method)
    apps = [app for app in vocabulary.offered.tolist() if is_portable(vocabulary.ids[app])]
    placeless.keep_places([])

    def keeping(count: int, whole: Habit) -> Tables:
        cut = copy.copy(whole)
        cut.forget([], np.setdiff1d(vocabulary.offered, apps[:count]).tolist())
        return Tables(*_joined(fixed | _sections(cut, vocabulary, apps[:count])), count, whole is method)

    if len((everything := keeping(len(apps), method)).content) <= room:
        return everything
    chosen = placeless if method.population.nbytes - placeless.population.nbytes > room // 8 else method
    counts = range(1, min(len(apps), room // _LEAST_BYTES_AN_APP) + 1)
    return keeping(bisect_right(counts, room, key=lambda count: len(keeping(count, chosen).content)), chosen)


def _sections(method: Habit, vocabulary: Vocabulary, apps: list[int]) -> dict[int, Any]:
    """An array for each section that is stored, and the type and number of the items of each that is not."""
    codes = len(vocabulary.popularity)
    return {
        memory.WEIGHTS: method.ready,
        memory.PACKED_BIASES: packed(method.biases.ravel()),
        memory.POPULATION: method.population,
        memory.OFFERED: np.array(apps, np.int32),
        memory.OFFERED_SHARES: vocabulary.popularity[apps],
        memory.FIRST_NAMES: np.frombuffer(texts_of([*(vocabulary.ids[app] for app in apps), *KNOWN_EVENTS]), np.uint8),
        memory.BIASES: (memory.FLOAT, method.biases.size),
        memory.POPULARITY: (memory.FLOAT, codes),
        memory.NAMES: (NAME, codes + memory.MORE_NAMES),
        memory.NAMED: (memory.BYTE, codes + MOST_LISTED + 1),
        memory.FOUND: (SUGGESTION, MAX_APPS + MAX_NOTES + len(apps) + MOST_LISTED + 1),
        memory.WORK: (WORK, 1),
        memory.END: (memory.BYTE, 0),
    }


def _joined(sections: dict[int, Any]) -> tuple[bytes, int]:
    """The stored sections behind their extents, and the size of the whole memory."""
    extents = np.zeros(memory.END + 1, memory.EXTENT)
    content, end = bytearray(extents.nbytes), extents.nbytes
    for which, items in sorted(sections.items()):
        dtype, count = items if isinstance(items, tuple) else (items.dtype, len(items))
        start = end + -end % _ALIGNMENT
        extents[which], end = (start, count), start + count * dtype.itemsize
        if not isinstance(items, tuple):
            content += bytes(start - len(content)) + items.tobytes()
    content[: extents.nbytes] = extents.tobytes()
    return bytes(content), memory.SECTIONS_START + end


def packed(biases: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Biases as variable-length numbers, seven bits to a byte. Most are small or zero.

    An odd number skips half as many zeros. An even one is a bias in `BIAS_STEP`s, above a bit for its sign.
    """
    steps = np.rint(biases / BIAS_STEP).astype(np.int64)
    places = np.flatnonzero(steps)
    skipped = np.diff(places, prepend=-1) - 1
    numbers = np.column_stack([skipped << 1 | 1, np.abs(steps[places]) << 2 | (steps[places] < 0) << 1]).ravel()
    rests = numbers[numbers != 1, None] >> np.arange(0, 35, 7)
    return np.asarray(rests & 127 | (rests > 127) << 7, np.uint8)[np.nonzero(rests)]


def _case_folds() -> dict[int, Any]:
    folds = ((letter, [ord(each) for each in chr(letter).casefold()]) for letter in range(128, 2**16))
    changed = [(letter, [*folded, 0, 0][:3]) for letter, folded in folds if folded != [letter]]
    return {memory.CASE_FOLDS: np.array(changed, CASE_FOLD)}


def _role_code(role: str | None) -> int:
    return IS_APP if role in (None, APP) else IS_DROPPED if role in (SYSTEM, KEYBOARD) else event_key(str(role))


def _noise() -> dict[int, Any]:
    """The names that are not launches. Of two patterns, the one whose role has the first pattern wins."""
    noise, whole = Noise(), {}
    patterns: dict[str, list[str]] = {}
    for role, line in built_in_names():
        for name in {line.casefold().replace("[0-9]", digit) for digit in "0123456789"}:
            assert not re.search(r"[?\[]", name), f"a device cannot match {line}"
            if "*" in name:
                patterns.setdefault(role, []).append(name)
            else:
                whole[zlib.crc32(name.encode()) >> 1] = _role_code(noise.role(name))
    marked = (bytes([_role_code(role)]) + texts_of([name]) for role, its in patterns.items() for name in sorted(its))
    return {
        memory.NOISE_KEYS: np.array(sorted(whole), np.int32),
        memory.NOISE_ROLES: np.array([whole[key] for key in sorted(whole)], np.uint8),
        memory.NOISE_PATTERNS: np.frombuffer(b"".join(marked), np.uint8),
    }
