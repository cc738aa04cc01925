"""The door for graphs that users already have: matrices, edge lists and NetworkX graphs."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import check_count
from graphssl.base.features import MAX_ROWS, check_features
from graphssl.base.jit import inline, kernel
from graphssl.base.labels import is_null
from graphssl.base.threads import in_pieces
from graphssl.graph.adjacency import Adjacency, from_scipy


def check_weights(W: Any) -> sp.csr_array:
    """A private symmetric copy of W: each pair keeps its larger weight, and self-loops go."""
    W = check_features(W, "W")
    if W.shape[0] != W.shape[1]:
        raise ValueError(f"W must be square; got shape {W.shape}. For features, use knn_graph(X).")
    dtype = np.result_type(W.dtype, np.float32) if W.dtype.itemsize <= 8 else np.float64
    W = sp.csr_array(W.astype(dtype))
    lightest = W.data.min(initial=1)
    if lightest < 0:
        at = W.data.argmin()
        row = np.searchsorted(W.indptr, at, "right") - 1
        raise ValueError(
            f"W holds a negative weight, {lightest:g}, at row {row}, "
            f"column {W.indices[at]}. Weights are similarities: clip them at 0, or shift them."
        )
    graph = from_scipy(W)
    bits = graph.weights.view(f"u{W.dtype.itemsize}")
    surveys = in_pieces(_survey, graph.n, graph.piece, graph, bits)
    if any(loops for _, loops in surveys):
        W, lightest = W - sp.diags_array(W.diagonal()), 0
    if lightest == 0:
        W.eliminate_zeros()
    if sum(imbalance for imbalance, _ in surveys) % 2**64:
        W = W.maximum(W.T)
    return from_scipy(W).to_scipy()


def read_edges(
    edges: Any, weights: Any, n_nodes: int | None
) -> tuple[sp.coo_array, list[Any] | None]:
    """An edge list as a matrix, and its nodes' names unless they are row numbers."""
    if not hasattr(edges, "shape"):
        edges = list(edges)
        if edges and isinstance(edges[0][-1], dict):
            raise ValueError("These edges carry NetworkX attributes. Use Graph.from_networkx(G).")
        plain = all(isinstance(end, int | np.integer) for edge in edges for end in edge[:2])
        edges = np.array(edges) if plain else _object_rows(edges)
    table = np.asarray(edges)
    table = table.reshape(0, 2) if table.size == 0 else table
    if table.ndim != 2 or table.shape[1] not in (2, 3):
        raise ValueError(
            f"edges must be rows of (a, b) or (a, b, weight); got shape {table.shape}."
        )
    if weights is None:
        weights = table[:, 2] if table.shape[1] == 3 else np.ones(len(table), np.float32)
    weights = (
        check_features(np.reshape(weights, (-1, 1)), "weights")[:, 0] if len(table) else np.ones(0)
    )
    if len(weights) != len(table):
        raise ValueError(f"There are {len(table):,} edges but {len(weights):,} weights.")
    if (weights < 0).any():
        raise ValueError(f"Edge {weights.argmin()} has a negative weight. Clip weights at 0.")
    ends, names = _number_nodes(table[:, :2])
    needed = int(ends.max(initial=-1)) + 1
    if n_nodes is not None and names is not None:
        raise ValueError("n_nodes applies only where nodes are row numbers; these have names.")
    n = needed if n_nodes is None else check_count("n_nodes", n_nodes, needed)
    if n > MAX_ROWS or (n_nodes is None and n > 10**6 + 100 * len(table)):
        raise ValueError(
            f"Whole numbers in edges are row numbers, and these go up to {n - 1:,}. If they are "
            "ids, pass them as text (edges.astype(str)); otherwise confirm with n_nodes=."
        )
    return sp.coo_array((weights, tuple(ends.astype(np.int32).T)), shape=(n, n)), names


def _object_rows(edges: list[Any]) -> np.ndarray:
    if len({len(edge) for edge in edges}) > 1:
        raise ValueError("edges must all be (a, b), or all be (a, b, weight).")
    cells = np.fromiter((cell for edge in edges for cell in edge), object)
    return cells.reshape(len(edges), -1)


def _number_nodes(ends: np.ndarray) -> tuple[np.ndarray, list[Any] | None]:
    if ends.dtype == object and all(isinstance(end, int | np.integer) for end in ends.flat):
        ends = ends.astype(np.int64)
    if (
        ends.dtype.kind in "iuf"
        and (ends >= 0).all()
        and (ends.dtype.kind != "f" or (ends % 1 == 0).all())
    ):
        return ends.astype(np.int64, copy=False), None
    numbers: dict[Any, int] = {}
    numbered = np.array([numbers.setdefault(end, len(numbers)) for end in ends.ravel().tolist()])
    if any(is_null(name) for name in numbers):
        raise ValueError("An edge has a missing end (None or NaN). Drop such edges first.")
    return numbered.reshape(-1, 2), list(numbers)


@inline
def _scramble(first: int, second: int, weight: int) -> np.uint64:
    state = (np.uint64(first) << np.uint64(32) | np.uint64(second)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(29) ^ np.uint64(weight)) * np.uint64(0xBF58476D1CE4E5B9)
    return (state ^ state >> np.uint64(32)) * np.uint64(0x94D049BB133111EB)


@kernel
def _survey(start: int, stop: int, graph: Adjacency, bits: np.ndarray) -> tuple[np.uint64, int]:
    """A checksum that is zero over a symmetric matrix, which spares a transpose; and the loops."""
    imbalance, loops = np.uint64(0), 0
    for node in range(start, stop):
        for at in range(graph.offsets[node], graph.offsets[node + 1]):
            other = graph.targets[at]
            imbalance += _scramble(node, other, bits[at]) - _scramble(other, node, bits[at])
            loops += other == node
    return imbalance, loops
