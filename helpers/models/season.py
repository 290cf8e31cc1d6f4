"""The overall level of a forecast, from last year's season.

Models share a total out well, but cannot see Christmas coming.
"""

import numpy as np
import pandas as pd

from helpers.data.transactions import YEAR
from helpers.models import lifetime
from helpers.models.snapshots import History

SHORTEST_OVERLAP, LONGEST_OVERLAP = 7, 180
STEADY_GROWTH = 1.6
FEWEST_CUSTOMERS = 200


def _overlap(history: History, anchor: int) -> int:
    """How many days before the anchor can be set beside the same days a year earlier."""
    return min(anchor - YEAR - history.log.start, LONGEST_OVERLAP)


def _trust(overlap: int) -> float:
    """The share of the growth in an overlap that is taken to be real."""
    return overlap / (overlap + 60)


def _repeating_last_year(history: History, anchor: int) -> float | None:
    """Last year's revenue in this window, grown as recent months have, less the part that newcomers will bring.

    Not for a log that has grown or shrunk fast, such as one that starts at a launch: there the trend would pass for a
    season.
    """
    revenue, overlap = history.daily["revenue"], _overlap(history, anchor)
    if overlap < SHORTEST_OVERLAP or not history.usable(anchor - history.horizon):
        return None
    now, then = (revenue.loc[end - overlap : end - 1].sum() for end in (anchor, anchor - YEAR))
    if then <= 0 or not 1 / STEADY_GROWTH < now / then < STEADY_GROWTH:
        return None
    growth = (now / then) ** _trust(overlap)
    recent = history.at(anchor - history.horizon)
    return float(
        revenue.loc[anchor - YEAR : anchor - YEAR + history.horizon - 1].sum() * growth * (1 - recent.newcomer_share)
    )


def growth_in_doubt(history: History, anchor: int) -> float:
    """The standard deviation, in logs, of the year's growth that a short overlap leaves unmeasured.

    Unmeasured, the growth may lie anywhere within the steady range.
    """
    if season_total(history, anchor) is None:
        return 0.0
    unmeasured = 1 - _trust(_overlap(history, anchor)) / _trust(LONGEST_OVERLAP)
    return float(np.log(STEADY_GROWTH) * np.sqrt(unmeasured / 3))


def _repeating_last_miss(history: History, anchor: int) -> float | None:
    """BG/NBD's total, corrected by as much as it missed by a year earlier."""
    if anchor - YEAR - history.log.start < LONGEST_OVERLAP or not history.usable(anchor - YEAR):
        return None
    then = history.at(anchor - YEAR)
    return float(
        history.at(anchor).features[lifetime.SPEND].sum() * then.actual.sum() / then.features[lifetime.SPEND].sum()
    )


def season_estimates(history: History, anchor: int) -> pd.Series:
    """Each available estimate of what the sampled customers will spend in the window.

    It reads nothing from the anchor on.
    """
    found = {}
    if history.horizon <= YEAR and history.usable(anchor) and len(history.at(anchor).features) >= FEWEST_CUSTOMERS:
        found = {
            "last year's revenue": _repeating_last_year(history, anchor),
            "last year's miss": _repeating_last_miss(history, anchor),
        }
    return pd.Series({name: total for name, total in found.items() if total and total > 0}, dtype=float)


def season_total(history: History, anchor: int) -> float | None:
    estimates = season_estimates(history, anchor)
    return float(np.exp(np.log(estimates).mean())) if len(estimates) else None


def level_factor(forecast: np.ndarray, total: float | None) -> float:
    """What to multiply a forecast by to reach the season's total."""
    return 1.0 if total is None or forecast.sum() <= 0 else total / forecast.sum()


def in_season(probability: np.ndarray, factor: float) -> np.ndarray:
    """The chance of a purchase when purchases come `factor` times as fast."""
    return 1 - (1 - probability) ** factor
