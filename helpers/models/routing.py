"""Models that know what to do without the level: a router, and stacks weighted on held-out levels."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.base import clone

from helpers.models.base import MarginClassifier, contributions
from helpers.models.blend import Blend
from helpers.models.features import UNKNOWN

_PULL = 0.01


def is_unseen(frame: pd.DataFrame, column: str) -> np.ndarray:
    return frame[column].cat.codes.to_numpy() == UNKNOWN


class Router(MarginClassifier):
    """Sends rows of known levels to one model, and rows of new levels to another that never saw the column."""

    def __init__(self, column: str, known: Any, new: Any) -> None:
        self.column = column
        self.known = known
        self.new = new

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.branches_ = [clone(self.known).fit(X, y), clone(self.new).fit(X, y)]
        return self

    def _routes(self, X: pd.DataFrame) -> list[tuple[Any, np.ndarray]]:
        unseen = is_unseen(X, self.column)
        return [(branch, rows) for branch, rows in zip(self.branches_, (~unseen, unseen), strict=True) if rows.any()]

    def decision_function(self, X: pd.DataFrame) -> np.ndarray:
        margin = np.empty(len(X))
        for branch, rows in self._routes(X):
            margin[rows] = branch.decision_function(X[rows])
        return margin

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([contributions(branch, X[rows]) for branch, rows in self._routes(X)]).fillna(0).loc[X.index]


def stack(
    members: Mapping[str, Any],
    margins: pd.DataFrame,
    outcome: np.ndarray,
    weights: np.ndarray | None = None,
    steepest: float = np.inf,
) -> Blend:
    """A blend whose weights, none negative, and level minimise log loss on held-out margins.

    The weights are pulled together a little, since held-out levels are few. With one member this is a calibration.
    """
    values = margins[list(members)].to_numpy()
    if len(np.unique(outcome)) < 2:
        return Blend(members)
    centre, spread = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-6)
    scaled, share = (values - centre) / spread, np.ones(len(outcome)) if weights is None else weights
    share = share / share.sum()

    def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
        margin, apart = scaled @ guess[1:] + guess[0], guess[1:] - guess[1:].mean()
        error = share * (special.expit(margin) - outcome)
        value = (
            share @ (np.logaddexp(0, margin) - outcome * margin) + _PULL * apart @ apart / 2 + 1e-4 * guess @ guess / 2
        )
        return value, np.concatenate([[error.sum()], error @ scaled + _PULL * apart]) + 1e-4 * guess

    bounds = [(None, None), *[(0, None)] * len(members)]
    found = optimize.minimize(loss, np.full(len(members) + 1, 0.2), jac=True, bounds=bounds, tol=1e-12).x
    # A member that adds next to nothing is not worth fitting and saving; if none adds anything, all count alike.
    slopes = np.where(found[1:] >= 0.05 * found[1:].max(), np.maximum(found[1:], 1e-3), 0) / spread
    slopes *= min(1, steepest / slopes.sum())
    return Blend(
        members,
        dict(zip(members, slopes.tolist(), strict=True)),
        float(slopes.sum()),
        float(found[0] - slopes @ centre),
    )
