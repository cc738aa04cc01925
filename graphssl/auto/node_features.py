"""A graph whose nodes have features too: let each mend the other."""

import numpy as np
import scipy.sparse as sp

from graphssl.auto.columns import fit_columns
from graphssl.auto.discriminant import embed
from graphssl.base.components import principal_axes, project, sample_rows
from graphssl.base.features import Matrix
from graphssl.graph.builders import knn_graph
from graphssl.graph.graph import Graph
from graphssl.neighbors.space import fit_frame
from graphssl.solvers.walk import neighbour_means

_RANK = 100
_FEATURE_WEIGHT = 2.0  # of the added edges in all, against the given ones
_STEPS, _RESTART = 5, 0.4


def with_node_features(graph: Graph, X: Matrix) -> tuple[Graph, np.ndarray]:
    """The graph plus the kNN graph of the features smoothed over it; and those, embedded."""
    layout = graph.layout
    own = smooth = _dense_features(X)[layout.order]
    for _ in range(_STEPS):
        smooth = _RESTART * own + (1 - _RESTART) * neighbour_means(layout, smooth)
    smooth = smooth[layout.place]
    alike = knn_graph(smooth, metric="cosine" if sp.issparse(X) else "euclidean").W
    balance = (
        _FEATURE_WEIGHT * layout.degrees.sum() / alike.sum() if alike.nnz and graph.n_edges else 1
    )
    return Graph(graph.W + balance * alike, graph.names), embed(smooth)


def _dense_features(X: Matrix) -> np.ndarray:
    frame = fit_frame(X, "euclidean")
    X = frame.place(X)
    if frame.dense:
        return fit_columns(X)[0].apply(X)
    rarity = np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1]))) + 1
    X = X @ sp.diags_array(rarity)  # tf-idf
    X = frame._replace(metric="cosine", unit=1.0).place(X)
    axes = principal_axes(X[sample_rows(X.shape[0])], _RANK)
    return project(X, axes.centre, axes.directions)
