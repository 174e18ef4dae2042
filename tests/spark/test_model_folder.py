"""A model folder on one machine. Nothing here needs Spark."""

import json
import pickle
import stat
import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import apphabit
from apphabit import ApphabitError
from apphabit.prediction import partitioned

LATER = datetime(2025, 4, 1, 9)
SECRETS = ("zebediah", "org.secret.diary", "the-clinic")


@pytest.fixture(scope="module")
def launches():
    user, app, place = SECRETS
    times = [datetime(2025, 3, 4) + timedelta(hours=hour) for hour in range(20)]
    own = pl.DataFrame({"time": times}).with_columns(user=pl.lit(user), app=pl.lit(app), place=pl.lit(place))
    return pl.concat([apphabit.simulate(users=9, days=3).launches, own], how="diagonal")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(partitioned, "_PART_BYTES", 20_000)


@pytest.fixture
def folder(launches, tmp_path):
    apphabit.fit(launches, "pretrained").save(f"{tmp_path}/model/")
    return tmp_path / "model"


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def answers(model):
    return model.predict_many(pl.DataFrame({"user": [*sorted(model.users), "stranger"], "time": LATER}))


def test_a_folder_answers_as_the_model_does_and_turns_back_into_one_file(launches, folder, tmp_path):
    loaded = apphabit.load(folder)
    assert len(list((folder / "people").iterdir())) > 1
    loaded.save(tmp_path / "one.apphabit")
    loaded.save(f"{tmp_path}/copy/")
    expected = answers(apphabit.fit(launches, "pretrained"))
    for path in (folder, tmp_path / "one.apphabit", tmp_path / "copy"):
        assert_frame_equal(answers(apphabit.load(path)), expected, check_exact=True)


def test_only_the_owner_can_read_a_folder(folder):
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.rglob("*")]} == {0}


def test_a_query_reads_one_part(folder, run):
    parts = apphabit.load(folder).states.parts
    own = parts[partitioned.part_of("u1", len(parts))].file
    for file in (folder / "people").iterdir():
        if file.name != own:
            file.unlink()
    assert len(json.loads(run("predict", folder, "--user", "u1", "--json").stdout)["suggestions"]) == 5
    with pytest.raises(ApphabitError, match="missing or damaged"):
        answers(apphabit.load(folder))


def test_observed_launches_are_saved_and_reach_another_process(folder):
    model = apphabit.load(folder)
    for day in range(2):
        model.observe(f"new{day}", "org.new", LATER)
        assert pickle.loads(pickle.dumps(model)).users == model.users
        model.save(folder)
    assert apphabit.load(folder).summary == model.summary
    assert {"new0", "new1", "u1"} < set(apphabit.load(folder).users)


@pytest.mark.parametrize("method", ["pretrained", "cap"])
def test_forgetting_leaves_no_trace_and_rewrites_one_part(launches, tmp_path, run, method):
    whole, folder = apphabit.fit(launches, method, **({"samples": 10_000} if method == "cap" else {})), tmp_path / "m"
    whole.save(f"{folder}/")

    def traces():
        people = b"".join(b"".join(pl.read_parquet(file)["user"].cast(pl.Binary)) for file in folder.glob("people/*"))
        return [word for word in SECRETS if word.encode() in people + b"".join(files_in(folder).values())]

    before = set(files_in(folder))
    assert len(traces()) >= 2
    run("forget", folder, "--user", SECRETS[0])
    assert traces() == []
    assert len(before - set(files_in(folder))) == 1
    whole.forget(SECRETS[0])
    assert_frame_equal(answers(apphabit.load(folder)), answers(whole), check_exact=True)


def test_a_failed_save_changes_nothing(folder, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model, before = apphabit.load(folder), files_in(tmp_path)
    model.forget("u1")
    monkeypatch.setattr(partitioned.storage, "save", interrupt)
    for path in (folder, f"{tmp_path}/new/"):
        with pytest.raises(KeyboardInterrupt):
            model.save(path)
    assert files_in(tmp_path) == before
    assert list(tmp_path.iterdir()) == [folder]


def test_a_stale_copy_cannot_bring_back_someone_forgotten(folder, run):
    stale = apphabit.load(folder)
    run("forget", folder, "--user", SECRETS[0])
    with pytest.raises(ApphabitError, match="open it again"):
        stale.save(folder)
    assert len(apphabit.load(folder).users) == 9


def test_other_files_are_never_replaced(folder, tmp_path):
    model = apphabit.load(folder)
    (folder / "people" / "notes.txt").write_text("mine")
    model.save(folder)
    assert (folder / "people" / "notes.txt").read_text() == "mine"
    with pytest.raises(ApphabitError, match="something else"):
        model.save(f"{tmp_path}/")


def test_a_newer_version_is_refused(folder):
    with zipfile.ZipFile(folder / partitioned.HEAD, "w") as archive:
        archive.writestr("apphabit.json", json.dumps({"format_version": 99}))
    with pytest.raises(ApphabitError, match="newer apphabit"):
        apphabit.load(folder)
