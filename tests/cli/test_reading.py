"""Files as people save them give the clean file's answer, or a message that names the cause."""

import gzip
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphssl.cli.numbers import with_types
from graphssl.cli.sheet import Sheet

LABEL = "label data.csv --label kind --no-accuracy -o out.csv"


def continental(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows lines": lambda text: text.replace("\n", "\r\n"),
    "old mac lines": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal commas": continental,
    "sep line": lambda text: "sep=;\n" + continental(text),
    "title": lambda text: "Animals, by kind\n\n" + text,
    "padded title": lambda text: "kind,,,,\n,,,,\n" + text,
    "empty rows": lambda text: text.replace("\n05", "\n\n,,,,\n  \n05") + ",,,,\n\n",
    "repeated header": lambda text: text.replace("\n060", "\n" + text.split()[0] + "\n060"),
    "spaces": lambda text: text.replace(",", " , "),
    "header case": lambda text: text.replace("kind", " KIND\xa0"),
    "label case": lambda text: text.replace("fox", " Fox", 3).replace("jay", "JAY ", 1),
    "category case": lambda text: text.replace("Köln", "KO\u0308LN ", 9),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
}


def answers(load):
    delimiter = ";" if ";" in Path("out.csv").read_text("utf-8") else ","
    return [(row[-2], row[-1].replace(",", ".")) for row in load("out.csv", delimiter=delimiter)][
        1:
    ]


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_same_answer_as_the_clean_file(run, rows, load, change):
    run(LABEL)
    clean = answers(load)
    Path("data.csv").write_bytes(change(Path("data.csv").read_text("utf-8")).encode())
    assert run(LABEL).status == 0
    assert answers(load) == clean


def test_compressed(run, rows, load):
    Path("data.csv.gz").write_bytes(gzip.compress(Path("data.csv").read_bytes()))
    run("label data.csv.gz --label kind -o out.tsv")
    assert [row[:-2] for row in load("out.tsv", delimiter="\t")] == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(run, rows, save, load, encoding):
    save("data.csv", rows, encoding)
    assert "--encoding" in run(LABEL).err
    assert run(LABEL, "--encoding", encoding).status == 0
    assert [row[:-2] for row in load("out.csv")] == rows


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text.split()[0] + "\n", "no rows"),
        (lambda text: text + "Source: a survey\n", "'Source: a survey' has 1 cells, not 5"),
        (lambda text: text + "x,about 3,1,Oslo,\n", "row 121, column 'length': 'about 3'"),
        (lambda text: text + "x,inf,1,Oslo,\n", "infinity at row 121"),
        (lambda text: text.replace("fox", '"fox', 1), "never closed"),
        (lambda text: text.replace("place", "kind"), "2 columns named 'kind'"),
        (lambda text: text.replace(",\n", ",NA\n"), "--unlabeled 'NA'"),
        (lambda text: text.replace("fox", "-1").replace("jay", "1"), '--unlabeled ""'),
    ],
)
def test_the_cause_is_named(run, rows, change, cause):
    Path("data.csv").write_text(change(Path("data.csv").read_text("utf-8")), "utf-8")
    status, _, err = run(LABEL)
    assert status == 1 and cause in err


@pytest.mark.parametrize(
    ("classes", "blank", "more", "said"),
    [
        (["NA", "None"], "", [], "read 'NA' as a class"),
        (["007", "7"], "", [], ""),
        (["1.0", "2.0"], "", [], ""),
        (["A", "a"], "", ["--exact-labels"], ""),
        (["-1", "1"], "", ["--unlabeled", ""], ""),
        (["x", "None"], "NA", ["--unlabeled", "NA"], ""),
        (["fox", "fox."], "", [], "as two classes"),
    ],
)
def test_labels_come_back_as_written(run, rows, save, load, classes, blank, more, said):
    spelled = {"fox": classes[0], "jay": classes[1], "": blank, "kind": "kind"}
    save("data.csv", [[*row[:-1], spelled[row[-1]]] for row in rows])
    err = run(LABEL, *more).err
    assert said in err and bool(said) == bool(err)
    assert [row[-2] for row in load("out.csv")[1:]] == classes * 60


def numbers(cells, delimiter=",", decimal=None, strict=True):
    sheet = Sheet(Path("f"), pa.table({"x": cells}), delimiter, decimal)
    return with_types(sheet, [0], strict)[1][0].to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,00,000"], [1234.5, 12, 100000]),
        (["1.234,5", "-0,25", "1,5E3"], [1234.5, -0.25, 1500]),
        (["1 234 567", "1'234", "1\xa0000"], [1234567, 1234, 1000]),
        (["$5", "-$5", "(5)", "5-", "−5", "5 %", "+5", "５"], [5, -5, -5, -5, -5, 5, 5, 5]),
        (["1.234", "NA", "", " 2 ", "#N/A", "-"], [1.234, None, None, 2, None, None]),
        (["007", "7"], ["007", "7"]),
        (["1", "2", "Many"], ["1", "2", "many"]),
    ],
)
def test_spellings_of_numbers(cells, expected):
    assert numbers(cells) == expected


@pytest.mark.parametrize(
    ("cell", "delimiter", "point", "comma"),
    [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234)],
)
def test_an_ambiguous_mark_is_not_guessed(cell, delimiter, point, comma):
    with pytest.raises(ValueError, match="--decimal"):
        numbers(["7", cell], delimiter)
    assert numbers(["7", cell], delimiter, ".") == [7, point]
    assert numbers(["7", cell], delimiter, ",") == [7, comma]


@pytest.mark.parametrize("odd", ["007", "12345678901234567890123", "5%"])
def test_conversion_for_parquet_loses_nothing(odd):
    assert numbers(["1"] * 2000 + [odd], strict=False)[-1] == odd


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(-(10**10), 10**10), min_size=1), st.booleans())
def test_formatted_amounts_read_back(cents, swap):
    marks = str.maketrans(",.", ".,") if swap else {}
    cells = [f"{cent / 100:,.2f}".translate(marks) for cent in cents]
    assert numbers(cells, ";") == pytest.approx([cent / 100 for cent in cents])
