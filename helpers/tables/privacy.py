"""What an output meant for sharing may show of a column: only what many rows have in common."""

import numpy as np
import pandas as pd

from helpers.findings import listing
from helpers.tables.names import names_a_person

FEWEST_SHARING = 10


def masked_level(column: str, number: int, rows: int) -> str | None:
    """The name that stands in for a person's level, or for one that few rows share."""
    return f"(level {number})" if rows < FEWEST_SHARING or names_a_person(column) else None


def common_labels(sizes: pd.Series, most: int = 3) -> str:
    """The labels that enough rows share, in brackets, or nothing.

    >>> common_labels(pd.Series({"web": 12, "call Ann back": 2})), common_labels(pd.Series({"fax": 9}))
    (" ('web')", '')
    """
    common = sizes[sizes >= FEWEST_SHARING].sort_values(ascending=False, kind="stable").index
    return f" ({listing((repr(label[:40]) for label in common), most)})" if len(common) else ""


class Rounding:
    """Shows a column's numbers without showing a row's.

    `low` and `high` stand in for the extremes: the 1st and 99th percentiles, with at least ten rows at or past each.

    >>> phones = Rounding(5_550_000_000 + 9_973 * np.arange(1_000.0))
    >>> phones.span(), phones.text(5_556_394_442), phones.text(5_559_963_027)
    ('5,550,100,000 to 5,559,900,000', 'about 5,556,400,000', 'over 5,559,900,000')
    """

    def __init__(self, values: np.ndarray | pd.Series) -> None:
        values = np.asarray(values, dtype=float)
        self._sorted = np.sort(values[np.isfinite(values)])
        count = len(self._sorted)
        beyond = max(FEWEST_SHARING, count // 100)
        self.low = self.high = self._middle = self._spread = np.nan
        if count >= 2 * beyond:
            self._middle, self._spread = self._sorted[count // 2], np.ptp(np.quantile(self._sorted, [0.1, 0.9]))
            self.low, self.high = self._rounded(self._sorted[beyond - 1]), self._rounded(self._sorted[-beyond])

    def is_common(self, value: float) -> bool:
        rows = np.searchsorted(self._sorted, value, "right") - np.searchsorted(self._sorted, value, "left")
        return bool(rows >= FEWEST_SHARING)

    def _rounded(self, value: float) -> float:
        """To two digits of the column's spread or, further out, of the distance from its middle."""
        size = max(self._spread, abs(value - self._middle)) or abs(value)
        if self.is_common(value) or not size:
            return float(value)
        return float(np.round(value, 1 - int(np.floor(np.log10(size)))))

    def value(self, value: float) -> float:
        """The value itself if it is common. Otherwise it is rounded, and kept between `low` and `high`."""
        if self.is_common(value):
            return float(value)
        return np.nan if np.isnan(value + self.low) else float(np.clip(self._rounded(value), self.low, self.high))

    def text(self, value: float) -> str:
        shown = self.value(value)
        if np.isnan(shown):
            return "(a rare value)"
        lead = "over " if value > self.high else "under " if value < self.low else "about "
        return short(shown) if self.is_common(value) else lead + short(shown)

    def summary(self) -> dict[str, float]:
        """What describes the column in a table. All of it is missing if too few rows have a value."""
        values = pd.Series(self._sorted[: 0 if np.isnan(self.low) else None])
        ends = {"low end": self.low, "median": self.value(self._middle), "high end": self.high}
        return {"mean": values.mean(), "std": values.std(), **ends}

    def span(self, low: float = -np.inf, high: float = np.inf) -> str:
        """A range of the column, or by default all of it."""
        ends = [self.value(end) if np.isfinite(end) else limit for end, limit in ((low, self.low), (high, self.high))]
        return "(rare values)" if np.isnan(ends).any() else " to ".join(dict.fromkeys(map(short, ends)))


def short(number: float) -> str:
    """
    >>> short(12345.678), short(0.123456), short(3.0)
    ('12,346', '0.123', '3')
    """
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
