import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import apphabit
from apphabit import ApphabitError
from apphabit.classification.full import lessons, shipped
from apphabit.classification.full import method as full
from apphabit.classification.full.sentence_space import space_of
from apphabit.classification.learners import stacking
from apphabit.classification.settings import METHODS
from apphabit.knowledge.catalogue import catalogue
from apphabit.knowledge.encoder import Encoder
from apphabit.knowledge.taxonomy import Taxonomy
from scripts import build_shipped_classifier

NEW = ["org.example.superflashlight", "net.example.rainforecast", "io.example.sudokuking"]
OWN = {"com.whatsapp": "Bucket_A", "com.spotify.music": "Bucket_B", "com.paypal.android.p2pmobile": "Bucket_C"}
ALIKE = ["org.telegram.messenger", "org.example.musicplayer", "org.example.sendmoney.wallet"]


def categories(*arguments, **options):
    return apphabit.classify(*arguments, **options)["category"].to_list()


def test_the_shipped_arrays_were_built_from_this_catalogue_and_this_encoder():
    np.testing.assert_array_equal(shipped.array("fingerprint"), build_shipped_classifier.fingerprint())
    space = space_of(Encoder())
    vectors = space.vectors(lessons.described().tail(3), Encoder())
    assert (np.sum(vectors * space.catalogued(slice(-3, None)), axis=1) > 0.95).all()


