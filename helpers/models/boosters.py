"""The one booster factory: LightGBM, XGBoost and CatBoost behind one set of parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin

from helpers.models.base import BASE, MarginClassifier, as_frame, as_matrix, categorical_columns, rescaled
from helpers.models.focal import focal_gradients, focal_start

FILE_SUFFIX = {"lightgbm": ".txt", "xgboost": ".ubj", "catboost": ".cbm"}
_OBJECTIVES = {
    "log loss": {"lightgbm": "binary", "xgboost": "binary:logistic", "catboost": "Logloss"},
    "squared": {"lightgbm": "l2", "xgboost": "reg:squarederror", "catboost": "RMSE"},
    "tweedie": {"lightgbm": "tweedie", "xgboost": "reg:tweedie", "catboost": "Tweedie:variance_power=1.3"},
}
_FOREST_FLOOR = 0.002


class Trees(BaseEstimator):
    """Boosted trees, or a random forest as LightGBM's forest mode, on numbers and native categories.

    The libraries see column positions only, so any column name is safe. `min_leaf` is rows in a leaf, except in
    XGBoost, where it is `min_child_weight`. `monotone` maps a column to 1 or -1, which CatBoost and forests ignore.
    """

    def __init__(
        self,
        library: str = "lightgbm",
        trees: int = 200,
        rate: float = 0.06,
        depth: int = 6,
        leaves: int = 31,
        min_leaf: float = 20,
        row_share: float = 0.8,
        column_share: float = 0.5,
        l1: float = 0.0,
        l2: float = 3.0,
        min_gain: float = 0.0,
        bins: int = 255,
        forest: bool = False,
        random_splits: bool = False,
        loss: str | None = None,
        focal_gamma: float | None = None,
        monotone: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> None:
        self.library = library
        self.trees = trees
        self.rate = rate
        self.depth = depth
        self.leaves = leaves
        self.min_leaf = min_leaf
        self.row_share = row_share
        self.column_share = column_share
        self.l1 = l1
        self.l2 = l2
        self.min_gain = min_gain
        self.bins = bins
        self.forest = forest
        self.random_splits = random_splits
        self.loss = loss
        self.focal_gamma = focal_gamma
        self.monotone = monotone
        self.seed = seed

    def _grow(self, X: Any, y: Any, weights: Any, loss: str, **options: Any) -> Self:
        frame, y = as_frame(X), np.asarray(y, dtype=float)
        self.columns_ = frame.columns.tolist()
        self.categorical_ = [self.columns_.index(name) for name in categorical_columns(frame)]
        self.offset_ = 0.0
        if self.forest:  # LightGBM's forest scores a tree that found no split as 0, so 0 has to be the mean.
            self.offset_ = float(np.average(y, weights=weights))
            y = y - self.offset_
        objective = _OBJECTIVES["squared" if self.forest else loss][self.library]
        growers: dict[str, Any] = {
            "lightgbm": self._grow_lightgbm,
            "xgboost": self._grow_xgboost,
            "catboost": self._grow_catboost,
        }
        self.native_ = growers[self.library](frame, y, weights, objective, **options)
        return self

    def _directions(self) -> list[int]:
        return [(self.monotone or {}).get(name, 0) for name in self.columns_]

    def _grow_lightgbm(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, objective: str, stop: Any = None) -> Any:
        import lightgbm

        settings: dict[str, Any] = {
            "objective": objective,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": int(self.min_leaf),
            "bagging_fraction": self.row_share,
            "bagging_freq": 1,
            "feature_fraction": self.column_share,
            "lambda_l1": self.l1,
            "lambda_l2": self.l2,
            "min_gain_to_split": self.min_gain,
            "max_bin": self.bins,
            "extra_trees": self.random_splits,
            "max_cat_threshold": 8,
            "min_data_per_group": int(np.clip(len(y) // 100, 10, 100)),
            "tweedie_variance_power": 1.3,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": self.seed,
            "verbose": -1,
        }
        if self.forest:
            # Half the columns for a tree, then a share of those for each split: most of the speed, little of the loss.
            per_tree = min(1.0, 2 * self.column_share)
            settings |= {
                "boosting": "rf",
                "feature_fraction": per_tree,
                "feature_fraction_bynode": self.column_share / per_tree,
                "lambda_l2": 0,
            }
        elif self.monotone:
            settings["monotone_constraints"] = self._directions()
        start = None
        if (gamma := self.focal_gamma) is not None:
            self.offset_ = focal_start(np.average(y, weights=weights), gamma)
            scale = 1.0 if weights is None else np.asarray(weights)
            settings["objective"] = lambda margin, _: [part * scale for part in focal_gradients(y, margin, gamma)]
            start = np.full(len(y), self.offset_)
        data = lightgbm.Dataset(
            as_matrix(frame), y, weight=weights, init_score=start, categorical_feature=self.categorical_
        )
        if stop is None:
            return lightgbm.train(settings, data, self.trees)
        held, held_y, patience = stop
        settings |= {"metric": "auc", "early_stopping_round": patience}
        return lightgbm.train(settings, data, self.trees, [data.create_valid(as_matrix(held), held_y)])

    def _grow_xgboost(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, objective: str) -> Any:
        import xgboost

        settings = self.xgboost_settings(objective)
        if self.monotone:
            settings["monotone_constraints"] = tuple(self._directions())
        return xgboost.train(settings, self.xgboost_data(frame, y, weights), self.trees)

    def xgboost_data(self, frame: pd.DataFrame, y: np.ndarray, weights: Any = None) -> Any:
        import xgboost

        return xgboost.QuantileDMatrix(as_matrix(frame), y, weight=weights, max_bin=self.bins, **_xgboost_types(frame))

    def xgboost_settings(self, objective: str = "binary:logistic") -> dict[str, Any]:
        return {
            "objective": objective,
            "eta": self.rate,
            "max_depth": self.depth,
            "min_child_weight": self.min_leaf,
            "subsample": self.row_share,
            "colsample_bytree": self.column_share,
            "alpha": self.l1,
            "lambda": self.l2,
            "gamma": self.min_gain,
            "max_bin": self.bins,
            "max_cat_threshold": 8,
            "seed": self.seed,
        } | ({"tweedie_variance_power": 1.3} if objective == "reg:tweedie" else {})

    def _grow_catboost(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, objective: str) -> Any:
        import catboost

        settings = {
            "loss_function": objective,
            "iterations": self.trees,
            "learning_rate": self.rate,
            "depth": self.depth,
            "rsm": self.column_share,
            "l2_leaf_reg": self.l2,
            "border_count": min(self.bins, 254),
            "one_hot_max_size": 255,
            "max_ctr_complexity": 1,
            "bootstrap_type": "No",
            "leaf_estimation_iterations": 1,
            "boost_from_average": objective in ("Logloss", "RMSE"),
            "random_seed": self.seed,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        return catboost.CatBoost(settings).fit(self.catboost_data(frame, y, weights))

    def catboost_data(self, frame: pd.DataFrame, y: Any = None, weights: Any = None) -> Any:
        import catboost

        matrix = as_matrix(frame)
        # As pandas categories, each level is hashed once rather than once a row.
        columns = {
            at: pd.Categorical.from_codes(codes := matrix[:, at].astype(int), range(codes.max() + 1))
            if at in self.categorical_
            else matrix[:, at]
            for at in range(matrix.shape[1])
        }
        return catboost.Pool(
            pd.DataFrame(columns) if self.categorical_ else matrix, y, self.categorical_, weight=weights
        )

    def _frame(self, X: Any) -> pd.DataFrame:
        frame = as_frame(X)
        return frame if frame.columns.tolist() == self.columns_ else frame[self.columns_]

    def margins(self, X: Any, counts: list[int] | None = None) -> np.ndarray:
        """The raw output of all trees, as one row; or a row for each count of first trees, read off this one fit."""
        frame = self._frame(X)
        if self.forest:
            votes = [self.native_.predict(as_matrix(frame), num_iteration=n) for n in counts or [0]]
            return np.array(votes) + self.offset_
        spans = list(zip([0, *(counts or [])], counts or [0], strict=False))
        if self.library == "lightgbm":
            matrix, grown = as_matrix(frame), self.native_.current_iteration()
            parts = [
                self.native_.predict(matrix, start, end - start, raw_score=True)
                if start < grown
                else np.zeros(len(frame))
                for start, end in spans
            ]
            return np.cumsum(parts, axis=0) + self.offset_
        if self.library == "catboost":
            pool = self.catboost_data(frame)
            return np.cumsum([self.native_.predict(pool, "RawFormulaVal", *span) for span in spans], axis=0)
        matrix = as_matrix(frame)
        zero = np.zeros(len(frame), dtype=np.float32)
        parts = [
            self.native_.inplace_predict(
                matrix, iteration_range=span, predict_type="margin", base_margin=zero if span[0] else None
            )
            for span in spans
        ]
        return np.cumsum(parts, axis=0, dtype=float)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Exact tree SHAP values from the library itself, without background data. They sum to the raw output."""
        frame = self._frame(X)
        if self.library == "lightgbm":
            values = self.native_.predict(as_matrix(frame), pred_contrib=True)
            values = values / self.native_.current_iteration() if self.forest else values
        elif self.library == "catboost":
            values = self.native_.get_feature_importance(self.catboost_data(frame), type="ShapValues")
        else:
            import xgboost

            values = self.native_.predict(
                xgboost.DMatrix(as_matrix(frame), **_xgboost_types(frame)), pred_contribs=True
            )
        values = values.astype(float)
        values[:, -1] += self.offset_
        return pd.DataFrame(values, frame.index, [*self.columns_, BASE])

    def importance(self) -> pd.Series:
        """Each column's share of the gain from all splits. CatBoost keeps no gain, so the name says what it is."""
        if self.library == "lightgbm":
            gain = self.native_.feature_importance("gain")
        elif self.library == "catboost":
            gain = self.native_.get_feature_importance()
        else:
            found = self.native_.get_score(importance_type="total_gain")
            gain = np.array([found.get(f"f{position}", 0.0) for position in range(len(self.columns_))])
        name = "share of the change in predictions" if self.library == "catboost" else "share of gain"
        return pd.Series(gain / (gain.sum() or 1), self.columns_, name=name).sort_values(ascending=False, kind="stable")

    def save_native(self, path: Path) -> None:
        if self.library == "catboost":
            self.native_.save_model(str(path))
        else:
            path.write_bytes(
                self.native_.save_raw() if self.library == "xgboost" else self.native_.model_to_string().encode()
            )

    def load_native(self, path: Path) -> None:
        if self.library == "lightgbm":
            import lightgbm

            self.native_ = lightgbm.Booster(model_str=path.read_bytes().decode())
        elif self.library == "catboost":
            import catboost

            self.native_ = catboost.CatBoost().load_model(blob=path.read_bytes())
        else:
            import xgboost

            self.native_ = xgboost.Booster(model_file=bytearray(path.read_bytes()))


