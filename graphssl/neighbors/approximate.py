"""Approximate neighbours of dense rows, with the effort set by recall measured on a sample."""

import numpy as np

from graphssl.base.jit import kernel
from graphssl.base.threads import in_pieces
from graphssl.neighbors.cells import BATCH, CELL_SIZE, Cells, build_cells
from graphssl.neighbors.codes import Grid, encode, fit_grid, is_coded
from graphssl.neighbors.exact import (
    Found,
    exact_neighbors,
    nearest_in,
    rerank,
    search_again,
    without_self,
)
from graphssl.neighbors.panels import Shortlists, limit, new_shortlists, offer, pack, prefetch_row

SAMPLE_SIZE = 400
MIN_RECALL = 0.9
_PROBES = (3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, 128)
_HOPELESS, _HOPELESS_PROBES = 0.5, 40
_BLURRED = 500.0**2  # within this many grid steps, squared, codes cannot rank neighbours
_AFFORDABLE = 2e12  # n² × columns up to which exact search rescues a poor recall


def approximate_neighbors(
    X: np.ndarray, k: int, vital: int, rng: np.random.Generator
) -> tuple[Found, float, np.ndarray | None]:
    """Each row's k nearest other rows, the recall of the first `vital`, and the cells' order."""
    sample = rng.choice(len(X), min(len(X), SAMPLE_SIZE), replace=False)
    grid = fit_grid(X)
    points, truth = searchable(X, grid, sample, vital + 1)
    cells = build_cells(points, rng)
    n_probes, recall = choose_probes(cells, points[sample], truth)
    no_dearer = 4 * n_probes * CELL_SIZE > len(X)
    if no_dearer or (recall < MIN_RECALL and len(X) * X.size < _AFFORDABLE):
        return exact_neighbors(X, k), 1.0, cells.order()
    if recall < _HOPELESS:  # no effort would do, and the nearest rows are barely nearer than others
        n_probes = min(n_probes, _HOPELESS_PROBES)
    order, lists = cells.order(), new_shortlists(len(X), k + 1)

    def search(start: int, stop: int) -> None:
        rows = order[start:stop]
        near, squares = cells.search(points.take(rows, axis=0), k + 1, n_probes)
        lists.rows[rows, : k + 1], lists.squares[rows, : k + 1] = near, squares

    size = max(256, min(BATCH, len(X) // 128))
    in_pieces(search, len(X), size, title="Finding neighbours")
    _answer_one_sided(lists, order)
    recall = measure_recall(lists.squares[sample], truth)
    if vital < k and is_coded(points):  # for weights, the codes' distances are near enough
        found = without_self(*lists.found())
        np.multiply(found[1], np.float32(grid.step**2), out=found[1])
    else:
        found = rerank(X, lists.found()[0], k, order)
    search_again(X, np.flatnonzero(found[0][:, -1] < 0), found)
    if is_coded(points):
        blurred = np.flatnonzero(lists.squares[:, vital] < _BLURRED)
        search_again(X, blurred, found, among=np.union1d(blurred, found[0][blurred]))
    return found, recall, order


def searchable(
    X: np.ndarray, grid: Grid, sample: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """X as codes unless they are too coarse, and the sample's true squared distances in it."""
    points = encode(X, grid)
    truth = nearest_in(pack(points), points[sample], k)[1]
    if np.mean(truth[:, -1] < _BLURRED) < 0.005:
        return points, truth
    return X, nearest_in(pack(X), X[sample], k)[1]


def choose_probes(cells: Cells, queries: np.ndarray, truth: np.ndarray) -> tuple[int, float]:
    """The fewest cells to scan for good recall. The cheaper the search, the better it must be."""
    for n_probes in _PROBES:
        recall = measure_recall(cells.search(queries, truth.shape[1], n_probes)[1], truth)
        if 1 - recall <= min(n_probes / 250, 0.075):
            break
    return n_probes, recall


def measure_recall(squares: np.ndarray, truth: np.ndarray) -> float:
    """The share of found neighbours no further than the true k-th. Column 0 is the row itself."""
    return float(np.mean(squares[:, 1 : truth.shape[1]] <= truth[:, -1:] * (1 + 1e-6)))


def _answer_one_sided(lists: Shortlists, order: np.ndarray) -> None:
    """Where i found j but j missed i, tell j."""

    def collect(start: int, stop: int) -> tuple[np.ndarray, ...]:
        places = np.empty((stop - start) * lists.k, np.int64)
        places = places[: _find_one_sided(start, stop, lists, order, places)]
        finders = (places // lists.rows.shape[1]).astype(np.int32)
        return lists.rows.take(places), lists.squares.take(places), finders

    for offers in in_pieces(collect, len(order), BATCH):
        _offer_all(lists, *offers)


@kernel
def _find_one_sided(
    start: int, stop: int, lists: Shortlists, order: np.ndarray, places: np.ndarray
) -> int:
    count = 0
    for at in range(start, stop):
        row, coming = order[at], order[min(at + 2, stop - 1)]
        prefetch_row(lists.rows, order[min(at + 8, stop - 1)])
        for place in range(lists.k):
            prefetch_row(lists.rows, lists.rows[coming, place])
            prefetch_row(lists.squares, lists.rows[coming, place])
            other = lists.rows[row, place]
            if other >= 0 and lists.squares[row, place] < limit(lists, other):
                known = False
                for theirs in range(lists.k):
                    known |= lists.rows[other, theirs] == row
                places[count] = row * lists.rows.shape[1] + place
                count += not known
    return count


@kernel
def _offer_all(
    lists: Shortlists, queries: np.ndarray, squares: np.ndarray, rows: np.ndarray
) -> None:
    for at in range(len(queries)):
        offer(lists, queries[at], squares[at], rows[at])
