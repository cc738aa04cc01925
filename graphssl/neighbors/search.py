"""Choose a search by the data's size and shape, and run it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import RecallWarning, check_choice, check_count, check_fits, warn
from graphssl.base.features import Matrix, take_rows
from graphssl.base.progress import stage
from graphssl.neighbors.approximate import approximate_neighbors
from graphssl.neighbors.copies import Copies, find_copies
from graphssl.neighbors.exact import Found, exact_neighbors, nearest_in, without_self
from graphssl.neighbors.libraries import descend, exact_by_library
from graphssl.neighbors.panels import pack
from graphssl.neighbors.space import NATIVE_METRICS, Frame, blank_rows, fit_frame
from graphssl.neighbors.sparse import build_postings, nearest_sparse, sparse_work
from graphssl.neighbors.tree import tree_neighbors
from graphssl.neighbors.trial import MIN_RECALL

_SMALL = 8000  # rows up to which all pairs are cheaper than any index
_SMALL_FOR_LIBRARIES = 30_000  # below this, pynndescent takes longer to compile than all pairs take
_EXACT_SPARSE_WORK = 1e6  # additions for each row, beyond which NN-descent is quicker


@dataclass(frozen=True)
class Search:
    """Neighbour lists among the distinct rows of a data set, with what it took to find them."""

    near: np.ndarray
    squares: np.ndarray  # in the frame's units
    recall: float | None
    order: np.ndarray | None  # the distinct rows, with near ones near each other
    copies: Copies
    frame: Frame
    points: Matrix | None  # the distinct rows as placed in the frame


def search(
    X: Matrix,
    k: int,
    metric: Any = "euclidean",
    exact: bool | None = None,
    random_state: Any = 0,
    vital: int | None = None,
    keep_blank: bool = False,
) -> Search:
    """Search checked features. Blank rows are left out unless `keep_blank`.

    With `vital`, recall counts only that many neighbours, and the rest are a by-product.
    """
    check_count("k", k)
    check_choice("exact", exact, (None, True, False))
    with stage("neighbours"):
        frame = fit_frame(X, metric)
        points = frame.place(X)
        copies = find_copies(points, blank_rows(points, frame) & (not keep_blank))
        points = points if copies.trivial else take_rows(points, copies.originals)
        n = points.shape[0]
        k = max(0, min(k, n - 1))
        check_fits(24.0 * n * k, f"Finding {k:,} neighbours of {n:,} rows", "Lower k.")
        found, recall, order = _dispatch(
            points, k, min(vital or k, k), frame, exact, np.random.default_rng(random_state)
        )
    report_recall(recall)
    return Search(*found, recall, order, copies, frame, points)


def report_recall(recall: float) -> None:
    if recall < MIN_RECALL:
        warn(
            f"Approximate search found only {recall:.0%} of the true neighbours of a sample: "
            "the rows have little structure for their number of columns. "
            "Drop irrelevant columns or reduce them with PCA, or pass exact=True.",
            RecallWarning,
        )


def nearest_between(points: Matrix, Q: Matrix, k: int) -> Found:
    """The k placed rows nearest to each placed query, exactly, by Euclidean distance."""
    if sp.issparse(points):
        return nearest_sparse(build_postings(points), Q, k)
    return nearest_in(pack(np.asarray(points, np.float32)), np.asarray(Q, np.float32), k)


def _dispatch(
    points: Matrix, k: int, vital: int, frame: Frame, exact: bool | None, rng: np.random.Generator
) -> tuple[Found, float, np.ndarray | None]:
    n, width = points.shape
    if k == 0:
        return (np.empty((n, 0), np.int32), np.empty((n, 0), np.float32)), 1.0, None
    if n <= 50 * k:
        exact = True
    if frame.metric not in NATIVE_METRICS:
        if exact or (exact is None and n <= _SMALL_FOR_LIBRARIES):
            return without_self(*exact_by_library(points, points, k + 1, frame.metric)), 1.0, None
        return *descend(points, k, vital, frame.metric, rng), None
    if not frame.dense:
        if exact or (exact is None and sparse_work(points) <= max(1e11, _EXACT_SPARSE_WORK * n)):
            return without_self(*nearest_between(points, points, k + 1)), 1.0, None
        return *descend(points, k, vital, "euclidean", rng), None
    tree_width = 16 if exact or n <= 30_000 else 12 if n <= 200_000 else 8
    if exact is not False and n > _SMALL and width <= tree_width:
        found, order = tree_neighbors(points, k)
        return found, 1.0, order
    if exact or (exact is None and n <= _SMALL):
        return exact_neighbors(points, k), 1.0, None
    return approximate_neighbors(points, k, vital, rng)
