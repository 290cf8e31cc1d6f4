"""Judging forecasts of money: errors, deciles, segments and customers' intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from helpers.evaluation.intervals import interval

SEGMENTS = ["unlikely to buy", "low", "middle", "top"]
UNLIKELY = 0.15
COVERAGE = 0.8


def r_squared(actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray | None = None) -> float:
    spread = np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
    return float(1 - np.average((actual - forecast) ** 2, weights=weights) / (spread or np.nan))


def row_deviances(actual: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    unit = actual.mean() or 1.0
    return 2 * special.kl_div(actual, np.maximum(forecast, 0.01 * unit)) / unit


def deviance(actual: np.ndarray, forecast: np.ndarray) -> float:
    """Poisson deviance per unit of money. The true mean minimises it, and a few big spenders do not decide it."""
    return float(row_deviances(actual, forecast).mean())


def gain_curve(
    actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Shares of customers and of spend, from the highest forecast down. Equal forecasts are taken together."""
    step = np.unique(-forecast, return_inverse=True)[1]
    weights = np.ones(len(actual)) if weights is None else weights
    customers, spend = (
        np.concatenate([[0], np.cumsum(np.bincount(step, values))]) for values in (weights, weights * actual)
    )
    return customers / customers[-1], spend / (spend[-1] or np.nan)


def normalised_gini(actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray | None = None) -> float:
    """1 for a perfect order of customers and 0 for a random one."""
    ours, best = (np.trapezoid(*gain_curve(actual, order, weights)[::-1]) - 0.5 for order in (forecast, actual))
    return float(ours / (best or np.nan))


def measures(actual: np.ndarray, forecast: np.ndarray) -> dict[str, Callable[[np.ndarray], float]]:
    """Each measure as a function of row weights."""
    error, logs = np.abs(forecast - actual), (np.log1p(actual), np.log1p(forecast))
    relative = 2 * error / np.maximum(actual + forecast, 1e-12)
    return {
        "R2": lambda w: r_squared(actual, forecast, w),
        "RMSE": lambda w: np.sqrt(np.average(error**2, weights=w)),
        "MAE": lambda w: np.average(error, weights=w),
        "WAPE": lambda w: w @ error / (w @ actual or np.nan),
        "SMAPE": lambda w: np.average(relative, weights=w),
        "total error": lambda w: w @ forecast / (w @ actual or np.nan) - 1,
        "normalised Gini": lambda w: normalised_gini(actual, forecast, w),
        "R2 in logs": lambda w: r_squared(*logs, w),
        "RMSE in logs": lambda w: np.sqrt(np.average((logs[0] - logs[1]) ** 2, weights=w)),
        "MAE in logs": lambda w: np.average(np.abs(logs[0] - logs[1]), weights=w),
    }


def errors(actual: np.ndarray, forecast: np.ndarray) -> pd.DataFrame:
    """Every measure, with a 90% interval from resampling customers."""
    found = {name: interval(measure, len(actual)) for name, measure in measures(actual, forecast).items()}
    return pd.DataFrame(found.values(), list(found))


def by_group(actual: np.ndarray, forecast: np.ndarray, groups: pd.Categorical) -> pd.DataFrame:
    both = pd.DataFrame({"mean forecast": forecast, "mean spend": actual}).groupby(groups, observed=True)
    return both.mean().assign(
        customers=both.size(), **{"share of spend": both.sum()["mean spend"] / (actual.sum() or np.nan)}
    )


def deciles(forecast: np.ndarray) -> pd.Categorical:
    """1 for the tenth with the highest forecasts."""
    return pd.Categorical(np.argsort(np.argsort(-forecast, kind="stable")) * 10 // len(forecast) + 1)


def segment_limits(spend: np.ndarray) -> list[float]:
    """Where the middle and the top begin: half and nine tenths of the way up the amounts above zero."""
    return np.quantile(spend[spend > 0], [0.5, 0.9]).tolist() if spend.any() else [0.0, 0.0]


def segments(spend: np.ndarray, probability: np.ndarray, limits: list[float]) -> pd.Categorical:
    """A top spender is never hidden among those unlikely to buy."""
    level = np.searchsorted(limits, spend, side="right") + 1
    return pd.Categorical.from_codes(np.where((probability < UNLIKELY) & (level < 3), 0, level), SEGMENTS)


def interval_score(actual: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """Gneiting and Raftery's score of an 80% interval: its width, and a penalty for each miss. Lower is better."""
    return float(
        np.mean(high - low + 2 / (1 - COVERAGE) * (np.maximum(low - actual, 0) + np.maximum(actual - high, 0)))
    )


@dataclass(frozen=True)
class SpendBands:
    """A customer's 80% interval: what customers with a like forecast spent in backtests, as multiples of it."""

    forecasts: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def learn(cls, actual: np.ndarray, forecast: np.ndarray) -> "SpendBands":
        forecast = np.maximum(forecast, 1e-9)
        cuts = [
            share for share in (0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98) if min(share, 1 - share) * len(actual) >= 100
        ]
        band = np.searchsorted(np.quantile(forecast, cuts), forecast)
        multiples = pd.Series(actual / forecast).groupby(band)
        tail = (1 - COVERAGE) / 2
        return cls(
            pd.Series(forecast).groupby(band).median().to_numpy(),
            multiples.quantile(tail).to_numpy(),
            multiples.quantile(1 - tail).to_numpy(),
        )

    def around(self, forecast: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The interval always holds the forecast, and starts at zero for anyone who may well not buy."""
        low, high = (np.interp(forecast, self.forecasts, multiples) for multiples in (self.low, self.high))
        return np.where(probability < 0.85, 0, forecast * np.minimum(low, 1)), forecast * np.maximum(high, 1)


def coverage(actual: np.ndarray, forecasts: pd.DataFrame) -> pd.DataFrame:
    """How often the intervals held, in each segment and overall."""
    held = pd.DataFrame(
        {
            "coverage": (forecasts["low"] <= actual) & (actual <= forecasts["high"]),
            "mean width": forecasts["high"] - forecasts["low"],
        }
    )
    groups = held.groupby(forecasts["segment"], observed=True)
    overall = held.mean().to_frame("all").T.assign(customers=len(held))
    return pd.concat([groups.mean().assign(customers=groups.size())[::-1], overall])


def constant_width(
    past_actual: np.ndarray, past_forecast: np.ndarray, forecast: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The simple rival: the same margin for everyone, from the same backtests."""
    margin = np.quantile(np.abs(past_actual - past_forecast), COVERAGE)
    return np.maximum(forecast - margin, 0), forecast + margin


def delivered_figures(
    actual: np.ndarray, forecasts: pd.DataFrame, past_actual: np.ndarray, past_forecast: np.ndarray
) -> dict[str, float]:
    """How a finished forecast did, once its window has passed."""
    expected = forecasts["expected_spend"].to_numpy()
    return {
        "total_spend": actual.sum(),
        "r2": r_squared(actual, expected),
        "coverage": coverage(actual, forecasts).loc["all", "coverage"],
        "interval_score": interval_score(actual, forecasts["low"], forecasts["high"]),
        "constant_width_score": interval_score(actual, *constant_width(past_actual, past_forecast, expected)),
    }
