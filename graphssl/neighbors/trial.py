"""A sample of rows with their true neighbours, by which a search is tuned and judged."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphssl.neighbors.cells import Cells
from graphssl.neighbors.codes import BYTES, blur_of, encode, fit_grids
from graphssl.neighbors.exact import nearest_to_few

SAMPLE_SIZE = 400
MIN_RECALL = 0.9
SPARE = 4  # candidates beyond those wanted, from which true distances pick after a search in bytes
_WIDE = 96  # columns, from which bytes are worth a try
_FAITHFUL = 0.99  # the recall that bytes must allow
_PROBES = (3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, 128)


class Trial(NamedTuple):
    rows: np.ndarray
    coded: np.ndarray  # squared distances between codes, to the k nearest other rows
    true: np.ndarray  # and between the rows themselves

    def recalls(self, cells: Cells, queries: np.ndarray) -> Iterator[tuple[int, float]]:
        """The recall from ever more probes."""
        for n_probes in _PROBES:
            squares = cells.search(queries, self.coded.shape[1] + 1, n_probes)[1]
            yield n_probes, measure_recall(squares[:, 1:], self.coded)


def code_and_try(
    X: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, float, Trial]:
    """X in the coarsest form that still ranks k neighbours, that form's unit, and a trial in it."""
    rows = rng.choice(len(X), min(len(X), SAMPLE_SIZE), replace=False)
    for grid in fit_grids(X)[X.shape[1] < _WIDE :]:
        points = encode(X, grid)
        wanted = min(len(X), k + 1 + 3 * SPARE * (grid.kind == BYTES))
        near, coded = nearest_to_few(points, points[rows], wanted)
        true = np.array(
            [
                np.square(X[others] - X[row]).sum(axis=1)
                for row, others in zip(rows, near, strict=True)
            ]
        )
        trial = Trial(rows, coded[:, 1 : k + 1], np.sort(true)[:, 1 : k + 1])
        # Blurred rows are searched again among themselves, at a cost of their number squared.
        few_blurred = np.mean(coded[:, k] < blur_of(points)) < math.sqrt(300 / len(X))
        picked = np.sort(true[:, : k + 1 + SPARE])[:, 1:]
        if few_blurred and measure_recall(picked, trial.true) >= _FAITHFUL:
            return points, grid.step, trial
    true = nearest_to_few(X, X[rows], k + 1)[1][:, 1:]
    return X, 1.0, Trial(rows, true, true)


def is_enough(n_probes: int, recall: float) -> bool:
    """The cheaper the search, the better it must be."""
    return 1 - recall <= min(n_probes / 250, 0.075)


def measure_recall(squares: np.ndarray, truth: np.ndarray) -> float:
    """The share of the first k found that are no further than the true k-th."""
    return float(np.mean(squares[:, : truth.shape[1]] <= truth[:, -1:] * (1 + 1e-5)))
