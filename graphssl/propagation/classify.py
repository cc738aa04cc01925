"""`propagate`: from a few labels to all."""

from typing import Any

import numpy as np

from graphssl.base.errors import check_number
from graphssl.base.labels import AUTO, read_labels
from graphssl.base.threads import thread_limit
from graphssl.propagation.data import Building, Source
from graphssl.propagation.recipe import Recipe, read_priors, read_stopping, report_convergence
from graphssl.propagation.result import Result
from graphssl.shards.build import Resources


def propagate(
    X: Any,
    y: Any,
    method: str = "auto",
    *,
    unlabeled: Any = AUTO,
    features: Any = None,
    priors: Any = None,
    min_confidence: float | None = None,
    keep_labels: bool = True,
    k: int = 10,
    metric: Any = "euclidean",
    gamma: float | None = None,
    exact: bool | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    memory_limit: Any = None,
    work_dir: Any = None,
    client: Any = None,
    **options: Any,
) -> Result:
    """Label every row from the few that have labels.

    Args:
        X: Rows (dense or sparse), a table, a `Graph`, a NetworkX graph or `Neighbors`. Or an
            earlier `Result`, whose graph and solution are then reused for the new y.
        y: A label for each row, with -1, NaN, None or "" where it is missing; a dict from row or
            node to label; or the name of a column or node attribute.
        method: "auto", "harmonic", "iterative", "spreading", "laprls" or "poisson".
        unlabeled: y's missing marker, if it is another or -1 is a class.
        features: The nodes' features, when X is a graph.
        priors: Class shares to match: a list, a dict, "uniform", or "labels" for those of y.
        min_confidence: Rows below this confidence stay unknown.
        keep_labels: If false, given labels come back as the method judges them (soft clamping).
        k, metric, gamma, exact, random_state: As for `knn_graph`.
        tol, max_iter: The solver stops at this residual, or warns after this many steps.
        n_jobs: The most threads to use.
        memory_limit, work_dir, client: For features larger than memory; as for `knn_graph`.
        **options: `alpha` for "spreading", `lam` for "laprls", `tau` for "poisson", `steps`
            and `callback` for "iterative".
    """
    recipe = Recipe(method, read_stopping(tol, max_iter), options, priors)
    least = check_number("min_confidence", min_confidence or 0, 0, 1, closed=True)
    with thread_limit(n_jobs):
        earlier = X if isinstance(X, Result) else None
        building, X = (
            Building(
                k, metric, gamma, exact, random_state, Resources(memory_limit, work_dir, client)
            ),
            earlier._data if earlier else X,
        )
        source = X if isinstance(X, Source) else Source(X, features, building)
        labels = read_labels(source.column(y), source.n, unlabeled, source.names)
        read_priors(priors, labels)
        source.keep_out(labels.rows, labels.classes[labels.given])
        data = source.prepare(learn=method == "auto")
        del source  # and with it the searched rows, before the solver needs the memory
        alike = (
            earlier and earlier.method == method and np.array_equal(earlier.classes, labels.classes)
        )
        answer = recipe.solve(data, labels, earlier.scores if earlier and alike else None)
    report_convergence(answer.solution)
    return Result(data, labels, recipe, answer, keep_labels, least, n_jobs)
