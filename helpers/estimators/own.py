"""The analyst's own code as steps of a pipeline: their `add_features`, and their estimators."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone

from helpers.findings import UserError
from helpers.models.base import MarginClassifier, logit
from helpers.models.dense import DenseEncoder, fixed_effort
from helpers.tables.cells import with_columns
from helpers.tables.parsing import Kind, ValueParser
from helpers.tables.schema import Schema


def compiled(source: str) -> Callable[[pd.DataFrame], Any]:
    """`add_features` as it runs from its source alone, where only `pd` and `np` are there already."""
    namespace: dict[str, Any] = {"pd": pd, "np": np}
    exec(compile(source, "add_features.py", "exec"), namespace)
    return namespace["add_features"]


def as_given(typed: pd.DataFrame) -> pd.DataFrame:
    """A typed table as `add_features` gets it: a copy, with labels as plain text and blanks missing."""
    labels = typed.select_dtypes("category")
    return with_columns(typed, {name: column.astype("str").replace("", np.nan) for name, column in labels.items()})


class OwnFeatures(TransformerMixin, BaseEstimator):
    """Raw or typed rows, with the columns that `source` has `made` from the `inputs` added or replaced."""

    def __init__(self, source: str, inputs: Schema, made: Mapping[str, Kind]) -> None:
        self.source = source
        self.inputs = inputs
        self.made = made

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: pd.DataFrame, parser: ValueParser | None = None) -> pd.DataFrame:
        """`parser` is the file's own, which says how it is written; it is left as it was."""
        rows = as_given(self.inputs.typed(X, parser and parser.fresh(self.inputs.formats)))
        try:
            made = compiled(self.source)(rows)[list(self.made)]
        except Exception as error:
            file = parser.file if parser else "these rows"
            raise UserError(f"On {file}, `add_features` stops at {type(error).__name__}: {error}") from error
        return with_columns(X, dict(ValueParser().typed(made, self.made).items()))


class _OwnModel(BaseEstimator):
    """Hands an estimator numbers without gaps: labels one-hot, and numbers imputed and scaled."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = DenseEncoder().fit(X)
        matrix = self.encoder_.transform(X)
        self.centre_ = matrix.mean(axis=0)
        with fixed_effort():
            self.estimator_ = clone(self.estimator).fit(matrix, np.asarray(y))
        return self


class OwnClassifier(MarginClassifier, _OwnModel):
    def _margin(self, matrix: np.ndarray) -> np.ndarray:
        """A unanimous vote is not certain, so probabilities are drawn in from 0 and 1 without changing their order."""
        if not hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.decision_function(matrix)
        return logit(1e-4 + (1 - 2e-4) * self.estimator_.predict_proba(matrix)[:, 1].astype(float))

    def decision_function(self, X: Any) -> np.ndarray:
        return self._margin(self.encoder_.transform(X))

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        """shap's permutation values against the average row. They add up to the margin."""
        with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
            import shap

        explainer = shap.PermutationExplainer(self._margin, self.centre_[None], seed=0)
        found = explainer(self.encoder_.transform(X), max_evals=2 * len(self.centre_) + 1, silent=True)
        return self.encoder_.by_feature(found.values, float(self._margin(self.centre_[None])[0]), X.index)


class OwnRegressor(RegressorMixin, _OwnModel):
    def predict(self, X: Any) -> np.ndarray:
        return np.maximum(self.estimator_.predict(self.encoder_.transform(X)), 0).astype(float)
