"""Are the protocol's intervals honest? Two equally good fixed scorers should differ "significantly" 5% of the time."""

import numpy as np
from scipy import special

from benchmarks.common import report
from helpers.diagnostics.robustness import paired_difference
from helpers.models.protocol import Cohort, Rules

COMPARISONS, ROWS, ENTITIES, PERIODS = 200, 4_000, 2_000, 12


def false_alarm(seed: int, metric: str, period_effect: float) -> bool:
    """Each scorer sees the true risk through its own noise, part of which stays with an entity or with a period."""
    rng = np.random.default_rng(seed)
    entity, period = rng.integers(ENTITIES, size=ROWS), rng.integers(PERIODS, size=ROWS)
    risk = rng.normal(size=ENTITIES)[entity] + 0.5 * rng.normal(size=ROWS)
    outcome = (rng.random(ROWS) < special.expit(risk - 3)).astype(int)

    def scorer() -> np.ndarray:
        noise = 0.7 * rng.normal(size=ENTITIES)[entity] + 0.7 * rng.normal(size=ROWS)
        return risk + noise * rng.lognormal(0, period_effect, PERIODS)[period]

    cohort = Cohort(None, outcome, np.ones(ROWS), np.ones(ROWS), entity, None, period)
    return not paired_difference(cohort, scorer(), scorer(), Rules(metric, 0.05, 1, 5)).holds(0)


def main() -> None:
    rows = {
        metric: {
            name: np.mean([false_alarm(seed, metric, effect) for seed in range(COMPARISONS)])
            for name, effect in (("steady periods", 0), ("varying periods", 0.3))
        }
        for metric in ("roc_auc", "pr_auc", "recall_at_fpr")
    }
    report(f"Share of {COMPARISONS} comparisons of equal scorers whose 95% interval excludes zero", rows)
