import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from graphssl import Neighbors, epsilon_graph, knn_graph, nearest_neighbors, rbf_graph


def cloud(n=80, width=3):
    X = np.random.default_rng(n).standard_normal((n, width))
    return X, cdist(X, X)


def chosen(distances, k):
    ranks = distances.argsort().argsort()
    return (ranks >= 1) & (ranks <= k)


@given(st.integers(2, 90), st.integers(1, 12), st.booleans())
def test_textbook_knn_weights(n, k, mutual):
    X, distances = cloud(n)
    edges = chosen(distances, k)
    edges = edges & edges.T if mutual else edges | edges.T
    graph = knn_graph(X, k, gamma=0.7, mutual=mutual)
    assert_allclose(graph.W.toarray(), edges * np.exp(-0.7 * distances**2), 1e-4)
    assert_allclose(graph.D.toarray(), np.diag(graph.W.sum(axis=1)))


def test_adaptive_weights_follow_their_formula():
    X, distances = cloud()
    edges, lists = chosen(distances, 10), chosen(distances, 20) + np.eye(80)
    sigma = np.sort(distances)[:, 10]
    expected = np.exp(-3 * distances**2 / np.outer(sigma, sigma))
    common = lists @ lists.T
    expected *= (common / 21) ** 2 * np.where(edges & edges.T, 1, 0.2) * (edges | edges.T)
    W = knn_graph(X).W.toarray()
    assert_allclose(
        W, np.where(expected > 0, expected.clip(0.005 * expected[expected > 0].mean()), 0), 1e-4
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_epsilon_and_all_pairs_weights(metric):
    X, _ = cloud(150)
    distances = cdist(X, X, metric)
    weights = np.exp(-0.5 * distances**2) - np.eye(150)
    assert_allclose(rbf_graph(X, 0.5, metric=metric).W.toarray(), weights, 1e-4, 1e-12)
    W = epsilon_graph(X, 0.9, 0.5, metric=metric).W.toarray()
    assert_allclose(W, weights * (distances <= 0.9), 1e-4, 1e-12)


def test_epsilon_is_inclusive_and_keeps_copies():
    assert epsilon_graph([[0], [1], [1], [3]], 1, gamma=0).W.toarray().tolist() == [
        [0, 1, 1, 0],
        [1, 0, 1, 0],
        [1, 1, 0, 0],
        [0, 0, 0, 0],
    ]


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_default_weights_ignore_scale(scale):
    X, _ = cloud()
    for build in lambda X, _: knn_graph(X), lambda X, _: rbf_graph(X), epsilon_graph:
        assert_allclose(build(X * scale, scale).W.toarray(), build(X, 1).W.toarray(), 1e-3)


def test_lists_give_the_same_graph_as_rows():
    X, _ = cloud()
    nn = nearest_neighbors(X, 20)
    for lists in nn, Neighbors(nn.indices, nn.distances):
        for gamma in None, 1:
            assert_allclose(
                knn_graph(lists, 10, gamma).W.toarray(), knn_graph(X, 10, gamma).W.toarray(), 1e-4
            )


def test_islands_are_bridged_at_their_nearest_points_unless_gamma_is_given(blobs):
    X, y = blobs([40, 30], gap=50)
    assert connected_components(knn_graph(X, gamma=0).W)[0] == 2
    W = knn_graph(X).W.toarray()
    across = W[y == 0][:, y == 1]
    assert np.flatnonzero(across).tolist() == [cdist(X[y == 0], X[y == 1]).argmin()]
    assert across.max() < 0.01 * W[W > 0].mean()


def test_many_islands_end_up_joined():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 20)).repeat(25, axis=0) + 0.01 * rng.standard_normal((7500, 20))
    assert connected_components(knn_graph(X).W)[0] == 1


def test_copies_make_no_hub():
    X, _ = cloud(200)
    W = knn_graph(np.vstack([X, X[[0] * 2000]])).W
    assert np.isfinite(W.data).all()
    assert not W.diagonal().any()
    assert np.diff(W.indptr).max() < 40
    assert connected_components(W)[0] == 1


def test_empty_sparse_rows_get_no_edges():
    X = sp.vstack(
        [sp.random_array((300, 50_000), density=0.001, rng=0), sp.csr_array((20, 50_000))]
    )
    degrees = knn_graph(X).degrees
    assert degrees[:300].all()
    assert not degrees[300:].any()


@pytest.mark.parametrize("build", [rbf_graph, lambda X: epsilon_graph(X, 10)])
def test_graphs_too_large_for_memory_are_refused(build):
    with pytest.raises(MemoryError, match=r"about [\d,.]+ GB"):
        build(np.random.default_rng(0).random((500_000, 2)))
