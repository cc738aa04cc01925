import csv
import io
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphssl.cli.sheet import Sheet
from graphssl.cli.writing import write_rows


def written(cells, name="out.csv", verbatim=False, **dialect):
    file, sheet = io.BytesIO(), Sheet(Path("in.csv"), pa.table({"x": cells}), **dialect)
    write_rows(file, Path(name), sheet, {"p": pa.array([0.5] * len(cells))}, verbatim, "")
    return file.getvalue().decode()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text('a1.é ,;"\t\r\n='), min_size=1), st.sampled_from(["out.csv", "out.tsv"]))
def test_any_text_survives(cells, name):
    text = io.StringIO(written(cells, name, verbatim=True), newline="")
    rows = list(csv.reader(text, delimiter="\t" if name == "out.tsv" else ","))
    assert rows == [["x", "p"], *([cell, "0.5"] for cell in cells)]


def test_long_tables_keep_their_order():
    cells = [f"r{at}" for at in range(150_000)]
    assert written(cells) == "x,p\n" + "".join(f"{cell},0.5\n" for cell in cells)


def test_the_inputs_conventions_are_kept():
    assert written(["1,5"], delimiter=";", decimal=",", marked=True) == "\ufeffx;p\n1,5;0,5\n"


@pytest.mark.parametrize("cell", ["=1+1", " =A1", "@SUM(A1)", "-2+3", "+cmd|x!A0"])
def test_formulas_stay_text(cell):
    assert written([cell]) == f"x,p\n'{cell},0.5\n"
    assert written([cell], verbatim=True) == f"x,p\n{cell},0.5\n"


def test_other_text_is_left_alone():
    cells = ["-1.5e-3", "+", "-", "=", "@ann hello!", "+44 20 7946"]
    assert written(cells).splitlines()[1:] == [f"{cell},0.5" for cell in cells]


def test_guarded_labels_read_back_as_they_were(run, rows, save, load):
    save("data.csv", [[*row[:-1], row[-1].replace("fox", "=fox")] for row in rows])
    assert "--verbatim" in run("label data.csv --label kind -o out.csv").err
    assert load("out.csv")[1][4:6] == ["'=fox", "'=fox"]
    assert "  =fox" in run("label out.csv --label kind -o again.csv").out
