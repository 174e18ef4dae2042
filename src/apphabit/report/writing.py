"""Analysing a log and writing its report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from apphabit.api.classify import with_categories
from apphabit.api.embed import embed
from apphabit.classification.results import flat
from apphabit.classification.settings import REVIEW_BELOW
from apphabit.errors import ApphabitError
from apphabit.evaluation.replay import Evaluation
from apphabit.knowledge.encoder import EncoderChoice
from apphabit.knowledge.side_inputs import SideInputs
from apphabit.logs.log import Log
from apphabit.prediction.fitting import check_options, remember
from apphabit.prediction.model import Model
from apphabit.prediction.settings import DEFAULT_METHOD, FitSettings, split_settings
from apphabit.reading.pipeline import read
from apphabit.reading.roster import read_roster
from apphabit.reading.settings import DEFAULT_USER
from apphabit.report import atlas, days, downloads, habits, page, people, rerun, use
from apphabit.report.apps import LEAST_CONFIDENCE, ClassifiedApps, classify_log, editor, palette
from apphabit.report.provenance import provenance
from apphabit.report.sums import ReportSums, ranked, sum_log
from apphabit.storage import AnyPath, check_writable, replacing
from apphabit.tabular.writing import check_table_path, write_table
from apphabit.usage.settings import ONE_DAY, MeasureSettings, Segment, clock_text

BEDTIME = "22:00-02:00"
# The page leads with time if at least this share of launches have a duration.
_LEAST_TIMED = 0.5


@dataclass(frozen=True)
class Report:
    """The files that were written, the page first, and what it shows. A very short log has no model or evaluation."""

    files: list[Path]
    apps: pl.DataFrame
    evaluation: Evaluation | None
    _make_model: Callable[[], Model] | None = field(repr=False)
    # For the busiest people, the moments of the day that the page replays.
    days: dict[str, list[habits.ReplayedMoment]]

    @cached_property
    def model(self) -> Model | None:
        """The model that was evaluated: it has learnt from the first four fifths of the log, and remembers all of it.

        The page does not need it to remember, so that is done on first use.
        """
        return self._make_model() if self._make_model else None


def check_paths(path: AnyPath, csv: AnyPath | None) -> None:
    """Refuse outputs that `write_report` would refuse, before a log is read."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ApphabitError(f"The report is a web page, so {path} must end in .html.")
    if csv is not None:
        check_table_path(csv)
    for output in filter(None, (path, csv)):
        check_writable(output)


def write_report(
    log: Any,
    path: AnyPath,
    *,
    labels: Any = None,
    taxonomy: Any = None,
    apps: Any = None,
    user: str | None = None,
    csv: AnyPath | None = None,
    bedtime: str | None = None,
    encoder: EncoderChoice = None,
    offline: bool = False,
    encoding: str | None = None,
    reading: Mapping[str, Any] | None = None,
    refine: bool = False,
    simulated: bool = False,
    command: Sequence[str] | None = None,
    **settings: Any,
) -> Report:
    """Write the report of a log, or of anything that `read` takes, readable by its owner alone.

    `labels`, `taxonomy`, `encoder`, `offline` and `encoding` are as for `classify`, and `apps` describes apps.
    `user` keeps one person, and `reading` holds any other options of `read`. `csv` also writes the launches and
    minutes by person, day and category. `bedtime` is a span of the clock, by default `BEDTIME`. `refine` trains the
    model on a long log too, and `settings` are those of `FitSettings`. `simulated` says on the page that the log is.
    `command` holds the words of a command that makes this report, for the page to show.
    """
    check_paths(path, csv)
    fitting, unknown = split_settings(settings)
    check_options([DEFAULT_METHOD], unknown)
    given: dict[str, Any] = {"user": user, "encoding": encoding, **(reading or {})}
    side, user = SideInputs.of(labels, taxonomy, given), given["user"]
    night, night_in_words = _bedtime(bedtime or BEDTIME)
    measuring = MeasureSettings(segments=(night,), timezone=given.get("timezone"))
    # For a log that is already read, `encoding` is that of the tables beside it.
    options = side.for_logs(log)
    log = read(log, **{name: options[name] for name in options if name != "encoding" or not isinstance(log, Log)})
    if not len(log):
        raise ApphabitError("The log has no launches to report on. For its screen events, use apphabit measure.")
    # A page about one participant may be handed to them, so it tells nothing of the others, nor that there are any.
    private = user is not None or log.tally.picked is not None
    with replacing(path) as scratch:
        summary = provenance(log, private=private)
        one_person = summary["people"] == 1
        classified = classify_log(log, side, apps=apps, encoder=encoder, offline=offline, private=private or one_person)
        sums = sum_log(log, classified.described(), measuring, one_person=one_person)
        if given.get("roster") is not None and not one_person:
            roster = read_roster(given["roster"], encoding=given["encoding"], date_order=given.get("date_order"))
            sums = replace(sums, person_days=people.with_roster(sums.person_days, roster.spans))
        content, used = _use(log, classified, sums, summary)
        categorised = with_categories(log, classified.table)
        evaluation, make_model, findings = _study(categorised, summary, used, fitting, refine)
        links = _links(Path(path), classified, sums, content)
        text = page.render(
            **content,
            **findings,
            links=links,
            simulated=simulated,
            again=rerun.instructions(command, side),
            bedtime_hours=night_in_words,
            validity_rule=measuring.validity_rule,
            timezone=measuring.timezone,
        )
        scratch.write_text(text, "utf-8", errors="replace", newline="\n")
        if csv is not None:
            write_table(sums.daily, csv)
    files = [Path(each) for each in (path, csv, *(link.file for link in links.values())) if each]
    return Report(files, classified.table, evaluation, make_model, findings["replayed"])


