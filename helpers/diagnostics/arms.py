"""The protocol's tables: how each frozen pipeline does on one cohort."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from helpers.diagnostics.bins import bin_edges, bin_numbers
from helpers.diagnostics.drift import stability_index
from helpers.evaluation.decisions import confusion, row_costs
from helpers.evaluation.metrics import Ranking, brier
from helpers.models.protocol import Cohort, Frozen, Rules
from helpers.models.rebalancing import Arm


@dataclass(frozen=True)
class Judged:
    """Frozen pipelines on one cohort. Every table has a row per pipeline, and is weighted to the true prevalence."""

    arms: Mapping[str, Frozen]
    cohort: Cohort
    rules: Rules

    @cached_property
    def seed_margins(self) -> dict[str, np.ndarray]:
        """A row of log-odds for each of a pipeline's seeds. Pipelines that differ only in their cutoff share them."""
        frame = self.cohort.frame
        by_model = {
            model: model.seed_margins(frame) if isinstance(model, Arm) else model.decision_function(frame)[None]
            for model in {arm.model for arm in self.arms.values()}
        }
        return {name: by_model[arm.model] for name, arm in self.arms.items()}

    @cached_property
    def margins(self) -> dict[str, np.ndarray]:
        return {name: by_seed.mean(axis=0) for name, by_seed in self.seed_margins.items()}

    def calibrated(self, name: str) -> np.ndarray:
        return self.arms[name].calibration.probability(self.margins[name])

    def flagged(self, name: str) -> np.ndarray:
        return self.margins[name] >= self.arms[name].threshold

    def table(self, row: Callable[[str], Mapping[str, object]]) -> pd.DataFrame:
        return pd.DataFrame.from_dict({name: row(name) for name in self.arms}, orient="index")

    def primary(self) -> pd.Series:
        return pd.Series({name: self.rules.statistic(self.cohort, margin)() for name, margin in self.margins.items()})

    def counts(self, flagged: np.ndarray) -> dict[str, float]:
        return confusion(self.cohort.outcome, flagged, self.cohort.weights)

    def cost(self, flagged: np.ndarray, rules: Rules | None = None) -> float:
        """The cost of 100 rows."""
        rules = rules or self.rules
        return 100 * self.cohort.mean(
            row_costs(self.cohort.outcome, flagged, rules.false_alarm_cost, rules.miss_cost) * self.cohort.exposure
        )

    def ranking(self) -> pd.DataFrame:
        def row(name: str) -> dict[str, float]:
            arm = self.arms[name]
            ranking = Ranking(self.cohort.outcome, self.margins[name], self.cohort.weights)
            at_cap = self.counts(self.margins[name] >= arm.cap_threshold)
            return {
                "ROC-AUC": ranking.auc(),
                "KS": ranking.ks(),
                "PR-AUC": ranking.average_precision(),
                "prevalence": self.cohort.mean(self.cohort.outcome),
                "recall at the cap": ranking.recall_at_fpr(self.rules.fpr_cap),
                "frozen threshold": arm.probabilities(np.array(arm.cap_threshold))["raw"].item(),
                "its recall": at_cap["recall"],
                "its FPR": at_cap["FPR"],
                "its flagged share": at_cap["flagged share"],
            }

        return self.table(row)

    def probability(self) -> pd.DataFrame:
        def row(name: str) -> dict[str, float]:
            versions = self.arms[name].probabilities(self.margins[name])
            means = {f"{version} rate": self.cohort.mean(values) for version, values in versions.items()}
            errors = {
                f"{version} Brier": brier(self.cohort.outcome, values, self.cohort.weights)
                for version, values in versions.items()
            }
            return {"observed rate": self.cohort.mean(self.cohort.outcome), **means, **errors}

        return self.table(row)

    def reliability_by(self, name: str, groups: Mapping[str, np.ndarray]) -> pd.DataFrame:
        outcome, probability = self.cohort.outcome, self.calibrated(name)
        rows = {
            group: {
                "rows": inside.sum(),
                "events": outcome[inside].sum(),
                "predicted rate": self.cohort.mean(probability, inside),
                "observed rate": self.cohort.mean(outcome, inside),
                "Brier": self.cohort.mean((probability - outcome) ** 2, inside),
            }
            for group, inside in groups.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def decision(self) -> pd.DataFrame:
        """Between the floor of flagging nobody and the ceiling of an oracle that flags exactly the events."""
        events = self.cohort.outcome == 1
        policies = {
            "Approve all": np.zeros_like(events),
            **{name: self.flagged(name) for name in self.arms},
            "Oracle": events,
        }
        rows: dict[str, dict[str, float]] = {}
        for name, flagged in policies.items():
            counts = self.counts(flagged)
            rows[name] = {key: round(counts[key]) for key in ("caught", "missed", "false alarms", "rightly left")}
            rows[name] |= {
                "precision": counts["precision"],
                "approval rate": 1 - counts["flagged share"],
                "review rate": counts["flagged share"],
                "cost per 100 rows": self.cost(flagged),
            }
        return pd.DataFrame.from_dict(rows, orient="index")

    def sensitivity(self, name: str, validation: Cohort) -> pd.DataFrame:
        """One pipeline under other costs and capacities, each with its own cutoff from validation."""
        rules = self.rules
        usual = rules.capacity or max(
            validation.mean(self.arms[name].validation_margin >= self.arms[name].threshold), 0.01
        )
        variants = {
            f"a miss costs {times:g} times as much": replace(rules, miss_cost=rules.miss_cost * times)
            for times in (0.5, 2)
        }
        variants |= {
            f"capacity for {min(usual * times, 1):.2%} of rows": replace(rules, capacity=usual * times)
            for times in (0.25, 0.5, 2)
        }
        rows = {}
        for label, other in ({"as declared": rules} | variants).items():
            flagged = self.margins[name] >= other.threshold(validation, self.arms[name].validation_margin)
            counts = self.counts(flagged)
            rows[label] = {
                "review rate": counts["flagged share"],
                "recall": counts["recall"],
                "cost per 100 rows": self.cost(flagged, other),
                "approve-all cost": self.cost(np.zeros_like(flagged), other),
            }
        return pd.DataFrame.from_dict(rows, orient="index")

    def portfolio(self, take_up: float, daily_rows: float) -> pd.DataFrame:
        """The book that each cutoff would have left. PSI compares the scores with validation's."""
        cohort = self.cohort

        def row(name: str) -> dict[str, float]:
            kept, probability, before = ~self.flagged(name), self.calibrated(name), self.arms[name].validation_margin
            edges = bin_edges(before, 10)
            shares = [
                np.bincount(bin_numbers(margin, edges), minlength=len(edges) + 2) / len(margin)
                for margin in (before, self.margins[name])
            ]
            return {
                "approval rate": cohort.mean(kept),
                "booking rate": cohort.mean(kept) * take_up,
                "expected bad rate": cohort.mean(probability, kept),
                "observed bad rate": cohort.mean(cohort.outcome, kept),
                "share of exposure kept": cohort.mean(kept * cohort.exposure) / cohort.mean(cohort.exposure),
                "high-risk share": cohort.mean(probability > 2 * cohort.mean(cohort.outcome), kept),
                "flagged a day": cohort.mean(~kept) * daily_rows,
                "PSI": stability_index(*shares),
            }

        return self.table(row)

    def within_daily_capacity(self, share: float) -> pd.DataFrame:
        """Reviewing each day's highest scores until that day's capacity, a share of the mean day, is used up."""
        cohort = self.cohort
        day = np.zeros(len(cohort.outcome)) if cohort.dates is None else pd.factorize(cohort.dates)[0]
        room = share * cohort.weights.sum() / len(np.unique(day))

        def row(name: str) -> dict[str, float]:
            # Equal scores are taken together, and left out together if they do not fit.
            rows = pd.DataFrame({"day": day, "place": -self.margins[name], "weight": cohort.weights})
            used = rows.groupby(["day", "place"])["weight"].sum().groupby("day").cumsum()
            counts = self.counts(
                used.reindex(pd.MultiIndex.from_frame(rows[["day", "place"]])).to_numpy() <= room + 1e-9
            )
            return {"precision within capacity": counts["precision"], "recall within capacity": counts["recall"]}

        return self.table(row)


def guardrail_failures(
    portfolio: pd.DataFrame, min_approval_rate: float, max_bad_rate_gap: float, max_psi: float
) -> pd.Series:
    """For each pipeline, "pass" or the guardrails that it breaks. A book of no rows has no bad rate."""
    observed, expected = (portfolio.get(f"{which} bad rate", np.nan) for which in ("observed", "expected"))
    broken = pd.DataFrame(
        {
            "approval rate": portfolio["approval rate"] < min_approval_rate,
            "bad rate": observed > expected * (1 + max_bad_rate_gap),
            "PSI": portfolio["PSI"] > max_psi,
        }
    )
    return broken.apply(
        lambda row: f"fails {', '.join(row.index[row])}" if row.any() else "pass", axis="columns"
    ).rename("guardrails")
