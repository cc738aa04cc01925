"""`CoTraining` (Blum and Mitchell, 1998): two views of the rows teach each other."""

from typing import Any, Self

import numpy as np
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import check_is_fitted

from graphssl.base.errors import check_count, check_number
from graphssl.base.scores import softmax
from graphssl.methods.base import Classifier, class_shares
from graphssl.methods.guide import consult
from graphssl.methods.teaching import (
    chances,
    count_rows,
    indexable,
    read_teacher,
    surest_by_class,
    take,
    teach,
)

_ROUNDS = 30  # in which the default batch would use up the unlabelled rows
_POOL_BATCHES = 8


class CoTraining(Classifier):
    """Two classifiers, each on its own view, each labelling its surest rows for the other.

    Args:
        views: The columns of each view: two slices, lists of numbers or names, or single names.
            Without it, X is a pair of views, each passed on untouched.
        estimator: A classifier, or a pair with one for each view; logistic regression by default.
        batch_size: The rows that each view teaches in a round, split among the classes by
            `priors`. By default the unlabelled rows last about 30 rounds.
        pool_size: They are chosen from a random pool of this size, refilled each round. By
            default it holds eight batches.
        threshold: A view teaches only rows whose probability is above this.
        priors: Class shares, as for `TSVM`.
        max_iter: It stops when neither view has a row left to teach, or warns after this many
            rounds.

    Attributes:
        estimators_: The two fitted classifiers. Predictions multiply their probabilities.
        taught_by_: The view that labelled each row, or -1.
    """

    def __init__(
        self,
        views: Any = None,
        estimator: Any = None,
        *,
        batch_size: int | None = None,
        pool_size: int | None = None,
        threshold: float = 0.0,
        priors: Any = None,
        max_iter: int | None = None,
        unlabeled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.views = views
        self.estimator = estimator
        self.batch_size = batch_size
        self.pool_size = pool_size
        self.threshold = threshold
        self.priors = priors
        self.max_iter = max_iter
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """Fit to all rows. With a graph, pseudo-labels that it contradicts are vetoed."""
        threshold = check_number("threshold", self.threshold, 0, 1, closed=True)
        views, estimators = self._split(X), self._teachers()
        labels = self._read_labels(views[0], y, count_rows(views[0]))
        guide = consult(graph, labels)
        queue = check_random_state(self.random_state).permutation(np.flatnonzero(labels.codes < 0))
        batch = _count("batch_size", self.batch_size, 1 + len(queue) // (2 * _ROUNDS))
        quotas = np.ceil(batch * class_shares(self.priors, labels)).astype(int)
        pool_size = _count("pool_size", self.pool_size, _POOL_BATCHES * quotas.sum())
        max_iter = _count("max_iter", self.max_iter, len(queue) + 1)
        lessons = [labels.codes.copy(), labels.codes.copy()]
        self.taught_by_ = np.full(len(labels.codes), -1)
        for estimator, view in zip(estimators, views, strict=True):
            teach(estimator, view, labels.codes, labels)
        n_iter = 0
        while len(queue) and n_iter < max_iter:
            n_iter += 1
            pool, queue = queue[:pool_size], queue[pool_size:]
            waiting = np.ones(len(pool), bool)
            for teacher in (0, 1):
                proba = chances(estimators[teacher], take(views[teacher], pool))
                codes, sureness = proba.argmax(axis=1), proba.max(axis=1)
                eligible = waiting & (sureness > threshold)
                if guide is not None:
                    eligible &= ~guide.contradicts(pool, codes)
                chosen = surest_by_class(codes, sureness, eligible, quotas)
                lessons[1 - teacher][pool[chosen]] = codes[chosen]
                self.taught_by_[pool[chosen]], waiting[chosen] = teacher, False
            # A pool that has run short of most classes is given up, or it would clog.
            if (~waiting).sum() >= min(quotas.sum(), len(pool)):
                queue = np.concatenate([pool[waiting], queue])
            if not waiting.all():
                for estimator, view, lesson in zip(estimators, views, lessons, strict=True):
                    teach(estimator, view, lesson, labels)
        self.estimators_ = estimators
        self._transduce(labels, self.predict_proba(X).argmax(axis=1))
        self._report(n_iter, len(queue) == 0)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The normalised product of the two views' probabilities."""
        check_is_fitted(self, "estimators_")
        opinions = np.array(list(map(chances, self.estimators_, self._split(X))))
        return softmax(np.log(np.maximum(opinions, 1e-12)).sum(axis=0))

    def _teachers(self) -> list[Any]:
        pair = self.estimator if isinstance(self.estimator, list | tuple) else [self.estimator] * 2
        if len(pair) != 2:
            raise ValueError(f"estimator must be one classifier or two; got {len(pair)}.")
        return [read_teacher(estimator) for estimator in pair]

    def _split(self, X: Any) -> list[Any]:
        pair = X if self.views is None else self.views
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError(
                "CoTraining needs two views. Name their columns, as in "
                "views=(slice(0, 10), slice(10, None)), or pass X as a pair (X1, X2)."
            )
        if self.views is not None:
            X = np.asarray(X) if isinstance(X, list) else indexable(X)
            return [_safe_indexing(X, columns, axis=1) for columns in pair]
        first, second = map(count_rows, pair)
        if first != second:
            raise ValueError(f"The views have {first:,} and {second:,} rows; they must match.")
        return [indexable(view) for view in pair]


def _count(name: str, value: int | None, default: int) -> int:
    return default if value is None else check_count(name, value)
