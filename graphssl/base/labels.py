"""The door for labels: y in any kind becomes class codes, and codes return to y's kind."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number, Real
from typing import Any

import numpy as np

from graphssl.base.rows import aligned, library_of

_MINUS_ONE_AS_TEXT = ("-1", "-1.0")  # what NumPy makes of -1 among strings
_SUSPECT_NAMES: set[Any] = {"unknown", "unlabeled", "unlabelled", "unassigned", "missing", "?"}
_SUSPECT_NAMES |= {"na", "n/a", "nan", "none", "null", "<na>"}
_SUSPECT_NAMES |= {-99, -100, -999, -9999, 2**8 - 1, 2**16 - 1, 2**32 - 1}  # the last: -1, unsigned


class _Auto:
    def __repr__(self) -> str:
        return "auto"

    def __reduce__(self) -> str:
        return "AUTO"  # copies are this same object


AUTO: Any = _Auto()


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # each row's position in `classes`, or -1
    classes: np.ndarray
    marker: Any  # what stands for "unknown" in y's kind
    dtype: Any = None  # of y, if it is a pandas or Polars type
    index: Any = None  # pandas index, or node names, for the answer
    name: Any = None
    container: str = "array"  # or "pandas", "categorical", "polars", "dict"

    @cached_property
    def rows(self) -> np.ndarray:
        """The labelled rows."""
        return np.flatnonzero(self.codes >= 0)

    @property
    def given(self) -> np.ndarray:
        """The codes of the labelled rows."""
        return self.codes[self.rows]

    def hiding(self, rows: np.ndarray) -> "Labels":
        codes = self.codes.copy()
        codes[rows] = -1
        return replace(self, codes=codes)

    def values(self, codes: np.ndarray) -> np.ndarray:
        """Codes as an array of classes, widened only if it must hold the missing marker."""
        if not (codes < 0).any():
            return self.classes[codes]
        kind = self.classes.dtype.kind
        if kind == "U" and isinstance(self.marker, str):
            return np.append(self.classes, self.marker)[codes]
        marker: Any = self.marker
        if kind in "iuf" and isinstance(self.marker, Real):
            dtype = np.result_type(self.classes, np.min_scalar_type(marker))
            return np.append(self.classes, marker).astype(dtype)[codes]
        return np.array([*self.classes.tolist(), self.marker], dtype=object)[codes]

    def decode(self, codes: np.ndarray) -> Any:
        """Codes as the same kind of thing as y."""
        values = self.values(codes)
        if self.container == "array":
            return values
        if self.container == "dict":
            return dict(zip(self.index, values.tolist(), strict=True))
        if self.container == "polars":
            values = values.tolist() if values.dtype == object else values
            return sys.modules["polars"].Series(self.name, values, dtype=self.dtype, strict=False)
        pandas = sys.modules["pandas"]
        series = pandas.Series(values, index=self.index, name=self.name)
        if (
            self.dtype == "category"
            and (codes < 0).any()
            and self.marker not in self.dtype.categories
        ):
            series = series.where(codes >= 0)
        if not isinstance(self.dtype, np.dtype) or self.dtype.kind == "O":
            series = series.astype(self.dtype)
        return series.array if self.container == "categorical" else series


def read_labels(
    y: Any, n: int, unlabeled: Any = AUTO, names: Any = None, min_classes: int = 2
) -> Labels:
    """Check y against n rows, which `names` may name, and encode it."""
    values, kind = _unwrap(y, n, names, None if unlabeled is AUTO else unlabeled)
    distinct, codes = _factorize(values)
    missing, marker = _find_missing(distinct, codes, unlabeled)
    if marker is AUTO:
        marker = _default_marker(values, distinct, kind)
    classes = _as_classes(
        [v for v, gone in zip(distinct, missing, strict=True) if not gone], values.dtype
    )
    _check_classes(
        classes, [v for v, gone in zip(distinct, missing, strict=True) if gone], min_classes
    )
    try:
        order = np.argsort(classes, kind="stable")
    except TypeError:
        raise ValueError(
            f"y mixes kinds of label, such as {classes[:4].tolist()}. Use all text or all numbers; "
            "if one of them marks missing labels, name it with unlabeled=."
        ) from None
    recode = np.full(len(distinct), -1, np.int32)
    recode[np.flatnonzero(~missing)[order]] = np.arange(len(classes))
    return Labels(recode[codes], classes[order], marker, **kind)


def is_null(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _unwrap(y: Any, n: int, names: Any, fill: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """y as an array, and what it takes to wrap answers in the same way."""
    kind: dict[str, Any] = {}
    if library_of(y) == "pandas" and y.ndim == 2 and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, Mapping):
        kind = {"container": "dict", "index": range(n) if names is None else names}
    elif library_of(y) == "polars" and hasattr(y, "dtype"):
        kind = {"container": "polars", "dtype": y.dtype, "name": y.name}
        y = y.to_list() if y.null_count() else y
    elif library_of(y) == "pandas" and y.ndim == 1 and hasattr(y, "index"):
        index = y.index if names is None else names
        kind = {"container": "pandas", "dtype": y.dtype, "index": index, "name": y.name}
    elif library_of(y) == "pandas" and y.ndim == 1:
        kind = {"container": "categorical", "dtype": y.dtype}
    values = aligned(y, n, names, fill=fill)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"y must hold one label for each row; got shape {values.shape}. For several targets "
            "or 0/1 columns, use graphssl.regress."
        )
    return values.ravel(), kind


def _factorize(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if values.dtype != object:
        distinct = np.unique(values)
        return list(distinct), np.searchsorted(distinct, values)
    seen: dict[Any, int] = {}
    # Each NaN is a key of its own, so all are replaced by one.
    items = (np.nan if isinstance(v, float) and v != v else v for v in values.tolist())
    codes = np.fromiter((seen.setdefault(v, len(seen)) for v in items), np.int64, len(values))
    return list(seen), codes


def _find_missing(distinct: list[Any], codes: np.ndarray, unlabeled: Any) -> tuple[np.ndarray, Any]:
    """Which distinct values mean "no label", and the commonest of them (AUTO if none occurs)."""
    counts = np.bincount(codes, minlength=len(distinct))
    null = np.array([is_null(v) for v in distinct])
    missing = null | [isinstance(v, str | bytes) and not v.strip() for v in distinct]

    def among(*markers: Any) -> np.ndarray:
        return np.array([not gone and v in markers for v, gone in zip(distinct, null, strict=True)])

    if unlabeled is not AUTO:
        if not is_null(unlabeled):
            missing |= among(unlabeled, str(unlabeled))
            return missing, unlabeled
    else:
        minus_one = among(-1, *_MINUS_ONE_AS_TEXT, b"-1")
        numbers = all(
            isinstance(v, Number) for v, gone in zip(distinct, missing, strict=True) if not gone
        )
        if numbers and minus_one.any() and missing.any():
            raise ValueError(
                "y holds both -1 and NaN or None, so -1 could be a class or a missing label. Pass "
                "unlabeled=None if it is a class, or unlabeled=-1 if it is not."
            )
        missing |= minus_one
        commonest = distinct[counts.argmax()]
        commonest = commonest.item() if isinstance(commonest, np.generic) else commonest
        name = commonest.strip().lower() if isinstance(commonest, str) else commonest
        suspect = not missing[counts.argmax()] and name in _SUSPECT_NAMES
        if suspect and 2 * counts.max() > len(codes):
            raise ValueError(
                f"Most rows are labelled {commonest!r}. If that means they have no label, "
                f"pass unlabeled={commonest!r}; if it is a class, pass unlabeled=None."
            )
    return missing, distinct[np.argmax(counts * missing)] if missing.any() else AUTO


def _default_marker(values: np.ndarray, distinct: list[Any], kind: dict[str, Any]) -> Any:
    if values.dtype.kind == "f":
        return np.nan
    if values.dtype.kind in "iu" and -1 not in distinct:
        return -1
    return "" if values.dtype.kind == "U" and not kind else None


def _as_classes(distinct: list[Any], dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "O":
        return np.array(distinct, dtype)
    if distinct and all(isinstance(v, Real | np.bool_) for v in distinct):
        return np.array(distinct)
    return np.fromiter(distinct, object, len(distinct))


def _check_classes(classes: np.ndarray, markers: list[Any], min_classes: int) -> None:
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise ValueError(
            "y holds numbers that are not whole, so they are not classes. For continuous targets, "
            "use graphssl.regress."
        )
    if len(classes) == 0:
        raise ValueError(
            "y has no label at all: every entry is marked as missing. Label a few rows."
        )
    if len(classes) >= min_classes:
        return
    only = classes.tolist()[0]
    if only == 1 and any(not is_null(v) and v == -1 for v in markers):
        raise ValueError(
            "y holds only -1 and +1, and -1 means no label. If -1 is a class, mark missing labels "
            "another way and name it, as in unlabeled=0. If you know only positives, "
            "use graphssl.rank."
        )
    raise ValueError(
        f"y has only one class, {only!r}. Label rows of another class or, if you know only "
        "positives, use graphssl.rank."
    )
