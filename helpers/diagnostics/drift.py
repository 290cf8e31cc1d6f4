"""Drift and unseen levels: how rows to be scored differ from the rows a model learned from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from helpers.diagnostics.bins import bin_edges, bin_numbers
from helpers.evaluation.entities import Entities
from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import random_folds
from helpers.findings import Finding, listing
from helpers.models.boosters import TreeClassifier
from helpers.models.features import UNKNOWN, WIDE_LEVELS, TableFeatures
from helpers.models.validation import fit
from helpers.tables.names import names_a_person
from helpers.tables.privacy import common_labels

LARGE_SHIFT = 0.1
TELLING_AUC = 0.7
MOST_NEW_LEVELS = 10_000
_ADVERSARIAL_ROWS = 8_000
_MOST_FINDINGS = 5


@dataclass(frozen=True)
class Profile:
    """The training rows' share in each bin of each feature. It is saved with the model, and holds no row."""

    rows: int
    edges: dict[str, np.ndarray]
    shares: dict[str, np.ndarray]

    @classmethod
    def learn(cls, features: TableFeatures, frame: pd.DataFrame) -> "Profile":
        edges = {name: bin_edges(frame[name].to_numpy(dtype=float), 10) for name in features.named("number", "derived")}
        names = [*edges, *features.named("category")]
        return cls(len(frame), edges, {name: _counts(frame[name], edges.get(name)) / len(frame) for name in names})


def _counts(column: pd.Series, edges: np.ndarray | None) -> np.ndarray:
    if edges is None:
        return np.bincount(column.cat.codes, minlength=len(column.cat.categories))
    return np.bincount(bin_numbers(column.to_numpy(dtype=float), edges), minlength=len(edges) + 2)


def stability_index(before: np.ndarray, after: np.ndarray) -> float:
    """The population stability index of two sets of shares."""
    before, after = np.maximum(before, 1e-4), np.maximum(after, 1e-4)
    return float(np.sum((after - before) * np.log(after / before)))


@dataclass
class Comparison:
    """Counts scored rows against a profile, batch by batch. To bound memory, only the first new levels are kept."""

    features: TableFeatures
    profile: Profile
    rows: int = 0
    counts: dict[str, np.ndarray] = field(default_factory=dict)
    unseen_rows: Counter[str] = field(default_factory=Counter)
    unseen: dict[str, Counter[str]] = field(default_factory=dict)

    def add(self, table: pd.DataFrame, frame: pd.DataFrame) -> "Comparison":
        """Count a batch, given as its typed table and its features."""
        self.rows += len(frame)
        for name in self.profile.shares:
            self.counts[name] = self.counts.get(name, 0) + _counts(frame[name], self.profile.edges.get(name))
        for name in self.features.named("category"):
            known, levels = self.features.vocabularies_[name], self.unseen.setdefault(name, Counter())
            labels = table[name][frame[name].cat.codes == UNKNOWN]
            self.unseen_rows[name] += int((known.encode(labels) == known.UNSEEN).sum())
            if len(levels) <= MOST_NEW_LEVELS:
                new = known.unseen(labels)
                levels.update(dict(zip(new.levels, new.counts, strict=True)))
        return self

    def shifts(self) -> pd.DataFrame:
        """For each column, the share of rows that would have to change bin to match training, and what chance gives."""
        rows = {}
        for name, before in self.profile.shares.items():
            after = self.counts[name] / self.rows
            chance = np.sqrt(before * (1 - before) * (1 / self.rows + 1 / self.profile.rows) / (2 * np.pi)).sum()
            rows[name] = (np.abs(after - before).sum() / 2, chance, stability_index(before, after))
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["share moved", "share by chance", "PSI"])
        return table.sort_values("share moved", ascending=False, kind="stable")

    def findings(self) -> list[Finding]:
        return [*self._shift_findings(), *(self._unseen_finding(name) for name, new in self.unseen.items() if new)]

    def _shift_findings(self) -> Iterator[Finding]:
        shifts = self.shifts()
        large = shifts["share moved"][shifts["share moved"] > LARGE_SHIFT + 2 * shifts["share by chance"]]
        for rank, (name, moved) in enumerate(large.head(_MOST_FINDINGS).items(), 1):
            message = (
                f"{name} has shifted: {moved:.0%} of the scored rows would have to change to match training. "
                "Check that it is recorded as before, and retrain as outcomes arrive."
            )
            if rank == _MOST_FINDINGS < len(large):
                message += f" Further columns that shifted, but less: {len(large) - rank}."
            yield Finding("DRIFT", str(name), message)

    def _unseen_finding(self, name: str) -> Finding:
        new = self.unseen[name]
        few = len(self.features.vocabularies_[name].levels) <= WIDE_LEVELS and not names_a_person(name)
        shown = common_labels(pd.Series(new)) if few else ""
        count = f"over {MOST_NEW_LEVELS:,}" if len(new) > MOST_NEW_LEVELS else f"{len(new):,}"
        message = (
            f"{name} has {count} level{'s' * (len(new) > 1)} that training never saw{shown}, "
            f"in {self.unseen_rows[name]:,} of the {self.rows:,} scored rows. They are scored as an unknown level. "
            "Use `aliases` if they are new names for old levels."
        )
        return Finding("UNSEEN_LEVELS", name, message)


def compare(features: TableFeatures, before: pd.DataFrame, after: pd.DataFrame) -> Comparison:
    """Compare two typed tables through a feature step that was fitted on the first."""
    profile = Profile.learn(features, features.transform(before))
    return Comparison(features, profile).add(after, features.transform(after))


def adversarial(
    features: TableFeatures, before: pd.DataFrame, after: pd.DataFrame, seed: int = 0, ids: Sequence[pd.Series] = ()
) -> tuple[float, pd.Series]:
    """How well a model tells the two tables apart without looking at the date, and the features it does it with.

    Nothing but drift may give a table away: the features are learned from both alike, copies count once, and no
    entity in the tables' `ids` is both learned and judged.
    """
    tables = [features.inputs_.typed(table).drop_duplicates() for table in (before, after)]
    tables = [table.sample(min(len(table), _ADVERSARIAL_ROWS), random_state=seed) for table in tables]
    absent = [name for name in features.schema.kinds if name not in features.inputs_.kinds]
    pooled = features.without(absent).fit(pd.concat(tables, ignore_index=True))
    both = pd.concat([pooled.transform(table)[pooled.timeless()] for table in tables])
    is_after = np.repeat([0, 1], [len(table) for table in tables])
    if len(tables[1]) < 30 or both.empty:
        return np.nan, pd.Series(dtype=float)
    owners = [own.reindex(table.index) for own, table in zip(ids, tables, strict=False)]
    fold = random_folds(is_after, 3, seed, Entities.of([(pd.concat(owners), None)]) if owners else None)[0]
    if not fold.usable(is_after):
        return np.nan, pd.Series(dtype=float)
    model = fit(TreeClassifier(trees=100, rate=0.12, bins=63, seed=seed), both.iloc[fold.train], is_after[fold.train])
    return auc(is_after[fold.test], model.decision_function(both.iloc[fold.test])), model.importance()


def adversarial_findings(area: float, drivers: pd.Series) -> list[Finding]:
    message = (
        f"A model tells later rows from earlier ones with an AUC of {area:.2f}, mostly by "
        f"{listing(drivers.index[:3])}. Expect the score to move with the mix of rows, and retrain as outcomes arrive."
    )
    return [Finding("DRIFT", str(drivers.index[0]), message)] if area >= TELLING_AUC else []
