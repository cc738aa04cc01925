"""What every semi-supervised estimator shares: a `score` that leaves out unlabelled rows.

List a mixin before `BaseEstimator`, as with scikit-learn's own.
"""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from graphssl.base.labels import AUTO, read_labels
from graphssl.base.rows import index_of
from graphssl.propagation.continuous import read_numbers
from graphssl.tables.table import Table, is_table, names_columns, plain_values


class SemiSupervisedClassifierMixin(ClassifierMixin):
    """For classifiers with `predict`. An `unlabeled` attribute names y's missing marker."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that y labels."""
        predicted = np.asarray(self.predict(X))
        marker = read_marker(getattr(self, "unlabeled", AUTO))
        truth = read_labels(_truth(X, y), len(predicted), marker, index_of(X), min_classes=1)
        right = predicted[truth.rows].astype(object) == truth.values(truth.given).astype(object)
        return float(np.average(right, weights=_weights_at(truth.rows, sample_weight)))


class SemiSupervisedRegressorMixin(RegressorMixin):
    """For regressors with `predict`, whose unknown targets are NaN."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the known values, averaged over the targets."""
        predicted = np.asarray(self.predict(X))
        n = len(predicted)
        truth = read_numbers(_truth(X, y), n, index_of(X)).reshape(n, -1)
        scores = []
        for given, guessed in zip(truth.T, predicted.reshape(n, -1).T, strict=True):
            rows = np.flatnonzero(~np.isnan(given))
            weights = _weights_at(rows, sample_weight)
            scores.append(r2_score(given[rows], guessed[rows], sample_weight=weights))
        return float(np.mean(scores))


def read_marker(unlabeled: Any) -> Any:
    """scikit-learn wants plain defaults, so estimators spell the default marker "auto"."""
    return AUTO if isinstance(unlabeled, str) and unlabeled == "auto" else unlabeled


def _truth(X: Any, y: Any) -> Any:
    return plain_values(Table(X).select(y) if is_table(X) and names_columns(y, X) else y)


def _weights_at(rows: np.ndarray, sample_weight: Any) -> np.ndarray | None:
    return None if sample_weight is None else np.asarray(sample_weight)[rows]
