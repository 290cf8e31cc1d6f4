"""Folds that imitate how a model will be used: on later rows, on other entities or on new levels."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from helpers.evaluation.entities import Entities, group_numbers
from helpers.findings import Finding

FORWARD = "forward folds"
FEWEST_IN_FOLD = 5
ENOUGH_IN_FOLD = 40


@dataclass(frozen=True)
class Fold:
    """Positions of the rows to learn from and of the rows to judge on. Unless it `judges`, a fold only chooses."""

    name: str
    train: np.ndarray
    test: np.ndarray
    judges: bool = True

    def usable(self, outcome: np.ndarray, fewest: int = FEWEST_IN_FOLD) -> bool:
        return min(rarer_count(outcome[self.train]), rarer_count(outcome[self.test])) >= fewest

    def within(self, rows: np.ndarray) -> "Fold":
        """A fold of some rows, with its positions among all rows."""
        return replace(self, train=rows[self.train], test=rows[self.test])

    def like_scored(self, entities: Entities | None, seed: int) -> "Fold":
        return self if entities is None else Fold(self.name, *entities.like_scored(self.train, self.test, seed))


@dataclass(frozen=True)
class Plan:
    """Folds that choose, within the training rows of one more that only judges.

    `stretch` scales the swing between periods.
    """

    kind: str
    choosing: list[Fold]
    judging: Fold
    stretch: float = 1.0
    findings: list[Finding] = field(default_factory=list)

    @property
    def forward(self) -> bool:
        return self.kind == FORWARD

    @property
    def folds(self) -> list[Fold]:
        return [*self.choosing, self.judging]


def rarer_count(outcome: np.ndarray) -> int:
    """How many rows have the less common outcome."""
    return int(min(outcome.sum(), len(outcome) - outcome.sum()))


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Whole days since 1970 as floats, missing where the date is."""
    return np.floor(((dates - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)).to_numpy(dtype=float))


def forward_folds(dates: pd.Series, window_days: int, count: int, delay_days: int = 0) -> list[Fold]:
    """The last `count` windows, oldest first. Each learns only from outcomes known before it starts."""
    days, folds = day_numbers(dates), []
    for back in range(count, 0, -1):
        start = days.max() + 1 - back * window_days
        first, last = (np.datetime64(int(day), "D") for day in (start, start + window_days - 1))
        test = np.flatnonzero((days >= start) & (days < start + window_days))
        train = np.flatnonzero(days + delay_days < start)
        folds.append(Fold(f"{first} to {last}", train[np.argsort(days[train], kind="stable")], test))
    return folds


