"""Writing scores: CSV that is safe to open in a spreadsheet, or exact Parquet."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.csv import WriteOptions, write_csv

from helpers.tables.parquet import SUFFIXES, write_parquet


def escaped(texts: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run as a formula, behind an apostrophe. A negative number is no formula.

    >>> escaped(pd.Series(["=1+1", "-5", "@home", "007"])).tolist()
    ["'=1+1", '-5', "'@home", '007']
    """
    risky = texts.str.lstrip().str.startswith(tuple("-=+@＝＋－＠")) | texts.str.startswith(("\t", "\r"))
    if not risky.any():
        return texts
    return texts.mask(risky & ~texts.str.fullmatch(r"-\d+(\.\d+)?"), "'" + texts)


def write_table(batches: Iterable[pd.DataFrame], path: Path) -> None:
    """Write batches with the same columns to one file, as Parquet if its suffix says so."""
    if path.suffix.lower() in SUFFIXES:
        write_parquet(batches, path)
        return
    with path.open("wb") as stream:
        for number, batch in enumerate(batches):
            if number == 0:
                _write_lines(pd.DataFrame([batch.columns]), stream)
            _write_lines(batch, stream)


def _write_lines(rows: pd.DataFrame, stream: BinaryIO) -> None:
    """Arrow quotes all text or none, so text is quoted only where one of these rows needs it."""
    texts = {name: escaped(column.astype("str")) for name, column in rows.items() if column.dtype.kind not in "fiu"}
    quoted = any(column.str.contains(r'[",\r\n]').any() for column in texts.values())
    # Arrow writes 1.0 as 1, and a column of those would be read back as integers.
    whole = {
        name: column.astype("str") for name, column in rows.select_dtypes("float").items() if (column % 1 == 0).all()
    }
    table = pa.Table.from_pandas(pd.DataFrame(dict(rows.items()) | texts | whole), preserve_index=False)
    write_csv(table, stream, WriteOptions(include_header=False, quoting_style="needed" if quoted else "none"))


def holds_scores(path: Path, names: list[str]) -> bool:
    """Whether a file is empty, or has no columns but those that scoring writes."""
    if path.stat().st_size == 0:
        return True
    try:
        if path.suffix.lower() in SUFFIXES:
            found = pq.read_schema(path).names
        else:
            with path.open(encoding="utf-8", newline="") as stream:
                found = [name.removeprefix("'") for name in next(csv.reader(stream))]
    except (ValueError, csv.Error):
        return False
    return [name for name in found if not name.startswith("reason_")] == names
