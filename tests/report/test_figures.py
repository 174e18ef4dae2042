"""The page's numbers, against sums taken another way."""

import re
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.manifold import TSNE, trustworthiness

import apphabit
from apphabit.report import days, habits, tsne
from apphabit.report.words import context, counted, lasting, percent, utc
from tests.report.support import launches, report, table, words


def test_time_leads_and_a_use_is_split_at_midnight(tmp_path):
    log = table(
        ("ana", "2025-03-03 08:00", "com.whatsapp", 90),
        ("ana", "2025-03-03 09:00", "org.telegram.messenger", None),
        ("ana", "2025-03-03 23:50", "com.spotify.music", 3000),
        ("ana", "2025-03-06 08:00", "com.whatsapp", 30),
        ("bo", "2025-03-03 08:00", "com.whatsapp", None),
    )
    text = words(report(log, tmp_path, csv=tmp_path / "daily.csv"))
    assert (tmp_path / "daily.csv").read_text().splitlines() == [
        "user,day,category,launches,minutes,launches_timed",
        "ana,2025-03-03,Communication/Messaging,2,1.5,1",
        "ana,2025-03-03,Entertainment/Music,1,10.0,1",
        "ana,2025-03-04,Entertainment/Music,0,40.0,0",
        "ana,2025-03-06,Communication/Messaging,1,0.5,1",
        "bo,2025-03-03,Communication/Messaging,1,,0",
    ]
    # 52 minutes over Ana's three days with data. Bo's minutes are unknown, which is not none.
    assert "1 person spent 17 min a day in apps" in text
    assert "Only 60% of launches have a duration" in text
    assert "Spotify, used by 1 of 2 people, takes 96% of the time." in text
    assert "Music takes 96% of the time, and 1 of 2 people uses it." in text
    assert "1 of 2 people has days with no data" in text


def test_one_persons_figures(tmp_path):
    """Two weeks with a use every six hours: 10 minutes each, and 15 in the second week. The days around are partial."""
    times = pl.datetime_range(datetime(2025, 3, 2, 23), datetime(2025, 3, 17, 5), "6h", eager=True)
    duration = pl.when(pl.col("time") < date(2025, 3, 10)).then(600).otherwise(900)
    log = pl.DataFrame({"user": "ana", "time": times, "app": "com.whatsapp"}).with_columns(duration=duration)
    events = log.select("user", "time", event=pl.lit("unlock"))
    text = words(report(apphabit.read(log, events=events), tmp_path))
    for expected in (
        "For ana",
        "You spent 50 min a day in apps",
        "means of 14 full days",
        "In the week to 16 Mar, you averaged 1 h a day, 50% more than the week before.",
        "WhatsApp takes 100% of your time.",
        "You pick up your device 4 times a day",
        "From 22:00 to 02:00, you average 12 min a night.",
        "on 14 of 14 nights",
        "14 of 16 are full",
    ):
        assert expected in text
    assert "show no use from 00:00 to 04:30" in words(report(log, tmp_path, bedtime="0-4:30"))


def test_a_work_computers_mondays_and_fridays_count(tmp_path):
    hours = pl.datetime_range(datetime(2025, 3, 3), datetime(2025, 3, 22), "1h", eager=True)
    at_work = hours.filter(hours.dt.hour().is_in([9, 16]) & (hours.dt.weekday() <= 5))
    text = words(report(pl.DataFrame({"time": at_work, "app": "Code", "duration": 1800}), tmp_path))
    assert "You spent 1 h a day in apps" in text
    assert "means of 13 days with data, 4 of them only partly recorded" in text
    assert "you averaged 1 h a day, as in the week before" in text


def test_less_than_a_day_is_given_as_a_total(tmp_path):
    text = words(report(launches(["a", "b"], minutes=17 * 60, duration=3600), tmp_path))
    assert "You spent 2 h in apps The log holds no full day" in text


