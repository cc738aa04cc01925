"""What `propagate` is given, checked and turned into a graph."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.auto.columns import fit_columns
from graphssl.auto.discriminant import embed
from graphssl.auto.node_features import with_node_features
from graphssl.base.errors import check_count, check_number
from graphssl.base.features import Matrix, check_features, looks_like_graph
from graphssl.base.progress import stage
from graphssl.base.rows import by_index, index_of, library_of
from graphssl.graph.builders import adaptive_graph, graph_of_search, knn_graph
from graphssl.graph.graph import Graph
from graphssl.neighbors.lists import Neighbors
from graphssl.neighbors.search import search
from graphssl.neighbors.space import fit_frame
from graphssl.shards.build import Resources, search_shards
from graphssl.shards.sources import Shards, open_shards
from graphssl.tables.encoding import Part
from graphssl.tables.fitting import Freedom, fit_table
from graphssl.tables.repairs import Repairs
from graphssl.tables.roles import repeats_labels
from graphssl.tables.table import Table, is_sparse_table, is_table, names_columns, plain_values


@dataclass(frozen=True)
class Building:
    """The builder's options."""

    k: int = 10
    metric: Any = "euclidean"
    gamma: float | None = None
    exact: bool | None = None
    random_state: Any = 0
    resources: Resources = field(default_factory=Resources)


@dataclass(frozen=True)
class Prepared:
    """All that is learned without labels, and so serves every label set."""

    graph: Graph
    names: Any = None
    embedding: np.ndarray | None = None  # for the linear model
    notes: list[str] = field(default_factory=list)
    repairs: Repairs | None = None  # what was done to a matrix's columns before the search
    parts: list[Part] | None = None  # or how a table became a matrix
    columns: dict[Any, str] = field(default_factory=dict)  # the same in words
    library: str | None = None  # the table's


