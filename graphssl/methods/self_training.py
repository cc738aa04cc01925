"""`SelfTraining` (Yarowsky, 1995): fit, take the surest predictions as labels, and fit again."""

from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from graphssl.base.errors import check_count, check_number
from graphssl.methods.base import Classifier
from graphssl.methods.guide import Guide, consult
from graphssl.methods.teaching import chances, count_rows, indexable, read_teacher, take, teach


def _wrapped_has(name: str) -> Any:
    return available_if(lambda self: self.estimator is None or hasattr(self.estimator, name))


class SelfTraining(Classifier):
    """Any classifier, taught by its own surest predictions. X reaches it untouched.

    Args:
        estimator: A classifier or pipeline; logistic regression by default. If it has no
            probabilities, the softmax of its margins stands in for them.
        threshold: Rows predicted with a probability above this get a pseudo-label.
        k_best: If given, the k surest rows get one each round, whatever their probability.
        relabel: Choose all pseudo-labels afresh each round, so that mistakes can be undone.
            Otherwise they accumulate.
        max_iter, tol: It stops when a round changes at most a share `tol` of the pseudo-labels,
            or warns after `max_iter` rounds. By default there are enough rounds for `k_best`.

    Attributes:
        estimator_: The fitted copy.
        labeled_iter_: The round in which each row got its label: 0 if given, -1 if never.
        transduction_: Given labels, pseudo-labels, and predictions for the remaining rows.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float = 0.65,
        k_best: int | None = None,
        relabel: bool = False,
        max_iter: int | None = None,
        tol: float = 1e-3,
        unlabeled: Any = "auto",
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.k_best = k_best
        self.relabel = relabel
        self.max_iter = max_iter
        self.tol = tol
        self.unlabeled = unlabeled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """Fit to all rows. With a graph, pseudo-labels that it contradicts are vetoed."""
        check_number("threshold", self.threshold, 0, 1, closed=True)
        tol = check_number("tol", self.tol, closed=True)
        estimator, X = read_teacher(self.estimator), indexable(X)
        labels = self._read_labels(X, y, count_rows(X))
        free, guide = np.flatnonzero(labels.codes < 0), consult(graph, labels)
        max_iter = self._rounds(len(free))
        codes, rounds = labels.codes.copy(), np.where(labels.codes >= 0, 0, -1)
        guesses = codes.copy()
        teach(estimator, X, codes, labels)
        n_iter, converged = 0, False
        while len(rows := free if self.relabel else np.flatnonzero(codes < 0)):
            proba = chances(estimator, take(X, rows))
            guesses[rows] = proba.argmax(axis=1)
            proposed = self._propose(rows, proba, guide, n_iter + 1)
            changed = proposed != codes[rows]
            slack = 0 if self.k_best and not self.relabel else tol * (codes[free] >= 0).sum()
            growing = self.k_best and (proposed >= 0).sum() == self.k_best * (n_iter + 1)
            converged = changed.sum() <= (0 if growing else slack)
            if converged or n_iter == max_iter:
                break
            n_iter += 1
            codes[rows] = proposed
            rounds[rows[changed]] = np.where(proposed[changed] >= 0, n_iter, -1)
            teach(estimator, X, codes, labels)
        self.estimator_, self.labeled_iter_ = estimator, rounds
        self._transduce(labels, np.where(codes >= 0, codes, guesses))
        self._report(max(n_iter, 1), converged or len(rows) == 0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        return self._fitted().predict(X)

    @_wrapped_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The wrapped classifier's probabilities."""
        return self._fitted().predict_proba(X)

    @_wrapped_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The wrapped classifier's margins."""
        return self._fitted().decision_function(X)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def _rounds(self, n_free: int) -> int:
        needed = 0 if self.k_best is None else n_free // check_count("k_best", self.k_best)
        return 100 + needed if self.max_iter is None else check_count("max_iter", self.max_iter)

    def _propose(
        self, rows: np.ndarray, proba: np.ndarray, guide: Guide | None, n_round: int
    ) -> np.ndarray:
        """A pseudo-label, or -1, for each of `rows`."""
        codes = proba.argmax(axis=1)
        sureness = proba[np.arange(len(rows)), codes]
        if guide is not None:
            codes[guide.contradicts(rows, codes)] = -1
        if self.k_best is None:
            return np.where(sureness > self.threshold, codes, -1)
        ranking = np.lexsort((-sureness, codes < 0))
        codes[ranking[self.k_best * (n_round if self.relabel else 1) :]] = -1
        return codes
