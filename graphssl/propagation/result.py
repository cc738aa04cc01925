"""What `propagate` returns."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from graphssl.base.errors import check_count
from graphssl.base.labels import Labels
from graphssl.base.progress import stage
from graphssl.base.rows import rows_of
from graphssl.base.threads import thread_limit
from graphssl.graph.export import choose_nodes, to_networkx
from graphssl.propagation.calibration import Calibration, calibrate
from graphssl.propagation.data import Prepared
from graphssl.propagation.influence import Explanation, influence_on
from graphssl.propagation.recipe import Answer, Recipe
from graphssl.tables.output import label_table

if TYPE_CHECKING:
    import networkx


class Result:
    """A label and a confidence for every row.

    Attributes:
        classes: The classes, sorted; columns of `proba` and `scores` follow them.
        scores: The method's raw solution, rows × classes.
        reached: Whether any label reaches the row. Other rows stay unknown.
        graph: The graph that was solved.
        method, choices: The method's name, and a sentence for each thing that it chose to do.
        columns: For a table, a sentence on what was done to each column.
        converged, n_iter, residual: How the solve ended.
    """

    def __init__(
        self,
        data: Prepared,
        given: Labels,
        recipe: Recipe,
        answer: Answer,
        keep_labels: bool = True,
        min_confidence: float = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._data, self._given, self._recipe, self._answer = data, given, recipe, answer
        self._kept = given.codes if keep_labels else np.full_like(given.codes, -1)
        self._min_confidence, self._n_jobs = min_confidence, n_jobs
        solution, self.columns = answer.solution, data.columns
        self.classes, self.scores, self.reached = given.classes, solution.scores, answer.reached
        self.graph, self.method, self.choices = (
            data.graph,
            recipe.method,
            [*data.notes, *answer.notes],
        )
        self.converged, self.n_iter, self.residual = (
            solution.converged,
            solution.n_iter,
            solution.residual,
        )

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's label as a position in `classes`; -1 where unknown."""
        codes = self._answer.codes
        if self._min_confidence:
            codes = np.where(self.confidence >= self._min_confidence, codes, -1)
        return np.where(self._kept >= 0, self._kept, codes)

    @cached_property
    def labels(self) -> Any:
        """The labels, in y's own kind, with y's missing marker where unknown."""
        return self._given.decode(self.codes)

    @cached_property
    def proba(self) -> np.ndarray:
        """Calibrated probabilities, rows × classes. Unreached rows are uniform."""
        proba = np.empty_like(self.scores)
        self._for_pieces(lambda rows: np.copyto(proba[rows], self._proba_of(rows)))
        return proba

    @cached_property
    def confidence(self) -> np.ndarray:
        """The chance that each row's label is right: 1 if it was given, 0 if it is unreached."""

        def of(rows: slice) -> np.ndarray:
            proba = self._proba_of(rows)
            return proba[np.arange(len(proba)), proba.argmax(axis=1)]

        return np.concatenate(self._for_pieces(of)) * self.reached

    @cached_property
    def smoothness(self) -> float:
        """`graph.smoothness(scores)`."""
        return self.graph.smoothness(self.scores, n_jobs=self._n_jobs)

    def explain(self, row: Any, n: int = 5) -> Explanation:
        """The n labelled rows that most drove the answer for `row`, a position or a node's name."""
        at, *others = rows_of(row, self.graph.names, len(self.scores))
        if others:
            raise ValueError("explain takes one row at a time.")
        with thread_limit(self._n_jobs):
            shares = influence_on(
                at, self.graph.layout, self._given.rows, self._answer.from_sources
            )
        top = np.argsort(-shares, kind="stable")[: check_count("n", n)]
        top = top[shares[top] > 0]
        return Explanation(self._given.rows[top], self.classes[self._given.given[top]], shares[top])

    def to_frame(self, proba: bool = False, library: str | None = None) -> Any:
        """A table of each row's `label`, its `confidence`, and whether it was `given`.

        Args:
            proba: Add a column `proba_<class>` for each class.
            library: "pandas", "polars" or "pyarrow". By default X's or y's, or else pandas.
        """
        columns = {"confidence": self.confidence, "given": self._given.codes >= 0}
        if proba:
            columns |= {f"proba_{name}": self.proba[:, at] for at, name in enumerate(self.classes)}
        library = library or self._data.library
        return label_table(self._given, self.codes, columns, self._data.names, library)

    def to_networkx(
        self, nodes: Iterable[Hashable] | None = None, hops: int = 0
    ) -> "networkx.Graph":
        """As `Graph.to_networkx`, with node attributes `given`, `predicted` and `confidence`."""
        rows = choose_nodes(self.graph.layout, self.graph.rows_of(nodes), hops)
        names = [*self.classes.tolist(), None]
        attributes = {
            "given": [names[code] for code in self._given.codes[rows]],
            "predicted": [names[code] for code in self.codes[rows]],
            "confidence": self.confidence[rows],
        }
        return to_networkx(self.graph.layout, self.graph.names, rows, attributes)

    def __repr__(self) -> str:
        counts = np.bincount(self.codes + 1, minlength=len(self.classes) + 1)
        largest = np.argsort(-counts[1:], kind="stable")[:10]
        sizes = [f"{self.classes[code]}: {counts[code + 1]:,}" for code in largest]
        sizes += ["…"] * (len(self.classes) > len(largest))
        sizes += [f"unknown: {counts[0]:,}"] * bool(counts[0])
        ending = "converged" if self.converged else "NOT converged"
        lines = [
            f"Result: {len(self.codes):,} rows from {len(self._given.rows):,} labels "
            f"in {len(self.classes):,} classes",
            f"  {', '.join(sizes)}",
            f"  method {self.method}, {ending} in {self.n_iter} steps "
            f"(residual {self.residual:.1g})",
            *(f"  - {choice}" for choice in self.choices),
        ]
        return "\n".join(lines)

    @cached_property
    def _calibration(self) -> Calibration:
        with thread_limit(self._n_jobs), stage("calibration"):
            return calibrate(self._answer, self._recipe, self._data, self._given)

    def _proba_of(self, rows: slice | np.ndarray) -> np.ndarray:
        proba, kept = self._calibration.proba(self._answer, rows), self._kept[rows]
        at = np.flatnonzero(kept >= 0)
        proba[at] = 0
        proba[at, kept[at]] = 1
        return proba

    def _for_pieces(self, work: Any) -> list[Any]:
        _ = self._calibration  # once, before the threads start
        with thread_limit(self._n_jobs):
            return self._answer.in_pieces(work)
