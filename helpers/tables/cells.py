"""A column of cells is text, or has a type of its own, or, as in a workbook, holds both."""

import datetime as dt
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from helpers.tables.labels import BLANKS

DAY = pd.Timedelta(days=1)
_NO_DATE = ("9999-12-31", "0000-00-00", "0001-01-01")


def narrowed(column: pd.Series) -> pd.Series:
    """A column of Python objects under the one type that they share, if they do. A time of day is a duration.

    >>> narrowed(pd.Series([7, "", 2**60], dtype=object)).tolist()
    [7, <NA>, 1152921504606846976]
    """
    if column.dtype != object:
        return column
    cells = pd.Series([_simple(cell) for cell in column.tolist()], column.index, object, column.name)
    match types.infer_dtype(cells):
        case "integer" if cells.dropna().abs().max() < 2**63:
            return cells.astype("Int64")
        case "floating" | "mixed-integer-float" | "decimal":
            return cells.astype(float)
        case "date" | "datetime":
            return cells.astype("datetime64[s]")
        case "timedelta":
            return pd.to_timedelta(cells)
        case "string" | "empty" | "integer":
            return cells.astype("str").fillna("")
    return cells


def _simple(cell: Any) -> Any:
    if isinstance(cell, list | dict | np.ndarray):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.hex()
    if pd.isna(cell) or cell == "":
        return None
    if isinstance(cell, dt.datetime):
        return cell.replace(tzinfo=None)
    if isinstance(cell, dt.time):
        return dt.timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63 else cell


def is_quantity(column: pd.Series) -> bool:
    return types.is_numeric_dtype(column) or column.dtype.kind == "m"


def quantities(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The cells that are numbers already, with durations in days; and the rest as text."""
    if is_quantity(column):
        values = column / DAY if column.dtype.kind == "m" else column
        return values.to_numpy(dtype=float, na_value=np.nan), pd.Series(index=column.index, dtype="str")
    if column.dtype != object:
        return np.full(len(column), np.nan), column.astype("str")
    cells = (cell / DAY if isinstance(cell, dt.timedelta) else cell for cell in column.tolist())
    values = np.array([cell if isinstance(cell, int | float) else np.nan for cell in cells], dtype=float)
    return values, column.where(np.isnan(values)).astype("str")


def plain_texts(column: pd.Series) -> pd.Series:
    """Cells as trimmed text in one Unicode form, with placeholders missing."""
    texts = column.astype("str").fillna("")
    foreign = ~texts.str.isascii()
    texts[foreign] = [
        unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'") for text in texts[foreign].tolist()
    ]
    texts = texts.str.strip()
    return texts.mask(texts.str.lower().isin(BLANKS) | texts.str.startswith(_NO_DATE))


def with_columns(table: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Like `assign`, for names that a user chose: `assign` cannot take one called `self`."""
    table = table.copy(deep=False)
    for name, values in columns.items():
        table[name] = values
    return table
