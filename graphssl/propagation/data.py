"""What `propagate` is given, checked and turned into a graph."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.auto.columns import Columns, fit_columns
from graphssl.auto.discriminant import embed
from graphssl.auto.node_features import with_node_features
from graphssl.base.errors import check_count
from graphssl.base.features import Matrix, check_features, looks_like_graph
from graphssl.base.progress import stage
from graphssl.base.rows import by_index, library_of
from graphssl.graph.builders import adaptive_graph, knn_graph
from graphssl.graph.graph import Graph
from graphssl.neighbors.lists import Neighbors
from graphssl.neighbors.search import search
from graphssl.neighbors.space import Frame, fit_frame


@dataclass(frozen=True)
class Building:
    """The builder's options."""

    k: int = 10
    metric: Any = "euclidean"
    gamma: float | None = None
    exact: bool | None = None
    random_state: Any = 0


@dataclass(frozen=True)
class Prepared:
    """All that is learned without labels, and so serves every label set."""

    graph: Graph
    names: Any = None
    embedding: np.ndarray | None = None  # for the linear model
    notes: list[str] = field(default_factory=list)
    repairs: tuple[Frame, Columns] | None = None  # what was done to the columns before the search


class Source:
    """Checked input. It is cheap to make, so that bad labels are refused before the long work."""

    def __init__(self, X: Any, features: Any = None, building: Building | None = None) -> None:
        self.building = building or Building()
        self.networkx = X if library_of(X) == "networkx" else None
        self.data = Graph.from_networkx(X) if self.networkx is not None else X
        if isinstance(self.data, Graph | Prepared):
            graph = self.data.graph if isinstance(self.data, Prepared) else self.data
            self.n, self.names = graph.n_nodes, self.data.names
            if (
                self.building.gamma is not None
                or self.building.k != 10
                or self.building.metric != "euclidean"
            ):
                raise ValueError(
                    "k, metric and gamma build a graph from features, and X is a graph already."
                )
        elif isinstance(self.data, Neighbors):
            self.n, self.names = len(self.data.indices), None
        else:
            self.names = X.index if library_of(X) == "pandas" else None
            self.data = check_features(X)
            self.n = self.data.shape[0]
            if looks_like_graph(self.data):
                raise ValueError(
                    "X is square and non-negative with a constant diagonal, like a matrix of weights or "
                    "distances. If it holds weights, pass Graph(W); if features, pass knn_graph(X); if "
                    "distances, pass Neighbors(indices, distances) with each row's nearest."
                )
        self.features = None if features is None else self._check_node_features(features)

    def column(self, y: Any) -> Any:
        """y, or the values that it names: a node attribute."""
        if not isinstance(y, str):
            return y
        if self.networkx is None:
            raise ValueError(
                f"y is the text {y!r}, but X has no columns or node attributes to look it up in."
            )
        values = {node: data[y] for node, data in self.networkx.nodes(data=True) if y in data}
        if not values:
            raise ValueError(f"No node has an attribute named {y!r}.")
        return values

    def prepare(self, learn: bool, linear: bool = True) -> Prepared:
        """Build the graph. With `learn`, mend the columns first and keep them for a linear model."""
        how, data = self.building, self.data
        if isinstance(data, Prepared):
            return data
        if self.features is not None and not learn:
            raise ValueError('features= is used only by method="auto".')
        if isinstance(data, Graph | Neighbors) or not learn or how.gamma is not None:
            if not isinstance(data, Graph):
                data = knn_graph(
                    data,
                    how.k,
                    how.gamma,
                    metric=how.metric,
                    exact=how.exact,
                    random_state=how.random_state,
                )
            if self.features is None:
                return Prepared(data, self.names)
            graph, embedding = with_node_features(data, self.features)
            return Prepared(
                graph,
                self.names,
                embedding,
                ["smoothed the features over the graph and added their nearest neighbours"],
            )
        notes, repairs = [], None
        with stage("columns"):
            frame = fit_frame(data, how.metric)
            if frame.dense and frame.metric == "euclidean":
                data = frame.place(data)
                columns, notes = fit_columns(data)
                data, repairs = columns.apply(data), (frame, columns)
        found = search(
            data, 2 * check_count("k", how.k), how.metric, how.exact, how.random_state, how.k
        )
        graph, embedding = adaptive_graph(found, how.k), None
        if linear and found.points is not None and found.points.shape[0] > 2:
            with stage("columns"):
                embedding = embed(found.points)
                embedding = embedding if found.copies.trivial else embedding[found.copies.group]
        return Prepared(graph, self.names, embedding, notes, repairs)

    def _check_node_features(self, features: Any) -> Matrix:
        if not isinstance(self.data, Graph):
            raise ValueError("features= goes with a graph, and X holds features already.")
        if library_of(features) == "pandas" and self.names is not None:
            features = by_index(features, self.names, "features")
        features = check_features(features, "features")
        if features.shape[0] != self.n:
            raise ValueError(
                f"features has {features.shape[0]:,} rows, but the graph has {self.n:,} nodes."
            )
        return sp.csr_array(features) if sp.issparse(features) else features