class Source:
    """Checked input. It is cheap to make, so that bad labels are refused before the long work."""

    def __init__(self, X: Any, features: Any = None, building: Building | None = None) -> None:
        self.building = building or Building()
        self.networkx = X if library_of(X) == "networkx" else None
        self.data: Any = Graph.from_networkx(X) if self.networkx is not None else X
        if self.building.resources.apply_to(X):
            self.data = open_shards(X)
            self.n, self.names = self.data.shape[0], None
        elif isinstance(self.data, Graph | Prepared):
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
            self.n, self.names = len(self.data.indices), self.data.index
        elif is_table(X) and not is_sparse_table(X):
            self.data = Table(X)
            self.n, self.names = self.data.n, self.data.index
            if self.n == len(self.data.names):
                _refuse_square_table(self.data)
        else:
            self.names = index_of(X)
            self.data = check_features(X.sparse.to_coo() if is_sparse_table(X) else X)
            self.n = self.data.shape[0]
            _refuse_graph(self.data)
        self.features = None if features is None else self._check_node_features(features)
        self.rows: Matrix | None = None  # as `prepare` searched them
        self.label_columns: list[Any] = []
        self._known: list[tuple[np.ndarray, np.ndarray]] = []

    def column(self, y: Any) -> Any:
        """y, or what it names: a node attribute, or columns, which cease to be features."""
        if isinstance(self.data, Table):
            if names_columns(y, self.data.frame):
                self.label_columns, y = [y] if isinstance(y, str) else y, self.data.select(y)
            elif library_of(y) in ("pandas", "polars"):
                names = y.columns if is_table(y) else [getattr(y, "name", None)]
                self.label_columns = [name for name in names if name and isinstance(name, str)]
        if not isinstance(y, str):
            return plain_values(y)
        if self.networkx is None:
            raise ValueError(
                f"y is the text {y!r}, which can name a column only if X is a table in memory, "
                "or an attribute if it is a NetworkX graph. Pass the labels themselves."
            )
        values = {node: data[y] for node, data in self.networkx.nodes(data=True) if y in data}
        if not values:
            raise ValueError(f"No node has an attribute named {y!r}.")
        return values

    def keep_out(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """Leave out any column of a table that repeats these rows' labels, whatever its name."""
        self._known.append((rows, labels))

    def prepare(self, learn: bool, linear: bool = True) -> Prepared:
        """Build the graph. With `learn`, mend the columns and keep them for a linear model."""
        if isinstance(self.data, Prepared):
            return self.data
        if self.features is not None and not learn:
            raise ValueError('features= is used only by method="auto".')
        if isinstance(self.data, Graph | Neighbors):
            return self._from_graph()
        learn = learn and self.building.gamma is None
        if isinstance(self.data, Shards):
            return self._from_shards(learn, linear)
        if isinstance(self.data, Table):
            return self._from_table(learn, linear)
        notes: list[str] = []
        self.rows, repairs = self.data, None
        if learn:
            with stage("columns"):
                frame = fit_frame(self.data, self.building.metric)
                if frame.dense and frame.metric == "euclidean":
                    placed = frame.place(self.data)
                    columns, notes = fit_columns(placed)
                    self.rows, repairs = columns.apply(placed), Repairs(frame, columns)
                    del placed
        return replace(self._from_rows(learn, linear), notes=notes, repairs=repairs)

    def _from_graph(self) -> Prepared:
        graph = self.data if isinstance(self.data, Graph) else self._knn_graph(self.data)
        if self.features is None:
            return Prepared(graph, self.names)
        graph, embedding = with_node_features(graph, self.features)
        note = "smoothed the features over the graph and added their nearest neighbours"
        return Prepared(graph, self.names, embedding, [note])

    def _from_shards(self, learn: bool, linear: bool) -> Prepared:
        how = self.building
        if how.gamma is not None:  # before the search, which may take hours
            check_number("gamma", how.gamma, closed=True)
        found, embedding, notes = search_shards(
            self.data, how.k, how.metric, how.exact, how.random_state, how.resources, learn
        )
        graph = graph_of_search(found, how.k, how.gamma)
        return Prepared(graph, None, embedding if learn and linear else None, notes)

    def _from_table(self, learn: bool, linear: bool) -> Prepared:
        table, how = self.data, self.building
        rescale = how.gamma is None
        shift = rescale and how.metric in ("euclidean", "l2")
        with stage("columns"):
            report = dict.fromkeys(table.names, "left out: it holds the labels")
            columns = {name: table.read(name) for name in report if name not in self.label_columns}
            for name, column in list(columns.items()):
                if any(repeats_labels(column, *known) for known in self._known):
                    report[name] = "left out: it repeats the labels"
                    del columns[name]
            self.rows, parts, done = fit_table(
                columns, self.n, Freedom(rescale, shift, learn and shift)
            )
        unused = [
            repr(name)
            for name, sentence in (report | done).items()
            if sentence.startswith("left out") and name not in self.label_columns
        ]
        shown = ", ".join(unused[:5]) + ", …" * (len(unused) > 5)
        return replace(
            self._from_rows(learn, linear),
            notes=[f"left out {shown}"] * bool(unused),
            parts=parts,
            columns=report | done,
            library=table.library,
        )

    def _from_rows(self, learn: bool, linear: bool) -> Prepared:
        how = self.building
        if not learn:
            return Prepared(self._knn_graph(self.rows), self.names)
        found = search(
            self.rows, 2 * check_count("k", how.k), how.metric, how.exact, how.random_state, how.k
        )
        graph, embedding = adaptive_graph(found, how.k), None
        if linear and found.points is not None and found.points.shape[0] > 2:
            with stage("columns"):
                embedding = embed(found.points)
                embedding = embedding if found.copies.trivial else embedding[found.copies.group]
        return Prepared(graph, self.names, embedding)

    def _knn_graph(self, X: Any) -> Graph:
        how = self.building
        return knn_graph(
            X, how.k, how.gamma, metric=how.metric, exact=how.exact, random_state=how.random_state
        )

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


def _refuse_square_table(table: Table) -> None:
    columns = [table.read(name) for name in table.names]
    if all(column.kind == "number" for column in columns):
        _refuse_graph(np.array([column.part(0, table.n) for column in columns]))


def _refuse_graph(X: Matrix) -> None:
    if looks_like_graph(X):
        raise ValueError(
            "X is square and non-negative with a constant diagonal, like a matrix of weights or "
            "distances. If it holds weights, pass Graph(W); if features, pass knn_graph(X); if "
            "distances, pass Neighbors(indices, distances) with each row's nearest."
        )
