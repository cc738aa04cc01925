"""Searches that libraries do: other metrics, and sparse data too large for exact search."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.features import Matrix
from graphssl.base.threads import thread_count
from graphssl.neighbors.exact import Found, without_self
from graphssl.neighbors.tree import check_edges_fit
from graphssl.neighbors.trial import MIN_RECALL, SAMPLE_SIZE, measure_recall

_EFFORTS = (2, 4, 6)  # neighbours to search for, as a multiple of those wanted


def exact_by_library(X: Matrix, Q: Matrix, k: int, metric: Any) -> Found:
    """The k rows of X nearest to each query, in any metric of scikit-learn or pynndescent."""
    distances, rows = _index(X, metric).kneighbors(Q, k)
    return rows.astype(np.int32), np.square(distances, dtype=np.float32)


def descend(
    X: Matrix, k: int, vital: int, metric: Any, rng: np.random.Generator
) -> tuple[Found, float]:
    """Neighbours by NN-descent, and their recall. The search widens while recall is poor."""
    from pynndescent import NNDescent

    n = X.shape[0]
    sample = rng.choice(n, min(n, SAMPLE_SIZE), replace=False)
    truth = exact_by_library(X, X[sample], vital + 1, metric)[1]
    data = sp.csr_matrix(X) if sp.issparse(X) else X
    for effort in _EFFORTS:
        width, seed = min(n - 1, max(k, int(effort * vital)) + 1), int(rng.integers(2**31))
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # gaps are mended below
            index = NNDescent(
                data, metric, n_neighbors=width, random_state=seed, n_jobs=thread_count()
            )
        rows, distances = (part[:, : k + 1] for part in index.neighbor_graph)
        squares = np.square(distances, dtype=np.float32)
        if len(short := np.flatnonzero((rows < 0).any(axis=1))):
            rows[short], squares[short] = exact_by_library(X, X[short], k + 1, metric)
        recall = measure_recall(squares[sample, 1:], truth[:, 1:] * (1 + 1e-4))
        if recall >= MIN_RECALL:
            break
    return without_self(rows.astype(np.int32), squares), recall


def pairs_by_library(
    X: Matrix, radius: float, metric: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR offsets, rows and distances of the pairs within `radius`."""
    index, sample, radius = _index(X, metric), X[:: 1 + X.shape[0] // 64], min(radius, 1e150)
    check_edges_fit(index.radius_neighbors_graph(sample, radius).nnz * X.shape[0] / sample.shape[0])
    pairs = index.radius_neighbors_graph(radius=radius, mode="distance")
    return pairs.indptr, pairs.indices, pairs.data


def _index(X: Matrix, metric: Any) -> Any:
    from sklearn.neighbors import VALID_METRICS, NearestNeighbors

    if metric == "precomputed":
        raise ValueError("For precomputed distances, use knn_graph(Neighbors(indices, distances)).")
    if not callable(metric) and metric not in VALID_METRICS["brute"]:
        from pynndescent.distances import named_distances

        if metric not in named_distances:
            names = ", ".join(sorted(named_distances))
            raise ValueError(f"Unknown metric {metric!r}. Choose one of: {names}.")
        metric = named_distances[metric]
    return NearestNeighbors(metric=metric, algorithm="brute", n_jobs=thread_count()).fit(X)
