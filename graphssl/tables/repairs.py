"""What was done to the stored rows' numbers, done again to new ones."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.auto.columns import Columns
from graphssl.base.features import Matrix
from graphssl.neighbors.space import Frame

_HUGE = 1e15  # the squares of values up to this add up within float32


class Repairs(NamedTuple):
    frame: Frame
    columns: Columns

    def apply(self, X: Matrix) -> np.ndarray:
        return self.columns.apply(self.frame.place(tamed(X, self.frame)))


def tamed(X: Matrix, frame: Frame) -> Matrix:
    """X with any value that would overflow in the frame brought in to merely very far away."""
    values = X.data if sp.issparse(X) else X
    centre: Any = 0 if frame.origin is None or sp.issparse(X) else frame.origin
    limit = _HUGE * frame.unit
    if (
        frame.metric == "cosine"
        or max(-float(values.min(initial=0)), float(values.max(initial=0))) <= limit
    ):
        return X
    values = values.astype(np.float64).clip(centre - limit, centre + limit)
    return sp.csr_array((values, X.indices, X.indptr), X.shape) if sp.issparse(X) else values
