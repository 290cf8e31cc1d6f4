"""Whether a score rests on one column. The screen cannot tell such a column from a leak: only its timing can."""

from typing import Any, NamedTuple

from helpers.evaluation.metrics import auc
from helpers.findings import Finding
from helpers.models.features import TableFeatures
from helpers.models.validation import Prepared, fit_fold

LEAST_LOSS, LEAST_SHARE = 0.15, 0.4


class Dominant(NamedTuple):
    """The column that a booster gains most from, and its AUC with and without everything made from it."""

    column: str
    with_it: float
    without_it: float

    def findings(self, expected: float) -> list[Finding]:
        """A finding if the column brings much of the AUC, and much of its lead over a coin toss."""
        loss = self.with_it - self.without_it
        message = (
            f"The ROC-AUC of {expected:.3f} rests on {self.column}: without it, expect about "
            f"{max(0.5, expected - loss):.2f}. When is it recorded? If after you decide, list it under `exclude`."
        )
        rests = loss >= max(LEAST_LOSS, LEAST_SHARE * (self.with_it - 0.5))
        return [Finding("DOMINANT_COLUMN", self.column, message)] if rests else []


def top_column(booster: Any, features: TableFeatures) -> str:
    """The column whose features, together, give a fitted booster the most gain. The date and the group are givens."""
    columns = {feature.name: feature.columns[0] for feature in features.features_}
    gain = booster.importance().groupby(columns).sum()
    others = gain.drop([features.schema.date, features.group], errors="ignore")
    return str((others if len(others) else gain).idxmax())


def dominant_column(booster: Any, fold: Prepared) -> Dominant:
    fitted = fit_fold(booster, fold)
    column = top_column(fitted, fold.features)
    less = fold.without(fold.features.made_from([column]))
    margins = fitted.decision_function(fold.test), fit_fold(booster, less).decision_function(less.test)
    return Dominant(column, *(auc(fold.test_outcome, margin) for margin in margins))
