"""The bare symmetric matrix that kernels read, and the passes that make, walk and renumber it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.base.jit import kernel
from graphssl.base.simd import peek, prefetch
from graphssl.base.threads import in_pieces

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # two int32 ends and a weight; each edge once


class Adjacency(NamedTuple):
    """CSR arrays with positive weights and no self-loops. A row's entries are in any order."""

    offsets: np.ndarray  # int64
    targets: np.ndarray  # int32
    weights: np.ndarray

    @property
    def n(self) -> int:
        return len(self.offsets) - 1

    @property
    def piece(self) -> int:
        """Rows in a piece of parallel work."""
        entries = min(max(len(self.targets) >> 8, 1 << 16), 1 << 20)
        return max(1, entries * self.n // (len(self.targets) + self.n))

    def to_scipy(self) -> sp.csr_array:
        """A matrix on the same targets and weights."""
        offsets = self.offsets.astype(np.int32) if len(self.targets) < 2**31 else self.offsets
        return sp.csr_array((self.weights, self.targets, offsets), shape=(self.n, self.n))

    def degrees(self) -> np.ndarray:
        sums = np.zeros(self.n)
        linked = np.flatnonzero(np.diff(self.offsets))
        sums[linked] = np.add.reduceat(self.weights, self.offsets[linked])
        return sums


class Components(NamedTuple):
    of: np.ndarray  # each node's connected component
    n: int
    order: np.ndarray  # the nodes, breadth first
    depth: int  # the most hops that the walk took within one component


def edgeless(n: int, dtype: Any) -> Adjacency:
    return Adjacency(np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0, dtype))


def from_scipy(W: sp.csr_array) -> Adjacency:
    return Adjacency(W.indptr.astype(np.int64), W.indices.astype(np.int32, copy=False), W.data)


def assemble(n: int, parts: Iterable[Edges], dtype: type) -> Adjacency:
    """Enter each edge in the rows of both its ends."""
    parts = list(parts)
    counts = np.zeros(n + 1, np.int64)
    for first, second, _ in parts:
        _count_ends(first, second, counts[1:])
    offsets = np.cumsum(counts)
    graph = Adjacency(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], dtype))
    cursors = offsets.copy()
    for first, second, weights in parts:
        _enter(first, second, weights.astype(dtype, copy=False), cursors, graph)
    return graph


def inverse_of(order: np.ndarray) -> np.ndarray:
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order), dtype=np.int32)
    return place


def renumber(graph: Adjacency, order: np.ndarray) -> Adjacency:
    """The same graph with node `order[i]` as node i."""
    offsets = np.concatenate([[0], np.cumsum(np.diff(graph.offsets)[order])])
    result = Adjacency(offsets, np.empty_like(graph.targets), np.empty_like(graph.weights))
    in_pieces(_renumber, graph.n, graph.piece, graph, order, inverse_of(order), result)
    return result


def find_components(graph: Adjacency) -> Components:
    of, order = np.full(graph.n, -1, np.int32), np.empty(graph.n + 1, np.int32)
    count, depth = _breadth_first(graph.offsets, graph.targets, of, order)
    return Components(of, count, order[:-1], depth)


@kernel
def _count_ends(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    for edge in range(len(first)):
        counts[first[edge]] += 1
        counts[second[edge]] += 1


@kernel
def _enter(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    cursors: np.ndarray,
    graph: Adjacency,
) -> None:
    for edge in range(len(first)):
        a, b = first[edge], second[edge]
        graph.targets[cursors[a]], graph.targets[cursors[b]] = b, a
        graph.weights[cursors[a]] = graph.weights[cursors[b]] = weights[edge]
        cursors[a] += 1
        cursors[b] += 1


@kernel
def _renumber(
    start: int, stop: int, old: Adjacency, order: np.ndarray, place: np.ndarray, new: Adjacency
) -> None:
    for node in range(start, stop):
        coming = old.offsets[order[min(node + 8, stop - 1)]]
        prefetch(old.targets, coming)
        prefetch(old.weights, coming)
        shift = old.offsets[order[node]] - new.offsets[node]
        for at in range(new.offsets[node], new.offsets[node + 1]):
            new.targets[at] = peek(place, peek(old.targets, at + shift))
            new.weights[at] = peek(old.weights, at + shift)


@kernel
def _breadth_first(
    offsets: np.ndarray, targets: np.ndarray, component: np.ndarray, queue: np.ndarray
) -> tuple[int, int]:
    head = tail = count = deepest = 0
    for root in range(len(component)):
        if component[root] >= 0:
            continue
        component[root], queue[tail] = count, root
        tail += 1
        depth, level_end = 0, tail
        while head < tail:
            if head == level_end:
                depth, level_end = depth + 1, tail
            prefetch(offsets, queue[min(head + 16, tail - 1)])
            prefetch(targets, offsets[queue[min(head + 8, tail - 1)]])
            for at in range(offsets[queue[head]], offsets[queue[head] + 1]):
                other = peek(targets, at)
                queue[tail] = other  # kept only if new: no branch to mispredict
                tail += peek(component, other) < 0
                component[other] = count
            head += 1
        count, deepest = count + 1, max(deepest, depth)
    return count, deepest