def test_the_daily_table_is_what_measure_gives(city_log, tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "LEAST_LAUNCHES", 10**9)
    whole = report(city_log, tmp_path, csv=tmp_path / "daily.parquet").files[0].read_text("utf-8")
    measured = apphabit.measure(city_log, by=["day", "category"], encoder=False).filter(pl.col("minutes") > 0)
    daily = pl.read_parquet(tmp_path / "daily.parquet").drop("launches_timed")
    assert_frame_equal(daily, measured.select(daily.columns), check_row_order=False, check_dtypes=False, abs_tol=0.006)
    # Partitions change nothing.
    halves = [pl.col("user").is_in(city_log.launches["user"].unique().sort()[at : at + 5].implode()) for at in (0, 5)]
    split = replace(
        city_log,
        partitions=[city_log.partitions[0].filter(half) for half in halves],
        event_partitions=[city_log.event_partitions[0].filter(half) for half in halves],
    )
    assert report(split, tmp_path).files[0].read_text("utf-8") == whole


def test_a_weekday_that_comes_twice_is_no_busier(tmp_path):
    page = report(launches(["com.whatsapp"] * 18, minutes=12 * 60 + 1), tmp_path).files[0].read_text("utf-8")
    assert re.findall(r'"\w+day: ([^"]*)"', page) == ["2 launches"] * 7


def test_a_long_log_is_drawn_in_weeks_and_no_data_is_not_zero(tmp_path):
    log = launches(["com.whatsapp"] * 98, minutes=24 * 60).filter(pl.col("time").dt.week() != 11)
    page = report(log, tmp_path).files[0].read_text("utf-8")
    assert re.findall(r'"From (\d+ \w+) 2025: (no data|1 launch)', page)[:3] == [
        ("3 Mar", "1 launch"),
        ("10 Mar", "no data"),
        ("17 Mar", "1 launch"),
    ]


def test_doubtful_categories_are_marked_and_wild_guesses_are_not_charted(tmp_path):
    text = words(report(launches(["app1", "app2", "app1", "com.whatsapp"]), tmp_path))
    assert "The categories are mostly guesses: 75% of launches" in text
    assert "app1 No category ? 50.0%" in text
    assert "WhatsApp Messaging 25.0%" in text


def test_the_zone_and_what_is_not_a_launch_are_stated(tmp_path):
    log = table(
        ("ana", "2025-03-29T08:00Z", "com.whatsapp", 60),
        ("ana", "2025-03-29T08:01Z", "com.miui.home", 5),
        ("ana", "2025-03-30T08:00Z", "com.spotify.music", 200_000),
    )
    text = words(report(log, tmp_path, reading={"timezone": "Europe/Berlin"}))
    for expected in (
        "Times are local, Europe/Berlin, at UTC+01:00 and UTC+02:00.",
        "Time away Not subtracted",
        "Implausible uses 1, too long",
        "com.miui.home home screen by its name 1",
    ):
        assert expected in text


def test_a_finding_about_places_says_what_it_rests_on(tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "LEAST_LAUNCHES", 10**9)
    apps, places = ["com.whatsapp"] * 60 + ["com.spotify.music"] * 40, ["Home"] * 60 + ["Work"] * 30 + [None] * 10
    text = words(report(launches(apps, place=places), tmp_path))
    assert "Of the 90% of launches that have a place, 67% happen at home." in text
    assert "Entertainment takes 3.0 times its usual share at work." in text

    def study(leaning):
        people = (launches(apps if at < leaning else apps[:1] * 100, user=f"u{at}", place=places) for at in range(4))
        return words(report(pl.concat(people), tmp_path))

    assert "usual share" not in study(1)
    assert "at work for the median person, and more than usual for 3 of the 3 people" in study(3)


def test_it_agrees_with_evaluate_classify_and_patterns(city, city_log):
    log = city_log
    scores = apphabit.evaluate(log).scores
    assert_frame_equal(city.evaluation.scores, scores)
    assert_frame_equal(city.apps, apphabit.classify(log, encoder=False))
    assert f"names the app {scores['acc@1'][0]:.0%} of the time" in words(city)
    pattern = apphabit.patterns(log, support=5).sort("users", descending=True, maintain_order=True).row(0, named=True)
    name = city.apps.filter(app=pattern["app"])["name"].item()
    assert f"pattern is {name} {context(pattern['context'])}, which {pattern['users']} of 10" in words(city)


