"""Files of format version 1, made from simulated data. Never write them again: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import pytest

import apphabit
from apphabit.knowledge.sources.cache import open_cache
from apphabit.knowledge.sources.source import Answer, Query
from tests.service.support import Server

STORED = Path(__file__).with_name("1")
SUGGESTIONS = json.loads((STORED / "suggestions.json").read_text())


@pytest.mark.parametrize("name", SUGGESTIONS)
def test_a_predictor_answers_as_it_did(name):
    model = apphabit.load(STORED / name)
    for user, expected in SUGGESTIONS[name].items():
        found = {each.app: each.probability for each in model.predict(user, "2025-04-01 08:00", "p1", k=3)}
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_classifier_keeps_its_labels_and_what_it_learnt():
    model = apphabit.load_classifier(STORED / "classifier.apphabit", encoder=False)
    found = apphabit.classify(["com.spotify.music", "org.telegram.messenger"], model=model)
    assert found["category"].to_list() == ["Leisure", "People"]


def test_the_snippet_cache_keeps_its_answers(tmp_path):
    with open_cache(shutil.copy(STORED / "snippets.sqlite", tmp_path), "scope") as cache:
        assert cache.get(Query("org.example.radar", True)) == Answer(("Shows rain.",), "Radar")


def test_the_service_keeps_its_people(tmp_path):
    with Server(shutil.copytree(STORED / "service", tmp_path / "data")) as server:
        assert [server.next(user)["launches"] for user in ("ana", "ben", "gone")] == [200, 2, 0]
        assert set(server.apps("ben")) == {"mail", "maps"}