def deal_groups(groups: np.ndarray, outcome: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Whole groups are dealt like cards, in order of outcome rate, so that folds are alike."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(groups)
    present = rng.permutation(np.flatnonzero(sizes))
    rates = np.bincount(groups, outcome)[present] / sizes[present]
    order = present[np.lexsort((-np.log2(sizes[present]).round(), rates > outcome.mean()))]
    turn = np.arange(len(order)) % (2 * count)
    fold_of = np.zeros(len(sizes), dtype=int)
    fold_of[order] = np.minimum(turn, 2 * count - 1 - turn)
    return fold_of[groups]


def random_folds(outcome: np.ndarray, count: int, seed: int, entities: Entities | None = None) -> list[Fold]:
    """Stratified folds; with entities, as many of each fold's rows return as among the rows to score."""
    if entities is None:
        splits = list(StratifiedKFold(count, shuffle=True, random_state=seed).split(outcome, outcome))
    else:
        fold_of = deal_groups(entities.owners(seed), outcome, count, seed)
        splits = [(np.flatnonzero(fold_of != n), np.flatnonzero(fold_of == n)) for n in range(count)]
    return [Fold(f"Fold {n}", train, test).like_scored(entities, seed) for n, (train, test) in enumerate(splits, 1)]


def level_folds(
    levels: pd.Series,
    outcome: np.ndarray,
    unseen_share: float,
    count: int,
    seed: int,
    entities: Entities | None = None,
    most_per_level: float = np.inf,
) -> list[Fold]:
    """Folds whose judged rows come from levels held out whole, and from known levels, in the given proportion.

    A held-out level leaves training whole, but only `most_per_level` of its rows are judged.
    """
    if unseen_share == 0:
        return random_folds(outcome, count, seed, entities)
    rng = np.random.default_rng(seed)
    named = levels.notna().to_numpy()
    count = min(count, levels.nunique())
    fold_of = np.full(len(outcome), -1)
    fold_of[named] = deal_groups(group_numbers(levels[named]), outcome[named], count, seed)
    owner = np.arange(len(outcome)) if entities is None else entities.owners(seed)
    turn = rng.random(owner.max() + 1)[owner]
    place = pd.Series(rng.random(len(outcome))).groupby(group_numbers(levels)).rank().to_numpy() - 1
    folds = []
    for n in range(count):
        held, rest = np.flatnonzero(fold_of == n), np.flatnonzero(fold_of != n)
        held = held[place[held] < most_per_level]
        # Known rows are taken in turn, so that no row is judged in two folds as a known one.
        wanted = len(held) * (1 - unseen_share) / unseen_share / len(rest)
        known = rest[(turn[rest] * count - n) % count < min(1, wanted * count)]
        unseen = (
            rng.permutation(held)[: round(len(known) * unseen_share / (1 - unseen_share))]
            if wanted * count > 1
            else held
        )
        test = np.sort(np.concatenate([unseen, known]))
        folds.append(Fold(f"Fold {n + 1}", rest[~np.isin(owner[rest], owner[test])], test))
    return folds


def plan_folds(
    outcome: np.ndarray,
    dates: pd.Series | None,
    scored_dates: pd.Series | None,
    delay_days: int,
    entities: Entities | None,
    seed: int,
) -> Plan:
    """Forward folds as long as the scoring window where the dates allow it, and random ones where they do not."""
    if dates is not None and (plan := _forward_plan(outcome, dates, scored_dates, delay_days, entities, seed)):
        return plan
    outer = random_folds(outcome, 4, seed, entities)[-1]
    choosing = _random_within(outer.train, outcome, entities, seed)
    cause = "No `date_column` was named" if dates is None else "The dates leave too few outcomes for forward folds"
    message = (
        f"{cause}, so the folds are random. They cannot show drift: the quoted score holds for rows like these, "
        "and later rows usually score lower. Give a date column with a longer history if you have one."
    )
    kind = "stratified folds" if entities is None else "entity folds"
    return Plan(
        kind,
        choosing,
        Fold("Held-out quarter", outer.train, outer.test),
        0.0,
        [Finding("NO_TIME_ORDER", None, message)],
    )


def _random_within(rows: np.ndarray, outcome: np.ndarray, entities: Entities | None, seed: int) -> list[Fold]:
    return [fold.within(rows) for fold in random_folds(outcome[rows], 3, seed, entities and entities[rows])]


def _windows(dates: pd.Series, window: int, wait: int, entities: Entities | None, seed: int) -> list[Fold]:
    """The last window, and before it those that were over, outcomes and all, by the time that it began."""
    last = forward_folds(dates, window, 1, wait)[0].like_scored(entities, seed)
    known = np.sort(last.train)
    earlier = forward_folds(dates.iloc[known], window, 3, wait) if len(known) else []
    # A fourth fold is a fair rehearsal only if it learns from a good part of what the final model will have.
    earlier = earlier if earlier and len(earlier[0].train) >= len(dates) / 3 else earlier[1:]
    return [*(fold.within(known).like_scored(entities, seed + n) for n, fold in enumerate(earlier, 1)), last]


def _forward_plan(
    outcome: np.ndarray,
    dates: pd.Series,
    scored: pd.Series | None,
    delay_days: int,
    entities: Entities | None,
    seed: int,
) -> Plan | None:
    span = (dates.max() - dates.min()).days + 1
    wanted, gap = span // 6, 0
    if scored is not None and scored.notna().any():
        start, end = (scored.quantile(share, interpolation="nearest") for share in (0.001, 0.999))
        wanted, gap = (end - start).days + 1, (start - dates.max()).days - 1
    wait = max(delay_days, min(gap, span // 8))
    longest = max((span - 2 * wait) // 4, (span - wait) // 8)
    if longest < 1:
        return None
    window = max(1, min(wanted, longest))
    # A short scoring window is lengthened until each fold holds enough outcomes to measure anything.
    while True:
        folds = _windows(dates, window, wait, entities, seed)
        if window == longest or all(fold.usable(outcome, ENOUGH_IN_FOLD) for fold in folds):
            break
        window = min(longest, window + max(1, window // 3))
    if not folds[-1].usable(outcome):
        return None
    # A long delay can leave no room for an earlier window. The last one still judges.
    choosing = [fold for fold in folds[:-1] if fold.usable(outcome)] or [
        fold for fold in _random_within(folds[-1].train, outcome, entities, seed) if fold.usable(outcome)
    ]
    if not choosing:
        return None
    reach = (wanted + max(gap, wait)) / (window + wait)
    if wanted <= window and reach < 1.25:
        return Plan(FORWARD, choosing, folds[-1])
    message = (
        f"The scored rows reach {wanted + max(gap, 0):,} days past the labelled ones, but the history leaves three "
        f"folds of only {window:,} days. The quoted range is wider for it. Retrain as outcomes arrive."
    )
    stretch = float(np.clip(np.sqrt(reach), 1.1, 3))
    return Plan(FORWARD, choosing, folds[-1], stretch, [Finding("WINDOW_CAPPED", str(dates.name), message)])
