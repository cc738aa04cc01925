"""Better lists from rough ones: a neighbour's neighbour is often a neighbour.

This is NN-descent (Dong, Charikar and Li, 2011), arranged so that threads need no locks. A row
writes only to its own list; what it learns for other rows is posted, and delivered afterwards.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphssl.base.distances import squared_distance
from graphssl.base.jit import inline, kernel
from graphssl.base.simd import peek, prefetch
from graphssl.base.sorting import Entries, Rows, sort_into_rows
from graphssl.base.threads import in_pieces
from graphssl.neighbors.panels import Shortlists, limit, offer, prefetch_row

_MOST_CHOSEN, _MOST_ADMIRERS = 32, 16  # in a circle
_TABLE_BITS = 13  # a table of the rows met, small enough for the first-level cache
_AHEAD = 8


class Circles(NamedTuple):
    """For each row, those on its list and some that list it. Newcomers are first."""

    members: np.ndarray
    counts: np.ndarray  # of newcomers, and of all


def answer_one_sided(lists: Shortlists) -> None:
    """Where i found j but j missed i, tell j."""
    _deliver(lists, _post(lists, 1, _find_one_sided, False))


def merge_into(lists: Shortlists, first: int, rows: np.ndarray, squares: np.ndarray) -> None:
    """Offer more rows to each of the lists from `first` on."""
    span, offsets = slice(first, first + len(rows)), np.arange(len(rows) + 1) * rows.shape[1]
    ours = Shortlists(lists.squares[span], lists.rows[span], lists.k)
    _read_post(0, len(rows), ours, Rows(offsets, rows.flatten(), squares.flatten()))


def refine(X: np.ndarray, lists: Shortlists) -> Iterator[None]:
    """Improve the lists in place, pausing after each round."""
    n, width = len(X), min(lists.k, _MOST_CHOSEN) + _MOST_ADMIRERS
    circles = Circles(np.full((n, width), -1, np.int32), np.zeros((n, 2), np.uint8))

    def gather(start: int, stop: int, admirers: Rows) -> None:
        _gather(start, stop, lists, admirers, circles, np.empty((2, width), np.int32))

    def compare(start: int, stop: int, _: Shortlists, post: Entries, limits: np.ndarray) -> int:
        met, candidates = np.zeros(1 << _TABLE_BITS, np.int64), np.empty(width**2 + 1, np.int32)
        return _compare(start, stop, X, lists, circles, limits, met, candidates, post)

    while True:
        in_pieces(gather, n, _piece(n), _post(lists, 1, _find_one_sided, True))
        limits = lists.squares[:, lists.k - 1].copy()
        _deliver(lists, _post(lists, 4, compare, limits, title="Refining neighbours"))
        yield


def _piece(n: int) -> int:
    return max(512, n >> 8)


def _post(
    lists: Shortlists, room: int, write: Callable[..., int], *args: Any, title: str | None = None
) -> Rows:
    """Sort by addressee what `write` posts. It has `room` for each entry of its rows' lists."""

    def collect(start: int, stop: int) -> Entries:
        size = (stop - start) * lists.k * room + 1
        post = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32)
        count = write(start, stop, lists, post, *args)
        return post[0][:count].copy(), post[1][:count].copy(), post[2][:count].copy()

    n = len(lists.rows)
    return sort_into_rows(n, in_pieces(collect, n, _piece(n), title=title), np.float32)


def _deliver(lists: Shortlists, post: Rows) -> None:
    in_pieces(_read_post, len(lists.rows), _piece(len(lists.rows)), lists, post)


@inline
def _holds(table: np.ndarray, row: int, count: int, wanted: int) -> bool:
    found = False
    for at in range(row * table.shape[1], row * table.shape[1] + count):
        found |= peek(table, at) == wanted
    return found


@inline
def _offer_once(lists: Shortlists, query: int, square: float, row: int) -> None:
    if square < limit(lists, query) and not _holds(lists.rows, query, lists.k, row):
        offer(lists, query, square, row)


