"""One person's page and tables tell nothing of anybody else."""

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.report.support import START, launches, report, words

APPS = ["com.whatsapp", "org.example.diary", "org.example.rare", "com.miui.home"]
ROW = st.fixed_dictionaries(
    {
        "minute": st.integers(0, 5000),
        "app": st.sampled_from(APPS),
        "place": st.sampled_from([None, "c1", "c2"]),
        "duration": st.sampled_from([None, 30, 900, 200_000]),
        "described": st.booleans(),
        "event": st.sampled_from(["unlock", "screen_off", "notification", "own"]),
    }
)


def written(rows, folder):
    """Ana's page and tables. Each person has their own words for apps, places and events."""
    folder.mkdir()
    time = (START + pl.duration(minutes="minute")).alias("time")
    said = {
        name: pl.when("described").then(pl.format("{} says " + name, "user")) for name in ("app_name", "place_label")
    }
    rows.select("user", time, "app", "place", "duration", **said).write_csv(folder / "log.csv")
    event = pl.when(pl.col("event") == "own").then(pl.format("{} did", "user")).otherwise("event")
    rows.select("user", time, "app", event=event).write_csv(folder / "events.csv")
    labels = {"org.example.diary": "Diary", "org.example.rare": "Rare"}
    options = {"labels": labels, "csv": folder / "daily.csv", "reading": {"events": folder / "events.csv"}}
    result = report(folder / "log.csv", folder, user="ana", **options)
    return [file.read_bytes() for file in result.files], result.apps.rows()


@settings(max_examples=8, phases=[Phase.generate])
@given(own=st.lists(ROW, max_size=6), others=st.lists(ROW, min_size=3, max_size=9))
def test_deleting_the_others_rows_changes_nothing(tmp_path_factory, own, others):
    first = {"minute": 7, "app": APPS[1], "place": "c1", "duration": 60, "described": False, "event": "unlock"}
    rows = [row | {"user": ("al", "zed")[at % 2]} for at, row in enumerate(others)]
    rows = pl.DataFrame(rows + [row | {"user": "ana"} for row in [first, *own]], schema_overrides={"place": pl.String})
    folder = tmp_path_factory.mktemp("rows")
    assert written(rows, folder / "all") == written(rows.filter(user="ana"), folder / "own")


def test_the_models_learn_nothing_from_the_others(city_log, person, tmp_path):
    (user,) = person.days
    pages = []
    for rows in (pl.lit(True), pl.col("user") == user):
        log = city_log.where(rows).where_events(rows)
        result = report(log.launches, tmp_path, user=user, reading={"events": log.events})
        pages.append(result.files[0].read_text("utf-8"))
    assert result.model is not None
    assert pages[0] == pages[1]


def test_a_category_that_only_others_have_stays_off_the_page(tmp_path):
    log = pl.concat([launches(["org.diary", "org.dating.lite"]), launches(["org.dating.app"], user="bo")])
    labels = {"org.diary": "Writing", "org.dating.app": "Secret dating"}
    result = report(log, tmp_path, user="ana", labels=labels, csv=tmp_path / "daily.csv")
    assert not [file for file in result.files if "Secret" in file.read_text("utf-8")]
    assert "Secret" not in result.apps.write_json()
    assert dict(result.apps.select("app", "category").rows()) == {
        "org.diary": "Writing",
        "org.dating.lite": "No category",
    }
    listed = report(log, tmp_path, user="ana", labels=labels, taxonomy=["Writing", "Secret dating"])
    assert "Secret dating" in words(listed)


@pytest.mark.parametrize("logs", [["study"], ["study/u13.csv", "study/u15.csv"]])
def test_a_file_for_each_person(run, tmp_path, monkeypatch, logs):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    launches(["com.whatsapp"] * 3).drop("user").write_csv("study/u13.csv")
    launches(["com.secret.app"] * 2).drop("user").write_csv("study/u15.csv")
    run("report", *logs, "--user", "u13", "-o", "page.html", "--no-encoder")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "App habits of u13" in page
    assert "3 rows were read" in page
    assert "u15" not in page.replace(page[page.index("base64,") :].split('"')[0], "")
    assert "secret" not in page


def test_a_page_from_one_participants_own_file_does_not_list_the_studys_labels(tmp_path):
    pl.DataFrame({"time": [START], "app": "com.whatsapp"}).write_csv(tmp_path / "ana.csv")
    labels = {"com.whatsapp": "Social", "org.example.rare": "Social", "org.example.diary": "Tools"}
    assert "org.example" not in report(tmp_path / "ana.csv", tmp_path, labels=labels).files[0].read_text("utf-8")


def test_nor_does_it_name_the_categories_that_only_others_have(tmp_path):
    labels = {"org.diary": "Writing", "org.dating.app": "Secret dating"}
    result = report(launches(["org.diary", "org.dating.lite"]), tmp_path, labels=labels)
    assert "Secret" not in result.files[0].read_text("utf-8")


@pytest.mark.parametrize("by_file", [False, True])
def test_a_roster_does_not_bring_in_the_others_dropped_rows(tmp_path, by_file):
    roster = pl.DataFrame({"participant": ["ana", "bo"], "device": ["d1", "d2"], "end": "2025-03-03"})
    steps = ["ACTIVITY_RESUMED", "ACTIVITY_PAUSED", "STANDBY_BUCKET_CHANGED"] * 12
    pages = []
    for devices in (["d1"], ["d1", "d2", "unlisted"]):
        (folder := tmp_path / str(len(devices))).mkdir()
        for device in devices:
            rows = launches([None] + ["org.diary"] * 35, user=device, event=steps)
            (rows.drop("user") if by_file else rows).write_csv(folder / f"{device}.csv")
        reading = {"roster": roster, "user_from": "file" if by_file else None}
        pages.append(words(report(folder, tmp_path, user="ana", reading=reading)))
    assert "36 rows were read" in pages[0]
    assert pages[0] == pages[1]


def test_the_command_on_the_page_names_nobody_elses_events(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.concat(launches(["org.diary"], user=user) for user in ("ana", "bo_x")).write_csv("log.csv")
    for user in ("ana", "bo_x"):
        launches([None], user=user, event="unlock").write_csv(f"{user}.csv")
    run(
        "report", "log.csv", "--events", "ana.csv", "--events=bo_x.csv", "--user", "ana", "-o", "p.html", "--no-encoder"
    )
    page = (tmp_path / "p.html").read_text("utf-8")
    assert "bo_x" not in page
    assert "apphabit report log.csv --events EVENTS... --user ana" in page
