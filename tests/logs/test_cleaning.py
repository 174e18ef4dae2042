import gc
import operator
import subprocess
import sys
from datetime import datetime, timedelta
from itertools import chain, pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from apphabit import clock
from apphabit.errors import ApphabitError
from apphabit.logs import partitions, rules
from apphabit.logs.filters import filter_apps
from apphabit.logs.log import LAUNCHES, as_launches
from apphabit.reading.pipeline import read
from apphabit.tabular.grids import typed

START = datetime(2025, 3, 14, 8)
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["ana", "bo", "Ä", "007"]),
        st.sampled_from([-(10**9), 0, 30, 60, 61, 90, 121, 150, 500]).map(lambda at: START + timedelta(seconds=at)),
        st.sampled_from(["b", "a", "com.android.systemui"]),
        st.sampled_from([None, "home", "work"]),
    ),
    max_size=40,
)


def is_noise(app):
    return rules.Noise().role(app) not in (None, rules.APP)


def launches(rows, columns=("user", "time", "app", "place")):
    given = pl.DataFrame(rows, {name: LAUNCHES[name] for name in columns}, orient="row")
    return as_launches(given).drop("end", "implausible")


def oldest_first(rows):
    falls, rises = (sum(test(a[1], b[1]) for a, b in pairwise(rows)) for test in (operator.gt, operator.lt))
    return rows[::-1] if falls and falls >= 10 * rises else rows


def one_at_a_time(rows):
    """The rules as `rules` words them."""
    kept, passed, places = [], [], {}
    rows = [row for row in rows if clock.EARLIEST <= row[1] <= clock.latest()]
    people = [[row for row in rows if row[0] == user] for user in {row[0] for row in rows}]
    for user, time, app, place in sorted(chain(*map(oldest_first, people)), key=lambda row: row[:2]):
        if is_noise(app):
            continue
        if (place and places.setdefault((user, time), place) != place) or (user, time, app) in passed:
            continue
        same = passed and passed[-1][::2] == (user, app)
        if not (same and (time - passed[-1][1]).total_seconds() <= rules.REPEAT_SECONDS):
            kept.append((user, time, app))
        passed.append((user, time, app))
    return kept


@settings(max_examples=150)
@given(ROWS)
def test_cleaning_follows_the_stated_rules(rows):
    rows = [*rows, ("zed", START, "a", None)]
    log = read(launches(rows))
    assert log.launches.select("user", "time", "app").rows() == one_at_a_time(rows)
    assert len(log) + sum(log.tally.dropped.values()) == len(rows)
    assert_frame_equal(read([launches(rows), launches(rows)]).launches, log.launches)


def hourly(user, start, count):
    return [(user, start + timedelta(hours=at), "ab"[at % 2], None) for at in range(count)]


@pytest.mark.parametrize(
    ("usual", "days_away", "others", "dropped"),
    [
        (10, -3000, 1, 1),
        (500, -400, 50, 50),
        (10, 367, 1, 0),  # a person who comes back
        (9, -3000, 1, 0),  # too few to tell which clock is right
        (600, -400, 51, 0),  # an earlier wave of a study
        (100, -360, 1, 0),
    ],
)
def test_a_few_launches_far_from_the_rest_are_strays(usual, days_away, others, dropped, caplog):
    far = hourly("ana", START + timedelta(days_away), others)
    rows = [*hourly("ana", START, usual), *far, *far, *hourly("bo", datetime(2010, 1, 1), 1)]
    log = read(launches(rows))
    assert len(log) == usual + others + 1 - dropped
    assert log.tally.dropped.get("stray date", 0) == dropped
    assert ("over a year" in caplog.text) == bool(dropped)
    assert len(read(log.launches)) == len(log)
    assert len(read(launches(rows), clean=False)) == len(rows)


@given(ROWS, st.integers(1, 9))
def test_partitions_hold_whole_people_and_change_nothing(rows, size):
    table = launches([*rows, ("zed", START, "a", None)])
    whole = read(table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typed, "BATCH_ROWS", 7)
        patch.setattr(partitions, "MEMORY_ROWS", size)
        patch.setattr(partitions, "PARTITION_ROWS", size)
        patch.setattr(partitions, "_MARKS_A_PARTITION", 3)
        split = read(table)
    assert_frame_equal(split.launches, whole.launches)
    assert split.tally == whole.tally
    assert sum(part["user"].n_unique() for part in split.parts("user")) == whole.launches["user"].n_unique()


def test_scratch_files_have_no_name_and_outlive_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(partitions, "MEMORY_ROWS", 2)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2)
    queries = read(pl.DataFrame({"user": list("abcdef"), "time": START, "app": "a"})).partitions
    assert [query.collect().height for query in queries] == [2, 2, 2]
    assert not list(tmp_path.iterdir())


