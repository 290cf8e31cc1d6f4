"""Backtests of spend models: the leaderboard, the choice of a champion, and the range of the total."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from helpers.evaluation import money
from helpers.evaluation.intervals import Interval, interval
from helpers.models.boosters import TreeRegressor
from helpers.models.hurdle import Hurdle
from helpers.models.parallel import each_pair
from helpers.models.season import level_factor, season_total
from helpers.models.snapshots import History, Snapshot
from helpers.models.validation import fit

R2_SLACK = 0.05
# The usual miss of a total, in logs, before any backtest is seen: with and without a year to learn the season from.
USUAL_MISS = {True: 0.12, False: 0.22}

Forecasts = Mapping[str, Sequence[np.ndarray]]


@dataclass(frozen=True)
class Backtest:
    """A judged anchor, the rows that were complete by then, and the season's total if a year was known by then."""

    judged: Snapshot
    anchors: list[int]
    train: pd.DataFrame
    train_spend: np.ndarray
    total: float | None

    @classmethod
    def at(cls, history: History, anchor: int, most_rows: int) -> "Backtest":
        return cls(
            history.at(anchor),
            history.training_anchors(anchor),
            *history.training_rows(anchor, most_rows),
            season_total(history, anchor),
        )

    def over(self, full: History) -> "Backtest":
        """For a model that needs no training rows: the last window of the full horizon, if the log has room for one."""
        anchor = full.log.as_of - full.horizon
        return replace(self, judged=full.at(anchor), total=season_total(full, anchor)) if full.usable(anchor) else self

    def fit(self, model: Any) -> Any:
        return fit(model, self.train, self.train_spend)

    def levelled(self, forecast: np.ndarray) -> np.ndarray:
        return forecast * level_factor(forecast, self.total)

    def raw(self, model: Any) -> np.ndarray:
        return np.maximum(self.fit(model).predict(self.judged.features), 0)


