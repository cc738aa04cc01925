"""Approximate neighbours of dense rows, with the effort set by recall measured on a sample."""

import itertools

import numpy as np

from graphssl.base.features import take_rows
from graphssl.base.sorting import inverse_of
from graphssl.base.threads import in_pieces
from graphssl.neighbors.cells import BATCH, CELL_SIZE, Cells, build_cells
from graphssl.neighbors.codes import BYTES, SHORTS, blur_of
from graphssl.neighbors.exact import Found, exact_neighbors, rerank, search_again, without_self
from graphssl.neighbors.panels import Shortlists, new_shortlists
from graphssl.neighbors.refinement import answer_one_sided, refine
from graphssl.neighbors.trial import (
    MIN_RECALL,
    SPARE,
    Trial,
    code_and_try,
    is_enough,
    measure_recall,
)

_FEW_PROBES = 20  # beyond which refining is the cheaper way to good recall
_REFINABLE = 0.73  # the recall from which refining usually reaches 0.92
_HOPELESS = 0.5  # the recall, from the most probes, below which no effort would do
_SHORTEST_REFINED = 16  # shorter lists leave too few paths
_MOST_ROUNDS = 6
_AFFORDABLE = 2e12  # n² × columns up to which exact search rescues a poor recall


def approximate_neighbors(
    X: np.ndarray, k: int, vital: int, rng: np.random.Generator
) -> tuple[Found, float, np.ndarray]:
    """Each row's k nearest other rows, the recall of the first `vital`, and the cells' order."""
    points, unit, trial = code_and_try(X, vital, rng)
    cells, kind = build_cells(points, rng), points.dtype
    order = cells.order()
    n_probes, n_rounds = _plan(trial, cells, points[trial.rows])
    if 4 * (n_probes + _FEW_PROBES * bool(n_rounds)) * CELL_SIZE > len(X):  # all pairs cost no more
        return exact_neighbors(X, k), 1.0, order
    length = max(k + 1, (vital + 1 + SPARE) * (kind == BYTES), _SHORTEST_REFINED * bool(n_rounds))
    # From here rows are numbered cell by cell, so that neighbours are close in memory.
    points, cells = take_rows(points, order), cells.renumbered()
    lists = _probe(cells, points, length, n_probes)
    del cells
    recall = _improve(points, lists, n_rounds, trial._replace(rows=inverse_of(order)[trial.rows]))
    if recall < MIN_RECALL and len(X) * X.size < _AFFORDABLE:
        return exact_neighbors(X, k), 1.0, order
    blurred = np.sort(order[lists.squares[:, vital] < blur_of(points)])
    found = _in_given_order(lists, order, unit)
    del points, lists
    if kind == SHORTS and vital < k:  # for weights, these codes' distances are near enough
        found = np.ascontiguousarray(found[0][:, :k]), np.ascontiguousarray(found[1][:, :k])
    else:
        found = rerank(X, found[0], k, order)
        recall = measure_recall(found[1][trial.rows], trial.true)
    search_again(X, np.flatnonzero(found[0][:, -1] < 0), found)
    search_again(X, blurred, found, among=np.union1d(blurred, found[0][blurred]))
    return found, recall, order


def _plan(trial: Trial, cells: Cells, queries: np.ndarray) -> tuple[int, int]:
    """How many cells each row scans, and the most rounds of refining."""
    refinable = 0
    for n_probes, recall in trial.recalls(cells, queries):
        if is_enough(n_probes, recall) and n_probes <= _FEW_PROBES:
            return n_probes, 0
        refinable = refinable or n_probes * (recall >= _REFINABLE)
        if refinable and n_probes >= _FEW_PROBES:
            return refinable, _MOST_ROUNDS
    return (n_probes // 2, _MOST_ROUNDS) if recall >= _HOPELESS else (_FEW_PROBES, 0)


def _probe(cells: Cells, points: np.ndarray, length: int, n_probes: int) -> Shortlists:
    lists = new_shortlists(len(points), length)

    def search(start: int, stop: int) -> None:
        found = cells.search(points[start:stop], length, n_probes)
        lists.rows[start:stop, :length], lists.squares[start:stop, :length] = found

    size = max(256, min(BATCH, len(points) // 128))
    in_pieces(search, len(points), size, title="Finding neighbours")
    return lists


def _improve(points: np.ndarray, lists: Shortlists, n_rounds: int, trial: Trial) -> float:
    """Refine while it pays, and return the recall. A round gains about a third of the last's."""
    answer_one_sided(lists)
    recall = measure_recall(lists.squares[trial.rows, 1:], trial.coded)
    for _ in itertools.islice(refine(points, lists), n_rounds):
        before, recall = recall, measure_recall(lists.squares[trial.rows, 1:], trial.coded)
        if recall > 0.97 or recall - before < (0.035 if recall > 0.92 else 0.005):
            break
    return recall


def _in_given_order(lists: Shortlists, order: np.ndarray, unit: float) -> Found:
    """The lists without their own rows, in X's numbering and units."""
    shape, numbers = (len(order), lists.k - 1), np.append(order, np.int32(-1))  # gaps stay gaps
    rows, squares = np.empty(shape, np.int32), np.empty(shape, np.float32)

    def scatter(start: int, stop: int) -> None:
        near, coded = (part[start:stop] for part in lists.found())
        near, coded = without_self(near, coded, np.arange(start, stop))
        rows[order[start:stop]] = numbers.take(near)
        squares[order[start:stop]] = coded * np.float32(unit**2)

    in_pieces(scatter, len(order), BATCH)
    return rows, squares