@kernel
def _read_post(start: int, stop: int, lists: Shortlists, post: Rows) -> None:
    for row in range(start, stop):
        for at in range(post.offsets[row], post.offsets[row + 1]):
            _offer_once(lists, row, post.values[at], post.columns[at])


@kernel
def _find_one_sided(start: int, stop: int, lists: Shortlists, post: Entries, every: bool) -> int:
    """Post to rows that do not return the choice: `every` time, or only where they should."""
    count = 0
    for row in range(start, stop):
        coming = min(row + 2, stop - 1)
        for place in range(lists.k):
            prefetch_row(lists.rows, lists.rows[coming, place])
            prefetch_row(lists.squares, lists.rows[coming, place])
            other, square = lists.rows[row, place], lists.squares[row, place]
            if other >= 0 and (every or square < limit(lists, other)):
                post[0][count], post[1][count], post[2][count] = other, row, square
                count += not _holds(lists.rows, other, lists.k, row)
    return count


@kernel
def _gather(
    start: int, stop: int, lists: Shortlists, admirers: Rows, circles: Circles, scratch: np.ndarray
) -> None:
    width, found, ordered = circles.members.shape[1], scratch[0], scratch[1]
    for row in range(start, stop):
        size = 0
        for other in lists.rows[row, : width - _MOST_ADMIRERS]:
            found[size] = other
            size += other >= 0 and other != row
        for other in admirers.columns[admirers.offsets[row] : admirers.offsets[row + 1]]:
            if size < width:
                found[size] = other
                size += 1
        n_new, first_old = 0, size
        for other in found[:size]:
            ordered[n_new] = ordered[first_old - 1] = other
            known = _holds(circles.members, row, width, other)
            n_new, first_old = n_new + (not known), first_old - known
        for place in range(width):
            circles.members[row, place] = ordered[place] if place < size else -1
        circles.counts[row, 0], circles.counts[row, 1] = n_new, size


@inline
def _is_first_meeting(met: np.ndarray, row: int, other: int) -> bool:
    """Rows that share a slot can be met twice, which costs only time."""
    slot, pair = other & (1 << _TABLE_BITS) - 1, row << 32 | other
    first = peek(met, slot) != pair
    met[slot] = pair
    return first


@inline
def _list_candidates(row: int, circles: Circles, met: np.ndarray, candidates: np.ndarray) -> int:
    """The later rows that are two steps away, by a path with a newcomer on it."""
    width, count, distinct = circles.members.shape[1], 0, 0
    for place in range(circles.counts[row, 1]):
        between = circles.members[row, place]
        _is_first_meeting(met, row, between)
        wanted = peek(circles.counts, 2 * between + (place < circles.counts[row, 0]))
        for at in range(between * width, between * width + wanted):
            other = candidates[np.uint32(count)] = peek(circles.members, at)
            count += other > row
    for at in range(count):
        other = candidates[np.uint32(distinct)] = peek(candidates, at)
        distinct += _is_first_meeting(met, row, other)
    return distinct


@kernel
def _compare(
    start: int,
    stop: int,
    X: np.ndarray,
    lists: Shortlists,
    circles: Circles,
    limits: np.ndarray,
    met: np.ndarray,
    candidates: np.ndarray,
    post: Entries,
) -> int:
    posted = 0
    for row in range(start, stop):
        coming = min(row + 1, stop - 1)
        for between in circles.members[coming, : circles.counts[coming, 1]]:
            prefetch_row(circles.members, between)
            prefetch(circles.counts, 2 * between)
        count = _list_candidates(row, circles, met, candidates)
        for at in range(-_AHEAD, count):
            if at + _AHEAD < count:
                prefetch_row(X, candidates[at + _AHEAD])
                prefetch(limits, candidates[at + _AHEAD])
            if at < 0:
                continue
            other = candidates[at]
            square = squared_distance(X, (row, other))
            _offer_once(lists, row, square, other)
            if square < limits[other] and posted < len(post[0]):
                post[0][posted], post[1][posted], post[2][posted] = other, row, square
                posted += 1
    return posted
