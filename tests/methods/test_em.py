import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.naive_bayes import MultinomialNB

import graphssl
from graphssl.methods import SemiSupervisedGMM, SemiSupervisedNB, UnlabeledDataWarning

KINDS = ["shared", "full", "diagonal", "spherical"]


def textbook_em(X, partial, kind, weight, n_iter):
    """Maximum-likelihood EM, one class at a time."""
    memberships = (partial[:, None] == np.arange(partial.max() + 1)) * 1.0
    for _ in range(n_iter + 1):
        masses = memberships.sum(axis=0)
        priors = (masses + 1) / (masses + 1).sum()
        means = [np.average(X, 0, r) for r in memberships.T]
        spreads = [np.cov(X.T, aweights=r, bias=True) for r in memberships.T]
        spreads = {
            "full": spreads,
            "shared": [np.average(spreads, 0, masses)] * len(means),
            "diagonal": [np.diag(np.diag(S)) for S in spreads],
            "spherical": [np.diag(S).mean() * np.eye(len(S)) for S in spreads],
        }[kind]
        densities = [multivariate_normal(m, S).pdf(X) for m, S in zip(means, spreads, strict=True)]
        joint = priors * np.transpose(densities)
        proba = joint / joint.sum(axis=1, keepdims=True)
        memberships[partial < 0] = weight * proba[partial < 0]
    return means, proba


@pytest.mark.parametrize("kind", KINDS)
def test_matches_textbook_em(kind, blobs, few):
    X, y, _ = blobs
    partial = few(y, 12)
    model = SemiSupervisedGMM(kind, unlabeled_weight=0.4, prior_rows=1e-9).fit(X, partial)
    means, proba = textbook_em(X, partial, kind, 0.4, model.n_iter_)
    assert_allclose(model.means_, means, atol=1e-7)
    assert_allclose(model.predict_proba(X), proba, atol=1e-7)


@pytest.mark.filterwarnings("ignore::graphssl.methods.UnlabeledDataWarning")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([*KINDS, "words", "alpha"]),
    st.integers(1, 3),
    st.sampled_from([0.05, 1, 3]),
    st.booleans(),
)
def test_likelihood_never_falls(seed, kind, count, weight, guided):
    X = np.random.default_rng(seed).poisson(2, (60, 5)) * 1.0
    partial = np.r_[0, 1, 2, 0, [-1] * 56]
    if kind in KINDS:
        model = SemiSupervisedGMM(kind, n_components=count)
    else:
        model = SemiSupervisedNB(0.5 if kind == "alpha" else None)
    model.set_params(unlabeled_weight=weight, max_iter=2000)
    model.fit(X, partial, graph=graphssl.knn_graph(X) if guided else None)
    assert np.diff(model.log_likelihood_).min() > -1e-10
    assert_array_equal(model.transduction_[:4], partial[:4])


@pytest.mark.parametrize("move", [lambda X: X * 1e-6, lambda X: X * 1e6, lambda X: X + 1e7])
def test_units_do_not_matter(move, blobs):
    X, _, partial = blobs
    expected = SemiSupervisedGMM().fit(X, partial).predict_proba(X)
    found = SemiSupervisedGMM().fit(move(X), partial).predict_proba(move(X))
    assert_allclose(found, expected, atol=1e-5)


def test_many_pieces_give_the_answer_of_one(blobs):
    X, _, partial = blobs
    rest = np.tile(X[partial < 0], (40, 1))
    once = SemiSupervisedGMM(prior_rows=1, unlabeled_weight=41, tol=1e-10).fit(X, partial)
    tiled = SemiSupervisedGMM(prior_rows=1, tol=1e-10)
    tiled.fit(np.vstack([X, rest]), np.r_[partial, [-1] * len(rest)])
    assert_allclose(tiled.means_, once.means_, atol=1e-5)


def test_two_components_a_class_solve_xor():
    corners = np.tile([[3, 3], [-3, -3], [3, -3], [-3, 3]], (60, 1))
    X = corners + np.random.default_rng(0).normal(0, 0.7, corners.shape)
    y = np.tile([0, 0, 1, 1], 60)
    partial = np.where(np.arange(240) < 8, y, -1)
    assert SemiSupervisedGMM(n_components=2).fit(X, partial).score(X, y) == 1


def test_a_wrong_model_is_reported():
    """A far cluster with no label captures one class's Gaussian."""
    cluster = np.arange(1500) % 3
    X = np.random.default_rng(0).normal(size=(1500, 2)) + np.c_[[0, 5, 40], [0, 0, 0]][cluster]
    partial = np.where((np.arange(1500) < 30) & (cluster < 2), cluster, -1)
    with pytest.warns(UnlabeledDataWarning, match="unlabeled_weight"):
        model = SemiSupervisedGMM().fit(X, partial)
    assert model.unlabeled_hurt_
    assert (model.accuracy_, model.labels_only_accuracy_) == (0.5, 1)
    assert not SemiSupervisedGMM().fit(X[cluster < 2], partial[cluster < 2]).unlabeled_hurt_


def test_bayes_step_by_hand():
    # From the labels, θ = (3/4, 1/4) and (1/4, 3/4). The last row is then 3/4 in the first class.
    X, partial = np.array([[2, 0], [0, 2], [1, 0]]), [0, 1, -1]
    with pytest.warns(graphssl.ConvergenceWarning):
        model = SemiSupervisedNB(1, max_iter=1, tol=0).fit(X, partial)
    expected = [[3.75 / 4.75, 1 / 4.75], [1.25 / 4.25, 3 / 4.25]]
    assert_allclose(np.exp(model.feature_log_prob_), expected)
    assert_allclose(np.exp(model.class_log_prior_), [2.75 / 5, 2.25 / 5])


@pytest.fixture
def documents(few):
    rng = np.random.default_rng(0)
    topics, y = rng.dirichlet(np.full(300, 0.8), 3), np.arange(600) % 3
    return sp.csr_array(rng.multinomial(15, topics[y])), y, few(y)


def test_bayes_gains_from_unlabelled_documents(documents):
    X, y, partial = documents
    alone = MultinomialNB(alpha=0.3).fit(X[partial >= 0], y[partial >= 0])
    weightless = SemiSupervisedNB(0.3, unlabeled_weight=0).fit(X, partial)
    assert_allclose(weightless.predict_proba(X), alone.predict_proba(X))
    assert SemiSupervisedNB().fit(X, partial).score(X, y) > alone.score(X, y) + 0.1


def test_default_chances_are_the_likeliest_above_the_floor():
    X = np.array([[9.0, 3, 0, 1], [0, 2, 8, 6]])
    chances = np.exp(SemiSupervisedNB().fit(X, [0, 1]).feature_log_prob_[0])
    overall = X.sum(axis=0) / X.sum()
    best = minimize(
        lambda p: -X[0] @ np.log(p),
        overall,
        bounds=[(share / 2, 1) for share in overall],
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
    )
    assert_allclose(chances, best.x, atol=2e-3)


def test_bayes_refuses_negative_counts(blobs):
    with pytest.raises(ValueError, match="SemiSupervisedGMM"):
        SemiSupervisedNB().fit(blobs[0], blobs[2])
