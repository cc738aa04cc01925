"""The harmonic function (Zhu, Ghahramani and Lafferty, 2003).

    Lf = 0 on unlabelled rows,  f = y on labelled rows,  L = D − W

Each score is the chance that a random walk from the row meets that class's labels first.
"""

import numpy as np

from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Solution, Stopping, System, Targets, solve


def harmonic(
    layout: Layout, targets: Targets, stop: Stopping, start: np.ndarray | None = None
) -> Solution:
    return solve(layout, System(targets, pull=np.inf), stop, start)
