"""The trust tools' times on a large set: `python -m bench.trust_speed SET.npz`."""

import argparse
from pathlib import Path

import graphssl
from bench.sets import keep, load, only, print_table
from bench.timing import timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    X, y = load(parser.parse_args().file)
    small = graphssl.propagate(X[:40_000], keep(y[:40_000], 0.05, 0))
    graphssl.next_to_label(small), small.explain(0)  # compile first
    partial = keep(y, 10, 0)
    seconds, result = timed(graphssl.propagate, X, partial)
    rows = [["propagate, 10 labels a class", seconds]]
    rows.append(["confidence", timed(lambda: result.confidence)[0]])
    rows.append(["validate", timed(graphssl.validate, result)[0]])
    rows.append(["suspect_labels", timed(graphssl.suspect_labels, result)[0]])
    rows.append(["explain", timed(result.explain, 0)[0]])
    seconds, chosen = timed(graphssl.next_to_label, result, 20)
    rows.append(["next_to_label", seconds])
    more = only(y, [*chosen, *(partial >= 0).nonzero()[0]])
    rows.append(["solving again with those", timed(graphssl.propagate, result, more)[0]])
    dense = graphssl.propagate(result, keep(y, 0.05, 0))
    rows.append(["confidence, 5% labelled", timed(lambda: dense.confidence)[0]])
    print_table(["Call", "Seconds"], rows, 1)


if __name__ == "__main__":
    main()
