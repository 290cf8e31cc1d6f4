"""The log as it looked at earlier anchors, and which anchors train, choose and judge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from helpers.data.transactions import Log, to_date
from helpers.findings import UserError
from helpers.models.lifetime import LifetimeFeatures
from helpers.models.validation import fit

FEWEST_REPEATERS = 20
MOST_ANCHORS, MOST_VALIDATIONS = 12, 3
SHORTEST_HORIZON = 3


@dataclass(frozen=True)
class Snapshot:
    """Features from before an anchor, and what those customers, and newcomers, spent in the window after it."""

    anchor: int
    lifetime: LifetimeFeatures
    features: pd.DataFrame
    actual: np.ndarray
    newcomers: float

    @property
    def name(self) -> str:
        return str(to_date(self.anchor))

    @property
    def newcomer_share(self) -> float:
        return self.newcomers / ((self.newcomers + self.actual.sum()) or 1)


class History:
    """Snapshots of the sampled customers, each made once. A window that reaches past `as_of` has no target.

    `own` is the step that adds the analyst's columns to each summary.
    """

    def __init__(self, log: Log, horizon: int, own: Any = None) -> None:
        self.log, self.horizon, self.own, self.daily = log, horizon, own, log.daily()
        self._summaries: dict[int, pd.DataFrame] = {}
        self._snapshots: dict[int, Snapshot] = {}

    def _summary(self, anchor: int) -> pd.DataFrame:
        if anchor not in self._summaries:
            summary = self.log.summary(anchor, self.horizon, sampled=True)
            self._summaries[anchor] = self.own.transform(summary) if self.own and len(summary) else summary
        return self._summaries[anchor]

    def usable(self, anchor: int) -> bool:
        """Whether enough customers had come back by the anchor to fit anything."""
        return (
            anchor - self.log.start >= self.horizon / 2
            and (self._summary(anchor)["frequency"] > 0).sum() >= FEWEST_REPEATERS
        )

    def at(self, anchor: int) -> Snapshot:
        if anchor not in self._snapshots:
            summary = self._summary(anchor)
            lifetime = fit(LifetimeFeatures(self.horizon), summary, None)
            actual, newcomers = np.full(len(summary), np.nan), np.nan
            if anchor + self.horizon <= self.log.as_of:
                spend = self.log.spend(anchor, self.horizon, sampled=True)
                actual = spend.reindex(summary.index, fill_value=0).to_numpy()
                newcomers = spend[~spend.index.isin(summary.index)].sum()
            self._snapshots[anchor] = Snapshot(anchor, lifetime, lifetime.transform(summary), actual, float(newcomers))
        return self._snapshots[anchor]

    def training_anchors(self, judged: int) -> list[int]:
        """Anchors a third of a horizon apart, oldest first, whose windows all end before the judged one starts."""
        offsets = [self.horizon + round(n * self.horizon / 3) for n in range(MOST_ANCHORS)]
        return [judged - offset for offset in reversed(offsets) if self.usable(judged - offset)]

    def training_rows(self, judged: int, most: int) -> tuple[pd.DataFrame, np.ndarray]:
        """The training anchors' rows, oldest first.

        Past `most` rows, each anchor gives an equal share of its customers.
        """
        snapshots = [self.at(anchor) for anchor in self.training_anchors(judged)]
        features = pd.concat([s.features for s in snapshots], ignore_index=True)
        actual = np.concatenate([s.actual for s in snapshots])
        rows = np.sort(np.random.default_rng(0).permutation(len(actual))[:most])
        return features.iloc[rows], actual[rows]

    def judged_anchors(self) -> list[int]:
        """Anchors whose windows do not overlap, oldest first. The last one judges; those before it choose."""
        anchors = [self.log.as_of - n * self.horizon for n in range(MOST_VALIDATIONS + 1, 0, -1)]
        return [anchor for anchor in anchors if self.training_anchors(anchor)]


def plan_history(log: Log, horizon: int, own: Any = None) -> tuple[History, History]:
    """The history at the forecast's horizon, and the one to rehearse on, whose horizon is shortened until it fits."""
    full = rehearsal = History(log, horizon, own)
    while len(rehearsal.judged_anchors()) < 2:
        shorter = min(rehearsal.horizon * 2 // 3, (log.as_of - log.start) // 4)
        if shorter < min(SHORTEST_HORIZON, horizon):
            raise UserError(
                "The log has too little to forecast from: "
                f"{log.as_of - log.start:,} days and {int(full.daily['repeat_purchases'].sum()):,} repeat purchases. "
                f"It needs a few weeks, and {FEWEST_REPEATERS} customers who came back well before its end."
            )
        rehearsal = History(log, shorter, own)
    return full, rehearsal
