"""Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020).

    (L + τD) u = y − ȳ on labelled rows, 0 elsewhere;  Σ dᵢuᵢ = 0

Labels are sources and sinks, not fixed values, so a single one reaches far. The mean ȳ and the
sum are taken within each connected component. τ is 0 in the paper. A little, such as 0.001, stops
a label on a weakly attached cluster from tilting the whole graph.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import check_number
from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Solution, Stopping, System, Targets, solve


def poisson(
    layout: Layout,
    targets: Targets,
    stop: Stopping,
    start: np.ndarray | None = None,
    *,
    tau: float = 0.0,
) -> Solution:
    component = layout.components.of[layout.place]
    _, part, sizes = np.unique(component[targets.rows], return_inverse=True, return_counts=True)
    average = sp.csr_array((1 / sizes[part], (part, np.arange(len(part)))))

    def sources(columns: slice) -> np.ndarray:
        y = targets.values(columns)
        return (y - (average @ y)[part]).round(12)

    screening = check_number("tau", tau, closed=True)
    system = System(targets._replace(values=sources), screening=screening)
    solution = solve(layout, system, stop, start)
    _fill_unanimous(solution.scores, component, targets)
    return solution


def _fill_unanimous(scores: np.ndarray, component: np.ndarray, targets: Targets) -> None:
    """A component whose labels all agree has no sources, so its rows take those labels' values."""
    silent = np.flatnonzero(~scores[targets.rows].any(axis=1))
    if len(silent):
        speaker = np.full(component.max() + 1, -1)
        speaker[component[targets.rows[silent]]] = silent
        heard = np.delete(targets.rows, silent)
        speaker[component[heard]] = -1
        rows = np.flatnonzero(speaker[component] >= 0)
        scores[rows] = targets.values(slice(None))[speaker[component[rows]]]
