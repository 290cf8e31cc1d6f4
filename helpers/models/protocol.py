"""The protocol's frozen pipelines: searched, calibrated and given a cutoff on validation, and then left alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from helpers.evaluation.decisions import cost_cutoff
from helpers.evaluation.metrics import Ranking
from helpers.models.blend import Blend, Calibration
from helpers.models.parallel import each_pair
from helpers.models.rebalancing import Arm, fit_arm
from helpers.models.sweeps import changed
from helpers.models.validation import fit

BASELINE, MOVED, REFERENCE = "No rebalancing", "Cutoff moved", "Logistic"
REBALANCED = {"weights": "Class weights", "sampler": "Resampling", "focal": "Focal loss"}
METRIC_NAMES = {"roc_auc": "ROC-AUC", "pr_auc": "PR-AUC", "ks": "KS", "recall_at_fpr": "recall at the FPR cap"}


@dataclass(frozen=True)
class Cohort:
    """A cohort's features and outcomes, with each row's weight in the true population and its exposure."""

    frame: pd.DataFrame
    outcome: np.ndarray
    weights: np.ndarray
    exposure: np.ndarray
    entities: np.ndarray
    dates: pd.Series | None
    periods: np.ndarray | None

    @property
    def labelled(self) -> tuple[pd.DataFrame, np.ndarray]:
        return self.frame, self.outcome

    def __getitem__(self, rows: np.ndarray) -> "Cohort":
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})

    def mean(self, values: np.ndarray, among: Any = True) -> float:
        weights = self.weights * among
        return float(values @ weights / (weights.sum() or np.nan))


@dataclass(frozen=True)
class Rules:
    """What was declared before any fit. `capacity` is the largest share of rows that can be flagged."""

    metric: str
    fpr_cap: float
    false_alarm_cost: float
    miss_cost: float
    capacity: float | None = None

    def statistic(self, cohort: Cohort, margin: np.ndarray) -> Callable[..., float]:
        """The primary metric, as a function of resampling weights."""
        ranking = Ranking(cohort.outcome, margin, cohort.weights)
        by_name: dict[str, Callable[..., float]] = {
            "roc_auc": ranking.auc,
            "pr_auc": ranking.average_precision,
            "ks": ranking.ks,
            "recall_at_fpr": partial(ranking.recall_at_fpr, self.fpr_cap),
        }
        return by_name[self.metric]

    def score(self, model: Any, cohort: Cohort) -> float:
        """A fitted model's primary metric."""
        return self.statistic(cohort, model.decision_function(cohort.frame))()

    def threshold(self, validation: Cohort, margin: np.ndarray) -> float:
        """Where flagging starts to pay, by validation's calibration.

        Raised if that would flag more than the capacity.
        """
        line = Calibration.learn(validation.outcome, margin, validation.weights)
        cheapest = (
            float(special.logit(cost_cutoff(self.false_alarm_cost, self.miss_cost)) - line.intercept) / line.slope
        )
        ranking = Ranking(validation.outcome, margin, validation.weights)
        flagged = np.add(*ranking.flagged())
        return max(
            cheapest,
            ranking.threshold(int(np.searchsorted(flagged, (self.capacity or 1) * flagged[-1], side="right")) - 1),
        )


@dataclass(frozen=True)
class Frozen:
    """A fitted model and all that validation decided for it.

    Thresholds are on raw log-odds, so calibration makes no ties.
    """

    model: Any
    prior_shift: float
    calibration: Calibration
    threshold: float
    cap_threshold: float
    validation_margin: np.ndarray

    @classmethod
    def of(cls, model: Any, validation: Cohort, rules: Rules) -> "Frozen":
        margin = model.decision_function(validation.frame)
        ranking = Ranking(validation.outcome, margin, validation.weights)
        shift = -np.log(getattr(model, "boost_", 1.0)) - np.log(validation.weights[validation.outcome == 0][0])
        calibration = Calibration.learn(validation.outcome, margin, validation.weights)
        return cls(
            model,
            float(shift),
            calibration,
            rules.threshold(validation, margin),
            ranking.threshold(ranking.step_at_fpr(rules.fpr_cap)),
            margin,
        )

    def at_even_odds(self) -> "Frozen":
        """The same scores with the default cutoff, a probability of 0.5."""
        return replace(self, threshold=-self.prior_shift)

    def probabilities(self, margin: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "raw": special.expit(margin),
            "prior-corrected": special.expit(margin + self.prior_shift),
            "calibrated": self.calibration.probability(margin),
        }

    def calibrated_model(self) -> Blend:
        blend = Blend({"arm": changed(self.model)}, None, *self.calibration)
        blend.fitted_ = {"arm": self.model}
        return blend

    @property
    def cutoff(self) -> float:
        """The threshold as a calibrated probability."""
        return float(self.calibration.probability(np.array(self.threshold))) if np.isfinite(self.threshold) else np.inf


def first_seed_score(arm: Arm, train: Cohort, validation: Cohort, rules: Rules) -> float:
    return rules.score(fit_arm(changed(arm, seeds=arm.seeds[:1]), train.labelled, validation.labelled), validation)


def search_arm(arm: Arm, settings: Sequence[dict[str, Any]], train: Cohort, validation: Cohort, rules: Rules) -> Arm:
    """Try each setting with the first seed, and fit the best on validation with every seed."""
    trials = [changed(arm, learner=changed(arm.learner, **own)) for own in settings]
    scores = each_pair(partial(first_seed_score, validation=validation, rules=rules), trials, [train])
    return fit_arm(trials[np.argmax(scores)], train.labelled, validation.labelled)


def search_reference(models: Sequence[Any], train: Cohort, validation: Cohort, rules: Rules) -> Any:
    fitted = [fit(model, *train.labelled) for model in models]
    return max(fitted, key=lambda model: rules.score(model, validation))
