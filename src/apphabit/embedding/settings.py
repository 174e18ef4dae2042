"""How the graphs are built and embedded."""

from dataclasses import dataclass
from typing import Literal

from apphabit.errors import ApphabitError

# The kinds of node. Each graph joins apps to one kind, and is named after it.
Kind = Literal["app", "place", "time", "category"]
KINDS: tuple[Kind, ...] = ("app", "place", "time", "category")
MINUTES_A_DAY = 24 * 60

_RANGES = {
    "dim": (1, 1024),
    "samples": (1, 10**13),
    "negatives": (1, 100),
    "neighbour_noise": (0, 1),
    "threads": (1, 1024),
    "seed": (0, 2**64 - 1),
    "slot_minutes": (1, MINUTES_A_DAY),
    "rate": (1e-6, 0.5),
    "window_minutes": (0, 366 * MINUTES_A_DAY),
}


@dataclass(frozen=True)
class EmbeddingSettings:
    """The settings of Algorithm 1. The same settings and graphs give the same vectors."""

    dim: int = 20
    samples: int | None = None
    """Positive edge updates in all. By default it follows the size of the graphs."""
    negatives: int = 5
    neighbour_noise: float = 0.05
    """The weight of a noise node that is a neighbour of the given node: 0 in the paper, 1 in word2vec and LINE."""
    threads: int | None = None
    """The most threads to use. By default, all cores."""
    seed: int = 0
    rate: float = 0.025
    graphs: tuple[Kind, ...] = ("place", "time", "category")
    slot_minutes: int = 10
    window_minutes: float = 30
    """The longest gap between two launches that make an App–App edge."""

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ApphabitError(f"{name} is {value}. Give a value from {least:,} to {most:,}.")
        if not self.graphs or not set(self.graphs) <= set(KINDS):
            raise ApphabitError(f"graphs is {self.graphs}. Choose one or more of {', '.join(KINDS)}.")
