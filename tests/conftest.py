import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import settings
from sklearn.datasets import load_digits

import graphssl

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def path_graph():
    return lambda n: graphssl.Graph(sp.diags_array(np.ones(n - 1), offsets=1, shape=(n, n)))


@pytest.fixture(scope="session")
def blobs():
    """Gaussian clouds of the given sizes, `gap` apart on their own axes."""

    def make(sizes, gap=10.0, width=8, seed=0):
        y = np.repeat(np.arange(len(sizes)), sizes)
        X = np.random.default_rng(seed).standard_normal((len(y), width))
        X[np.arange(len(y)), y] += gap / np.sqrt(2)
        return X, y

    return make
