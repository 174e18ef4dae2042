"""The log's apps with their categories and colours, and what the page needs for correcting them."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import escape

from apphabit.api.classify import classify
from apphabit.classification.labels import taxonomy_for
from apphabit.knowledge.app_lists import Apps, as_rows, read_apps_from, read_labels, with_facts
from apphabit.knowledge.encoder import EncoderChoice
from apphabit.knowledge.side_inputs import SideInputs
from apphabit.knowledge.taxonomy import group, leaf
from apphabit.logs.log import Log
from apphabit.progress import note
from apphabit.report.words import clip
from apphabit.tabular import aliases

# Groups with a colour of their own. All others share the last tone, a grey.
COLOURED = 5
TONES = COLOURED + 1
OTHERS = "Everything else"
NO_CATEGORY = "No category"
# Below this confidence, the charts leave an app with no category.
LEAST_CONFIDENCE = 0.2
TABLE_BYTES = 2_000_000
_ROW_MARKUP_BYTES = 170
_LABEL_BYTES = 400_000
_OWN_LABEL = pl.col("evidence") == "your label"


@dataclass(frozen=True)
class ClassifiedApps:
    """`table` is the result of `classify`, and `labels` are the user's.

    `categories` holds those that the page offers, as `table` spells them, each with its path in the taxonomy.
    """

    table: pl.DataFrame
    categories: dict[str, str]
    labels: pl.DataFrame

    def described(self) -> pl.DataFrame:
        """`app`, the `name` to show, the classifier's `guess` and whether it is `doubtful`.

        `category` and `group` are those that the charts use, where a wild guess would only mislead.
        """
        plausible = pl.col("confidence") >= LEAST_CONFIDENCE
        charted = (pl.when(plausible).then(name).otherwise(pl.lit(NO_CATEGORY)) for name in ("category", "group"))
        # A person knows an app by the label that their phone shows, and not by the catalogue's English for it.
        is_label = pl.col("app").str.contains(r"^\p{Lu}[\p{Ll} ]+$|^[^.]*[^\x00-\x7f][^.]*$")
        name = pl.when(is_label).then("app").otherwise(pl.coalesce("name", "app")).alias("name")
        return self.table.select("app", name, *charted, guess="category", doubtful="review")


def palette(groups: list[str]) -> tuple[dict[int, str], pl.Expr]:
    """For groups with the most used first: the name of each tone, and the `tone` of a column `group`."""
    names = dict(enumerate([name for name in groups if name != NO_CATEGORY][:COLOURED]))
    tones = {name: tone for tone, name in names.items()}
    if rest := [name for name in groups if name not in tones]:
        names[COLOURED] = NO_CATEGORY if rest == [NO_CATEGORY] else OTHERS
    return names, pl.col("group").replace_strict(tones, default=COLOURED, return_dtype=pl.UInt8).alias("tone")


def classify_log(
    log: Log, side: SideInputs, *, apps: Any, encoder: EncoderChoice, offline: bool, private: bool
) -> ClassifiedApps:
    """Classify a log's apps as `classify` does. What `apps` says of them is evidence, as the log's own columns are.

    `private` says that the log is one person's, who must learn nothing from a study's labels of others' apps.
    """
    rows = read_apps_from(log, {}).rows
    if apps is not None:
        facts = read_labels(apps, side.reading.get("encoding"), side.reading.get("columns"), kind="apps")
        if not side.labels and facts["category"].count():
            note("The categories of --apps are taken as hints. To count by them, give the table as --labels too.")
        rows = with_facts(rows, facts, as_rows(facts.select("app", "category").drop_nulls()))
    given, taxonomy = side.read_labels(), side.read_taxonomy()
    standing = given.select("app", "category").drop_nulls().unique("app", keep="last", maintain_order=True)
    chosen = taxonomy_for(given["category"].drop_nulls(), taxonomy)
    table = classify(
        Apps(rows, log),
        labels=given if standing.height else None,
        taxonomy=chosen if standing.height or taxonomy is not None else None,
        encoder=encoder,
        offline=offline,
    )
    categories = list(chosen.categories)
    for spelling in table["category"].unique():
        categories[chosen.number(spelling)] = spelling
    standing = standing.with_columns(
        pl.col("category").replace({label: categories[chosen.number(label)] for label in standing["category"].unique()})
    )
    classified = ClassifiedApps(table, dict(zip(categories, chosen.categories, strict=True)), standing)
    return _within_own_categories(classified) if private and chosen.origin == "labels" else classified


def _within_own_categories(classified: ClassifiedApps) -> ClassifiedApps:
    """Withhold the categories that none of the log's apps is labelled with.

    Where the labels make the taxonomy, such a category exists only because somebody else has such an app.
    """
    own = classified.table.filter(_OWN_LABEL)["category"].unique().to_list()
    withheld = ~pl.col("category").is_in(own)
    if count := classified.table.filter(withheld).height:
        note(
            f"Apps left with no category: {count:,}. Their guess is a category that only other apps are labelled "
            "with, which one person's page does not show. To show all categories, list them with --taxonomy."
        )
    table = classified.table.with_columns(
        *(pl.when(withheld).then(pl.lit(NO_CATEGORY)).otherwise(name).alias(name) for name in ("category", "group")),
        confidence=pl.when(~withheld).then("confidence"),
        review=pl.col("review") | withheld,
        top=pl.col("top").list.filter(pl.element().struct["category"].is_in(own)),
    )
    offered = {category: path for category, path in classified.categories.items() if category in own}
    return ClassifiedApps(table, offered, classified.labels)


def editor(classified: ClassifiedApps, apps: pl.DataFrame, *, person: str | None) -> dict[str, Any]:
    """The rows of Every app that fit the page, the doubtful first, and the data from which it writes a labels file.

    `apps` holds the measures of the apps, the most used first. `person` names the one person of the log, if it has one.
    """
    judged = classified.table.select("app", "confidence", own=_OWN_LABEL)
    table = apps.join(judged, on="app", maintain_order="left")
    most_used = table.head(TABLE_BYTES // _ROW_MARKUP_BYTES)
    costs = pl.Series([_cost(*row) for row in most_used.select("app", "name", "guess").iter_rows()])
    shown = most_used.filter(costs.cum_sum() <= TABLE_BYTES).sort("doubtful", descending=True, maintain_order=True)
    labels = classified.labels.rows()
    # The labels of a study list apps that other people have, also where the log is only one participant's file.
    carried = person is None and len(htmlsafe_json_dumps(labels)) <= _LABEL_BYTES
    numbers = {category: number for number, category in enumerate(classified.categories)}
    doubtful = table.filter("doubtful")
    return {
        "rows": shown.with_columns(number=pl.col("guess").replace_strict(numbers, default=-1)).to_dicts(),
        "total": table.height,
        "doubtful": doubtful.height,
        "doubtful_share": doubtful["share"].sum(),
        "options": _options(classified.categories),
        "has_labels": bool(labels),
        "carried": carried,
        "data": {
            "apps": shown["app"].to_list(),
            "categories": list(classified.categories),
            "labels": labels if carried else [],
            "headers": [list(map(aliases.plain, names)) for names in (aliases.APP, (*aliases.CATEGORY, "label"))],
            # The browser keeps changes under this, so they come back only for the same person and taxonomy.
            "subject": hashlib.sha256(repr((person, sorted(classified.categories.values()))).encode()).hexdigest()[:16],
        },
    }


def _options(categories: dict[str, str]) -> dict[str, list[tuple[str, str]]]:
    """By group, each category and the text of its option. Categories with no group come under ""."""
    holders = Counter(map(leaf, categories.values()))
    options: dict[str, list[tuple[str, str]]] = {}
    for category, path in categories.items():
        heading = "" if group(path) == path else group(path)
        options.setdefault(heading, []).append((category, leaf(path) if holders[leaf(path)] == 1 else path))
    return options


def _cost(app: str, name: str, category: str) -> int:
    """The bytes that an app adds to the page."""
    visible = escape(clip(app) + clip(name) + clip(category))
    return _ROW_MARKUP_BYTES + len(visible.encode()) + len(htmlsafe_json_dumps(app))
