"""Logs that are thin, large or private, and the files that a report makes of them."""

import os
import stat
from dataclasses import replace

import polars as pl
import pytest

import apphabit
from apphabit.report import apps, downloads, habits
from tests.report.support import launches, report, spilling, words

TEN_APPS = [f"com.example.app{number}" for number in range(10)]
THIN = {
    "one launch": (launches(["com.whatsapp"]), "One person opened 1 app 1 time in 1 day"),
    "one app": (launches(["com.whatsapp"] * 150), "A map takes at least"),
    "one moment": (pl.concat(launches(["a"], user=f"u{number}") for number in range(120)), "120 people"),
    "no history": (pl.concat(launches([f"a{n}"], user=f"u{n}") for n in range(100)), "Nobody has enough launches"),
    "no minutes": (launches(TEN_APPS * 11, duration=0.0), "minutes are left out"),
    "years apart": (launches(TEN_APPS, minutes=-500_000), "Each column is the mean of 35 days"),
    "zones": (launches([*TEN_APPS[:2]] * 60, utc_offset=[14 * 3600] * 60 + [-11 * 3600] * 60), "The surest guess is"),
}


@pytest.mark.parametrize(("log", "expected"), THIN.values(), ids=THIN)
def test_thin_logs(visit, tmp_path, log, expected):
    written = report(log, tmp_path)
    assert expected in words(written)
    assert not {"nan", "nan%", "None", "inf"} & set(words(written).split())
    assert spilling(visit(written.files[0], 390)) == []


def test_a_section_with_no_data_is_one_sentence(visit, tmp_path):
    page = visit(report(launches(TEN_APPS[:3]), tmp_path).files[0])
    for section in ("places", "predictability", "suggestions", "patterns", "map"):
        text = page.inner_text(f"#{section} .body")
        assert text.endswith("left out.")
        assert text.count(".") == 1


def test_dropped_rows_are_counted_and_folders_stay_unnamed(tmp_path):
    (tmp_path / "log.csv").write_text("user,time,app\n" + "ana,2025-03-03 08:00,a\n" * 3 + "ana,soon,b\n")
    written = report(tmp_path / "log.csv", tmp_path)
    for expected in ("4 rows were read, and 3 were dropped.", "50.0% 2", "Unreadable time 25.0% 1", "log.csv 4 rows"):
        assert expected in words(written)
    assert tmp_path.name not in written.files[0].read_text("utf-8")


@pytest.mark.parametrize("position", [{"latitude": 52.51627, "longitude": 13.37769}, {"place": "52.51627 13.37769"}])
def test_no_coordinates_and_no_window_titles(tmp_path, position):
    written = report(launches(TEN_APPS * 11, title="Letter to my doctor", **position), tmp_path)
    assert "of launches happen at" in words(written)
    assert not [secret for secret in ("52.516", "13.377", "doctor") if secret in written.files[0].read_text("utf-8")]


def test_one_persons_page_tells_nothing_of_the_others(tmp_path):
    launches(["com.whatsapp"] * 3).write_csv(tmp_path / "ana.csv")
    launches(["com.secret.app"] * 2, user="secret").write_csv(tmp_path / "secret.csv")
    labels = {"com.secret.app": "Social/Dating"}
    written = report(tmp_path / "*.csv", tmp_path, user="ana", labels=labels, csv=tmp_path / "daily.tsv")
    assert "the 3 launches of one person in a larger log" in words(written)
    assert not [file for file in written.files if "secret" in file.read_text("utf-8")]
    with pytest.raises(apphabit.ApphabitError, match=r"no person 'anna'.*'ana'"):
        report(tmp_path / "*.csv", tmp_path, user="anna")


def test_many_apps_with_costly_names_stay_under_the_limit(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 50)
    names = [f"{number}{'<&' * 60}" for number in range(3000)]
    written = report(launches([names[-1], *names], minutes=1), tmp_path)
    page, beside = written.files
    assert page.stat().st_size < apps.TABLE_BYTES + 400_000
    assert set(pl.read_csv(beside)["app"]) == set(names)
    opened = visit(page)
    assert opened.locator("#every tbody th").first.inner_text().startswith("2999<&")
    assert opened.get_by_text("Download all 3,000 apps").get_attribute("href") == beside.name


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


def test_the_models_see_a_sample_of_whole_people(city_file, tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 1100)
    log = apphabit.read(city_file)
    people = log.launches.partition_by("user")
    written = report(replace(log, partitions=[pl.concat(part).lazy() for part in (people[:4], people[4:])]), tmp_path)
    chosen = min((people[start::3] for start in range(3)), key=lambda some: abs(sum(map(len, some)) - len(log) / 3))
    assert written.model.users == [person["user"][0] for person in chosen]
    assert f"a sample: {sum(map(len, chosen)):,} launches of {len(chosen)} people" in words(written)
    assert f"{len(log):,} times" in words(written)


def test_one_persons_long_log_is_cut_to_its_end(monkeypatch):
    monkeypatch.setattr(habits, "SAMPLE_LAUNCHES", 4)
    kept = habits.sample(apphabit.read([launches(["a"], user="al"), launches(TEN_APPS)]), 11, 2).launches
    assert kept["app"].to_list() == TEN_APPS[-4:]
