import itertools

import networkx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

import graphssl
from graphssl.methods import (
    ClusterThenLabel,
    ConstrainedKMeans,
    ImpossibleConstraintsError,
    SearchLimitError,
    SeededKMeans,
)
from graphssl.methods.communities import communities

LINE = np.array([[0.0], [1], [2], [10], [11], [12], [30], [31]])


def test_seeds_keep_their_cluster():
    model = SeededKMeans().fit(LINE[:6], ["a", None, "b", None, None, "b"])
    assert model.labels_.tolist() == [0, 0, 1, 1, 1, 1]
    assert_allclose(model.cluster_centers_, [[0.5], [8.75]])
    assert model.inertia_ == pytest.approx(0.5 + 62.75)
    assert model.predict([[2]]).tolist() == ["a"]


@pytest.mark.parametrize("sparse", [False, True])
def test_seeded_matches_kmeans_from_the_same_start(sparse, blobs):
    X, y, _ = blobs
    X = np.hstack([X, np.zeros((len(X), 100))])
    middles = [((X - X[y == c].mean(axis=0)) ** 2).sum(axis=1).argmin() for c in range(3)]
    peer = KMeans(3, init=X[middles], tol=0).fit(X)
    model = SeededKMeans(tol=0).fit(
        sp.csr_array(X) if sparse else X, dict(zip(middles, "abc", strict=True))
    )
    assert_array_equal(model.labels_, peer.labels_)
    assert_allclose(model.cluster_centers_, peer.cluster_centers_, atol=1e-6)
    assert model.inertia_ == pytest.approx(peer.inertia_, rel=1e-5)


@pytest.mark.parametrize("move", [lambda X: X * 1e-30, lambda X: X * 1e30, lambda X: X + 1e9])
def test_seeded_ignores_units(move, blobs):
    X, _, partial = blobs
    expected = SeededKMeans().fit(X, partial).labels_
    assert_array_equal(SeededKMeans().fit(move(X), partial).labels_, expected)


def test_extra_clusters_find_an_unnamed_class():
    model = SeededKMeans(3).fit(LINE, [5, -1, -1, 7, -1, -1, -1, -1])
    assert model.transduction_.tolist() == [5, 5, 5, 7, 7, 7, -1, -1]
    with pytest.raises(ValueError, match="at least 2"):
        SeededKMeans(1).fit(LINE, [5, -1, -1, 7, -1, -1, -1, -1])


def test_constraints_by_hand():
    model = ConstrainedKMeans(2).fit(LINE[:6], must_link=[(2, 3), (3, 4)], cannot_link=[(0, 5)])
    assert adjusted_rand_score(model.labels_, [0, 0, 1, 1, 1, 1]) == 1
    assert_allclose(np.sort(model.cluster_centers_, axis=0), [[0.5], [8.75]])


def test_a_greedy_dead_end_is_no_failure():
    # Greedy assignment sends rows 0 and 1 to different ends, and row 2 then fits nowhere.
    labels = ConstrainedKMeans(2).fit_predict([[0], [10], [5]], cannot_link=[(0, 2), (1, 2)])
    assert labels[0] == labels[1] != labels[2]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 9999), st.integers(1, 4), st.integers(0, 2), st.integers(0, 18))
def test_constraints_hold_or_are_truly_impossible(seed, k, n_must, n_cannot):
    rng, pairs = np.random.default_rng(seed), list(itertools.combinations(range(7), 2))
    X, pairs = rng.normal(size=(7, 2)), rng.permutation(pairs)
    must, cannot = pairs[:n_must], pairs[n_must : n_must + n_cannot]

    def meets(labels):
        together = (labels[:, must[:, 0]] == labels[:, must[:, 1]]).all(axis=1)
        return together & (labels[:, cannot[:, 0]] != labels[:, cannot[:, 1]]).all(axis=1)

    every = np.indices([k] * 7).reshape(7, -1).T
    allowed, model = every[meets(every)], ConstrainedKMeans(k, tol=0)
    if len(allowed) == 0:
        with pytest.raises(ImpossibleConstraintsError):
            model.fit(X, must_link=must, cannot_link=cannot)
        return
    model.fit(X, must_link=must, cannot_link=cannot)
    assert meets(model.labels_[None]).all()
    if k == 2:  # no allowed assignment to these centres is cheaper
        best = ((X - model.cluster_centers_[allowed]) ** 2).sum(axis=(1, 2)).min()
        assert model.inertia_ == pytest.approx(best, abs=1e-5)


