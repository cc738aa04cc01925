"""The public face of the search: `nearest_neighbors` and the lists that it returns."""

from typing import Any

import numpy as np

from graphssl.base.errors import check_count
from graphssl.base.features import check_features
from graphssl.base.rows import index_of
from graphssl.base.threads import thread_limit
from graphssl.neighbors.copies import Copies, restore_copies
from graphssl.neighbors.search import Search, search
from graphssl.neighbors.space import Frame


class Neighbors:
    """Each row's nearest other rows, nearest first.

    `Neighbors(indices, distances)` wraps n × k lists from another library. They may be in any
    order, hold the row itself, and mark gaps with an index of -1 or n. Distances are not squared.

    Attributes:
        indices: n × k row numbers; -1 marks a gap, which only given lists have.
        distances: n × k distances; infinite at a gap.
        recall: The share of true neighbours found, measured on a sample: 1 for an exact search,
            None for given lists.
    """

    index: Any = None  # of the frame that was searched

    def __init__(self, indices: Any, distances: Any) -> None:
        self.indices, self.distances = _tidy(np.asarray(indices), np.asarray(distances, np.float64))
        self.recall: float | None = None
        self._search: Search | None = None

    def __repr__(self) -> str:
        recall = "" if self.recall is None else f", recall {self.recall:.3f}"
        return f"<Neighbors: {len(self.indices):,} rows × {self.indices.shape[1]}{recall}>"

    def squared(self, k: int) -> tuple[np.ndarray, np.ndarray, float]:
        """The first k of each list, their squared distances in float32, and the unit of those."""
        distances = self.distances[:, :k]
        unit = float(distances.max(initial=0, where=np.isfinite(distances))) or 1.0
        return self.indices[:, :k].copy(), np.square(distances / unit, dtype=np.float32), unit

    def as_search(self) -> Search:
        if self._search is not None:
            return self._search
        near, squares, unit = self.squared(self.indices.shape[1])
        everyone = np.arange(len(near), dtype=np.int32)
        frame = Frame("euclidean", None, unit, True)
        return Search(near, squares, None, None, Copies(everyone, everyone), frame, None)


def nearest_neighbors(
    X: Any,
    k: int = 10,
    metric: Any = "euclidean",
    exact: bool | None = None,
    *,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Neighbors:
    """Find each row's k nearest other rows (all of them, if there are no more than k).

    Args:
        X: Dense or sparse rows.
        metric: "euclidean", "cosine" (1 − cos), or any metric of scikit-learn or pynndescent.
        exact: Insist on exact or approximate search. By default X's size and shape decide.
    """
    with thread_limit(n_jobs):
        index, X = index_of(X), check_features(X)
        k = min(check_count("k", k), X.shape[0] - 1)
        found = search(X, max(k, 1), metric, exact, random_state, keep_blank=metric != "cosine")
        lists = lists_of(found, k)
    lists.index = index
    return lists


def lists_of(found: Search, k: int) -> Neighbors:
    """The first k of a search's lists, for all rows, copies included."""
    near, squares = (np.ascontiguousarray(part[:, :k]) for part in (found.near, found.squares))
    lists = Neighbors.__new__(Neighbors)
    lists.indices, squares = restore_copies((near, squares), found.copies, k)
    lists.distances, lists.recall, lists._search = (
        found.frame.distances(squares),
        found.recall,
        found,
    )
    if (found.copies.group < 0).any():
        _place_directionless(lists, found.copies.group < 0)
    return lists


def _place_directionless(lists: Neighbors, blank: np.ndarray) -> None:
    """Fill the gaps that zero rows leave under cosine: they are at distance 1 from everything."""
    k = lists.indices.shape[1]
    spare = np.argsort(~blank, kind="stable")[: k + 1]
    for row in np.flatnonzero((lists.indices < 0).any(axis=1)):
        gaps = lists.indices[row] < 0
        lists.indices[row, gaps] = spare[spare != row][: gaps.sum()]
        lists.distances[row, gaps] = 1
        order = np.argsort(lists.distances[row], kind="stable")
        lists.indices[row], lists.distances[row] = (
            lists.indices[row, order],
            lists.distances[row, order],
        )


def _tidy(indices: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given lists without the row itself or repeats, nearest first."""
    if indices.ndim != 2 or indices.shape != distances.shape or indices.dtype.kind not in "iu":
        raise ValueError(
            "Neighbors takes whole-number indices, then distances, both n × k; got "
            f"{indices.dtype} {indices.shape} and {distances.shape}. Are the two swapped?"
        )
    n = len(indices)
    if indices.size and not -1 <= indices.min() <= indices.max() <= n:
        raise ValueError(f"Neighbour indices must be rows 0 to {n - 1}, or -1 or {n} for a gap.")
    indices = indices.astype(np.int32)
    gap = (indices < 0) | (indices == n) | (indices == np.arange(n)[:, None])
    by_index = np.argsort(indices, axis=1, kind="stable")
    rows, places = np.nonzero(np.diff(np.take_along_axis(indices, by_index, 1)) == 0)
    gap[rows, by_index[rows, places + 1]] = True
    distances = np.where(gap, np.inf, distances)
    if not (distances >= -1e-6).all():  # rounding can leave a zero just below
        raise ValueError("Neighbour distances must not be negative or NaN. Are they similarities?")
    order = np.argsort(distances, axis=1, kind="stable")
    order = order[:, : np.isfinite(distances).sum(axis=1).max(initial=0)]
    distances = np.take_along_axis(distances, order, 1).clip(0)
    return np.where(np.isinf(distances), -1, np.take_along_axis(indices, order, 1)), distances
