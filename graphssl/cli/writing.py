"""Writing rows back, with new columns, as CSV, TSV or Parquet."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphssl.base.threads import in_pieces, thread_count
from graphssl.cli.messages import note
from graphssl.cli.numbers import with_types
from graphssl.cli.reading import PARQUET
from graphssl.cli.sheet import Sheet, as_text, is_text

TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET)
# What a spreadsheet would compute: anything after =, and a call, link or sum after + - or @.
_FORMULA = r"(?s)^\s*(=.|[-+@].*(\w\(|\|.*!)|[-+][\d.]+\s*[-+*/^&])"
_CELLS_PER_PIECE = 1 << 19


def write_rows(
    file: BinaryIO, path: Path, sheet: Sheet, added: dict[str, pa.Array], verbatim: bool, text: str
) -> None:
    """Write the sheet and the `added` columns, in the format that `path` names.

    Added columns replace any of the same name. The column named `text` never becomes numbers.
    """
    if stale := [at for at, name in enumerate(sheet.names) if name in added]:
        note(f"{path} has new values in {', '.join(repr(sheet.names[at]) for at in stale)}.")
        kept = [at for at in range(sheet.table.num_columns) if at not in stale]
        plain = frozenset(new for new, old in enumerate(kept) if old in sheet.plain)
        sheet = replace(sheet, table=sheet.table.select(kept), plain=plain)
    suffix = path.suffix.lower()
    table = _with_numbers(sheet, text) if suffix in PARQUET else sheet.table
    for name, column in added.items():
        table = table.append_column(name, column)
    if suffix in PARQUET:
        _write_parquet(file, table)
        return
    delimiter = "\t" if suffix == ".tsv" else ";" if sheet.delimiter == ";" else ","
    file.write("\ufeff".encode() * sheet.marked)
    if guarded := _write_delimited(file, sheet.with_table(table), delimiter, verbatim):
        note(
            f"put ' before {guarded:,} cells that a spreadsheet would run as formulas. "
            "--verbatim leaves them as they are."
        )


def _with_numbers(sheet: Sheet, text: str) -> pa.Table:
    chosen = [at for at, name in enumerate(sheet.names) if name != text]
    table = sheet.table
    for at, column in zip(chosen, with_types(sheet, chosen, strict=False)[1], strict=True):
        if sheet.delimiter and not is_text(column):
            table = table.set_column(at, table.column_names[at], column)
    return table


def _write_parquet(file: BinaryIO, table: pa.Table) -> None:
    # Measurements seldom repeat, so dictionaries and compression would cost time and save nothing.
    def repeats(column: pa.ChunkedArray) -> bool:
        sample = column[:2000]
        return not pa.types.is_floating(column.type) or 2 * len(pc.unique(sample)) < len(sample)

    names = [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if repeats(column)
    ]
    pq.write_table(
        table,
        file,
        use_dictionary=names,
        write_statistics=names,
        compression=dict.fromkeys(names, "snappy"),
        write_batch_size=1 << 15,
    )


def _write_delimited(file: BinaryIO, sheet: Sheet, delimiter: str, verbatim: bool) -> int:
    """Quote only the cells that need it, which pyarrow's writer cannot. Count the formulas."""
    table, guarded = sheet.table, []

    def cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
        text = as_text(column)
        if pa.types.is_floating(column.type) and sheet.decimal == ",":
            text = pc.replace_substring(text, ".", ",")
        elif pa.types.is_primitive(column.type):
            return text
        formulas = pc.match_substring_regex(text, _FORMULA)
        if not verbatim and (count := pc.sum(formulas).as_py()):
            guarded.append(count)
            text = pc.if_else(formulas, pc.binary_join_element_wise("'", text, ""), text)
        special = pc.match_substring_regex(text, f'["\r\n{delimiter}]')
        if not pc.any(special).as_py():
            return text
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(special, quoted, text)

    def lines(start: int, stop: int, part: pa.Table) -> pa.Buffer:
        *columns, last = (
            column if at in sheet.plain else cells(column)
            for at, column in enumerate(part[start:stop].columns)
        )
        last = pc.binary_join_element_wise(last, "\n", "")
        joined = pc.binary_join_element_wise(*columns, last, delimiter).combine_chunks()
        _, offsets, data = joined.buffers()
        return data[: np.frombuffer(offsets, np.int32)[len(joined)]]

    header = cells(pa.chunked_array([table.column_names])).to_pylist()
    file.write(f"{delimiter.join(header)}\n".encode())
    size = min(1 + _CELLS_PER_PIECE // table.num_columns, 1 << 14)
    for start in range(0, len(table), step := 4 * size * thread_count()):
        part = table[start : start + step]
        file.writelines(in_pieces(lines, len(part), size, part))
    return sum(guarded)