def test_on_windows_a_large_log_lies_in_files_that_vanish_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(partitions, "_SCANS_OPEN_FILES", False)
    monkeypatch.setattr(partitions, "MEMORY_ROWS", 2)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2)
    query = read(pl.DataFrame({"user": list("fedcba"), "time": START, "app": "a"})).scan().select("user")
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 3
    assert query.collect()["user"].to_list() == list("abcdef")
    del query
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_durations_add_up_and_unknown_ones_stay_empty():
    uses = [
        (0, "a", 5),
        (0, "a", 10),
        (20, "System UI", 7),
        (50, "a", 20),
        (100, "a", None),
        (110, "b", None),
        (120, "b", None),
    ]
    rows = launches(
        [("u", START + timedelta(seconds=at), *rest) for at, *rest in uses], ("user", "time", "app", "duration")
    )
    cleaned = read(rows)
    assert cleaned.launches.select("app", "duration").rows() == [("a", 30), ("b", None)]
    assert cleaned.tally.dropped == {"noise": 1, "duplicate": 1, "repeat": 3}


def test_no_clean_only_sorts():
    rows = [
        ("u", START - timedelta(1), "y", None),
        ("u", START, "z", "p"),
        ("u", START, "z", "q"),
        ("u", START, "android", None),
        ("u", datetime(1970, 1, 1), "a", None),
    ]
    assert_frame_equal(read(launches(rows), clean=False).launches, as_launches(launches([rows[4], *rows[:4]])))


def test_noise_spares_real_apps_and_can_be_edited(tmp_path):
    real = ["com.android.settings", "com.google.android.youtube", "net.kdt.pojavlaunch", "com.games.rocket.launcher"]
    real += ["com.piano.keyboard", "Epic Games Launcher", "Home", "Screen Recorder", "androidx.demo"]
    assert not any(map(is_noise, real))
    assert all(map(is_noise, ["com.android.launcher3", "GBOARD", "Screen off (locked)", "com.miui.home"]))
    (tmp_path / "noise.txt").write_text("# ours\norg.study.*\n!com.miui.home\n")
    table = pl.DataFrame({"time": START, "app": ["org.study.logger", "com.miui.home", "android", "mail"]})
    assert read(table, noise=tmp_path / "noise.txt").launches["app"].to_list() == ["com.miui.home", "mail"]


def test_the_rules_load_no_large_library():
    code = "import sys, apphabit.logs.rules; sys.exit(bool({'polars', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_papers_app_filters():
    rows = [("u", START + timedelta(minutes=10 * at), "chat", f"p{at % 3}") for at in range(20)]
    rows += [("u", START + timedelta(minutes=10 * at + 2), "home only", "p0") for at in range(20)]
    rows += [("u", START + timedelta(minutes=10 * at + 4), "rare", "p1") for at in range(4)]
    log = read(launches(rows))
    filtered = filter_apps(log)
    assert set(filtered.launches["app"]) == {"home only"}
    assert filtered.tally.dropped == {"rare app": 4, "app used everywhere": 20}
    assert len(log) == log.tally.kept == 44
    assert len(read(launches(rows), min_app_launches=5)) == 40
    assert len(read(launches(rows), max_app_spread=0.9)) == 24


def visits(*points, start=START):
    times = [start + timedelta(hours=at) for at in range(len(points))]
    return pl.DataFrame(points, ["lat", "lon"], orient="row").with_columns(time=pl.Series(times), app=pl.lit("a"))


def test_cells_get_labels_that_hold_nothing_of_the_position():
    points = [(52.5201, 13.4049), (52.5249, 13.4001), (52.5251, 13.4001), (0.0, 0.0), (95.0, 13.0)]
    first, same, other, *no_fix = read(visits(*points)).launches["place"]
    assert first == same != other
    assert no_fix == [None, None]
    assert read(visits(points[0])).launches["place"][0] == first
    assert read(visits((-33.9, 151.2))).launches["place"][0] == first


def test_the_nearest_tower_is_nearest_on_the_globe():
    towers = pl.DataFrame({"tower_id": ["01", "02", "03"], "lat": [70.0, 70.06, 0.0], "lng": [20.1, 20.0, 179.99]})
    log = read(visits((70.0, 20.0), (0.0, -179.99), (40.0, 0.0), (0.0, 0.0)), towers=towers)
    assert log.launches["place"].to_list() == ["01", "03", None, None]
    with pytest.raises(ApphabitError, match="line 1"):
        read(visits((1.0, 1.0)), towers=towers.with_columns(lat=pl.lit("north")))
