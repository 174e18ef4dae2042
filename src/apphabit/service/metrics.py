"""What Prometheus reads. No label comes from a request, so none can hold a person or an app."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

_RECENT = 1000
_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_DEPTHS = ("1", "k")


def _share(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits) if hits else float("nan")


class Metrics:
    """Counts of requests and events, and how often the suggestions came true. For the event loop's thread alone."""

    def __init__(self, count_people: Callable[[], int]) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("apphabit_people", "People known.", registry=registry).set_function(count_people)
        self.events = Counter("apphabit_events", "Events, by what became of them.", ["outcome"], registry=registry)
        seconds = Histogram(
            "apphabit_request_seconds", "Time to answer.", ["route", "status"], registry=registry, buckets=_SECONDS
        )
        self.request_seconds = cache(seconds.labels)

        self._suggested: dict[str, list[str]] = {}
        self.watched = self._suggested.keys()
        self._recent = {depth: deque[bool](maxlen=_RECENT) for depth in _DEPTHS}
        self._scored = Counter("apphabit_scored", "Launches that followed a suggestion.", registry=registry)
        hits = Counter("apphabit_hits", "Scored launches of the first app, or of any.", ["top"], registry=registry)
        self._hits = {depth: hits.labels(depth) for depth in _DEPTHS}
        rate = Gauge("apphabit_hit_rate", f"Hits among the last {_RECENT} scored launches.", ["top"], registry=registry)
        for depth, recent in self._recent.items():
            rate.labels(depth).set_function(partial(_share, recent))

    def suggested(self, user: str, apps: list[str]) -> None:
        """Hold a person's latest suggestions until their next launch."""
        self._suggested[user] = apps

    def launched(self, next_apps: Mapping[str, str]) -> None:
        """Score the suggestions that were waiting for these people's launches."""
        for user in next_apps.keys() & self._suggested.keys():
            apps, app = self._suggested.pop(user), next_apps[user]
            self._scored.inc()
            for depth, hit in zip(_DEPTHS, (app in apps[:1], app in apps), strict=True):
                self._hits[depth].inc(hit)
                self._recent[depth].append(hit)

    def forget(self, user: str) -> None:
        """Drop what is held of a person."""
        self._suggested.pop(user, None)

    def text(self) -> bytes:
        """Everything, in Prometheus's text format."""
        return generate_latest(self._registry)
