"""Models of a customer's spend in money, and the leaderboard's list of them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge

from helpers.models import lifetime
from helpers.models.boosters import TreeClassifier, TreeRegressor, forest_settings
from helpers.models.dense import fixed_effort
from helpers.models.hurdle import Hurdle

BG_NBD = "BG/NBD × Gamma-Gamma"
RELATIVE = "Relative spend"
AVERAGE = "Relative spend and BG/NBD"
ENSEMBLE = "Weighted ensemble"
NAIVE = ("Mean", "Last period's spend")
MONEY = [
    *("monetary value", "total spend", "revenue a day", "spend a purchase day", "largest order", "last period's spend"),
    *("spend in 30 days", "spend in 90 days", "spend in 180 days", "spend in 365 days", "last year's window"),
    *(lifetime.ORDER_VALUE, lifetime.SPEND),
]
MONOTONE = {"days since purchase": -1, "return rate": -1} | dict.fromkeys(
    [
        "frequency",
        "monetary value",
        lifetime.PURCHASES,
        lifetime.ALIVE,
        lifetime.BUYS,
        lifetime.ORDER_VALUE,
        lifetime.SPEND,
    ],
    1,
)


class ColumnForecast(RegressorMixin, BaseEstimator):
    """Forecasts one feature as it is or, without a column, the training mean."""

    def __init__(self, column: str | None = None) -> None:
        self.column = column

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.full(len(X), self.mean_) if self.column is None else X[self.column].to_numpy()


def own_scale(X: pd.DataFrame) -> np.ndarray:
    """What a customer might spend, mostly by BG/NBD and partly by the last period. Never zero."""
    return (
        0.75 * X[lifetime.SPEND] + 0.25 * X["last period's spend"] + 0.01 * X[lifetime.ORDER_VALUE]
    ).to_numpy() + 1e-9


class LinearSpend(RegressorMixin, BaseEstimator):
    """Least squares, ridge or elastic net on uncapped features. Big spenders vary more, so their rows weigh less."""

    def __init__(self, penalty: float = 0.0, l1_ratio: float = 0.0) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.columns_, values, unit = list(X), X.fillna(0).to_numpy(), float(np.mean(y)) or 1.0
        weights = 1 / (own_scale(X) + unit)
        weights /= weights.mean()
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
        if self.l1_ratio:
            model = ElasticNet(self.penalty, l1_ratio=self.l1_ratio, precompute=True, max_iter=300)
        else:
            model = Ridge(self.penalty * len(values)) if self.penalty else LinearRegression()
        with fixed_effort():
            model.fit(values / spread, np.asarray(y) / unit, sample_weight=weights)
        self.coef_, self.intercept_ = unit * model.coef_ / spread, unit * float(model.intercept_)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.maximum(X[self.columns_].fillna(0).to_numpy() @ self.coef_ + self.intercept_, 0)


class RelativeSpend(RegressorMixin, BaseEstimator):
    """Trees forecast spend as a multiple of each customer's own scale, so a big spender needs no peer in training."""

    def __init__(self, trees: TreeRegressor) -> None:
        self.trees = trees

    @staticmethod
    def _relative(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name] / own_scale(X) for name in MONEY})

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        scale = own_scale(X)
        # With these weights the Tweedie loss of the multiple is the Tweedie loss of the money.
        weights = scale**0.7
        self.trees_ = clone(self.trees).fit(self._relative(X), np.asarray(y) / scale, weights / weights.mean())
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return own_scale(X) * self.trees_.predict(self._relative(X))


class SpendAverage(RegressorMixin, BaseEstimator):
    """A weighted mean of forecasts, in money."""

    def __init__(self, members: Mapping[str, Any], weights: Mapping[str, float]) -> None:
        self.members = members
        self.weights = weights

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.fitted_ = {name: clone(self.members[name]).fit(X, y) for name in self.weights}
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.sum(
            [weight * np.maximum(self.fitted_[name].predict(X), 0) for name, weight in self.weights.items()], axis=0
        )


def candidates(trees: int, seed: int) -> dict[str, Any]:
    """The leaderboard's single models, from simple to complex."""
    shared: dict[str, Any] = {"trees": trees // 3, "rate": 0.05, "bins": 63, "seed": seed}
    settings = {
        "Random forest": forest_settings(trees // 10, leaves=100, min_leaf=10, seed=seed),
        "XGBoost": shared | {"library": "xgboost", "depth": 4, "min_leaf": 10, "monotone": MONOTONE},
        "LightGBM": shared | {"leaves": 15, "min_leaf": 30, "monotone": MONOTONE},
        "CatBoost": shared | {"library": "catboost", "depth": 5, "rate": 0.08},
    }
    # CatBoost's Tweedie loss diverges on heavy tails; squared error is also least at the true mean.
    amounts = {
        name: TreeRegressor(**own, loss="squared" if name == "CatBoost" else "tweedie")
        for name, own in settings.items()
    }
    slower: dict[str, Any] = shared | {"rate": 0.03}
    return {
        NAIVE[0]: ColumnForecast(),
        NAIVE[1]: ColumnForecast("last period's spend"),
        BG_NBD: ColumnForecast(lifetime.SPEND),
        "Linear": LinearSpend(),
        "Ridge": LinearSpend(0.03),
        "Elastic net": LinearSpend(0.02, 0.5),
        **amounts,
        **{f"{name} hurdle": Hurdle(TreeClassifier(**settings[name]), amounts[name]) for name in settings},
        RELATIVE: RelativeSpend(TreeRegressor(**slower, leaves=12, min_leaf=100, l2=30, loss="tweedie")),
    }
