"""Time the command beside `propagate` and pyarrow, and time the pictures.

    python -m bench.command DATA.npz FOLDER [parquet csv pictures]

DATA.npz holds X and y; ten labels of each class are kept. The input files are made in FOLDER.
Every time is the least of --repeats runs, each in a new process with its kernels compiled.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

_LOAD = """
import sys, time, pyarrow.csv, pyarrow.parquet as pq
table = pq.read_table(sys.argv[1])
start = time.perf_counter()
import graphssl
result = graphssl.propagate(table, "kind")
def lap():
    global start
    print(time.perf_counter() - start)
    start = time.perf_counter()
lap()
"""
_PROPAGATE = _LOAD + "result.confidence; lap()"
_PICTURES = (
    _LOAD
    + """
from graphssl import plots
result.confidence; lap()
plots.map_positions(result.graph); lap()
plots.plot_map(result).figure.savefig(sys.argv[2] + ".png", dpi=150); lap()
plots.plot_neighborhood(result, 0).figure.savefig(sys.argv[2] + ".row.png"); lap()
plots.write_report(result, sys.argv[2]); lap()
"""
)
_ARROW = """
import sys, time, pyarrow.csv as csv, pyarrow.parquet as pq
start = time.perf_counter()
if sys.argv[1].endswith(".csv"):
    csv.write_csv(csv.read_csv(sys.argv[1]), sys.argv[2])
else:
    pq.write_table(pq.read_table(sys.argv[1]), sys.argv[2])
print(time.perf_counter() - start)
"""


def make_table(data: Path) -> pa.Table:
    with np.load(data) as arrays:
        X, y = arrays["X"], arrays["y"]
    random, kind = np.random.default_rng(0), np.full(len(y), None)
    for name in np.unique(y):
        kind[random.choice(np.flatnonzero(y == name), 10, replace=False)] = f"class {name}"
    columns = {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(X.T)}
    return pa.table({**columns, "kind": pa.array(kind, pa.string())})


def seconds(repeats: int, *arguments: object) -> np.ndarray:
    """The laps that a script prints or, for a module, the time that its whole process takes."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        printed = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
        whole = [time.perf_counter() - start]
        runs.append(whole if arguments[0] == "-m" else list(map(float, printed.split())))
    return np.min(runs, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["parquet", "csv", "pictures"])
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    formats = [kind for kind in ("parquet", "csv") if kind in args.parts]
    files = {kind: args.folder / f"{args.data.stem}.{kind}" for kind in ("parquet", *formats)}
    for kind, path in files.items():
        if not path.exists():
            write = pq.write_table if kind == "parquet" else pyarrow.csv.write_csv
            write(make_table(args.data), path)
    if formats:
        engine, confidence = seconds(args.repeats, "-c", _PROPAGATE, files["parquet"])
        print(f"import and propagate {engine:.2f} s; confidence {confidence:.2f} s")
    for kind in formats:
        out = args.folder / f"out.{kind}"
        options = ["--label", "kind", "--no-accuracy", "-o", out]
        (command,) = seconds(args.repeats, "-m", "graphssl", "label", files[kind], *options)
        (arrow,) = seconds(1, "-c", _ARROW, files[kind], out)
        print(
            f"{kind}: the command {command:.2f} s, {command / engine - 1:+.0%} on propagate; "
            f"pyarrow's own read and write {arrow:.2f} s"
        )
    if "pictures" in args.parts:
        laps = seconds(args.repeats, "-c", _PICTURES, files["parquet"], args.folder / "out.html")
        names = ["positions", "drawing the map", "neighbourhood", "the rest of the report"]
        print("; ".join(f"{name} {lap:.2f} s" for name, lap in zip(names, laps[2:], strict=True)))


if __name__ == "__main__":
    main()
