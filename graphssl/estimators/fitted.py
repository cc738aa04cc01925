"""What the two graph estimators share: checking X, keeping its rows, and answering new ones."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from graphssl.base.archive import FilePath, Record, read_archive, require, tagged, write_archive
from graphssl.base.features import Matrix, check_features
from graphssl.base.progress import stage
from graphssl.base.rows import library_of
from graphssl.base.threads import thread_limit
from graphssl.estimators import storage
from graphssl.estimators.memory import remember
from graphssl.graph.graph import Graph
from graphssl.neighbors.lists import Neighbors
from graphssl.propagation.data import Building, Prepared, Source
from graphssl.tables.encoding import Numbers, Part, encode, encode_table
from graphssl.tables.table import Column, Table, is_sparse_table, is_table


class GraphEstimator(BaseEstimator):
    _kind: str  # what its files say that they hold
    k: int
    metric: Any
    gamma: float | None
    exact: bool | None
    random_state: Any
    n_jobs: int | None
    _parts: list[Part] | None

    def save(self, path: FilePath) -> None:
        """Write the fitted estimator to exactly this path, atomically. `result_` is left out."""
        check_is_fitted(self)
        parts = None if self._parts is None else list(map(storage.describe_part, self._parts))
        content = {
            "parameters": tagged(self.get_params()),
            "n_features": self.n_features_in_,
            "feature_names": tagged(getattr(self, "feature_names_in_", None)),
            "n_iter": int(self.n_iter_),
            "columns": tagged({str(name): done for name, done in self.columns_.items()}),
            "repairs": storage.describe_repairs(self._repairs),
            "parts": parts,
            "memory": storage.describe_memory(self._memory),
        }
        write_archive(path, self._kind, content | self._describe_answers())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read an estimator that `save` wrote."""
        with read_archive(path, cls._kind) as record:
            self = cls(**record.value("parameters"))
            width = self.n_features_in_ = record.get("n_features", int)
            self.n_iter_, self.columns_ = record.get("n_iter", int), dict(record.value("columns"))
            if record.has("feature_names"):
                self.feature_names_in_ = np.array(record.texts("feature_names"), object)
            self._repairs, self._parts = storage.restore_repairs(record, width), None
            if record.has("parts"):
                self._parts = [storage.restore_part(part) for part in record.records("parts")]
                width = sum(part.width for part in self._parts)
            elif self._repairs and self._repairs.columns.projection is not None:
                width = self._repairs.columns.projection.shape[1]
            self._memory = storage.restore_memory(record.record("memory"), width)
            n_answers = self._restore_answers(record)
            require(self._memory.answers.shape[1] == n_answers, "'answers' has the wrong shape")
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_memory")

    def _describe_answers(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore_answers(self, record: Record) -> int:
        """Set the fitted attributes, and return how many numbers make up a row's answer."""
        raise NotImplementedError

    def _source(self, X: Any, y: Any) -> Source:
        self.__dict__.pop("_memory", None)  # if this fit fails, the last must not half remain
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if isinstance(X, Graph | Neighbors) or library_of(X) == "networkx":
            raise ValueError(
                f"{name} needs features, to place new rows. For a graph, use graphssl.propagate "
                "or graphssl.regress."
            )
        building = Building(self.k, self.metric, self.gamma, self.exact, self.random_state)
        return Source(X if is_table(X) else self._matrix(X, reset=True), None, building)

    def _options(self, *names: str) -> dict[str, Any]:
        """The methods' own options, where they are set."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _keep(self, source: Source, data: Prepared, answers: np.ndarray, n_iter: int) -> None:
        if isinstance(source.data, Table):
            names = [str(name) for name in source.data.names if name not in source.label_columns]
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        elif source.names is not None:  # a sparse pandas frame
            self.n_features_in_ = source.data.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        self._repairs, self._parts, self.columns_ = data.repairs, data.parts, data.columns
        self.n_iter_ = max(1, n_iter)  # scikit-learn counts from 1, even if all rows are labelled
        with thread_limit(self.n_jobs), stage("index"):
            self._memory = remember(source.rows, answers, source.building)

    def _recall(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        with thread_limit(self.n_jobs):
            return self._memory.recall(self._new_rows(X))

    def _new_rows(self, X: Any) -> Matrix:
        if self._parts is not None and is_table(X):
            return encode_table(self._parts, Table(X))
        X = check_features(self._matrix(X.sparse.to_coo() if is_sparse_table(X) else X))
        if self._parts is None:
            return self._repairs.apply(X) if self._repairs else X
        if sp.issparse(X) or not all(isinstance(part, Numbers) for part in self._parts):
            raise ValueError("This estimator was fitted to a table. Pass one with those columns.")
        columns = zip(self.feature_names_in_, X.T, strict=True)
        return encode(self._parts, {name: Column("number", x) for name, x in columns}, len(X))[0]

    def _matrix(self, X: Any, reset: bool = False) -> Matrix:
        """scikit-learn's checks and messages, but for the values, which the engine checks."""
        if np.ma.is_masked(X):
            X = check_features(X)
        return validate_data(self, X, reset=reset, accept_sparse=True, ensure_all_finite=False)


def warn_of_column(y: Any) -> None:
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
