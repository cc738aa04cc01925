"""From a method's scores to probabilities that mean what they say.

    p = trust × sharpen(shares, power) + (1 − trust) / classes

`power` and the overall trust are fitted to hidden labels, from a prior that is the more doubtful
the fewer labels there are. Trust also falls for rows far from every label, which is how islands
and classes that nobody labelled show.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphssl.auto.seeds import SCREENING
from graphssl.base.labels import Labels
from graphssl.base.scores import row_sums
from graphssl.graph.layout import LARGE, Layout
from graphssl.propagation.data import Prepared
from graphssl.propagation.folds import class_weights, hold_out, stratified_folds
from graphssl.propagation.recipe import Answer, Recipe
from graphssl.solvers.linear import Stopping, System, Targets, solve

_N_FOLDS = 5
_ENOUGH = 400  # hidden labels, after which further folds are skipped
_FLOOR = 1e-3  # added to shares, whose smallest values are solver noise
_HALF_TRUST = 1.5  # labels for each class at which the prior half trusts the scores
_USUAL_POWER, _POWER_SPREAD = 1.4, 0.4  # the prior is log-normal
_STRANGE = 0.25  # of the usual chance of meeting a label: here trust is halved
_POWERS = np.exp(np.linspace(-1.2, 2.6, 20))
_DOUBTS = 1 / (1 + np.exp(-np.linspace(-7, 2, 19)))


@dataclass(frozen=True)
class Calibration:
    power: float
    doubt: float
    familiarity: np.ndarray  # of each row, from 0 to 1
    n_hidden: int  # labels that it was fitted to

    def proba(self, answer: Answer, rows: slice | np.ndarray) -> np.ndarray:
        return self.of_shares(answer.shares(rows), self.familiarity[rows, None])

    def of_shares(self, shares: np.ndarray, familiarity: np.ndarray | float = 1.0) -> np.ndarray:
        sharp = _sharpen(shares, self.power)
        trust = np.asarray((1 - self.doubt) * familiarity, sharp.dtype)
        return trust * sharp + (1 - trust) / sharp.shape[1]


def calibrate(answer: Answer, recipe: Recipe, data: Prepared, labels: Labels) -> Calibration:
    counts = np.bincount(labels.given)
    doubt = _HALF_TRUST / (_HALF_TRUST + counts.mean())
    rows = labels.rows[counts[labels.given] > 2]  # hiding a class's only labels measures nothing
    folds = stratified_folds(labels, rows, _N_FOLDS, 0) if len(rows) >= 20 else []
    if data.graph.n_nodes >= LARGE:  # a solve is dear: one fold, and only if it says enough
        folds = [fold for fold in folds[:1] if len(fold) >= 50]
    folds = folds[: 1 + _ENOUGH * _N_FOLDS // (len(rows) + 1)]
    familiar = familiarity(data.graph.layout, labels.rows)
    quick = replace(recipe, stop=Stopping(0.01)) if recipe.method == "auto" else recipe
    held = hold_out(folds, quick, data, labels)
    hidden, shares, guessed = (part[held.guessed >= 0] for part in held)
    if len(hidden) == 0:
        return Calibration(1.0, doubt, familiar, 0)
    given = labels.codes[hidden]
    weights = class_weights(given, guessed, answer.codes, len(counts))[given]
    some = slice(None, None, 1 + len(hidden) // 5000)
    fitted = _fit(shares[some], (given == guessed)[some], weights[some], doubt)
    return Calibration(*fitted, familiar, len(hidden))


def familiarity(layout: Layout, rows: np.ndarray) -> np.ndarray:
    """Near 1 where walks meet a label about as soon as is usual, near 0 where they seldom do."""
    screening = len(rows) / layout.graph.n
    screening = min(0.1, max(screening, min(SCREENING, 10 / max(1, layout.components.depth) ** 2)))
    system = System(Targets.of_numbers(rows, np.ones((len(rows), 1))), np.inf, screening)
    met = np.maximum(solve(layout, system, Stopping(0.03, 100)).scores[:, 0].astype(np.float64), 0)
    others = np.delete(met, rows)
    usual = float(np.quantile(others[others > 0], 0.6)) if others.any() else 1.0
    odds = (met / (_STRANGE * max(usual, 0.02 * len(rows) / layout.graph.n / screening))) ** 4
    return 0.01 + 0.99 * odds / (1 + odds)  # never nothing, so that the best class stays ahead


def _sharpen(shares: np.ndarray, power: float) -> np.ndarray:
    top = np.take_along_axis(shares, shares.argmax(axis=1, keepdims=True), 1)
    floor = _FLOOR / shares.shape[1]
    sharp = ((shares + floor) / (top + floor)) ** shares.dtype.type(power)
    return sharp / row_sums(sharp)


def _fit(
    shares: np.ndarray, right: np.ndarray, weights: np.ndarray, usual_doubt: float
) -> tuple[float, float]:
    """The posterior mean of power and doubt, on a grid."""
    weights = weights * weights.sum() / (weights**2).sum()  # uneven weights are worth fewer rows
    tops = np.array([_sharpen(shares, power).max(axis=1) for power in _POWERS], np.float64)
    confidence = (1 - _DOUBTS[:, None]) * tops[:, None] + _DOUBTS[:, None] / shares.shape[1]
    evidence = np.log(np.where(right, confidence, 1 - confidence)) @ weights
    evidence -= (np.log(_POWERS[:, None] / _USUAL_POWER) / _POWER_SPREAD) ** 2 / 2 + (
        np.log(_DOUBTS / usual_doubt) / 1.5
    ) ** 2 / 2
    posterior = np.exp(evidence - evidence.max())
    posterior /= posterior.sum()
    return float(np.exp(posterior.sum(axis=1) @ np.log(_POWERS))), float(
        posterior.sum(axis=0) @ _DOUBTS
    )
