"""A graph as plain arrays: its weights in the solver's node order, and that order."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.archive import Record, require
from graphssl.graph.adjacency import from_scipy
from graphssl.graph.given import check_weights
from graphssl.graph.layout import Layout


def describe_layout(layout: Layout) -> dict[str, Any]:
    W = layout.graph.to_scipy().sorted_indices()  # so that loading need not sort
    return {
        "order": layout.order.astype(np.int32, copy=False),
        "offsets": layout.graph.offsets,
        "targets": W.indices.astype(np.int32, copy=False),
        "weights": W.data,
    }


def restore_layout(record: Record) -> Layout:
    order = record.array("order", "i4", None)
    n, targets = len(order), record.array("targets", "i4", None)
    require(np.array_equal(np.sort(order), np.arange(n)), "'order' is not a permutation")
    offsets = record.array("offsets", "i8", n + 1)
    rising = offsets[0] == 0 and offsets[-1] == len(targets) and (np.diff(offsets) >= 0).all()
    require(rising, "'offsets' does not rise from 0 to the number of targets")
    offsets = offsets.astype(np.int32) if len(targets) < 2**31 else offsets
    W = sp.csr_array((record.array("weights", "f4 f8", len(targets)), targets, offsets), (n, n))
    graph = from_scipy(check_weights(W))
    if (np.diff(order) == 1).all():
        return Layout.of(graph)
    return Layout(graph, order)
