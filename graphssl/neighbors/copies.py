"""Identical rows are searched once: they would fill each other's lists and defeat any split."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.base.features import Matrix, rows_per_piece
from graphssl.base.jit import kernel
from graphssl.base.threads import in_pieces
from graphssl.neighbors.exact import Found
from graphssl.neighbors.kmeans import sort_by


class Copies(NamedTuple):
    originals: np.ndarray  # the first row of each set of identical rows, ascending
    group: np.ndarray  # each row's position in `originals`; -1 for a row left out

    @property
    def trivial(self) -> bool:
        return len(self.originals) == len(self.group)

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows group by group, and where each group starts."""
        rows, bounds = sort_by(self.group + 1, len(self.originals) + 1)
        return rows[bounds[1] :], bounds[1:] - bounds[1]


def find_copies(rows: Matrix, leave_out: np.ndarray) -> Copies:
    prints = fingerprints(rows)
    first = np.arange(len(prints), dtype=np.int32)
    ordered = np.sort(prints)
    if (ordered[1:] == ordered[:-1]).any():
        _, starts, inverse = np.unique(prints, return_index=True, return_inverse=True)
        later = np.flatnonzero(starts[inverse] != first)
        earlier = starts[inverse[later]]

        def confirm(start: int, stop: int) -> None:
            ours, theirs = later[start:stop], earlier[start:stop]
            same = (rows[ours] != rows[theirs]).sum(axis=1) == 0
            first[ours[same]] = theirs[same]

        in_pieces(confirm, len(later), 4096)
    original = (first == np.arange(len(first))) & ~leave_out
    group = np.where(leave_out, -1, np.cumsum(original, dtype=np.int32)[first] - 1)
    return Copies(np.flatnonzero(original).astype(np.int32), group)


def fingerprints(rows: Matrix) -> np.ndarray:
    """A 64-bit hash of each float32 row."""
    odd = np.random.default_rng(0).integers(1 << 63, size=rows.shape[1], dtype=np.uint64) * 2 + 1

    def bits(values: np.ndarray) -> np.ndarray:
        raw = (values + np.float32(0)).view(np.uint32)  # adding zero turns -0 into 0
        return (raw ^ (raw >> 16)).astype(np.uint64)

    if sp.issparse(rows):
        return sp.csr_array((bits(rows.data), rows.indices, rows.indptr), rows.shape) @ odd
    size = 1 + rows_per_piece(rows) // 8
    parts = in_pieces(lambda a, b: np.einsum("ij,j->i", bits(rows[a:b]), odd), len(rows), size)
    return np.concatenate(parts)


def restore_copies(found: Found, copies: Copies, k: int) -> Found:
    """Turn lists among distinct rows into lists among all: a row's own copies come first."""
    if copies.trivial:
        return found
    rows = np.full((len(copies.group), k), -1, np.int32)
    squares = np.full(rows.shape, np.inf, np.float32)
    in_pieces(_restore, len(rows), 1 << 16, *found, copies.group, *copies.members(), rows, squares)
    return rows, squares


@kernel
def _restore(
    start: int,
    stop: int,
    near: np.ndarray,
    near_squares: np.ndarray,
    group: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    for row in range(start, stop):
        own, filled = group[row], 0
        for place in range(-1, near.shape[1] if own >= 0 else -1):
            other = own if place < 0 else near[own, place]
            if other < 0:
                break
            for member in members[bounds[other] : bounds[other + 1]]:
                if filled == rows.shape[1]:
                    break
                if member != row:
                    rows[row, filled] = member
                    squares[row, filled] = 0 if place < 0 else near_squares[own, place]
                    filled += 1
