"""From rows to a graph: nearest neighbours, a radius, or all pairs."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import check_count, check_number, warn
from graphssl.base.features import check_features
from graphssl.base.progress import stage
from graphssl.base.rows import index_of
from graphssl.base.sorting import inverse_of
from graphssl.base.threads import in_pieces, thread_limit
from graphssl.graph.adjacency import Adjacency, assemble, renumber
from graphssl.graph.connectivity import find_components
from graphssl.graph.graph import Graph
from graphssl.graph.joins import bridges, ties
from graphssl.graph.layout import Layout
from graphssl.graph.weights import SHARPNESS, adaptive_edges, knn_edges, local_scales
from graphssl.neighbors.libraries import pairs_by_library
from graphssl.neighbors.lists import Neighbors, lists_of, nearest_neighbors
from graphssl.neighbors.search import Search, search
from graphssl.neighbors.space import NATIVE_METRICS, fit_frame
from graphssl.neighbors.tree import check_edges_fit, pairs_within
from graphssl.shards.build import Resources, search_shards
from graphssl.shards.sources import open_shards

P = ParamSpec("P")
_BRIDGE = 0.005  # of the mean weight
_UNDERFLOW = 745  # exp(−x) is zero beyond this
_LIGHTEST_PAIR = 1e-9  # in an adaptive all-pairs graph


def _keeps_index(
    build: Callable[Concatenate[Any, P], Graph],
) -> Callable[Concatenate[Any, P], Graph]:
    """Name the nodes after a frame's index, so that a Series of labels still pairs by it."""

    @functools.wraps(build)
    def named(X: Any, *args: P.args, **options: P.kwargs) -> Graph:
        graph = build(X, *args, **options)
        index = X.index if isinstance(X, Neighbors) else index_of(X)
        if index is not None and index.is_unique:
            graph.names = index.tolist()
        return graph

    return named


@_keeps_index
def knn_graph(
    X: Any,
    k: int = 10,
    gamma: float | None = None,
    *,
    metric: Any = "euclidean",
    mutual: bool = False,
    exact: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    memory_limit: Any = None,
    work_dir: Any = None,
    client: Any = None,
) -> Graph:
    """Join each row to its k nearest neighbours.

    Args:
        X: Dense or sparse rows, or `Neighbors`.
        gamma: Makes the weights exactly exp(−γd²). Without it they adapt to the data, and islands
            are joined to their nearest outside points by weak edges.
        mutual: Keep an edge only if both ends chose each other, not if either did.
        metric, exact, random_state: As for `nearest_neighbors`.
        memory_limit, work_dir, client: For features larger than memory, when X is a memory-mapped
            or Dask array, or .npy or Parquet files. See docs/large-data.md.
    """
    k = check_count("k", k)
    gamma = None if gamma is None else check_number("gamma", gamma, closed=True)
    with thread_limit(n_jobs):
        if (resources := Resources(memory_limit, work_dir, client)).apply_to(X):
            found = search_shards(open_shards(X), k, metric, exact, random_state, resources)[0]
            return graph_of_search(found, k, gamma, mutual)
        if gamma is not None:
            if not isinstance(X, Neighbors):
                X = nearest_neighbors(X, k, metric, exact, random_state=random_state)
            return _textbook_graph(X, k, gamma, mutual)
        if isinstance(X, Neighbors):
            return adaptive_graph(X.as_search(), k, mutual)
        return adaptive_graph(
            search(check_features(X), 2 * k, metric, exact, random_state, k), k, mutual
        )


@_keeps_index
def epsilon_graph(
    X: Any,
    eps: float,
    gamma: float | None = None,
    *,
    metric: Any = "euclidean",
    n_jobs: int | None = None,
) -> Graph:
    """Join all pairs at most `eps` apart, with weight exp(−γd²); γ is 3/eps² by default."""
    eps = check_number("eps", eps)
    gamma = SHARPNESS / eps**2 if gamma is None else check_number("gamma", gamma, closed=True)
    with thread_limit(n_jobs):
        pairs, order = _distances_within(check_features(X), eps, metric)
        weights = pairs.weights

        def weigh(start: int, stop: int) -> None:
            weights[start:stop] = np.exp(-gamma * weights[start:stop] ** 2)

        in_pieces(weigh, len(weights), 1 << 16)
        return _graph_of(pairs, order)


