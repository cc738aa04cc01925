"""Opening a file of any supported kind as a `Sheet` or an array."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphssl.cli.delimited import read_delimited, read_lines, without_empty_rows
from graphssl.cli.messages import listed
from graphssl.cli.sheet import Sheet

PARQUET = (".parquet", ".pq")
_FOREIGN = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".json", ".jsonl", ".npz", ".zip", ".pkl")


def read_sheet(
    path: Path, args: Namespace, column: str | None, header: bool = True, keep_empty: bool = False
) -> Sheet:
    """The rows of a file whose header, if it has one, should name `column`."""
    suffix = path.suffix.lower()
    if suffix in _FOREIGN:
        raise ValueError(f"{suffix} files cannot be read. Save {path} as CSV or Parquet.")
    if suffix == ".npy":
        array = read_array(path)
        if array.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{path} must hold one label for each row; its shape is {array.shape}."
            )
        sheet = Sheet(path, pa.table({column or "label": pa.array(array.ravel().tolist())}))
    elif suffix in PARQUET:
        try:
            with pq.ParquetFile(path, memory_map=True) as file:
                sheet = Sheet(path, file.read())
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None
    else:
        sheet = read_delimited(path, args.encoding, args.delimiter, column, header)
        sheet = replace(sheet if keep_empty else without_empty_rows(sheet), decimal=args.decimal)
    if len(sheet.table) == 0:
        raise ValueError(f"{path} has no rows.")
    return sheet


def read_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or is not a plain .npy array ({error}).") from None


def read_label_file(path: Path, args: Namespace, n_rows: int) -> tuple[Sheet, int]:
    """A file with a label for each of n rows, in their order, and its column of labels."""
    sheet = (
        read_sheet(path, args, args.label, header=True, keep_empty=True)
        if args.label or path.suffix.lower() in (*PARQUET, ".npy")
        else None
    )
    if sheet is None or (sheet.delimiter and sheet.table.num_columns == 1):
        sheet = read_lines(path, args.encoding)  # here an empty line is a row with no label
        if args.label or len(sheet.table) == n_rows + 1:
            sheet = sheet.with_header()
    if not args.label and (
        sheet.table.num_columns > 1 or any(mark in sheet.names[0] for mark in ",;\t")
    ):
        raise ValueError(
            f"Name the column of labels with --label. {path} has {listed(sheet.names)}."
        )
    if sheet.delimiter and len(sheet.table) != n_rows and sheet.table.num_columns > 1:
        sheet = without_empty_rows(sheet)
    if len(sheet.table) != n_rows:
        raise ValueError(
            f"{path} has {len(sheet.table):,} rows, but {args.data} has {n_rows:,}. Give it one "
            "line for each row, empty where the label is unknown."
        )
    return sheet, sheet.find(args.label) if args.label else 0
