"""The figures in docs/default.md: `python -m bench.accuracy FOLDER [--graphs FOLDER]`.

FOLDER holds real sets and peers.json, the peers' errors on the same draws of labels.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import graphssl
from bench.sets import keep, load, only, print_table, read_csr

BUDGETS = {"1/class": 1, "5/class": 5, "1%": 0.01, "10%": 0.1}
_FLOOR = 0.005  # added to errors, so that cells near zero do not dominate the ratios


def score(base: graphssl.Result, y: np.ndarray, budget: float) -> np.ndarray:
    """Mean error, and mean recall over classes, on the unlabelled rows."""
    trials = []
    for seed in range(3 if len(y) > 15_000 else 10):
        partial = keep(y, budget, seed)
        right = (graphssl.propagate(base, partial, base.method).labels == y)[partial < 0]
        counts = np.bincount(y[partial < 0])
        recalls = np.bincount(y[partial < 0], right)[counts > 0] / counts[counts > 0]
        trials.append([1 - right.mean(), recalls.mean()])
    return np.mean(trials, axis=0)


def features(folder: Path) -> None:
    table, errors, recalls = [], [], []
    for name, peers in json.loads((folder / "peers.json").read_text()).items():
        X, y = load(folder / f"{name}.npz")
        bases = [graphssl.propagate(X, keep(y, 1, 0), method) for method in ("auto", "poisson")]
        table.append([name])
        for title, budget in BUDGETS.items():
            (error, recall), (_, poisson_recall) = (score(base, y, budget) for base in bases)
            best = min(peers[title], key=peers[title].get)
            ours = f"{100 * error:.1f}" if error <= peers[title][best] else f"*{100 * error:.1f}*"
            table[-1].append(f"{ours} / {100 * peers[title][best]:.1f} {best}")
            errors.append([error, *peers[title].values()])
            recalls.append([recall, poisson_recall])
    print_table(["Set", *BUDGETS], table)
    logs = np.log(np.array(errors) + _FLOOR)
    gaps, single = (
        logs[:, 0] - logs[:, 1:].min(axis=1),
        logs[:, 0].mean() - logs[:, 1:].mean(axis=0).min(),
    )
    summary = [*np.exp([gaps.mean(), single, gaps.max()]), *np.mean(recalls, axis=0)]
    print_table(["hindsight", "single", "worst", "recall", "Poisson's recall"], [summary])


def graphs(folder: Path) -> None:
    table = []
    for path in sorted(folder.glob("*.npz")):
        file = np.load(path)
        y, test = file["y"].astype(int), file["test"]
        graph = graphssl.Graph(read_csr(file, "adj_", (len(y), len(y))))
        table.append([path.stem])
        for X in None, load(path)[0] if "data" in file else None:
            labels = graphssl.propagate(graph, only(y, file["train"]), features=X).labels
            table[-1] += [np.mean(labels[test] == y[test]), int((labels < 0).sum())]
    print_table(["Graph", "Accuracy", "Unknown", "With features", "Unknown"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--graphs", type=Path, help="a folder of citation graphs")
    args = parser.parse_args()
    if args.folder:
        features(args.folder)
    if args.graphs:
        graphs(args.graphs)