@_keeps_index
def rbf_graph(
    X: Any, gamma: float | None = None, *, metric: Any = "euclidean", n_jobs: int | None = None
) -> Graph:
    """Join all pairs, with weight exp(−γd²) or, by default, exp(−3d²/σᵢσⱼ).

    σ is the distance to the tenth neighbour. Time and memory grow as n².
    """
    X = check_features(X)
    check_edges_fit(float(X.shape[0]) ** 2)
    with thread_limit(n_jobs):
        pairs, order = _distances_within(X, np.inf, metric)
        if gamma is not None:
            weights = np.exp(-check_number("gamma", gamma, closed=True) * pairs.weights**2)
        else:
            distances = pairs.weights / (pairs.weights.max(initial=0) or 1)
            nearest = np.sort(distances.reshape(pairs.n, -1), axis=1)[:, :10]
            sigma = local_scales(nearest**2)
            exponent = distances**2 / (np.repeat(sigma, pairs.n - 1) * sigma[pairs.targets])
            weights = np.maximum(np.exp(-SHARPNESS * exponent), _LIGHTEST_PAIR)
        return _graph_of(pairs._replace(weights=weights), order)


def graph_of_search(found: Search, k: int, gamma: float | None, mutual: bool = False) -> Graph:
    if gamma is None:
        return adaptive_graph(found, k, mutual)
    return _textbook_graph(lists_of(found, min(k, len(found.copies.group) - 1)), k, gamma, mutual)


def adaptive_graph(found: Search, k: int, mutual: bool = False) -> Graph:
    """The adaptive kNN graph of the distinct rows, with islands bridged and copies tied on."""
    with stage("weights"):
        n, copies, k = len(found.near), found.copies, min(k, found.near.shape[1])
        order = np.arange(n, dtype=np.int32) if found.order is None else found.order
        edges, mean = adaptive_edges(*_renumbered(found, order, k), k, mutual)
        graph = assemble(n, edges, np.float32)
        parts = find_components(graph)
        if parts.n > 1 and found.points is not None and not mutual:
            edges.append(bridges(found.points, order, parts, _BRIDGE * mean))
        if not copies.trivial:
            others = np.delete(np.arange(len(copies.group), dtype=np.int32), copies.originals)
            order = np.concatenate([copies.originals[order], others])
            edges.append(ties(copies, inverse_of(order), graph.degrees()))
        if len(order) > n or 2 * sum(len(weights) for *_, weights in edges) > len(graph.targets):
            del graph
            graph = assemble(len(order), edges, np.float32)
            parts = find_components(graph)
        twins = None if copies.trivial else copies.group
        return Graph.from_layout(Layout(graph, order, parts, twins=twins), found.recall)


def _renumbered(found: Search, order: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """2k neighbours and k squared distances for each row, all numbered by `order`."""
    place = np.append(inverse_of(order), np.int32(-1))  # gaps stay gaps
    near = np.empty(found.near[:, : 2 * k].shape, np.int32)
    squares = np.empty((len(order), k), np.float32)

    def gather(start: int, stop: int) -> None:
        near[start:stop] = place.take(found.near.take(order[start:stop], axis=0)[:, : 2 * k])
        squares[start:stop] = found.squares.take(order[start:stop], axis=0)[:, :k]

    in_pieces(gather, len(order), 1 << 13)
    return near, squares


def _textbook_graph(lists: Neighbors, k: int, gamma: float, mutual: bool) -> Graph:
    with stage("weights"):
        near, squares, unit = lists.squared(k)
        rate = gamma * unit**2
        edges = knn_edges(
            near, squares, near.shape[1], mutual, lambda p: np.exp(-rate * p.squares.astype(float))
        )
        if (
            squares.size
            and rate * float(np.median(squares[:: 1 + len(near) // 999, 0])) > _UNDERFLOW
        ):
            warn(
                f"gamma={gamma:g} is so large for X's distances that most weights are zero, and "
                "most rows will stay unknown. Lower gamma, or leave it out.",
                UserWarning,
            )
        return Graph.from_layout(Layout.of(assemble(len(near), edges, np.float64)), lists.recall)


def _distances_within(X: Any, radius: float, metric: Any) -> tuple[Adjacency, np.ndarray | None]:
    """The pairs within `radius`, with distances in place of weights; and an order, if one came."""
    frame = fit_frame(X, metric)
    points, order = frame.place(X), None
    native = frame.metric in NATIVE_METRICS and frame.dense
    if native and (frame.metric == "euclidean" or points.any(axis=1).all()):
        square = 2 * radius if frame.metric == "cosine" else (radius / frame.unit) ** 2
        offsets, (targets, squares), order = pairs_within(points, square)
        distances = frame.distances(squares.astype(np.float64))
    else:
        offsets, targets, distances = pairs_by_library(points, radius / frame.unit, frame.metric)
        distances = distances * np.float64(frame.unit)
    return Adjacency(
        offsets.astype(np.int64), targets.astype(np.int32, copy=False), distances
    ), order


def _graph_of(pairs: Adjacency, order: np.ndarray | None) -> Graph:
    if order is None or not pairs.weights.all():  # the door mends rounding and drops zeros
        return Graph(sp.csr_array(pairs.to_scipy()))
    graph = renumber(pairs, order)
    return Graph.from_layout(Layout(graph, order))
