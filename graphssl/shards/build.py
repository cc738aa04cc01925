"""Survey, plan, run the tasks, and merge the parts' lists into one search."""

import os
import tempfile
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.base.components import sample_rows
from graphssl.base.errors import check_count
from graphssl.base.features import MAX_ROWS
from graphssl.base.jit import kernel
from graphssl.base.progress import stage
from graphssl.base.threads import in_pieces
from graphssl.neighbors.copies import Copies
from graphssl.neighbors.exact import insert_in_order
from graphssl.neighbors.search import Search, report_recall
from graphssl.neighbors.trial import measure_recall
from graphssl.shards.cluster import Cluster, current_client
from graphssl.shards.local import Folder
from graphssl.shards.planning import check_graph_fits, make_plan, read_bytes, sample_size
from graphssl.shards.sources import Shards, must_be_sharded
from graphssl.shards.tasks import Plan


@dataclass(frozen=True)
class Resources:
    """Where a build runs, and in how much memory."""

    memory_limit: Any = None
    work_dir: str | os.PathLike[str] | None = None
    client: Any = None

    def apply_to(self, X: Any) -> bool:
        return must_be_sharded(X) or any(value is not None for value in vars(self).values())


def search_shards(
    shards: Shards,
    k: int,
    metric: Any,
    exact: bool | None,
    random_state: Any,
    resources: Resources,
    mend: bool = False,
) -> tuple[Search, np.ndarray, list[str]]:
    """2k neighbours of each row, a compact embedding of all rows, and the repairs made in words."""
    import psutil

    (n, width), seed = shards.shape, int(np.random.default_rng(random_state).integers(2**31))
    if not 2 <= n <= MAX_ROWS:
        raise ValueError(f"X has {n:,} rows; it must have from 2 to {MAX_ROWS:,}.")
    if exact:
        raise ValueError("Search out of memory is approximate. Drop exact=True, or load X.")
    given = resources.memory_limit
    limit = psutil.virtual_memory().available if given is None else read_bytes(given)
    check_graph_fits(n, check_count("k", k), limit)
    with stage("neighbours"), ExitStack() as stack:
        runner = _runner_for(shards, resources, limit, stack)
        sampled = sample_rows(n, sample_size(n, width))
        surveys = runner.survey(sampled)
        checksum = zlib.crc32(np.array([survey["checksum"] for survey in surveys]).tobytes())
        runner.claim({"data": [n, width, checksum], "options": [k, str(metric), mend, seed]})
        sample = np.concatenate([survey["sample"] for survey in surveys])
        plan, notes, probes = make_plan(sample, n, 2 * k, k, metric, mend, runner.limit, seed)
        del surveys, sample
        batches, parts = runner.run(plan)
        embedding, original, truth = _read_batches(batches, n, plan)
        near, squares, order = _merge_parts(parts, original, plan.k)
        copies = _drop_copies(original, near, squares)
        near, squares = (
            lists[: len(copies.originals), : max(0, len(copies.originals) - 1)]
            for lists in (near, squares)
        )
        found = squares[copies.group[sampled[probes]]]
        # Lists hold distances between integer codes, which are off by up to a part in a thousand.
        recall = (
            measure_recall(found, truth[:, 1 : found.shape[1] + 1] * 1.002) if near.size else 1.0
        )
    report_recall(recall)
    points = embedding if copies.trivial else _on_disk(embedding, copies.originals)
    search = Search(near, squares, recall, copies.group[order], copies, plan.frame, points)
    return search, embedding, notes


def _runner_for(
    shards: Shards, resources: Resources, limit: float, stack: ExitStack
) -> Folder | Cluster:
    client = resources.client
    if client is not None and (shards.array is None or resources.work_dir is not None):
        raise ValueError(
            "client= takes X as a Dask array, and no work_dir: Dask redoes lost work itself."
        )
    if (
        shards.array is not None
        and resources.work_dir is None
        and (client := client or current_client())
    ):
        return Cluster(shards, client)
    folder = resources.work_dir or stack.enter_context(
        tempfile.TemporaryDirectory(prefix="graphssl-")
    )
    return Folder(shards, Path(folder), limit)


def _file_backed(shape: tuple[int, int]) -> np.ndarray:
    """An array that the system may page out. Its file has no name, and goes when it does."""
    with tempfile.TemporaryFile() as file:
        file.write(b"\0")
        for start in range(0, 2 * shape[0] * shape[1], 1 << 24):  # a full disk fails here, cleanly
            file.write(bytes(min(1 << 24, 2 * shape[0] * shape[1] - start)))
        file.flush()
        return np.asarray(np.memmap(file, np.float16, "r+", shape=shape))


def _on_disk(embedding: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return embedding.take(
        rows, axis=0, out=_file_backed((len(rows), embedding.shape[1])), mode="clip"
    )


def _read_batches(
    batches: Iterable[Any], n: int, plan: Plan
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The embedding, each row's first copy in its batch, and the probes' true squared distances."""
    embedding, original = _file_backed((n, plan.directions.shape[1])), np.empty(n, np.int32)
    start, squares, prints = 0, [], []
    for batch in batches:
        firsts = batch["original"]
        rows, start = slice(start, start + len(firsts)), start + len(firsts)
        embedding[rows], original[rows] = batch["embedding"], firsts
        squares.append(batch["squares"])
        prints.append(batch["prints"])
    truth = np.full((len(plan.probes), plan.vital + 1), np.inf, np.float32)
    for best, found, names in zip(truth, np.hstack(squares), np.hstack(prints), strict=True):
        distinct = np.sort(found[np.unique(names, return_index=True)[1]])[: len(best)]
        best[: len(distinct)] = distinct
    return embedding, original, truth


def _merge_parts(
    parts: Iterable[Any], original: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's best k over the parts that it was in, and an order. Updates `original`."""
    near = np.full((len(original), k), -1, np.int32)
    squares, orders = np.full(near.shape, np.inf, np.float32), [np.empty(0, np.int32)]
    for part in filter(len, parts):
        ids, lists = (
            part["ids"],
            (np.require(part[key], requirements=["C", "W"]) for key in ("near", "squares")),
        )
        in_pieces(_merge, len(ids), 1 << 14, ids.copy(), *lists, near, squares)
        original[part["copies"][0]] = part["copies"][1]
        orders.append(part["order"])
    return near, squares, np.concatenate(orders)


def _drop_copies(original: np.ndarray, near: np.ndarray, squares: np.ndarray) -> Copies:
    """Move the distinct rows' lists to the front, renumbered."""
    originals = np.flatnonzero(original == np.arange(len(original))).astype(np.int32)
    number = np.full(len(original) + 1, -1, np.int32)
    number[originals] = np.arange(len(originals))
    copies = Copies(originals, number[np.append(original, -1)[original]])
    for start in range(0, 0 if copies.trivial else len(originals), 1 << 16):
        rows = originals[start : start + (1 << 16)]
        near[start : start + len(rows)] = number[near[rows]]
        squares[start : start + len(rows)] = squares[rows]
    return copies


@kernel
def _merge(
    start: int,
    stop: int,
    ids: np.ndarray,
    new_near: np.ndarray,
    new_squares: np.ndarray,
    near: np.ndarray,
    squares: np.ndarray,
) -> None:
    last = near.shape[1] - 1
    for at in range(start, stop):
        row = ids[at]
        for place in range(new_near.shape[1]):
            other, square, known = new_near[at, place], new_squares[at, place], False
            for theirs in range(last + 1):
                known |= near[row, theirs] == other
            if not known:
                insert_in_order(near, squares, row, other, square)
