"""The leakage screen: columns that give the outcome away, and columns that look recorded after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from helpers.cache import remembered
from helpers.diagnostics.bins import binned
from helpers.evaluation.splits import rarer_count
from helpers.findings import Finding, listing
from helpers.models.boosters import TreeClassifier
from helpers.models.features import TableFeatures, follows_date
from helpers.models.validation import spread_rows
from helpers.tables.labels import matches

LEAK, SUSPECT = "LEAK", "SUSPECT_TIMING"
ALONE_AUC, FEW_VALUES_AUC, PAIR_AUC = 0.98, 0.95, 0.99
STAND_IN_AUC, STAND_IN_CORRELATION = 0.9, 0.85
PURITY, GIVEAWAY_SHARE, SUSPECT_SHARE = 0.99, 0.85, 0.02
FAIR_PRECISION, TELLING_AUC = 0.8, 0.7
_ROWS, _PAIR_ROWS, _PAIR_COLUMNS = 60_000, 8_000, 40
_BEYOND_CHANCE = 15  # Rows that chance would have put where there are next to none.
_TESTED = ("number", "category", "derived", "code", "same", "distance", "present", "time", "hour")


@dataclass(frozen=True)
class Screen:
    """Each column's AUC alone and verdict, and what follows for the model."""

    table: pd.DataFrame
    leaks: list[str]
    suspects: list[str]
    findings: list[Finding]


@dataclass(frozen=True)
class _Evidence:
    """What a binning learned on half of the rows tells about the other half, both ways round.

    `precision` is the purity of the best region that holds most of the rarer outcome. A strong, honest column can
    rule that outcome out, and so reach a high AUC, but it cannot say who will have it.
    """

    auc: float
    precision: float
    given_away: float

    @classmethod
    def of(cls, codes: np.ndarray, outcome: np.ndarray, half: np.ndarray) -> "_Evidence":
        size = codes.max() + 1
        counts = np.bincount((half * 2 + outcome) * size + codes, minlength=4 * size).reshape(2, 2, size)
        learned, judged = counts, counts[::-1]
        rate = ((learned[:, 1] + outcome.mean()) / (learned.sum(axis=1) + 1)).ravel()
        step = np.unique(rate, return_inverse=True)[1]
        others, events = (np.bincount(step, judged[:, value].ravel()) for value in (0, 1))
        area = events @ (np.cumsum(others) - others / 2) / max(events.sum() * others.sum(), 1)
        rare = int(outcome.mean() < 0.5)
        found, beside = (np.cumsum(rows) for rows in ((events[::-1], others[::-1]) if rare else (others, events)))
        enough = np.searchsorted(found, GIVEAWAY_SHARE * found[-1])
        precision = found[enough] / max(found[enough] + beside[enough], 1)
        pure = learned[:, rare] >= np.maximum(3, PURITY * learned.sum(axis=1))
        inside = judged[:, rare][pure].sum()
        holds = inside >= PURITY * judged.sum(axis=1)[pure].sum()
        return cls(float(area), float(precision), float(holds * inside / max(judged[:, rare].sum(), 1)))

    def reason(self, least_auc: float, least_precision: float = FAIR_PRECISION) -> str | None:
        if self.auc >= least_auc and self.precision >= least_precision:
            return f"ranks the outcome with an AUC of {self.auc:.3f}"
        if self.given_away >= GIVEAWAY_SHARE:
            return f"marks {self.given_away:.0%} of the rarer outcome with next to no exception"
        return None


def _halves(outcome: np.ndarray) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(outcome))
    half = np.empty(len(outcome), dtype=int)
    half[order[np.argsort(outcome[order], kind="stable")]] = np.arange(len(outcome)) % 2
    return half


def _one_outcome_region(column: pd.Series, outcome: np.ndarray) -> str | None:
    """Bins where the other outcome is all but absent, though chance would have put many such rows there.

    Along a number the region must end abruptly: a strong, honest predictor fades into one outcome.
    """
    codes = binned(column, 12)
    rows = np.bincount(codes)
    for value, name in ((1, "the event"), (0, "no event")):
        own, base = np.bincount(codes, outcome == value), np.mean(outcome == value)
        expected = rows * (1 - base)
        pure = (expected >= _BEYOND_CHANCE) & (rows - own <= np.minimum(0.02 * expected, (1 - PURITY) * rows))
        pure &= own >= SUSPECT_SHARE * own.sum()
        mixed = ~pure & (rows - own >= 0.5 * expected) & (rows > 0)
        abrupt = pure[0] or (pure[1:-1] & mixed[2:]).any() or (pure[2:] & mixed[1:-1]).any()
        if pure.any() and (abrupt or column.dtype.kind != "f"):
            return (
                f"has a region of {rows[pure].sum() / len(codes):.1%} of the rows of which "
                f"{own[pure].sum() / rows[pure].sum():.1%} have {name}"
            )
    return None


