"""Part or all of a graph as a NetworkX graph that GraphML and GEXF can hold."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import check_count, check_fits
from graphssl.base.labels import is_null
from graphssl.graph.layout import Layout

if TYPE_CHECKING:
    import networkx

_BYTES_PER_ITEM = 400  # a node or an edge in NetworkX
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def choose_nodes(layout: Layout, rows: np.ndarray | None, hops: int) -> np.ndarray:
    """The given rows (all, for None) and those within `hops` edges of them, ascending."""
    check_count("hops", hops, 0)
    if rows is None:
        return np.arange(layout.graph.n)
    W, chosen = layout.graph.to_scipy(), np.unique(layout.place[rows])
    frontier = chosen
    while hops and len(frontier):
        hops -= 1
        frontier = np.setdiff1d(W[frontier].indices, chosen)
        chosen = np.union1d(chosen, frontier)
    return np.sort(layout.order[chosen])


def to_networkx(
    layout: Layout, names: Any, rows: np.ndarray, attributes: dict[str, Any]
) -> "networkx.Graph":
    """The graph among `rows`. Each attribute has a value for each; missing ones are left out."""
    import networkx

    at = layout.place[rows]
    edges = sp.triu(layout.graph.to_scipy()[at][:, at], format="coo")
    check_fits(
        _BYTES_PER_ITEM * (len(rows) + edges.nnz),
        f"A NetworkX graph of {edges.nnz:,} edges",
        "Export a part, as in to_networkx(nodes=[0, 1], hops=2).",
    )
    nodes = [row if names is None else _writable(names[row]) for row in rows.tolist()]
    G = networkx.Graph()
    G.add_nodes_from(nodes)
    for key, values in attributes.items():
        known = ((node, v) for node, v in zip(nodes, values, strict=True) if not is_null(v))
        networkx.set_node_attributes(G, {node: _plain(v) for node, v in known}, key)
    ends = ([nodes[end] for end in side.tolist()] for side in edges.coords)
    G.add_weighted_edges_from(zip(*ends, edges.data.tolist(), strict=True))
    return G


def _writable(value: Any) -> Any:
    """A Python value, with any character that XML cannot hold spelled as an escape."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str):
        return value
    return _NOT_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), value)


def _plain(value: Any) -> Any:
    value = _writable(value)
    return value if isinstance(value, bool | int | float | str) else _writable(str(value))
