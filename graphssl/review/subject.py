"""What a review looks at."""

from typing import Any

from graphssl.propagation.classify import propagate
from graphssl.propagation.result import Result


def result_of(X: Any, y: Any, options: dict[str, Any]) -> Result:
    """A result as it stands, or that of `propagate(X, y, **options)`."""
    if y is not None:
        return propagate(X, y, **options)
    if not isinstance(X, Result):
        raise TypeError("Pass X and y, or a Result from propagate.")
    if options:
        raise TypeError(
            f"A Result keeps its own options; to use {next(iter(options))}=, pass y too."
        )
    return X
