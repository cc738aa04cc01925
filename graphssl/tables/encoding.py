"""The fixed map from a table's columns to rows of numbers, which serves new rows too."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from graphssl.base.threads import in_pieces, serial_blas
from graphssl.tables.repairs import Repairs
from graphssl.tables.roles import as_numbers, as_text
from graphssl.tables.table import Column, Table


class Numbers(NamedTuple):
    """Columns of numbers, or one column of vectors, that are treated together."""

    names: list[str]
    fill: np.ndarray  # for gaps
    repairs: Repairs | None

    @property
    def width(self) -> int:
        projection = self.repairs.columns.projection if self.repairs else None
        return len(self.fill) if projection is None else projection.shape[1]

    def write(self, table: Mapping[str, Column], out: np.ndarray) -> np.ndarray:
        """Fill `out`, and count each column's gaps."""
        columns = [self._checked(name, table[name]) for name in self.names]
        dtype = number_type(columns)

        def convert(start: int, stop: int) -> np.ndarray:
            part, gaps = read_rows(columns, start, stop, dtype), np.zeros(len(self.fill), int)
            if not np.isfinite(part).all():
                refuse_infinity(part, self.names, start)
                gaps, part = np.isnan(part).sum(axis=0), np.where(np.isnan(part), self.fill, part)
            out[start:stop] = self.repairs.apply(part) if self.repairs else part
            return gaps

        size = max(512, (1 << 18) // len(self.fill))
        with serial_blas(len(out) > size):
            return np.sum(in_pieces(convert, len(out), size), axis=0)

    def _checked(self, name: str, column: Column) -> Column:
        width = len(self.fill) // len(self.names)
        numbers = as_numbers(column) if column.kind == "text" else column
        if numbers is not None and numbers.kind != "other" and numbers.width == width:
            return numbers
        if getattr(column.values, "null_count", 0) == len(column.values):
            return Column("vector", np.full((len(column.values), width), np.nan))
        wanted = "numbers" if width == 1 else f"lists of {width} numbers"
        raise ValueError(f"Column {name!r} must hold {wanted}, as it did when fitted.")


class Categories(NamedTuple):
    """One column for each category, holding `weight` or 0. Gaps and other values are all 0."""

    names: list[str]  # just one
    categories: list[str]
    weight: float

    @property
    def width(self) -> int:
        return len(self.categories)

    def write(self, table: Mapping[str, Column], out: np.ndarray) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        column = table[self.names[0]]
        if column.kind in ("vector", "other"):
            raise ValueError(f"Column {self.names[0]!r} must hold categories, as when fitted.")
        text = as_text(column).values
        codes = np.asarray(pc.index_in(text, pa.array(self.categories, text.type)).fill_null(-1))
        rows = np.flatnonzero(codes >= 0)
        out[rows, codes[rows]] = self.weight
        return np.zeros(1, int)


Part = Numbers | Categories


def encode(
    parts: list[Part], table: Mapping[str, Column], n: int
) -> tuple[np.ndarray, dict[str, int]]:
    """The parts side by side, and how many gaps were filled in each column."""
    untouched = [
        table[name]
        for part in parts
        if isinstance(part, Numbers) and part.repairs is None
        for name in part.names
    ]
    ends = np.cumsum([part.width for part in parts])
    X: np.ndarray = np.zeros((n, ends[-1]), number_type(untouched))
    gaps: dict[str, int] = {}
    for part, end in zip(parts, ends, strict=True):
        counts = part.write(table, X[:, end - part.width : end]).reshape(len(part.names), -1)
        gaps.update(zip(part.names, counts.max(axis=1).tolist(), strict=True))
    return X, gaps


def encode_table(parts: list[Part], table: Table) -> np.ndarray:
    """New rows, whose columns are found by name."""
    present = {str(name): name for name in table.names}
    needed = [name for part in parts for name in part.names]
    if absent := [name for name in needed if name not in present]:
        raise ValueError(f"X lacks the columns {absent[:10]}, which were there when fitted.")
    return encode(parts, {name: table.read(present[name]) for name in needed}, table.n)[0]


def number_type(columns: list[Column]) -> type:
    """float32, unless it would lose digits."""
    narrow = all(np.can_cast(column.dtype, np.float32) for column in columns)
    return np.float32 if narrow else np.float64


def read_rows(columns: list[Column], start: int, stop: int, dtype: type) -> np.ndarray:
    if columns[0].kind == "vector" and len(columns) == 1:
        return columns[0].part(start, stop).astype(dtype, copy=False)
    turned: np.ndarray = np.empty((len(columns), stop - start), dtype)
    for row, column in zip(turned, columns, strict=True):
        row[:] = column.part(start, stop).reshape(-1)
    return turned.T


def refuse_infinity(part: np.ndarray, names: list[str], first_row: int) -> None:
    if np.isinf(part).any():
        row, column = np.argwhere(np.isinf(part))[0]
        raise ValueError(
            f"X holds infinity at row {first_row + row}, column {names[column % len(names)]!r}. "
            "Replace it with a number, or with a gap to have it filled."
        )
