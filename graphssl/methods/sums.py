"""Sums over pieces of the rows, in parallel and in bounded memory."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from graphssl.base.threads import in_pieces, serial_blas

Sums = tuple[np.ndarray, ...]


def add_pieces(work: Callable[[int, int], Sums], n: int, piece: int) -> Sums:
    """Add within a few long stretches, as a piece's statistics can be larger than its rows."""

    def stretch(start: int, stop: int) -> Sums:
        return _total(work(at, min(at + piece, stop)) for at in range(start, stop, piece))

    with serial_blas():
        return _total(in_pieces(stretch, n, max(piece, 1 + n // 16)))


def _total(parts: Iterable[Sums]) -> Sums:
    return functools.reduce(lambda a, b: tuple(map(np.add, a, b)), parts)
