"""What a graph tells the other methods: each row's propagated class and how sure that is."""

from typing import Any, NamedTuple

import numpy as np

from graphssl.base.labels import Labels
from graphssl.base.rows import library_of
from graphssl.graph.graph import Graph
from graphssl.propagation.classify import propagate

_LEAST_CHANCE = 1e-6  # the graph is never certain enough to forbid a class


class Guide(NamedTuple):
    graph: Graph
    codes: np.ndarray  # -1 where no label reaches
    proba: np.ndarray

    @property
    def log_proba(self) -> np.ndarray:
        return np.log(np.maximum(self.proba, _LEAST_CHANCE))

    def contradicts(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Whether the neighbours of each row vote for a class other than the proposed one."""
        return (self.codes[rows] >= 0) & (self.codes[rows] != codes)

    def seeds(self, labels: Labels, share: float) -> np.ndarray:
        """The given codes, and the propagated ones of the surest `share` of each class."""
        seeds = labels.codes.copy()
        for code in range(len(labels.classes)):
            rows = np.flatnonzero((self.codes == code) & (labels.codes < 0))
            surest = np.argsort(-self.proba[rows, code], kind="stable")
            seeds[rows[surest[: round(share * len(rows))]]] = code
        return seeds


def read_graph(graph: Any, n: int) -> Graph:
    """A `Graph`, a NetworkX graph or a matrix of weights, whose node i is row i of X."""
    if not isinstance(graph, Graph):
        graph = Graph.from_networkx(graph) if library_of(graph) == "networkx" else Graph(graph)
    if graph.n_nodes != n:
        raise ValueError(
            f"graph has {graph.n_nodes:,} nodes, but X has {n:,} rows. Build it from the rows "
            "that are being fitted, as in graphssl.knn_graph(X)."
        )
    return graph


def consult(graph: Any, labels: Labels) -> Guide | None:
    """Propagate the labels over `graph`, if there is one."""
    if graph is None:
        return None
    graph = read_graph(graph, len(labels.codes))
    result = propagate(graph, labels.codes)
    return Guide(graph, result.codes, result.proba)
