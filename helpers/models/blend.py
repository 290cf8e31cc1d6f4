"""Blending and calibration. Both are sums of log-odds, so one estimator does both and SHAP values still add up."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from helpers.evaluation.metrics import brier
from helpers.models.base import BASE, MarginClassifier, contributions, summed


class Calibration(NamedTuple):
    """A straight line in log-odds. It rises strictly, so it changes no ranking and makes no ties."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def learn(cls, outcome: np.ndarray, margin: np.ndarray, weights: np.ndarray | None = None) -> "Calibration":
        centre, spread = margin.mean(), margin.std() or 1.0
        line = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-8).fit(
            ((margin - centre) / spread)[:, None], outcome, weights
        )
        slope = max(float(line.coef_[0, 0]), 0.01) / spread
        return cls(float(slope), float(line.intercept_[0] - slope * centre))

    def probability(self, margin: np.ndarray) -> np.ndarray:
        return special.expit(self.slope * margin + self.intercept)


class Blend(MarginClassifier):
    """The weighted mean of its members' log-odds, then a calibration. A row's score does not depend on its batch."""

    def __init__(
        self,
        members: Mapping[str, Any],
        weights: Mapping[str, float] | None = None,
        slope: float = 1.0,
        intercept: float = 0.0,
    ) -> None:
        self.members = members
        self.weights = weights
        self.slope = slope
        self.intercept = intercept

    def shares(self) -> dict[str, float]:
        weights = self.weights or dict.fromkeys(self.members, 1.0)
        return {name: weight / sum(weights.values()) for name, weight in weights.items() if weight}

    def fit(self, X: Any, y: Any) -> Self:
        self.fitted_ = {name: clone(self.members[name]).fit(X, y) for name in self.shares()}
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        margins = {name: member.decision_function(X) for name, member in self.fitted_.items()}
        return self.slope * mix(margins, self.shares()) + self.intercept

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        parts = [contributions(self.fitted_[name], X) * share * self.slope for name, share in self.shares().items()]
        total = summed(pd.concat(parts, axis="columns"))
        return total.assign(**{BASE: total[BASE] + self.intercept})


def mix(margins: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    return np.average([margins[name] for name in weights], axis=0, weights=list(weights.values()))


def rank_average(margins: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of each member's percentile ranks. It depends on the batch, so it is shown and never shipped."""
    return pd.DataFrame(np.column_stack(margins)).rank(pct=True).mean(axis="columns").to_numpy()


def choose_calibration(outcomes: Sequence[np.ndarray], margins: Sequence[np.ndarray]) -> tuple[Calibration, pd.Series]:
    """Learn from the pooled folds, and keep what lowers the Brier score of folds that it did not learn from.

    A period's rate of events may not last, so correcting only the confidence is a candidate of its own.
    """

    def candidates(folds: Sequence[int]) -> dict[str, Calibration]:
        if not folds:
            return dict.fromkeys(["none", "slope only", "slope and level"], Calibration())
        outcome, margin = (np.concatenate([values[n] for n in folds]) for values in (outcomes, margins))
        line = Calibration.learn(outcome, margin)
        pivot = float(special.logit(special.expit(margin).mean()))
        return {
            "none": Calibration(),
            "slope only": Calibration(line.slope, (1 - line.slope) * pivot),
            "slope and level": line,
        }

    folds = range(len(outcomes))
    errors = pd.DataFrame(
        {
            name: brier(outcomes[n], line.probability(margins[n]))
            for name, line in candidates([m for m in folds if m != n]).items()
        }
        for n in folds
    )
    # A calibrator must help on average, and in the latest fold, which is most like what comes next.
    helps = errors.mean()[errors.iloc[-1] <= errors["none"].iloc[-1]]
    return candidates(folds)[helps.idxmin()], errors.mean().rename("Brier score out of sample")
