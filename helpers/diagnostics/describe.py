"""Tables that describe the data before any model: columns, gaps, labels, rates and suspect values."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from helpers.diagnostics.bins import binned, named_bins
from helpers.evaluation.intervals import rate_interval
from helpers.evaluation.splits import day_numbers
from helpers.findings import listing
from helpers.models.features import REASONS, WIDE_LEVELS, TableFeatures
from helpers.tables.labels import Vocabulary, factorize
from helpers.tables.privacy import FEWEST_SHARING, Rounding, short

FEWEST_SHOWN = 20


def dictionary(features: TableFeatures, table: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """Every column of the file: its type, its use and its rounded range. Columns that are no features show none."""
    rows = {name: ("", role, "") for name, role in roles.items()}
    for name, kind in features.schema.kinds.items():
        if name in roles and name != features.schema.date:
            continue
        column = table[name]
        if kind == "label":
            values = f"{len(Vocabulary.learn(column).levels):,} levels"
        elif kind == "date":
            values = _months(Rounding(day_numbers(column)))
        else:
            values = Rounding(column).span()
        rows[name] = (kind, roles.get(name, "feature"), values)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["type", "use", "values"])


def _months(days: Rounding) -> str:
    if np.isnan(days.low):
        return days.span()
    return " to ".join(str(np.datetime64(int(day), "D"))[:-3] for day in (days.low, days.high))


def rates(groups: pd.Series, outcome: np.ndarray) -> pd.DataFrame:
    """The rate of the event in each group, with its rows and a 90% interval."""
    counts = pd.Series(outcome, groups.index).groupby(groups, observed=True).agg(["sum", "size"])
    low, high = rate_interval(counts["sum"].to_numpy(), counts["size"].to_numpy())
    return pd.DataFrame({"rate": counts["sum"] / counts["size"], "low": low, "high": high, "rows": counts["size"]})


def periods(dates: pd.Series) -> pd.Series:
    """Each row's month, or its week or day where the history is short."""
    span = (dates.max() - dates.min()).days
    return dates.dt.to_period("M" if span > 150 else "W" if span > 35 else "D").dt.start_time


def missing_values(
    features: TableFeatures, table: pd.DataFrame, outcome: np.ndarray, scored: pd.DataFrame | None
) -> pd.DataFrame:
    """The columns with gaps, and whether the rate of the event differs where they are missing."""
    rows = {}
    for name in features.inputs_.kinds:
        gap = features.missing(table[name])
        later = np.nan if scored is None or name not in scored else features.missing(scored[name]).mean()
        if gap.any() or later > 0:
            by_gap = rates(pd.Series(gap), outcome).reindex([True, False])
            apart = by_gap["low"].max() > by_gap["high"].min() and gap.sum() >= FEWEST_SHOWN
            rows[name] = (gap.mean(), later, *by_gap["rate"], bool(apart))
    columns = ["share missing", "share missing when scored", "rate if missing", "rate if present", "predicts"]
    found = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return found.drop(columns=columns[1:2] if scored is None else []).sort_values(
        "share missing", ascending=False, kind="stable"
    )


def label_cleaning(features: TableFeatures, table: pd.DataFrame, scored: pd.DataFrame | None) -> pd.DataFrame:
    """Spellings before and levels after cleaning, with every word that was read as missing in either file."""
    rows = {}
    for name in features.named("category"):
        known = features.vocabularies_[name]
        texts = pd.Series(
            [text for part in (table, scored) if part is not None and name in part for text in factorize(part[name])[1]]
        )
        blanks = sorted({text.strip().casefold() for text in texts[known.encode(texts) == Vocabulary.MISSING]} - {""})
        rows[name] = (table[name][table[name] != ""].nunique(), len(known.levels), ", ".join(blanks))
    return pd.DataFrame.from_dict(rows, orient="index", columns=["spellings", "levels", "read as missing"])


def explained_share(codes: np.ndarray, outcome: np.ndarray) -> float:
    """The share of the outcome's variance that lies between bins, less what chance would put there."""
    rows, rate = np.bincount(codes), outcome.mean()
    gaps = (np.bincount(codes, outcome) - rate * rows)[rows > 0] ** 2 / rows[rows > 0]
    return float((gaps / (rate * (1 - rate)) - 1).sum() / len(outcome))


