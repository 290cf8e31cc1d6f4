"""Order lines by the million: recency, frequency and value beside lifetimes, and the whole study on a growing log."""

import sys
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.common import ROOT, WORK, measured, report, run_papermill, run_study, score
from benchmarks.value import PARAMETERS
from helpers.data.public import locate

COPIES = (1, 25, 94)
SUMMARISED = (200_000, 20_000_000, 60_000_000)


def retail_times(copies: int) -> Path:
    """Online Retail II again and again, each copy with customers and orders of its own and its prices scaled."""
    path = WORK / f"retail_{copies}.parquet"
    if not path.exists():
        with duckdb.connect() as database:
            database.register("lines", pq.read_table(locate("online_retail_ii")))
            copy = """SELECT * REPLACE ("Customer ID" + 100000 * $n AS "Customer ID",
                      $n || '-' || Invoice AS Invoice,
                      round(Price * (1 + $n / 100), 2) AS Price) FROM lines"""
            tables = (database.sql(copy, params={"n": n}).to_arrow_table() for n in range(copies))
            first = next(tables)
            with pq.ParquetWriter(path, first.schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(table, 122_880)
    return path


def summaries(lines: int) -> None:
    """Each way runs in a process of its own, which reports the seconds after its imports."""
    sales, out = WORK / "sales.parquet", WORK / "summary.parquet"
    query = """SELECT CAST("Customer ID" AS BIGINT) AS customer, InvoiceDate AS date,
                      round(Quantity * Price, 2) AS amount
               FROM read_parquet($path) WHERE customer IS NOT NULL AND amount > 0 LIMIT $lines"""
    duckdb.sql(query, params={"path": str(retail_times(COPIES[-1])), "lines": lines}).write_parquet(str(sales))
    rows, found = {}, {}
    for way in ("lifetimes", "duckdb", *(["spark"] if find_spec("pyspark") else [])):
        cost = measured([sys.executable, ROOT / "benchmarks" / "summarise.py", way, sales, out])
        found[way] = pd.read_parquet(out).sort_index()
        rows[way] = {
            "seconds": found[way].attrs["seconds"],
            "GB": np.nan if way == "spark" else cost.gigabytes,
            "equal values": found[way].index.equals(found["lifetimes"].index)
            and np.allclose(found[way], found["lifetimes"]),
        }
    report(f"{pq.read_metadata(sales).num_rows:,} order lines to recency, frequency and value", rows)


def study(log: Path, with_papermill: bool) -> dict[str, object]:
    metrics, cost = run_study("customer_value", "retail_large", PARAMETERS, data=log)
    return {
        "lines": metrics["rows"]["read"],
        "studies run": cost,
        "papermill": run_papermill("customer_value", PARAMETERS, data=log) if with_papermill else "",
        "studies score": score("retail_large", log, "scores.csv"),
    }


def main() -> None:
    for lines in SUMMARISED:
        summaries(lines)
    duckdb.read_parquet(str(retail_times(COPIES[1]))).write_csv(str(text := WORK / "retail.csv"))
    rows = {f"{copies} times": study(retail_times(copies), copies < COPIES[-1]) for copies in COPIES}
    report(
        "The customer-value study on copies of Online Retail II", rows | {f"{COPIES[1]} times, CSV": study(text, False)}
    )
