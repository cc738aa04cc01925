import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.preprocessing import scale


def keep_few(y, count=3, seed=0):
    rng, partial = np.random.default_rng(seed), np.full(len(y), -1)
    for code in np.unique(y):
        partial[rng.choice(np.flatnonzero(y == code), count, replace=False)] = code
    return partial


@pytest.fixture
def few():
    return keep_few


@pytest.fixture
def blobs():
    """Three overlapping classes: X, y, and y with three labels of each."""
    X, y = make_blobs(240, 6, centers=3, cluster_std=4, random_state=1)
    return scale(X), y, keep_few(y)


@pytest.fixture
def moons():
    X, y = make_moons(300, noise=0.07, random_state=0)
    return scale(X), y, keep_few(y)
