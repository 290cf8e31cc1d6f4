"""What the analyst's own columns bring, as a paired difference."""

import numpy as np
import pandas as pd

from helpers.evaluation.intervals import compare_aucs
from helpers.evaluation.splits import Fold
from helpers.models.boosters import TreeClassifier
from helpers.models.features import TableFeatures
from helpers.models.validation import fold_margins, prepare

WITH, WITHOUT = "With your features", "Without them"


def own_effect(
    booster: TreeClassifier,
    variants: dict[str, tuple[TableFeatures, pd.DataFrame]],
    outcome: np.ndarray,
    fold: Fold,
    clusters: np.ndarray | None,
) -> pd.DataFrame:
    """One booster's AUC on the fold with each feature step and its table, against that without. Empty without any."""
    if not variants:
        return pd.DataFrame()
    folds = [prepare(features, table, outcome, fold) for features, table in variants.values()]
    margins = dict(zip(variants, fold_margins(booster, folds), strict=True))
    return compare_aucs(outcome[fold.test], margins, WITHOUT, clusters)
