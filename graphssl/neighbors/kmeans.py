"""Split rows into small, compact cells by k-means within k-means."""

import math
from typing import Any

import numpy as np

from graphssl.base.distances import squared_distances
from graphssl.base.jit import inline, kernel, read_only
from graphssl.base.simd import below, lowest_bit, smallest
from graphssl.base.sorting import group_by, runs_of
from graphssl.base.threads import in_pieces
from graphssl.neighbors.codes import columns_of, like
from graphssl.neighbors.panels import PANEL, PANEL_LANES, TILE, pack, prefetch_row

_MAX_BRANCHES = 128
_TRAINING_ROWS = 48  # for each centre
_ROUNDS = 4
_DEEPEST = 12  # splits within splits


def split_into_cells(
    X: np.ndarray, size: int, rng: np.random.Generator, depth: int = 0
) -> list[np.ndarray]:
    """The rows of each cell: `size` on average, at most three times that. Kin stay adjacent."""
    n_cells = len(X) / size
    if n_cells <= 3:
        return [np.arange(len(X), dtype=np.int32)]
    levels = math.ceil(math.log(n_cells, _MAX_BRANCHES))
    n_centres = round(n_cells ** (1 / levels))
    groups = group_by(assign(X, fit_centres(X, n_centres, rng)), n_centres)
    if len(groups) == 1 or depth >= _DEEPEST:  # rows all alike, or all equally far apart
        groups = np.array_split(np.concatenate(groups), n_centres)
    if max(map(len, groups)) <= 3 * size:
        return groups
    seeds = rng.spawn(len(groups))

    def split_further(at: int, _: int) -> list[np.ndarray]:
        rows = groups[at]
        if len(rows) <= 3 * size:
            return [rows]
        cells = split_into_cells(X.take(rows, axis=0), size, seeds[at], depth + 1)
        return [rows[cell] for cell in cells]

    parts = in_pieces(split_further, len(groups), 1, title="Grouping rows")
    return [cell for part in parts for cell in part]


def fit_centres(X: np.ndarray, n_centres: int, rng: np.random.Generator) -> np.ndarray:
    """A few rounds of Lloyd's algorithm on a sample."""
    sample = X.take(rng.choice(len(X), min(len(X), _TRAINING_ROWS * n_centres), False), axis=0)
    centres = sample[:n_centres]
    for _ in range(_ROUNDS):
        centres = run_means(sample, *runs_of(assign(sample, centres), len(centres)))
    return centres


def assign(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The nearest centre to each row."""
    nearest = np.empty(len(X), np.int32)
    in_pieces(
        _assign, len(X), 1 + (1 << 25) // centres.size, read_only(X), pack(centres).values, nearest
    )
    return nearest


def run_means(X: np.ndarray, order: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean of each run of rows in `order`, coded if X is."""
    columns, width = columns_of(X)
    bounds, means = np.append(0, np.cumsum(sizes)), np.zeros((len(sizes), width), np.float32)
    size = 1 + (len(sizes) << 19) // (len(order) * width)
    in_pieces(_average, len(sizes), size, read_only(columns), order, bounds, means)
    return like(X, means)


@inline
def _closer(squares: Any, panel: int, best: tuple[float, int]) -> tuple[float, int]:
    least = smallest(squares)
    at = panel * PANEL + lowest_bit(~below((least - squares,), (0,)))
    return min(least, best[0]), at if least < best[0] else best[1]


@kernel
def _assign(start: int, stop: int, X: np.ndarray, centres: np.ndarray, nearest: np.ndarray) -> None:
    for at in range(start, stop, TILE):
        tile = at, min(at + 1, stop - 1), min(at + 2, stop - 1), min(at + 3, stop - 1)
        a = b = c = d = (np.float32(np.inf), 0)
        for panel in range(len(centres)):
            squares = squared_distances(X, tile, centres, panel, PANEL_LANES)
            a, b = _closer(squares[0], panel, a), _closer(squares[1], panel, b)
            c, d = _closer(squares[2], panel, c), _closer(squares[3], panel, d)
        nearest[tile[0]], nearest[tile[1]] = a[1], b[1]
        nearest[tile[2]], nearest[tile[3]] = c[1], d[1]


@kernel
def _average(
    start: int, stop: int, X: np.ndarray, rows: np.ndarray, bounds: np.ndarray, means: np.ndarray
) -> None:
    for group in range(start, stop):
        share = np.float32(1 / (bounds[group + 1] - bounds[group]))
        for at in range(bounds[group], bounds[group + 1]):
            prefetch_row(X, rows[min(at + 8, len(rows) - 1)])
            row = rows[at]
            for column in range(means.shape[1]):
                means[group, column] += share * np.float32(X[row, column])