def _bedtime(text: str) -> tuple[Segment, str]:
    """The segment of a span such as `22-2`, and its hours in words."""
    with suppress(ApphabitError):
        night = Segment.parse(f"bedtime={text}")
        if night.start is not None and night == Segment("bedtime", night.start, night.length):
            return night, f"{clock_text(night.start)} to {clock_text((night.start + night.length) % ONE_DAY)}"
    raise ApphabitError(f"Bedtime is a span of the clock, and {text!r} is none. Write it as {BEDTIME}.")


def _use(
    log: Log, classified: ClassifiedApps, sums: ReportSums, summary: dict[str, Any]
) -> tuple[dict[str, Any], pl.DataFrame]:
    """What the page shows before the models, and the apps with their measures and tones, the most used first."""
    person, mean = sums.person_days["user"][0] if summary["people"] == 1 else None, days.mean_day(sums)
    timed = mean["minutes"] and summary["with_duration"] >= _LEAST_TIMED * summary["launches"]
    lead, second = ("minutes", "launches") if timed else ("launches", "minutes")
    groups, tone = palette(ranked(sums.categories, ["group"], lead)["group"].to_list())
    described = classified.described().with_columns(tone)
    apps = use.ranked_apps(sums, described, lead)
    content = {
        "summary": summary,
        "named": None if person == DEFAULT_USER else person,
        "first_day": sums.person_days["day"].min(),
        "last_day": sums.person_days["day"].max(),
        "lead": lead,
        "groups": groups,
        "mean": mean,
        "change": days.week_change(sums, lead),
        "least_days_a_week": days.LEAST_DAYS_A_WEEK,
        "day_charts": [days.day_chart(sums, each, tone) for each in (lead, second) if each == lead or mean[each]],
        "timeline": None if person is None else days.timeline(log, sums, apps),
        "coverage": people.coverage(sums.person_days, people.everyone(sums.person_days)) if person is None else None,
        "top": use.top_apps(apps, lead),
        "categories": use.categories(sums, lead, tone),
        "doubtful_share": use.DOUBTFUL_SHARE,
        "rhythm": use.rhythm(sums, lead),
        "bedtime": use.bedtime(sums, described, lead),
        "screen": use.screen(sums, apps),
        "places": use.places(sums, tone),
        "table": editor(classified, apps, person=person),
        "least_confidence": LEAST_CONFIDENCE,
        "review_below": REVIEW_BELOW,
    }
    return content, apps


def _links(
    path: Path, classified: ClassifiedApps, sums: ReportSums, content: dict[str, Any]
) -> dict[str, downloads.Download]:
    """The daily table, and in full each table of which the page holds only a part."""
    links = {"daily": downloads.offer(sums.daily, path, "daily", room=downloads.EMBEDDED_BYTES)}
    if len(content["table"]["rows"]) < content["table"]["total"]:
        links["apps"] = downloads.offer(flat(classified.table), path, "apps", room=0)
    if content["coverage"] and len(content["coverage"]["rows"]) < content["coverage"]["total"]:
        links["people"] = downloads.offer(people.everyone(sums.person_days), path, "people", room=0)
    return links


def _study(
    whole: Log, summary: dict[str, Any], apps: pl.DataFrame, fitting: FitSettings, refine: bool
) -> tuple[Evaluation | None, Callable[[], Model] | None, dict[str, Any]]:
    """Run the models on a sample of a log whose `apps` hold their categories."""
    log = habits.sample(whole, summary["launches"], summary["people"])
    size = log.scan().select(launches=pl.len(), people=pl.col("user").n_unique()).collect().row(0, named=True)
    known = apps.select("app", "name", "tone").rows_by_key("app", named=True, include_key=True, unique=True)
    findings: dict[str, Any] = {"predictability": None, "replayed": {}, "surest": habits.surest, "atlas": None}
    findings |= {"studied": size, "least_launches": habits.LEAST_LAUNCHES, "least_apps": atlas.LEAST_APPS}
    findings |= {"known": known, "patterns": habits.strongest_patterns(log, known)}
    if size["launches"] < habits.LEAST_LAUNCHES:
        return None, None, findings
    evaluation, model = habits.tested_model(log, fitting, refine=refine)
    findings["predictability"] = habits.predictability(evaluation)
    findings["replayed"] = habits.replayed_days(model, log, fitting.threads)
    graphs = ("place", "time", "category") if summary["with_place"] else ("time", "category")
    space = embed(log, graphs=graphs, seed=fitting.seed, threads=fitting.threads)
    most_opened = apps.sort("launches", "app", descending=[True, False])
    findings["atlas"] = atlas.atlas(space, most_opened)
    return evaluation, partial(remember, model, log, fitting.threads), findings
