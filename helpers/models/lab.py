"""The lab book of the unseen-categories study: each experiment's held-out margins, and what can be built from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from helpers.evaluation.intervals import compare_aucs
from helpers.evaluation.metrics import auc
from helpers.models.blend import Blend
from helpers.models.routing import Router, is_unseen, stack
from helpers.models.sweeps import simplest_best
from helpers.models.validation import Prepared, fold_aucs, fold_margins

CLAIM = -1
TOLERANCE = 0.002

# A recipe builds an unfitted model from experiments' names, and may learn weights from the held-out rows it is given.
Recipe = Callable[["Lab"], Any]


@dataclass(frozen=True)
class Lab:
    """`rows` has a line for each judged row of each level fold, and of the stratified fold `CLAIM`.

    `margins` runs beside it.

    An experiment in `tuned` was tuned on the first `searched` folds, and is mapped to its untuned stand-in. No row
    helps to make a choice and then judges it.
    """

    column: str
    folds: dict[int, Prepared]
    searched: int
    rows: pd.DataFrame
    margins: pd.DataFrame
    models: dict[str, Any] = field(default_factory=dict)
    tuned: dict[str, str] = field(default_factory=dict)
    recipes: dict[str, Recipe] = field(default_factory=dict)

    @classmethod
    def open(cls, column: str, level_folds: Sequence[Prepared], stratified: Prepared) -> "Lab":
        folds = dict(enumerate(level_folds)) | {CLAIM: stratified}
        parts = [
            pd.DataFrame(
                {
                    "fold": number,
                    "row": fold.fold.test,
                    "outcome": fold.test_outcome,
                    "unseen": is_unseen(fold.test, column),
                }
            )
            for number, fold in folds.items()
        ]
        rows = pd.concat(parts, ignore_index=True)
        searched = sum(not fold.fold.judges for fold in level_folds) or max(1, len(level_folds) // 2)
        return cls(column, folds, searched, rows, pd.DataFrame(index=rows.index))

    @property
    def search_folds(self) -> list[Prepared]:
        """The folds that tune, less the rows that will judge the tuned settings in a later one."""
        later = self.rows["row"][self.rows["fold"] >= self.searched]
        folds = [self.folds[number] for number in range(self.searched)]
        return [fold.judging(~np.isin(fold.fold.test, later)) for fold in folds]

    def tried(self, name: str, model: Any, tuned_from: str | None = None) -> "Lab":
        """The lab with one more experiment, fitted on every fold."""
        margin = np.concatenate(fold_margins(model, list(self.folds.values())))
        tuned = self.tuned | ({name: tuned_from} if tuned_from else {})
        return replace(
            self, margins=self.margins.assign(**{name: margin}), models=self.models | {name: model}, tuned=tuned
        )

    def combined(self, name: str, recipe: Recipe) -> "Lab":
        """The lab with a model built from earlier experiments. It needs no new fit: their margins are combined."""
        return replace(self, recipes=self.recipes | {name: recipe})

    def stack(self, names: Sequence[str], unseen: bool | None = None) -> Blend:
        """A stack weighted on the level folds' rows: all of them, or only the unseen or the seen ones."""
        usable = self.rows["fold"] != CLAIM
        wanted = usable if unseen is None else usable & (self.rows["unseen"] == unseen)
        rows = self.rows[wanted if self.rows["outcome"][wanted].nunique() == 2 else usable]
        # Each fold counts alike, so that one huge level does not set the weights.
        weights = 1 / rows.groupby("fold")["row"].transform("size").to_numpy()
        # A member that is timid on a small fold is not once it is refitted on all rows, so it is scaled up less.
        learned = np.mean([len(self.folds[number].train) for number in rows["fold"].unique()])
        return stack(
            {name: self.models[name] for name in names},
            self.margins.loc[rows.index],
            rows["outcome"].to_numpy(),
            weights,
            steepest=1 + 3 * learned / len(self.folds[CLAIM].train),
        )

    def route(self, known: Sequence[str], new: Sequence[str]) -> Router:
        return Router(self.column, self.stack(known, unseen=False), self.stack(new, unseen=True))

    def build(self, name: str) -> Any:
        """An experiment as an unfitted model. A single one is calibrated on the held-out rows."""
        return self.recipes[name](self) if name in self.recipes else self.stack([name])

    def margin_of(self, built: Any) -> pd.Series:
        """What a built model gives on every held-out row."""
        if isinstance(built, Router):
            return self.margin_of(built.new).where(self.rows["unseen"], self.margin_of(built.known))
        shares = pd.Series(built.shares())
        return built.slope * (self.margins[shares.index] @ shares) + built.intercept

    def blind_to(self, number: int) -> "Lab":
        """The lab as it would be had a fold's rows never been judged, nor any whose outcome came as late as theirs."""
        earlier = [n for n, fold in self.folds.items() if not fold.fold.judges]
        allowed = earlier if earlier and number not in earlier else set(self.folds) - {number, CLAIM}
        judged = self.rows["row"][self.rows["fold"] == number]
        rows = self.rows[self.rows["fold"].isin(allowed) & ~self.rows["row"].isin(judged)]
        return replace(self, rows=rows, margins=self.margins.loc[rows.index])

    def _untuned(self) -> "Lab":
        return replace(
            self, margins=self.margins.assign(**{name: self.margins[plain] for name, plain in self.tuned.items()})
        )

    def _held_out(self, name: str) -> pd.Series:
        if name not in self.recipes:
            return self.margins[name]
        builders = {number: self if number == CLAIM else self.blind_to(number) for number in self.folds}
        return pd.concat(
            [self.margin_of(lab.build(name))[self.rows["fold"] == number] for number, lab in builders.items()]
        )

    def _fold_aucs(self, margin: pd.Series, among: Any = True) -> pd.Series:
        rows = self.rows[np.broadcast_to(among, len(self.rows))]
        return pd.Series(
            {number: auc(fold["outcome"], margin[fold.index]) for number, fold in rows.groupby("fold")}, dtype=float
        )

    def results(self, *names: str) -> pd.DataFrame:
        """Mean AUC over the level folds, for their seen and unseen rows apart, and on the stratified fold."""
        table, level = {}, self.rows["fold"] != CLAIM
        for name in names or [*self.models, *self.recipes]:
            margin = self._held_out(name)
            parts = {
                "level folds": level,
                "seen rows": level & ~self.rows["unseen"],
                "unseen rows": level & self.rows["unseen"],
                "stratified claim": ~level,
            }
            table[name] = {part: self._fold_aucs(margin, among).mean() for part, among in parts.items()}
        return pd.DataFrame(table).T

    def paired(self, names: Sequence[str], against: str) -> pd.DataFrame:
        """Some experiments against another on the level folds' rows, pooled, with each row resampled as one."""
        rows = self.rows[self.rows["fold"] != CLAIM]
        margins = {name: self._held_out(name)[rows.index].to_numpy() for name in [against, *names]}
        return compare_aucs(rows["outcome"].to_numpy(), margins, against, rows["row"].to_numpy())

    def winner(self) -> str:
        """The best mean AUC on the level folds. Within the tolerance, the experiment that was added last wins."""
        level = self.rows["fold"] != CLAIM
        margins = {name: self.margin_of(self.build(name)) for name in reversed(self.recipes)} | {
            name: self.margins[name] for name in reversed(self.models)
        }
        return simplest_best(
            pd.Series({name: self._fold_aucs(margin, level).mean() for name, margin in margins.items()}).fillna(0),
            TOLERANCE,
        )

    def outer(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each level fold judged by a winner, weights and settings that were all chosen without it.

        Returns a line per fold, and the judged rows with their margins.
        """
        table, judged = {}, []
        for number in [number for number, fold in self.folds.items() if number != CLAIM and fold.fold.judges]:
            lab = self._untuned() if number < self.searched else self
            blind, rows = lab.blind_to(number), self.rows[self.rows["fold"] == number]
            name = blind.winner()
            judged.append(rows.assign(margin=lab.margin_of(blind.build(name))))
            table[self.folds[number].fold.name] = {
                "chosen without it": name,
                "rows": len(rows),
                "share unseen": rows["unseen"].mean(),
                "ROC-AUC": auc(rows["outcome"], judged[-1]["margin"]),
            }
        return pd.DataFrame.from_dict(table, orient="index"), pd.concat(judged)


def search_score(model: Any, folds: Sequence[Prepared]) -> float:
    return float(np.mean(fold_aucs(folds, fold_margins(model, folds))))


def weights_of(built: Any) -> Mapping[str, pd.Series]:
    """Each member's share in a built model, by branch."""
    branches = (
        {"known levels": built.known, "new levels": built.new} if isinstance(built, Router) else {"all rows": built}
    )
    return {name: pd.Series(blend.shares()) for name, blend in branches.items()}
