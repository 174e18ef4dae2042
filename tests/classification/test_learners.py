import copy

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression, Ridge

from apphabit.classification.learners import lbfgs, ridge
from apphabit.classification.learners.maxent import Features, MaxEnt, Prior, softmax
from apphabit.classification.paper import lda


def test_maxent_with_own_weights_is_regularised_logistic_regression():
    random = np.random.default_rng(0)
    words = (random.random((200, 12)) < 0.3).astype(float)
    labels = (words[:, :4] + random.random((200, 4))).argmax(axis=1)
    features = Features(sparse.csr_array(words), np.zeros((200, 4, 0)))
    expected = LogisticRegression(C=2.0, fit_intercept=False, tol=1e-8).fit(words, labels).predict_proba(words)
    np.testing.assert_allclose(MaxEnt.fit(features, labels, Prior(2.0)).probabilities(features), expected, atol=5e-3)


def test_maxent_recovers_shared_weights_and_a_tight_prior_holds_them():
    random = np.random.default_rng(0)
    paired = random.normal(size=(4_000, 5, 2))
    labels = (softmax(paired @ [2.0, -1.0]).cumsum(axis=1) > random.random((4_000, 1))).argmax(axis=1)
    features = Features(np.zeros((4_000, 0)), paired)
    np.testing.assert_allclose(MaxEnt.fit(features, labels, Prior(1.0)).shared, [2, -1], atol=0.1)
    np.testing.assert_allclose(MaxEnt.fit(features, labels, Prior(1.0, 0.5, 1e-7)).shared, 0.5, atol=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_lbfgs_finds_what_scipy_finds_with_and_without_floors(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(60, 12)) + random.normal(size=(60, 1))
    targets, floors = 3 * random.normal(size=60), random.choice([-np.inf, -0.3, 0.0, 0.5], seed)

    def loss(point):
        errors = rows @ point - targets
        return errors @ errors / 120, (errors @ rows / 60).astype(np.float32)

    found = lbfgs.minimise(loss, np.zeros(12, np.float32), floors.astype(np.float32), 1e-10)
    expected = optimize.lsq_linear(rows, targets, (np.r_[np.full(12 - seed, -np.inf), floors], np.inf), "bvls").x
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("start", [None, MaxEnt(np.full((6, 4), 50.0) * np.arange(4), np.array([-90.0, 90.0]))])
def test_maxent_with_both_kinds_of_weight_and_a_floor_finds_what_scipy_finds(start):
    random = np.random.default_rng(0)
    features = Features(random.normal(size=(300, 6)), random.normal(size=(300, 4, 2)))
    labels = (features.own[:, :4] + features.paired @ [2.0, -1.0] + random.gumbel(size=(300, 4))).argmax(axis=1)

    def loss(weights):
        chances = MaxEnt(weights[:-2].reshape(6, 4), weights[-2:]).probabilities(features)[np.arange(300), labels]
        return -np.log(chances).sum() + (weights[:-2] ** 2).sum() / 4 + ((weights[-2:] - 1) ** 2).sum() / 6

    expected = optimize.minimize(loss, np.zeros(26), bounds=[(None, None)] * 24 + [(0, None)] * 2, tol=1e-12).x
    found = MaxEnt.fit(features, labels, Prior(2.0, 1.0, 3.0, np.zeros(2)), start, 1e-8)
    np.testing.assert_allclose(np.r_[found.own.ravel(), found.shared], expected, atol=0.01)


def test_ridge_equals_fitting_again_without_each_row():
    random = np.random.default_rng(0)
    rows = (random.random((120, 60)) < np.linspace(0.005, 0.2, 60)).astype(np.float32)
    targets = random.normal(size=(120, 3)).astype(np.float32)
    solution = ridge.solve(ridge.gram(sparse.csr_array(rows)), targets, 2.0)
    oracle = Ridge(2.0, fit_intercept=False)
    np.testing.assert_allclose(rows.T @ solution.duals, oracle.fit(rows, targets).coef_.T, atol=1e-4)
    for left in range(0, 120, 17):
        oracle.fit(np.delete(rows, left, axis=0), np.delete(targets, left, axis=0))
        np.testing.assert_allclose(solution.held_out[left], oracle.predict(rows[[left]])[0], atol=1e-4)


@pytest.mark.parametrize("size", [1, 49, 901])
def test_ridge_solves_systems_of_any_size_as_numpy_does(size):
    random = np.random.default_rng(0)
    rows, targets = random.normal(0.1, 0.2, (size, 30)), random.normal(size=(size, 2))
    inverse = np.linalg.inv(rows @ rows.T + 2 * np.eye(size))
    solution = ridge.solve(rows @ rows.T, targets, 2.0)
    np.testing.assert_allclose(solution.duals, inverse @ targets, atol=1e-4)
    np.testing.assert_allclose(solution.held_out, targets - inverse @ targets / np.diag(inverse)[:, None], atol=1e-4)


def test_a_gibbs_sweep_equals_plain_numpy():
    random = np.random.default_rng(0)
    chain = lda.Chain.start(sparse.csr_array(random.poisson(1.0, (8, 15))), random)
    expected, draws = copy.deepcopy(chain), random.random(len(chain.words), np.float32)
    for token, (document, word) in enumerate(zip(expected.documents, expected.words, strict=True)):
        counts = expected.by_document[document], expected.by_word[word]
        for row in counts:
            row[expected.topics[token]] -= 1
        weights = (counts[0] + lda.ALPHA) * (counts[1] + lda.BETA) / (expected.by_word + lda.BETA).sum(axis=0)
        weights = weights[: lda.TOPICS]
        expected.topics[token] = np.searchsorted(weights.cumsum(), draws[token] * weights.sum())
        for row in counts:
            row[expected.topics[token]] += 1
    lda.sweep(chain, chain.by_word.sum(axis=0), draws)
    for found, wanted in zip(chain, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(("draw", "topic"), [(0, 0), (1, lda.TOPICS - 1)])
def test_the_extreme_draws_give_the_first_and_the_last_topic(draw, topic):
    chain = lda.Chain.start(sparse.csr_array(np.full((9, 9), 3)), np.random.default_rng(0))
    lda.sweep(chain, chain.by_word.sum(axis=0), np.full(len(chain.words), draw, np.float32))
    assert (chain.topics == topic).all()


def test_topics_keep_planted_vocabularies_apart():
    counts = np.kron(np.eye(2), np.random.default_rng(0).poisson(5.0, (30, 20)))
    topics = lda.Topics.fit(sparse.csr_array(counts))
    first, second = topics.of(sparse.csr_array(counts)).reshape(2, 30, -1).mean(axis=1)
    assert np.minimum(first, second).sum() < 0.01
