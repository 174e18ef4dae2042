import json
from functools import cache
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest

import apphabit
from apphabit import ApphabitError
from apphabit.embedding.export import write_vectors
from apphabit.embedding.settings import KINDS, EmbeddingSettings
from apphabit.embedding.space import Space
from apphabit.embedding.training import embed
from apphabit.logs.simulation import City, Settings
from apphabit.logs.writing import write_log
from tests.embedding.helpers import log_of, town, types_of

CITY = {"users": 100, "seed": 5}


@cache
def city():
    log = apphabit.simulate(**CITY)
    return embed(log, log.apps)


@cache
def tiny():
    names = ["com.Slack", "a b", "a%20b", "tab\tand\nline", "微信　x", "=1+1"]
    log = log_of([("ana", f"0{hour}:15", name, f"cell {hour % 2}") for hour, name in enumerate(names)])
    space = embed(log, types_of(("com.Slack", "Work/Chat")), EmbeddingSettings(dim=3, samples=1000))
    places = pl.DataFrame({"place": ["cell 0", "cell 1", "unseen"], "label": ["Park", "Park", "Zoo"]})
    return space.labelled(pl.DataFrame({"app": ["com.Slack"], "name": ["Slack"]}), places)


def nearest(kind, name, among, k):
    return city().similar(kind, name, k).filter(kind=among)


def test_planted_places_come_back():
    bound = City(Settings(**CITY)).bound_apps.filter(pl.col("label") != "residential")
    right = [(nearest("app", app, "place", 3)["label"] == label).mean() for app, label in bound["app", "label"].rows()]
    assert np.mean(right) > 0.85


def test_planted_times_come_back():
    assert all(not "03:00" < time < "21:00" for time in nearest("app", "com.amazon.kindle", "time", 5)["name"])
    assert all("05:00" <= time < "10:00" for time in nearest("app", "com.accuweather.android", "time", 5)["name"])
    assert "com.amazon.kindle" in nearest("time", "23:15", "app", 5)["name"]
    assert "com.accuweather.android" in nearest("time", "07:15", "app", 5)["name"]


def test_planted_groups_of_apps_come_back():
    assert "com.microsoft.teams" in nearest("app", "com.Slack", "app", 5)["name"]


def test_similar_ranks_each_kind_by_cosine():
    found, asked = tiny().similar("app", "a b", k=4), tiny().directions("app")[tiny().rows("app", ["a b"])[0]]
    for kind in KINDS:
        cosines = zip(tiny().directions(kind) @ asked, tiny().names[kind], strict=True)
        expected = [name for _, name in sorted(cosines, reverse=True) if name != "a b"][:4]
        assert found.filter(kind=kind)["rank", "name"].rows() == list(enumerate(expected, 1))


@pytest.mark.parametrize(
    ("kind", "typed", "meant"),
    [
        ("app", "COM.SLACK", "com.Slack"),
        ("app", " slack", "com.Slack"),
        ("category", "chat", "Work/Chat"),
        ("time", "1:19", "01:10"),
        ("time", "12:10 AM", "00:10"),
        ("time", "05:15:59", "05:10"),
    ],
)
def test_a_node_is_found_as_people_type_it(kind, typed, meant):
    assert tiny().find(kind, typed) == meant


@pytest.mark.parametrize(
    ("kind", "typed", "message"),
    [
        ("app", "com.Slakc", "such as 'com.Slack'"),
        ("place", "park", "fits 2 nodes"),
        ("time", "24:00", "not a time of day"),
        ("time", "noon", "not a time of day"),
        ("time", "1pm", "no vector for the time '13:00'"),
        ("weather", "rain", "no kind of node"),
        ("app", 7, "no vector for the app '7'"),
    ],
)
def test_a_wrong_node_is_explained(kind, typed, message):
    with pytest.raises(ApphabitError, match=message):
        tiny().similar(kind, typed)


def test_removing_nodes_leaves_the_others_as_they_were():
    left = Space.from_stored(tiny().without("app", ["com.Slack", "unknown"]).without("place", ["cell 0"]).to_stored())
    assert left.table().equals(tiny().table().filter(~pl.col("name").is_in(["com.Slack", "cell 0"])))
    assert not any(trace in json.dumps(left.to_stored().manifest) for trace in ("Slack", "cell 0", "Zoo"))


@pytest.mark.parametrize("role", ["common", "given", "emitted"])
def test_both_formats_hold_every_vector_exactly(role, tmp_path):
    expected = [
        (kind, name, vector.tolist())
        for kind in KINDS
        for name, vector in zip(tiny().names[kind], tiny().vectors(kind, role), strict=True)
    ]
    write_vectors(tiny(), tmp_path / "v.parquet", role)
    assert pl.read_parquet(tmp_path / "v.parquet")["kind", "name", "vector"].rows() == expected
    write_vectors(tiny(), tmp_path / "v.txt", role)
    header, *lines = map(str.split, (tmp_path / "v.txt").read_text("utf-8").splitlines())
    assert header == [str(len(expected)), "3"]
    assert [(*unquote(word).split(":", 1), np.float32(rest).tolist()) for word, *rest in lines] == expected


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    write_log(town(), folder / "log.parquet")
    town().places.write_csv(folder / "places.csv")
    types_of(("com.whatsapp", "Chat"), ("com.whatsapp", "Calls")).write_csv(folder / "apps.csv")
    apphabit.fit(folder / "log.parquet", "cap", apps=folder / "apps.csv", samples=10**5).save(folder / "cap")
    return folder


def test_the_embed_command_matches_the_library(run, files, tmp_path):
    options = ("--apps", files / "apps.csv", "--dim", 6, "--samples", 5000, "--seed", 2)
    run("embed", files / "log.parquet", "-o", tmp_path / "v.parquet", *options)
    space = apphabit.embed(files / "log.parquet", apps=files / "apps.csv", dim=6, samples=5000, seed=2)
    assert pl.read_parquet(tmp_path / "v.parquet").equals(space.table())
    assert {"Chat", "Calls"} <= set(space.names["category"])


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [("log.parquet", [], "also an input"), ("v.xlsx", [], ".parquet"), ("v.txt", ["--dim", 0], "dim must be")],
)
def test_embed_refuses_mistakes(run, files, output, options, message):
    assert message in run("embed", files / "log.parquet", "-o", files / output, *options, status=2).stderr


def test_the_similar_command_labels_places(run, files):
    asked = ("similar", files / "cap", "--time", "20:03", "-k", 2, "--places", files / "places.csv")
    result = json.loads(run(*asked, "--json").stdout)
    assert (result["kind"], result["name"], len(result["nearest"])) == ("time", "20:00", 8)
    labels = dict(town().places.rows())
    for place in [row for row in result["nearest"] if row["kind"] == "place"]:
        assert place["label"] == labels[place["name"]]
        assert place["label"] in run(*asked).stdout


def test_similar_says_what_it_needs(run, files, tmp_path):
    assert "exactly one" in run("similar", files / "cap", status=2).stderr
    apphabit.fit(town(), "sta").save(tmp_path / "sta")
    assert "--method cap" in run("similar", tmp_path / "sta", "--app", "com.whatsapp", status=2).stderr
