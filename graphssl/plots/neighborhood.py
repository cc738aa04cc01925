"""One row among its nearest rows in the graph."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from graphssl.base.errors import check_count
from graphssl.base.rows import rows_of
from graphssl.graph.layout import Layout
from graphssl.plots.style import GREY, INK, add_legend, literal, new_axes, row_colors
from graphssl.propagation.result import Result


def plot_neighborhood(
    result: Result,
    row: Any,
    n: int = 30,
    *,
    names: Callable[[np.ndarray], Sequence[Any]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `row` (a position, or a node's name) and the n rows most strongly tied to it.

    Args:
        names: A function from row positions to what is written beside them.
    """
    import networkx

    graph = result.graph
    (centre,) = rows_of([row], graph.names, graph.n_nodes)
    at = _closest(graph.layout, graph.layout.place[centre], check_count("n", n))
    rows = graph.layout.order[at]
    edges = sp.triu(graph.layout.graph.to_scipy()[at][:, at], format="coo")
    strength = np.sqrt(edges.data / edges.data.max(initial=0))
    G = networkx.empty_graph(len(rows))
    G.add_weighted_edges_from(zip(*edges.coords, 1 / (0.3 + strength), strict=True))
    points = np.array(list(networkx.kamada_kawai_layout(G).values()))

    ax = new_axes(ax, (7.5, 5))
    ends = np.stack([points[edges.row], points[edges.col]], axis=1)
    inks = [(INK, 0.7) if start == 0 else (GREY, 0.35) for start in edges.row]
    ax.add_collection(
        LineCollection(list(ends), linewidths=0.3 + 2 * strength, colors=inks, zorder=1)
    )
    rings = np.where(result._given.codes[rows] >= 0, INK, "white").tolist()
    sizes = np.where(rows == centre, 380, 130)
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=sizes,
        c=row_colors(result, rows),
        edgecolors=rings,
        linewidths=1.5,
    )
    written = names(rows) if names else default_names(result, rows)
    lettering: dict[str, Any] = {"ha": "center", "size": 7, "textcoords": "offset points"}
    lettering["path_effects"] = [withStroke(linewidth=2, foreground="white")]
    for name, point, size in zip(written, points, sizes, strict=True):
        ax.annotate(literal(name, 14), point, (0, 2 + size**0.5 / 2), **lettering)
    code = result.codes[centre]
    verdict = "unknown" if code < 0 else literal(result.classes[code])
    ax.set_title(f"{literal(written[0])}: {verdict}, confidence {result.confidence[centre]:.2f}")
    ax.margins(0.08)
    ax.set_axis_off()
    add_legend(ax, result, result.codes[rows], loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def default_names(result: Result, rows: np.ndarray) -> list[Any]:
    """The nodes' names, or else their positions."""
    names = result.graph.names
    return [row if names is None else names[row] for row in rows.tolist()]


def _closest(layout: Layout, start: int, n: int) -> np.ndarray:
    """`start` and the n nodes with the likeliest paths from it, found without a full search."""
    offsets, targets, weights = layout.graph
    found: dict[int, None] = {}
    queue = [(-1.0, int(start))]
    while queue and len(found) <= n:
        chance, node = heapq.heappop(queue)
        if node not in found:
            found[node] = None
            edges = np.arange(offsets[node], offsets[node + 1])
            for edge in edges[np.argsort(-weights[edges], kind="stable")[: n + 1]]:
                onward = chance * float(weights[edge] / layout.degrees[node])
                heapq.heappush(queue, (onward, int(targets[edge])))
    return np.array(list(found))