def _filled(column: pd.Series) -> np.ndarray:
    """Which rows hold anything. In a column of amounts, zero is nothing."""
    amounts = column.dtype.kind == "f" and (column == 0).any() and column.nunique() > 10
    return (column.notna() & (column != 0) if amounts else column.notna()).to_numpy()


def _only_events_fill(column: pd.Series, outcome: np.ndarray, scored: bool) -> str | None:
    """Like a reason for leaving, which those who stay cannot have. Where events are the rule, the others count too.

    A default such as "not applicable" is a blank too, unless there are rows to score, which say so better.
    """
    ways = [(column.notna().to_numpy(), 0.03), (_filled(column), 0.01)]
    if not scored and (usual := column == column.value_counts(dropna=False).index[0]).mean() >= 0.5:
        ways.append(((column.notna() & ~usual).to_numpy(), 0))
    for filled, exceptions in ways:
        for value in {1, int(outcome.mean() < 0.5)}:
            others, expected = (outcome[filled] != value).sum(), filled.sum() * np.mean(outcome != value)
            if expected >= _BEYOND_CHANCE and others <= exceptions * expected:
                name = "the event" if value else "no event"
                return f"is filled in {filled.sum():,} rows, and {1 - others / filled.sum():.0%} of them have {name}"
    return None


def _unknown_when_scored(known: pd.Series, later: pd.Series, outcome: np.ndarray, area: float) -> str | None:
    """The rows to score all have the value with which a column starts out, until the outcome moves it."""
    if later.empty:
        return None
    value = later.value_counts(dropna=False).index[0]
    moved, moved_later = (column.notna() if pd.isna(value) else column != value for column in (known, later))
    expected = moved.mean() * len(later)
    if moved.sum() < _BEYOND_CHANCE or moved_later.sum() > (0.1 if pd.isna(value) else 0.01) * expected:
        return None
    rate, overall = outcome[moved].mean(), outcome.mean()
    lopsided = min(rate / overall, (1 - rate) / (1 - overall)) < 0.2
    if expected < (_BEYOND_CHANCE / 3 if lopsided else _BEYOND_CHANCE):
        return None
    if pd.isna(value) and (lopsided or area >= 0.55):
        return f"is filled in {moved.mean():.0%} of the labelled rows, but in next to none of the rows to score"
    if lopsided or (area >= TELLING_AUC and (value == 0 or moved.mean() > 0.99)):
        return "tells much of the outcome in the labelled rows, but is the same in all the rows to score"
    return None


