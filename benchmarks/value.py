"""The customer-value study on Online Retail II from four dates, beside its reference recipe and BG/NBD."""

import datetime as dt

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

from benchmarks.common import ROOT, report, run_study
from helpers.data.order_lines import LogLayout
from helpers.data.public import locate
from helpers.data.transactions import Log, to_day
from helpers.evaluation.money import r_squared
from helpers.models import lifetime
from helpers.models.snapshots import History, Snapshot
from helpers.tables.layout import Table

PARAMETERS = ROOT / "notebooks" / "parameters" / "online_retail.yaml"
DATES = ("2010-12-15", "2011-03-15", "2011-06-13", "2011-09-11")
COLUMNS = {
    "customer": "Customer ID",
    "date": "InvoiceDate",
    "quantity": "Quantity",
    "price": "Price",
    "order": "Invoice",
    "product": "StockCode",
}


def reference(earlier: Snapshot, now: Snapshot) -> np.ndarray:
    """A CatBoost hurdle on log spend, trained one window earlier, that zeroes customers under a probability of 0.5."""
    quiet, buys = {"iterations": 500, "verbose": 0, "allow_writing_files": False}, earlier.actual > 0
    chance = CatBoostClassifier(**quiet).fit(earlier.features, buys).predict_proba(now.features)[:, 1]
    logs = CatBoostRegressor(**quiet).fit(earlier.features[buys], np.log1p(earlier.actual[buys])).predict(now.features)
    return np.where(chance < 0.5, 0, chance * np.expm1(logs))


def main() -> None:
    history = History(Log(Table(locate("online_retail_ii")), LogLayout(COLUMNS)), 90)
    rows = {}
    for date in DATES:
        now = history.at(anchor := to_day(dt.date.fromisoformat(date)))
        metrics, cost = run_study("customer_value", "retail", PARAMETERS, as_of=date)
        expected, delivered = metrics["expected"], metrics["delivered"]
        rows[date] = {"customers": len(now.actual)}
        for name, forecast in {
            "reference": reference(history.at(anchor - 90), now),
            "BG/NBD": now.features[lifetime.SPEND].to_numpy(),
        }.items():
            rows[date] |= {
                f"{name} R2": r_squared(now.actual, forecast),
                f"{name} total": forecast.sum() / now.actual.sum() - 1,
            }
        rows[date] |= {
            "our R2": delivered["r2"],
            "our total": expected["value"] / delivered["total_spend"] - 1,
            "in range": expected["low"] <= delivered["total_spend"] <= expected["high"],
            "coverage": delivered["coverage"],
            "interval score over constant": delivered["interval_score"] / delivered["constant_width_score"],
            "seconds": cost.seconds,
            "champion": metrics["champion"],
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    report("Online Retail II, 90 days from each date", table)
    unexplained = (1 - table[["reference R2", "BG/NBD R2", "our R2"]]).sum()
    report(
        "Unexplained variance, summed over the dates",
        pd.DataFrame({"sum": unexplained, "over the reference's": unexplained / unexplained.iloc[0]}),
    )
