"""BG/NBD and Gamma-Gamma. lifetimes, which is archived, fits them; only their parameters leave this module."""

import contextlib
import io
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, TransformerMixin

from helpers.findings import UserError

PURCHASES, ALIVE, BUYS = "BG/NBD purchases", "BG/NBD P(alive)", "BG/NBD P(buys)"
ORDER_VALUE, SPEND, PERCENTILE = "Gamma-Gamma order value", "BG/NBD spend", "monetary percentile"
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
# Penalties and tolerances. A tight tolerance fails from precision loss at the very optimum, so a looser one follows.
_ATTEMPTS = [(0, 1e-7), (0, 1e-5), (1e-5, 1e-5), (1e-3, 1e-5), (1e-1, 1e-5)]
_MOST_VALUES = 30_000
# Where the likelihood has no peak, Gamma-Gamma's p runs off, and stops in a different place on each processor.
_LARGEST_P = 300


def cdnow_lines(sample: bool = False) -> pd.DataFrame:
    """The CDNOW log that ships inside lifetimes, read by path because its `datasets` module no longer imports."""
    spec = find_spec("lifetimes")
    assert spec is not None and spec.origin is not None
    path = Path(spec.origin).parent / "datasets" / f"CDNOW_{'sample' if sample else 'master'}.txt"
    lines = pd.read_csv(path, sep=r"\s+", header=None if sample else 0, dtype="str").iloc[:, [0, -3, -2, -1]]
    return lines.set_axis(["customer", "date", "discs", "dollars"], axis="columns")


def _fitted(fitter_name: str, *columns: Any, **options: Any) -> list[float] | None:
    """A fitter's parameters, with a penalty only if it does not converge without one.

    It prints and warns; we do not.
    """
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        import lifetimes

        for penalty, tolerance in _ATTEMPTS:
            with contextlib.suppress(lifetimes.utils.ConvergenceError, np.linalg.LinAlgError):
                found = getattr(lifetimes, fitter_name)(penalty).fit(*columns, tol=tolerance, **options).params_
                if found.between(1e-12, 1e7).all() and found.get("p", 0) < _LARGEST_P:
                    # The optimiser settles no more digits than these, and the rest differ between processors.
                    return [float(f"{value:.4g}") for value in found]
    return None


def fit_purchases(frequency: Any, recency: Any, age: Any) -> list[float]:
    """BG/NBD's r, alpha, a and b, from each distinct history once."""
    histories = (
        pd.DataFrame({"x": frequency, "t_x": recency, "T": age}).value_counts(sort=False).sort_index().reset_index()
    )
    found = _fitted("BetaGeoFitter", histories["x"], histories["t_x"], histories["T"], weights=histories["count"])
    if found is None:
        raise UserError("BG/NBD cannot be fitted to this log. It needs customers who come back on different days.")
    return found


def fit_values(frequency: np.ndarray, value: np.ndarray) -> list[float]:
    """Gamma-Gamma's p, q and v, from repeat buyers.

    Where it has no finite mean, a customer's own values all but rule.
    """
    repeat = np.flatnonzero((frequency > 0) & (value > 0))
    repeat = repeat[:: len(repeat) // _MOST_VALUES + 1]
    if not len(repeat):
        return [6.0, 2.0, 0.0]
    mean, unit = float(value[repeat].mean()), float(np.median(value[repeat]))
    p, q, v = _fitted("GammaGammaFitter", frequency[repeat], value[repeat] / unit, q_constraint=True) or (1, 1, 1)
    return [p, q, v * unit] if q > 1 and 0.5 < p * v * unit / (q - 1) / mean < 2 else [6.0, 2.0, mean / 6]


def alive(parameters: list[float], x: np.ndarray, t_x: np.ndarray, age: np.ndarray) -> np.ndarray:
    r, alpha, a, b = parameters
    gone = (r + x) * np.log((alpha + age) / (alpha + t_x)) + np.log(a / (b + (np.maximum(x, 1) - 1)))
    return np.where(x == 0, 1.0, special.expit(-gone))


def expected_purchases(
    parameters: list[float], x: np.ndarray, t_x: np.ndarray, age: np.ndarray, horizon: Any
) -> np.ndarray:
    """Purchases to expect in the horizon, integrated over the chance of dropping out: the closed form can be NaN.

    >>> float(expected_purchases([0.11, 2.24, 0.31, 0.5], *np.array([[0], [0], [1]]), 30).round(4)[0])
    0.5646
    """
    r, alpha, a, b = parameters
    counts, position = np.unique(x, return_inverse=True)
    total = np.zeros(len(x))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        dropout = np.maximum(special.betaincinv(a, b + counts, (node + 1) / 2), 1e-12)[position]
        total += weight / 2 * -np.expm1(-(r + x) * np.log1p(dropout * horizon / (alpha + age))) / dropout
    return alive(parameters, x, t_x, age) * total


def expected_value(parameters: list[float], x: np.ndarray, value: np.ndarray) -> np.ndarray:
    p, q, v = parameters
    return p * (v + x * value) / (p * x + q - 1)


def frequency_chances(parameters: list[float], age: np.ndarray, most: int) -> np.ndarray:
    """The mean chance of 0, 1, ... `most` - 1 repeat purchases among customers of these ages."""
    r, alpha, a, b = parameters
    x, share = np.arange(most)[:, None], age / (alpha + age)
    buying = np.exp(
        special.gammaln(r + x)
        - special.gammaln(r)
        - special.gammaln(x + 1)
        + r * np.log1p(-share)
        + special.xlogy(x, share)
    )
    staying = np.exp(special.betaln(a, b + x) - special.betaln(a, b))
    leaving = -np.diff(staying, axis=0, prepend=1)
    return (staying * buying + leaving * (1 - np.cumsum(buying, axis=0) + buying)).mean(axis=1)


class LifetimeFeatures(TransformerMixin, BaseEstimator):
    """Adds the two models' outputs to a per-customer summary. They are fitted on uncapped values, and see no target."""

    def __init__(self, horizon: int = 90) -> None:
        self.horizon = horizon

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.purchases_ = fit_purchases(X["frequency"], X["recency"], X["age"])
        self.values_ = fit_values(X["frequency"].to_numpy(), X["monetary value"].to_numpy())
        self.percentiles_ = np.quantile(X["total spend"], np.linspace(0, 1, 101))
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        x, t_x, age = (X[name].to_numpy() for name in ("frequency", "recency", "age"))
        r, alpha = self.purchases_[:2]
        purchases = expected_purchases(self.purchases_, x, t_x, age, self.horizon)
        living = alive(self.purchases_, x, t_x, age)
        value = expected_value(self.values_, x, X["monetary value"].to_numpy())
        added = {
            PURCHASES: purchases,
            ALIVE: living,
            BUYS: living * -np.expm1(-(r + x) * np.log1p(self.horizon / (alpha + age))),
            ORDER_VALUE: value,
            SPEND: purchases * value,
            PERCENTILE: np.searchsorted(self.percentiles_[1:], X["total spend"], side="right").astype(float),
        }
        return X.assign(**added)

    def parameters(self) -> pd.Series:
        return pd.Series(
            [*self.purchases_, *self.values_], ["r", "alpha (days)", "a", "b", "p", "q", "v"], name="value"
        )
