"""Choose how to encode a table, so that no column drowns the others, and say what was chosen.

All scaling of a table happens here, a group of columns at a time: the general repairs would take
categories, or an embedding beside a price, for columns in mixed units.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from graphssl.auto.columns import Columns, common_scale, fit_columns
from graphssl.neighbors.space import fit_frame
from graphssl.tables.encoding import (
    Categories,
    Numbers,
    Part,
    encode,
    number_type,
    read_rows,
)
from graphssl.tables.repairs import Repairs
from graphssl.tables.roles import Role, role_of
from graphssl.tables.table import Column

_FAMILY = 16  # numbered columns that make an embedding; it counts as this many columns
_WIDE = 100  # unnumbered columns, beyond which numbered ones are not set apart
_VARIANCE = 0.25  # of a typical column on the common scale
_STEP = 0.35  # between categories: more cuts the graph into islands, and less goes unnoticed
_ALL_ROWS, _RUNS, _RUN = 20_000, 80, 64  # longer tables are sampled in runs of rows


class Freedom(NamedTuple):
    """What the method and the builder's options allow."""

    rescale: bool  # not if gamma fixes the units
    shift: bool  # only if the metric does not care where the origin is
    learn: bool  # mute noise and project, as method="auto" does


class Encoded(NamedTuple):
    rows: np.ndarray
    parts: list[Part]
    report: dict[Any, str]  # a sentence for each column


def fit_table(table: Mapping[Any, Column], n: int, freedom: Freedom) -> Encoded:
    roles = {str(name): role_of(name, column, len(table) == 1) for name, column in table.items()}
    groups = _groups(roles)
    categories = [name for name, role in roles.items() if role.use == "categories"]
    if not groups and not categories:
        reasons = "".join(f" {name!r}: {role.remark}." for name, role in list(roles.items())[:5])
        raise ValueError(
            f"X has no column to learn from.{reasons} Add columns of numbers or categories, or "
            "turn text into vectors with tf-idf or an embedding model."
        )
    done, alone = dict.fromkeys(roles, "left out"), len(groups) + len(categories) == 1
    parts: list[Part] = []
    for names in groups:
        columns = [roles[name].column for name in names]
        part, muted = _fit_numbers(names, columns, n, freedom, alone)
        parts.append(part)
        done.update(zip(names, _describe(part, muted, alone), strict=True))
    for name in categories:
        weight = _STEP / 2**0.5 if freedom.rescale else 1.0
        parts.append(Categories([name], list(roles[name].categories), weight))
        done[name] = f"used as {len(roles[name].categories)} categories"
    rows, gaps = encode(parts, {name: role.column for name, role in roles.items()}, n)
    report = {
        name: _sentence(done[str(name)], roles[str(name)], gaps.get(str(name), 0)) for name in table
    }
    return Encoded(rows, parts, report)


def _groups(roles: dict[str, Role]) -> list[list[str]]:
    """Each column of vectors, each family such as pixel0 to pixel783, and all other numbers."""
    families: dict[str, list[str]] = {}
    groups = []
    for name, role in roles.items():
        if role.use == "numbers" and role.column.kind == "vector":
            groups.append([name])
        elif role.use == "numbers":
            families.setdefault(re.sub(r"\d+", "0", name), []).append(name)
    rest = [name for names in families.values() if len(names) < _FAMILY for name in names]
    if len(rest) > _WIDE:  # as with genes, some of which are numbered: it is all one matrix
        numbers = {name for names in families.values() for name in names}
        return [*groups, [name for name in roles if name in numbers]]
    groups += [names for names in families.values() if len(names) >= _FAMILY]
    return [*groups, rest] if rest else groups


