"""The page's numbers, against sums taken another way."""

from collections import Counter
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import apphabit
from apphabit.report import habits, totals, usage
from apphabit.report.apps import classify_log
from apphabit.report.words import context, counted, percent
from tests.report.support import launches, report, words


def described(log):
    return classify_log(
        log, labels=None, taxonomy=None, apps=None, encoder=False, offline=True, encoding=None
    ).described()


def test_the_daily_table_sums_by_person_day_and_category(tmp_path):
    log = pl.DataFrame(
        [
            ("ana", "2025-03-03 08:00", "com.whatsapp", 90),
            ("ana", "2025-03-03 09:00", "org.telegram.messenger", None),
            ("ana", "2025-03-03 23:59", "com.whatsapp", 600),
            ("ana", "2025-03-04 08:00", "com.whatsapp", None),
            ("bo", "2025-03-03 08:00", "com.spotify.music", 30),
        ],
        ["user", "time", "app", "duration"],
        orient="row",
    )
    text = words(report(log, tmp_path, csv=tmp_path / "daily.csv"))
    assert (tmp_path / "daily.csv").read_text().splitlines() == [
        "user,day,category,launches,minutes,launches_timed",
        "ana,2025-03-03,Communication/Messaging,3,11.5,2",
        "ana,2025-03-04,Communication/Messaging,1,,0",
        "bo,2025-03-03,Entertainment/Music,1,0.5,1",
    ]
    assert "2 people opened 3 apps 5 times in 2 days" in text
    assert "The busiest hour starts at 08:00." in text
    assert "Messaging takes 80% of launches and 96% of the time." in text
    assert "WhatsApp leads with 60% of launches." in text
    assert "1.7 launches and 6 minutes of use" in text
    assert "the 60% of launches that have a duration" in text


def test_partitions_change_no_total(city_file, monkeypatch):
    monkeypatch.setattr(totals, "MOST_PEOPLE", 3)
    log = apphabit.read(city_file)
    split = replace(log, partitions=[part.lazy() for part in log.launches.partition_by("user")])
    whole, pieced = (totals.total(each, described(log)) for each in (log, split))
    for name, table in vars(whole).items():
        assert_frame_equal(table, getattr(pieced, name), check_row_order=False)
    assert set(whole.people["user"]) == {user for user, _ in Counter(log.launches["user"]).most_common(3)}


def test_a_weekday_that_comes_twice_is_no_busier():
    log = apphabit.read(launches(["com.whatsapp"] * 8, minutes=24 * 60))
    rhythm = usage.rhythm(totals.total(log, described(log)))
    assert rhythm["grid"] == [[float(hour == 8) for hour in range(24)]] * 7


def test_a_long_log_is_drawn_in_weeks():
    log = apphabit.read(launches(["com.whatsapp"] * 140, minutes=24 * 60))
    days = usage.days(totals.total(log, described(log)))
    assert (days["width"], days["starts"][1]) == (7, date(2025, 3, 10))
    assert [sum(stack) for stack in days["launches"]["stacks"]] == [1] * 20


def test_places_that_the_log_names_are_counted(tmp_path):
    log = launches(["com.whatsapp"] * 60 + ["com.spotify.music"] * 30, place=["Home"] * 60 + ["Work"] * 30)
    expected = "67% of launches happen at home, and Entertainment takes 3.0 times its usual share at work."
    assert expected in words(report(log, tmp_path))


def test_it_agrees_with_evaluate_classify_and_patterns(city, city_file):
    log = apphabit.read(city_file)
    scores = apphabit.evaluate(log).scores
    assert_frame_equal(city.evaluation.scores, scores)
    assert_frame_equal(city.apps, apphabit.classify(log, encoder=False))
    assert f"names the next app {scores['acc@1'][0]:.0%} of the time" in words(city)
    pattern = apphabit.patterns(log).row(0, named=True)
    name = city.apps.filter(app=pattern["app"])["name"].item()
    assert f"pattern is {name} {context(pattern['context'])}." in words(city)


def test_preloading_counts_the_guesses_at_or_above_each_threshold(city):
    steps = [(5, 50, 5, 2.5), (49, 30, 10, 14.7), (50, 15, 9, 7.5), (99, 5, 5, 5.0)]
    confidence = pl.DataFrame(steps, ["step", "cases", "hits", "confidence"], orient="row")
    evaluation = replace(
        city.evaluation,
        scores=city.evaluation.scores.with_columns(cases=100),
        confidence=confidence.with_columns(method=pl.lit("habit")),
    )
    chart = habits.predictability(evaluation)
    outcomes = [(round(100 * row["hits"]), round(100 * row["wasted"])) for row in chart["preloading"]]
    assert outcomes == [(29, 71), *[(24, 26)] * 4, (14, 6), *[(5, 0)] * 4]
    assert chart["even"]["threshold"] == 0.5
    assert chart["calibration"][2] == {"cases": 15, "said": 0.5, "right": 0.6}


@given(st.floats(1e-6, 1e9))
def test_ticks_are_few_and_reach_the_top(most):
    ticks = usage.ticks(most)
    assert 2 <= len(ticks) <= 4
    assert ticks[-2] < most <= ticks[-1] * (1 + 1e-12)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (percent(0.001), "<1%"),
        (percent(0.999), ">99%"),
        (percent(0.0001, 1), "<0.1%"),
        (percent(1), "100%"),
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
    replayed = habits.replayed_days(apphabit.fit(log, "sta"), log)
    assert {moment.at.date() for moment in replayed["ana"]} == {date(2025, 3, day)}
