"""Clusters of 1, 2 and 4 processes, and pynndescent: `python -m bench.workers SET.npz`."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pynndescent.out_of_core import build_knn_graph

import graphssl
from bench.sets import accuracy, load, print_table
from bench.timing import timed
from graphssl.base.progress import timed_stages
from graphssl.bench.cluster import lazy_array, local_client
from graphssl.bench.datasets import few_labels
from graphssl.bench.pipelines import K, sampled_recall


def bytes_sent(dask_worker: Any) -> int:
    return dask_worker.transfer_outgoing_bytes_total


def peak_memory() -> int:
    """On Linux. getrusage would report the parent's peak, which a child inherits."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def peer(X: Any, spill: int) -> np.ndarray:
    return build_knn_graph(
        X, K + 1, memory_budget_rows=max(10_000, len(X) // 4), spill=spill, random_state=0
    )[0].compute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument(
        "--peer", type=int, metavar="SPILL", help="run pynndescent, with this spill"
    )
    args = parser.parse_args()
    (X, y), rows = load(args.file), []
    partial = few_labels(y, 10)
    with tempfile.TemporaryDirectory() as folder:
        whole, small = Path(folder, "X.npy"), Path(folder, "small.npy")
        np.save(whole, X)
        np.save(small, X[:80_000])
        for count in args.workers:
            with local_client(count) as client:
                graphssl.propagate(lazy_array(small), few_labels(y[:80_000], 10))
                before = sum(client.run(bytes_sent).values())
                with timed_stages() as stages:
                    seconds, result = timed(graphssl.propagate, lazy_array(whole), partial)
                moved = sum(client.run(bytes_sent).values()) - before
                memory = max(client.run(peak_memory).values())
                figures = result.graph.recall, accuracy(result.labels, y, partial)
                rows.append(
                    [count, stages["neighbours"], seconds, moved / 1e9, memory / 1e9, *figures]
                )
                print(rows[-1], flush=True)
                if args.peer:
                    peer(lazy_array(small, 10_000)[:30_000], args.peer)
                    seconds, lists = timed(peer, lazy_array(whole), args.peer)
                    recall = sampled_recall(X, lists)
                    print(f"pynndescent, {count} workers: {seconds:.1f} s, recall {recall:.3f}")
    print_table(
        ["Workers", "Search s", "Total s", "GB moved", "Worker GB", "Recall", "Accuracy"], rows
    )


if __name__ == "__main__":
    main()
