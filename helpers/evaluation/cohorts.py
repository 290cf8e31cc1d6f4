"""Train, validation, test and out-of-time cohorts. They are never resampled."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.evaluation.entities import Entities
from helpers.evaluation.splits import day_numbers, deal_groups, rarer_count
from helpers.findings import Finding, UserError

TRAIN, VALIDATION, TEST, OUT_OF_TIME = "train", "validation", "test", "out of time"
RETURNING = "returning entities"
FEWEST = 4
_LATE_SHARE, _ENOUGH_IN_TIME_ORDER = 0.2, 20


@dataclass(frozen=True)
class Cohorts:
    """Positions of each cohort's rows, and of those left out as `waiting` for an outcome or `repeats` of an entity."""

    rows: dict[str, np.ndarray]
    waiting: np.ndarray
    repeats: np.ndarray
    findings: list[Finding]

    @property
    def primary(self) -> str:
        return OUT_OF_TIME if OUT_OF_TIME in self.rows else TEST

    def table(self, outcome: np.ndarray, dates: pd.Series | None) -> pd.DataFrame:
        table = {
            name: ({} if dates is None else {"from": dates.iloc[rows].min(), "to": dates.iloc[rows].max()})
            | {"rows": len(rows), "events": outcome[rows].sum(), "prevalence": outcome[rows].mean()}
            for name, rows in self.rows.items()
        }
        return pd.DataFrame.from_dict(table, orient="index")


def _dealt(rows: np.ndarray, outcome: np.ndarray, owner: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    fifth = deal_groups(owner[rows], outcome[rows], 5, seed) if len(rows) else rows
    return {TRAIN: rows[fifth < 3], VALIDATION: rows[fifth == 3], TEST: rows[fifth == 4]}


def _in_time_order(rows: np.ndarray, days: np.ndarray, owner: np.ndarray, delay: int) -> dict[str, np.ndarray]:
    """Each cohort ends a label delay before the next starts, and loses the entities that an earlier one has."""
    starts = [-np.inf, *np.quantile(days[rows], [0.6, 0.83], method="lower"), np.inf]
    cohorts: dict[str, np.ndarray] = {}
    taken = np.zeros(owner.max() + 1, dtype=bool)
    for name, start, end in zip((TRAIN, VALIDATION, TEST), starts, starts[1:], strict=False):
        cohorts[name] = rows[(days[rows] >= start) & (days[rows] + delay < end) & ~taken[owner[rows]]]
        taken[owner[cohorts[name]]] = True
    return cohorts


def plan_cohorts(
    outcome: np.ndarray,
    dates: pd.Series | None,
    entities: Entities | None,
    delay_days: int = 0,
    out_of_time_from: dt.date | None = None,
    in_time_order: bool = False,
    seed: int = 0,
) -> Cohorts:
    """The latest fifth is out of time. Rows whose outcome was known by then are split 3:1:1, by entity.

    Of the latest rows, as many return as among the rows to score. If none may, those that do are a cohort of their own.
    """
    everyone = np.arange(len(outcome))
    owner = everyone if entities is None else entities.owners(seed)

    def enough(cohorts: dict[str, np.ndarray], fewest: int = FEWEST) -> bool:
        return all(rarer_count(outcome[rows]) >= fewest for rows in cohorts.values())

    if dates is None:
        message = (
            "There is no `date_column`, so there is no out-of-time evidence. "
            "The test cohort shows nothing about drift, and later rows usually score lower."
        )
        rows = _dealt(everyone, outcome, owner, seed)
        repeats = everyone[:0]
        findings = [Finding("NO_TIME_ORDER", None, message)]
    else:
        days = day_numbers(dates)
        start = (
            day_numbers(pd.Series([pd.Timestamp(out_of_time_from)]))[0]
            if out_of_time_from
            else np.quantile(days, 1 - _LATE_SHARE, method="lower")
        )
        known, latest, findings = everyone[days + delay_days < start], everyone[days >= start], []
        early, late = (known, latest) if entities is None else entities.like_scored(known, latest, seed)
        ordered = _in_time_order(early, days, owner, delay_days) if in_time_order and len(early) else {}
        if ordered and enough(ordered, _ENOUGH_IN_TIME_ORDER):
            rows, kept = ordered, np.concatenate(list(ordered.values()))
            repeats = np.setdiff1d(early[np.isin(days[early], days[kept])], kept)
        else:
            rows, repeats = _dealt(early, outcome, owner, seed), everyone[:0]
        rows[OUT_OF_TIME], returning = late, np.setdiff1d(latest, late)
        if entities and not any(entities.shares) and enough({RETURNING: returning}):
            rows[RETURNING], returning = returning, everyone[:0]
        repeats = np.concatenate([repeats, returning, np.setdiff1d(known, early)])
    if not enough(rows):
        counts = ", ".join(f"{name} {rarer_count(outcome[positions])}" for name, positions in rows.items())
        raise UserError(
            f"Each cohort needs {FEWEST} rows of each outcome, but the rarer one has: {counts}. "
            "Add rows, or check `label_delay_days` and `out_of_time_from`."
        )
    return Cohorts(rows, np.setdiff1d(everyone, np.concatenate([*rows.values(), repeats])), repeats, findings)


def prevalence_weights(outcome: np.ndarray, prevalence: float | None, sample_rate: float) -> np.ndarray:
    """Weights that turn a table with `sample_rate` events into a population with `prevalence`. An event weighs 1.

    >>> prevalence_weights(np.array([1, 0]), 0.01, 0.5)
    array([ 1., 99.])
    """
    other = 1.0 if prevalence is None else sample_rate / (1 - sample_rate) * (1 - prevalence) / prevalence
    return np.where(outcome == 1, 1.0, other)
