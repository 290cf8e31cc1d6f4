"""The first step of every classification pipeline: from the user's table to features."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone

from helpers.evaluation.splits import day_numbers
from helpers.findings import UserError
from helpers.models import derived as recipes
from helpers.models.caps import Cap
from helpers.tables.cells import with_columns
from helpers.tables.dates import has_times
from helpers.tables.labels import Vocabulary, tidy
from helpers.tables.names import words
from helpers.tables.parsing import Kind
from helpers.tables.privacy import masked_level
from helpers.tables.schema import COUNT_PREFIX, Schema

MISSING, UNKNOWN = 0, 1
RESERVED_LEVELS = ["(missing)", "(rare or new)"]
WIDE_LEVELS = 12
MOST_LEVELS = 1_000
MASKED_SHARE = 0.005

REASONS = {
    "number": "as given, with suspect values capped",
    "category": "cleaned labels; rare and new ones share a level",
    "derived": "declared under `derived`",
    "present": "being missing may itself be a signal",
    "code": "a special code is no amount, and each means something of its own",
    "frequency": "how common the level was in training",
    "same": "two columns share their labels, so agreement may matter",
    "distance": "days between two dates",
    "weekday": "weekly rhythm",
    "hour": "daily rhythm",
    "month": "season",
    "week": "season",
    "calendar": "season: the column follows from the date",
    "time": "running time index: lets a tree favour recent patterns",
    "start": "the date less a lead time: when the row was created",
}
SEASON = ("month", "week", "calendar")
TIME_INDEX = ("time", "start")


@dataclass(frozen=True)
class Feature:
    """One feature: how it is made, and from which columns. The first of them answers for it in findings."""

    name: str
    how: str
    columns: list[str]
    code: float | None = None


class TableFeatures(TransformerMixin, BaseEstimator):
    """Cleans labels, caps suspect values and adds features. Everything is learned in `fit` and then frozen.

    `unused` columns make no feature of their own but may feed `derived` ones. Nothing at all is made from `banned`
    columns. `skip` lists ways of making features, from `REASONS`, to leave out. Every level of `group` is kept.
    """

    def __init__(
        self,
        schema: Schema,
        derived: recipes.Derived | None = None,
        caps: Mapping[str, Sequence[float | None]] | None = None,
        aliases: Mapping[str, Mapping[str, str]] | None = None,
        unused: Sequence[str] = (),
        banned: Sequence[str] = (),
        skip: Sequence[str] = (),
        group: str | None = None,
        seed: int = 0,
    ) -> None:
        self.schema = schema
        self.derived = derived
        self.caps = caps
        self.aliases = aliases
        self.unused = unused
        self.banned = banned
        self.skip = skip
        self.group = group
        self.seed = seed

    def without(self, columns: Iterable[str] = (), ways: Iterable[str] = ()) -> "TableFeatures":
        """An unfitted copy that makes nothing from these columns, or in these ways."""
        return clone(self).set_params(banned=[*self.banned, *columns], skip=[*self.skip, *ways])

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        schema = self.schema.only(name for name in self.schema.kinds if name not in self.banned)
        table = schema.typed(X)
        made_from = recipes.lineage(self.derived)
        self.kinds_ = self.schema.kinds | recipes.derived_kinds(self.derived)
        barred = {*self.banned, *(name for name, sources in made_from.items() if sources & set(self.banned))}
        usable = {name: kind for name, kind in self.kinds_.items() if name not in barred | set(self.unused)}
        aliases = self.aliases or {}
        # A column that is no feature, such as a customer id that is only counted, leaves no labels in the model.
        self.vocabularies_ = {
            name: Vocabulary.learn(table[name] if name in usable else table[name][:0], aliases.get(name))
            for name in schema.of_kind("label")
        }
        self.caps_ = {name: Cap.learn(table[name].to_numpy()) for name in schema.of_kind("number")}
        for name, (low, high) in (self.caps or {}).items():
            self.caps_[name] = Cap(-np.inf if low is None else low, np.inf if high is None else high)
        fewest = int(np.clip(len(table) // 500, 3, 10))
        self.levels_ = {
            name: _level_names(name, known, *((1, None) if name == self.group else (fewest, MOST_LEVELS)))
            for name, known in self.vocabularies_.items()
        }
        planned = {feature.name: feature for feature in reversed(list(self._plan(table, usable)))}
        features = [feature for feature in reversed(planned.values()) if feature.how not in self.skip]
        if not features:
            raise UserError("No column is left to learn from. Check `exclude`, or bring one back with `keep`.")
        self.features_ = sorted(features, key=lambda feature: feature.how == "category")
        used = {name for feature in features for name in feature.columns}
        self.needs_ = sorted(used.union(*(made_from.get(name, set()) for name in used)))
        self.inputs_ = self.schema.only(self.needs_)
        self.vocabularies_ = {name: known for name, known in self.vocabularies_.items() if name in self.needs_}
        return self

    def _plan(self, table: pd.DataFrame, usable: Mapping[str, Kind]) -> Iterator[Feature]:
        date = self.schema.date if self.schema.date in usable else None
        labels = [name for name, kind in usable.items() if kind == "label"]
        dates = [name for name, kind in usable.items() if kind == "date"]
        for name, kind in usable.items():
            if kind == "date":
                continue
            if name not in self.schema.kinds:
                yield Feature(name, "derived", [name])
            elif kind == "label":
                yield Feature(name, "category", [name])
            else:
                yield Feature(name, "calendar" if date and _is_calendar(table[name], table[date]) else "number", [name])
        for name in [name for name, kind in usable.items() if kind == "number" and name in table]:
            values, codes = table[name].to_numpy(), self.caps_[name].codes
            for code in np.unique(values[np.isin(values, codes)]).tolist():
                yield Feature(f"{name}: is {code:.10g}", "code", [name], code)
        for name in labels:
            if len(self.vocabularies_[name].levels) > WIDE_LEVELS and name != self.group:
                yield Feature(f"{name}: frequency", "frequency", [name])
        for name in [name for name in usable if name in table]:
            if 0.01 < self.missing(table[name]).mean() < 0.99 and name != self.group:
                yield Feature(f"{name}: present", "present", [name])
        declared = [
            set(step.columns)
            for step in recipes.steps(self.derived)
            if step.name in usable and step.operation in ("equal", "days_before")
        ]
        vocabulary = {name: set(map(tidy, self.vocabularies_[name].levels)) for name in labels if name != self.group}
        alike = (pair for pair in combinations(vocabulary, 2) if _share_labels(*map(vocabulary.__getitem__, pair)))
        for first, second in [pair for pair in alike if set(pair) not in declared][:10]:
            yield Feature(f"{second} same as {first}", "same", [second, first])
        for name in dates:
            yield Feature(f"{name}: time index", "time", [name])
            yield Feature(f"{name}: weekday", "weekday", [name])
            if name in table and has_times(table[name]):
                yield Feature(f"{name}: hour", "hour", [name])
        for first, second in combinations(sorted(dates, key=lambda name: name != date), 2):
            if (first == date or len(dates) <= 4) and not any(
                {first, second} <= made for made in ({s.name, *s.columns} for s in recipes.steps(self.derived))
            ):
                yield Feature(f"days from {first} to {second}", "distance", [second, first])
        if date:
            yield Feature(f"{date}: month", "month", [date])
            yield Feature(f"{date}: week", "week", [date])
            for name, kind in usable.items():
                if kind == "number" and _is_lead_time(name) and {date, name} not in declared:
                    yield Feature(f"{date} less {name}", "start", [date, name])

    def missing(self, column: pd.Series) -> np.ndarray:
        """Which rows of a typed input column count as missing."""
        known = self.vocabularies_.get(str(column.name))
        return column.isna().to_numpy() if known is None else known.encode(column) == Vocabulary.MISSING

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> pd.DataFrame:
        return self.with_unknowns(self.fit(X).transform(X))

    def with_unknowns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Training rows in which a few, at random, show the unknown level of each column that has no rare one."""
        frame, rng = frame.copy(deep=False), np.random.default_rng(self.seed)
        for name in self.named("category"):
            if name != self.group and (frame[name].cat.codes == UNKNOWN).mean() < MASKED_SHARE:
                rows = rng.choice(len(frame), max(1, round(MASKED_SHARE * len(frame))), replace=False)
                frame.iloc[rows, frame.columns.get_loc(name)] = RESERVED_LEVELS[UNKNOWN]
        return frame

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        table = self.inputs_.typed(X)
        values = self._values(table, set(self.needs_))
        levels = {name: known.encode(table[name]) for name, known in self.vocabularies_.items()}
        numeric = [feature for feature in self.features_ if feature.how != "category"]
        matrix = np.empty((len(numeric), len(table)), dtype=np.float32)
        for row, feature in enumerate(numeric):
            matrix[row] = np.clip(self._make(feature, table, values, levels), -1e30, 1e30)
        frame = pd.DataFrame(matrix.T, table.index, [feature.name for feature in numeric], copy=False)
        categories = {name: self._category(name, levels[name]) for name in self.named("category")}
        return pd.concat([frame, pd.DataFrame(categories, table.index)], axis="columns")

    def _values(self, table: pd.DataFrame, wanted: set[str]) -> dict[str, np.ndarray]:
        """Capped numbers, day numbers, hashes of the labels that are compared or counted, then the derived columns."""
        steps = [step for step in recipes.steps(self.derived) if step.name in wanted]
        compared = {name for step in recipes.steps(self.derived) for name in step.columns}
        compared |= {name for feature in self.features_ if feature.how == "same" for name in feature.columns}
        values = {
            name: self.caps_[name].apply(table[name].to_numpy())
            for name in self.inputs_.of_kind("number")
            if name in wanted
        }
        values |= {name: day_numbers(table[name]) for name in self.inputs_.of_kind("date") if name in wanted}
        values |= {
            name: known.keys(table[name]) for name, known in self.vocabularies_.items() if name in compared & wanted
        }
        for step in steps:
            if COUNT_PREFIX + step.name in table:
                values[step.name] = table[COUNT_PREFIX + step.name].to_numpy()
                continue
            given = [values[item] if isinstance(item, str) else np.full(len(table), item) for item in step.arguments]
            result = recipes.compute(step.operation, given)
            values[step.name] = self.caps_[step.name].apply(result) if step.name in self.caps_ else result
        return values

    def _make(
        self, feature: Feature, table: pd.DataFrame, values: Mapping[str, np.ndarray], levels: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        name = feature.columns[0]
        match feature.how:
            case "frequency":
                counts = self.vocabularies_[name].counts
                return np.array([*counts, 0, np.nan])[levels[name]] / sum(counts)
            case "present":
                return levels[name] != Vocabulary.MISSING if name in levels else table[name].notna().to_numpy()
            case "code":
                return (table[name] == feature.code).to_numpy()
            case "same":
                return recipes.compute("equal", [values[column] for column in feature.columns])
            case "distance" | "start":
                return values[name] - values[feature.columns[1]]
            case "weekday":
                return (values[name] + 3) % 7
            case "hour":
                return table[name].dt.hour.to_numpy(dtype=float)
            case "month":
                return table[name].dt.month.to_numpy(dtype=float)
            case "week":
                return table[name].dt.isocalendar()["week"].to_numpy(dtype=float, na_value=np.nan)
        return values[name]

    def _category(self, name: str, levels: np.ndarray) -> pd.Categorical:
        kept = len(self.levels_[name])
        codes = np.where(
            (levels >= 0) & (levels < kept), levels + 2, np.where(levels == Vocabulary.MISSING, MISSING, UNKNOWN)
        )
        return pd.Categorical.from_codes(codes, RESERVED_LEVELS + self.levels_[name])

    def counts(self) -> list[recipes.Step]:
        return [step for step in recipes.steps(self.derived) if step.operation == "count" and step.name in self.needs_]

    def _counted(self) -> set[str]:
        made_from = recipes.lineage(self.derived)
        return {name for step in self.counts() for name in made_from[step.name]}

    def count_inputs(self) -> Schema:
        """The input columns that the declared counts need."""
        return self.schema.only(self._counted())

    def count_keys(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each count, a key per row of a typed table.

        Counted over a whole file, they let it be scored in pieces.
        """
        values = self._values(table, self._counted())
        return {
            COUNT_PREFIX + step.name: recipes.row_keys([values[name] for name in step.columns])
            for step in self.counts()
        }

    def with_counts(self, X: pd.DataFrame) -> pd.DataFrame:
        """The table with its counts attached, so that a split that cuts through groups leaves them whole."""
        return with_columns(X, {name: recipes.group_sizes(keys) for name, keys in self.count_keys(X).items()})

    def named(self, *ways: str) -> list[str]:
        """The features that are made in one of these ways."""
        return [feature.name for feature in self.features_ if feature.how in ways]

    def made_from(self, columns: Iterable[str]) -> list[str]:
        """The features that depend on one of these columns, through derived ones too."""
        made_from, columns = recipes.lineage(self.derived), set(columns)
        columns |= {name for name, sources in made_from.items() if sources & columns}
        return [feature.name for feature in self.features_ if columns & set(feature.columns)]

    def timed(self) -> list[str]:
        """The date columns whose time of day is used."""
        return [feature.columns[0] for feature in self.features_ if feature.how == "hour"]

    def timeless(self) -> list[str]:
        """The features that do not simply tell the time."""
        timed = self.named(*SEASON, *TIME_INDEX, "weekday")
        return [feature.name for feature in self.features_ if feature.name not in timed]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([feature.name for feature in self.features_], dtype=object)


def _level_names(column: str, known: Vocabulary, fewest: int, most: int | None) -> list[str]:
    """The levels that are kept, as reports and reasons show them. A person, or a label of few rows, gets a number."""
    levels = [(level, rows) for level, rows in zip(known.levels, known.counts, strict=True) if rows >= fewest][:most]
    return [
        masked_level(column, number, rows) or level + " " * (level in RESERVED_LEVELS or level.startswith("(level "))
        for number, (level, rows) in enumerate(levels, 1)
    ]


def follows_date(column: pd.Series, dates: pd.Series) -> bool:
    """Whether rows of the same day have the same value."""
    days = dates.dt.normalize()
    return days.nunique() < len(days) / 2 and (column.groupby(days).nunique() <= 1).mean() > 0.99


def _is_calendar(column: pd.Series, dates: pd.Series) -> bool:
    named = {"week", "month", "quarter", "year", "season"} & set(words(str(column.name)))
    return bool(named) and follows_date(column, dates)


def _is_lead_time(name: str) -> bool:
    said = set(words(name))
    return said in ({"lead", "time"}, {"leadtime"}) or (
        "days" in said and bool(said & {"lead", "before", "advance", "ahead"})
    )


def _share_labels(first: set[str], second: set[str]) -> bool:
    shared = {label for label in first & second if not label.isdigit()}
    return len(shared) >= max(3, 0.6 * max(len(first), len(second)))
