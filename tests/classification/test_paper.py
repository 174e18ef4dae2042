from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression

import apphabit
from apphabit.classification.paper.contexts import rank_distances
from apphabit.classification.paper.family import Units
from apphabit.classification.paper.lda import Topics
from apphabit.classification.paper.snippets import Corpus, votes, vsm_feedback
from apphabit.classification.paper.topics import divergences

KINDS = {"alpha": "goal striker referee league", "beta": "loan savings interest mortgage", "gamma": "oven flour sauce"}


def examples(rows):
    return apphabit.train_classifier(pl.DataFrame(rows), method="me").examples


def test_gconf_and_gent_follow_equations_1_and_2():
    closeness = np.r_[np.eye(3)[[0, 0, 1, 2]], np.full((1, 3), -np.inf)]
    found = votes(Units(None, np.array([0, 0, 0, 0, 1]), 3), closeness)
    half, quarter = -0.5 * np.log(0.5), -0.25 * np.log(0.25)
    np.testing.assert_allclose(found[0], [[0.5, 2 * quarter], [0.25, half + quarter], [0.25, half + quarter]])
    assert not found[1:].any()


def test_divergence_is_equation_3():
    snippets, categories = np.array([[0.0, 0.3, 0.7]]), np.array([[0.2, 0.3, 0.5], [0.6, 0.2, 0.2]])
    np.testing.assert_allclose(divergences(snippets, categories)[0], [entropy(snippets[0], row) for row in categories])


def test_a_snippets_topics_are_the_prior_times_the_words_likelihoods():
    topics = Topics(np.log([0.25, 0.75]), np.log([[0.9, 0.2], [0.1, 0.8]]), None)
    joint = np.array([0.25 * 0.9**2 * 0.1, 0.75 * 0.2**2 * 0.8])
    np.testing.assert_allclose(topics.of(sparse.csr_array([[2, 1]]))[0], joint / joint.sum())


def test_crdistance_is_equation_5_and_is_absent_without_contexts():
    apps = Units(sparse.csr_array([[3.0, 1.0], [0.0, 0.0]]), np.arange(2), 2)
    profiles = sparse.csr_array([[0.0, 9.0], [5.0, 1.0], [4.0, 4.0]])
    assert rank_distances(apps, profiles)[..., 0].tolist() == [[2, 0, 1], [0, 0, 0]]


def test_a_description_is_cut_into_at_most_ten_snippets():
    found = examples(
        {"app": ["a", "b", "c"], "description": ["word " * 50, "word " * 700, None], "category": list("xyx")}
    )
    assert np.bincount(Corpus.of(found).training.owners, minlength=3).tolist() == [2, 10, 0]


def test_a_training_app_is_not_in_the_profile_that_it_is_compared_with():
    words = [f"only{letter}" for letter in "abcdefghijklmnopqrst"]
    found = examples({"app": words, "snippet": words, "category": ["x", "y"] * 10})
    family = vsm_feedback(found)
    assert not family.training.paired.any()
    assert (family.apply(found.apps).paired[np.arange(20), found.labels, 0] == 1).all()


def test_words_that_always_come_together_count_as_they_would_apart():
    names = ["red rose bush", "red rose bush tall", "tall oak", "old oak tree trunk", "red car", "old car", "tall"]
    labelled = pl.DataFrame({"app": names, "category": list("xxyyzzy")})
    asked = pl.DataFrame({"app": ["rose", "bush trunk", "old red tree"]})
    words = sorted(set(" ".join(names).split()))

    def rows(apps):
        return [[1, *(word in app.split() for word in words)] for app in apps["app"]]

    oracle = LogisticRegression(fit_intercept=False, tol=1e-8).fit(rows(labelled), labelled["category"])
    found = apphabit.classify(asked, labels=labelled, method="me")["confidence"]
    np.testing.assert_allclose(found, oracle.predict_proba(rows(asked)).max(axis=1), atol=2e-3)


def test_a_few_apps_with_many_words_get_the_weights_of_logistic_regression():
    words = np.array(["x" + "".join(letters) for letters in product("bcdfghjklm", repeat=2)])
    holds = np.random.default_rng(0).random((30, len(words))) < 0.2
    apps = pl.DataFrame({"app": [" ".join(words[row]) for row in holds], "category": list("xyz") * 10})
    rows = np.c_[np.ones(30), holds]
    oracle = LogisticRegression(fit_intercept=False, tol=1e-8).fit(rows[:21], apps["category"][:21])
    found = apphabit.classify(apps[21:].drop("category"), labels=apps[:21], method="me")["confidence"]
    np.testing.assert_allclose(found, oracle.predict_proba(rows[21:]).max(axis=1), atol=2e-3)


@pytest.fixture(scope="module")
def accuracies():
    """Ids say nothing. Half of the apps give their kind away in snippets, and the other half by when they are used."""
    random = np.random.default_rng(0)
    apps, records = [], []
    for number in range(120):
        kind, app = list(KINDS)[number % 3], str(1_000 + number)
        if number < 60:
            snippets = [" ".join(random.choice(KINDS[kind].split(), 6)) for _ in range(4)]
            apps += [{"app": app, "snippet": snippet, "category": kind} for snippet in snippets]
        else:
            apps.append({"app": app, "snippet": None, "category": kind})
            records += [{"user": app, "app": app, "weather": f"{kind} weather", "profile": "silent"}] * 3
    found = apphabit.evaluate_classifier(pl.DataFrame(apps), log=pl.DataFrame(records), folds=4, encoder=False)
    right = found.predictions.group_by("method", text=pl.col("app") < "1060").agg((pl.col("rank") == 1).mean())
    return {(method, text): accuracy for method, text, accuracy in right.rows()}


@pytest.mark.parametrize(
    ("method", "reads_text", "reads_contexts"),
    [
        ("me", False, False),
        ("me-t", True, False),
        ("me-c", False, True),
        ("me-t-c", True, True),
        ("wvac", True, False),
        ("htac", True, False),
        ("full", True, True),
    ],
)
def test_each_method_uses_its_own_evidence_and_no_other(accuracies, method, reads_text, reads_contexts):
    for text, reads in ((True, reads_text), (False, reads_contexts)):
        assert accuracies[method, text] > 0.95 if reads else accuracies[method, text] < 0.55
