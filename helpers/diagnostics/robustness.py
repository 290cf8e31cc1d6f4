"""How sure a difference between two pipelines is, and whether it holds up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from helpers.diagnostics.arms import Judged
from helpers.evaluation.intervals import Interval, interval
from helpers.evaluation.metrics import Ranking
from helpers.evaluation.splits import rarer_count
from helpers.models.parallel import each_pair
from helpers.models.protocol import BASELINE, MOVED, REFERENCE, Cohort, Rules, first_seed_score
from helpers.models.rebalancing import Arm
from helpers.models.sweeps import changed
from helpers.tables.privacy import FEWEST_SHARING

LEVEL = 0.95
FEWEST_EVENTS = 30
SUPPORTED, REFUTED, INCONCLUSIVE = "supported", "refuted", "inconclusive"


def paired_difference(
    cohort: Cohort, margin: np.ndarray, baseline: np.ndarray, rules: Rules, draws: int = 300
) -> Interval:
    ours, theirs = rules.statistic(cohort, margin), rules.statistic(cohort, baseline)
    return interval(
        lambda weights: ours(weights) - theirs(weights),
        len(margin),
        cohort.entities,
        cohort.periods,
        LEVEL,
        draws=draws,
    )


def seed_scores(judged: Judged, name: str) -> np.ndarray:
    return np.array([judged.rules.statistic(judged.cohort, margin)() for margin in judged.seed_margins[name]])


def differences(judged: Judged) -> pd.DataFrame:
    """Each pipeline's primary metric against the baseline's, with its spread across seeds."""
    primary = judged.primary()

    def row(name: str) -> dict[str, float]:
        found = paired_difference(judged.cohort, judged.margins[name], judged.margins[BASELINE], judged.rules)
        seeds = seed_scores(judged, name)
        relative = found.value / (primary[BASELINE] or np.nan)
        return {
            "primary metric": primary[name],
            "difference": found.value,
            "low": found.low,
            "high": found.high,
            "relative": relative,
            "worst seed": seeds.min(),
            "best seed": seeds.max(),
        }

    return judged.table(row)


def pipeline_to_ship(validation: Judged, min_approval_rate: float) -> str:
    """The baseline with its cutoff moved, unless validation speaks for another arm that approves enough rows.

    The logistic model, being simpler, takes its place if it is no worse in both the primary metric and ROC-AUC.
    Any other arm must be clearly better than whichever of those two stands.
    """
    primary, areas = validation.primary(), validation.ranking()["ROC-AUC"]
    allowed = primary[validation.decision()["approval rate"][primary.index] >= min_approval_rate]
    no_worse = REFERENCE in allowed and primary[REFERENCE] >= primary[MOVED] and areas[REFERENCE] >= areas[MOVED]
    plain = REFERENCE if no_worse else MOVED
    for name in allowed.drop([BASELINE, MOVED, plain], errors="ignore").nlargest(1).index:
        gain = paired_difference(
            validation.cohort, validation.margins[name], validation.margins[plain], validation.rules
        )
        if gain.low > 0:
            return name
    return plain


def verdict_on(
    difference: Interval, minimum_effect: float, events: int, seeds_agree: bool, guardrails_pass: bool
) -> tuple[str, str]:
    """The verdict on a hypothesis that an arm beats the baseline, and its reason."""
    if events < FEWEST_EVENTS or np.isnan(difference.low):
        return INCONCLUSIVE, f"{events} events are too few for a conclusion"
    if difference.low == difference.high:
        return INCONCLUSIVE, "the arms catch the very same events, so resampling cannot say how far they might differ"
    if difference.high < minimum_effect:
        return REFUTED, f"even the top of the interval is under the smallest effect that matters, {minimum_effect:g}"
    if difference.low <= 0 or difference.value < minimum_effect:
        return (
            INCONCLUSIVE,
            f"the data allow both a gain of {minimum_effect:g}, the smallest that matters, and less than that",
        )
    if not (seeds_agree and guardrails_pass):
        return (
            INCONCLUSIVE,
            f"the gain is clear, but {'it breaks a guardrail' if seeds_agree else 'not every seed shows it'}",
        )
    return (
        SUPPORTED,
        f"the interval is above zero, and the gain reaches the smallest effect that matters, {minimum_effect:g}",
    )


def by_group(judged: Judged, name: str, groups: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The difference from the baseline within each group. A small group gets none."""
    rows = {}
    for group, inside in groups.items():
        part = judged.cohort[inside]
        margins = (judged.margins[name][inside], judged.margins[BASELINE][inside])
        rows[group] = {
            "events": part.outcome.sum(),
            "baseline": np.nan,
            "difference": np.nan,
            "low": np.nan,
            "high": np.nan,
            "reading": "too small",
        }
        if rarer_count(part.outcome) >= FEWEST_EVENTS:
            found = paired_difference(part, *margins, judged.rules, draws=100)
            reading = "better" if found.low > 0 else "worse" if found.high < 0 else "no clear difference"
            rows[group] |= {
                "baseline": judged.rules.statistic(part, margins[1])(),
                "difference": found.value,
                "low": found.low,
                "high": found.high,
                "reading": reading,
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def by_ratio(
    arms: Mapping[str, Arm], ratios: Sequence[float], train: Cohort, validation: Cohort, rules: Rules
) -> pd.DataFrame:
    """The primary metric on validation as the weight or the sampling ratio changes, with the first seed."""

    def score(arm: Arm, ratio: float) -> float:
        return first_seed_score(changed(arm, ratio=ratio), train, validation, rules)

    return pd.DataFrame(each_pair(score, arms.values(), ratios), list(arms), [f"ratio {ratio:g}" for ratio in ratios])


def by_prevalence(judged: Judged, name: str) -> pd.DataFrame:
    """One pipeline, with its cutoff unmoved, if events became rarer or commoner and nothing else changed."""
    rows = {}
    for times in (0.5, 1, 2):
        cohort = replace(judged.cohort, weights=judged.cohort.weights * np.where(judged.cohort.outcome == 1, times, 1))
        shifted = replace(judged, cohort=cohort)
        ranking = Ranking(cohort.outcome, judged.margins[name], cohort.weights)
        rows[f"odds of an event × {times:g}"] = {
            "prevalence": cohort.mean(cohort.outcome),
            "ROC-AUC": ranking.auc(),
            "PR-AUC": ranking.average_precision(),
            "precision": shifted.counts(judged.flagged(name))["precision"],
            "cost per 100 rows": shifted.cost(judged.flagged(name)),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def near_ties(judged: Judged) -> pd.DataFrame:
    """How much hangs on rows at or near each threshold."""

    def row(name: str) -> dict[str, float]:
        margin, threshold = judged.margins[name], judged.arms[name].threshold
        recalls = [judged.counts(margin >= threshold + nudge)["recall"] for nudge in (0.05, -0.05)]
        return {
            "share with a tied score": judged.cohort.mean(pd.Series(margin).duplicated(keep=False).to_numpy()),
            "share near the cutoff": judged.cohort.mean(np.abs(margin - threshold) <= 0.05),
            "recall without them": recalls[0],
            "recall with them": recalls[1],
        }

    return judged.table(row)


def by_kind(judged: Judged, kinds: pd.Series) -> pd.DataFrame:
    """Each pipeline's recall for each kind of bad outcome. A small kind gets none."""
    events = judged.cohort.outcome == 1
    sizes = kinds[events].value_counts().loc[lambda count: count >= FEWEST_SHARING].head(5)
    masks = {f"recall of {kind} ({size})": events & (kinds == kind).to_numpy() for kind, size in sizes.items()}
    return judged.table(
        lambda name: {
            label: judged.flagged(name)[mask].mean() if mask.sum() >= FEWEST_EVENTS else np.nan
            for label, mask in masks.items()
        }
    )
