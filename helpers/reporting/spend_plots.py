"""Charts that judge a forecast of money."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from helpers.evaluation.money import gain_curve
from helpers.reporting.plots import log_axis
from helpers.reporting.theme import GREY, RED, chart


def forecast_against_spend(
    actual: np.ndarray, forecast: np.ndarray, bands: pd.DataFrame, title: str, currency: str
) -> None:
    """Customers and decile means on logarithmic axes, where those who spent nothing lie on the floor; and residuals."""
    floor = max(float(np.quantile(forecast, 0.01)), forecast.mean() / 300, 1e-6)
    unit = f" ({currency})" if currency else ""
    across = np.maximum(forecast, floor)
    with chart(title, 2, height=3.5) as (left, right):
        left.scatter(across, np.maximum(actual, floor), s=4, alpha=0.25, linewidths=0, label="customers")
        left.plot(
            bands["mean forecast"].clip(lower=floor),
            bands["mean spend"].clip(lower=floor),
            "o-",
            color=RED,
            markersize=4,
            label="decile means",
        )
        left.plot(*[[floor, across.max()]] * 2, "--", color=GREY, linewidth=1)
        left.set(title="Spend (zero lies on the floor)", xlabel=f"forecast{unit}", ylabel=f"spend{unit}")
        left.legend(loc="upper left")
        right.scatter(across, actual - forecast, s=6, alpha=0.4, linewidths=0)
        right.axhline(0, color=GREY, linestyle="--", linewidth=1)
        right.set(title="Residuals", xlabel=f"forecast{unit}", ylabel=f"spend less forecast{unit}")
        for axes, which in ((left, "x"), (left, "y"), (right, "x")):
            log_axis(axes, which)


def gain_table(actual: np.ndarray, forecasts: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The share of spend reached by each share of customers, for each forecast, perfect foresight and chance."""
    shares = pd.Index(np.linspace(0, 1, 101), name="share of customers, from the highest forecast down")
    orders = {**forecasts, "perfect foresight": actual, "chance": np.zeros(len(actual))}
    return pd.DataFrame({name: np.interp(shares, *gain_curve(actual, order)) for name, order in orders.items()}, shares)
