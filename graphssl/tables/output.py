"""Answers as a pandas, Polars or pyarrow table."""

from typing import Any

import numpy as np

from graphssl.base.errors import check_choice
from graphssl.base.labels import Labels


def label_table(
    labels: Labels, codes: np.ndarray, columns: dict[str, Any], names: Any, library: str | None
) -> Any:
    """The column `label`, null where unknown, then `columns`. Rows' `names` come as an index."""
    library = library or ("polars" if labels.container == "polars" else "pandas")
    check_choice("library", library, ("pandas", "polars", "pyarrow"))
    if library == "pandas":
        return _pandas_table(labels, codes, columns, labels.index if names is None else names)
    import pyarrow as pa

    label = pa.array(labels.classes).take(pa.array(codes, mask=codes < 0))
    named = {} if names is None else {"name": pa.array(names)}
    table = pa.table({**named, "label": label, **columns})
    if library == "pyarrow":
        return table
    import polars

    frame = polars.DataFrame(table)
    return frame.cast({"label": labels.dtype}) if labels.container == "polars" else frame


def _pandas_table(labels: Labels, codes: np.ndarray, columns: dict[str, Any], index: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError('Install pandas, or use to_frame(library="pyarrow").') from None
    classes = pandas.Series(labels.classes)
    if labels.container in ("pandas", "categorical"):
        classes = classes.astype(labels.dtype)
    if (codes < 0).any() and classes.dtype.kind in "iub":
        classes = classes.convert_dtypes()  # or a gap would turn them into floats
    label = classes.array.take(codes, allow_fill=True)
    if not isinstance(index, pandas.Index | range | None):
        index = pandas.Index(index, tupleize_cols=False)
    return pandas.DataFrame({"label": label, **columns}, index=index)
