import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import apphabit
from apphabit import ApphabitError
from apphabit.classification.settings import METHODS
from apphabit.evaluation.classifier import CrossValidation, calibration_error, dealt, macro_f1
from apphabit.knowledge.catalogue import catalogue


@pytest.fixture(scope="module")
def apps():
    kinds = {"Finance/Banking": "Money", "News & Reading/Weather": "Forecasts", "Social/Dating": "Romance"}
    rows = catalogue().filter(pl.col("category").is_in(list(kinds))).group_by("category", maintain_order=True).head(20)
    return rows.select("app", pl.col("category").replace(kinds))


def test_metrics_at_k():
    found = CrossValidation(pl.DataFrame({"method": "me", "rank": [1, 1, 2, 4]}), 4).at_k.row(1, named=True)
    assert found == {"method": "me", "k": 2, "precision": 0.375, "recall": 0.75, "f1": 2 * 0.375 * 0.75 / 1.125}


def test_macro_f1_is_scikit_learns():
    labels, answers = np.random.default_rng(0).integers([[0], [1]], [[4], [6]], (2, 80)).astype(str)
    assert macro_f1(pl.DataFrame({"label": labels, "category": answers})) == pytest.approx(
        f1_score(labels, answers, average="macro")
    )


def test_calibration_error_weighs_each_bins_gap():
    predictions = pl.DataFrame({"confidence": [0.95, 1.0, 0.25, 0.25], "rank": [1, 2, 1, 3]})
    assert calibration_error(predictions) == pytest.approx((0.95 + 0.5) / 4)


def test_folds_go_by_row_or_evenly_by_category():
    labels = np.repeat([0, 1], 10)
    assert dealt(labels, 10, by_row=True).tolist() == [*range(10)] * 2
    assert np.bincount(dealt(labels, 5, by_row=False) * 2 + labels).tolist() == [2] * 10
    with pytest.raises(ApphabitError, match="Cannot split 20 labelled apps into 21 folds"):
        dealt(labels, 21, by_row=False)


def test_a_folds_own_labels_never_reach_its_answers(apps):
    swapped = apps.with_columns(
        pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.col("category").reverse()).otherwise("category")
    )
    first, second = (
        apphabit.evaluate_classifier(table, folds=3, row_folds=True, encoder=False).predictions.filter(fold=0)
        for table in (apps, swapped)
    )
    assert not first["label"].equals(second["label"])
    assert first.drop("label", "rank").equals(second.drop("label", "rank"))


@pytest.fixture(scope="module")
def uneven(apps):
    """Apps with a description, with one of stop words alone and with none, and a log in which some are used."""
    texts = catalogue().join(apps, on="app")["description"].to_list()
    descriptions = [(text * 5, "the and of", None)[row % 3] for row, text in enumerate(texts[: apps.height])]
    log = apps.gather([*range(0, 60, 2)] * 3).select("app", user="category", place=pl.col("app").str.len_chars() % 3)
    return apps.with_columns(description=pl.Series(descriptions)), log


@pytest.mark.parametrize("method", METHODS)
def test_a_fold_is_answered_as_if_its_apps_were_new_to_a_classifier(uneven, method):
    """The folds share what is read of each app. Nothing of a held-out app, even its words, may reach the training."""
    apps, log = uneven
    options = {"log": log, "encoder": False, "taxonomy": sorted(set(apps["category"]))}
    held = pl.int_range(pl.len()) % 4 == 1
    found = apphabit.evaluate_classifier(apps, methods=method, folds=4, row_folds=True, **options).predictions
    expected = apphabit.classify(
        apps.filter(held).drop("category"), labels=apps.filter(~held), method=method, **options
    )
    assert found.filter(fold=1)["category"].to_list() == expected["category"].to_list()
    np.testing.assert_allclose(found.filter(fold=1)["confidence"], expected["confidence"], atol=1e-4)


def test_answers_do_not_depend_on_the_number_of_cores(uneven, monkeypatch):
    def answers(cores):
        monkeypatch.setattr("apphabit.evaluation.classifier.cores", lambda: cores)
        return apphabit.evaluate_classifier(uneven[0], log=uneven[1], folds=4, encoder=False).predictions

    assert answers(1).equals(answers(4))


def test_the_command_prints_draws_and_writes(apps, run, tmp_path):
    apps.write_csv(path := tmp_path / "apps.csv")
    outputs = "--plot", tmp_path / "figure.svg", "--predictions", tmp_path / "answers.csv"
    found = json.loads(
        run("evaluate-classifier", path, "--method", "me", "--method", "full", "--json", *outputs).stdout
    )
    me, full = found["methods"]
    assert (found["apps"], found["categories"]) == (60, 3)
    assert me["accuracy"] < full["accuracy"] == full["at_k"][0]["recall"] == full["catalogued_accuracy"]
    assert "Precision@K" in outputs[1].read_text()
    assert pl.read_csv(outputs[3]).height == 120
    assert "calibration error" in run("evaluate-classifier", path, "--no-labels").stdout
