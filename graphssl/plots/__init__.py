"""Pictures of a result, and a page that holds them all. They need matplotlib."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError(
        'Pictures and reports need matplotlib: run pip install ".[plot]" in the graphssl folder.'
    )

from graphssl.plots.confidence import plot_calibration, plot_confidence
from graphssl.plots.map import plot_map
from graphssl.plots.neighborhood import plot_neighborhood
from graphssl.plots.positions import map_positions
from graphssl.plots.report import write_report

__all__ = [
    "map_positions",
    "plot_calibration",
    "plot_confidence",
    "plot_map",
    "plot_neighborhood",
    "write_report",
]
