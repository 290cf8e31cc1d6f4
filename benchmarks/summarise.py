"""One way of summarising order lines, for `logs.py` to time: python summarise.py WAY LINES OUT."""

import sys
import time
from pathlib import Path

import pandas as pd

way, lines, out = sys.argv[1:]
if way == "lifetimes":
    from lifetimes.utils import summary_data_from_transaction_data

    start = time.perf_counter()
    summary = summary_data_from_transaction_data(pd.read_parquet(lines), "customer", "date", "amount")
    seconds = time.perf_counter() - start
    summary = summary.set_axis(summary.index.astype("str"))
else:
    from helpers.data.order_lines import LogLayout
    from helpers.data.transactions import Log
    from helpers.tables.layout import Table

    start = time.perf_counter()
    log = Log(Table(Path(lines)), LogLayout({role: role for role in ("customer", "date", "amount")}), engine=way)
    summary = log.summary(log.as_of, 90)
    seconds = time.perf_counter() - start
    # lifetimes counts a customer's age to the last day of the log, and we to the day after.
    summary = summary.assign(age=summary["age"] - 1)[["frequency", "recency", "age", "monetary value"]]
summary.attrs["seconds"] = seconds
summary.to_parquet(out)
