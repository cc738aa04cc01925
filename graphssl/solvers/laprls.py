"""Laplacian-regularised least squares on the graph (Belkin, Matveeva and Niyogi, 2004).

    minimise Σ over labelled rows of ‖fᵢ − yᵢ‖² + λ tr(fᵀLf),  that is  (J + λL) f = Jy

It is the harmonic function with labels that give a little, which suits noisy ones.
"""

import numpy as np

from graphssl.base.errors import check_number
from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Solution, Stopping, System, Targets, solve


def laprls(
    layout: Layout,
    targets: Targets,
    stop: Stopping,
    start: np.ndarray | None = None,
    *,
    lam: float | None = None,
) -> Solution:
    """By default λ is 1 / the mean degree: a label weighs as much as a typical row's edges."""
    pull = (float(layout.degrees.mean()) or 1.0) if lam is None else 1 / check_number("lam", lam)
    return solve(layout, System(targets.times(pull), pull=pull), stop, start)
