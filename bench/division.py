"""How finely `propagate`'s work divides: `python -m bench.division [FILE]`.

Every piece of every parallel loop is timed on one thread. On many threads, a loop would last as
long as its longest piece or as an even share of all, whichever is more; time outside loops stays
as it is. That is a bound from the division alone: it leaves out memory traffic and Python's lock.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import graphssl
from bench.sets import print_table
from bench.timing import timed
from graphssl.base.threads import in_pieces
from graphssl.bench.datasets import few_labels, obtain

THREADS = 64


class Stopwatch:
    """Stands in for `in_pieces`, and sums each kind of loop's time on one thread and on many."""

    def __init__(self) -> None:
        self.on_one: Counter[str] = Counter()
        self.on_many: Counter[str] = Counter()
        self.nested = False

    def __call__(
        self, work: Callable[..., Any], total: int, size: int, *args: Any, **_: Any
    ) -> Any:
        if self.nested or total <= size:
            return in_pieces(work, total, size, *args)
        self.nested = True
        pieces = in_pieces(lambda a, b: timed(work, a, b, *args), total, size)
        self.nested = False
        seconds, results = zip(*pieces, strict=True)
        name = f"{work.__module__}.{work.__name__}"
        self.on_one[name] += sum(seconds)
        self.on_many[name] += max(sum(seconds) / THREADS, *seconds)
        return list(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help=".npz with X and y; by default, warped digits")
    X, y = obtain(parser.parse_args().file, "digits", 1_000_000, 0)
    partial, watch = few_labels(y, 10), Stopwatch()
    graphssl.propagate(X, partial)
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("graphssl.") and hasattr(module, "in_pieces"):
                stack.enter_context(patch.object(module, "in_pieces", watch))
        start = time.perf_counter()
        graphssl.propagate(X, partial, n_jobs=1)
        seconds = time.perf_counter() - start
    outside = seconds - watch.on_one.total()
    rows = [[name, watch.on_one[name], many] for name, many in watch.on_many.most_common(8)]
    rows += [
        ["All loops", watch.on_one.total(), watch.on_many.total()],
        ["Outside", outside, outside],
    ]
    print_table(["Work", "Seconds on one thread", f"On {THREADS}, at best"], rows)


if __name__ == "__main__":
    main()
