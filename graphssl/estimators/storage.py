"""The parts of a fitted estimator as plain numbers, and back. docs/storage.md defines them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.auto.columns import Columns
from graphssl.base.archive import Record, require, tagged
from graphssl.base.features import check_sparse
from graphssl.estimators.memory import Memory
from graphssl.neighbors.index import Index
from graphssl.neighbors.space import Frame
from graphssl.tables.encoding import Categories, Numbers, Part
from graphssl.tables.repairs import Repairs


def describe_memory(memory: Memory) -> dict[str, Any]:
    index, points = memory.index, memory.index.points
    if index.dense:
        rows = {"points": points, "cell_sizes": index.cell_sizes, "n_probes": index.n_probes}
    else:
        rows = {
            "offsets": points.indptr.astype(np.int64),
            "columns": points.indices.astype(np.int64),
            "values": points.data,
        }
    numbers = {"k": memory.k, "gamma": tagged(memory.gamma), "reach": memory.reach}
    about = {"metric": tagged(index.metric), "answers": memory.answers}
    return _describe_frame(memory.frame) | rows | numbers | about


def restore_memory(record: Record, width: int) -> Memory:
    answers = record.array("answers", "f4 f8", None, None, gaps=True)
    n, metric, k = len(answers), record.get("metric", str), record.get("k", int)
    require(n > 0 and width > 0 and k > 0, "it holds no rows")
    if record.has("points"):
        sizes, n_probes = record.optional_array("cell_sizes", "i4", None), 0
        if sizes is not None:
            n_probes = record.get("n_probes", int)
            fits = sizes.sum(dtype=np.int64) == n and sizes.min() > 0 and 0 < n_probes < 2**16
            require(fits, "the cells do not fit the rows")
        index = Index(record.array("points", "f4", n, width), metric, sizes, n_probes)
    else:
        values = record.array("values", "f4", None)
        places = record.array("columns", "i8", len(values)), record.array("offsets", "i8", n + 1)
        index = Index(check_sparse(sp.csr_array((values, *places), (n, width)), "rows"), metric)
    frame = _restore_frame(record, width)._replace(metric=metric, dense=index.dense)
    gamma = record.number("gamma") if record.has("gamma") else None
    return Memory(frame, index, answers, k, gamma, record.number("reach", 1e-12))


def describe_repairs(repairs: Repairs | None) -> dict[str, Any] | None:
    if repairs is None:
        return None
    columns = repairs.columns
    # A constant column's spread is infinite, which the format writes as 0.
    spread = None if columns.spread is None else np.nan_to_num(columns.spread, posinf=0)
    return _describe_frame(repairs.frame) | {
        "centre": columns.centre,
        "spread": spread,
        "weights": columns.weights,
        "projection": columns.projection,
    }


def restore_repairs(owner: Record, width: int) -> Repairs | None:
    if not owner.has("repairs"):
        return None
    record = owner.record("repairs")
    spread = record.optional_array("spread", "f4 f8", width)
    require(spread is None or record.has("weights"), "'weights' is missing")
    columns = Columns(
        centre=record.array("centre", "f4 f8", width),
        spread=None if spread is None else np.where(spread > 0, spread, np.inf),
        weights=record.optional_array("weights", "f4 f8", width),
        projection=record.optional_array("projection", "f4 f8", width, None),
    )
    return Repairs(_restore_frame(record, width), columns)


def describe_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Categories):
        return {"names": part.names, "categories": part.categories, "weight": part.weight}
    return {"names": part.names, "fill": part.fill, "repairs": describe_repairs(part.repairs)}


def restore_part(record: Record) -> Part:
    names = record.texts("names")
    if record.has("categories"):
        require(len(names) == 1, "categories belong to one column")
        return Categories(names, record.texts("categories"), record.number("weight"))
    fill = record.array("fill", "f4 f8", None)
    require(len(fill) > 0 and len(names) in (1, len(fill)), "'fill' has the wrong shape")
    return Numbers(names, fill, restore_repairs(record, len(fill)))


def _describe_frame(frame: Frame) -> dict[str, Any]:
    return {"origin": frame.origin, "unit": float(frame.unit)}


def _restore_frame(record: Record, width: int) -> Frame:
    origin = record.optional_array("origin", "f8", width)
    return Frame("euclidean", origin, record.number("unit", 1e-308), True)
