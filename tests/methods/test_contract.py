"""What every classifier promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

import graphssl
from graphssl import methods

HALVES = slice(0, None, 2), slice(1, None, 2)
PLAIN = [
    methods.SemiSupervisedGMM(),
    methods.SelfTraining(),
    methods.EntropyRegularizedLogistic(),
    methods.TSVM(),
    methods.TSVM("rbf"),
    methods.LapRLS(),
    methods.ClusterThenLabel(),
    methods.SeededKMeans(),
]
ALL = [*PLAIN, methods.SemiSupervisedNB(), methods.CoTraining(HALVES)]


@pytest.fixture(params=ALL, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture
def data(few):
    X, y = make_blobs(120, centers=4 + 5 * np.tile(np.eye(3), 2), cluster_std=0.7, random_state=0)
    return X, y, few(y)


def test_names_load_lazily_from_the_package():
    assert graphssl.TSVM is methods.TSVM


def test_labels_come_back_in_their_own_kind(model, data):
    X, y, partial = data
    names, index = np.array(["cat", "dog", "eel", None]), np.arange(len(y))[::-1] + 7
    frame = pd.DataFrame(X, index, columns=list("abcdef"))
    given = pd.Series(names[partial], index, dtype="category")
    model.fit(frame, given.sort_index())
    assert model.transduction_.index.equals(frame.index)
    assert_array_equal(model.transduction_, names[y])
    assert_array_equal(model.predict(frame[:9]), names[y[:9]])
    assert model.converged_
    assert model.score(frame, given) == 1


def test_score_counts_only_labelled_rows(model, data):
    X, y, partial = data
    asked = np.full(len(y), -1)
    asked[:4] = [*y[:3], (y[3] + 1) % 3]
    assert model.fit(X, partial).score(X, asked) == 0.75


def test_minus_one_can_be_a_class(model, data):
    X, y, partial = data
    model.set_params(unlabeled=9).fit(X, np.where(partial < 0, 9, partial - 1))
    assert_array_equal(model.predict(X), y - 1)


def test_inputs_survive_and_fits_repeat(model, data):
    X, _, partial = data
    X.flags.writeable = partial.flags.writeable = False
    first = pickle.loads(pickle.dumps(model.fit(X, partial)))
    assert_array_equal(first.predict(X[::-1]), model.fit(X, partial).predict(X)[::-1])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_narrow_types_give_the_same_answer(model, data, dtype):
    X, _, partial = data
    X = (X * 15).round()
    expected = model.fit(X, partial).predict(X)
    X = np.asfortranarray(X, dtype)
    assert_array_equal(model.fit(X, partial).predict(X), expected)


def test_wide_sparse_rows(model, data):
    X, y, partial = data
    X = sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 3000))], format="csr")
    if isinstance(model, methods.SemiSupervisedGMM):
        with pytest.raises(ValueError, match="TruncatedSVD"):
            model.fit(X, partial)
    else:
        assert_array_equal(model.fit(X, partial).predict(X), y)


def test_one_label_a_class_and_no_unlabelled_row(model, data, few):
    X, y, _ = data
    assert model.fit(X, few(y, 1)).score(X, y) > 0.95
    assert model.fit(X, y).score(X, y) == 1


def test_a_graph_with_an_unlabelled_island(model, data):
    X, y, partial = data
    W = graphssl.knn_graph(X).W.toarray()
    island = np.flatnonzero(partial < 0)[:5]
    W[island], W[:, island] = 0, 0
    assert model.fit(X, partial, graph=W).score(X, y) > 0.95


def test_bad_input_is_refused(model, data):
    X, _, partial = data
    with pytest.raises(ValueError, match="no label at all"):
        model.fit(X, np.full(len(X), -1))
    with pytest.raises(ValueError, match="119 entries"):
        model.fit(X, partial[1:])
    with pytest.raises(ValueError, match="graph has 50 nodes"):
        model.fit(X, partial, graph=graphssl.knn_graph(X[:50]))
    X[5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, partial)


@pytest.mark.parametrize(
    "model",
    [
        methods.SemiSupervisedGMM(max_iter=1),
        methods.SelfTraining(max_iter=1),
        methods.EntropyRegularizedLogistic(max_iter=1),
        methods.SeededKMeans(max_iter=1),
        methods.CoTraining(HALVES, max_iter=1),
        methods.ConstrainedKMeans(3, max_iter=1),
    ],
    ids=repr,
)
def test_stopping_early_warns(model, blobs):
    with pytest.warns(graphssl.ConvergenceWarning, match="max_iter"):
        model.fit(blobs[0], blobs[2])
    assert not model.converged_


@pytest.mark.parametrize("model", PLAIN, ids=repr)
def test_defaults_beat_the_labels_alone(model, few, moons):
    X, y = make_blobs(450, 30, centers=3, cluster_std=10, random_state=0)
    if isinstance(model, methods.ClusterThenLabel):  # it needs gaps between the classes
        X, y, _ = moons
    X, gains = scale(X), []
    for partial in (few(y, seed=seed) for seed in range(3)):
        alone = LogisticRegression().fit(X[partial >= 0], y[partial >= 0])
        gains.append(clone(model).fit(X, partial).score(X, y) - alone.score(X, y))
    assert np.mean(gains) > 0.02


@pytest.mark.filterwarnings("ignore::graphssl.methods.UnlabeledDataWarning")
@pytest.mark.parametrize(
    "model",
    [m for m in ALL if not isinstance(m, methods.LapRLS | methods.ClusterThenLabel)],
    ids=repr,
)
def test_a_graph_helps(model, few):
    X, y = load_digits(return_X_y=True)
    X, y = X[:500] / 4, y[:500]
    model, partial = clone(model), few(y, 1)
    without = model.fit(X, partial).score(X, y)
    assert model.fit(X, partial, graph=graphssl.knn_graph(X)).score(X, y) > without + 0.01


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [*ALL[:-1], methods.LapRLS("regression"), methods.ConstrainedKMeans(3)],
    ids=repr,
)
def test_scikit_learn_conventions(model):
    results = check_estimator(model, on_fail=None)
    errors = [str(result["exception"]) for result in results if result["status"] == "failed"]
    # The checks take -1 for a class, and ask for fewer clusters than there are classes.
    assert [e for e in errors if "-1 means no label" not in e and "n_clusters must" not in e] == []
