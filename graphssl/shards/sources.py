"""Features on disk or on a cluster, read a batch of rows at a time."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.base.features import check_features
from graphssl.base.rows import library_of

BATCH_VALUES = 1 << 24
_SUFFIXES = (".npy", ".parquet")


@dataclass(frozen=True)
class Shards:
    shape: tuple[int, int]
    batches: Callable[[], Iterator[np.ndarray]]  # in order; their lengths may differ
    array: Any = None  # the Dask array, if that is the source


def must_be_sharded(X: Any) -> bool:
    """Whether X is a path, a list of paths or a Dask array."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    listed = first is not X and isinstance(first, str) and first.lower().endswith(_SUFFIXES)
    return listed or isinstance(X, str) or isinstance(first, os.PathLike) or library_of(X) == "dask"


def open_shards(X: Any) -> Shards:
    if library_of(X) == "dask":
        return _open_dask(X)
    if isinstance(X, np.ndarray):
        check_features(X[:1])
        return Shards(X.shape, lambda: _slices(lambda: X))
    if not must_be_sharded(X):
        raise ValueError(
            "memory_limit, work_dir and client apply to a NumPy or Dask array, or to .npy or "
            f"Parquet files; X is a {type(X).__name__}."
        )
    files = _list_files(X)
    parts = [_open_file(file) for file in files]
    for file, part in zip(files, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise ValueError(
                f"{file} has {part.shape[1]} columns, but {files[0]} has {parts[0].shape[1]}."
            )
    shape = sum(part.shape[0] for part in parts), parts[0].shape[1]
    return Shards(shape, lambda: (batch for part in parts for batch in part.batches()))


def _list_files(X: Any) -> list[Path]:
    """A list's files as given; a folder's or pattern's in natural order, so that 2 precedes 10."""
    if isinstance(X, list | tuple):
        return [Path(file) for file in X]
    if Path(X).is_file():
        return [Path(X)]
    found = Path(X).iterdir() if Path(X).is_dir() else map(Path, glob.glob(os.fspath(X)))
    files = [
        file for file in found if file.suffix.lower() in _SUFFIXES and file.name[0] not in "._"
    ]
    if not files:
        raise FileNotFoundError(f"There is no .npy or .parquet file at {os.fspath(X)!r}.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda run: run[0].zfill(20), str(file)))


def _open_file(path: Path) -> Shards:
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".npz", ".xlsx"):
        raise ValueError(
            f"Only .npy and Parquet files are read by path. Load {path} first, with "
            "pandas.read_csv or numpy.load, or use the graphssl command."
        )
    try:
        if path.suffix.lower() == ".parquet":
            return _open_parquet(path)
        mapped = partial(np.lib.format.open_memmap, path, "r")
        if mapped().ndim != 2:
            raise ValueError(f"its shape is {mapped().shape}, not rows × columns")
        return Shards(mapped().shape, lambda: _slices(mapped))
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as .npy or Parquet features: {error}") from None


def _slices(array: Callable[[], np.ndarray]) -> Iterator[np.ndarray]:
    """A file is mapped anew for each batch, so that the pages read do not pile up."""
    n, width = array().shape
    for start in range(0, n, size := 1 + BATCH_VALUES // width):
        yield array()[start : start + size]


def _open_parquet(path: Path) -> Shards:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def is_list(kind: Any) -> bool:
        return hasattr(kind, "value_field")

    with pq.ParquetFile(path) as file:
        n, fields = (
            file.metadata.num_rows,
            [f for f in file.schema_arrow if not f.name.startswith("__")],
        )
    vectors = [field for field in fields if is_list(field.type)]
    kinds = {
        "float" if pa.types.is_floating(f.type) else "whole" if pa.types.is_integer(f.type) else ""
        for f in fields
    }
    if len(vectors) != 1 and kinds not in ({"float"}, {"whole"}):
        raise ValueError(
            "it must have one column of vectors, or only floats, or only whole numbers, so that no "
            "id or label is taken for a feature. Load other tables with pyarrow or pandas."
        )
    names = [field.name for field in vectors or fields]

    def as_matrix(batch: Any) -> np.ndarray:
        if not vectors:
            return np.array([column.to_numpy(zero_copy_only=False) for column in batch.columns]).T
        lengths = batch[0].value_lengths()
        if lengths.null_count or len(lengths.unique()) > 1:
            raise ValueError(f"The vectors in {path} are missing or differ in length.")
        return batch[0].flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)

    def batches(size: int) -> Iterator[np.ndarray]:
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from map(as_matrix, file.iter_batches(size, columns=names))

    width = next(batches(1), np.empty((0, len(names)))).shape[1]
    return Shards((n, width), partial(batches, 1 + BATCH_VALUES // width))


def batch_rows(shape: tuple[int, ...]) -> int:
    """For a Dask array. Given under five batches, Dask ignores where their pieces lie."""
    return 1 + min(BATCH_VALUES // shape[1], shape[0] // 16)


def _open_dask(X: Any) -> Shards:
    if not hasattr(X, "chunks") or X.ndim != 2 or np.isnan(X.shape).any():
        raise ValueError(
            "X must be a two-dimensional Dask array of known shape. Use X.compute_chunk_sizes(), "
            "or frame.to_dask_array(lengths=True)."
        )
    size = batch_rows(X.shape)
    X = X.rechunk((size if not size // 16 <= max(X.chunks[0]) <= 2 * size else X.chunks[0], -1))
    return Shards(X.shape, lambda: (block.compute() for block in X.blocks), X)
