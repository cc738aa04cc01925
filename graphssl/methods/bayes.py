"""`SemiSupervisedNB`: each class is a distribution over words.

With memberships r, the M-step is  π ∝ Σ r + 1  and  θ_word ∝ Σ r·x_word + α.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphssl.base.errors import check_number
from graphssl.base.features import Matrix
from graphssl.base.labels import AUTO, Labels
from graphssl.methods.em import Family, MixtureClassifier, Sums

_SMOOTHING = 0.1  # of a typical entry


@dataclass(frozen=True)
class Multinomials:
    log_weights: np.ndarray
    log_chances: np.ndarray  # words × classes
    log_prior: float

    def log_joint(self, X: Matrix) -> np.ndarray:
        return X @ self.log_chances + self.log_weights


@dataclass(frozen=True)
class MultinomialFamily:
    alpha: float
    piece: int = 1 << 14

    def sums(self, X: Matrix, memberships: np.ndarray) -> Sums:
        return memberships.sum(axis=0), X.T @ memberships

    def estimate(self, sums: Sums) -> Multinomials:
        masses, counts = sums[0] + 1, np.maximum(sums[1], 0) + self.alpha
        log_weights = np.log(masses / masses.sum())
        log_chances = np.log(counts / counts.sum(axis=0))
        log_prior = log_weights.sum() + self.alpha * log_chances.sum()
        return Multinomials(log_weights, log_chances, log_prior)


class SemiSupervisedNB(MixtureClassifier):
    """Multinomial naive Bayes fitted by EM, for word counts or tf-idf rows.

    Args:
        alpha: Added to every word's count in every class. By default it is a small share of a
            typical entry of X, so that counts and tf-idf rows both work.
        unlabeled_weight: What an unlabelled row counts for, against a labelled one.
        max_iter, tol: EM stops when the log-likelihood of a row gains less than `tol`.

    Attributes:
        class_log_prior_, feature_log_prob_: As in scikit-learn's `MultinomialNB`.
        log_likelihood_, accuracy_, labels_only_accuracy_, unlabeled_hurt_: As in
            `SemiSupervisedGMM`.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        unlabeled_weight: float = 1.0,
        max_iter: int = 300,
        tol: float = 1e-4,
        unlabeled: Any = AUTO,
    ) -> None:
        self.alpha = alpha
        self.unlabeled_weight = unlabeled_weight
        self.max_iter = max_iter
        self.tol = tol
        self.unlabeled = unlabeled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def _read_features(self, X: Any, fitting: bool = False) -> Matrix:
        X = super()._read_features(X, fitting)
        if X.min() < 0:
            raise ValueError(
                "Negative values in data: SemiSupervisedNB needs counts or tf-idf weights. For "
                "other numbers, use SemiSupervisedGMM."
            )
        return X

    def _family(self, X: Matrix, labels: Labels) -> Family:
        if self.alpha is not None:
            return MultinomialFamily(check_number("alpha", self.alpha))
        typical = float(X.sum(dtype=np.float64)) / max(1, (X > 0).sum())
        return MultinomialFamily(_SMOOTHING * typical or 1.0)

    def _publish(self, mixture: Multinomials) -> None:
        self.class_log_prior_, self.feature_log_prob_ = mixture.log_weights, mixture.log_chances.T
