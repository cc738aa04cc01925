"""Matching what users name or list to rows: by name where there are names, else by position."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def aligned(y: Any, n: int, names: Any, name: str = "y", fill: Any = None) -> np.ndarray:
    """One value, or one row of values, for each of n rows. Named values pair by name."""
    if isinstance(y, Mapping):
        position = {node: at for at, node in enumerate(range(n) if names is None else names)}
        if strangers := [node for node in y if node not in position]:
            raise ValueError(
                f"{name} names {strangers[0]!r}, which is not among the rows or nodes."
            )
        values = np.full(n, fill, object)
        for node, value in y.items():
            values[position[node]] = value
        return values
    if library_of(y) == "pandas" and hasattr(y, "index") and names is not None:
        y = by_index(y, names, name)
    if library_of(y) == "pandas" and not isinstance(getattr(y, "dtype", None), np.dtype):
        y = y.astype(object)  # or whole numbers with gaps would turn into floats
    if np.ma.is_masked(y):
        y = y.tolist()
    values = np.asarray(y)
    if values.dtype.kind in "US" and not isinstance(y, np.ndarray):
        values = np.asarray(y, dtype=object)  # or NumPy would write -1 and NaN as text
    if values.ndim == 0 or len(values) != n:
        size = f"has {len(values):,} entries" if values.ndim else f"is {y!r}"
        raise ValueError(
            f"{name} {size}, but there are {n:,} rows. Give one entry for each row, with the "
            "unknown ones marked as missing, or a dict from row to value."
        )
    return values


def rows_of(nodes: Any, names: Any, n: int) -> Any:
    """The row numbers of one row or several, given by name, by number or as a mask."""
    if nodes is None:
        return None
    position = None if names is None else {name: row for row, name in enumerate(names)}
    one = isinstance(nodes, str) or not isinstance(nodes, Iterable)
    if one or (isinstance(nodes, tuple) and position and nodes in position):
        nodes = [nodes]
    nodes = nodes if hasattr(nodes, "dtype") else list(nodes)
    if len(nodes) == n and all(
        isinstance(v, bool | np.bool_) for v in np.asarray(nodes[:8], object)
    ):
        return np.flatnonzero(nodes)
    if position is not None:
        if strangers := [node for node in nodes if node not in position]:
            raise ValueError(f"There is no node named {strangers[0]!r}.")
        return np.array([position[node] for node in nodes], np.int64)
    rows = np.asarray(nodes)
    if len(rows) and (
        rows.dtype.kind not in "iu" or rows.ndim != 1 or rows.min() < 0 or rows.max() >= n
    ):
        raise ValueError(
            f"Expected row numbers from 0 to {n - 1}, or a boolean mask of {n:,} entries."
        )
    return rows.astype(np.int64)


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def index_of(X: Any) -> Any:
    return X.index if library_of(X) == "pandas" else None


def by_index(y: Any, names: Any, name: str) -> Any:
    names = (
        names
        if library_of(names) == "pandas"
        else sys.modules["pandas"].Index(names, tupleize_cols=False)
    )
    if y.index.equals(names):
        return y
    if not (y.index.is_unique and names.is_unique and y.index.isin(names).all()):
        raise ValueError(
            f"{name}'s index does not match the rows' index or node names, so they cannot be "
            f"paired. Give them the same index, or pass {name}.to_numpy() to pair by position."
        )
    return y.reindex(names)
