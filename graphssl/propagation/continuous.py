"""`regress` and `rank`: numbers instead of classes."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphssl.base.errors import check_choice
from graphssl.base.labels import is_null
from graphssl.base.progress import stage
from graphssl.base.rows import aligned, library_of, rows_of
from graphssl.base.threads import thread_limit
from graphssl.graph.graph import Graph
from graphssl.propagation.data import Building, Prepared, Source
from graphssl.propagation.recipe import SOLVERS, check_options, read_stopping, report_convergence
from graphssl.solvers.linear import Solution, Stopping, Targets
from graphssl.solvers.spreading import diffuse
from graphssl.tables.table import Table


@dataclass(frozen=True)
class Regression:
    """`values` has the given values' shape and kind, with NaN where no known value reaches."""

    values: Any
    reached: np.ndarray = field(repr=False)
    graph: Graph
    converged: bool
    n_iter: int
    residual: float
    columns: dict[Any, str] = field(default_factory=dict, repr=False)  # as for `Result`


@dataclass(frozen=True)
class Ranking:
    """`scores` sum to 1. `order` lists the reached rows other than the seeds, closest first."""

    scores: np.ndarray
    order: np.ndarray
    reached: np.ndarray = field(repr=False)
    graph: Graph
    converged: bool
    n_iter: int
    residual: float


