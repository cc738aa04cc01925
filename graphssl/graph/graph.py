"""The `Graph` class."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.archive import FilePath, read_archive, require, tagged, write_archive
from graphssl.base.rows import rows_of
from graphssl.base.threads import thread_limit
from graphssl.graph.adjacency import from_scipy, renumber
from graphssl.graph.export import choose_nodes, to_networkx
from graphssl.graph.given import check_weights, read_edges
from graphssl.graph.layout import Layout
from graphssl.graph.smoothness import node_smoothness
from graphssl.graph.storage import describe_layout, restore_layout

if TYPE_CHECKING:
    import networkx


class Graph:
    """An undirected weighted graph. It holds no features and nothing learned from labels.

    Args:
        W: A square matrix of non-negative weights, sparse or dense; it is copied. Where the two
            directions of a pair differ, the larger weight holds. Self-loops are dropped.
        names: The nodes' names, by which dicts and Series of labels are matched.

    Attributes:
        n_nodes: The number of nodes.
        names: Their names, or None where they are row numbers.
        recall: That of the neighbour search behind the graph, or None if there was none.
    """

    def __init__(self, W: Any, names: Sequence[Hashable] | None = None) -> None:
        if (
            names is None
            and hasattr(W, "columns")
            and hasattr(W, "index")
            and W.index.equals(W.columns)
        ):
            names = W.index
        self.W = check_weights(W)
        self.n_nodes: int = self.W.shape[0]
        self.names = None if names is None else list(names)
        self.recall: float | None = None
        if self.names is not None and not len(self.names) == len(set(self.names)) == self.n_nodes:
            raise ValueError(f"names must hold {self.n_nodes:,} distinct names, one for each node.")

    @classmethod
    def from_layout(cls, layout: Layout, recall: float | None = None) -> "Graph":
        """For builders: a graph whose W is made only if someone asks for it."""
        graph = cls.__new__(cls)
        graph.layout, graph.n_nodes, graph.names, graph.recall = (
            layout,
            layout.graph.n,
            None,
            recall,
        )
        return graph

    @classmethod
    def from_networkx(cls, G: "networkx.Graph", weight: str | None = "weight") -> "Graph":
        """Keep G's nodes, in order. Edges with no `weight` count 1; parallel edges add up."""
        import networkx

        if len(G) == 0:
            raise ValueError("The NetworkX graph has no nodes.")
        return cls(networkx.to_scipy_sparse_array(G, weight=weight, dtype=float), names=list(G))

    @classmethod
    def from_edges(cls, edges: Any, weights: Any = None, n_nodes: int | None = None) -> "Graph":
        """From rows of (a, b) or (a, b, weight). An edge listed twice in one direction adds up.

        Whole numbers from 0 are row numbers, and `n_nodes` can add edgeless nodes at the end.
        Anything else is a name, and nodes then come in order of first appearance.
        """
        return cls(*read_edges(edges, weights, n_nodes))

    @classmethod
    def load(cls, path: FilePath) -> "Graph":
        """Read a graph that `save` wrote."""
        with read_archive(path, "Graph") as record:
            recall = record.number("recall") if record.has("recall") else None
            graph = cls.from_layout(restore_layout(record), recall)
            if record.has("names"):
                names = graph.names = list(record.value("names"))
                require(len(names) == len(set(names)) == graph.n_nodes, "'names' does not fit")
        return graph

    def save(self, path: FilePath) -> None:
        """Write the graph to exactly this path, atomically."""
        about = {"names": tagged(self.names), "recall": tagged(self.recall)}
        write_archive(path, "Graph", about | describe_layout(self.layout))

    @cached_property
    def W(self) -> sp.csr_array:
        """The symmetric weights. To change them, make a new graph from an edited copy."""
        W = renumber(self.layout.graph, self.layout.place).to_scipy()
        W.sort_indices()
        return W

    @cached_property
    def layout(self) -> Layout:
        """The solver's view of the graph."""
        return Layout.of(from_scipy(self.W))

    @property
    def degrees(self) -> np.ndarray:
        """Each node's total weight."""
        return self.layout.degrees[self.layout.place]

    @property
    def D(self) -> sp.csr_array:
        """The degrees as a sparse diagonal matrix."""
        return sp.diags_array(self.degrees, format="csr")

    @property
    def n_edges(self) -> int:
        return len(self.layout.graph.targets) // 2

    def laplacian(self, normalized: bool = False) -> sp.csr_array:
        """L = D − W or, normalised, D^(−½) L D^(−½)."""
        L = self.D - self.W
        if not normalized:
            return L
        scale = sp.diags_array(np.where(self.degrees > 0, self.degrees, 1) ** -0.5)
        return sp.csr_array(scale @ L @ scale)

    def smoothness(
        self,
        f: Any,
        per_node: bool = False,
        *,
        classes: bool | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """½ Σᵢⱼ wᵢⱼ‖fᵢ − fⱼ‖² = tr(fᵀLf), or each node's part of it. Smaller is smoother.

        Args:
            f: A value, a row of values or a class for each node.
            classes: Whether f holds classes, which count as one-hot rows; edges at an unlabelled
                node then count nothing. By default text and categoricals do, and numbers do not.
        """
        with thread_limit(n_jobs):
            shares = node_smoothness(self.layout.graph, self.layout.order, f, self.names, classes)
        return shares if per_node else float(shares.sum())

    def to_networkx(
        self, nodes: Iterable[Hashable] | None = None, hops: int = 0
    ) -> "networkx.Graph":
        """The whole graph, or the part among `nodes` and all within `hops` edges of them."""
        return to_networkx(
            self.layout, self.names, choose_nodes(self.layout, self.rows_of(nodes), hops), {}
        )

    def rows_of(self, nodes: Any) -> Any:
        """The row numbers of one node or several, given by name, by number or as a mask."""
        return rows_of(nodes, self.names, self.n_nodes)

    def __repr__(self) -> str:
        recall = "" if self.recall in (None, 1) else f", recall {self.recall:.3f}"
        parts = self.layout.components.n
        size = f"{self.n_nodes:,} nodes, {self.n_edges:,} edges"
        return f"<Graph: {size}, {parts:,} component{'s' * (parts > 1)}{recall}>"
