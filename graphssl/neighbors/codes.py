"""Rows as small integers, which processors multiply several times as fast as float32.

One grid serves all rows, so a code is a point of the same space and distances between codes are
exact. Columns take 16 bits each or, on a coarse grid, 7. `base/distances.py` has the layout.
"""

import math
from typing import NamedTuple

import numpy as np

from graphssl.base.jit import kernel, read_only
from graphssl.base.threads import in_pieces

SHORTS, BYTES = np.dtype(np.int32), np.dtype(np.uint32)
_COLUMN: dict[np.dtype, np.dtype] = {SHORTS: np.dtype(np.int16), BYTES: np.dtype(np.uint8)}
_MAX_NORM = 23_000  # of 16-bit rows, so that nothing overflows
_BYTE_RADIUS = 176  # after rounding, half a squared distance still fits 16 bits
_ZERO = {SHORTS: 0, BYTES: 63}  # the code of the origin


class Grid(NamedTuple):
    origin: np.ndarray
    step: float
    kind: np.dtype

    @property
    def error(self) -> float:
        """The most by which coding can change a distance."""
        return 1.01 * self.step * (math.sqrt(len(self.origin)) + 2)


def fit_grids(X: np.ndarray) -> tuple[Grid, Grid]:
    """The finest grids that hold every row: one of bytes, and one of 16-bit integers."""
    centre = X[:: 1 + len(X) // 1024].mean(axis=0, dtype=np.float64).astype(np.float32)
    extents = in_pieces(_extents, len(X), _piece(X), read_only(X), centre)
    radius, reach = np.sqrt(np.max(extents, axis=0)).tolist()
    coarse = max(radius / _BYTE_RADIUS, reach / _ZERO[BYTES]) or 1.0
    fine = radius / (_MAX_NORM - math.sqrt(X.shape[1])) or 1.0
    return Grid(centre, coarse, BYTES), Grid(centre, fine, SHORTS)


def encode(X: np.ndarray, grid: Grid) -> np.ndarray:
    """Code rows that lie within the grid's radius."""
    column = _COLUMN[grid.kind]
    codes = np.zeros((len(X), -(-X.shape[1] * column.itemsize // 4) + 1), grid.kind)
    scale, columns = np.float32(1 / grid.step), codes.view(column)
    shift = grid.origin, scale, np.int32(_ZERO[grid.kind])
    in_pieces(_encode, len(X), _piece(X), read_only(X), *shift, columns, codes)
    return codes


def is_coded(X: np.ndarray) -> bool:
    return X.dtype in _COLUMN


def blur_of(X: np.ndarray) -> float:
    """The squared distance, in steps, within which rounding spoils the ranking of neighbours."""
    if X.dtype == BYTES:
        return 20.0**2 + columns_of(X)[1] / 6  # rounding adds about a sixth for each column
    return 500.0**2 * is_coded(X)


def columns_of(X: np.ndarray) -> tuple[np.ndarray, int]:
    """A view of rows with a number for each column, and how many of those are not the norm's."""
    columns = X.view(_COLUMN.get(X.dtype, X.dtype))
    return columns, columns.shape[1] - is_coded(X) * 4 // columns.itemsize


def like(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows that are in X's units already, in X's form."""
    if not is_coded(X):
        return rows
    return encode(rows, Grid(np.full(rows.shape[1], _ZERO[X.dtype], np.float32), 1.0, X.dtype))


def far_row(X: np.ndarray) -> np.ndarray:
    """A row that is further from any row than any two rows are from each other."""
    if not is_coded(X):
        return np.full(X.shape[1], np.inf, np.float32)
    row = np.zeros(X.shape[1], X.dtype)
    row[-1] = 3 << 29
    return row


def _piece(X: np.ndarray) -> int:
    return 1 + (1 << 20) // X.shape[1]


@kernel(reorder_sums=True)
def _extents(start: int, stop: int, X: np.ndarray, centre: np.ndarray) -> tuple[float, float]:
    """The largest squared distance from the centre: of a row, and of one value."""
    radius, bits = np.float32(0), np.int32(0)
    for row in range(start, stop):
        square = np.float32(0)
        for column in range(X.shape[1]):
            part = (X[row, column] - centre[column]) ** 2
            square += part
            bits = max(bits, np.float32(part).view(np.int32))  # as integers, this runs in vectors
        radius = max(radius, square)
    return float(radius), float(np.int32(bits).view(np.float32))


@kernel
def _encode(
    start: int,
    stop: int,
    X: np.ndarray,
    origin: np.ndarray,
    scale: np.float32,
    zero: np.int32,
    columns: np.ndarray,
    codes: np.ndarray,
) -> None:
    kept_bits = 0xFFFF if columns.itemsize == 1 else -1
    for row in range(start, stop):
        square = np.int32(0)
        for column in range(X.shape[1]):
            code = np.int32(np.int32(np.rint((X[row, column] - origin[column]) * scale)) + zero)
            columns[row, column] = code
            square = np.int32(square + code * code)
        codes[row, -1] = (square + 1) >> 1 & kept_bits
