"""The classic methods' time against scikit-learn's: python -m bench.methods_speed SET.npz [PART...]

SET.npz holds dense rows X and classes y. Each part runs on its first 5,000 rows and on many.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC

import graphssl
from bench.sets import keep, load, print_table
from graphssl import methods
from graphssl.base.threads import serial_blas

SMALL = 5000
Rows = Iterator[list[Any]]


def seconds(work: Callable[..., Any], *args: Any, **options: Any) -> float:
    """The best of up to nine runs, as many as fit in half a second."""
    times: list[float] = []
    while len(times) < 9 and sum(times) < 0.5:
        start = time.perf_counter()
        work(*args, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def per_iteration(model: Any, extra: int, *args: Any, **options: Any) -> float:
    """From a short fit and a longer one, so that setting up cancels out."""
    short, long = (
        seconds(model.set_params(max_iter=count, tol=0).fit, *args, **options)
        for count in (1, 1 + extra)
    )
    return (long - short) / (model.n_iter_ - 1)


def em(X: np.ndarray, y: np.ndarray) -> Rows:
    extra = 20 if len(X) <= SMALL else 1
    for ours, theirs in ("shared", "tied"), ("diagonal", "diag"), ("full", "full"):
        peer = GaussianMixture(y.max() + 1, covariance_type=theirs, init_params="random_from_data")
        peer.set_params(random_state=0, reg_covar=1e-3 * float(X[:SMALL].var()))
        model = methods.SemiSupervisedGMM(ours)
        times = per_iteration(model, extra + 1, X, keep(y, 10, 0)), per_iteration(peer, extra, X)
        yield [f"EM iteration, {ours}", "GaussianMixture", *times]


def kmeans(X: np.ndarray, y: np.ndarray) -> Rows:
    count = y.max() + 1
    peer = per_iteration(KMeans(count, init="random", n_init=1, random_state=0), 30, X)
    seeded = per_iteration(methods.SeededKMeans(), 30, X, keep(y, 10, 0))
    yield ["SeededKMeans iteration", "KMeans", seeded, peer]
    pairs = np.random.default_rng(0).integers(len(X), size=(len(X) // 100, 2))
    same = y[pairs[:, 0]] == y[pairs[:, 1]]
    model = methods.ConstrainedKMeans(count, n_init=1)
    constrained = per_iteration(model, 30, X, must_link=pairs[same], cannot_link=pairs[~same])
    yield ["ConstrainedKMeans iteration, a pair to 100 rows", "KMeans", constrained, peer]


def self_training(X: np.ndarray, y: np.ndarray) -> Rows:
    X, partial, base = X / X.std(), keep(y, 10, 0), LogisticRegression()
    with serial_blas():  # logistic regression is faster so, for both
        ours = seconds(methods.SelfTraining(base, max_iter=10).fit, X, partial)
        theirs = seconds(SelfTrainingClassifier(base, threshold=0.65, max_iter=10).fit, X, partial)
    yield ["SelfTraining, at most 10 rounds", "SelfTrainingClassifier", ours, theirs]


def tsvm(X: np.ndarray, y: np.ndarray) -> Rows:
    """On as many made-up documents, of 60 words from two topics of 50,000 Zipfian words."""
    rng, y = np.random.default_rng(0), np.arange(len(X)) % 2
    topics = np.exp(rng.normal(0, 0.5, (2, 50_000))) / np.arange(50, 50_050)
    words = [rng.choice(50_000, (len(y), 60), p=topic / topic.sum()) for topic in topics]
    cells = np.repeat(np.arange(len(y)), 60), np.where(y[:, None], words[1], words[0]).ravel()
    documents = normalize(sp.csr_array((np.ones(60 * len(y)), np.array(cells, np.int32))))
    ours = seconds(methods.TSVM().fit, documents, keep(y, 50, 0))
    theirs = min(seconds(LinearSVC(dual=dual).fit, documents, y) for dual in (True, False))
    yield ["TSVM, sparse", "LinearSVC on all labels, faster solver", ours, theirs]


def laprls(X: np.ndarray, y: np.ndarray) -> Rows:
    model, partial = methods.LapRLS(), keep(y, 10, 0)
    ours = seconds(model.fit, X, partial)
    name = f"LapRLS ({np.mean(model.transduction_ == y):.1%} right)"
    yield [name, "graphssl.propagate", ours, seconds(graphssl.propagate, X, partial)]


PARTS = {em: None, kmeans: None, self_training: 100_000, tsvm: 100_000, laprls: None}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # fits are cut short on purpose
    X, y = load(arguments.set)
    for model in methods.SeededKMeans(), methods.ConstrainedKMeans(), methods.TSVM():
        model.fit(X[:500], keep(y[:500], 3, 0))  # compiles the kernels
    graphssl.propagate(X[:SMALL], keep(y[:SMALL], 3, 0))
    table = []
    for part, large in PARTS.items():
        if not arguments.parts or part.__name__ in arguments.parts:
            for n in SMALL, min(large or len(X), len(X)):
                for name, peer, ours, theirs in part(X[:n], y[:n]):
                    table.append([name, f"{n:,}", ours, peer, theirs, f"{ours / theirs:.2f}"])
    print_table(["Work", "Rows", "Seconds", "Against", "Seconds", "Ratio"], table, 4)