def _strength(frame: pd.DataFrame, names: list[str], outcome: np.ndarray) -> list[str]:
    return sorted(names, key=lambda name: -explained_share(binned(frame[name], 8), outcome))


def wide_columns(features: TableFeatures) -> list[str]:
    return [name for name in features.named("category") if len(features.vocabularies_[name].levels) > WIDE_LEVELS]


def rates_by_category(
    features: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, most: int = 6
) -> dict[str, pd.DataFrame]:
    narrow = [name for name in features.named("category") if name not in wide_columns(features)]
    found = {name: rates(frame[name], outcome) for name in _strength(frame, narrow, outcome)[:most]}
    return {name: levels[levels["rows"] >= FEWEST_SHARING] for name, levels in found.items()}


def rates_by_wide_level(
    features: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, most: int = 3
) -> dict[str, pd.DataFrame]:
    """For each wide column, its largest levels and those whose rate is furthest from the overall one."""
    found = {}
    for name in _strength(frame, wide_columns(features), outcome)[:most]:
        levels = rates(frame[name], outcome)
        levels = levels[levels["rows"] >= FEWEST_SHOWN]
        unusual = np.maximum(levels["low"] - outcome.mean(), outcome.mean() - levels["high"])
        found[f"{name}: largest"] = levels.nlargest(7, "rows")
        found[f"{name}: most unusual"] = levels.loc[unusual.nlargest(7).index].sort_values("rate", ascending=False)
    return found


def rates_by_number(
    features: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, most: int = 6
) -> dict[str, pd.DataFrame]:
    names = _strength(frame, features.named("number", "derived"), outcome)[:most]
    return {name: rates(named_bins(frame[name], 6), outcome) for name in names}


def overlap(features: TableFeatures, frame: pd.DataFrame) -> pd.DataFrame:
    """How much pairs of wide columns say the same thing: 0 for nothing, 1 for everything."""
    pairs = combinations(wide_columns(features)[:6], 2)
    shared = {
        f"{one} and {other}": normalized_mutual_info_score(frame[one].cat.codes, frame[other].cat.codes)
        for one, other in pairs
    }
    return pd.Series(shared, dtype=float).sort_values(ascending=False).to_frame("normalised mutual information")


def numeric_summary(features: TableFeatures, table: pd.DataFrame) -> pd.DataFrame:
    return summaries(table[features.named("number")])


def summaries(numbers: pd.DataFrame) -> pd.DataFrame:
    """A row for each column, with rounded percentiles in place of its extremes."""
    return pd.DataFrame([Rounding(column).summary() for _, column in numbers.items()], numbers.columns)


def correlations(features: TableFeatures, frame: pd.DataFrame, outcome: np.ndarray, most: int = 10) -> pd.DataFrame:
    """Rank correlations of the outcome and the numbers that say most about it."""
    numbers = frame[_strength(frame, features.named("number", "derived"), outcome)[:most]].assign(
        **{"(outcome)": outcome}
    )
    return numbers.iloc[:: max(1, len(frame) // 20_000)].rank().corr()


def suspect_values(features: TableFeatures, files: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    """The columns that caps change, in each file. Only nines, and codes that many rows share, are shown."""
    rows = {}
    for name in features.inputs_.of_kind("number"):
        for file, table in files.items():
            if table is None or name not in table:
                continue
            before = table[name].dropna()
            after = pd.Series(features.caps_[name].apply(before.to_numpy()), before.index)
            if (changed := before != after).any():
                codes = listing(map(short, before[after.isna()].value_counts().index), most=3)
                counts = int(after.isna().sum()), int((changed & after.notna()).sum())
                rows[f"{name}, {file}"] = (codes, *counts, Rounding(after).span())
    return pd.DataFrame.from_dict(rows, orient="index", columns=["codes", "rows with a code", "capped", "usual range"])


def feature_reasons(features: TableFeatures) -> pd.DataFrame:
    """The features, grouped by why they exist."""
    reasons = dict.fromkeys(REASONS.values())
    names = {reason: features.named(*(way for way in REASONS if REASONS[way] == reason)) for reason in reasons}
    rows = {reason.replace("`", ""): (len(found), listing(found, most=4)) for reason, found in names.items() if found}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["features", "names"])
