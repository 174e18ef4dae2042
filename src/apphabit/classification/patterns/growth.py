"""BP-Growth: depth-first search for the contexts in which a person mostly uses one app.

A context grows by one feature at a time. Its sub-log is the positions of the records that hold it, in order,
so two records lie in one range of the context exactly when their positions are adjacent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.native import kernel, step

NONE = -1  # no app in use, or no value for a feature

# A context is given as a set of features, one bit each, and a record that has the values of those features.
FOUND = np.dtype([("record", "i4"), ("app", "i4"), ("features", "i8"), ("support", "i8"), ("context_support", "i8")])
# "Split the sub-log at start:stop of a context of this length by this feature."
_TASK = np.dtype([("start", "i8"), ("stop", "i8"), ("length", "i8"), ("features", "i8"), ("feature", "i8")])


class Records(NamedTuple):
    """Context records as numbers, in order of person and time."""

    starts: NDArray[np.int64]  # of each person, and the end
    apps: NDArray[np.int32]
    counts: NDArray[np.int64]
    values: NDArray[np.int32]  # one row a feature


class Thresholds(NamedTuple):
    """What makes a context a pattern."""

    support: int
    confidence: float
    length: int


class _Space(NamedTuple):
    sub_logs: NDArray[np.int32]  # one row for each length of context
    tasks: NDArray[np.void]
    value_ends: NDArray[np.int64]
    values_seen: NDArray[np.int32]
    app_support: NDArray[np.int64]
    apps_seen: NDArray[np.int32]


def grow(records: Records, thresholds: Thresholds, found: NDArray[np.void]) -> int:
    """Count everyone's patterns, and write as many as fit into `found`."""
    values, apps = int(records.values.max(initial=0)) + 1, int(records.apps.max(initial=0)) + 1
    space = _Space(
        sub_logs=np.tile(np.arange(len(records.apps), dtype=np.int32), (thresholds.length + 1, 1)),
        tasks=np.empty((values + 1) * (thresholds.length + 1), _TASK),
        value_ends=np.zeros(values, np.int64),
        values_seen=np.empty(values, np.int32),
        app_support=np.zeros(apps, np.int64),
        apps_seen=np.empty(apps, np.int32),
    )
    return _grow(records, thresholds, space, found)


@step
def _push(task: np.void, start: int, stop: int, length: int, features: int, feature: int) -> None:
    task["start"], task["stop"], task["length"] = start, stop, length
    task["features"], task["feature"] = features, feature


@step
def _split(sub_log: NDArray[np.int32], values: NDArray[np.int32], space: _Space, parts: NDArray[np.int32]) -> int:
    """Sort a sub-log stably by value into `parts`, and return the number of values in it."""
    distinct = 0
    for record in sub_log:
        value = values[record]
        if value != NONE:
            if space.value_ends[value] == 0:
                space.values_seen[distinct] = value
                distinct += 1
            space.value_ends[value] += 1
    end = 0
    for value in space.values_seen[:distinct]:
        space.value_ends[value], end = end, end + space.value_ends[value]
    for record in sub_log:
        value = values[record]
        if value != NONE:
            parts[space.value_ends[value]] = record
            space.value_ends[value] += 1
    return distinct


@step
def _count(sub_log: NDArray[np.int32], records: Records, space: _Space) -> tuple[int, int]:
    """Put each sup(C => app) in `space`. Return the number of apps, and sup(C)."""
    distinct, support, previous, idle = 0, 0, -2, False
    for record in sub_log:
        if record != previous + 1:
            # A range counts once until an app is used in it.
            support += 1
            idle = True
        previous = record
        app = records.apps[record]
        if app != NONE:
            if space.app_support[app] == 0:
                space.apps_seen[distinct] = app
                distinct += 1
            space.app_support[app] += records.counts[record]
            support += records.counts[record] - idle
            idle = False
    return distinct, support


@kernel
def _grow(records: Records, thresholds: Thresholds, space: _Space, found: NDArray[np.void]) -> int:
    total, last_feature = 0, len(records.values) - 1
    for person in range(len(records.starts) - 1):
        pending = none = np.int64(0)
        _push(space.tasks[0], records.starts[person], records.starts[person + 1], none, none, none)  # type: ignore[arg-type]
        while pending >= 0:
            task = space.tasks[pending]
            start, stop, length, feature = task["start"], task["stop"], task["length"] + 1, task["feature"]
            features = task["features"] | 1 << feature
            if feature < last_feature:
                task["feature"] += 1
            else:
                pending -= 1
            parts = space.sub_logs[length, start:stop]
            distinct = _split(space.sub_logs[length - 1, start:stop], records.values[feature], space, parts)
            begin = 0
            for value in space.values_seen[:distinct]:
                end, space.value_ends[value] = space.value_ends[value], 0
                apps, context_support = _count(parts[begin:end], records, space)
                # sup(C) can rise as C grows, since ranges split, so only sup(C => app) may prune.
                promising = False
                for app in space.apps_seen[:apps]:
                    support, space.app_support[app] = space.app_support[app], 0
                    if support < thresholds.support:
                        continue
                    promising = True
                    if support >= thresholds.confidence * context_support:
                        if total < len(found):
                            pattern = found[total]
                            pattern["record"], pattern["app"], pattern["features"] = parts[begin], app, features
                            pattern["support"], pattern["context_support"] = support, context_support
                        total += 1
                if promising and length < thresholds.length and feature < last_feature:
                    pending += 1
                    _push(space.tasks[pending], start + begin, start + end, length, features, feature + 1)
                begin = end
    return total
