"""What the speed cases share: their data, and one way to time and report."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import graphssl
from bench.sets import load
from graphssl.bench.datasets import Labelled, warped_digits


@dataclass
class Setting:
    million_file: Path | None
    pixels_file: Path | None
    scale: float
    seed: int
    skipped: list[str]

    def size(self, n: int) -> int:
        return int(n * self.scale)

    @cached_property
    def million(self) -> Labelled:
        if self.million_file is None:
            return warped_digits(self.size(1_000_000), self.seed)
        X, y = load(self.million_file)
        return X[: self.size(len(X))], y[: self.size(len(X))]

    @cached_property
    def million_graph(self) -> graphssl.Graph:
        return graphssl.knn_graph(self.million[0])

    def race(
        self,
        title: str,
        runners: dict[str, Callable[..., Any]],
        data: tuple[Any, ...],
        small: tuple[Any, ...],
        judge: Callable[[Any], str],
        repeats: int = 1,
    ) -> None:
        """Print each runner's best time on `data`, its ratio to the first's, and its quality."""
        first = None
        for name, run in runners.items():
            if any(word in name for word in self.skipped):
                continue
            run(*small)
            seconds, output = min(
                (timed(run, *data) for _ in range(repeats)), key=lambda pair: pair[0]
            )
            first = first or seconds
            print(
                f"| {title} | {name} | {seconds:.3f} s | {seconds / first:.1f} | {judge(output)} |",
                flush=True,
            )


def timed(run: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    output = run(*args)
    return time.perf_counter() - start, output