def test_contradictions_name_the_rows():
    with pytest.raises(ImpossibleConstraintsError, match=r"Rows 1 and 6 .* chain 1, 4, 6\."):
        ConstrainedKMeans(3).fit(LINE, must_link=[(1, 4), (4, 6), (4, 0)], cannot_link=[(1, 6)])
    with pytest.raises(ImpossibleConstraintsError, match="impossible") as caught:
        ConstrainedKMeans(2).fit(LINE, cannot_link=[(0, 1), (1, 2), (2, 5), (5, 7), (7, 2)])
    assert caught.value.rows == [2, 5, 7]


def test_giving_up_is_not_impossibility():
    hard = networkx.mycielski_graph(5)  # needs five colours, and has no triangle to show it
    X, cannot = np.random.default_rng(0).normal(size=(len(hard), 2)), list(hard.edges)
    with pytest.raises(SearchLimitError, match="max_backtracks"):
        ConstrainedKMeans(4, max_backtracks=10).fit(X, cannot_link=cannot)
    with pytest.raises(ImpossibleConstraintsError):
        ConstrainedKMeans(4).fit(X, cannot_link=cannot)


def test_true_constraints_improve_the_clusters(blobs):
    X, y, _ = blobs
    pairs = np.random.default_rng(0).integers(len(X), size=(400, 2))
    same = y[pairs[:, 0]] == y[pairs[:, 1]]
    labels = ConstrainedKMeans(3).fit_predict(X, must_link=pairs[same], cannot_link=pairs[~same])
    assert_array_equal(labels[pairs[:, 0]] == labels[pairs[:, 1]], same)
    assert adjusted_rand_score(y, labels) > adjusted_rand_score(
        y, ConstrainedKMeans(3).fit_predict(X)
    )


@pytest.mark.parametrize("pairs", [[(0, 8)], [(-1, 2)], [(0.5, 1)], [1, 2], [(0, 1, 2)]])
def test_malformed_pairs_are_refused(pairs):
    with pytest.raises(ValueError, match="must_link"):
        ConstrainedKMeans(2).fit(LINE, must_link=pairs)


@pytest.mark.parametrize(
    "clusterer", [KMeans(3, n_init=5, random_state=0), DBSCAN(1.5, min_samples=2)]
)
@pytest.mark.parametrize(("empty", "last"), [("nearest", 7), ("unknown", -1)])
def test_clusters_vote(clusterer, empty, last):
    model = ClusterThenLabel(clusterer, empty=empty).fit(LINE, [5, 5, 7, -1, 7, -1, -1, -1])
    assert model.transduction_.tolist() == [5, 5, 7, 7, 7, 7, last, last]
    assert model.predict([[2.1], [29]]).tolist() == [5, last]


def test_noise_rows_stand_alone():
    model = ClusterThenLabel(DBSCAN(1.5, min_samples=2))
    model.fit([[-9], [0], [1], [10], [11], [20]], [-1, 0, -1, 1, -1, -1])
    assert model.transduction_.tolist() == [0, 0, 0, 1, 1, 1]


def test_the_graph_labels_empty_clusters(moons):
    X, y, partial = moons
    model = ClusterThenLabel(KMeans(30, random_state=0))
    assert model.fit(X, partial).score(X, y) < 0.97
    assert model.fit(X, partial, graph=graphssl.knn_graph(X)).score(X, y) == 1
    assert ClusterThenLabel().fit(X, partial).score(X, y) == 1


def test_communities_match_networkx():
    ring = networkx.ring_of_cliques(6, 5)
    assert_array_equal(communities(graphssl.Graph.from_networkx(ring), 1), np.arange(30) // 5)
    club = networkx.karate_club_graph()
    found = communities(graphssl.Graph.from_networkx(club), 1)
    ours = [np.flatnonzero(found == cluster) for cluster in np.unique(found)]
    theirs = networkx.community.louvain_communities(club, seed=0)
    modularity = networkx.community.modularity
    assert modularity(club, ours) > modularity(club, theirs) - 0.02
