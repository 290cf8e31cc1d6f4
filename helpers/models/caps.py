"""Suspect values in a numeric column: special codes such as 9999, and far tails."""

import re
from dataclasses import dataclass, field

import numpy as np

from helpers.tables.privacy import FEWEST_SHARING

NINES = [sign * (10.0**digits - 1) for digits in range(3, 10) for sign in (1, -1)]
_TYPED_CODE = re.compile(r"(\d)\1+|9+[678]")
_GAP = 8
_TAIL_SHARE = 0.02


@dataclass(frozen=True)
class Cap:
    """Values are clipped to `low` and `high`. `codes` are no amounts; nor, in a model of format 1, are negatives."""

    low: float = -np.inf
    high: float = np.inf
    codes: list[float] = field(default_factory=list)
    unsigned: bool = False

    @classmethod
    def learn(cls, values: np.ndarray) -> "Cap":
        """Cap only past a wide, empty gap, so that a long tail stays. Out there, 777 or a common value is a code.

        >>> cap = Cap.learn(np.array([0, 1, 2, 3] * 400 + [5000, 9999, -1.0] + [-88] * 10))
        >>> cap.apply(np.array([2, 5000, 9999, -1, -88.0]))
        array([ 2.,  3., nan, -1., nan])
        """
        values = values[np.isfinite(values)]
        ordinary = np.sort(np.abs(values[(values != 0) & ~np.isin(values, NINES)]))
        if not len(ordinary):
            return cls()
        first = max(len(ordinary) - 1 - int(_TAIL_SHARE * len(values)), int(0.8 * len(ordinary)))
        gaps = np.flatnonzero(ordinary[first + 1 :] > _GAP * ordinary[first:-1])
        top = float(ordinary[first + gaps[0]] if len(gaps) else ordinary[-1])
        far, rows = np.unique(values[np.abs(values) > top], return_counts=True)
        typed = np.array([_TYPED_CODE.fullmatch(f"{abs(value):g}") is not None for value in far], dtype=bool)
        codes = {*(code for code in NINES if abs(code) > _GAP * top), *far[typed | (rows >= FEWEST_SHARING)].tolist()}
        limit = top if len(gaps) else np.inf
        return cls(-limit, limit, sorted(codes))

    def apply(self, values: np.ndarray) -> np.ndarray:
        impossible = np.abs(values) >= min(map(abs, self.codes), default=np.inf)  # Few values need the slower test.
        impossible[impossible] = np.isin(values[impossible], self.codes)
        if self.unsigned:
            impossible |= values < 0
        return np.where(impossible, np.nan, np.clip(values, self.low, self.high))