def regress(
    X: Any,
    values: Any,
    method: str = "auto",
    *,
    k: int = 10,
    metric: Any = "euclidean",
    gamma: float | None = None,
    exact: bool | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Regression:
    """Fill in unknown numbers, marked NaN, in one column or many.

    `method` is "harmonic", "iterative", "laprls" (which also smooths the known values) or "auto":
    the harmonic function, after mending X's columns. The rest is as for `propagate`.
    """
    with thread_limit(n_jobs):
        source = Source(X, None, Building(k, metric, gamma, exact, random_state))
        return fit_regression(source, values, method, read_stopping(tol, max_iter), options)[0]


def fit_regression(
    source: Source, values: Any, method: str, stop: Stopping, options: dict[str, Any]
) -> tuple[Regression, Prepared]:
    check_choice("method", method, ("auto", "harmonic", "iterative", "laprls"))
    check_options(method, options)
    values = source.column(values)
    numbers = read_numbers(values, source.n, source.names)
    table = numbers.reshape(source.n, -1)
    for target in table.T if isinstance(source.data, Table) else ():
        source.keep_out(np.flatnonzero(~np.isnan(target)), target[~np.isnan(target)])
    data = source.prepare(learn=method == "auto", linear=False)
    layout = data.graph.layout
    filled, solves, patterns = np.full(table.shape, np.nan), [], {}  # type: ignore[var-annotated]
    for column, gaps in enumerate(np.isnan(table).T):
        patterns.setdefault(np.packbits(gaps).tobytes(), []).append(column)
    with stage("solve"):
        for columns in patterns.values():  # columns known on the same rows share a solve
            rows = np.flatnonzero(~np.isnan(table[:, columns[0]]))
            known = table[np.ix_(rows, columns)]
            centre, spread = (
                known.mean(axis=0),
                np.where(np.ptp(known, axis=0) > 0, np.ptp(known, axis=0), 1),
            )
            targets = Targets.of_numbers(rows, (known - centre) / spread)
            solution = SOLVERS.get(method, SOLVERS["harmonic"])(layout, targets, stop, **options)
            reached = layout.reached_from(rows)[:, None]
            filled[:, columns] = np.where(reached, solution.scores * spread + centre, np.nan)
            if method != "laprls":
                filled[np.ix_(rows, columns)] = known
            solves.append(solution.without_scores())
    ending = Solution.of_stages(filled, solves)
    report_convergence(ending)
    result, reached = (
        _like(values, filled.reshape(numbers.shape), source.names),
        ~np.isnan(filled).any(axis=1),
    )
    return Regression(
        result, reached, data.graph, ending.converged, ending.n_iter, ending.residual, data.columns
    ), data


def rank(
    X: Any,
    seeds: Any,
    alpha: float = 0.85,
    *,
    k: int = 10,
    metric: Any = "euclidean",
    gamma: float | None = None,
    exact: bool | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Ranking:
    """Score every row by its closeness to known positives: personalised PageRank.

        p = (1 − α) s + α W D⁻¹ p,  s uniform on the seeds

    Args:
        seeds: Row numbers, node names or a boolean mask.
        alpha: The chance that the walk goes on; nearer 1 looks further.
    """
    stop = read_stopping(tol, max_iter)
    with thread_limit(n_jobs):
        source = Source(X, None, Building(k, metric, gamma, exact, random_state))
        rows = _read_seeds(source.column(seeds), source)
        graph = source.prepare(learn=True, linear=False).graph
        restart = Targets.of_numbers(rows, np.full((len(rows), 1), 1 / len(rows)))
        with stage("solve"):
            solution = diffuse(graph.layout, restart, stop, None, alpha, power=1)
    report_convergence(solution)
    scores, reached = np.maximum(solution.scores[:, 0], 0), graph.layout.reached_from(rows)
    scores /= scores.sum()  # a walk with nowhere to go starts again
    order = np.argsort(-scores, kind="stable")
    order = order[reached[order] & ~np.isin(order, rows)]
    return Ranking(
        scores, order, reached, graph, solution.converged, solution.n_iter, solution.residual
    )


def _read_seeds(seeds: Any, source: Source) -> np.ndarray:
    if isinstance(seeds, dict) or str(getattr(seeds, "dtype", "")).lower().startswith("bool"):
        seeds = aligned(seeds, source.n, source.names, "seeds", False).astype(bool)
    names = source.data.names if isinstance(source.data, Graph) else None
    rows = rows_of(seeds, names, source.n)
    if len(rows) == source.n > 2 and rows.max() <= 1:
        raise ValueError("seeds looks like a 0/1 mask, not row numbers. Pass seeds.astype(bool).")
    if len(rows) == 0:
        raise ValueError("seeds is empty. Name at least one known positive.")
    return np.unique(rows)


def read_numbers(values: Any, n: int, names: Any) -> np.ndarray:
    """Targets for n rows as float64, with NaN where unknown."""
    numbers = aligned(values, n, names, "values")
    try:
        if numbers.dtype == object:
            numbers = np.array([np.nan if is_null(v) else v for v in numbers.flat]).reshape(
                numbers.shape
            )
        numbers = numbers.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError(
            "values must be numbers, with NaN where unknown. For classes, use propagate."
        ) from None
    if numbers.ndim > 2 or numbers.size == 0 or np.isinf(numbers).any():
        raise ValueError(
            "values must be one column or a table of finite numbers, with NaN where unknown."
        )
    if (empty := np.isnan(numbers.reshape(n, -1)).all(axis=0)).any():
        raise ValueError(
            f"Column {empty.argmax()} of values has no known value. Give at least one."
        )
    if (
        numbers.ndim == 1
        and not np.isnan(numbers).any()
        and np.mean(numbers == -1) > 0.5
        and len(np.unique(numbers)) > 3
    ):
        raise ValueError("Most values are -1 and none is NaN. Mark unknown values with NaN.")
    return numbers


def _like(given: Any, numbers: np.ndarray, names: Any) -> Any:
    if isinstance(given, dict):
        return dict(
            zip(range(len(numbers)) if names is None else names, numbers.tolist(), strict=True)
        )
    if library_of(given) == "polars":
        polars = sys.modules["polars"]
        if numbers.ndim == 1:
            return polars.Series(given.name, numbers, nan_to_null=True)
        return polars.DataFrame(numbers, given.columns, orient="row", nan_to_null=True)
    if library_of(given) != "pandas" or not hasattr(given, "index"):
        return numbers
    labelling = {"name": given.name} if numbers.ndim == 1 else {"columns": given.columns}
    return type(given)(numbers, index=given.index if names is None else names, **labelling)
