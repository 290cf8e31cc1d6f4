"""Small sweeps that a reader can follow: one setting at a time, with training and validation scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from helpers.evaluation.metrics import auc
from helpers.models.blend import mix
from helpers.models.boosters import TreeClassifier, forest_settings
from helpers.models.dense import Logistic
from helpers.models.parallel import each_pair
from helpers.models.validation import Prepared, fit_fold, fold_margins, mean_auc, spread_rows

TOLERANCE = 0.0005
_TREE_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_TRAINING_SAMPLE = 4_000


def sweep(models: Mapping[Any, Any], folds: Sequence[Prepared]) -> pd.DataFrame:
    """Mean training and validation AUC of each model. A booster has a row per tree count, read off one fit."""
    curves = each_pair(_curve, models.values(), folds)
    rows = [(setting, *point) for setting, own in zip(models, curves, strict=True) for curve in own for point in curve]
    found = pd.DataFrame(rows, columns=["setting", "trees", "training", "validation"])
    return found.groupby(["setting", "trees"], sort=False).mean().reset_index()


def _curve(model: Any, fold: Prepared) -> list[tuple[int, float, float]]:
    fitted, sample = fit_fold(model, fold), spread_rows(fold.train_outcome, _TRAINING_SAMPLE)
    training = [auc(fold.train_outcome[sample], margin) for margin in staged(fitted, fold.train.iloc[sample])]
    validation = [auc(fold.test_outcome, margin) for margin in staged(fitted, fold.test)]
    return list(zip(tree_counts(model), training, validation, strict=True))


def changed(model: Any, **parameters: Any) -> Any:
    return clone(model).set_params(**parameters)


def vary(model: Any, parameter: str, values: Sequence[Any]) -> dict[Any, Any]:
    return {value: changed(model, **{parameter: value}) for value in values}


def _boosts(model: Any) -> bool:
    return isinstance(model, TreeClassifier) and not model.forest


def tree_counts(model: Any) -> list[int]:
    return sorted({max(1, round(share * model.trees)) for share in _TREE_SHARES}) if _boosts(model) else [0]


def staged(fitted: Any, frame: pd.DataFrame) -> np.ndarray:
    return fitted.margins(frame, tree_counts(fitted)) if _boosts(fitted) else fitted.decision_function(frame)[None]


def at_best_trees(swept: pd.DataFrame, setting: str = "") -> pd.DataFrame:
    """Each setting's row at its best tree count."""
    return (
        swept.loc[swept.groupby("setting", sort=False)["validation"].idxmax()].set_index("setting").rename_axis(setting)
    )


def simplest_best(scores: pd.Series, tolerance: float = TOLERANCE) -> Any:
    """The first entry within the tolerance of the best. List entries from simple to complex.

    >>> simplest_best(pd.Series({"shallow": 0.9000, "middle": 0.9096, "deep": 0.9100}))
    'middle'
    """
    return scores.index[(scores >= scores.max() - tolerance).to_numpy()].tolist()[0]


def blend_members(xgboost: TreeClassifier, logistic: Logistic) -> dict[str, Any]:
    """The swept XGBoost, with a LightGBM and a CatBoost of like capacity, a forest and the swept logistic model."""
    trees, depth, seed = xgboost.trees, xgboost.depth, xgboost.seed
    return {
        "LightGBM": TreeClassifier(
            "lightgbm", trees * 3 // 4, 0.06, leaves=min(2**depth, 40), min_leaf=40, row_share=1.0, seed=seed
        ),
        "XGBoost": xgboost,
        "CatBoost": TreeClassifier(
            "catboost", trees * 5 // 4, 0.12, min(depth + 1, 6), column_share=0.3, bins=128, seed=seed
        ),
        "Forest": TreeClassifier(**forest_settings(trees // 8, seed=seed)),
        "Logistic": logistic,
    }


def trim_members(
    members: Mapping[str, Any], folds: Sequence[Prepared]
) -> tuple[dict[str, Any], list[dict[str, np.ndarray]]]:
    """Each member cut to its best tree count, and for each fold every member's log-odds at that count."""
    trimmed: dict[str, Any] = {}
    margins: list[dict[str, np.ndarray]] = [{} for _ in folds]
    all_stages = each_pair(lambda model, fold: staged(fit_fold(model, fold), fold.test), members.values(), folds)
    for (name, model), stages in zip(members.items(), all_stages, strict=True):
        counts = tree_counts(model)
        # The first two counts are too few trees to reach sensible probabilities, however well they rank.
        best = max(
            range(min(2, len(counts) - 1), len(counts)), key=lambda n: mean_auc(folds, [stage[n] for stage in stages])
        )
        trimmed[name] = changed(model, trees=counts[best]) if _boosts(model) else model
        for by_member, stage in zip(margins, stages, strict=True):
            by_member[name] = stage[best]
    return trimmed, margins


def score_mixes(
    mixes: Mapping[str, Mapping[str, float]], folds: Sequence[Prepared], margins: Sequence[Mapping[str, np.ndarray]]
) -> pd.Series:
    """The mean AUC of each weighting of the members."""
    scores = {
        name: mean_auc(folds, [mix(by_member, weights) for by_member in margins]) for name, weights in mixes.items()
    }
    return pd.Series(scores, name="ROC-AUC")


def score_ways(model: Any, folds: Sequence[Prepared], options: Mapping[str, Sequence[str]]) -> pd.Series:
    """The mean AUC with each set of ways of making features left out."""
    scores: dict[tuple[str, ...], float] = {}
    keys = {name: tuple(folds[-1].features.named(*ways)) for name, ways in options.items()}
    for name, ways in options.items():
        if keys[name] not in scores:
            scores[keys[name]] = mean_auc(folds, fold_margins(model, [fold.without(ways=ways) for fold in folds]))
    return pd.Series({name: scores[key] for name, key in keys.items()}, name="ROC-AUC")


def ablations(model: Any, fold: Prepared, left_out: Mapping[str, Sequence[str]]) -> dict[str, np.ndarray]:
    """The judged rows' log-odds with all columns, and without each set of features that the fold has."""
    present = {name: gone for name, gone in left_out.items() if set(gone) & set(fold.train)}
    variants = {"All columns": fold} | {name: fold.without(gone) for name, gone in present.items()}
    return dict(zip(variants, fold_margins(model, list(variants.values())), strict=True))
