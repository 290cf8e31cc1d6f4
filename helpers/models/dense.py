"""Models that need a dense, scaled matrix: logistic regression, a small network and a kernel machine."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from helpers.models.base import BASE, MarginClassifier, as_frame, categorical_columns, logit, summed

ONE_HOT_LEVELS = 30
_KERNEL_BLOCK = 400


class DenseEncoder(TransformerMixin, BaseEstimator):
    """One-hot for the commonest levels, with the rest grouped; median imputation, clipping and scaling for numbers."""

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = as_frame(X)
        self.widths_ = {
            name: min(len(frame[name].cat.categories), ONE_HOT_LEVELS) for name in categorical_columns(frame)
        }
        self.numbers_ = [name for name in frame.columns.tolist() if name not in self.widths_]
        values = frame[self.numbers_].to_numpy(dtype=float, copy=True)
        values[:, np.isnan(values).all(axis=0)] = 0
        quantile = np.nanquantile if np.isnan(values).any() else np.quantile
        low, self.median_, high = quantile(values, [0.001, 0.5, 0.999], axis=0).reshape(3, -1)
        flat = low == high
        self.low_ = np.where(flat, np.nanmin(values, axis=0), low)
        self.high_ = np.where(flat, np.nanmax(values, axis=0), high)
        filled = self._filled(values)
        self.mean_, spread = filled.mean(axis=0), filled.std(axis=0)
        self.scale_ = np.where(spread > 1e-9 * np.abs(self.mean_), spread, 1)
        return self

    def _filled(self, values: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(values), self.median_, values)
        return np.clip(filled, self.low_, self.high_, out=filled)

    def _parts(self, frame: pd.DataFrame) -> tuple[np.ndarray, list[np.ndarray]]:
        """The scaled numbers, and for each category the matrix column in which each row has its 1."""
        numbers = self._filled(frame[self.numbers_].to_numpy(dtype=float))
        numbers -= self.mean_
        numbers /= self.scale_
        ones, start = [], len(self.numbers_)
        for name, width in self.widths_.items():
            codes = frame[name].cat.codes.to_numpy(dtype=int)
            ones.append(start + np.where(codes < width, codes, 1))
            start += width
        return numbers, ones

    def transform(self, X: Any) -> np.ndarray:
        numbers, ones = self._parts(as_frame(X))
        matrix = np.zeros((len(numbers), len(self.sources())))
        matrix[:, : numbers.shape[1]] = numbers
        for columns in ones:
            matrix[np.arange(len(matrix)), columns] = 1
        return matrix

    def dot(self, X: Any, weights: np.ndarray) -> np.ndarray:
        """`transform(X) @ weights`, without building the matrix."""
        numbers, ones = self._parts(as_frame(X))
        return sum((weights[columns] for columns in ones), np.einsum("ij,j->i", numbers, weights[: numbers.shape[1]]))

    def sources(self) -> list[Any]:
        """The feature behind each column of the matrix."""
        return [*self.numbers_, *(name for name, width in self.widths_.items() for _ in range(width))]

    def by_feature(self, shares: np.ndarray, base: float, index: pd.Index) -> pd.DataFrame:
        """Contributions of the matrix's columns, added up by feature."""
        return summed(pd.DataFrame(shares, index, self.sources())).assign(**{BASE: base})


