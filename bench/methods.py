"""Each classic method against its labels-only counterpart: python -m bench.methods DATA"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.preprocessing import scale

import graphssl
from bench.sets import accuracy, keep, load, only, print_table
from graphssl import methods
from graphssl.base.threads import serial_blas

DRAWS = 3
LOGISTIC = LogisticRegression(max_iter=1000)
NEAREST = KNeighborsClassifier(1)
Task = tuple[str, Any, np.ndarray, list[np.ndarray]]


def drawn(name: str, X: Any, y: np.ndarray, count: int) -> Task:
    return f"{name}, {count} a class", X, y, [keep(y, count, seed) for seed in range(DRAWS)]


def official(path: Path, count: int) -> Task:
    X, y = load(path)
    splits = [only(y, rows) for rows in np.load(path)[f"labeled{count}"]]
    return f"{path.stem}, {count} official", X, y, splits


def trials(data: Path) -> Iterator[tuple[Any, Any, Task]]:
    """A method, its counterpart (None for the same model without unlabelled rows), and a task."""
    features = data / "features"
    X, y = load(features / "optdigits.npz")
    digits = drawn("optdigits", X / X.std(), y, 3)
    g241c = official(data / "other/sslbook_g241c.npz", 100)
    usps = official(features / "sslbook_usps.npz", 100)
    text = official(features / "sslbook_text.npz", 10)
    r8 = load(features / "r8.npz")
    X, y = load(features / "letter.npz")
    letter = drawn("letter (first 5,000)", scale(X[:5000]), y[:5000], 3)
    mfeat = np.load(data / "other/mfeat.npz")

    def two_views(first: str, second: str) -> tuple[Any, Any, Task]:
        views = [PCA(0.99).fit_transform(scale(mfeat[f"X_{v}"] * 1.0)) for v in (first, second)]
        width = views[0].shape[1]
        task = drawn(f"mfeat {first} + {second}", np.hstack(views), mfeat["y"].astype(int), 3)
        return methods.CoTraining((slice(width), slice(width, None))), None, task

    for task in g241c, digits, letter:
        yield methods.SemiSupervisedGMM(), None, task
    for count in 3, 25:
        yield methods.SemiSupervisedNB(), MultinomialNB(alpha=0.01), drawn("r8", *r8, count)
    for task in digits, letter:
        yield methods.SelfTraining(), LOGISTIC, task
    for task in digits, g241c, letter:
        yield methods.EntropyRegularizedLogistic(), LOGISTIC, task
    for task in text, digits, usps:
        yield methods.TSVM(), None, task
    for task in digits, g241c:
        yield methods.LapRLS(), None, task
    yield two_views("fou", "kar")
    yield two_views("fac", "pix")
    for task in digits, g241c:
        yield methods.ClusterThenLabel(), NEAREST, task
    for task in g241c, digits, letter:
        yield methods.SeededKMeans(), NearestCentroid(), task


def compare(model: Any, counterpart: Any, task: Task) -> list[Any]:
    name, X, y, splits = task
    graph, scores = graphssl.knn_graph(X), []
    builds_its_own = isinstance(model, methods.LapRLS | methods.ClusterThenLabel)
    for partial in splits:
        alone = clone(model if counterpart is None else counterpart)
        if isinstance(alone, methods.LapRLS):
            alone.set_params(lam=0)
        fits = [alone.fit(X[partial >= 0], y[partial >= 0]), clone(model).fit(X, partial, graph)]
        fits.insert(1, fits[1] if builds_its_own else clone(model).fit(X, partial))
        scores.append([100 * accuracy(fit.predict(X), y, partial) for fit in fits])
    return [type(model).__name__, name, *np.mean(scores, axis=0).tolist()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds features/ and other/")
    warnings.simplefilter("ignore", UserWarning)  # the table shows where unlabelled rows hurt
    rows = []
    with serial_blas():  # on small fits, threads cost more than they save
        for trial in trials(parser.parse_args().data):
            rows.append(compare(*trial))
            print(*rows[-1], file=sys.stderr)
    print_table(["Method", "Set and labels", "Labels only", "Method", "With a graph"], rows, 1)
