"""Stored rows that answer queries: which of them are nearest to a row never seen before?

Dense rows stay float32. Integer codes would be quicker, but overflow for a far-away query.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.features import Matrix, take_rows
from graphssl.base.threads import in_pieces
from graphssl.neighbors.cells import BATCH, CELL_SIZE, Cells, build_cells, cells_of, nearest_cells
from graphssl.neighbors.exact import Found, nearest_in
from graphssl.neighbors.libraries import exact_by_library
from graphssl.neighbors.panels import PANEL, pack
from graphssl.neighbors.space import NATIVE_METRICS
from graphssl.neighbors.sparse import build_postings, nearest_sparse
from graphssl.neighbors.trial import MIN_RECALL, choose_form, is_enough

_FEW_ROWS = 20_000  # up to here, scanning them all is quick enough


class Index:
    """Placed rows, searched exactly; or cell by cell, if they lie in runs of `cell_sizes`."""

    def __init__(
        self, points: Matrix, metric: Any, cell_sizes: np.ndarray | None = None, n_probes: int = 0
    ) -> None:
        self.shape, self.metric = points.shape, metric
        self.cell_sizes, self.n_probes = cell_sizes, n_probes
        self.dense = not sp.issparse(points)
        self._points = self._postings = self._panels = self._cells = None
        if metric not in NATIVE_METRICS:
            self._points = points
        elif not self.dense:
            self._points, self._postings = points, build_postings(points)
        elif cell_sizes is None:
            self._panels = pack(points)
        else:
            order = np.arange(len(points), dtype=np.int32)
            self._cells = cells_of(points, order, cell_sizes, np.random.default_rng(0))
            self._panels = self._cells.panels

    @property
    def points(self) -> Matrix:
        if self._panels is None:
            return self._points
        used = self._panels.rows.reshape(-1, PANEL) >= 0
        return self._panels.values.transpose(0, 2, 1)[used]

    def nearest(self, Q: Matrix, k: int) -> Found:
        """Each placed query's k nearest rows; -1 and infinity where too few were met."""
        k = min(k, self.shape[0])
        if self._cells is not None:
            return self._probe(self._cells, Q, k)
        if self._panels is not None:
            return nearest_in(self._panels, Q, k)
        if self._postings is not None:
            return nearest_sparse(self._postings, Q, k)
        return exact_by_library(self._points, Q, k, self.metric)

    def unrelated(self, Q: Matrix) -> np.ndarray:
        """Which queries have no direction or, if sparse, no column in common with any row."""
        if self.dense:
            return ~Q.any(axis=1) if self.metric == "cosine" else np.zeros(len(Q), bool)
        return abs(Q) @ self._used_columns == 0

    @cached_property
    def _used_columns(self) -> np.ndarray:
        return np.bincount(self.points.indices, minlength=self.shape[1]) > 0

    def _probe(self, cells: Cells, Q: np.ndarray, k: int) -> Found:
        if len(Q) <= BATCH // 8:
            return cells.search(Q, k, self.n_probes)
        # Queries from one region visit the same cells, so they go together.
        size = min(BATCH, len(Q) // 8)
        homes = in_pieces(lambda a, b: nearest_cells(cells.centres, Q[a:b], 1), len(Q), size)
        order = np.argsort(np.concatenate(homes)[:, 0], kind="stable")
        rows, squares = np.empty((len(Q), k), np.int32), np.empty((len(Q), k), np.float32)

        def search(start: int, stop: int) -> None:
            some = order[start:stop]
            rows[some], squares[some] = cells.search(Q[some], k, self.n_probes)

        in_pieces(search, len(Q), size, title="Finding neighbours")
        return rows, squares


def build_index(
    points: Matrix, metric: Any, k: int, exact: bool | None, rng: np.random.Generator
) -> tuple[Index, np.ndarray]:
    """An index that shares no memory with `points`, and which of them lies at each position."""
    n = points.shape[0]
    if metric in NATIVE_METRICS and not sp.issparse(points) and not exact and n > _FEW_ROWS:
        order, sizes, n_probes, recall = _partition(points, k, rng)
        if recall >= MIN_RECALL or 8 * n_probes * CELL_SIZE < n:
            return Index(take_rows(points, order), metric, sizes, n_probes), order
    return Index(points.copy(), metric), np.arange(n)


def _partition(
    points: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """The rows cell by cell, the cells' sizes, how many to scan, and the recall that gives."""
    form, trial = choose_form(points, k, rng)
    cells = build_cells(form.points, rng)
    sizes = np.bincount(cells.homes()).astype(np.int32)
    for effort in trial.recalls(cells, form.points[trial.rows]):
        if is_enough(*effort):
            break
    return cells.order(), sizes, *effort
