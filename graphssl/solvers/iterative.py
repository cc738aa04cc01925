"""Iterative label propagation (Zhu and Ghahramani, 2002).

    f ← D⁻¹W f,  then f = y on labelled rows

The limit is the harmonic function, but on a large graph millions of steps away. So after `steps`
plain steps, the shared solver goes the rest of the way.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from graphssl.base.errors import check_count
from graphssl.graph.layout import Layout
from graphssl.solvers.harmonic import harmonic
from graphssl.solvers.linear import MAX_ITER, Solution, Stopping, Targets
from graphssl.solvers.walk import neighbour_means


def iterative(
    layout: Layout,
    targets: Targets,
    stop: Stopping,
    start: np.ndarray | None = None,
    *,
    steps: int = 30,
    callback: Callable[[int, np.ndarray], object] | None = None,
) -> Solution:
    """`callback(step, scores)` sees a copy of the scores after each plain step, and the limit."""
    steps = min(check_count("steps", steps, 0), stop.max_iter or steps)
    y, at = targets.values(slice(None)), layout.place[targets.rows]
    f = np.zeros((layout.graph.n, targets.n_columns), layout.graph.weights.dtype)
    f[at] = y
    for step in range(1, steps + 1):
        f = neighbour_means(layout, f)
        f[at] = y
        if callback:
            callback(step, f[layout.place])
    left = MAX_ITER if stop.max_iter is None else stop.max_iter - steps
    solution = harmonic(layout, targets, replace(stop, max_iter=left), f[layout.place])
    if callback and solution.n_iter:
        callback(steps + solution.n_iter, solution.scores.copy())
    return replace(solution, n_iter=steps + solution.n_iter)
