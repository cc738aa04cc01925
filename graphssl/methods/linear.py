"""A linear model of several outputs under any smooth loss, fitted by L-BFGS."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize

from graphssl.base.features import Matrix
from graphssl.base.threads import serial_blas

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # outputs to a value and its gradient


class Step(NamedTuple):
    n_iter: int
    converged: bool
    objective: float


class LinearModel:
    """Outputs XW + b. Each `minimise` goes on from where the last one ended."""

    def __init__(self, X: Matrix, n_outputs: int) -> None:
        self.X = X.astype(np.float64, copy=False)
        self.centre = np.asarray(self.X.mean(axis=0))
        squares = self.X.data if sp.issparse(X) else self.X.ravel()
        spread = squares @ squares / X.shape[0] - self.centre @ self.centre
        # The intercept multiplies a column of this size, which puts it on the weights' footing.
        self.unit = np.sqrt(max(spread, 0) / min(X.shape[1], 100)) or 1.0
        self.parameters = np.zeros((X.shape[1] + 1, n_outputs))

    @property
    def weights(self) -> np.ndarray:
        return self.parameters[:-1]

    @property
    def intercept(self) -> np.ndarray:
        return self.unit * self.parameters[-1] - self.centre @ self.weights

    def outputs(self) -> np.ndarray:
        return self.X @ self.weights + self.intercept

    def minimise(
        self, loss: Loss, ridge: float, max_iter: int, tol: float, rows: np.ndarray | None = None
    ) -> Step:
        """Minimise loss(outputs of `rows`) + ridge × ‖W‖² / 2, to a relative change of `tol`."""
        X = self.X if rows is None else self.X[rows]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            self.parameters = flat.reshape(self.parameters.shape)
            value, slopes = loss(X @ self.weights + self.intercept)
            total = slopes.sum(axis=0)
            gradient = X.T @ slopes - np.outer(self.centre, total) + ridge * self.weights
            value += ridge * np.vdot(self.weights, self.weights) / 2
            return value, np.vstack([gradient, self.unit * total]).ravel()

        options = {"maxiter": max_iter, "ftol": tol, "gtol": 0, "maxcor": 6, "maxls": 50}
        with serial_blas(sp.issparse(X) or X.size < 1 << 22):  # threads cost more than they save
            found = minimize(
                objective, self.parameters.ravel(), jac=True, method="L-BFGS-B", options=options
            )
        self.parameters = found.x.reshape(self.parameters.shape)
        return Step(found.nit, found.status != 1, found.fun)
