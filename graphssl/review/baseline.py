"""Models that see only the labelled rows, to show whether the unlabelled ones helped."""

import warnings

import numpy as np
import scipy.sparse as sp

from graphssl.base.components import sample_rows
from graphssl.base.labels import Labels
from graphssl.neighbors.search import nearest_between
from graphssl.propagation.data import Prepared

_MOST_TAUGHT = 20_000  # labels, beyond which a baseline learns from a sample


def labels_only(folds: list[np.ndarray], data: Prepared, labels: Labels) -> dict[str, np.ndarray]:
    """Each baseline's codes for the folds' rows, one fold after another."""
    models = {"vote of labelled neighbours": _adjacent_vote}
    if data.embedding is not None and data.embedding.shape[1]:
        models = {"nearest labelled row": _nearest_label, "logistic regression": _logistic}
    return {
        name: np.concatenate([model(data, labels.hiding(fold), fold) for fold in folds])
        for name, model in models.items()
    }


def _adjacent_vote(data: Prepared, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """Rows with no labelled neighbour take the commonest class."""
    layout, shape = data.graph.layout, (len(labels.codes), len(labels.classes))
    ballots = sp.csr_array(
        (np.ones(len(labels.rows)), (layout.place[labels.rows], labels.given)), shape
    )
    votes = layout.graph.to_scipy()[layout.place[rows]] @ ballots
    return np.where(votes.sum(axis=1) > 0, votes.argmax(axis=1), np.bincount(labels.given).argmax())


def _lesson(
    data: Prepared, labels: Labels, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    assert data.embedding is not None
    taught = labels.rows[sample_rows(len(labels.rows), _MOST_TAUGHT)]
    return (
        np.asarray(data.embedding[taught], "f4"),
        labels.codes[taught],
        np.asarray(data.embedding[rows], "f4"),
    )


def _nearest_label(data: Prepared, labels: Labels, rows: np.ndarray) -> np.ndarray:
    known, codes, asked = _lesson(data, labels, rows)
    return codes[nearest_between(known, asked, 1)[0][:, 0]]


def _logistic(data: Prepared, labels: Labels, rows: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    known, codes, asked = _lesson(data, labels, rows)
    if np.ptp(codes) == 0:
        return np.full(len(rows), codes[0])
    # The embedding's variances sum to 1; this C is the usual 1 on standardised columns.
    with warnings.catch_warnings(action="ignore"):
        return LogisticRegression(C=known.shape[1], max_iter=60).fit(known, codes).predict(asked)