def test_a_catalogued_app_needs_no_heavy_library():
    heavy = "{'scipy', 'sklearn', 'numba', 'onnxruntime', 'huggingface_hub', 'httpx'}"
    code = (
        f"import sys, apphabit; print(apphabit.classify(['com.whatsapp'])['category'][0], {heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "Communication/Messaging set()"


@pytest.mark.parametrize("encoder", [None, False])
def test_new_ids_are_classified_by_their_words_and_opaque_ones_are_marked(encoder):
    found = apphabit.classify([*NEW, "4711"], encoder=encoder)
    assert found["category"][:3].to_list() == ["Tools/Utilities", "News & Reading/Weather", "Games/Puzzle & Word"]
    assert found["group"][0] == "Tools"
    assert found["review"][[0, 3]].to_list() == [False, True]


def test_the_encoder_knows_words_that_the_catalogue_lacks():
    apps = pl.DataFrame({"app": ["1"], "description": ["Lasagne, risotto and tiramisu, simmered and sauteed"]})
    assert apphabit.classify(apps)["group"].item() == "Food"


def test_an_answer_does_not_depend_on_the_other_apps(monkeypatch):
    monkeypatch.setattr(full, "_APPS_A_STEP", 2)
    apps = [*NEW, "com.whatsapp", "de.example.fahrplan"]
    alone = pl.concat(apphabit.classify([app], labels=OWN) for app in apps[-2:])
    assert_frame_equal(apphabit.classify(apps, labels=OWN).tail(2), alone, abs_tol=1e-4)


@given(st.lists(st.text(min_size=1).filter(str.strip), max_size=5))
def test_every_distinct_app_gets_one_row(apps):
    found = apphabit.classify(apps * 2, k=100, encoder=False)
    assert found["app"].to_list() == list(dict.fromkeys(app.strip() for app in apps))
    for row in found.to_dicts():
        assert row["top"][0] == {"category": row["category"], "confidence": row["confidence"]}
        assert sum(other["confidence"] for other in row["top"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame, lambda rows: rows])
def test_names_descriptions_and_snippets_are_evidence(form):
    blank = dict.fromkeys(["name", "description", "snippet"])
    rows = [
        blank | {"app": "1", "name": "Chess and checkers"},
        blank | {"app": "2", "description": "Check your bank account and cards"},
        blank | {"app": "3", "snippet": "Rain radar"},
        blank | {"app": "3", "snippet": "Hourly forecast"},
    ]
    found = apphabit.classify(form(rows), encoder=False)
    assert found["category"].to_list() == ["Games/Card, Board & Casino", "Finance/Banking", "News & Reading/Weather"]
    assert found["evidence"].to_list() == ["id, name", "id, description", "id, snippets"]


def test_text_in_a_list_is_never_opened(tmp_path):
    (path := tmp_path / "apps.csv").write_text("app\ncom.whatsapp\n")
    assert apphabit.classify([str(path)], encoder=False)["app"].to_list() == [str(path)]
    assert apphabit.classify(str(path))["app"].to_list() == ["com.whatsapp"]


@pytest.mark.parametrize("encoder", [None, False])
def test_a_taxonomy_works_from_its_names_alone(encoder):
    apps = ["com.whatsapp", NEW[2], "com.paypal.android.p2pmobile", "com.google.android.deskclock"]
    names = ["Chatting", "Gaming", "Money", "Other"]
    assert categories(apps, taxonomy=names, encoder=encoder) == names


def test_other_does_not_take_apps_that_have_a_category():
    taxonomy = {"Social/Messaging": "Private chat and calls", "Leisure/Games": "", "Study": "Learning", "Other": ""}
    found = apphabit.classify([NEW[2], "com.duolingo", "com.paypal.android.p2pmobile", "org.q.zzk"], taxonomy=taxonomy)
    assert found["category"][:3].to_list() == ["Leisure/Games", "Study", "Other"]
    assert found["review"][3]


def test_category_names_may_be_run_together():
    names = ["musicaudioradio", "socialnetworks", "entertainment", "systemapp"]
    assert categories(["com.spotify.music", "com.facebook.katana"], taxonomy=names) == names[:2]


def test_descriptions_give_codes_a_meaning():
    taxonomy = {"C1": "Listening to songs", "C2": "Sending messages to friends"}
    assert categories(["com.whatsapp", "com.spotify.music"], taxonomy=taxonomy) == ["C2", "C1"]


def test_a_broad_name_does_not_take_the_apps_of_its_narrow_neighbours():
    texts = {
        "Airlines": "Book a flight, check in and keep your boarding pass",
        "Public transit": "Live bus and metro departures, timetables and tickets",
        "Travel guide": "Sights, museums and walking tours for tourists in the city",
    }
    apps = pl.DataFrame({"app": list("123"), "description": list(texts.values())})
    assert categories(apps, taxonomy=list(texts)) == list(texts)


@pytest.mark.parametrize("method", ["full", "me-t"])
def test_composed_and_decomposed_accents_are_the_same_text(method):
    def answers(form):
        def spelt(*texts):
            return [unicodedata.normalize(form, text) for text in texts]

        taxonomy = dict(zip(spelt("Météo", "Cafés"), spelt("Prévisions", "Crème brûlée"), strict=True))
        labels = pl.DataFrame(
            {"app": ["fr.été.pluie", "Thé"], "description": spelt("Grêle", "Pâtés"), "category": list(taxonomy)}
        )
        apps = {
            "app": spelt("fr.été.ciel", "2", "Thé"),
            "name": spelt("Éclair", "Pâtés", "Thé"),
            "snippet": spelt("Grêle prévue", "Crème", "é" * 300),
        }
        return apphabit.classify(pl.DataFrame(apps), taxonomy=taxonomy, labels=labels, method=method)

    assert_frame_equal(*(answers(form).select("confidence", "evidence") for form in ("NFC", "NFD")), check_exact=True)


def test_the_papers_taxonomy_works_with_no_labels():
    found = categories(["com.android.chrome", "com.supercell.clashofclans"], taxonomy="zhu2012")
    assert found == ["Internet/Web Browser", "Game/Strategy"]


def test_an_edited_copy_of_the_default_taxonomy_keeps_the_catalogues_categories():
    taxonomy = [*Taxonomy.built_in().categories, "Study/Our Diary"]
    rows = catalogue().gather_every(9)
    assert (apphabit.classify(rows["app"], taxonomy=taxonomy)["category"] == rows["category"]).mean() > 0.97


@pytest.mark.parametrize("encoder", [None, False])
def test_one_example_a_category_is_enough(encoder):
    assert categories(ALIKE, labels=OWN, encoder=encoder) == list(OWN.values())


def test_a_few_corrections_refine_the_default_taxonomy():
    labels = {"com.whatsapp": "social networks", "com.discord": "social networks", "org.example.zq": "Health/Medical"}
    others = ["org.telegram.messenger", *NEW]
    found = apphabit.classify(["COM.WhatsApp", *others], labels=labels)
    assert found.select("category", "group", "confidence", "evidence").row(0) == (
        "social networks",
        "Social",
        1,
        "your label",
    )
    assert found["category"][1:].to_list() == categories(others)


def test_correcting_only_the_wrong_answers_does_not_spoil_the_right_ones():
    # With no id and a clipped name, apps are unknown to the catalogue, and many first answers are wrong.
    apps = catalogue().select(
        app=pl.int_range(pl.len()).cast(pl.String),
        description=pl.col("name").str.slice(1),
        category=pl.col("category").str.split("/").list.first(),
    )
    seen, unseen = apps.gather_every(8), apps.gather_every(8, offset=4)
    options = {"taxonomy": sorted(set(apps["category"])), "encoder": False}
    wrong = seen.filter(pl.Series(categories(seen, **options)) != seen["category"])
    before, after = (
        (pl.Series(categories(unseen, labels=labels, **options)) == unseen["category"]).mean()
        for labels in (None, wrong)
    )
    assert wrong.height > 100
    assert after > before - 0.02


def test_many_labels_in_two_categories_do_not_hide_the_others():
    labels = catalogue().filter(pl.col("category").is_in(["Finance/Banking", "Communication/Email"]))
    assert categories(NEW, labels=labels.select("app", "category")) == categories(NEW)


@pytest.mark.parametrize("label", ["Social", "Other"])
def test_one_label_does_not_settle_the_doubt_about_unlike_apps(label):
    options = {"taxonomy": ["Social", "Games", "Work", "Media", "Other"], "encoder": False}
    before, after = (apphabit.classify(["zzqx1"], labels=each, **options) for each in (None, {"com.strava": label}))
    assert after["confidence"][0] < before["confidence"][0] + 0.03


def test_a_label_teaches_about_the_same_makers_apps():
    labels = {f"org.zqlab.{word}": "Health/Medical" for word in ("kxa", "vrub", "plom")}
    assert categories(["org.zqlab.trint"], labels=labels) == ["Health/Medical"]


def test_examples_beyond_one_block_are_all_learnt_from(monkeypatch):
    monkeypatch.setattr(stacking, "BLOCK", 30)
    makers = ["".join(letters) for letters in np.random.default_rng(0).choice(list("bcdfghjklm"), (90, 9))]
    labels = {f"org.{maker}.one": f"kind{number % 3}" for number, maker in enumerate(makers)}
    found = categories([f"org.{maker}.two" for maker in makers], labels=labels, encoder=False)
    assert np.mean(np.array(found) == list(labels.values())) > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_classifier_answers_alike_and_keeps_its_labels_through_retraining(method, tmp_path):
    trained, apps = apphabit.train_classifier(OWN, method=method), [*OWN, *ALIKE]
    trained.save(path := tmp_path / "own.apphabit")
    assert_frame_equal(apphabit.classify(apps, model=path), apphabit.classify(apps, model=trained))
    apphabit.train_classifier({"com.spotify.music": "bucket_a", "org.example.zq": "Bucket_D"}, model=path).save(path)
    assert categories([*OWN, "org.example.zq"], model=path) == ["Bucket_A", "Bucket_A", "Bucket_C", "Bucket_D"]


def test_a_saved_classifier_is_not_trained_again_unless_features_changed(tmp_path, monkeypatch):
    apphabit.train_classifier(OWN).save(path := tmp_path / "own.apphabit")
    fits, fit = [], stacking.fit
    monkeypatch.setattr(stacking, "fit", lambda *arguments, **options: fits.append(1) or fit(*arguments, **options))
    assert categories(ALIKE, model=path, encoder=False) == list(OWN.values())
    assert not fits
    monkeypatch.setattr(full, "VERSION", full.VERSION + 1)
    assert categories(ALIKE, model=path) == list(OWN.values())
    assert fits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "1 or more"),
        ({"review_below": 70}, "from 0 to 1"),
        ({"method": "svm"}, "Choose from"),
        ({"method": "me"}, "learns from labels"),
        ({"taxonomy": "zhu"}, "Give default or zhu2012"),
        ({"labels": {"a": "only one"}}, "at least two"),
        ({"labels": pl.DataFrame({"app": ["a"]})}, "No app has a label"),
        ({"labels": {"a": "Game/Stratgy"}, "taxonomy": "zhu2012"}, "Did you mean 'Game/Strategy'"),
        ({"labels": {"a": "social"}}, "Did you mean 'Social/Social Networks' or"),
        ({"labls": OWN}, "no .*option 'labls'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ApphabitError, match=message):
        apphabit.classify(["com.whatsapp"], **options)
