"""Give rows classes in fixed numbers, then trade classes between rows to lower a cost."""

import itertools

import numpy as np

from graphssl.base.sorting import sort_by


def fill_quotas(costs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A class for each row, the cheapest pairs first, so that the classes have these shares."""
    room = np.diff(np.round(np.cumsum(shares) * len(costs)), prepend=0).astype(int)
    codes = np.full(len(costs), -1)
    while len(waiting := np.flatnonzero(codes < 0)):
        open_costs = np.where(room > 0, costs[waiting], np.inf)
        wishes = open_costs.argmin(axis=1)
        for code in np.unique(wishes):
            asking = waiting[wishes == code]
            admitted = asking[np.argsort(costs[asking, code], kind="stable")[: room[code]]]
            codes[admitted] = code
            room[code] -= len(admitted)
    return codes


def switch_pairs(costs: np.ndarray, codes: np.ndarray) -> int:
    """For each two classes, swap in `codes` all pairs of rows that gain by it. Count the pairs."""
    order, bounds = sort_by(codes, costs.shape[1])
    members = np.split(order, bounds[1:-1])
    count = 0
    for a, b in itertools.combinations(range(costs.shape[1]), 2):
        gains_a = costs[members[a], a] - costs[members[a], b]
        gains_b = costs[members[b], b] - costs[members[b], a]
        from_a, from_b = _keenest(gains_a, gains_b), _keenest(gains_b, gains_a)
        size = min(len(from_a), len(from_b))
        size = int((gains_a[from_a[:size]] + gains_b[from_b[:size]] > 1e-9).sum())
        from_a, from_b = from_a[:size], from_b[:size]
        members[a][from_a], members[b][from_b] = members[b][from_b], members[a][from_a]
        codes[members[a][from_a]], codes[members[b][from_b]] = a, b
        count += size
    return count


def _keenest(gains: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """The positions that some partner could make worth moving, largest gain first."""
    hopeful = np.flatnonzero(gains > -partners.max(initial=-np.inf))
    return hopeful[np.argsort(-gains[hopeful], kind="stable")]
