"""One step of the random walk, D⁻¹W."""

import numpy as np

from graphssl.base.threads import in_pieces
from graphssl.graph.layout import Layout


def neighbour_means(layout: Layout, f: np.ndarray) -> np.ndarray:
    """Each position's weighted mean of f over its neighbours; its own f if it has none."""
    W, means = layout.graph.to_scipy(), f.copy()

    def average(start: int, stop: int) -> None:
        degrees = layout.degrees[start:stop, None]
        np.divide(W[start:stop] @ f, degrees, out=means[start:stop], where=degrees > 0)

    in_pieces(average, len(f), layout.graph.piece)
    return means
