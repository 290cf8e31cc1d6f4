"""The one interval routine, and the range that a study quotes for rows it has not seen."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from helpers.evaluation.metrics import Ranking, auc, auc_if_calibrated

DRAWS = 200
# How far the logit of an AUC moves between periods before any fold is seen, and how many folds that belief is worth.
USUAL_SWING, SWING_FOLDS = 0.12, 3

Statistic = Callable[[np.ndarray], float]


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        """
        >>> f"{Interval(0.9, 0.85, 0.93):.2f}"
        '0.90 (0.85 to 0.93)'
        """
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def place(self, value: float) -> str:
        return "inside" if self.holds(value) else "outside"


def resampled(statistic: Statistic, clusters: np.ndarray, seed: int = 0, draws: int = DRAWS) -> np.ndarray:
    """The statistic under row weights that draw whole clusters with replacement."""
    rng = np.random.default_rng(seed)
    distinct, cluster = np.unique(clusters, return_inverse=True)
    count = len(distinct)
    values = np.array(
        [statistic(np.bincount(rng.integers(count, size=count), minlength=count)[cluster]) for _ in range(draws)]
    )
    return values[np.isfinite(values)]


def interval(
    statistic: Statistic,
    rows: int,
    entities: np.ndarray | None = None,
    periods: np.ndarray | None = None,
    level: float = 0.9,
    seed: int = 0,
    draws: int = DRAWS,
) -> Interval:
    """A bootstrap interval for a statistic of row weights, resampling entities (or rows) and periods.

    Periods add only the variance that resampling entities has not counted already, by Cameron, Gelbach and
    Miller's two-way rule. Resampling both at once would count the rows' own noise three times.
    """
    value = statistic(np.ones(rows))
    entities = np.arange(rows) if entities is None else entities
    values = resampled(statistic, entities, seed, draws)
    if len(values) < draws / 2 or not np.isfinite(value):
        return Interval(value, np.nan, np.nan)
    stretch, variance = 1.0, values.var()
    if periods is not None and (count := len(np.unique(periods))) > 2 and variance > 0:
        cells = np.unique(np.column_stack([entities, periods]), axis=0, return_inverse=True)[1].ravel()
        shared = (
            variance if cells.max() + 1 == len(np.unique(entities)) else resampled(statistic, cells, seed, draws).var()
        )
        between = resampled(statistic, periods, seed, draws).var() * count / (count - 1)
        stretch = np.sqrt(1 + max(0, between - shared) / variance)
    # The draws give the spread and, through their quantiles, the lean; a few hundred are too few for the tails alone.
    half = special.ndtri(0.5 + level / 2) * np.sqrt(variance) * stretch
    lower, middle, upper = np.quantile(values, [0.05, 0.5, 0.95])
    lean = (upper - middle) / (upper - lower) if upper > lower else 0.5
    return Interval(value, float(value - 2 * half * (1 - lean)), float(value + 2 * half * lean))


def auc_interval(outcome: np.ndarray, scores: np.ndarray, entities: np.ndarray | None = None) -> Interval:
    found = interval(Ranking(outcome, scores).auc, len(outcome), entities)
    return found._replace(low=max(found.low, 0), high=min(found.high, 1))


def auc_difference(
    outcome: np.ndarray, scores: np.ndarray, baseline: np.ndarray, entities: np.ndarray | None = None
) -> Interval:
    """How much better one scorer ranks than another, paired on the same resampled rows."""
    ours, theirs = Ranking(outcome, scores), Ranking(outcome, baseline)
    return interval(lambda weights: ours.auc(weights) - theirs.auc(weights), len(outcome), entities)


def compare_aucs(
    outcome: np.ndarray, scores: Mapping[str, np.ndarray], against: str, entities: np.ndarray | None = None
) -> pd.DataFrame:
    """Each scorer's AUC, and its paired difference from one of them with a 90% interval."""
    rows = {
        name: (auc(outcome, own), *auc_difference(outcome, own, scores[against], entities))
        for name, own in scores.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["ROC-AUC", "difference", "low", "high"])


def rate_interval(events: np.ndarray, rows: np.ndarray, z: float = 1.645) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for rates, 90% by default."""
    centre = (events + z**2 / 2) / (rows + z**2)
    half = z * np.sqrt(events * (rows - events) / rows + z**2 / 4) / (rows + z**2)
    return centre - half, centre + half


def _logit(area: float | np.ndarray) -> np.ndarray:
    return special.logit(np.clip(area, 0.001, 0.999))


def auc_variance(area: float, events: float, others: float) -> float:
    """Hanley and McNeil's sampling variance of an AUC, carried to its logit."""
    area = float(np.clip(area, 0.01, 1 - 0.5 / max(min(events, others), 2)))
    pairs = (events - 1) * (area / (2 - area) - area**2) + (others - 1) * (2 * area**2 / (1 + area) - area**2)
    return (area * (1 - area) + pairs) / (events * others) / (area * (1 - area)) ** 2


