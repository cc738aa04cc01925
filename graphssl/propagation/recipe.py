"""A method with its options: it turns any label set on a prepared graph into an answer."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.auto.method import auto
from graphssl.base.errors import ConvergenceWarning, check_choice, check_count, check_number, warn
from graphssl.base.features import rows_per_piece
from graphssl.base.labels import Labels
from graphssl.base.progress import stage
from graphssl.base.scores import row_sums, softmax, top_two
from graphssl.base.threads import in_pieces
from graphssl.propagation.data import Prepared
from graphssl.solvers.harmonic import harmonic
from graphssl.solvers.iterative import iterative
from graphssl.solvers.laprls import laprls
from graphssl.solvers.linear import Solution, Stopping, Targets
from graphssl.solvers.poisson import poisson
from graphssl.solvers.spreading import spreading

SOLVERS: dict[str, Callable[..., Solution]] = {
    "harmonic": harmonic,
    "iterative": iterative,
    "spreading": spreading,
    "laprls": laprls,
    "poisson": poisson,
}


@dataclass
class Answer:
    solution: Solution
    reached: np.ndarray
    notes: list[str]
    from_sources: bool  # whether labels acted as sources, not as fixed values
    sharpness: float | None = None  # turns signed scores into log-odds
    boosts: np.ndarray | None = None  # for each class, from the priors
    codes: np.ndarray = field(init=False)  # -1 where unreached

    def shares(self, rows: Any) -> np.ndarray:
        """The scores of some rows as shares of 1, not yet calibrated."""
        scores = self.solution.scores[rows]
        shares = (
            np.maximum(scores, 0) if self.sharpness is None else softmax(scores * self.sharpness)
        )
        shares = shares if self.boosts is None else shares * self.boosts
        totals = row_sums(shares)
        return np.divide(
            shares, totals, out=np.full_like(shares, 1 / shares.shape[1]), where=totals > 0
        )

    def leads(self) -> np.ndarray:
        """By how much each row's largest share exceeds its next."""
        return np.concatenate(self.in_pieces(lambda rows: top_two(self.shares(rows))[1]))

    def in_pieces(self, work: Callable[[slice], Any]) -> list[Any]:
        scores = self.solution.scores
        return in_pieces(
            lambda a, b: work(slice(a, b)), len(scores), rows_per_piece(scores) // 4 + 1
        )


@dataclass(frozen=True)
class Recipe:
    method: str
    stop: Stopping
    options: dict[str, Any]
    priors: Any = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, ["auto", *SOLVERS])
        check_options(self.method, self.options)

    def solve(self, data: Prepared, labels: Labels, start: np.ndarray | None = None) -> Answer:
        layout, priors = data.graph.layout, read_priors(self.priors, labels)
        with stage("solve"):
            if self.method == "auto":
                solution, notes, from_sources = auto(
                    layout, labels, data.embedding, self.stop, start
                )
            else:
                targets = Targets.of_classes(labels.rows, labels.given, len(labels.classes))
                solution = SOLVERS[self.method](layout, targets, self.stop, start, **self.options)
                notes, from_sources = [], self.method in ("poisson", "spreading")
            if layout.twins is not None:
                _settle_copies(solution.scores, layout.twins, labels)
            answer = Answer(solution, layout.reached_from(labels.rows), notes, from_sources)
            answer.codes, leads = top_two(solution.scores)
            ties = np.flatnonzero(leads == 0)
            answer.reached[ties[~solution.scores[ties].any(axis=1)]] = (
                False  # no score got this far
            )
            answer.reached[labels.rows] = True
            if self.method == "poisson":
                answer.sharpness = 2 / (float(np.median(leads[answer.reached])) or 1.0)
            if priors is not None:
                _normalise_class_mass(answer, priors, answer.reached & (labels.codes < 0))
            answer.codes[~answer.reached] = -1
        return answer


def read_stopping(tol: float | None, max_iter: int | None) -> Stopping:
    tol = None if tol is None else check_number("tol", tol, 0, 1)
    return Stopping(tol, None if max_iter is None else check_count("max_iter", max_iter))


def check_options(method: str, options: dict[str, Any]) -> None:
    def options_of(solver: Callable[..., Any]) -> list[str]:
        return [
            p.name
            for p in inspect.signature(solver).parameters.values()
            if p.kind is p.KEYWORD_ONLY
        ]

    for name in options:
        owners = [owner for owner, solver in SOLVERS.items() if name in options_of(solver)]
        if not owners:
            raise TypeError(f"There is no option {name!r}.")
        if method not in owners:
            raise TypeError(f"{name}= belongs to method={owners[0]!r}, not to {method!r}.")


def report_convergence(solution: Solution) -> None:
    if not solution.converged:
        warn(
            f"The solver stopped after {solution.n_iter} steps with a residual of "
            f"{solution.residual:.2g}, so the answer may be wrong. Raise max_iter or tol or, if "
            "you set gamma, lower it.",
            ConvergenceWarning,
        )


def read_priors(priors: Any, labels: Labels) -> np.ndarray | None:
    """Class shares in the order of the classes."""
    classes = labels.classes.tolist()
    if priors is None:
        return None
    if isinstance(priors, str):
        check_choice("priors", priors, ("uniform", "labels"))
        priors = np.ones(len(classes)) + (priors == "labels") * np.bincount(
            labels.given, minlength=len(classes)
        )
    elif isinstance(priors, Mapping) or hasattr(priors, "to_dict"):
        priors = [dict(priors).get(name, np.nan) for name in classes]
    shares = np.asarray(priors, float)
    if shares.shape != (len(classes),) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(
            f"priors must hold a positive share for each of the classes {classes[:10]}."
        )
    return shares / shares.sum()


def _settle_copies(scores: np.ndarray, twins: np.ndarray, labels: Labels) -> None:
    """Unlabelled copies of labelled rows follow those labels' vote, where the scores would not."""
    sets, voter = np.unique(twins[labels.rows], return_inverse=True)
    rows = np.flatnonzero(np.isin(twins, sets) & (labels.codes < 0) & (twins >= 0))
    ballots = sp.csr_array(
        (np.ones(len(voter)), (voter, labels.given)), (len(sets), scores.shape[1])
    )
    votes = ballots[np.searchsorted(sets, twins[rows])]
    contested = np.diff(votes.indptr) > 1
    amiss = contested | (scores[rows].argmax(axis=1) != votes.indices[votes.indptr[:-1]])
    tallies = votes[np.flatnonzero(amiss)].toarray()
    scores[rows[amiss]] = tallies / row_sums(tallies)


def _normalise_class_mass(answer: Answer, priors: np.ndarray, open_rows: np.ndarray) -> None:
    """Scale each class so that its total share over the unlabelled rows matches its prior."""
    masses = sum(
        answer.in_pieces(lambda rows: answer.shares(rows)[open_rows[rows]].sum(axis=0, dtype=float))
    )
    boosts = priors / np.where(masses > 0, masses, np.inf)
    if boosts.any():
        answer.boosts = (boosts / boosts.max()).astype(answer.solution.scores.dtype)
        answer.codes = np.concatenate(
            answer.in_pieces(lambda rows: top_two(answer.shares(rows))[0])
        )