@contextmanager
def fixed_effort() -> Iterator[None]:
    """Iterations are a budget here, and stopping early regularises: reaching the limit is not a fault."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


class Logistic(MarginClassifier):
    """Logistic regression, or an elastic net if `l1_ratio` is above 0. Only plain arrays are kept."""

    def __init__(self, C: float = 0.1, l1_ratio: float = 0.0, balanced: bool = False, seed: int = 0) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.balanced = balanced
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.encoder_ = DenseEncoder().fit(X)
        matrix = self.encoder_.transform(X)
        shared = {"class_weight": "balanced" if self.balanced else None, "random_state": self.seed}
        if self.l1_ratio:
            steps = {
                "learning_rate": "adaptive",
                "eta0": 1 / matrix.shape[1] ** 0.5 / 20,
                "n_iter_no_change": 2,
                "max_iter": 40,
            }
            model = SGDClassifier(
                "log_loss",
                penalty="elasticnet",
                alpha=1 / (self.C * len(matrix)),
                l1_ratio=self.l1_ratio,
                **steps,
                **shared,
            )
        else:
            model = LogisticRegression(
                C=self.C, solver="newton-cholesky" if matrix.shape[1] <= 300 else "lbfgs", **shared
            )
        with fixed_effort():
            model.fit(matrix, y, sample_weight=sample_weight)
        self.coef_, self.intercept_, self.centre_ = model.coef_[0], float(model.intercept_[0]), matrix.mean(axis=0)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self.encoder_.dot(X, self.coef_) + self.intercept_

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        shares = (self.encoder_.transform(X) - self.centre_) * self.coef_
        return self.encoder_.by_feature(shares, self.intercept_ + self.centre_ @ self.coef_, X.index)


class Network(MarginClassifier):
    """A small neural network, for comparison only: it is never saved."""

    def __init__(self, depth: int = 1, width: int = 48, epochs: int = 12, seed: int = 0) -> None:
        self.depth = depth
        self.width = width
        self.epochs = epochs
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = DenseEncoder().fit(X)
        batch = int(np.clip(len(y) // 60, 8, 256))
        network = MLPClassifier(
            (self.width,) * self.depth, alpha=0.03, batch_size=batch, max_iter=self.epochs, random_state=self.seed
        )
        with fixed_effort():
            self.network_ = network.fit(self.encoder_.transform(X), y)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return logit(self.network_.predict_proba(self.encoder_.transform(X))[:, 1])


class KernelMachine(MarginClassifier):
    """A support-vector machine with a Gaussian kernel, fitted on at most `most_rows` rows.

    It judges a row by its likeness to training rows in all features at once, where a tree asks about one at a time.
    """

    def __init__(self, C: float = 3.0, most_rows: int = 6_000, seed: int = 0) -> None:
        self.C = C
        self.most_rows = most_rows
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = DenseEncoder().fit(X)
        y = np.asarray(y)
        # Taking each outcome's rows in the same proportion keeps the rare one present.
        order = np.random.default_rng(self.seed).permutation(len(y))
        rows = order[np.argsort(y[order], kind="stable")][
            np.unique(np.linspace(0, len(y) - 1, self.most_rows).astype(int))
        ]
        matrix = self.encoder_.transform(as_frame(X).iloc[rows])
        self.centre_, self.gamma_ = matrix.mean(axis=0), float(1 / (matrix.var(axis=0).sum() or 1))
        machine = SVC(C=self.C, kernel="precomputed").fit(rbf_kernel(matrix, gamma=self.gamma_), y[rows])
        self.support_ = matrix[machine.support_]
        self.dual_ = machine.dual_coef_[0]
        self.intercept_ = float(machine.intercept_[0])
        return self

    def _likeness(self, matrix: np.ndarray) -> Iterator[np.ndarray]:
        """The kernel with the support vectors, in blocks of rows that fit the processor's cache.

        The squared distance is expanded into one matrix product, which is over twice as quick as `rbf_kernel`.
        """
        rows = np.column_stack([2 * matrix, -np.square(matrix).sum(axis=1), -np.ones(len(matrix))])
        support = self.gamma_ * np.vstack(
            [self.support_.T, np.ones(len(self.dual_)), np.square(self.support_).sum(axis=1)]
        )
        for block in np.array_split(rows, len(rows) // _KERNEL_BLOCK + 1):
            exponent = block @ support
            yield np.exp(exponent, out=exponent)

    def _margin(self, matrix: np.ndarray) -> np.ndarray:
        return np.concatenate([block @ self.dual_ for block in self._likeness(matrix)]) + self.intercept_

    def decision_function(self, X: Any) -> np.ndarray:
        return self._margin(self.encoder_.transform(X))

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        """Aumann-Shapley values: each column's slope, integrated along the line from the average row to this one."""
        way = self.encoder_.transform(X) - self.centre_
        slopes = np.zeros_like(way)
        pulls = np.column_stack([self.dual_, self.dual_[:, None] * self.support_])
        for node, weight in zip(*np.polynomial.legendre.leggauss(10), strict=True):
            point = self.centre_ + (node + 1) / 2 * way
            pulled = np.concatenate([block @ pulls for block in self._likeness(point)])
            slopes += weight * self.gamma_ * (pulled[:, 1:] - pulled[:, :1] * point)
        return self.encoder_.by_feature(slopes * way, float(self._margin(self.centre_[None])[0]), X.index)
