"""Turn a few labels into many, so that the harmonic function has enough to hold on to.

On a high-dimensional graph, a fixed value at one node is felt only next door, and the harmonic
function is nearly flat. A source, as in Poisson learning, is felt everywhere, but presumes classes
of equal size. So sources pick the surest rows of each class, and those are then held fixed.
"""

import numpy as np

from graphssl.base.labels import Labels
from graphssl.base.scores import top_two
from graphssl.base.sorting import group_by
from graphssl.graph.layout import Layout
from graphssl.solvers.linear import Solution, Stopping, System, Targets, solve

SCREENING = 0.002  # a source's influence lasts about 500 steps
_PLENTY = 25  # rows for each label, up to which labels need no help
_SEED_SHARE = 0.4
_LABEL_SHARE = 0.3  # of a region's source, left at its labels
_MOST_OF_A_CLASS = 0.75
_BROAD, _SPIKY = 0.12, 0.52  # the range of `_spikiness` over which seeds go from none to all


def choose_seeds(
    layout: Layout, labels: Labels, reached: np.ndarray, stop: Stopping
) -> tuple[np.ndarray, list[Solution]]:
    """Codes for the given labels and the seeds (-1 elsewhere), and the solves that it took."""
    n, counts = int(reached.sum()), np.bincount(labels.given, minlength=len(labels.classes))
    if n <= _PLENTY * len(labels.rows) and counts.mean() >= 10:
        return labels.codes, []
    field = _field_of(
        layout, labels.rows, labels.given, 1 / counts[labels.given], len(counts), stop
    )
    spikiness = _spikiness(field.scores, layout, labels, counts)
    if spikiness < _BROAD and n >= 100 * len(labels.rows):
        return labels.codes, [field.without_scores()]
    solves = [field.without_scores()]
    codes, margins = _ranked(field.scores, labels, reached)
    share = _SEED_SHARE
    if counts.mean() < 2.5:
        del field
        field = _field_of_regions(layout, labels, codes, counts, stop)
        solves.append(field.without_scores())
        codes, margins = _ranked(field.scores, labels, reached)
    elif np.ptp(counts) <= 1:  # equal counts hide the class sizes: let the harmonic function judge
        share *= np.clip((spikiness / _SPIKY) ** 2.5, 0.15, 1)
    seeds = labels.codes.copy()
    for rows in group_by(codes + 1, len(counts) + 1):
        if (code := codes[rows[0]]) >= 0:
            wanted = int(min(_MOST_OF_A_CLASS * len(rows), share * n * counts[code] / counts.sum()))
            seeds[rows[np.argpartition(-margins[rows], wanted)[:wanted]]] = code
    return seeds, solves


def _field_of(
    layout: Layout,
    rows: np.ndarray,
    codes: np.ndarray,
    strength: np.ndarray,
    n_classes: int,
    stop: Stopping,
) -> Solution:
    sources = Targets.of_classes(rows, codes, n_classes).times(strength[:, None])
    return solve(layout, System(sources, screening=SCREENING), stop)


def _field_of_regions(
    layout: Layout, labels: Labels, codes: np.ndarray, counts: np.ndarray, stop: Stopping
) -> Solution:
    """The field of each class's whole predicted region: a lone label may sit at its edge."""
    rows = np.flatnonzero(codes >= 0)
    volume = layout.masses[layout.place[rows]]
    strength = (1 - _LABEL_SHARE) * volume / np.bincount(codes[rows], volume)[codes[rows]]
    strength += _LABEL_SHARE * (labels.codes[rows] >= 0) / counts[codes[rows]]
    return _field_of(layout, rows, codes[rows], strength, len(counts), stop)


def _spikiness(field: np.ndarray, layout: Layout, labels: Labels, counts: np.ndarray) -> float:
    """The share of a source's peak that is gone one edge away. It grows with the dimension."""
    own, degrees = field[labels.rows, labels.given], layout.masses[layout.place[labels.rows]]
    present = np.count_nonzero(counts)
    peaks = (
        (own * present - field[labels.rows].sum(axis=1))
        / max(1, present - 1)
        * counts[labels.given]
        * degrees
    )
    return 1 / max(float(np.median(peaks)), 1e-9)


def _ranked(
    field: np.ndarray, labels: Labels, reached: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    codes, margins = top_two(field)
    codes[~reached] = -1
    codes[labels.rows], margins[labels.rows] = labels.given, np.inf
    return codes, margins
