"""Which labelled rows drove one row's answer."""

from typing import Any, NamedTuple

import numpy as np

from graphssl.auto.seeds import SCREENING
from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Stopping, System, Targets, solve


class Explanation(NamedTuple):
    """Labelled rows, the most influential first."""

    rows: np.ndarray  # positions
    labels: Any
    influence: np.ndarray  # each one's share of the influence of all labelled rows


def influence_on(row: int, layout: Layout, labelled: np.ndarray, from_sources: bool) -> np.ndarray:
    """Each labelled row's share in `row`'s scores. L is symmetric, so one solve gives them all."""
    if row in labelled:
        return (labelled == row).astype(float)
    stop = Stopping(1e-3)
    if from_sources:
        source = Targets.of_numbers(np.array([row]), np.ones((1, 1)))
        felt = solve(layout, System(source, screening=SCREENING), stop).scores[labelled, 0]
        felt = felt - felt.min() if np.ptp(felt) else felt  # what all share decides nothing
    else:  # the chance that a walk from the row ends at each label
        rows = np.append(labelled, row)
        source = Targets.of_numbers(rows, (rows == row)[:, None].astype(float))
        visits = solve(layout, System(source, pull=np.where(rows == row, 0, np.inf)), stop).scores
        felt = layout.graph.to_scipy()[layout.place[labelled]] @ visits[layout.order, 0]
    felt = np.maximum(felt, 0)
    return felt / (felt.sum() or 1)
