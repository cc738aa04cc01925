"""`ConstrainedKMeans`: k-means under must-links and cannot-links (Wagstaff et al., 2001).

The original assigns rows greedily and fails at a dead end. Here a search first finds clusters
that meet every constraint, and each iteration then makes only moves that keep them met.
"""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from graphssl.base.errors import check_count
from graphssl.base.threads import serial_blas
from graphssl.methods.colouring import improve
from graphssl.methods.constraints import Constraints
from graphssl.methods.lloyd import KMeansBase, Space


class ConstrainedKMeans(ClusterMixin, KMeansBase):
    """k-means whose result keeps must-linked rows together and cannot-linked rows apart.

    Args:
        n_init: Runs from this many k-means++ starts, and keeps the tightest.
        max_backtracks: Bounds the search in each tangle of cannot-links. With two clusters the
            search is exact and needs no bound.
        max_iter, tol: As in scikit-learn's `KMeans`.

    Attributes:
        labels_, cluster_centers_, inertia_: As in `KMeans`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int = 3,
        max_backtracks: int = 100_000,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.max_backtracks = max_backtracks
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, must_link: Any = None, cannot_link: Any = None) -> Self:
        """Cluster X under constraints, which are pairs of row numbers. y is ignored.

        Raises:
            ImpossibleConstraintsError: No clustering meets them.
            SearchLimitError: None was found within `max_backtracks`.
        """
        if y is not None and np.shape(y)[1:] == (2,):
            raise ValueError("y is ignored. Pass pairs by name, as must_link= or cannot_link=.")
        stopping, count = self._stopping(), check_count("n_clusters", self.n_clusters)
        n_init = check_count("n_init", self.n_init)
        max_backtracks = check_count("max_backtracks", self.max_backtracks, least=0)
        X = self._read_features(X, fitting=True)
        if count > X.shape[0]:
            raise ValueError(f"n_clusters={count} is more than n_samples={X.shape[0]}. Lower it.")
        links = Constraints(must_link, cannot_link, X.shape[0])
        space, rng = Space(X), check_random_state(self.random_state)
        members = sp.csr_array(
            (np.ones(len(links.rows)), (links.group_of, np.arange(len(links.rows)))),
            shape=(links.n_groups, len(links.rows)),
        )
        sums, sizes = members @ space.rows[links.rows], members.sum(axis=1)

        def costs(centres: np.ndarray) -> np.ndarray:
            """Each group's squared distances to each centre, less a constant for the group."""
            with serial_blas():  # idle BLAS threads would spin against ours
                return np.outer(sizes, row_norms(centres, squared=True)) - sums @ (2 * centres.T)

        def amend(clusters: np.ndarray, centres: np.ndarray) -> None:
            improve(links.apart, costs(centres), homes)
            clusters[links.rows] = homes[links.group_of]

        starts = [space.spread_out(np.empty((0, X.shape[1])), count, rng) for _ in range(n_init)]
        homes = links.first_clusters(costs(starts[0]), max_backtracks)
        runs = (space.lloyd(centres, amend, *stopping) for centres in starts)
        self._keep(space, min(runs, key=space.inertia))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre to each row. Constraints apply only to the fitted rows."""
        return self._nearest_cluster(X)
