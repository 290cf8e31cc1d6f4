"""The unseen-categories study's column, and the level folds that imitate its rows to score."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from helpers.data.example import Example
from helpers.diagnostics.levels import FEWEST_LEVELS, pick_group, unseen_counts
from helpers.evaluation.splits import Fold, day_numbers, level_folds
from helpers.findings import Finding, UserError
from helpers.runs.labelled import Labelled, label_rows
from helpers.runs.run import Run
from helpers.runs.sources import read_sources
from helpers.tables.labels import Vocabulary, cleaned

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
    """Level folds with enough of both outcomes.

    For a forecast, half of them choose among the early rows. The others learn from those and judge the late ones.
    """
    levels, outcome, most = _levels(inputs, group), inputs.outcome, _most_judged(inputs, group)
    entities = inputs.entities
    if entities is not None and inputs.scored is not None:  # Only the rows of known levels can return.
        known = Vocabulary.learn(inputs.table[group.column], (inputs.features.aliases or {}).get(group.column))
        entities = entities.scoring(known.encode(inputs.scored[group.column]) != Vocabulary.UNSEEN)

    def among(rows: np.ndarray, count: int, early: np.ndarray | None = None) -> list[Fold]:
        for wanted in range(count if len(rows) else 0, 1, -1):
            own = entities and entities[rows]
            folds = level_folds(levels.iloc[rows], outcome[rows], group.unseen_share, wanted, seed, own, most)
            folds = [fold.within(rows) if early is None else from_earlier(fold.within(rows), early) for fold in folds]
            usable = [fold for fold in folds if fold.usable(outcome, 3)]
            if len(usable) >= max(2, len(folds) - 1):
                return usable
        raise UserError(
            f"Holding out whole levels of {group.column!r} leaves folds with only one outcome. "
            "It needs more levels with each outcome."
        )

    def from_earlier(fold: Fold, early: np.ndarray) -> Fold:
        held = set(levels.iloc[fold.test]) - set(levels.iloc[fold.train])
        owner = np.arange(len(outcome)) if entities is None else entities.owners(seed)
        return replace(fold, train=early[~levels.iloc[early].isin(held) & ~np.isin(owner[early], owner[fold.test])])

    if inputs.dates is None or not looks_forward(inputs):
        return among(np.arange(len(outcome)), count)
    days, half = day_numbers(inputs.dates), max(3, count // 2)
    start = np.quantile(days, 1 - _LATE_SHARE)
    early, late = np.flatnonzero(days + delay_days < start), np.flatnonzero(days >= start)
    choosing = [replace(fold, name=f"Early {fold.name.lower()}", judges=False) for fold in among(early, half)]
    return choosing + among(late, half, early)


def levels_per_fold(inputs: Labelled, group: Group, folds: list[Fold]) -> float:
    levels = _levels(inputs, group)
    return float(np.mean([len(set(levels.iloc[fold.test]) - set(levels.iloc[fold.train])) for fold in folds]))