def describe_backtests(backtests: Sequence[Backtest]) -> pd.DataFrame:
    rows = {
        test.judged.name: {
            "use": "judges" if test is backtests[-1] else "chooses",
            "training anchors": len(test.anchors),
            "customers": len(test.judged.actual),
            "share who bought": np.mean(test.judged.actual > 0),
            "their spend": test.judged.actual.sum(),
            "newcomers' share of revenue": test.judged.newcomer_share,
            "season known": test.total is not None,
        }
        for test in backtests
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def raw_forecasts(models: Mapping[str, Any], backtests: Sequence[Backtest]) -> dict[str, list[np.ndarray]]:
    return dict(zip(models, each_pair(lambda model, test: test.raw(model), models.values(), backtests), strict=True))


def averaged(forecasts: Forecasts, weights: Mapping[str, float]) -> list[np.ndarray]:
    """What `SpendAverage` would forecast, from its members' forecasts."""
    return [
        np.array(list(weights.values())) @ np.array(parts)
        for parts in zip(*(forecasts[name] for name in weights), strict=True)
    ]


def judge(forecasts: Sequence[np.ndarray], backtests: Sequence[Backtest]) -> pd.Series:
    """One model's errors, averaged over the anchors. Those with more anchors to train on count for more."""
    rows = []
    for forecast, test in zip(forecasts, backtests, strict=True):
        actual, forecast = test.judged.actual, test.levelled(forecast)
        found = money.measures(actual, forecast)
        named = {name: found[name](np.ones(len(actual))) for name in ("R2", "WAPE", "normalised Gini", "total error")}
        rows.append({"deviance": money.deviance(actual, forecast), **named})
    table, weights = pd.DataFrame(rows), pd.Series([len(test.anchors) for test in backtests])
    return table.mul(weights, axis="index").sum() / table.notna().mul(weights, axis="index").sum()


def leaderboard(forecasts: Forecasts, backtests: Sequence[Backtest]) -> pd.DataFrame:
    """The models by deviance. All are brought to the season's level, where it is known."""
    table = pd.DataFrame({name: judge(own, backtests) for name, own in forecasts.items()}).T
    return table.sort_values("deviance", kind="stable")


def compare_deviances(actual: np.ndarray, forecasts: Mapping[str, np.ndarray], against: str) -> pd.DataFrame:
    """Each forecast's deviance, and its difference from one of them, paired by customer, with a 90% interval."""
    losses = {name: money.row_deviances(actual, forecast) for name, forecast in forecasts.items()}
    rows = {
        name: (own.mean(), *interval(partial(np.average, own - losses[against], None), len(actual)))
        for name, own in losses.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["deviance", "difference", "low", "high"])


def champion_of(board: pd.DataFrame) -> str:
    """The lowest deviance among the models whose R2 in money is near the best."""
    return str(board["deviance"][~(board["R2"] < board["R2"].max() - R2_SLACK)].idxmin())


def ensemble_weights(forecasts: Forecasts, backtests: Sequence[Backtest], members: Sequence[str]) -> dict[str, float]:
    """Non-negative weights that sum to 1, drawn halfway to equal ones because a few anchors prove little."""
    columns, targets = [], []
    for number, test in enumerate(backtests):
        parts = np.column_stack([forecasts[name][number] for name in members])
        parts = parts * test.judged.actual.sum() / np.maximum(parts.sum(axis=0), 1e-12)
        spread = np.sqrt(parts.mean(axis=1) + parts.mean() + 1e-12)
        columns.append(parts / spread[:, None])
        targets.append(test.judged.actual / spread)
    weights = optimize.nnls(np.concatenate(columns), np.concatenate(targets))[0] + 1e-12
    return dict(zip(members, (weights / weights.sum() / 2 + 0.5 / len(members)).tolist(), strict=True))


def log_mistakes(hurdle: Hurdle, test: Backtest, seed: int) -> pd.Series:
    """The total that three ways of joining the two stages give, over the true total."""
    features, buyers = test.judged.features, test.train_spend > 0
    chance = hurdle.purchase_probability(features)
    totals = {"P(buys) × mean spend, in money": hurdle.predict(features)}
    if buyers.sum() >= 2:
        mean_log = fit(
            TreeRegressor(trees=100, leaves=15, seed=seed), test.train[buyers], np.log1p(test.train_spend[buyers])
        ).predict(features)
        totals |= {
            "P(buys) × exp(mean log spend)": chance * np.expm1(mean_log),
            "exp(P(buys) × mean log spend)": np.expm1(chance * mean_log),
        }
    return pd.Series({name: forecast.sum() / (test.judged.actual.sum() or np.nan) for name, forecast in totals.items()})


def total_spread(
    forecasts: Sequence[np.ndarray], backtests: Sequence[Backtest], seasonal: bool, rehearsed: bool
) -> float:
    """Half the width, in logs, of the total's 90% range: from the misses of like backtests and a prior worth two."""
    misses = [
        np.log(max(test.judged.actual.sum(), 1e-9) / max(forecast.sum(), 1e-9)).clip(-2, 2)
        for forecast, test in zip(forecasts, backtests, strict=True)
        if test.total is not None or not seasonal
    ]
    variance = (2 * USUAL_MISS[seasonal] ** 2 + np.sum(np.square(misses))) / (2 + len(misses))
    last = backtests[-1].judged.actual
    apart = last - forecasts[-1] * level_factor(forecasts[-1], last.sum())
    among_customers = np.sum(apart**2) / (last.sum() ** 2 or 1)
    half = special.stdtrit(6 + len(misses), 0.95) * np.sqrt(variance + among_customers)
    return float(half * (1 if rehearsed else 1.5))


def total_range(total: float, spread: float) -> Interval:
    return Interval(float(total), float(total * np.exp(-spread)), float(total * np.exp(spread)))
