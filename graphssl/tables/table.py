"""One view of a pandas, Polars or pyarrow table: named columns of numbers, vectors or text."""

from typing import Any, NamedTuple

import numpy as np

from graphssl.base.rows import library_of

_TABLES = {"pandas": "columns", "polars": "columns", "pyarrow": "column_names"}


class Column(NamedTuple):
    """`values` gives a NumPy array when sliced, with NaN at gaps; text stays an Arrow array."""

    kind: str  # "number", "date", "vector", "text" or "other"
    values: Any
    categorical: bool = False  # by its type, even if its values look like numbers

    def part(self, start: int, stop: int) -> np.ndarray:
        return np.asarray(self.values[start:stop])

    @property
    def dtype(self) -> np.dtype:
        return self.part(0, 0).dtype

    @property
    def width(self) -> int:
        return self.values.shape[1] if self.kind == "vector" else 1


def is_table(X: Any) -> bool:
    return library_of(X) in _TABLES and hasattr(type(X), _TABLES[library_of(X)])


def is_sparse_table(X: Any) -> bool:
    return library_of(X) == "pandas" and is_table(X) and X.size > 0 and hasattr(X, "sparse")


def names_columns(y: Any, X: Any) -> bool:
    """Whether y is a column's name, or a list of the names of some of the table X's columns."""
    if not isinstance(y, list) or len(y) in (0, X.shape[0]):
        return isinstance(y, str)
    names = list(getattr(X, _TABLES[library_of(X)]))
    return all(isinstance(name, str) for name in y) and y[0] in names


class Table:
    """Columns are read when asked for, without a copy where their type allows."""

    def __init__(self, frame: Any) -> None:
        self.library = library_of(frame)
        if not hasattr(frame, "shape"):
            raise ValueError("X is a lazy table. Pass X.collect().")
        self.frame, self.n = frame, frame.shape[0]
        if 0 in frame.shape:
            raise ValueError(f"X is empty: its shape is {frame.shape}.")
        self.names = list(getattr(frame, _TABLES[self.library]))
        self.index = frame.index if self.library == "pandas" else None
        if len({str(name) for name in self.names}) < len(self.names):
            texts = [str(name) for name in self.names]
            twice = next(name for name in texts if texts.count(name) > 1)
            raise ValueError(f"X has two columns named {twice!r}. Rename or drop one.")

    def select(self, names: Any) -> Any:
        """One column, or a list of them, in the table's own library."""
        for name in names if isinstance(names, list) else [names]:
            if name not in self.names:
                shown = ", ".join(map(repr, self.names[:12])) + ", …" * (len(self.names) > 12)
                raise ValueError(f"X has no column named {name!r}. It has {shown}.")
        if self.library == "pyarrow" and isinstance(names, list):
            return np.column_stack([self.frame[name] for name in names])
        return self.frame[names]

    def read(self, name: Any) -> Column:
        values = self.frame[name]
        if self.library != "pandas":
            return _from_arrow(values.to_arrow() if self.library == "polars" else values)
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return Column("number", values.to_numpy())
        import pyarrow as pa

        values = values.sparse.to_dense() if hasattr(values, "sparse") else values
        try:
            return _from_arrow(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of several types
            return _from_arrow(pa.array(values.astype("string")))


def plain_values(y: Any) -> Any:
    """An Arrow column as a NumPy array in which whole numbers stay whole beside gaps."""
    if library_of(y) != "pyarrow" or not hasattr(y, "type"):
        return y
    import pyarrow as pa

    y = y.cast(y.type.value_type) if pa.types.is_dictionary(y.type) else y
    if not (y.null_count and pa.types.is_integer(y.type)):
        return np.asarray(y)
    values = np.full(len(y), None)
    values[np.asarray(y.is_valid())] = np.asarray(y.drop_null())
    return values


def _from_arrow(values: Any) -> Column:
    import pyarrow as pa

    kind, types = values.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        return Column("number", values)
    if types.is_boolean(kind) or types.is_decimal(kind) or types.is_null(kind):
        return Column("number", values.cast(pa.float64()))
    if types.is_temporal(kind) and not types.is_interval(kind):
        return Column("date", _seconds(values))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _vectors(values)
    if types.is_dictionary(kind):
        text = values.cast(pa.dictionary(kind.index_type, pa.large_string()))
        return Column("text", text.cast(pa.large_string()), categorical=True)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return Column("text", values.cast(pa.large_string()))
    return Column("other", values)


def _seconds(values: Any) -> np.ndarray:
    import pyarrow as pa

    if pa.types.is_time(values.type):
        values = values.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    times = np.asarray(values)
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def _vectors(values: Any) -> Column:
    """Lists of numbers, all of one length, as a matrix with a row of NaN for each missing list."""
    import pyarrow.compute as pc

    lengths, items = pc.unique(pc.list_value_length(values)).drop_null(), pc.list_flatten(values)
    if len(lengths) != 1 or len(items) == 0 or (flat := _from_arrow(items)).kind != "number":
        return Column("other", values)
    rows = np.asarray(flat.values).reshape(-1, lengths[0].as_py())
    if not values.null_count:
        return Column("vector", rows)
    padded = np.full((len(values), rows.shape[1]), np.nan, np.result_type(rows, np.float32))
    padded[np.asarray(values.is_valid())] = rows
    return Column("vector", padded)