def _pair_views(
    first: pd.Series, second: pd.Series, coarse: dict[str, np.ndarray], usual: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Two features as one binning: their grid and, for numbers, their difference and their ratio.

    With a date, also the distance from the line that the `usual` rows follow: a tenure in any unit that runs to today.
    """
    one, other = coarse[str(first.name)], coarse[str(second.name)]
    grid = one * (other.max() + 1) + other
    yield grid if grid.max() < 2_000 else pd.factorize(grid)[0]
    if first.dtype.kind == second.dtype.kind == "f":
        left, right = first.to_numpy(dtype=float), second.to_numpy(dtype=float)
        with np.errstate(all="ignore"):
            views = [left - right, left / right]
        if usual is not None and (known := usual & np.isfinite(views[0])).sum() > 2:
            covariance = np.cov(left[known], right[known])
            views.append(left - right * covariance[0, 1] / (covariance[1, 1] or np.inf))
        yield from (binned(pd.Series(view), 48) for view in views)


def _telling_pairs(frame: pd.DataFrame, outcome: np.ndarray, dates: list[str]) -> Iterator[tuple[str, str, _Evidence]]:
    if frame.shape[1] < 2 or rarer_count(outcome) < 30:
        return
    rows = spread_rows(outcome, _PAIR_ROWS)
    frame, outcome = frame.iloc[rows], outcome[rows]
    if frame.shape[1] > _PAIR_COLUMNS:
        gain = TreeClassifier(trees=40, rate=0.2, column_share=0.5, bins=63).fit(frame, outcome).importance()
        frame = frame[gain.index[:_PAIR_COLUMNS]]
    half, columns = _halves(outcome), dict(frame.items())
    coarse = {name: binned(column, 10) for name, column in columns.items()}
    for first, second in combinations(columns, 2):
        usual = outcome == round(outcome.mean()) if first in dates or second in dates else None
        for view in _pair_views(columns[first], columns[second], coarse, usual):
            if (evidence := _Evidence.of(view, outcome, half)).reason(STAND_IN_AUC, 0):
                yield first, second, evidence


@remembered
def screen(
    features: TableFeatures,
    table: pd.DataFrame,
    outcome: np.ndarray,
    keep: Sequence[str] = (),
    dated_at_decision: bool = False,
    scored: pd.DataFrame | None = None,
) -> Screen:
    """Test every column, derived ones too, alone and in pairs, and against the rows to score. Names count for nothing.

    With `dated_at_decision`, the row's date is the moment of the decision, so a later date that tells much is suspect.
    """
    step, rows = features.without().fit(table), spread_rows(outcome, _ROWS)
    case = _Case(step, step.transform(table).iloc[rows], outcome[rows].astype(int), keep)
    case.test_alone()
    case.test_filling(table.iloc[rows], scored)
    case.test_pairs()
    case.test_later_dates(dated_at_decision)
    case.test_filled_together()
    return _verdicts(
        case.alone, case.leaks, {name: why for name, why in case.suspects.items() if name not in case.leaks}, keep
    )


class _Case:
    """The evidence against each column. Tests run on features, and `owner` names the column that answers for each."""

    def __init__(self, step: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, keep: Sequence[str]) -> None:
        self.step, self.frame, self.outcome, self.keep = step, frame, outcome, keep
        tested = set(step.named(*_TESTED))
        owners = {feature.name: feature.columns[0] for feature in step.features_ if feature.name in tested}
        self.owner = {name: column for name, column in owners.items() if column not in (step.group, step.schema.date)}
        self.alone = dict.fromkeys(self.owner.values(), 0.0)
        self.leaks: dict[str, str] = {}
        self.suspects: dict[str, str] = {}
        self.filled: dict[str, np.ndarray] = {}

    def _proven(self) -> list[str]:
        return [name for name in self.leaks if name not in self.keep]

    def test_alone(self) -> None:
        half = _halves(self.outcome)
        for name, column in self.owner.items():
            codes = binned(self.frame[name], int(np.clip(len(half) // 40, 8, 64)))
            evidence = _Evidence.of(codes, self.outcome, half)
            self.alone[column] = max(self.alone[column], evidence.auc)
            subject = "" if name == column else f"as '{name}' "
            if reason := evidence.reason(FEW_VALUES_AUC if len(np.unique(codes)) <= 6 else ALONE_AUC):
                self.leaks.setdefault(column, f"{subject}{reason}")
            elif reason := _one_outcome_region(self.frame[name], self.outcome):
                self.suspects.setdefault(column, f"{subject}{reason}")

    def test_filling(self, table: pd.DataFrame, scored: pd.DataFrame | None) -> None:
        """In which rows each column of the file holds anything."""
        date = self.step.schema.date
        for name in [name for name in self.alone if name in table]:
            known = self._values(table[name])
            self.filled[name] = _filled(known)
            reason = _only_events_fill(known, self.outcome, scored is not None)
            if reason is None and scored is not None and name in scored:
                later = self._values(scored[name])
                reason = _unknown_when_scored(known, later, self.outcome, self.alone[name])
                # A month's interest rate is also the same in all of that month's rows.
                reason = (
                    None if reason and date and later.notna().any() and follows_date(known, table[date]) else reason
                )
            if reason:
                self.leaks.setdefault(name, reason)

    def _values(self, column: pd.Series) -> pd.Series:
        if (vocabulary := self.step.vocabularies_.get(str(column.name))) is None:
            return column
        labels = vocabulary.clean(column)
        return labels.mask(matches(labels, ["na", "none", "nil"]))

    def test_later_dates(self, dated_at_decision: bool) -> None:
        """A due date lies ahead by a fixed term. The day of the last payment lies ahead by as long as things went well.

        Where another leak shows that the table was drawn after its outcomes, such a date is taken for one too.
        """
        date, drawn_late = self.step.schema.date, bool(self._proven())
        for feature in self.step.features_:
            if feature.how == "distance" and feature.columns[1] == date and feature.name in self.owner:
                column, days = feature.columns[0], self.frame[feature.name].dropna()
                fixed_terms = (days / 30.4).round().value_counts(normalize=True).head(6).sum() > 0.9
                if (days > 0).mean() > 0.5 and self.alone[column] >= TELLING_AUC and not fixed_terms:
                    area = self.alone[column]
                    why = f"follows {date} by no fixed term, and ranks the outcome with an AUC of {area:.3f}"
                    if drawn_late:
                        self.leaks.setdefault(column, f"{why}, in a table with other leaks")
                    elif dated_at_decision:
                        self.suspects.setdefault(column, why)

    def test_filled_together(self) -> None:
        """Where a leak's gaps mark the rarer outcome, the few columns with the same gaps are written with it."""
        for leak in [name for name in self._proven() if name in self.filled]:
            gaps = ~self.filled[leak]
            if gaps.sum() >= _BEYOND_CHANCE and np.mean(self.outcome[gaps] == (self.outcome.mean() < 0.5)) >= 0.9:
                alike = [name for name, filled in self.filled.items() if (filled == gaps).sum() <= gaps.sum() / 3]
                for name in alike if len(alike) <= len(self.filled) / 4 else ():
                    self.leaks.setdefault(name, f"is empty in much the same rows as {leak}, which leaks")

    def test_pairs(self) -> None:
        """Of a leaking pair, the one that says more alone goes, but never the row's own date.

        A near copy of a leak needs less evidence of its own.
        """
        dates, date = self.step.named("time"), str(self.step.schema.date)
        owner = self.owner | {name: date for name in self.step.made_from([date]) if name in dates}
        gone = {*self.step.made_from(self._proven()), *self.step.named("present", "code", "hour")}
        names = [name for name in owner if name not in gone and owner[name] not in self.leaks]
        strength = {name: self.alone.get(owner[name], -1) for name in names}
        pairs = [
            (first, second, evidence) if strength[first] >= strength[second] else (second, first, evidence)
            for first, second, evidence in _telling_pairs(self.frame[names], self.outcome, dates)
        ]
        pairs.sort(key=lambda pair: -pair[2].auc)
        for stronger, partner, evidence in pairs:
            if (reason := evidence.reason(PAIR_AUC)) and not {owner[stronger], owner[partner]} & set(self.leaks):
                self.leaks[owner[stronger]] = f"together with {partner} {reason}"
        numbers = [name for name in self._proven() if name in self.step.named("number", "derived")]
        for stronger, partner, evidence in pairs if numbers else ():
            if self.frame[stronger].dtype.kind == "f" and not {owner[stronger], owner[partner]} & set(self.leaks):
                alike = self.frame[[stronger, *numbers]].corr("spearman")[stronger][1:].abs()
                if alike.max() >= STAND_IN_CORRELATION:
                    reason = evidence.reason(STAND_IN_AUC, 0)
                    self.leaks[owner[stronger]] = f"follows {alike.idxmax()}, which leaks, and with {partner} {reason}"


def _verdicts(alone: dict[str, float], leaks: dict[str, str], suspects: dict[str, str], keep: Sequence[str]) -> Screen:
    findings = []
    for name, why in leaks.items():
        action = (
            "It is used because `keep` lists it."
            if name in keep
            else "It is left out. List it under `keep` if it is known before the outcome."
        )
        findings.append(Finding(LEAK, name, f"{name} {why}. {action}"))
    for name, why in suspects.items():
        action = "It is used. If it is filled in after the outcome, list it under `exclude`."
        findings.append(Finding(SUSPECT, name, f"{name} {why}. {action}"))
    table = pd.DataFrame({"AUC alone": pd.Series(alone, dtype=float)})
    table["verdict"] = [LEAK if name in leaks else SUSPECT if name in suspects else "" for name in alone]
    table["why"] = [(leaks | suspects).get(name, "") for name in alone]
    table = table.sort_values("AUC alone", ascending=False, kind="stable").sort_values(
        "verdict", key=lambda verdict: verdict == "", kind="stable"
    )
    return Screen(table, [name for name in leaks if name not in keep], list(suspects), findings)


def too_good_findings(area: float, importance: pd.Series, scenario: str, has_leaks: bool) -> list[Finding]:
    """A finding if a score is beyond what its field reaches with honest columns.

    A table with one leak tends to have more.
    """
    if area < (0.995 if scenario == "fraud" else 0.85 if has_leaks else 0.93):
        return []
    message = (
        f"A ROC-AUC of {area:.3f} is too good to be true for {scenario}. "
        f"It rests mostly on {listing(importance.index[:3])}. "
        "Check that each is known before the decision, and list any that is not under `exclude`."
    )
    return [Finding("TOO_GOOD", str(importance.index[0]), message)]
