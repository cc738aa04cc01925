"""The figures in docs/trust.md: `python -m bench.trust FOLDER`, on a folder of real sets."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import graphssl
from bench.sets import accuracy, keep, load, only, print_table
from graphssl import Result

Figures = dict[str, float]


def calibration(base: Result, y: np.ndarray, seed: int) -> Figures:
    """The gap between confidence and accuracy over ten equal bins; and overconfidence."""
    figures = {}
    for title, budget in ("gap, 5%", 0.05), ("excess, 1/class", 1), ("excess, 5/class", 5):
        partial = keep(y, budget, seed)
        result = graphssl.propagate(base, partial)
        confidence, right = result.confidence[partial < 0], (result.labels == y)[partial < 0]
        excess = (confidence - right)[np.argsort(confidence)]
        gap = np.mean([abs(part.mean()) for part in np.array_split(excess, 10)])
        figures[title] = gap if budget < 1 else excess.mean()
    return figures


def validation(base: Result, y: np.ndarray, seed: int) -> Figures:
    """The estimate's error, for 5% of rows labelled at random, and equally among the classes."""
    figures, equal = {}, max(3, len(y) // 20 // (y.max() + 1))
    for title, budget in ("estimate, random", 0.05), ("estimate, equal", equal):
        partial = keep(y, budget, seed)
        result = graphssl.propagate(base, partial)
        estimate = graphssl.validate(result).accuracy or np.nan
        figures[title] = abs(estimate - accuracy(result.labels, y, partial))
    return figures


def suspects(base: Result, y: np.ndarray, seed: int) -> Figures:
    """With 10% labelled and 5% of those flipped: the flipped share of as many top suspects."""
    partial, rng = keep(y, 0.1, seed), np.random.default_rng(seed)
    rows = np.flatnonzero(partial >= 0)
    flipped = rng.choice(rows, max(1, len(rows) // 20), replace=False)
    partial[flipped] = (y[flipped] + rng.integers(1, y.max() + 1, len(flipped))) % (y.max() + 1)
    found = graphssl.suspect_labels(base, partial, n=len(flipped)).rows
    return {"suspects": np.isin(found, flipped).mean()}


def active(base: Result, y: np.ndarray, seed: int) -> Figures:
    """From 1 label per class: accuracy after four chosen batches, and twice as many random rows."""
    start, batch = keep(y, 1, seed), max(5, y.max() + 1)
    rows, result = np.flatnonzero(start >= 0), graphssl.propagate(base, start)
    extra = np.random.default_rng(seed).choice(np.flatnonzero(start < 0), 8 * batch, replace=False)
    random = only(y, np.append(rows, extra))
    for _ in range(4):
        rows = np.append(rows, graphssl.next_to_label(result, batch))
        result = graphssl.propagate(result, only(y, rows))
    return {
        "chosen": accuracy(result.labels, y, only(y, rows)),
        "2× random": accuracy(graphssl.propagate(base, random).labels, y, random),
    }


def novelty(base: Result, y: np.ndarray, seed: int) -> Figures:
    """The AUROC with which confidence tells a class whose labels were withheld from the rest."""
    figures, unseen = {}, (3 * seed + 1) % (y.max() + 1)
    for title, budget in ("AUROC, 5%", 0.05), ("AUROC, 10/class", 10):
        partial = np.where(y == unseen, -1, keep(y, budget, seed))
        figures[title] = np.nan
        if y.max() > 1:
            confidence = graphssl.propagate(base, partial).confidence[partial < 0]
            figures[title] = roc_auc_score(y[partial < 0] != unseen, confidence)
    return figures


CHECKS: list[Callable[..., Figures]] = [calibration, validation, suspects, active, novelty]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[check.__name__ for check in CHECKS])
    args = parser.parse_args()
    checks, rows = [check for check in CHECKS if check.__name__ in args.only], []
    for path in sorted(args.folder.glob("*.npz")):
        X, y = load(path)
        base = graphssl.propagate(X, keep(y, 1, 0))
        trials = [
            {title: value for check in checks for title, value in check(base, y, seed).items()}
            for seed in range(2 if len(y) > 15_000 else 8)
        ]
        rows.append([path.stem, *np.mean([list(trial.values()) for trial in trials], axis=0)])
    rows.append(["mean", *np.nanmean([row[1:] for row in rows], axis=0)])
    print_table(["set", *trials[0]], rows)


if __name__ == "__main__":
    main()
