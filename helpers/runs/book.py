"""From the protocol's parameters to its declaration, its funnel and its cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from helpers.data.simulate_portfolios import simulate_credit, simulate_fraud
from helpers.diagnostics.bins import named_bins
from helpers.diagnostics.describe import periods
from helpers.evaluation.cohorts import OUT_OF_TIME, RETURNING, TEST, TRAIN, VALIDATION, Cohorts, prevalence_weights
from helpers.findings import UserError, listing
from helpers.models.boosters import TreeClassifier
from helpers.models.features import TableFeatures
from helpers.models.protocol import METRIC_NAMES, Cohort, Rules
from helpers.models.reject_inference import judge_reject_models, reject_models
from helpers.runs.labelled import NO_DATE, NO_OUTCOME, SCORED, STRAY_DATE, Labelled, label_rows
from helpers.runs.own_code import OwnCode
from helpers.runs.run import Run
from helpers.runs.sources import read_sources
from helpers.tables.labels import Vocabulary, cleaned, matches
from helpers.tables.names import find_column, names_a_person

NOT_APPROVED, NOT_BOOKED, IMMATURE = "not approved", "approved but not booked", "immature"
_YES = ["1", "yes", "true", "y", "t", "approved", "approve", "accepted", "accept", "booked", "funded"]
_NO = [
    "0",
    "no",
    "false",
    "n",
    "f",
    "rejected",
    "reject",
    "declined",
    "decline",
    "denied",
    "not booked",
    "withdrawn",
    "na",
    "none",
]
_ROLES = {
    "approval_column": "approval",
    "booked_column": "booking",
    "random_approval_column": "random approval",
    "bad_kind_column": "kind of bad outcome",
}
_NOT_DECLARED = {"data", "output_dir", "score_data", "score_column", "sheet", "date_format", "decimal", "encoding"}


def _said_yes(cells: pd.DataFrame, given: Any, parameter: str, default: bool) -> np.ndarray:
    if getattr(given, parameter) is None:
        return np.full(len(cells), default)
    labels = cleaned(cells[find_column(getattr(given, parameter), cells.columns, parameter, "the table")])
    if len(odd := labels[~matches(labels, _YES + _NO)].dropna().unique()):
        raise UserError(
            f"`{parameter}` must hold yes and no (or 1 and 0, approved and rejected), "
            f"but holds {listing(map(repr, odd), 3)}."
        )
    return matches(labels, _YES)


def _funnel_filters(run: Run, cells: pd.DataFrame, dates: pd.Series | None) -> dict[str, Any]:
    """An immature row goes even if it is bad already: keeping only the early bad ones would bias the rate."""
    given = run.parameters
    drops = {
        NOT_APPROVED: ~_said_yes(cells, given, "approval_column", True),
        NOT_BOOKED: ~_said_yes(cells, given, "booked_column", True),
    }
    if dates is None:
        return drops
    observed_until = pd.Timestamp(given.observed_until or dates.max())
    return drops | {IMMATURE: dates + pd.Timedelta(days=given.label_delay_days) > observed_until}


def load_book(run: Run) -> Labelled:
    given = run.parameters
    simulate = simulate_fraud if given.scenario == "fraud" else simulate_credit
    example = partial(simulate, given.simulated_rows, **({"prevalence": given.prevalence} if given.prevalence else {}))
    set_aside = _ROLES | dict.fromkeys(["exposure_column", "segment_columns"])
    return label_rows(run, read_sources(run, example), set_aside, partial(_funnel_filters, run))


def declared_parameters(given: Any, own: OwnCode | None = None) -> dict[str, Any]:
    """Everything that could change a conclusion, with defaults filled in."""
    return given.model_dump(mode="json", exclude=_NOT_DECLARED) | {
        "budget": list(given.effort),
        "primary_metric": given.metric,
        "add_features": own and own.source,
        "own_models": repr(own.models) if own else "{}",
    }


def declaration(given: Any) -> pd.Series:
    metric, delay = METRIC_NAMES[given.metric], given.label_delay_days
    arm = {
        "best": "Rebalancing, by the arm that does best on validation,",
        "weights": "Class weighting",
        "sampler": "Resampling",
        "focal": "Focal loss",
    }[given.challenger]
    capacity = "unlimited"
    if given.daily_capacity:
        capacity = f"{given.daily_capacity:g} rows a day"
    elif given.capacity_share:
        capacity = f"{given.capacity_share:.2%} of rows"
    seen = (
        "booked accounts, not all applicants"
        if given.scenario == "credit"
        else "cases, counted as fraud only if reviewed or reported"
    )
    lines = {
        "Hypothesis": given.hypothesis or f"{arm} raises {metric} over no rebalancing.",
        "Estimand": given.estimand or f"The difference in {metric} between two frozen pipelines, on the latest cohort.",
        "Population": given.population or f"Mature {seen}.",
        "Horizon": given.horizon
        or (f"{delay} days from the row's date." if delay else "As long as the table's outcomes were followed."),
        "Event": given.event_definition
        or f"{given.target} is {' or '.join(given.positive_label or ['1 (true, yes)'])}.",
        "Cure": given.cure_definition or "An event that is later put right counts as the table records it.",
        "Maturity": given.maturity_definition
        or (
            f"{delay} days old by {given.observed_until or 'the latest date in the table'}."
            if delay
            else "Every recorded outcome is taken as final."
        ),
        "Primary metric": metric,
        "Smallest effect that matters": f"{given.minimum_effect:g}",
        "FPR cap": f"{given.fpr_cap:.1%}",
        "Costs": (
            f"A false alarm {given.false_alarm_cost:g} and a miss {given.miss_cost:g}, "
            f"per {f'unit of {given.exposure_column}' if given.exposure_column else 'row'}."
        ),
        "Capacity": capacity,
        "True prevalence": f"{given.true_prevalence:.3%}" if given.true_prevalence else "as in the table",
        "Seeds": listing(given.all_seeds, 20),
        "Out of time from": str(
            given.out_of_time_from or ("the latest fifth of mature rows" if given.date_column else "no dates")
        ),
        "Guardrails": (
            f"Approval rate at least {given.min_approval_rate:.0%}; "
            f"bad rate at most {given.max_bad_rate_gap:.0%} over its forecast; PSI at most {given.max_psi:g}."
        ),
    }
    return pd.Series(lines, name="declared")


def funnel(inputs: Labelled) -> pd.DataFrame:
    """How many rows, and entities, are left after each filter."""
    stages = {
        "all rows": [],
        "dated and not to be scored": [NO_DATE, STRAY_DATE, SCORED],
        "approved": [NOT_APPROVED],
        "booked": [NOT_BOOKED],
        "mature": [IMMATURE],
        "with an outcome": [NO_OUTCOME],
    }
    left = pd.Series(True, inputs.reasons.index)
    rows: dict[str, dict[str, float]] = {}
    for stage, reasons in (stages | {"usable": list(set(inputs.reasons) - {""})}).items():
        gone = left & inputs.reasons.isin(reasons)
        left &= ~gone
        if gone.any() or not rows:
            rows[stage] = {"rows": left.sum(), "share of all": left.mean()}
            if inputs.entity_ids is not None:
                rows[stage] |= {
                    "entities": inputs.entity_ids[left].nunique(),
                    "repeat rows": inputs.entity_ids[left].dropna().duplicated().sum(),
                }
    return pd.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True)
class Book:
    """The inputs and their cohorts, seen through a feature step that learned from the train cohort alone."""

    inputs: Labelled
    cohorts: Cohorts
    features: TableFeatures
    given: Any

    @property
    def weights(self) -> np.ndarray:
        return prevalence_weights(self.inputs.outcome, self.given.true_prevalence, self.inputs.outcome.mean())

    @property
    def daily_rows(self) -> float:
        dates = self.inputs.dates
        return np.nan if dates is None else float(self.weights.sum() / ((dates.max() - dates.min()).days + 1))

    @property
    def take_up(self) -> float:
        """The share of approvals that were booked."""
        reasons = self.inputs.reasons
        return 1 - (reasons == NOT_BOOKED).sum() / (~reasons.isin([NOT_APPROVED, SCORED, NO_DATE, STRAY_DATE])).sum()

    @property
    def rules(self) -> Rules:
        given = self.given
        capacity = min(1, given.daily_capacity / self.daily_rows) if given.daily_capacity else given.capacity_share
        return Rules(given.metric, given.fpr_cap, given.false_alarm_cost, given.miss_cost, capacity)

    def _cells(self, name: str, cohort: str) -> pd.Series:
        return self.inputs.cells[name].loc[self.inputs.table.index[self.cohorts.rows[cohort]]]

    def cohort(self, name: str, extra_rows: np.ndarray | None = None) -> Cohort:
        inputs = self.inputs
        rows = np.concatenate([self.cohorts.rows[name], [] if extra_rows is None else extra_rows]).astype(int)
        # A declared count sees the rows of its own side of the cut in time, and no later ones.
        late = np.concatenate([self.cohorts.rows.get(own, rows[:0]) for own in (OUT_OF_TIME, RETURNING)])
        side = late if name in (OUT_OF_TIME, RETURNING) else np.setdiff1d(np.arange(len(inputs.table)), late)
        table = self.features.with_counts(inputs.table.iloc[side]).loc[inputs.table.index[rows]]
        frame = self.features.transform(table)
        exposure = np.ones(len(rows))
        for column in inputs.named["exposure_column"]:
            amounts = inputs.parser.typed(inputs.cells[[column]], {column: "number"})[column]
            if not amounts.max() > 0:
                raise UserError(f"`exposure_column` {column!r} must hold amounts above zero.")
            exposure = amounts.fillna(amounts.median()).abs().loc[table.index].to_numpy()
        dates = None if inputs.dates is None else inputs.dates.iloc[rows]
        entities = inputs.clusters(rows)
        return Cohort(
            self.features.with_unknowns(frame) if name == TRAIN else frame,
            inputs.outcome[rows],
            self.weights[rows],
            exposure,
            np.arange(len(rows)) if entities is None else entities,
            dates,
            None if dates is None else pd.factorize(periods(dates))[0],
        )

    def row_hashes(self, *cohorts: str) -> np.ndarray:
        """What identifies each row, whatever its place in the file: its id and outcome, or else all its cells."""
        inputs = self.inputs
        names = (
            [*inputs.named["id_column"], *inputs.named["target"]] if inputs.named["id_column"] else sorted(inputs.cells)
        )
        rows = inputs.table.index[np.concatenate([self.cohorts.rows[name] for name in dict.fromkeys(cohorts)])]
        columns = [Vocabulary().keys(inputs.cells[name].loc[rows]) for name in names[:40]]
        return pd.util.hash_pandas_object(pd.DataFrame(np.column_stack(columns)), index=False).to_numpy()

    def kinds_of_bad(self, cohort: str) -> pd.Series:
        return cleaned(self._cells([*self.inputs.named["bad_kind_column"], self.inputs.event.column][0], cohort))

    def groups(self, name: str, cohort: Cohort) -> Mapping[str, np.ndarray]:
        """Parts of a cohort: its halves in time, new and returning entities, and segments, marked if undeclared."""
        groups: dict[str, np.ndarray] = {}
        if cohort.dates is not None and cohort.dates.nunique() > 1:
            first = (cohort.dates < cohort.dates.drop_duplicates().median()).to_numpy()
            groups |= {
                f"{cohort.dates[half].min():%Y-%m-%d} to {cohort.dates[half].max():%Y-%m-%d}": half
                for half in (first, ~first)
            }
        if name == OUT_OF_TIME and (entities := self.inputs.entity_ids) is not None:
            in_time = np.concatenate([self.cohorts.rows[own] for own in (TRAIN, VALIDATION, TEST)])
            before = entities.loc[self.inputs.table.index[in_time]].dropna()
            returning = entities.loc[cohort.frame.index].isin(before).to_numpy()
            groups |= {"new entities": ~returning, "returning entities": returning} if returning.any() else {}
        declared = [column for column in self.inputs.named["segment_columns"] if not names_a_person(column)]
        narrow = [column for column in self.features.named("category") if 2 <= len(self.features.levels_[column]) <= 6]
        for column in declared or narrow[:2]:
            labels = (
                named_bins(cohort.frame[column], 4) if column in cohort.frame else cleaned(self._cells(column, name))
            )
            for level in labels.value_counts().loc[lambda rows: rows >= 20].index[:6]:
                groups[f"{column}: {level}{'' if declared else ' (exploratory)'}"] = (labels == level).to_numpy()
        return {label: inside for label, inside in groups.items() if inside.any()}

    def reject_inference(self, learner: TreeClassifier) -> pd.DataFrame:
        """Learn from the in-time applicants, and judge on the out-of-time ones. Empty without rejected applicants."""
        inputs, given = self.inputs, self.given
        approved = _said_yes(inputs.cells, given, "approval_column", True)
        at_random = _said_yes(inputs.cells, given, "random_approval_column", False)
        early = late = ~inputs.reasons.isin([SCORED, NO_DATE, STRAY_DATE]).to_numpy()
        if inputs.dates is not None:
            dates = inputs.everyone.table[inputs.dates.name].dt.normalize()
            judged = inputs.dates.iloc[self.cohorts.rows[OUT_OF_TIME]]
            early = early & (dates + pd.Timedelta(days=given.label_delay_days) < judged.min()).to_numpy()
            late = dates.between(judged.min(), judged.max()).to_numpy()
        if min((early & ~approved).sum(), (late & ~approved).sum()) < 20:
            return pd.DataFrame()
        frame = self.features.transform(inputs.everyone.table)
        known = inputs.everyone.known.where(inputs.reasons == "").to_numpy()
        models = reject_models(learner, frame[early], known[early], approved[early], at_random[early])
        truth = None if inputs.truth is None else inputs.truth["outcome"].loc[frame.index[late]].to_numpy()
        return judge_reject_models(models, frame[late], approved[late], truth)
