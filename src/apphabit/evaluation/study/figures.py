"""A figure for each table of a study."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from apphabit.embedding.settings import MINUTES_A_DAY
from apphabit.storage import replacing

# Okabe and Ito's colours, with markers, so that the lines can be told apart without colour.
_SERIES = (("#D55E00", "o"), ("#0072B2", "s"), ("#333333", "^"), ("#009E73", "D"), ("#CC79A7", "v"))
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
}
_VIEWS = {"launch": "Every launch", "switch": "Switches to another app"}
_METRICS = {
    "acc@1": "Accuracy@1",
    "acc@5": "Accuracy@5",
    "acc@10": "Accuracy@10",
    "mrr": "MRR",
    "accuracy": "Accuracy@k",
}
_MOST_ROWS = 20
_MOST_COLUMNS = 12

Draw = Callable[[Figure, pl.DataFrame], None]


def save_figure(name: str, table: pl.DataFrame, path: Path) -> None:
    """Draw the table of this name."""
    title, draw = FIGURES[name]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), replacing(path) as scratch:  # type: ignore[arg-type]
        # The bundled font lacks some scripts. The CSV beside the figure has every name.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        figure.suptitle(title, fontweight="bold")
        draw(figure, table)
        figure.savefig(scratch, dpi=130)


def _short(text: object, width: int = 32) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= width else f"…{line[1 - width :]}"


def _views(figure: Figure, table: pl.DataFrame) -> list[tuple[Axes, pl.DataFrame]]:
    views = table.partition_by("view")
    panels = figure.subplots(1, len(views), sharex=True, sharey=True, squeeze=False)[0]
    for axes, rows in zip(panels, views, strict=True):
        axes.set_title(_VIEWS[rows["view"][0]])
    return list(zip(panels, views, strict=True))


def _lines(figure: Figure, table: pl.DataFrame, x: str, label: str, metrics: tuple[str, ...]) -> None:
    """A line for each method or, in a table of CAP alone, for each metric."""
    values = table[x].unique().sort()
    ticks = dict(zip(values, values if values.dtype.is_numeric() else range(len(values)), strict=True))
    panels = _views(figure, table)
    for axes, rows in panels:
        if "method" in rows:
            series = [(some["method"][0], some, metrics[0]) for some in rows.partition_by("method")]
        else:
            series = [(_METRICS[metric], rows, metric) for metric in metrics]
        for (name, some, metric), (colour, marker) in zip(series, _SERIES, strict=False):
            axes.plot([ticks[value] for value in some[x]], some[metric], color=colour, marker=marker, label=name)
        axes.set_xticks(list(ticks.values()), map(str, ticks), rotation=0 if values.dtype.is_numeric() else 35)
        axes.set(xlabel=label, ylim=(0, 1.02))
        axes.grid(axis="y")
    panels[0][0].set_ylabel(_METRICS[metrics[0]] if "method" in table else "Accuracy of cap")
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside right center")


def _bars(figure: Figure, table: pl.DataFrame, y: str, metrics: tuple[str, ...]) -> None:
    names = table[y].unique(maintain_order=True).to_list()
    figure.set_figheight(max(3.2, 1.3 + 0.19 * len(names) * len(metrics)))
    panels, height = _views(figure, table), 0.8 / len(metrics)
    for axes, rows in panels:
        tops = np.array([names.index(name) for name in rows[y]]) - 0.4
        for number, (metric, (colour, _)) in enumerate(zip(metrics, _SERIES, strict=False)):
            bars = axes.barh(
                tops + number * height, rows[metric], height, align="edge", color=colour, label=_METRICS[metric]
            )
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize="small")
        axes.set_yticks(range(len(names)), [_short(name, 44) for name in names])
        axes.set(xlim=(0, 1.08), ylim=(len(names) - 0.4, -0.6))
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=len(metrics))


def _by_app_type(figure: Figure, table: pl.DataFrame) -> None:
    own = table.filter(method="cap")
    common = own.filter(view="launch").sort("cases", descending=True, maintain_order=True).head(_MOST_ROWS)
    named = common.select("category", name=pl.format("{} ({})", "category", "cases"))
    _bars(figure, named.join(own, on="category", maintain_order="left_right"), "name", ("acc@5", "acc@10"))


def _apps_per_person(figure: Figure, table: pl.DataFrame) -> None:
    axes = figure.subplots()
    axes.step([0, *table["apps"]], [0, *table["cumulative_share"]], where="post", color=_SERIES[1][0])
    axes.set(xlabel="Apps used", ylabel="Share of people who use at most so many", xlim=0, ylim=(0, 1.02))
    axes.grid()


def _use_by_person(figure: Figure, table: pl.DataFrame) -> None:
    grid = np.zeros((24, table["person"].n_unique()))
    grid[table["hour"].to_numpy(), table["person"].to_numpy() - 1] = table["launches_a_day"]
    axes = figure.subplots()
    extent = (0.5, grid.shape[1] + 0.5, 0, 24)
    image = axes.imshow(grid, "Blues", aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    axes.set(xlabel="People, busiest first", ylabel="Hour of the day", yticks=range(0, 25, 3))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    figure.colorbar(image, label="Launches in that hour, per active day")


def _use_over_week(figure: Figure, table: pl.DataFrame) -> None:
    axes = figure.subplots()
    axes.plot(table["weekday"] + table["minute"] / MINUTES_A_DAY, table["launches"], color=_SERIES[1][0], linewidth=1)
    axes.set_xticks(range(1, 8), [" Mon", " Tue", " Wed", " Thu", " Fri", " Sat", " Sun"], ha="left")
    axes.set(ylabel="Launches in ten minutes, all weeks together", xlim=(1, 8), ylim=0)
    axes.grid(axis="x")


def _types_by_place(figure: Figure, table: pl.DataFrame) -> None:
    def busiest(column: str, most: int) -> list[str]:
        totals = table.group_by(column).agg(pl.sum("launches")).sort("launches", column, descending=[True, False])
        return totals[column].head(most).to_list()

    kinds, categories = busiest("place_kind", _MOST_COLUMNS), busiest("category", _MOST_ROWS)
    shares = {
        (category, kind): share for category, kind, share in table.select("category", "place_kind", "share").rows()
    }
    grid = np.array([[shares.get((category, kind), 0) for kind in kinds] for category in categories])
    figure.set_figheight(1.6 + 0.26 * len(categories))
    axes = figure.subplots()
    axes.imshow(grid, "Blues", aspect="auto", vmin=0)
    for (row, column), share in np.ndenumerate(grid):
        colour = "white" if share > 0.6 * grid.max() else "black"
        axes.text(column, row, f"{share:.1%}", ha="center", va="center", color=colour, fontsize="small")
    axes.set_xticks(range(len(kinds)), [_short(kind, 16) for kind in kinds], rotation=30 * (len(kinds) > 7))
    axes.set_yticks(range(len(categories)), [_short(category) for category in categories])


def _nearest(figure: Figure, table: pl.DataFrame) -> None:
    queries, kinds = table.partition_by("query_kind"), table["kind"].unique(maintain_order=True).to_list()
    figure.set_size_inches(max(4 * len(kinds), 8), 0.5 + 3 * len(queries))
    for strip, rows in zip(figure.subfigures(len(queries), squeeze=False)[:, 0], queries, strict=True):
        strip.suptitle(f"The {rows['query_kind'][0]} {_short(rows['query'][0], 60)}")
        for axes, kind in zip(strip.subplots(1, len(kinds), sharex=True, squeeze=False)[0], kinds, strict=True):
            some = rows.filter(kind=kind)
            place = pl.concat_str("name", "label", separator=": ", ignore_nulls=True)
            names = some.select(place if kind == "place" else pl.coalesce("label", "name")).to_series()
            axes.barh(range(len(some)), some["similarity"], color=_SERIES[1][0])
            axes.set_yticks(range(len(some)), [_short(name, 28) for name in names], fontsize="small")
            axes.set(title=kind.capitalize(), xlabel="Cosine")
            axes.invert_yaxis()


def _line(x: str, label: str, *metrics: str) -> Draw:
    return partial(_lines, x=x, label=label, metrics=metrics)


FIGURES: dict[str, tuple[str, Draw]] = {
    "apps_per_person": ("Apps per person (Fig. 1)", _apps_per_person),
    "use_by_person": ("Use through the day, by person (Fig. 2a)", _use_by_person),
    "use_over_week": ("Use through the week (Fig. 2b)", _use_over_week),
    "types_by_place": ("Each app type's share of use at a kind of place (Fig. 2c)", _types_by_place),
    "methods": ("CAP and its baselines (Figs. 5 and 7)", partial(_bars, y="method", metrics=("acc@1", "acc@5", "mrr"))),
    "accuracy_at_k": ("Accuracy by length of the list (Figs. 6 and 8)", _line("k", "k", "accuracy")),
    "by_apps_used": (
        "MRR by number of apps used (Tables 1 and 2)",
        _line("apps_used", "Apps that the person uses", "mrr"),
    ),
    "by_beta": ("Weight of places in the profile (Fig. 9)", _line("beta", "β (0: apps, 1: places)", "acc@5", "acc@10")),
    "by_dimension": ("Embedding dimension (Fig. 10)", _line("dimension", "Dimensions", "acc@5", "acc@10")),
    "by_types_used": (
        "Accuracy by variety of use (Fig. 11)",
        _line("types_used", "App types that the person uses", "acc@5"),
    ),
    "by_app_type": ("CAP on the commonest app types, with their test launches (Fig. 12)", _by_app_type),
    "by_history": (
        "Accuracy by length of history (Fig. 13)",
        _line("history", "The person's earlier launches", "acc@5"),
    ),
    "by_graphs": (
        "CAP by the nodes that apps are joined to (Fig. 14)",
        partial(_bars, y="graphs", metrics=("acc@5", "mrr")),
    ),
    "nearest": ("Nearest nodes (Figs. 15–17)", _nearest),
}
