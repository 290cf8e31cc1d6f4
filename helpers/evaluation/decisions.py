"""Cutoffs and what follows from them: confusion counts and costs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def cost_cutoff(false_alarm_cost: float, miss_cost: float) -> float:
    """The probability above which acting costs less, on average, than not acting.

    >>> cost_cutoff(1, 3)
    0.25
    """
    return false_alarm_cost / (false_alarm_cost + miss_cost)


def confusion(outcome: np.ndarray, flagged: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """The four counts, and the rates made of them."""
    quiet, alarms, missed, caught = np.bincount(2 * outcome.astype(int) + flagged, weights, minlength=4).tolist()

    def share(part: float, whole: float) -> float:
        return part / whole if whole else np.nan

    total = quiet + alarms + missed + caught
    return {
        "caught": caught,
        "missed": missed,
        "false alarms": alarms,
        "rightly left": quiet,
        "precision": share(caught, caught + alarms),
        "recall": share(caught, caught + missed),
        "F1": share(2 * caught, 2 * caught + alarms + missed),
        "FPR": share(alarms, alarms + quiet),
        "accuracy": share(caught + quiet, total),
        "flagged share": share(caught + alarms, total),
    }


def row_costs(outcome: np.ndarray, flagged: np.ndarray, false_alarm_cost: float, miss_cost: float) -> np.ndarray:
    return np.where(outcome == 1, ~flagged * miss_cost, flagged * false_alarm_cost)


def policy_table(
    outcome: np.ndarray, policies: Mapping[str, np.ndarray], false_alarm_cost: float, miss_cost: float
) -> pd.DataFrame:
    """Confusion metrics and the cost per 100 rows of each way of flagging."""
    rows = {
        name: confusion(outcome, flagged)
        | {"cost per 100 rows": 100 * row_costs(outcome, flagged, false_alarm_cost, miss_cost).mean()}
        for name, flagged in policies.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")
