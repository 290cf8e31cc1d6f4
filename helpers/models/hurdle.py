"""The two-stage hurdle: the chance of buying, times what buyers spend."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from helpers.models.base import as_frame, logit, rescaled
from helpers.models.blend import Calibration

_FEWEST = 10


class Hurdle(RegressorMixin, BaseEstimator):
    """P(buys), calibrated on held-out rows, times the expected spend of buyers, multiplied in money.

    The last `held_share` of the rows calibrate. Put the latest anchor last, and calibration is on the latest rows.
    """

    def __init__(self, classifier: Any, regressor: Any, held_share: float = 0.2) -> None:
        self.classifier = classifier
        self.regressor = regressor
        self.held_share = held_share

    def fit(self, X: Any, y: Any) -> Self:
        frame, y = as_frame(X), np.asarray(y, dtype=float)
        buys, cut = (y > 0).astype(int), int(len(y) * (1 - self.held_share))
        self.rate_, self.mean_ = float(buys.mean()), float(y[y > 0].mean()) if buys.any() else 0.0
        self.classifier_ = self.regressor_ = None
        self.calibration_ = list(Calibration())
        if min(np.bincount(buys[:cut], minlength=2)) >= _FEWEST:
            self.classifier_ = clone(self.classifier).fit(frame[:cut], buys[:cut])
            if min(np.bincount(buys[cut:], minlength=2)) >= _FEWEST:
                self.calibration_ = list(Calibration.learn(buys[cut:], self._margin(frame[cut:])))
        if buys.sum() >= _FEWEST:
            self.regressor_ = clone(self.regressor).fit(frame[y > 0], y[y > 0])
        return self

    def _margin(self, X: Any) -> np.ndarray:
        assert self.classifier_ is not None
        return logit(self.classifier_.predict_proba(as_frame(X))[:, 1])

    def purchase_probability(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.classifier_ is None:
            return np.full(len(X), self.rate_)
        return Calibration(*self.calibration_).probability(self._margin(X))

    def spend_if_buys(self, X: Any) -> np.ndarray:
        return (
            np.full(len(X), self.mean_)
            if self.regressor_ is None
            else np.maximum(self.regressor_.predict(as_frame(X)), 0)
        )

    def predict(self, X: Any) -> np.ndarray:
        return self.purchase_probability(X) * self.spend_if_buys(X)

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        """Both stages' SHAP values, each rescaled to the log of its output, so that they add up to log spend."""
        assert self.classifier_ is not None and self.regressor_ is not None
        line, amounts = Calibration(*self.calibration_), self.regressor_
        buying = rescaled(self.classifier_.contributions(X), lambda margin: np.log(line.probability(margin)))
        return buying + rescaled(
            amounts.contributions(X), lambda raw: np.log(np.maximum(amounts.amounts(raw), 1e-3 * self.mean_))
        )
