"""Split rows into small, compact cells by k-means within k-means."""

import itertools
import math
from typing import Any

import numpy as np

from graphssl.base.jit import inline, kernel, read_only
from graphssl.base.simd import below, lowest_bit, smallest, squared_distances
from graphssl.base.threads import in_pieces
from graphssl.neighbors.codes import encode, is_coded
from graphssl.neighbors.panels import PANEL, PANEL_LANES, TILE, pack, prefetch_row

_MAX_BRANCHES = 128
_TRAINING_ROWS = 48  # for each centre
_ROUNDS = 4


def split_into_cells(X: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each cell: `size` on average, at most three times that. Kin stay adjacent."""
    n_cells = len(X) / size
    if n_cells <= 3:
        return [np.arange(len(X), dtype=np.int32)]
    levels = math.ceil(math.log(n_cells, _MAX_BRANCHES))
    n_centres = round(n_cells ** (1 / levels))
    groups = group_by(assign(X, fit_centres(X, n_centres, rng)), n_centres)
    if len(groups) == 1:  # rows that float32 cannot tell apart
        groups = np.array_split(groups[0], n_centres)
    if max(map(len, groups)) <= 3 * size:
        return groups
    seeds = rng.spawn(len(groups))

    def split_further(at: int, _: int) -> list[np.ndarray]:
        rows = groups[at]
        if len(rows) <= 3 * size:
            return [rows]
        return [rows[cell] for cell in split_into_cells(X.take(rows, axis=0), size, seeds[at])]

    parts = in_pieces(split_further, len(groups), 1, title="Grouping rows")
    return [cell for part in parts for cell in part]


def fit_centres(X: np.ndarray, n_centres: int, rng: np.random.Generator) -> np.ndarray:
    """A few rounds of Lloyd's algorithm on a sample."""
    sample = X.take(rng.choice(len(X), min(len(X), _TRAINING_ROWS * n_centres), False), axis=0)
    centres = sample[:n_centres]
    for _ in range(_ROUNDS):
        centres = group_means(sample, group_by(assign(sample, centres), len(centres)))
    return centres


def assign(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The nearest centre to each row."""
    nearest = np.empty(len(X), np.int32)
    in_pieces(
        _assign, len(X), 1 + (1 << 25) // centres.size, read_only(X), pack(centres).values, nearest
    )
    return nearest


def group_by(codes: np.ndarray, n_codes: int) -> list[np.ndarray]:
    """The positions that hold each code, for the codes that occur."""
    order, bounds = sort_by(codes, n_codes)
    return [order[a:b] for a, b in itertools.pairwise(bounds) if a < b]


def sort_by(codes: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order by code, and where each code starts in it."""
    bounds = np.zeros(n_codes + 1, np.int64)
    np.cumsum(np.bincount(codes, minlength=n_codes), out=bounds[1:])
    order = np.empty(len(codes), np.int32)
    _deal(np.ascontiguousarray(codes, np.int32), bounds.copy(), order)
    return order, bounds


def group_means(X: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """The mean of each group of rows, coded if X is."""
    columns = X.view(np.int16) if is_coded(X) else X
    bounds = np.cumsum([0, *map(len, groups)])
    means = np.zeros((len(groups), columns.shape[1] - 2 * is_coded(X)), np.float32)
    in_pieces(_average, len(groups), 256, read_only(columns), np.concatenate(groups), bounds, means)
    return encode(means) if is_coded(X) else means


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
def _deal(codes: np.ndarray, next_place: np.ndarray, order: np.ndarray) -> None:
    for at in range(len(codes)):
        order[next_place[codes[at]]] = at
        next_place[codes[at]] += 1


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
