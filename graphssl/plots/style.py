"""What all the pictures share: colours, names and axes."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from graphssl.propagation.result import Result

INK, ACCENT, GREY = "#222222", "#3b6fb6", "#8c8c8c"
_PALE = to_rgb("#e4e4e4")
_PALETTE = "#3b6fb6 #f28e2b #2a9d54 #d6393a #8e5bbf #8c564b #e874bd #17b3c9 #b5b520 #173f5f"
_MOST_NAMES = 20


def check_result(result: Any) -> None:
    if not isinstance(result, Result):
        raise TypeError(
            f"Expected a Result, or a classifier's result_; got {type(result).__name__}."
        )


def new_axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here, so that a report needs no window system

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def class_colors(n_classes: int) -> np.ndarray:
    """RGB for each class, and last, where code -1 finds it, for unknown rows."""
    first = [to_rgb(color) for color in _PALETTE.split()]
    golden = np.arange(max(0, n_classes - len(first))) * 0.618 % 1
    others = matplotlib.colormaps["turbo"](0.05 + 0.9 * golden)[:, :3]
    return np.vstack([first[:n_classes], others, to_rgb(GREY)])


def row_colors(result: Result, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
    """Each row's class colour, fading as its confidence falls to that of a guess."""
    n, codes = len(result.classes), result.codes[rows]
    sureness = np.clip((n * result.confidence[rows] - 1) / (n - 1), 0, 1)
    strength = np.where(codes < 0, 1, 0.15 + 0.85 * sureness)[:, None]
    return strength * class_colors(n)[codes] + (1 - strength) * np.array(_PALE)


def literal(name: Any, width: int = 28) -> str:
    """A name as one short line that matplotlib will not read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def add_legend(ax: Axes, result: Result, codes: np.ndarray, **placement: Any) -> None:
    """Name the commonest classes among `codes`, and explain the marks."""
    colors = class_colors(len(result.classes))
    counts = np.bincount(codes + 1, minlength=len(colors))
    present = np.flatnonzero(counts[1:])
    shown = np.sort(present[np.argsort(-counts[1:][present], kind="stable")[:_MOST_NAMES]])
    entries = [(literal(result.classes[code]), colors[code], "none") for code in shown]
    if len(present) > len(shown):
        entries.append((f"and {len(present) - len(shown):,} more", "none", "none"))
    entries += [("unknown", GREY, "none")] * bool(counts[0])
    entries += [("given label", "white", INK), ("paler: less sure", _PALE, "none")]
    marks = [Line2D([], [], ls="", marker="o", mfc=fill, mec=edge) for _, fill, edge in entries]
    legend = ax.legend(marks, ["."] * len(marks), frameon=False, handletextpad=0.1, **placement)
    for text, (name, *_) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)  # afterwards, since older versions drop names that start with _
