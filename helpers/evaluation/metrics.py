"""Ranking and probability metrics that take row weights, so that resampling them is cheap."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Ranking:
    """Scores sorted once. Rows with equal scores are always flagged together.

    >>> Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc()
    0.75
    """

    def __init__(self, outcome: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> None:
        negated, self._step = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
        self.thresholds = -negated
        base = 1.0 if weights is None else np.asarray(weights, dtype=float)
        self._event = np.asarray(outcome, dtype=float) * base
        self._other = base - self._event

    def flagged(self, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Events and other rows flagged: with nobody flagged, then at each threshold from the top."""
        events, others = (
            np.concatenate([[0], np.cumsum(np.bincount(self._step, rows * weights))])
            for rows in (self._event, self._other)
        )
        return events, others

    def roc(self, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """False-positive rates and recalls. They are missing if an outcome is absent."""
        events, others = self.flagged(weights)
        return others / (others[-1] or np.nan), events / (events[-1] or np.nan)

    def auc(self, weights: np.ndarray | float = 1.0) -> float:
        false_rate, recall = self.roc(weights)
        return float(np.trapezoid(recall, false_rate))

    def ks(self, weights: np.ndarray | float = 1.0) -> float:
        false_rate, recall = self.roc(weights)
        return float(np.abs(recall - false_rate).max())

    def precision_recall(self, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        events, others = self.flagged(weights)
        return events[1:] / np.maximum(events + others, 1e-300)[1:], events[1:] / (events[-1] or np.nan)

    def average_precision(self, weights: np.ndarray | float = 1.0) -> float:
        precision, recall = self.precision_recall(weights)
        return float(np.sum(np.diff(recall, prepend=0) * precision))

    def step_at_fpr(self, cap: float, weights: np.ndarray | float = 1.0) -> int:
        """The last step whose false-positive rate is within the cap. A tie that would break it is left out whole."""
        return max(0, int(np.searchsorted(self.roc(weights)[0], cap * (1 + 1e-12), side="right")) - 1)

    def recall_at_fpr(self, cap: float, weights: np.ndarray | float = 1.0) -> float:
        return float(self.roc(weights)[1][self.step_at_fpr(cap, weights)])

    def threshold(self, step: int) -> float:
        """Rows that score this or more are flagged at the step."""
        return float(self.thresholds[step - 1]) if step else np.inf


def auc(outcome: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    return Ranking(outcome, scores, weights).auc()


def brier(outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean squared error of probabilities."""
    errors = np.asarray(probability, dtype=float) - np.asarray(outcome, dtype=float)
    return float(np.average(errors**2, weights=None if weights is None else np.asarray(weights, dtype=float)))


def auc_if_calibrated(probability: ArrayLike) -> float:
    """The AUC that rows would give if their probabilities were true. It needs no outcomes."""
    return auc(probability, probability)


def reliability(
    outcome: np.ndarray, probability: np.ndarray, weights: np.ndarray | None = None, bands: int = 10
) -> pd.DataFrame:
    """Predicted and observed rates in bands of about equal numbers of rows."""
    weights = np.ones(len(outcome)) if weights is None else weights
    band = np.searchsorted(np.unique(np.quantile(probability, np.arange(1, bands) / bands)), probability)
    sums = pd.DataFrame(
        {"rows": 1, "weight": weights, "predicted": probability * weights, "observed": outcome * weights}
    )
    sums = sums.groupby(band).sum()
    rates = sums[["predicted", "observed"]].div(sums["weight"], axis="index")
    return rates.assign(rows=sums["rows"]).set_axis(pd.RangeIndex(1, len(sums) + 1, name="band"))
