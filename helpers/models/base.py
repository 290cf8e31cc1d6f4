"""What the classifiers share: a margin in log-odds, and contributions that add up to it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from helpers.tables.cells import with_columns

BASE = "(base value)"
COUNT_SUFFIX = ": rows in training"


class MarginClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of 0 and 1. Subclasses give `fit`, `decision_function` and `contributions`."""

    @property
    def classes_(self) -> np.ndarray:
        return np.array([0, 1])

    def decision_function(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        probability = special.expit(self.decision_function(X))
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)


def as_frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=float))


def categorical_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]


def as_matrix(frame: pd.DataFrame) -> np.ndarray:
    """Numbers as they are, and categories as their codes."""
    codes = {name: frame[name].cat.codes for name in categorical_columns(frame)}
    return with_columns(frame, codes).to_numpy(np.float32)


def logit(probability: Any) -> np.ndarray:
    return special.logit(np.clip(probability, 1e-6, 1 - 1e-6))


def rescaled(values: pd.DataFrame, link: Callable[[np.ndarray], np.ndarray]) -> pd.DataFrame:
    """Contributions that add up to an output, each row's scaled to add up to a rising function of it."""
    base, moved = values[BASE].to_numpy(), values.drop(columns=BASE).sum(axis="columns").to_numpy()
    scale = (link(base + moved) - link(base)) / np.where(moved == 0, 1, moved)
    return values.mul(scale, axis="index").assign(**{BASE: link(base)})


def summed(values: pd.DataFrame) -> pd.DataFrame:
    """Columns of the same name, added up."""
    return values.T.groupby(level=0, sort=False).sum().T


def contributions(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Each feature's share of each row's margin, and `BASE`, for an estimator or a pipeline that ends in one."""
    if isinstance(model, Pipeline):
        values = contributions(model[-1], model[:-1].transform(X))
        return summed(values.rename(columns=lambda name: name.removesuffix(COUNT_SUFFIX)))
    return model.contributions(X)
