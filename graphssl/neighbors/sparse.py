"""Exact neighbours of sparse rows through an inverted index. Nothing is made dense."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.base.jit import kernel
from graphssl.base.simd import below, lanes, load, lowest_bit, peek, store, zeros
from graphssl.base.threads import in_pieces
from graphssl.neighbors.exact import Found
from graphssl.neighbors.panels import Shortlists, limit, new_shortlists, offer

_WIDTH = 16
_LANES = lanes(_WIDTH)


class Postings(NamedTuple):
    """For each column, the rows that use it; and each row's squared norm."""

    offsets: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    norms: np.ndarray  # padded with infinity to whole vectors


def build_postings(X: sp.csr_array) -> Postings:
    by_column = X.tocsc()
    norms = np.full(-(-X.shape[0] // _WIDTH) * _WIDTH, np.inf)
    norms[: X.shape[0]] = _norms(X)
    rows = by_column.indices.astype(np.uint32)
    return Postings(by_column.indptr.astype(np.int64), rows, by_column.data, norms)


def sparse_work(X: sp.csr_array) -> float:
    """The additions that an exact search among X's rows takes."""
    return float((np.bincount(X.indices).astype(float) ** 2).sum() + X.shape[0] ** 2 / 2)


def nearest_sparse(postings: Postings, Q: sp.csr_array, k: int) -> Found:
    """The k stored rows nearest to each query."""
    lists = new_shortlists(Q.shape[0], k)
    queries = Q.indptr.astype(np.int64), Q.indices.astype(np.int64), Q.data, _norms(Q)

    def search(start: int, stop: int) -> None:
        _search(start, stop, *queries, postings, lists, np.zeros(len(postings.norms)))

    size = 16 + (1 << 23) // len(postings.norms)
    in_pieces(search, Q.shape[0], min(size, 256), title="Finding neighbours")
    return lists.found()


def _norms(X: sp.csr_array) -> np.ndarray:
    return X.astype(np.float64).power(2).sum(axis=1)


@kernel
def _search(
    start: int,
    stop: int,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    norms: np.ndarray,
    postings: Postings,
    lists: Shortlists,
    products: np.ndarray,
) -> None:
    # Sums are float64, since ‖x‖² + ‖y‖² − 2x·y cancels.
    for query in range(start, stop):
        for entry in range(offsets[query], offsets[query + 1]):
            column, twice = columns[entry], 2.0 * values[entry]
            for at in range(postings.offsets[column], postings.offsets[column + 1]):
                products[peek(postings.rows, at)] += twice * peek(postings.values, at)
        for first in range(0, len(products), _WIDTH):
            partial = load(postings.norms, first, _LANES) - load(products, first, _LANES)
            hits = below((partial + norms[query],), (limit(lists, query),))
            while hits:
                row = first + lowest_bit(hits)
                hits &= hits - 1
                offer(
                    lists, query, max(0.0, postings.norms[row] - products[row] + norms[query]), row
                )
            store(products, first, zeros(products, _LANES))
