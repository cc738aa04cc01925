"""A graph as the kernels like it: neighbours numbered close together, coarser copies at hand.

It is made once for a graph and serves every label set.
"""

from functools import cached_property

import numpy as np

from graphssl.graph.adjacency import (
    Adjacency,
    Components,
    edgeless,
    find_components,
    inverse_of,
    renumber,
)
from graphssl.graph.coarsening import Level, coarsen, merge_by

LARGE = 30_000  # nodes from which a solve no longer fits in cache
_SHALLOW = 12  # hops


class Layout:
    """Position i holds node `order[i]`, and node v is at position `place[v]`."""

    def __init__(
        self,
        graph: Adjacency,
        order: np.ndarray,
        components: Components,
        mixes_fast: bool = False,
        twins: np.ndarray | None = None,
    ) -> None:
        self.graph, self.order, self.place = graph, order, inverse_of(order)
        self.components, self.mixes_fast = components, mixes_fast
        self.twins = twins  # for each node, a number that identical rows share; -1 for blank rows
        self.degrees = graph.degrees()
        self._levels: dict[type, list[Level]] = {}

    @classmethod
    def of(cls, graph: Adjacency) -> "Layout":
        """Lay out a graph whose nodes come in any order."""
        found = find_components(graph)
        # Where all nodes are a few hops apart, no order or coarsening helps, and none is needed.
        mixes_fast = graph.n >= LARGE and found.depth <= _SHALLOW and _weight_range(graph) < 1e3
        if mixes_fast or graph.n < LARGE:
            return cls(graph, np.arange(graph.n, dtype=np.int32), found, mixes_fast)
        return cls(
            renumber(graph, found.order), found.order, found._replace(of=found.of[found.order])
        )

    @cached_property
    def unit(self) -> float:
        """The solver divides weights by this power of two, if they are far from 1."""
        heaviest = float(self.graph.weights.max(initial=0)) or 1.0
        return 1.0 if 1e-4 < heaviest < 1e6 else 2.0 ** round(np.log2(heaviest))

    @cached_property
    def masses(self) -> np.ndarray:
        """The degrees, with the mean one in place of zeros."""
        if self.degrees.all():
            return self.degrees
        return np.where(self.degrees > 0, self.degrees, self.degrees.mean() or 1)

    @cached_property
    def fits_float32(self) -> bool:
        return _weight_range(self.graph) < 1e7

    def reached_from(self, rows: np.ndarray) -> np.ndarray:
        """Which nodes have a path to one of `rows`."""
        live = np.zeros(self.components.n, bool)
        live[self.components.of[self.place[rows]]] = True
        return np.ones(self.graph.n, bool) if live.all() else live[self.components.of][self.place]

    def finest(self, dtype: type) -> Level:
        weights = self.graph.weights if self.unit == 1 else self.graph.weights / self.unit
        graph = self.graph._replace(weights=weights.astype(dtype, copy=False))
        return Level(graph, self.degrees / self.unit, None)

    def levels(self, dtype: type) -> list[Level]:
        if dtype not in self._levels:
            finest = self.finest(dtype)
            if self.mixes_fast:
                n = self.components.n
                merge = merge_by(self.components.of, n)
                self._levels[dtype] = [
                    finest._replace(merge=merge),
                    Level(edgeless(n, dtype), np.zeros(n), None),
                ]
            else:
                self._levels[dtype] = coarsen(finest.graph, finest.degrees)
        return self._levels[dtype]


def _weight_range(graph: Adjacency) -> float:
    return float(graph.weights.max()) / float(graph.weights.min()) if len(graph.weights) else 1.0
