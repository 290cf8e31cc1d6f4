"""The unseen-categories study's column, and the level folds that imitate its rows to score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.data.example import Example
from helpers.diagnostics.levels import FEWEST_LEVELS, pick_group, unseen_counts
from helpers.evaluation.splits import Fold, day_numbers, level_folds
from helpers.findings import Finding, UserError
from helpers.runs.labelled import Labelled, label_rows
from helpers.runs.run import Run
from helpers.runs.sources import read_sources
from helpers.tables.labels import cleaned

ASSUMED_SHARE = 0.5
_LATE_SHARE, _FEWEST_JUDGED = 0.3, 100


@dataclass(frozen=True)
class Group:
    column: str
    why: str
    counts: pd.DataFrame
    unseen_share: float
    new_levels: int

    @property
    def clustering(self) -> float:
        """How far the scored rows' AUC hangs on the luck of whole levels."""
        return float(self.counts.loc[self.column, "share of outcome explained"] * self.unseen_share**2)


def load_grouped(run: Run, example: Callable[[], Example]) -> tuple[Labelled, Group]:
    """The inputs, with `group_column` picked if the user named none."""
    sources = read_sources(run, example)
    inputs, why = label_rows(run, sources), "`group_column` names it"
    counts = unseen_counts(inputs.features.without().fit(inputs.table), inputs.table, inputs.outcome, inputs.scored)
    column = inputs.features.group
    if column is None:
        column, why = pick_group(counts)
        run.parameters = run.parameters.with_defaults({"group_column": column})
        inputs = label_rows(run, sources)
    if column not in counts.index or counts.loc[column, "levels"] < FEWEST_LEVELS:
        raise UserError(
            f"`group_column` {column!r} must be a column that is used, with {FEWEST_LEVELS} or more levels, "
            "so that some can be held out."
        )
    inputs.features.without([column]).fit(inputs.table)  # Refuses a table that has nothing else to learn from.
    measured = counts.loc[column, "share of scored rows"]
    share = run.parameters.unseen_share if run.parameters.unseen_share is not None else measured
    if np.isnan(share):
        share = ASSUMED_SHARE
        message = (
            f"Without rows to score, the quote is for a file in which {share:.0%} of the rows have a new level. "
            "Give `score_data`, or set `unseen_share`."
        )
        run.note([Finding("ASSUMED_SHARE", column, message)], quietly=True)
    return inputs, Group(column, why, counts, float(share), int(counts.loc[column, "new levels"]))


def looks_forward(inputs: Labelled) -> bool:
    """Whether the rows to score come after the labelled ones, or there are none to say otherwise."""
    dates, later = inputs.dates, inputs.scored_dates
    return dates is not None and dates.nunique() >= 10 and (later is None or bool((later >= dates.max()).mean() > 0.5))


def _levels(inputs: Labelled, group: Group) -> pd.Series:
    return cleaned(inputs.table[group.column], (inputs.features.aliases or {}).get(group.column))


def _most_judged(inputs: Labelled, group: Group) -> float:
    """One huge level would decide a fold, as none in the rows to score can. A small file is no guide to sizes."""
    largest, levels = group.counts.loc[group.column, ["rows in the largest", "levels"]]
    return max(largest, _FEWEST_JUDGED, 2 * len(inputs.table) / levels) if largest else np.inf


def plan_level_folds(inputs: Labelled, group: Group, count: int, delay_days: int, seed: int) -> list[Fold]:
    """Level folds with enough of both outcomes. For a forecast, they also learn from early rows and judge late ones."""
    levels, outcome, most = _levels(inputs, group), inputs.outcome, _most_judged(inputs, group)
    early = late = np.arange(len(outcome))
    if inputs.dates is not None and looks_forward(inputs):
        days = day_numbers(inputs.dates)
        start = np.quantile(days, 1 - _LATE_SHARE)
        early, late = np.flatnonzero(days + delay_days < start), np.flatnonzero(days >= start)
    entities = None if inputs.entities is None else inputs.entities.iloc[late]
    for wanted in range(count, 1, -1):
        folds = level_folds(levels.iloc[late], outcome[late], group.unseen_share, wanted, seed, entities, most)
        if early is not late:
            held = [set(levels.iloc[late[fold.test]]) - set(levels.iloc[late[fold.train]]) for fold in folds]
            folds = [
                Fold(fold.name, early[~levels.iloc[early].isin(gone)], late[fold.test])
                for fold, gone in zip(folds, held, strict=True)
            ]
        usable = [fold for fold in folds if fold.usable(outcome, 3)]
        if len(usable) >= max(2, len(folds) - 1):
            return usable
    raise UserError(
        f"Holding out whole levels of {group.column!r} leaves folds with only one outcome. "
        "It needs more levels with each outcome."
    )


def levels_per_fold(inputs: Labelled, group: Group, folds: list[Fold]) -> float:
    levels = _levels(inputs, group)
    return float(np.mean([len(set(levels.iloc[fold.test]) - set(levels.iloc[fold.train])) for fold in folds]))
