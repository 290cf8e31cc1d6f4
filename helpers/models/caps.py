"""Suspect values in a numeric column: codes such as 9999, stray negatives and far tails."""

from dataclasses import dataclass

import numpy as np

_CODES = np.array([999, 9_999, 99_999, 999_999, 9_999_999, 99_999_999, 999_999_999], dtype=float)
_GAP = 8
_TAIL_SHARE = 0.02
_STRAY_SHARE = 0.005


@dataclass(frozen=True)
class Cap:
    """Values are clipped to `low` and `high`. Negatives if `unsigned`, and codes above `codes_above`, are missing."""

    low: float = -np.inf
    high: float = np.inf
    unsigned: bool = False
    codes_above: float = np.inf

    @classmethod
    def learn(cls, values: np.ndarray) -> "Cap":
        """Cap only past a wide, empty gap, so that a long but continuous tail stays.

        >>> Cap.learn(np.array([0, 1, 2, 3] * 100 + [5000, 9999, -1.0]))
        Cap(low=-inf, high=3.0, unsigned=True, codes_above=24.0)
        """
        values = values[np.isfinite(values)]
        size = np.abs(values)
        ordinary = np.sort(size[(size > 0) & ~np.isin(size, _CODES)])
        if not len(ordinary):
            return cls()
        first = max(len(ordinary) - 1 - int(_TAIL_SHARE * len(values)), int(0.8 * len(ordinary)))
        gaps = np.flatnonzero(ordinary[first + 1 :] > _GAP * ordinary[first:-1])
        top = float(ordinary[first + gaps[0]] if len(gaps) else ordinary[-1])
        negative = np.mean((values < 0) & ~np.isin(size, _CODES))
        unsigned = bool(negative < _STRAY_SHARE and np.mean(values == 0) > max(negative, _STRAY_SHARE))
        limit = top if len(gaps) else np.inf
        return cls(-np.inf if unsigned else -limit, limit, unsigned, _GAP * top)

    def apply(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values)
        impossible = size > self.codes_above
        impossible[impossible] = np.isin(size[impossible], _CODES)
        if self.unsigned:
            impossible |= values < 0
        return np.where(impossible, np.nan, np.clip(values, self.low, self.high))
