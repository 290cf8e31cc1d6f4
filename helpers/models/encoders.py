"""Ways to hand a model a column whose levels may be new: drop it, number it, or encode it. And probe selection."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from helpers.models.base import COUNT_SUFFIX, categorical_columns
from helpers.models.boosters import TreeClassifier
from helpers.models.features import UNKNOWN
from helpers.tables.cells import with_columns
from helpers.tables.labels import factorize


class Stateless(TransformerMixin, BaseEstimator):
    def __init__(self, column: str) -> None:
        self.column = column

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fitted_ = True
        return self


class Without(Stateless):
    """Drops the column."""

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.drop(columns=self.column)


class LabelNumbers(Stateless):
    """Numbers the levels, with new ones last. A tree then takes a new level for the last known one."""

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        codes = X[self.column].cat.codes.astype(np.float32)
        return with_columns(X, {self.column: codes.mask(codes == UNKNOWN, len(X[self.column].cat.categories))})


class HybridEncoder(TransformerMixin, BaseEstimator):
    """Each level's smoothed rate, (n * level mean + m * overall mean) / (n + m), beside its count n.

    An unseen level gets the overall mean and 0. `fit_transform` is cross-fitted, so no row sees its own outcome,
    and it passes a `masked_share` of the rows off as unseen, so that a model learns what to do without the level.

    >>> table = pd.DataFrame({"shop": ["a", "a", "b", "b"]})
    >>> HybridEncoder(["shop"], m=2).fit(table, [1, 1, 0, 0]).transform(pd.DataFrame({"shop": ["a", "new"]})).to_numpy()
    array([[0.75, 2.  ],
           [0.5 , 0.  ]])
    """

    def __init__(self, columns: Sequence[str], m: float = 20.0, masked_share: float = 0.0, seed: int = 0) -> None:
        self.columns = columns
        self.m = m
        self.masked_share = masked_share
        self.seed = seed

    def _texts(self, X: pd.DataFrame) -> pd.DataFrame:
        return X[list(self.columns)].astype("str").fillna("")

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        texts = self._texts(X)
        encoder = self._encoder().fit(texts, np.asarray(y, dtype=float))
        self.mean_ = float(encoder.target_mean_)
        self.levels_ = [levels.tolist() for levels in encoder.categories_]
        self.rates_ = list(encoder.encodings_)
        self.counts_ = [
            texts[name].value_counts()[levels].to_numpy() for name, levels in zip(texts, self.levels_, strict=True)
        ]
        return self

    def _encoder(self) -> TargetEncoder:
        return TargetEncoder(
            target_type="continuous", smooth=float(self.m), cv=KFold(5, shuffle=True, random_state=self.seed)
        )

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        encoded: dict[str, np.ndarray] = {}
        for name, levels, rates, counts in zip(self.columns, self.levels_, self.rates_, self.counts_, strict=True):
            codes, texts = factorize(X[name])
            at = pd.Index(levels).get_indexer(texts)[codes]
            encoded |= {name: np.append(rates, self.mean_)[at], f"{name}{COUNT_SUFFIX}": np.append(counts, 0.0)[at]}
        return with_columns(X, encoded)

    def fit_transform(self, X: pd.DataFrame, y: Any) -> pd.DataFrame:
        frame = self.fit(X, y).transform(X)
        rates = self._encoder().fit_transform(self._texts(X), np.asarray(y, dtype=float))
        masked = np.random.default_rng(self.seed).random(rates.shape) < self.masked_share
        for number, name in enumerate(self.columns):
            frame[name] = np.where(masked[:, number], self.mean_, rates[:, number])
            frame[name + COUNT_SUFFIX] = frame[name + COUNT_SUFFIX].mask(masked[:, number], 0)
        return frame


class ProbeSelector(TransformerMixin, BaseEstimator):
    """Keeps the columns that a booster values above most probes: shuffled copies, which can only be noise."""

    def __init__(self, probes: int = 20, trees: int = 60, seed: int = 0) -> None:
        self.probes = probes
        self.trees = trees
        self.seed = seed

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        rng = np.random.default_rng(self.seed)
        models = list(X.columns.drop(categorical_columns(X))) or list(X)
        noise = {
            f"\0probe {n}": X[name].array[rng.permutation(len(X))]
            for n, name in enumerate(rng.choice(models, self.probes))
        }
        booster = TreeClassifier(trees=self.trees, rate=0.1, leaves=15, column_share=0.2, bins=31, seed=self.seed)
        gain = booster.fit(pd.concat([X, pd.DataFrame(noise, X.index)], axis="columns"), y).importance()
        real = gain.drop(list(noise))
        self.kept_ = list(real.index[real > gain[list(noise)].quantile(0.9)]) or list(real.index[:1])
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X[self.kept_]
