"""How well BG/NBD describes the purchases it was fitted on."""

import numpy as np
import pandas as pd

from helpers.findings import Finding
from helpers.models import lifetime
from helpers.models.snapshots import History, Snapshot

_MOST = 8


def by_frequency(snapshot: Snapshot) -> pd.DataFrame:
    """Customers by their number of repeat purchases, observed and modelled."""
    features = snapshot.features
    chances = lifetime.frequency_chances(snapshot.lifetime.purchases_, features["age"].to_numpy(), _MOST)
    observed = np.bincount(features["frequency"].clip(upper=_MOST).astype(int), minlength=_MOST + 1)
    table = pd.DataFrame({"observed": observed, "BG/NBD": np.append(chances, 1 - chances.sum()) * len(features)})
    return table.rename_axis(f"repeat purchases ({_MOST} means {_MOST} or more)")


def over_time(history: History, snapshot: Snapshot) -> pd.DataFrame:
    """Repeat purchases in each whole week, observed and expected from when each customer first came."""
    daily = history.daily
    never = np.zeros(len(daily))
    by_age = np.diff(
        lifetime.expected_purchases(snapshot.lifetime.purchases_, never, never, never, np.arange(len(daily))), prepend=0
    )
    table = pd.DataFrame(
        {"observed": daily["repeat_purchases"], "BG/NBD": np.convolve(daily["first_purchases"], by_age)[: len(daily)]}
    )
    table = table[len(table) % 7 :]
    return table.groupby(pd.to_datetime(np.repeat(table.index[::7], 7), unit="D")).sum().rename_axis("week")


def alive_findings(snapshot: Snapshot) -> list[Finding]:
    if (share := (snapshot.features[lifetime.ALIVE] > 0.95).mean()) < 0.9:
        return []
    message = (
        f"BG/NBD takes {share:.0%} of the customers to be almost surely still active: it explains silence by slow "
        "buying. Its P(alive) is no churn risk here. Use `p_purchase` to find who is drifting away."
    )
    return [Finding("EVERYONE_ALIVE", None, message)]
