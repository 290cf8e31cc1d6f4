"""The one rule for stray dates: a placeholder such as 1900 or 2099, or a few rows long before or after the rest."""

import numpy as np
import pandas as pd

from helpers.findings import Finding, listing

FEW_SHARE = 0.01
SHORTEST_GAP, GAP_FACTOR, LONG, FAR = 14, 3, 180, 3_650


def stray_days(rows: pd.Series) -> pd.Series:
    """Of the number of rows on each day, the part that is stray.

    A gap sets days apart if it is over ten years long; or if few rows lie beyond it, and it is over two weeks and
    three times as long as any gap further in. Beyond half a year, the rows of up to three days count as few.

    >>> days = pd.Series(5, pd.date_range("2024-01-01", "2024-06-30"))
    >>> days[pd.Timestamp("2024-09-01")] = 1
    >>> stray_days(days).to_dict()
    {Timestamp('2024-09-01 00:00:00'): 1}
    """
    rows = rows.sort_index()
    if len(rows) < 2:
        return rows[:0]
    gaps, before = np.diff(rows.index.to_numpy()) / np.timedelta64(1, "D"), rows.cumsum().to_numpy()[:-1]
    total, near = rows.sum(), np.where(gaps > FAR, 0, gaps)
    few = max(FEW_SHARE * total, min(3, total // 10))
    lone_days = np.where(gaps > LONG, min(3, len(rows) // 20), 0)
    early = np.flatnonzero((before <= few) | (np.arange(len(gaps)) < lone_days))[::-1]
    late = np.flatnonzero((total - before <= few) | (np.arange(len(gaps))[::-1] < lone_days))
    usual = np.delete(near, [*early, *late]).max(initial=0)
    apart = gaps > FAR
    for outwards in (early, late):
        further_in = np.maximum.accumulate([usual, *near[outwards]])[:-1]
        apart[outwards] |= gaps[outwards] > np.maximum(SHORTEST_GAP, GAP_FACTOR * further_in)
    piece = np.concatenate([[0], np.cumsum(apart)])
    # A placeholder can be in most rows, so the piece with the most days is the real one.
    return rows[piece != rows.groupby(piece).agg(["size", "sum"]).sort_values(["size", "sum"]).index[-1]]


def is_stray(dates: pd.Series) -> pd.Series:
    days = dates.dt.normalize()
    return days.isin(stray_days(days.value_counts()).index)


def stray_findings(strays: pd.Series, column: str | None, file: str, done: str) -> list[Finding]:
    """A finding that counts and names the stray days, and says what was `done` with their rows."""
    days = listing((f"{day:%Y-%m-%d}" for day in strays.sort_values(ascending=False, kind="stable").index), most=3)
    count = f"{strays.sum():,} rows are" if strays.sum() > 1 else "1 row is"
    message = f"In {file}, {count} dated far from the rest: {days}. {done} Correct any date that is a slip."
    return [Finding("STRAY_DATES", column, message)] if len(strays) else []