def _fit_numbers(
    names: list[str], columns: list[Column], n: int, freedom: Freedom, alone: bool
) -> tuple[Numbers, np.ndarray]:
    """A group's encoding, and which of its columns were turned down."""
    sample, fill = _filled_sample(columns, n)
    muted = np.zeros(len(fill), bool)
    if not freedom.rescale:
        return Numbers(names, fill, None), muted
    frame = fit_frame(sample, "euclidean")
    sample = frame.place(sample)
    scale = fit_columns(sample)[0]
    few = len(names) == sample.shape[1] < _FAMILY
    if scale.spread is None and few and not alone:  # they need a scale to stand beside the rest
        scale = common_scale(sample)
    elif not freedom.learn:
        scale = Columns(scale.centre) if scale.spread is None else common_scale(sample)
    elif scale.weights is not None:
        unmuted = 1 if scale.spread is None else common_scale(sample).weights
        muted = scale.weights / unmuted < 0.7
    if scale.spread is not None and len(names) == len(fill):
        scale = scale._replace(weights=scale.weights * _step_limits(sample, scale))
    if scale.spread is None and alone and not freedom.shift:
        return Numbers(names, fill, None), muted
    if scale.spread is None and not alone:  # one factor for all, which keeps their geometry
        variance = scale.apply(sample).var(axis=0, dtype=np.float64).sum() or 1.0
        factor = np.sqrt(_VARIANCE * min(len(fill), _FAMILY) / variance)
        weights = np.ones(len(fill)) if scale.weights is None else scale.weights
        scale = scale._replace(weights=(factor * weights).astype(np.float32))
    return Numbers(names, fill, Repairs(frame, scale)), muted


def _step_limits(sample: np.ndarray, scale: Columns) -> np.ndarray:
    """Factors that bring the levels of a flag or a year as close together as categories are.

    On the common scale they lie so far apart that no edge joins them, and labels cannot cross.
    """
    ordered = np.sort(scale._replace(projection=None).apply(sample), axis=0)
    steps = np.ptp(ordered, axis=0) / np.maximum(1, np.count_nonzero(np.diff(ordered, axis=0), 0))
    return _STEP / np.maximum(steps, np.float32(_STEP))


def _filled_sample(columns: list[Column], n: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows with their gaps filled, and the medians that filled them."""
    dtype = number_type(columns)
    if n <= _ALL_ROWS:
        sample = np.array(read_rows(columns, 0, n, dtype), order="C")
    else:  # slices of an Arrow column are free, and picking single rows would copy it
        starts = np.linspace(0, n - _RUN, _RUNS).astype(int)
        sample = np.concatenate([read_rows(columns, at, at + _RUN, dtype) for at in starts])
    fill: np.ndarray = np.zeros(sample.shape[1], dtype)
    for at, values in enumerate(sample[:: 1 + len(sample) // 2000].T):
        if not np.isfinite(values).any():
            column = columns[at % len(columns)]
            values = column.part(0, n).reshape(n, -1)[:, at % column.width]
        known = values[np.isfinite(values)]
        fill[at] = np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0
    return np.where(np.isfinite(sample), sample, fill), fill


def _describe(part: Numbers, muted: np.ndarray, alone: bool) -> list[str]:
    """What is done to each column of a group."""
    width = len(part.fill)
    scale = part.repairs.columns if part.repairs else Columns(part.fill)
    if scale.spread is not None:
        how = "put on a common scale"
    elif scale.weights is not None and not alone:
        how = f"scaled as one group of {width} numbers"
    else:
        how = "used as it is" if scale.projection is None else "kept in its own units"
    if scale.projection is not None:
        how += f", then reduced with its group to {part.width} principal components"
    if len(part.names) < width:
        return [how + f", with {muted.sum()} entries turned down as noise" * bool(muted.any())]
    return ["turned down, since it looks like noise" if quiet else how for quiet in muted]


def _sentence(done: str, role: Role, gaps: int) -> str:
    if role.use == "nothing":
        return f"{done}: {role.remark}"
    filled = f"{gaps:,} gap{'s' * (gaps > 1)} filled with the median" * bool(gaps)
    return "; ".join(filter(None, [done, role.remark, filled]))
