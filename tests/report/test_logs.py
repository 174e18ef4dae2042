"""Logs that are thin, large or private, and the files that a report makes of them."""

import os
import stat
from dataclasses import replace

import polars as pl
import pytest

import apphabit
from apphabit.report import apps, days, downloads, habits, people
from tests.report.support import launches, report, words

TEN_APPS = [f"com.example.app{number}" for number in range(10)]
THIN = {
    "one launch": (launches(["com.whatsapp"]), "You opened 1 app 1 time in 1 day"),
    "one app": (launches(["com.whatsapp"] * 150), "A map takes at least"),
    "one moment": (pl.concat(launches(["a"], user=f"u{number}") for number in range(120)), "120 people"),
    "no history": (pl.concat(launches([f"a{n}"], user=f"u{n}") for n in range(100)), "Nobody has enough launches"),
    "no minutes": (launches(TEN_APPS * 11, duration=0.0), "You opened 10 apps"),
    "years apart": (launches(TEN_APPS, minutes=-500_000), "Each column is the mean of 35 days"),
    "zones": (
        launches([*TEN_APPS[:2]] * 60, utc_offset=[14 * 3600] * 60 + [-11 * 3600] * 60),
        "at UTC−11:00 and UTC+14:00",
    ),
}


@pytest.mark.parametrize(("log", "expected"), THIN.values(), ids=THIN)
def test_thin_logs(chromium, tmp_path, log, expected):
    written = report(log, tmp_path)
    assert expected in words(written)
    assert not {"nan", "nan%", "None", "inf"} & set(words(written).split())
    assert chromium.open(written.files[0], 320).misplaced() == []


def test_dropped_rows_are_counted_and_folders_stay_unnamed(tmp_path):
    (tmp_path / "log.csv").write_text("user,time,app\n" + "ana,2025-03-03 08:00,a\n" * 3 + "ana,soon,b\n")
    written = report(tmp_path / "log.csv", tmp_path)
    for expected in (
        "4 rows were read, and 1 became a launch.",
        "50.0% 2",
        "Dropped: unreadable time 25.0% 1",
        "log.csv 4 rows",
    ):
        assert expected in words(written)
    assert tmp_path.name not in written.files[0].read_text("utf-8")


@pytest.mark.parametrize("position", [{"latitude": 52.51627, "longitude": 13.37769}, {"place": "52.51627 13.37769"}])
def test_no_coordinates_and_no_window_titles(tmp_path, position):
    written = report(launches(TEN_APPS * 11, title="Letter to my doctor", **position), tmp_path)
    assert "of launches happen at" in words(written)
    assert not [secret for secret in ("52.516", "13.377", "doctor") if secret in written.files[0].read_text("utf-8")]


def test_many_apps_with_costly_names_stay_under_the_limit(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 50)
    names = [f"{number}{'<&' * 60}" for number in range(3000)]
    written = report(launches([names[-1], *names], minutes=1), tmp_path)
    page, beside = written.files
    assert page.stat().st_size < apps.TABLE_BYTES + 600_000
    assert set(pl.read_csv(beside)["app"]) == set(names)
    assert chromium.open(page).each("#every tbody th")[0].startswith("2999<&")
    assert chromium.each("#apps a", "it.getAttribute('href')") == [beside.name]


def test_of_too_many_people_the_page_holds_those_with_the_least_data(tmp_path, monkeypatch):
    monkeypatch.setattr(people, "MOST_PEOPLE", 1)
    written = report(pl.concat([launches(TEN_APPS, minutes=600), launches(TEN_APPS[:1], user="bo")]), tmp_path)
    assert "bo 3 Mar 2025" in words(written)
    assert "ana 3 Mar 2025" not in words(written)
    assert pl.read_csv(written.files[1]).select("user", "valid_days").rows() == [("bo", 0), ("ana", 3)]


def test_the_table_of_people_has_those_with_only_events_and_those_that_only_the_roster_lists(chromium, tmp_path):
    log = launches(TEN_APPS, minutes=600)
    events = pl.concat([log.select(user=pl.lit("ios"), time="time", event=pl.lit(name)) for name in ("unlock", "home")])
    roster = tmp_path / "roster.csv"
    roster.write_text("participant,start,end\nana,2025-03-01,2025-04-01\nios,,\nlost,2025-03-05,2025-04-01\n")
    page = chromium.open(report(log, tmp_path, reading={"events": events, "roster": roster}).files[0])
    assert page.each("#everyone tbody th") == ["lost", "ios", "ana"]
    assert page.each("#everyone td")[:5] == ["5 Mar 2025", "7 Mar 2025", "0", "3", "–"]


def test_a_long_timeline_keeps_its_latest_whole_days(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr(days, "TIMELINE_USES", 4)
    page = chromium.open(report(launches(TEN_APPS, minutes=600), tmp_path).files[0])
    assert "holds the days from 6 March 2025 on" in page.text("#timeline")
    assert page.each("#hours i", "it.ariaLabel") == ["06:00 com.example.app7", "16:00 com.example.app8"]


def test_a_large_table_lies_beside_the_page_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "EMBEDDED_BYTES", 10)
    log = launches(TEN_APPS)
    written = report(log, tmp_path, csv=tmp_path / "daily.parquet")
    _, asked, beside = written.files
    assert beside.name in words(written)
    assert pl.read_csv(beside)["launches"].sum() == pl.read_parquet(asked)["launches"].sum() == 10
    assert os.name == "nt" or {stat.S_IMODE(file.stat().st_mode) for file in written.files} == {0o600}
    assert report(log, tmp_path).files[1] == beside
    beside.write_text("my edits")
    assert report(log, tmp_path).files[1] != beside
    assert beside.read_text() == "my edits"


def test_the_models_see_a_sample_of_whole_people(city_log, tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 1100)
    log = replace(city_log, event_partitions=())
    persons = log.launches.partition_by("user")
    written = report(replace(log, partitions=[pl.concat(part).lazy() for part in (persons[:4], persons[4:])]), tmp_path)
    chosen = min((persons[start::3] for start in range(3)), key=lambda some: abs(sum(map(len, some)) - len(log) / 3))
    assert written.model.users == [person["user"][0] for person in chosen]
    assert f"a sample: {sum(map(len, chosen)):,} launches of {len(chosen)} people" in words(written)
    assert f"{len(log):,} became launches" in words(written)


def test_one_persons_long_log_is_cut_to_its_end(monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 4)
    kept = habits.sample(apphabit.read([launches(["a"], user="al"), launches(TEN_APPS)]), 11, 2).launches
    assert kept["app"].to_list() == TEN_APPS[-4:]


@pytest.mark.parametrize("zone", ["+02:00", "europe/berlin", "W. Europe Standard Time"])
def test_every_zone_that_reading_takes(tmp_path, zone):
    assert "3 rows were read" in words(report(launches(["a", "b", "c"]), tmp_path, reading={"timezone": zone}))
