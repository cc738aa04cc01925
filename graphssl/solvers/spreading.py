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
    masses = layout.masses[layout.place, None]
    lift, alone = masses**power, layout.degrees[layout.place, None] == 0
    strength = screening * masses / lift * np.where(alone, 1 - alpha, 1)
    system = System(targets.times(strength[targets.rows]), screening=screening)
    solution = solve(layout, system, stop, None if start is None else start / lift)
    np.multiply(solution.scores, lift, out=solution.scores)
    return solution
