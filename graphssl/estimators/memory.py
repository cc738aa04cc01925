"""Answers for new rows: a weighted mean over the nearest stored rows, with no new solve.

    f(x) = Σⱼ wⱼ fⱼ / Σⱼ wⱼ,   wⱼ = exp(−γ dⱼ²)

This is the value that x would take as one more unlabelled node, were the others held fixed. Without
`gamma`, γ is 3 / d², d being the distance to the last neighbour. A stored row gets its own answer.
"""

from dataclasses import dataclass

import numpy as np

from graphssl.base.components import sample_rows
from graphssl.base.features import Matrix, take_rows
from graphssl.base.scores import row_sums
from graphssl.base.threads import in_pieces
from graphssl.graph.weights import SHARPNESS
from graphssl.neighbors.copies import Copies, find_copies
from graphssl.neighbors.index import Index, build_index
from graphssl.neighbors.space import Frame, blank_rows, fit_frame
from graphssl.propagation.data import Building
from graphssl.tables.repairs import tamed

_SAME = 1e-8  # of the last neighbour's squared distance: the first differs only by rounding
_FADE = 0.3  # familiarity is halved this far beyond the reach, as a share of it
_LEAST_FAMILIAR = 1e-6  # not nothing, so that the best class stays ahead


@dataclass(frozen=True)
class Memory:
    frame: Frame
    index: Index
    answers: np.ndarray  # of each indexed row; NaN where no label reached it
    k: int
    gamma: float | None
    reach: float  # few stored rows lie further than this from their neighbours

    def recall(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """Each row's answer, NaN if nothing speaks for one; and its familiarity, from 0 to 1."""
        Q = self.frame.place(tamed(X, self.frame))
        near, squares = self.index.nearest(Q, self.k)
        unrelated = self.index.unrelated(Q)
        answers, familiarity = np.empty((len(near), self.answers.shape[1])), np.empty(len(near))

        def answer(start: int, stop: int) -> None:
            rows = slice(start, stop)
            met = (near[rows] >= 0) & np.isfinite(squares[rows]) & ~unrelated[rows, None]
            apart = np.where(met, squares[rows], 0).astype(np.float64)
            answers[rows] = _mean(self.answers.take(near[rows], axis=0), self._weigh(apart) * met)
            beyond = np.maximum(np.sqrt(apart[:, 0]) / self.reach - 1, 0) / _FADE
            familiarity[rows] = np.maximum(1 / (1 + beyond**2), _LEAST_FAMILIAR)

        in_pieces(answer, len(near), 1 + (1 << 18) // (self.k * answers.shape[1]))
        return answers, familiarity

    def _weigh(self, squares: np.ndarray) -> np.ndarray:
        first, last = squares[:, :1], squares.max(axis=1, keepdims=True)
        if self.gamma is None:
            exponent = SHARPNESS * (squares - first) / np.where(last > 0, last, 1)
        else:
            exponent = self.gamma * np.square(self.frame.distances(squares))
            exponent -= exponent[:, :1].copy()  # or far from everything, all weights would vanish
        weights = np.exp(-np.maximum(exponent, 0))
        weights[:, 1:] *= first > _SAME * np.minimum(last, self.reach**2)
        return weights


def remember(rows: Matrix, answers: np.ndarray, how: Building) -> Memory:
    """Index the distinct rows. Identical ones share the mean of their answers."""
    frame = fit_frame(rows, how.metric)
    points = frame.place(rows)
    blank = blank_rows(points, frame)
    if blank.all():
        raise ValueError("Every row of X is empty, so there is nothing to compare new rows with.")
    copies = find_copies(points, blank)
    if not copies.trivial:
        points, answers = take_rows(points, copies.originals), _by_group(answers, copies)
    rng = np.random.default_rng(how.random_state)
    index, order = build_index(points, frame.metric, how.k, how.exact, rng)
    squares = index.nearest(points[sample_rows(len(order), 1000)], how.k + 1)[1]
    apart = np.sqrt(np.where(np.isfinite(squares), squares, 0))
    nearest, last = apart[:, min(1, apart.shape[1] - 1)], apart[:, -1]
    reach = float(max(np.quantile(nearest, 0.99), np.quantile(last, 0.9), 1e-12))
    return Memory(frame, index, answers[order], int(how.k), how.gamma, reach)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over axis 1 of rows × neighbours × answers, leaving out NaN."""
    gaps = np.isnan(values)
    if gaps.any():
        values, totals = np.where(gaps, 0, values), np.einsum("ij,ijk->ik", weights, ~gaps)
    else:
        totals = row_sums(weights)
    sums = (weights[:, None, :] @ values)[:, 0]
    return np.divide(sums, totals, out=np.full_like(sums, np.nan), where=totals > 0)


def _by_group(answers: np.ndarray, copies: Copies) -> np.ndarray:
    members, bounds = copies.members()
    answers = answers[members]
    sums = np.add.reduceat(np.nan_to_num(answers), bounds[:-1])
    counts = np.add.reduceat(~np.isnan(answers), bounds[:-1], dtype=np.int32)
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