def test_preloading_counts_the_guesses_made_ahead_at_or_above_each_threshold(city):
    steps = [(5, 50, 5, 2.5), (49, 30, 10, 14.7), (50, 15, 9, 7.5), (99, 5, 5, 5.0)]
    confidence = pl.DataFrame(steps, ["step", "cases", "hits", "confidence"], orient="row")
    evaluation = replace(
        city.evaluation,
        scores=city.evaluation.scores.with_columns(cases=100),
        ahead_confidence=confidence.with_columns(method=pl.lit("habit")),
    )
    chart = habits.predictability(evaluation)
    outcomes = [(round(100 * row["hits"]), round(100 * row["wasted"])) for row in chart["preloading"]]
    assert outcomes == [(29, 71), *[(24, 26)] * 4, (14, 6), *[(5, 0)] * 4]
    assert chart["even"]["threshold"] == 0.5
    assert chart["calibration"] == habits.predictability(city.evaluation)["calibration"]


def test_a_long_log_keeps_the_shipped_weights_unless_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "MOST_TO_REFINE", 100)
    log = launches(["a", "b", "c"] * 40)
    written = report(log, tmp_path)
    assert (written.model.name, "kept its shipped weights" in words(written)) == ("pretrained", True)
    assert report(log, tmp_path, refine=True).model.name == "habit"


def test_the_map_is_flattened_as_well_as_by_scikit_learn():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(6, 20)).repeat(10, 0) + 0.5 * random.normal(size=(60, 20))
    theirs = TSNE(perplexity=15, method="exact", random_state=0).fit_transform(vectors)
    assert trustworthiness(vectors, tsne.flatten(vectors, 15)) > trustworthiness(vectors, theirs) - 0.01
    assert np.isfinite(tsne.flatten(np.ones((8, 20)), 2)).all()


@given(st.floats(1e-6, 1e9))
def test_ticks_are_few_and_reach_the_top(most):
    ticks = days.ticks(most)
    assert 2 <= len(ticks) <= 4
    assert ticks[-2] < most <= ticks[-1] * (1 + 1e-12)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (percent(0.001), "<1%"),
        (percent(0.999), ">99%"),
        (percent(0.0001, 1), "<0.1%"),
        (percent(1), "100%"),
        (lasting(232.4), "3\xa0h\xa052\xa0min"),
        (lasting(59.7), "1\xa0h"),
        (lasting(0.5), "30\xa0s"),
        (lasting(0), "0\xa0min"),
        (lasting(90_000), "1,500\xa0h"),
        (utc(-12_600), "UTC−03:30"),
        (counted(1, "launch", "launches"), "1 launch"),
        (counted(2048, "app"), "2,048 apps"),
        (context("day=Monday & hour=07:00-08:00 & place=home"), "on Mondays, from 07:00 to 08:00, at home"),
        (context("weekend=no & period=night & place_label=B & B=1"), "on weekdays, at night, at “B & B=1”"),
    ],
)
def test_wording(written, expected):
    assert written == expected


@pytest.mark.parametrize(("counts", "day"), [([9], 3), ([9, 2], 4), ([9, 9, 9, 2], 5), ([9, 9, 9, 1, 9], 5)])
def test_the_replayed_day_is_the_last_full_one(counts, day):
    days = [launches(list("abcdefghi")[:count]) for count in counts]
    log = apphabit.read(
        pl.concat(each.with_columns(pl.col("time") + pl.duration(days=at)) for at, each in enumerate(days))
    )
    replayed = habits.replayed_days(apphabit.fit(log, "sta"), log, 1)
    assert {moment.at.date() for moment in replayed["ana"]} == {date(2025, 3, day)}
