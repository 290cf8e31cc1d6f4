"""Fitting and judging a pipeline fold by fold. Its feature step is fitted once a fold and shared by all models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from helpers.cache import remembered
from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import Fold
from helpers.models.features import TableFeatures
from helpers.models.parallel import each_pair


@dataclass(frozen=True)
class Prepared:
    """One fold after the feature step, which learned from its training rows alone."""

    fold: Fold
    features: TableFeatures
    train: pd.DataFrame
    train_outcome: np.ndarray
    test: pd.DataFrame
    test_outcome: np.ndarray

    def without(self, names: Iterable[str] = (), ways: Iterable[str] = ()) -> "Prepared":
        """The fold without these features, and without those made in these ways."""
        names = {*names, *self.features.named(*ways)}
        keep = [name for name in self.train if name not in names]
        if not keep:  # A constant stands in, so that a model with nothing to go on can still be judged.
            return replace(self, train=self.train[[]].assign(nothing=0.0), test=self.test[[]].assign(nothing=0.0))
        return replace(self, train=self.train[keep], test=self.test[keep])

    def judging(self, kept: np.ndarray) -> "Prepared":
        """The fold with only some of its judged rows."""
        fold = replace(self.fold, test=self.fold.test[kept])
        return replace(self, fold=fold, test=self.test[kept], test_outcome=self.test_outcome[kept])

    def capped(self, most: int) -> "Prepared":
        """At most this many training rows, and as many judged ones, evenly spread over each outcome."""
        train, test = (spread_rows(outcome, most) for outcome in (self.train_outcome, self.test_outcome))
        fold = Fold(self.fold.name, self.fold.train[train], self.fold.test[test])
        return Prepared(
            fold,
            self.features,
            self.train.iloc[train],
            self.train_outcome[train],
            self.test.iloc[test],
            self.test_outcome[test],
        )


def spread_rows(outcome: np.ndarray, most: int) -> np.ndarray:
    """Positions of about `most` rows in their order, keeping at least 200 of a rare outcome."""
    kept = []
    for value in (0, 1):
        rows = np.flatnonzero(outcome == value)
        wanted = min(len(rows), max(200, round(most * len(rows) / len(outcome))))
        kept.append(rows[np.linspace(0, len(rows) - 1, wanted).astype(int)])
    return np.sort(np.concatenate(kept))


def pipeline(features: TableFeatures, model: Any) -> Pipeline:
    """The whole of what a study fits: from the user's table to a score."""
    return Pipeline([("features", clone(features)), ("model", clone(model))])


@remembered
def fit(model: Any, table: pd.DataFrame, outcome: np.ndarray | None) -> Any:
    return clone(model).fit(table, outcome)


@remembered
def prepare(features: TableFeatures, table: pd.DataFrame, outcome: np.ndarray, fold: Fold) -> Prepared:
    step = clone(features)
    train = step.fit_transform(table.iloc[fold.train])
    return Prepared(fold, step, train, outcome[fold.train], step.transform(table.iloc[fold.test]), outcome[fold.test])


def fold_table(choosing: Sequence[Prepared], judging: Prepared) -> pd.DataFrame:
    rows = {
        fold.fold.name: (
            "judges" if fold is judging else "chooses",
            len(fold.train),
            len(fold.test),
            fold.test_outcome.mean(),
        )
        for fold in (*choosing, judging)
    }
    return pd.DataFrame.from_dict(
        rows, orient="index", columns=["use", "rows learned from", "rows judged", "event rate"]
    )


def fit_fold(model: Any, fold: Prepared) -> Any:
    return fit(model, fold.train, fold.train_outcome)


def _margins(model: Any, fold: Prepared) -> np.ndarray:
    return fit_fold(model, fold).decision_function(fold.test)


def fold_margins(model: Any, folds: Sequence[Prepared]) -> list[np.ndarray]:
    """Each fold's judged rows in log-odds, from a model fitted on its training rows."""
    return each_pair(_margins, [model], folds)[0]


def fold_aucs(folds: Sequence[Prepared], margins: Sequence[np.ndarray]) -> list[float]:
    return [auc(fold.test_outcome, margin) for fold, margin in zip(folds, margins, strict=True)]


def mean_auc(folds: Sequence[Prepared], margins: Sequence[np.ndarray]) -> float:
    """The folds' mean AUC. A fold that learned from more rows is more like the final model, and counts for more."""
    return float(np.average(fold_aucs(folds, margins), weights=[len(fold.train) for fold in folds]))
