"""Time and memory against size: `python -m bench.scaling docs/images/scaling.png`."""

import argparse
import json
import subprocess
import sys
from typing import Any

from matplotlib.figure import Figure

from bench.sets import print_table

SIZES = 10**4, 10**5, 10**6, 10**7


def run_bench(*arguments: Any) -> dict[str, Any]:
    """`python -m graphssl.bench` in a process of its own, so that peak memory is its own too."""
    command = [sys.executable, "-m", "graphssl.bench", "--json", *map(str, arguments)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {**report, **report["runs"]["graphssl"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    picture, runs = parser.parse_args().picture, [run_bench("-n", n) for n in SIZES]
    keys = {
        "seconds": "Seconds",
        "peak_memory_gb": "Peak GB",
        "recall": "Recall",
        "accuracy": "Accuracy",
    }
    rows = [[f"{run['shape'][0]:,}", *(run[key] for key in keys)] for run in runs]
    print_table(["Rows", *keys.values()], rows)
    print(runs[-1]["stages"])
    figure = Figure((8, 3), layout="constrained")
    for axes, key in zip(figure.subplots(1, 2), keys, strict=False):
        values = [run[key] for run in runs]
        axes.loglog(
            SIZES, [values[2] * n / SIZES[2] for n in SIZES], ":", color="grey", label="linear"
        )
        axes.loglog(SIZES, values, "o-", label="propagate(X, y)")
        axes.set(xlabel="Rows of 64 columns", ylabel=keys[key])
        axes.legend(frameon=False)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
