"""Writing scores: CSV that is safe to open in a spreadsheet, or exact Parquet."""

import csv
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from helpers.data.files import PARQUET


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
    if path.suffix.lower() in PARQUET:
        tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
        first = next(tables)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table.cast(first.schema))
        return
    with path.open("w", encoding="utf-8", newline="") as stream:
        for number, batch in enumerate(batches):
            safe = batch.assign(
                **{name: escaped(batch[name].astype("str")) for name in batch if batch[name].dtype.kind == "O"}
            )
            header = escaped(pd.Series(batch.columns, dtype="str")).tolist() if number == 0 else False
            safe.to_csv(stream, index=False, header=header, lineterminator="\n")


def holds_scores(path: Path, names: list[str]) -> bool:
    """Whether a file is empty, or has no columns but those that scoring writes."""
    if path.stat().st_size == 0:
        return True
    try:
        if path.suffix.lower() in PARQUET:
            found = pq.read_schema(path).names
        else:
            with path.open(encoding="utf-8", newline="") as stream:
                found = [name.removeprefix("'") for name in next(csv.reader(stream))]
    except (ValueError, csv.Error):
        return False
    return [name for name in found if not name.startswith("reason_")] == names
