"""The entropy-regularised, transductive and Laplacian models."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.base import is_regressor
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

import graphssl
from graphssl.methods import TSVM, EntropyRegularizedLogistic, LapRLS
from graphssl.methods.switching import fill_quotas, switch_pairs


def test_no_entropy_is_logistic_regression(blobs):
    X, _, partial = blobs
    model = EntropyRegularizedLogistic(0, C=2, tol=1e-13).fit(X, partial)
    peer = LogisticRegression(C=2, tol=1e-10).fit(X[partial >= 0], partial[partial >= 0])
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


def test_entropy_objective_is_stationary_as_stated(blobs):
    X, _, partial = blobs
    graph, known = graphssl.knn_graph(X), partial >= 0
    model = EntropyRegularizedLogistic(0.7, balance=2, smoothness=3, priors=[2, 1, 1], tol=1e-14)
    model.fit(X, partial, graph=graph)
    W = graph.W.toarray().astype(float)

    def objective(flat):
        weights = flat[:-3].reshape(3, -1)
        p = softmax(X @ weights.T + flat[-3:], axis=1)
        doubt = entropy(p[~known], axis=1).mean() + 2 * entropy([2, 1, 1], p[~known].mean(axis=0))
        rough = (W * ((p[:, None] - p) ** 2).sum(axis=2)).sum() / W.sum()
        fit = -np.log(p[known, partial[known]]).mean() + (weights**2).sum() / 18
        return fit + 0.7 * doubt + 3 * rough

    found = np.r_[model.coef_.ravel(), model.intercept_]
    assert objective(found) == pytest.approx(model.objective_, rel=1e-5)
    assert_allclose(approx_fprime(found, objective), 0, atol=1e-4)


def test_tsvm_finds_the_best_balanced_labelling():
    """Two bars, labelled at opposite ends: the labels alone would cut across them."""
    bar = np.c_[[-1.2, -0.6, 0, 0.5, 0.9], [-1] * 5]
    X, partial = np.vstack([bar, -bar[::-1]]), np.r_[0, [-1] * 8, 1]
    model = TSVM(C=10, unlabeled_weight=4).fit(X, partial)

    assert TSVM(C=10, unlabeled_weight=0).fit(X, partial).predict(X[4:6]).tolist() == [1, 0]

    def solved(chosen):
        y = np.isin(np.arange(10), [*chosen, 9]) * 1
        svm = LinearSVC(C=10, intercept_scaling=100, tol=1e-10).fit(X, y)
        shortfalls = np.maximum(1 - (2 * y - 1) * svm.decision_function(X), 0)
        return (svm.coef_**2).sum() / 2 + 10 * (shortfalls**2).sum(), y, svm

    _, y, svm = min(map(solved, itertools.combinations(range(1, 9), 4)), key=lambda s: s[0])
    assert model.transduction_.tolist() == y.tolist() == [0] * 5 + [1] * 5
    assert_allclose(model.decision_function(X), svm.decision_function(X), atol=1e-3)


def test_multiclass_tsvm_is_stationary_as_stated(blobs):
    X, _, partial = blobs
    model = TSVM(priors=[3, 2, 2]).fit(X, partial)
    y, weights = model.transduction_, np.where(partial >= 0, 1, 9 / 231)
    assert np.bincount(y[partial < 0]).tolist() == [99, 66, 66]

    def objective(flat):
        f = X @ flat[:-3].reshape(3, -1).T + flat[-3:]
        losses = (np.maximum(1 - f[np.arange(len(y)), y, None] + f, 0) ** 2).sum(axis=1) - 1
        return (flat[:-3] ** 2).sum() / 2 + weights @ losses

    slopes = approx_fprime(np.r_[model.coef_.ravel(), model.intercept_], objective)
    assert_allclose(slopes, 0, atol=5e-3)


def test_rbf_tsvm_bends(moons):
    X, y, partial = moons
    assert TSVM().fit(X, partial).score(X, y) < 0.9
    assert TSVM("rbf").fit(X, partial).score(X, y) > 0.97


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 999), st.integers(2, 5), st.integers(1, 40))
def test_switching_keeps_quotas_and_leaves_no_gainful_pair(seed, n_classes, n):
    rng = np.random.default_rng(seed)
    costs, shares = rng.normal(size=(n, n_classes)), rng.dirichlet(np.ones(n_classes))
    codes = fill_quotas(costs, shares)
    counts = np.bincount(codes, minlength=n_classes)
    assert np.abs(counts - n * shares).max() <= 1
    while switch_pairs(costs, codes):
        assert_array_equal(np.bincount(codes, minlength=n_classes), counts)
    moves = costs[np.arange(n), codes, None] - costs[:, codes]
    assert (moves + moves.T).max() <= 1e-9


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_laprls_matches_the_dense_solution(task, blobs, few):
    X, y = blobs[0][:80], blobs[1][:80]
    graph, partial = graphssl.knn_graph(X), few(y)
    known = partial >= 0
    K, L = rbf_kernel(X, gamma=0.4), graph.laplacian().toarray()
    if task == "regression":
        targets, given, pinned = (
            X[:, :2] ** 2,
            np.where(known[:, None], X[:, :2] ** 2, np.nan),
            known,
        )
    else:
        targets, given, pinned = np.eye(3)[y], partial, slice(None)
    model = LapRLS(task, lam=2, alpha=0.01, gamma=0.4).fit(X, given, graph=graph)
    level, centre = targets[known].mean(axis=0), K[pinned].mean(axis=0)
    A = K[known] - centre
    system = A.T @ A + 0.01 * K + 2 * K @ L @ K / (L @ K).trace()
    a = np.linalg.solve(system, A.T @ (targets[known] - level))
    new = blobs[0][80:]
    found = model.predict(new) if task == "regression" else model.decision_function(new)
    assert_allclose(found, (rbf_kernel(new, X, gamma=0.4) - centre) @ a + level, atol=1e-5)


def test_laprls_through_landmarks_on_many_rows(few):
    X, y = make_moons(10_000, noise=0.06, random_state=0)
    model = LapRLS(n_landmarks=100).fit(X, few(y))
    assert model.score(*make_moons(500, noise=0.06, random_state=1)) > 0.99


def test_laprls_regresses_along_a_spiral():
    turn = np.linspace(2, 14, 600)
    X = turn[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    given = np.where(np.arange(600) % 66 == 0, turn, np.nan)
    model = LapRLS("regression").fit(X, given)
    assert is_regressor(model)
    assert model.score(X, turn) > 0.98 > LapRLS("regression", lam=0).fit(X, given).score(X, turn)
    assert model.score(X, given) > 0.98


def test_laprls_targets_may_be_known_on_different_rows(blobs):
    X = blobs[0]
    given = np.where(np.random.default_rng(0).random((240, 2)) < 0.2, X[:, :2], np.nan)
    both = LapRLS("regression").fit(X, given).predict(X)
    assert_allclose(both[:, 1], LapRLS("regression").fit(X, given[:, 1]).predict(X), atol=1e-8)


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_blocks_of_rows_give_the_answer_of_one(kind, blobs, monkeypatch):
    X, _, partial = blobs
    expected = EntropyRegularizedLogistic(tol=1e-13).fit(X, partial).coef_
    monkeypatch.setattr("graphssl.methods.linear._BLOCK", 300)
    found = EntropyRegularizedLogistic(tol=1e-13).fit(kind(X), partial).coef_
    assert_allclose(found, expected, atol=1e-4)
