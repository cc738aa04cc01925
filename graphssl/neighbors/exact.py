"""Exact neighbours of dense rows, by comparing every pair."""

import itertools
from collections.abc import Iterator

import numpy as np

from graphssl.base.jit import inline, kernel, read_only
from graphssl.base.progress import Progress
from graphssl.base.simd import prefetch
from graphssl.base.threads import in_pieces
from graphssl.neighbors.codes import encode, fit_grids
from graphssl.neighbors.panels import (
    ONE_WAY,
    PANEL,
    Panels,
    new_scratch,
    new_shortlists,
    pack,
    prefetch_row,
    scan,
)

Found = tuple[np.ndarray, np.ndarray]  # rows and squared distances, queries × k
_CACHED_VALUES = 1 << 16  # panels are scanned in runs that stay in the second-level cache
_PIECE_WORK = 1 << 26  # multiplications in a piece of parallel work
_WORTH_CODING = 1 << 32  # n² × columns
_SPARE = 5  # extra candidates from the coded search, which usually settle a row


def exact_neighbors(X: np.ndarray, k: int) -> Found:
    """Each row's k nearest other rows.

    Large inputs are searched as integer codes. A row is settled if no row missing from its list
    could, given the coding error, beat its k-th; the few others are searched again in float32.
    """
    if len(X) * X.size < _WORTH_CODING or k + _SPARE >= len(X):
        return without_self(*nearest_among(X, k + 1))
    grid = fit_grids(X)[1]
    candidates, coded_squares = nearest_among(encode(X, grid), k + 1 + _SPARE)
    rows, squares = rerank(X, candidates, k, np.arange(len(X), dtype=np.int32))
    beyond = np.sqrt(coded_squares[:, -1]) * grid.step - grid.error
    search_again(X, np.flatnonzero(np.sqrt(squares[:, -1]) > beyond), (rows, squares))
    return rows, squares


def search_again(
    X: np.ndarray, queries: np.ndarray, found: Found, among: np.ndarray | None = None
) -> None:
    """Overwrite some rows' lists with exact ones, taken from all rows or those `among`."""
    if len(queries):
        again = nearest_in(pack(X, among), X[queries], found[0].shape[1] + 1)
        found[0][queries], found[1][queries] = without_self(*again, queries)


def without_self(rows: np.ndarray, squares: np.ndarray, own: np.ndarray | None = None) -> Found:
    """Shorten each list by one: its own row or, where that is absent, its last."""
    own = np.arange(len(rows)) if own is None else own
    kept = np.empty_like(rows[:, 1:], order="C"), np.empty_like(squares[:, 1:], order="C")

    def copy(start: int, stop: int) -> None:
        kept[0][start:stop], kept[1][start:stop] = rows[start:stop, 1:], squares[start:stop, 1:]

    in_pieces(copy, len(rows), 1 << 15)
    for odd in np.flatnonzero(rows[:, 0] != own):
        others = np.flatnonzero(rows[odd] != own[odd])[: rows.shape[1] - 1]
        kept[0][odd], kept[1][odd] = rows[odd, others], squares[odd, others]
    return kept


def rerank(X: np.ndarray, candidates: np.ndarray, k: int, order: np.ndarray) -> Found:
    """Each row's k nearest other candidates by true distance. Rows are visited in `order`."""
    rows = np.full((len(X), k), -1, np.int32)
    squares = np.full(rows.shape, np.inf, np.float32)
    in_pieces(_rerank, len(X), 4096, read_only(X), order, candidates, rows, squares)
    return rows, squares


def nearest_in(panels: Panels, Q: np.ndarray, k: int) -> Found:
    """The k stored rows nearest to each query."""
    lists, Q = new_shortlists(len(Q), k), read_only(Q)
    n_panels, run = len(panels.values), _run_length(Q)

    def search(start: int, stop: int) -> None:
        queries, scratch = np.arange(start, stop, dtype=np.int32), new_scratch()
        for first in range(0, n_panels, run):
            scan(Q, queries, panels, first, min(first + run, n_panels), lists, ONE_WAY, scratch)

    in_pieces(search, len(Q), max(64, _PIECE_WORK // panels.values.size))
    return lists.found()


def nearest_to_few(X: np.ndarray, Q: np.ndarray, k: int) -> Found:
    """As `nearest_in`, but threads share out the rows of X, not the queries."""

    def search(start: int, stop: int) -> Found:
        rows, squares = nearest_in(pack(X[start:stop]), Q, k)
        return np.where(rows >= 0, rows + start, rows), squares

    parts = in_pieces(search, len(X), max(200 * k, len(X) // 64))
    rows, squares = (np.hstack(side) for side in zip(*parts, strict=True))
    best = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(rows, best, 1), np.take_along_axis(squares, best, 1)


def nearest_among(X: np.ndarray, k: int) -> Found:
    """The k rows nearest to each row, itself included. Each distance is computed once."""
    X, panels, lists = read_only(X), pack(X), new_shortlists(len(X), k)
    n_panels, run = len(panels.values), _run_length(X)
    size = max(min(run, 32), n_panels // 256)  # panels in a block
    limits = np.zeros(len(panels.rows), np.float32)

    def compare(start: int, stop: int, pairs: list[tuple[int, int]]) -> None:
        for ours, theirs in pairs[start:stop]:
            rows = panels.rows[ours * size * PANEL : min((ours + 1) * size * PANEL, len(X))]
            end = min((theirs + 1) * size, n_panels)
            mutual = ONE_WAY if ours == theirs else limits
            for first in range(theirs * size, end, run):
                scan(X, rows, panels, first, min(first + run, end), lists, mutual, new_scratch())
            limits[rows] = lists.squares[rows, k - 1]

    n_blocks = -(-n_panels // size)
    with Progress("Finding neighbours") as progress:
        own = [(block, block) for block in range(n_blocks)]
        for done, pairs in enumerate(itertools.chain([own], _round_robin(n_blocks))):
            in_pieces(compare, len(pairs), 1, pairs)
            progress.show(done / n_blocks)
    return lists.found()


def _run_length(X: np.ndarray) -> int:
    return max(4, _CACHED_VALUES // (PANEL * X.shape[1]))


def _round_robin(n: int) -> Iterator[list[tuple[int, int]]]:
    """Every pair of blocks once, in rounds within which no block appears twice."""
    for total in range(n):
        yield [(a, (total - a) % n) for a in range(n) if a < (total - a) % n]


@kernel(reorder_sums=True)
def _rerank(
    start: int,
    stop: int,
    X: np.ndarray,
    order: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    for at in range(start, stop):
        row, coming, later = order[at], order[min(at + 1, stop - 1)], order[min(at + 4, stop - 1)]
        prefetch(candidates, later * (candidates.strides[0] // 4))
        prefetch_row(rows, later)
        prefetch_row(squares, later)
        for place in range(candidates.shape[1]):
            prefetch_row(X, candidates[coming, place])
            other = candidates[row, place]
            if other < 0 or other == row:
                continue
            square = np.float32(0)
            for column in range(X.shape[1]):
                gap = X[row, column] - X[other, column]
                square += gap * gap
            insert_in_order(rows, squares, row, other, square)


@inline
def insert_in_order(
    rows: np.ndarray, squares: np.ndarray, row: int, other: int, square: float
) -> None:
    """Put `other` on a row's list if it is near enough. Quick where it belongs near the end."""
    to = rows.shape[1] - 1
    if square < squares[row, to]:
        while to and square < squares[row, to - 1]:
            rows[row, to], squares[row, to] = rows[row, to - 1], squares[row, to - 1]
            to -= 1
        rows[row, to], squares[row, to] = other, square