def quote_auc(value: float, variance: float, freedom: float = np.inf) -> Interval:
    """A 90% range around an AUC from the variance of its logit, so that it stays between 0 and 1."""
    half = special.stdtrit(min(freedom, 1e6), 0.95) * np.sqrt(variance)
    low, high = special.expit(_logit(value) + np.array([-half, half]))
    return Interval(float(value), float(min(low, value)), float(high if value < 0.995 else 1))


def _period(outcome: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The logit of a period's AUC, and its sampling variance."""
    area = auc(outcome, scores)
    return float(_logit(area)), auc_variance(area, outcome.sum(), len(outcome) - outcome.sum())


def expected_auc(
    outcome: np.ndarray,
    probability: np.ndarray,
    earlier: Sequence[tuple[np.ndarray, np.ndarray]] = (),
    scored: np.ndarray | None = None,
    stretch: float = 1.0,
    entities: np.ndarray | None = None,
) -> Interval:
    """The AUC to expect on the scored rows, from held-out rows that chose nothing.

    `earlier` holds the outcomes and scores of the folds that chose. They may flatter, so they can only lower the value,
    and do so as far as the held-out rows are noisy. The value then moves halfway along the change in the label-free
    estimate. The range adds the noise of both sets of rows, that move, and the swing between periods times `stretch`,
    which is 0 for folds that are no periods.
    """
    centre, noise = _period(outcome, probability)
    design_effect = 1.0  # Rows of one entity say less than as many apart, in every period.
    if entities is not None:
        design_effect = max(1.0, float(_logit(resampled(Ranking(outcome, probability).auc, entities)).var()) / noise)
        noise *= design_effect
    swing = (USUAL_SWING * np.clip(centre / 2, 0.5, 1)) ** 2
    if earlier:
        areas, noises = np.array([_period(*period) for period in earlier]).T
        noises = noises * design_effect
        seen = max(0.0, np.var([*areas, centre], ddof=1) - np.mean([*noises, noise]))
        doubt = swing * stretch**2 * (1 + 1 / len(areas)) + noises.mean() / len(areas)
        swing = (SWING_FOLDS * swing + len(areas) * seen) / (SWING_FOLDS + len(areas))
        centre -= max(0.0, centre - areas.mean()) * noise / (noise + doubt)
    move, rows, rate = 0.0, len(outcome), outcome.mean()
    if scored is not None and len(scored) >= 100:
        move = float(_logit(auc_if_calibrated(scored)) - _logit(auc_if_calibrated(probability))) / 2
        rows = len(scored)
    value = float(special.expit(centre + move))
    future = auc_variance(value, max(rate * rows, 2), max((1 - rate) * rows, 2))
    # Both the held-out period and the scored one swing, but neighbours in time swing partly together.
    variance = 1.5 * swing * stretch**2 + noise + future + move**2
    return quote_auc(value, variance, 2 * (SWING_FOLDS + len(earlier)) if stretch else np.inf)


def expected_across_folds(
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    scored: np.ndarray | None = None,
    new_levels: float = 1.0,
    fold_levels: float = 1.0,
    clustering: float = 0.0,
    later: bool = False,
) -> Interval:
    """The AUC to expect on one more set of new levels, from folds' outcomes and probabilities.

    The value is their mean, moved halfway along the change in the label-free estimate. The range is the spread between
    folds, widened if the scored file has fewer `new_levels` than a fold. A few folds can agree by chance, so it is at
    least the noise of an AUC among that many levels, as far as the outcome goes by level (`clustering`, from 0 to 1).
    Single folds can be perfect, so the spread is taken on the AUC itself and not on its logit.
    """
    areas = np.array([auc(*fold) for fold in folds])
    value = float(areas.mean())
    if scored is not None and len(scored) >= 100:
        label_free = float(np.mean([auc_if_calibrated(probability) for _, probability in folds]))
        value = float(special.expit(_logit(value) + (_logit(auc_if_calibrated(scored)) - _logit(label_free)) / 2))
    slope = max(value * (1 - value), 0.01)
    noise = np.median([auc_variance(value, outcome.sum(), len(outcome) - outcome.sum()) for outcome, _ in folds])
    spread = max(areas.var(ddof=1), slope**2 * noise) * (np.clip(fold_levels / new_levels, 1, 4) + 1 / len(folds))
    few, typical = max(min(new_levels, fold_levels) / 2, 1), min(value, 0.95)
    spread = max(spread, clustering * typical * (1 - typical) / few)
    half = special.stdtrit(len(folds) + 1, 0.95) * np.sqrt(
        spread + later * (slope * USUAL_SWING) ** 2 + (value - areas.mean()) ** 2
    )
    return Interval(value, float(max(value - half, 0)), float(min(value + half, 1)))
