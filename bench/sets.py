"""Real data sets on disk, and the draws of labels on them.

A set is NAME.npz with classes `y` and either `X` or CSR `data`, `indices`, `indptr` and `shape`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp


def load(path: Path) -> tuple[Any, np.ndarray]:
    file = np.load(path)
    X = file["X"] if "X" in file else read_csr(file, "", tuple(file["shape"]))
    return X.astype(np.float32), file["y"].astype(np.int64)


def read_csr(file: Any, prefix: str, shape: tuple[int, ...] | None = None) -> sp.csr_array:
    return sp.csr_array(tuple(file[prefix + part] for part in ("data", "indices", "indptr")), shape)


def keep(y: np.ndarray, budget: float, seed: int) -> np.ndarray:
    """y with -1 everywhere but `budget` rows per class or, below 1, that share of all rows."""
    rng = np.random.default_rng(seed)
    shuffled = [rng.permutation(np.flatnonzero(y == code)) for code in np.unique(y)]
    if budget >= 1:
        rows = np.concatenate([members[: int(budget)] for members in shuffled])
    else:
        rows = rng.permutation(len(y))[: int(budget * len(y))]
        rows = np.append(rows, [m[0] for m in shuffled if y[m[0]] not in y[rows]]).astype(int)
    return only(y, rows)


def only(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    partial = np.full(len(y), -1)
    partial[rows] = y[rows]
    return partial


def accuracy(labels: np.ndarray, y: np.ndarray, partial: np.ndarray) -> float:
    """On the unlabelled rows."""
    return float(np.mean((labels == y)[partial < 0]))


def print_table(header: list[str], rows: list[list[Any]], digits: int = 3) -> None:
    """As Markdown."""
    for row in header, ["---"] * len(header), *rows:
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
