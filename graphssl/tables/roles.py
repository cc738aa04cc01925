"""What each column of a table is good for: numbers, categories, or nothing."""

import re
from typing import Any, NamedTuple

import numpy as np

from graphssl.tables.table import Column

MAX_CATEGORIES = 32  # for each column; rarer values count as gaps
_GAPS = ["", "na", "n/a", "nan", "null", "none", "?"]  # in a column of numbers read as text
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|unnamed: \d+|)$)|[a-z](Id|ID)$")
_MANY = 20  # values, from which a pattern in them is no accident
_PROBE = 256  # rows that settle most questions


class Role(NamedTuple):
    use: str  # "numbers", "categories" or "nothing"
    column: Column
    remark: str = ""
    categories: tuple[str, ...] = ()


def role_of(name: Any, column: Column, alone: bool) -> Role:
    """`alone` says that the table has no other column, so this one is hardly an id."""
    if column.kind == "other":
        return Role("nothing", column, "it holds neither numbers, text nor lists of one length")
    named_id = bool(_ID_NAME.search(str(name))) and not alone
    if column.kind == "text":
        numbers = None if named_id or _holds_codes(column) else as_numbers(column)
        if numbers is None:
            return _text_role(column)
        role = role_of(name, numbers, alone)
        return role._replace(remark=role.remark or "read as numbers")
    head = column.part(0, _PROBE)
    if np.isnan(head).all() and np.isnan(column.values).all():
        return Role("nothing", column, "it is empty")
    if column.kind == "number" and not alone and not (head[np.isfinite(head)] % 1).any():
        if named_id:
            return _text_role(as_text(column))
        if len(np.unique(head)) == len(head) >= _MANY and _counts_rows(np.asarray(column.values)):
            return Role("nothing", column, "it numbers the rows")
    return Role("numbers", column, "read as seconds" if column.kind == "date" else "")


def as_numbers(column: Column) -> Column | None:
    """Text as numbers, if all of it but the gaps is numbers."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def parse(text: Any) -> Any:
        text = pc.utf8_trim_whitespace(text)
        gap = pc.is_in(pc.utf8_lower(text), pa.array(_GAPS, text.type))
        return pc.if_else(gap, pa.scalar(None, text.type), text).cast(pa.float64())

    try:
        parse(column.values[:_PROBE])  # most text fails here, at no cost
        return Column("number", parse(column.values))
    except pa.ArrowInvalid:
        return None


def as_text(column: Column) -> Column:
    import pyarrow as pa

    values = column.values
    values = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    return Column("text", values.cast(pa.large_string()))


def repeats_labels(column: Column, rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a column holds the labels of the labelled rows, and not by chance."""
    if column.kind not in ("number", "text") or len(rows) == 0:
        return False
    first = column.values[int(rows[0])]
    first = first.as_py() if hasattr(first, "as_py") else first
    if not (first == labels[0] or first == str(labels[0])):
        return False
    values = np.asarray(column.values)
    if column.kind == "text":
        return bool((values[rows].astype(str) == labels.astype(str)).all())
    others = np.delete(values, rows)
    marker = others[0] if len(others) >= _MANY else -1
    only_there = (np.isnan(others) | (others == marker)).all()
    return bool((len(rows) >= _MANY or only_there) and (values[rows] == labels).all())


def _holds_codes(column: Column) -> bool:
    """Whether text is categorical by type, or has leading zeros, as postcodes do."""
    head = column.values[:_PROBE].drop_null().to_pylist()
    return column.categorical or any(re.fullmatch(r"0\d+", text) for text in head)


def _text_role(column: Column) -> Role:
    import pyarrow.compute as pc

    tally = pc.value_counts(column.values.drop_null())
    tally = tally.filter(pc.not_equal(tally.field("values"), ""))
    counts = np.asarray(tally.field("counts"))
    if len(counts) < 2:
        return Role("nothing", column, "it has one value" if len(counts) else "it is empty")
    common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    common = common[counts[common] > 1]
    if 2 * counts[counts == 1].sum() > counts.sum() or 20 * counts[common].sum() < counts.sum():
        return Role("nothing", column, "its values seldom repeat, as with ids or free text")
    rare = len(counts) - len(common)
    remark = f"{rare:,} rare value{'s' * (rare > 1)} ignored" * bool(rare)
    return Role("categories", column, remark, tuple(tally.field("values").take(common).to_pylist()))


def _counts_rows(values: np.ndarray) -> bool:
    """Whether values are distinct and fill most of their range, in any order."""
    span = float(values.max()) - float(values.min())
    return span < 1.25 * len(values) and bool(np.diff(np.sort(values)).all())
