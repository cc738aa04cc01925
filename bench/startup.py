"""A 2,000-row script from a cold and a warm cache, and small calls: `python -m bench.startup`."""

import os
import subprocess
import sys
import tempfile

import graphssl
from bench.timing import timed
from graphssl.bench.datasets import embeddings, few_labels, warped_digits

SCRIPT = """
import numpy as np, graphssl
X = np.random.default_rng(0).standard_normal((2000, 32))
graphssl.propagate(X, np.where(np.arange(2000) < 40, X[:, 0] > 0, -1)).labels
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for title in "first run", "later run", "later run":
            seconds = timed(
                lambda: subprocess.run([sys.executable, "-c", SCRIPT], env=env, check=True)
            )[0]
            print(f"{title}: {seconds:.2f} s")
    for make in warped_digits, embeddings:
        for n in 1000, 20_000:
            X, y = make(n)
            seconds = min(timed(graphssl.propagate, X, few_labels(y, 5))[0] for _ in range(3))
            print(f"{n:,} × {X.shape[1]}: {seconds:.3f} s")


if __name__ == "__main__":
    main()
