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
from helpers.models.features import TableFeatures
from helpers.models.validation import spread_rows
from helpers.tables.names import words

LEAK, SUSPECT = "LEAK", "SUSPECT_TIMING"
ALONE_AUC, FEW_VALUES_AUC, PAIR_AUC = 0.98, 0.95, 0.99
STAND_IN_AUC, STAND_IN_CORRELATION = 0.9, 0.85
PURITY, GIVEAWAY_SHARE, SUSPECT_SHARE = 0.99, 0.85, 0.02
_ROWS, _PAIR_ROWS, _PAIR_COLUMNS = 60_000, 8_000, 40
_UPDATED = {"last", "latest", "updated", "closed", "status"}
_COMMON_WORDS = {
    "total",
    "last",
    "date",
    "amount",
    "amnt",
    "amt",
    "count",
    "num",
    "number",
    "flag",
    "type",
    "days",
    "the",
}


@dataclass(frozen=True)
class Screen:
    """Each column's AUC alone and verdict, and what follows for the model."""

    table: pd.DataFrame
    leaks: list[str]
    suspects: list[str]
    findings: list[Finding]


@dataclass(frozen=True)
class _Evidence:
    """What a binning learned on half of the rows tells about the other half, both ways round."""

    auc: float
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
        pure = learned[:, rare] >= np.maximum(3, PURITY * learned.sum(axis=1))
        inside = judged[:, rare][pure].sum()
        holds = inside >= PURITY * judged.sum(axis=1)[pure].sum()
        return cls(float(area), float(holds * inside / max(judged[:, rare].sum(), 1)))

    def reason(self, least_auc: float) -> str | None:
        if self.auc >= least_auc:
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
        pure = (expected >= 15) & (rows - own <= np.minimum(0.02 * expected, (1 - PURITY) * rows))
        pure &= own >= SUSPECT_SHARE * own.sum()
        mixed = ~pure & (rows - own >= 0.5 * expected) & (rows > 0)
        abrupt = pure[0] or (pure[1:-1] & mixed[2:]).any() or (pure[2:] & mixed[1:-1]).any()
        if pure.any() and (abrupt or column.dtype.kind != "f"):
            return (
                f"has a region of {rows[pure].sum() / len(codes):.1%} of the rows of which "
                f"{own[pure].sum() / rows[pure].sum():.1%} have {name}"
            )
    return None


def _pair_views(first: pd.Series, second: pd.Series, coarse: dict[str, np.ndarray]) -> Iterator[np.ndarray]:
    """Two features as one binning: their grid and, for numbers, their difference and their ratio."""
    one, other = coarse[str(first.name)], coarse[str(second.name)]
    grid = one * (other.max() + 1) + other
    yield grid if grid.max() < 2_000 else pd.factorize(grid)[0]
    if first.dtype.kind == second.dtype.kind == "f":
        left, right = first.to_numpy(dtype=float), second.to_numpy(dtype=float)
        with np.errstate(all="ignore"):
            views = left - right, left / right
        yield from (binned(pd.Series(view), 48) for view in views)


def _telling_pairs(frame: pd.DataFrame, outcome: np.ndarray) -> Iterator[tuple[str, str, _Evidence]]:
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
        for view in _pair_views(columns[first], columns[second], coarse):
            if (evidence := _Evidence.of(view, outcome, half)).reason(STAND_IN_AUC):
                yield first, second, evidence


def _stems(name: str) -> set[str]:
    return {word[:5] for word in words(name) if len(word) > 2 and word not in _COMMON_WORDS}


def _same_family(name: str, leak: str) -> bool:
    return len(words(name)) > 1 and words(name)[:2] == words(leak)[:2]


@remembered
def screen(
    features: TableFeatures,
    table: pd.DataFrame,
    outcome: np.ndarray,
    keep: Sequence[str] = (),
    dated_at_decision: bool = False,
) -> Screen:
    """Test every column, derived ones too, alone and in pairs.

    With `dated_at_decision`, the row's date is the moment of the decision, so any later date is a leak.
    """
    step, rows = features.without().fit(table), spread_rows(outcome, _ROWS)
    case = _Case(step, step.transform(table).iloc[rows], outcome[rows].astype(int), keep)
    case.test_alone()
    case.test_dates(dated_at_decision)
    case.test_pairs()
    case.test_kin()
    return _verdicts(
        case.alone, case.leaks, {name: why for name, why in case.suspects.items() if name not in case.leaks}, keep
    )


class _Case:
    """The evidence against each column. Tests run on features, and `owner` names the column that answers for each."""

    def __init__(self, step: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, keep: Sequence[str]) -> None:
        self.step, self.frame, self.outcome, self.keep = step, frame, outcome, keep
        tested = set(step.named("number", "category", "derived", "same", "distance", "present"))
        owners = {feature.name: feature.columns[0] for feature in step.features_ if feature.name in tested}
        self.owner = {name: column for name, column in owners.items() if column not in (step.group, step.schema.date)}
        self.alone = dict.fromkeys(self.owner.values(), 0.0)
        self.leaks: dict[str, str] = {}
        self.suspects: dict[str, str] = {}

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

    def test_dates(self, dated_at_decision: bool) -> None:
        date = self.step.schema.date
        for feature in self.step.features_:
            if feature.how == "distance" and feature.columns[1] == date and feature.name in self.owner:
                column, later = feature.columns[0], (self.frame[feature.name].dropna() > 0).mean()
                if later > 0.2 and (dated_at_decision or _UPDATED & set(words(column))):
                    self.leaks.setdefault(column, f"is later than {date} in {later:.0%} of the rows that have it")

    def test_pairs(self) -> None:
        """Of a leaking pair, the one that says more alone goes.

        A near copy of a leak needs less evidence of its own.
        """
        owner, gone = self.owner, {*self.step.made_from(self._proven()), *self.step.named("present")}
        names = [name for name in owner if name not in gone and owner[name] not in self.leaks]
        pairs = [
            (first, second, evidence)
            if self.alone[owner[first]] >= self.alone[owner[second]]
            else (second, first, evidence)
            for first, second, evidence in _telling_pairs(self.frame[names], self.outcome)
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
                    reason = evidence.reason(STAND_IN_AUC)
                    self.leaks[owner[stronger]] = f"follows {alike.idxmax()}, which leaks, and with {partner} {reason}"

    def test_kin(self) -> None:
        """Columns recorded together are named together. Kin of a leak go too, if the data also speak against them."""
        for leak in self._proven():
            for column in [name for name in self.alone if name not in self.leaks]:
                suspect = column in self.suspects and _stems(column) & _stems(leak)
                if suspect or (_same_family(column, leak) and self.alone[column] > 0.53):
                    self.leaks[column] = f"predicts the outcome and is named like {leak}, which leaks"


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
