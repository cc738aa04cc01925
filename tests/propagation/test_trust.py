"""Confidence and explanations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from graphssl import propagate
from graphssl.bench.datasets import few_labels


@pytest.mark.parametrize("method", ["auto", "harmonic", "poisson", "spreading"])
def test_confidence_matches_accuracy_on_overlapping_classes(method, blobs):
    X, y = blobs([4000] * 3, gap=2.5, width=4)
    partial = few_labels(y, 200)
    result = propagate(X, partial, method)
    confidence, right = result.confidence[partial < 0], (result.labels == y)[partial < 0]
    bins = np.array_split((confidence - right)[np.argsort(confidence)], 10)
    assert np.mean([abs(part.mean()) for part in bins]) < 0.05


def test_with_few_labels_confidence_ranks_well_and_errs_low(digits):
    X, y = digits
    result = propagate(X, few_labels(y, 1))
    assert roc_auc_score(result.labels == y, result.confidence) > 0.75
    assert result.confidence.mean() < np.mean(result.labels == y)


def test_a_class_without_labels_shows(digits):
    X, y = digits
    result = propagate(X, np.where(y == 4, -1, few_labels(y, 10)))
    assert roc_auc_score(y != 4, result.confidence) > 0.9


def test_later_changes_to_the_input_do_not_reach_calibration(digits):
    X, partial = np.float32(digits[0]), few_labels(digits[1], 10)
    expected, late = propagate(X, partial).proba, propagate(X, partial)
    X[:], partial[:] = 0, 3
    assert_array_equal(late.proba, expected)


def test_influence_is_where_walks_end(path_graph):
    result = propagate(path_graph(11), {0: "a", 8: "b", 10: "a"}, "harmonic")
    rows, labels, influence = result.explain(6)
    assert (rows.tolist(), labels.tolist()) == ([8, 0], ["b", "a"])
    assert_allclose(influence, [0.75, 0.25], atol=1e-2)
    assert result.explain(10).rows.tolist() == [10]


def test_the_leading_influence_has_the_predicted_class(digits):
    result = propagate(digits[0], few_labels(digits[1], 2))
    agree = [result.explain(row).labels[0] == result.labels[row] for row in range(40)]
    assert np.mean(agree) >= 0.9