class TreeClassifier(MarginClassifier, Trees):
    """Trees for a 0/1 outcome."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, stop: tuple[pd.DataFrame, np.ndarray, int] | None = None
    ) -> Self:
        """With `stop`, LightGBM stops once the AUC of those rows has not improved for that many trees."""
        return self._grow(X, y, sample_weight, "log loss", **({} if stop is None else {"stop": stop}))

    def decision_function(self, X: Any) -> np.ndarray:
        raw = self.margins(X)[0]
        return _forest_logit(raw) if self.forest else raw

    def contributions(self, X: Any) -> pd.DataFrame:
        values = super().contributions(X)
        return rescaled(values, _forest_logit) if self.forest else values


class TreeRegressor(RegressorMixin, Trees):
    """Trees for an amount, by `loss` "squared" (the default) or "tweedie". The true mean minimises both."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # In units of the mean, so that the same settings suit any currency.
        self.unit_ = float(np.average(np.abs(y), weights=sample_weight)) or 1.0
        y = np.asarray(y) if np.any(y) else np.full(len(y), 1e-9)  # Tweedie loss cannot start from zero.
        return self._grow(X, y / self.unit_, sample_weight, self.loss or "squared")

    def predict(self, X: Any) -> np.ndarray:
        return self.amounts(self.margins(X)[0])

    def amounts(self, raw: np.ndarray) -> np.ndarray:
        return self.unit_ * (np.exp(raw) if self.loss == "tweedie" and not self.forest else raw)


def _xgboost_types(frame: pd.DataFrame) -> dict[str, Any]:
    categories = set(categorical_columns(frame))
    return {"feature_types": ["c" if name in categories else "q" for name in frame], "enable_categorical": True}


def _forest_logit(vote: np.ndarray) -> np.ndarray:
    """A unanimous forest is not certain: votes are drawn in from 0 and 1 without changing their order."""
    return special.logit(_FOREST_FLOOR + (1 - 2 * _FOREST_FLOOR) * np.clip(vote, 0, 1))


def forest_settings(trees: int, **settings: Any) -> dict[str, Any]:
    """The parameters that make `Trees` a random forest."""
    return {
        "forest": True,
        "trees": trees,
        "leaves": 400,
        "min_leaf": 5,
        "row_share": 0.63,
        "column_share": 0.3,
        "bins": 63,
    } | settings
