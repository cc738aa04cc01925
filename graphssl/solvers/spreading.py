"""Label spreading (Zhou, Bousquet, Lal, Weston and Schölkopf, 2004).

    f = (1 − α)(I − αS)⁻¹ y,  S = D^(−½) W D^(−½)

With f = D^½ u and τ = (1 − α)/α, this is (L + τD) u = τ D^½ y.
"""

import numpy as np

from graphssl.base.errors import check_number
from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Solution, Stopping, System, Targets, solve


def spreading(
    layout: Layout,
    targets: Targets,
    stop: Stopping,
    start: np.ndarray | None = None,
    *,
    alpha: float = 0.99,
) -> Solution:
    return diffuse(layout, targets, stop, start, alpha, 0.5)


def diffuse(
    layout: Layout,
    targets: Targets,
    stop: Stopping,
    start: np.ndarray | None,
    alpha: float,
    power: float,
) -> Solution:
    """f = (1 − α)(I − α Dᵖ⁻¹ W D⁻ᵖ)⁻¹ y. A power of ½ is label spreading, and 1 is PageRank."""
    screening = 1 / check_number("alpha", alpha, 0, 1) - 1
    degrees = layout.degrees[layout.place]
    lift = np.where(degrees > 0, degrees, 1)[:, None] ** power
    system = System(
        targets.times(screening * (degrees[:, None] / lift)[targets.rows]), screening=screening
    )
    solution = solve(layout, system, stop, None if start is None else start / lift)
    np.multiply(solution.scores, lift, out=solution.scores)
    alone = degrees[targets.rows] == 0
    if alone.any():
        solution.scores[targets.rows[alone]] = (1 - alpha) * targets.values(slice(None))[alone]
    return solution
