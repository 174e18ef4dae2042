"""The apps of the simulated city: well-known ones, and a long tail of made-up ones that take after them."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from apphabit.logs.log import APPS
from apphabit.logs.simulation.day import Scene

_FAVOURED = 3.0  # how much more an app is used in its own scenes
_ASTRAY = 0.02  # the `use` of a bound app outside them


@cache
def well_known() -> pl.DataFrame:
    """Real package ids, with invented usage.

    `reach` is the share of people who have the app, `use` its weight among their launches, and `seconds` its
    median duration. It is favoured in its `scenes`, or if `bound` hardly used elsewhere.
    """
    table = pl.read_csv(Path(__file__).with_name("apps.tsv"), separator="\t")
    return table.with_columns(pl.col("scenes").str.split(" ").fill_null([]), pl.col("bound").is_not_null())


class SimulatedApps:
    """Apps by number, the well-known first."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        known = well_known().head(count)
        self.known, self.made_up = len(known), count - len(known)
        optional = np.flatnonzero(known["reach"].to_numpy() < 0.9)
        models = np.r_[: self.known, random.choice(optional, self.made_up)]
        number = pl.int_range(pl.len()) - self.known + 1
        word = pl.col("category").str.extract(r"/(\w+)")
        self.table = (
            known.select(APPS.names())[models]
            .with_columns(
                app=pl.when(number > 0)
                .then(pl.format("com.example.{}{}", word.str.to_lowercase(), number))
                .otherwise("app"),
                name=pl.when(number > 0).then(pl.format("Example {} {}", word, number)).otherwise("name"),
            )
            .rechunk()
        )
        self.numbers: dict[str, int] = {app: index for index, app in enumerate(known["app"])}
        self.reach = known["reach"].to_numpy()
        self.use = known["use"].to_numpy()
        self.seconds = known["seconds"].to_numpy()[models]
        self.leads_to = np.full(count, -1)
        self.leads_to[: self.known] = [self.numbers.get(app, -1) for app in known["leads_to"]]
        own = np.array([[scene.name.lower() in scenes for scenes in known["scenes"].to_list()] for scene in Scene])
        bound = known["bound"].to_numpy()
        self.affinity = np.where(bound, np.where(own, 1, _ASTRAY / self.use), np.where(own, _FAVOURED, 1))[:, models]
