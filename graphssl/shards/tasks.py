"""The pieces of work. Each is a pure function to a dict of arrays, so it can be stored or redone.

    survey   a batch → its checksum, and a sample from which the plan is made
    scatter  a batch → its rows, placed and sorted into parts
    search   a part  → its rows' neighbours

A part is the rows nearest to some of the plan's centres, plus, as guests, the rows that have one of
those centres among their next nearest. So neighbours across a border still meet in some part.
"""

import warnings
import zlib
from typing import NamedTuple

import numpy as np

from graphssl.auto.columns import Columns
from graphssl.base.components import project
from graphssl.base.errors import RecallWarning
from graphssl.base.features import check_features, take_rows
from graphssl.neighbors.copies import find_copies, fingerprints
from graphssl.neighbors.exact import nearest_in
from graphssl.neighbors.panels import pack
from graphssl.neighbors.search import search as search_in_memory
from graphssl.neighbors.space import Frame, blank_rows

Arrays = dict[str, np.ndarray]
_CENTRES_JOINED = 3


class Plan(NamedTuple):
    k: int
    vital: int
    seed: int
    frame: Frame
    columns: Columns | None
    centres: np.ndarray
    part_of: np.ndarray  # each centre's part
    probes: np.ndarray  # placed rows whose true neighbours are found too, to measure recall
    origin: np.ndarray
    directions: np.ndarray  # with `origin`, the map to the compact embedding

    @property
    def n_parts(self) -> int:
        return int(self.part_of.max()) + 1


def place(batch: np.ndarray, frame: Frame, columns: Columns | None) -> np.ndarray:
    rows = frame.place(batch)
    return rows if columns is None else columns.apply(rows)


def survey(batch: np.ndarray, start: int, sampled: np.ndarray) -> Arrays:
    batch = np.ascontiguousarray(check_features(batch, first_row=start))
    wanted = sampled[(start <= sampled) & (sampled < start + len(batch))]
    checksum = np.array([len(batch), zlib.crc32(batch.data)])
    return {"checksum": checksum, "sample": batch[wanted - start]}


def scatter(batch: np.ndarray, start: int, plan: Plan) -> Arrays:
    rows = place(np.asarray(batch), plan.frame, plan.columns)
    out = {"embedding": project(rows, plan.origin, plan.directions, np.float16)}
    copies = find_copies(rows, blank_rows(rows, plan.frame))
    ids = start + copies.originals
    out["original"] = np.append(ids, np.int32(-1))[copies.group]
    rows = rows if copies.trivial else take_rows(rows, copies.originals)
    near, out["squares"] = nearest_in(pack(rows), plan.probes, plan.vital + 1)
    out["prints"] = np.append(fingerprints(rows), np.uint64(0))[near]
    joined = min(_CENTRES_JOINED, len(plan.centres))
    parts = plan.part_of[nearest_in(pack(plan.centres), rows, joined)[0]]
    for part in range(plan.n_parts):
        members = np.flatnonzero((parts == part).any(axis=1))
        out[f"rows {part}"], out[f"ids {part}"] = rows[members], ids[members]
        out[f"home {part}"] = parts[members, 0] == part
    return out


def keys_of(part: int) -> list[str]:
    """What `search` needs from each scattered batch."""
    return [f"rows {part}", f"ids {part}", f"home {part}"]


def search(pieces: list[list[np.ndarray]], plan: Plan) -> Arrays:
    rows, ids, home = (np.concatenate(column) for column in zip(*pieces, strict=True))
    del pieces
    if len(rows) == 0:
        return {}
    with warnings.catch_warnings(action="ignore", category=RecallWarning):  # judged over all parts
        found = search_in_memory(rows, plan.k, random_state=plan.seed, vital=plan.vital)
    distinct = ids[found.copies.originals]
    order = np.arange(len(distinct)) if found.order is None else found.order
    return {
        "ids": distinct,
        "near": distinct[found.near],
        "squares": found.squares * np.float32(found.frame.unit**2),
        "order": distinct[order[home[found.copies.originals[order]]]],
        "copies": np.array([ids, distinct[found.copies.group]])[
            :, ids != distinct[found.copies.group]
        ],
    }
