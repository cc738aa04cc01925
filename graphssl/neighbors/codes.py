"""Rows as 16-bit integers, which processors multiply three times as fast as float32.

One grid serves all rows, so a code is a point of the same space and distances between codes are
exact. A coded row is int32: each element holds two columns, and the last holds half the squared
norm. Norms stay below 2¹⁴·⁵, so that nothing overflows.
"""

import math
from typing import NamedTuple

import numpy as np

from graphssl.base.jit import kernel, read_only
from graphssl.base.threads import in_pieces

_MAX_NORM = 23_000


class Grid(NamedTuple):
    origin: np.ndarray
    step: float

    @property
    def error(self) -> float:
        """The most by which coding can change a distance."""
        return 1.01 * self.step * (math.sqrt(len(self.origin)) + 2)


def fit_grid(X: np.ndarray) -> Grid:
    """The finest grid that holds every row."""
    origin = X[:: 1 + len(X) // 1024].mean(axis=0, dtype=np.float64).astype(np.float32)
    radius = math.sqrt(max(in_pieces(_largest_square, len(X), _piece(X), read_only(X), origin)))
    return Grid(origin, radius / (_MAX_NORM - math.sqrt(X.shape[1])) or 1.0)


def encode(X: np.ndarray, grid: Grid | None = None) -> np.ndarray:
    """Code rows that lie within the grid's radius. With no grid, X is in grid units already."""
    origin, step = grid or (np.zeros(X.shape[1], np.float32), 1.0)
    codes = np.zeros((len(X), (X.shape[1] + 1) // 2 + 1), np.int32)
    scale = np.float32(1 / step)
    in_pieces(_encode, len(X), _piece(X), read_only(X), origin, scale, codes.view(np.int16), codes)
    return codes


def is_coded(X: np.ndarray) -> bool:
    return X.dtype == np.int32


def far_row(like: np.ndarray) -> np.ndarray:
    """A row that is further from any row than any two rows are from each other."""
    if not is_coded(like):
        return np.full(like.shape[1], np.inf, np.float32)
    row = np.zeros(like.shape[1], np.int32)
    row[-1] = 3 << 29
    return row


def _piece(X: np.ndarray) -> int:
    return 1 + (1 << 20) // X.shape[1]


@kernel(reorder_sums=True)
def _largest_square(start: int, stop: int, X: np.ndarray, origin: np.ndarray) -> float:
    largest = np.float32(0)
    for row in range(start, stop):
        square = np.float32(0)
        for column in range(X.shape[1]):
            square += (X[row, column] - origin[column]) ** 2
        largest = max(largest, square)
    return float(largest)


@kernel
def _encode(
    start: int,
    stop: int,
    X: np.ndarray,
    origin: np.ndarray,
    scale: np.float32,
    columns: np.ndarray,
    codes: np.ndarray,
) -> None:
    for row in range(start, stop):
        square = 0
        for column in range(X.shape[1]):
            code = np.int32(np.rint((X[row, column] - origin[column]) * scale))
            columns[row, column] = code
            square += int(np.int32(code * code))
        codes[row, -1] = (square + 1) >> 1
