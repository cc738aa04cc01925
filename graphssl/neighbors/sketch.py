"""Wide, redundant rows are searched by their leading principal components, then reranked whole."""

import numpy as np

from graphssl.base.components import principal_axes, project, sample_rows
from graphssl.neighbors.approximate import MIN_RECALL, approximate_neighbors, measure_recall
from graphssl.neighbors.exact import Found, nearest_in, rerank
from graphssl.neighbors.panels import pack

_RANK = 128
_LEAST_HELD = 0.88  # of the variance
_SPARE = 13  # candidates beyond those wanted
_SAMPLE_SIZE = 250


def sketched_neighbors(
    X: np.ndarray, k: int, vital: int, rng: np.random.Generator
) -> tuple[Found, float, np.ndarray | None] | None:
    """As `approximate_neighbors`, or None where the components would not do."""
    if X.shape[1] < 2 * _RANK:
        return None
    axes = principal_axes(X[sample_rows(len(X), 3000)], _RANK)
    if axes.variances.sum() <= _LEAST_HELD * axes.total:
        return None
    sketch = project(X, axes.centre, axes.directions)
    (candidates, _), _, order = approximate_neighbors(sketch, max(k, vital + _SPARE), vital, rng)
    found = rerank(X, candidates, k, np.arange(len(X), dtype=np.int32) if order is None else order)
    sample = rng.choice(len(X), min(len(X), _SAMPLE_SIZE), replace=False)
    truth = nearest_in(pack(X), X[sample], vital + 1)[1]
    recall = measure_recall(np.pad(found[1][sample], ((0, 0), (1, 0))), truth * (1 + 1e-5))
    return (found, recall, order) if recall >= (1 + MIN_RECALL) / 2 else None
