"""Order lines by the million: recency, frequency and value beside lifetimes, and the whole study on a growing log."""

import sys
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.common import ROOT, WORK, measured, report, run_study
from benchmarks.value import PARAMETERS
from helpers.data.public import locate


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


def summaries() -> None:
    """Each way runs in a process of its own, which reports the seconds after its imports."""
    sales = WORK / "sales.parquet"
    query = """SELECT CAST("Customer ID" AS BIGINT) AS customer, InvoiceDate AS date,
                      round(Quantity * Price, 2) AS amount
               FROM read_parquet($path) WHERE customer IS NOT NULL AND amount > 0 LIMIT 20000000"""
    duckdb.sql(query, params={"path": str(retail_times(25))}).write_parquet(str(sales))
    rows, found = {}, {}
    for way in ("lifetimes", "duckdb", *(["spark"] if find_spec("pyspark") else [])):
        cost = measured([sys.executable, ROOT / "benchmarks" / "summarise.py", way, sales, WORK / "summary.parquet"])
        found[way] = pd.read_parquet(WORK / "summary.parquet")
        equal = np.allclose(found[way], found["lifetimes"].loc[found[way].index]) and len(found[way]) == len(
            found["lifetimes"]
        )
        rows[way] = {
            "seconds": found[way].attrs["seconds"],
            "GB": np.nan if way == "spark" else cost.gigabytes,
            "equal values": equal,
        }
    report("20 million order lines to recency, frequency and value", rows)


def main() -> None:
    summaries()
    rows = {}
    for copies in (1, 25, 94):
        metrics, cost = run_study("customer_value", "retail_large", PARAMETERS, data=retail_times(copies))
        rows[f"{copies} times"] = {"lines": metrics["rows"]["read"], **cost._asdict()}
    report("The customer-value study on copies of Online Retail II", rows)
