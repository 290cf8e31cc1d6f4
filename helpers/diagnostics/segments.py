"""Segments where a model is weaker than it is overall."""

import numpy as np
import pandas as pd

from helpers.diagnostics.bins import named_bins
from helpers.evaluation.intervals import auc_variance, quote_auc
from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import rarer_count

FEWEST_OUTCOMES = 25


def weak_segments(frame: pd.DataFrame, outcome: np.ndarray, probability: np.ndarray, most: int = 6) -> pd.DataFrame:
    """The segments with the lowest AUC, among those with 3% of the rows and enough of both outcomes."""
    rows = {}
    for name in frame:
        bins = named_bins(frame[name], 4)
        for level, inside in bins.groupby(bins, observed=True).indices.items():
            events = outcome[inside]
            if 0.03 <= len(inside) / len(frame) <= 0.9 and rarer_count(events) >= FEWEST_OUTCOMES:
                area = auc(events, probability[inside])
                found = quote_auc(area, auc_variance(area, events.sum(), len(events) - events.sum()))
                rows[f"{name}: {level}"] = (len(inside), *found, events.mean(), probability[inside].mean())
    columns = ["rows", "ROC-AUC", "low", "high", "observed rate", "predicted rate"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).sort_values("high", kind="stable").head(most)
