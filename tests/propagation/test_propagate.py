import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import graphssl
from graphssl import propagate
from graphssl.bench.datasets import few_labels

METHODS = ["auto", "harmonic", "iterative", "spreading", "laprls", "poisson"]


@pytest.fixture(scope="module")
def small(digits):
    X, y = digits[0][:500], digits[1][:500]
    return X, y, few_labels(y, 5)


@pytest.mark.parametrize("method", METHODS)
def test_raw_digits(method, small):
    X, y, partial = small
    result = propagate(X, partial, method)
    assert np.mean(result.labels == y) > 0.94
    assert_array_equal(result.proba.argmax(axis=1), result.labels)
    assert_allclose(result.proba.max(axis=1), result.confidence)
    assert_allclose(
        result.smoothness, np.sum(result.scores * (result.graph.laplacian() @ result.scores)), 1e-3
    )


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X.astype(np.float32))
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "tiny": lambda X, _: X * 1e-6,
    "huge": lambda X, _: X * 1e6,
    "shifted": lambda X, _: X + 1e4,
    "tiny float32": lambda X, _: np.float32(X * 1e-6),
    "shifted float32": lambda X, _: np.float32(X + 1e4),
    "uint8": lambda X, _: X.astype(np.uint8),
    "float16": lambda X, _: X.astype(np.float16),
    "big-endian": lambda X, _: X.astype(">f4"),
    "fortran": lambda X, _: np.asfortranarray(X, np.float32),
    "strided": lambda X, _: np.float32(X).repeat(2, axis=1)[:, ::2],
    "mapped": memory_mapped,
    "lists": lambda X, _: X.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_x_changes_nothing(form, small, tmp_path):
    X, _, partial = small
    given = FORMS[form](X, tmp_path)
    before = np.array(given)
    assert_array_equal(propagate(given, partial).labels, propagate(X, partial).labels)
    assert_array_equal(given, before)


def test_boolean_features(small):
    X, _, partial = small
    assert_array_equal(propagate(X > 8, partial).labels, propagate(1.0 * (X > 8), partial).labels)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        ([[0], [1], [10], [11]], [0, -1, -1, 1], [0, 0, 1, 1]),
        ([[0, 5], [1, 5], [9, 5]], [0, -1, 1], [0, 0, 1]),
        ([[0], [1]], [0, 1], [0, 1]),
        ([[1], [1], [1], [1]], [0, 1, 1, 0], [0, 1, 1, 0]),
        ([[1], [1], [7], [7]], [0, -1, 1, -1], [0, 0, 1, 1]),
    ],
)
def test_tiny_inputs(method, X, y, expected):
    result = propagate(X, y, method)
    assert result.labels.tolist() == expected
    assert np.isfinite(result.proba).all()


@pytest.mark.parametrize("method", METHODS)
def test_copies_agree(method, small):
    X, y, _ = small
    source = np.random.default_rng(0).permutation(5000) % 500
    labels = propagate(X[source], few_labels(y[source], 5), method).labels
    assert all(len(set(labels[source == row])) == 1 for row in range(500))
    assert np.mean(labels == y[source]) > 0.85


def test_copies_of_conflicting_labels_share_one_doubtful_answer(small):
    X, _, partial = small
    result = propagate(np.vstack([X, X[[100] * 50] + 1]), [*partial, 4, 9, 9, *[-1] * 47])
    assert result.labels[503:].tolist() == [9] * 47
    assert_allclose(result.scores[-1, [4, 9]], [1 / 3, 2 / 3], 1e-6)


def test_a_gamma_that_erases_the_graph_warns(small):
    with pytest.warns(UserWarning, match="Lower gamma"):
        graphssl.knn_graph(small[0], gamma=20)


def test_wide_sparse_rows_stay_sparse():
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    words = rng.integers(300, size=(3000, 12)) + 200 * y[:, None]
    X = sp.csr_array(
        (np.ones(words.size), words.ravel() * 100, np.arange(3001) * 12), (3000, 50_000)
    )
    X = sp.vstack([X, sp.csr_array((10, 50_000))])
    partial = np.append(few_labels(y, 5), [-1] * 10)
    tracemalloc.start()
    labels = propagate(X, partial).labels
    assert tracemalloc.get_traced_memory()[1] < 200e6
    tracemalloc.stop()
    assert np.mean(labels[:3000] == y) > 0.95
    assert (labels[3000:] == -1).all()


@pytest.mark.parametrize("method", METHODS)
def test_an_unlabelled_island_is_labelled_with_low_confidence(method, blobs):
    X, y = blobs([200, 200, 40], gap=40)
    partial = np.where(y == 2, -1, few_labels(y, 20))
    result = propagate(X, partial, method)
    assert result.reached.all()
    assert result.confidence[y == 2].max() < 0.6 < result.confidence[y < 2].min()
    assert_array_equal(
        propagate(X, partial, method, min_confidence=0.7).labels, np.where(y == 2, -1, y)
    )
    assert not propagate(X, partial, method, gamma=0.1).reached[y == 2].any()


def test_a_thousand_classes_take_little_more_than_their_scores():
    rng, y = np.random.default_rng(0), np.arange(30_000) % 1000
    X = rng.standard_normal((1000, 16))[y] + 0.2 * rng.standard_normal((30_000, 16))
    partial = few_labels(y, 1)
    propagate(X[:2000], y[:2000] % 20)  # compile first
    tracemalloc.start()
    result = propagate(X, partial)
    assert tracemalloc.get_traced_memory()[1] < 2 * 30_000 * 1000 * 4
    tracemalloc.stop()
    assert np.mean(result.labels == y) > 0.99


@pytest.mark.parametrize("method", METHODS)
def test_given_labels_hold_unless_released(method, blobs):
    X, y = blobs([100, 100])
    partial = few_labels(y, 60)
    partial[0] = 1
    assert propagate(X, partial, method).labels[0] == 1
    if method == "spreading":
        assert propagate(X, partial, method, keep_labels=False).labels[0] == 0


def test_a_result_is_a_head_start_for_new_labels(digits):
    X, y = digits
    more = few_labels(y, 6)
    first = propagate(X, few_labels(y, 5), "harmonic")
    again = propagate(first, more, "harmonic")
    assert again.graph is first.graph
    assert_allclose(again.scores, propagate(X, more, "harmonic").scores, atol=1e-3)
    assert propagate(again, more, "harmonic").n_iter <= 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "magic"}, ValueError, "method must be one of"),
        ({"alpha": 0.5}, TypeError, "belongs to method='spreading'"),
        ({"colour": 1}, TypeError, "no option"),
        ({"method": "spreading", "alpha": 1}, ValueError, "below 1"),
        ({"tol": -1}, ValueError, "tol"),
        ({"max_iter": 0}, ValueError, "max_iter"),
        ({"gamma": -1}, ValueError, "gamma"),
        ({"priors": [1]}, ValueError, "priors"),
        ({"min_confidence": 90}, ValueError, "at most 1"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        propagate([[0], [1], [2]], [0, -1, 1], **options)


def test_summaries_say_what_happened(path_graph):
    result = propagate(path_graph(4), {0: "a", 3: "b"})
    assert "a: 2, b: 2" in repr(result)
    assert repr(result.graph) == "<Graph: 4 nodes, 3 edges, 1 component>"
    assert isinstance(result, graphssl.Result)
