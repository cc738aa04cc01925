"""`method="auto"`: seeds, then the harmonic function, then a linear model's opinion."""

from dataclasses import replace

import numpy as np

from graphssl.auto.discriminant import blend_in
from graphssl.auto.seeds import choose_seeds
from graphssl.base.labels import Labels
from graphssl.base.scores import top_two
from graphssl.graph.layout import Layout
from graphssl.solvers.harmonic import harmonic
from graphssl.solvers.linear import Solution, Stopping, Targets

_TOL, _LARGE_TOL = 8e-4, 3e-3  # seeds make the scores decisive, so labels settle early
_MANY_NODES = 100_000


def auto(
    layout: Layout,
    labels: Labels,
    embedding: np.ndarray | None,
    stop: Stopping,
    start: np.ndarray | None,
) -> tuple[Solution, list[str], bool]:
    """The solution, a sentence for each choice made, and whether seeds were used."""
    dear = layout.graph.n >= _MANY_NODES and not layout.mixes_fast
    loose = replace(stop, tol=stop.tol or (_LARGE_TOL if dear else _TOL))
    reached = layout.reached_from(labels.rows)
    seeds, solves = choose_seeds(layout, labels, reached, loose)
    rows = np.flatnonzero(seeds >= 0)
    seeded = len(rows) > len(labels.rows)
    targets = Targets.of_classes(rows, seeds[rows], len(labels.classes))
    scarce = 100 * len(rows) < len(seeds)
    solves.append(harmonic(layout, targets, stop if scarce else loose, start))
    scores = solves[-1].scores
    notes = [f"added {len(rows) - len(labels.rows):,} seeds from Poisson learning"] * seeded
    notes.append("solved the harmonic function")
    if embedding is not None and embedding.shape[1]:
        codes = np.where(reached, top_two(scores)[0], -1)
        if weight := blend_in(scores, codes, embedding, layout, labels):
            notes.append(f"blended in a linear model with weight {weight:.2f}")
    return Solution.of_stages(scores, solves), notes, seeded
