"""The user's derived columns: a few named operations, kept as data so that they are saved with the model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from helpers.findings import UserError, suggest
from helpers.tables.names import match_column, words
from helpers.tables.parsing import Kind
from helpers.tables.schema import Schema

Derived = Mapping[str, Mapping[str, list[Any]]]


class Step(NamedTuple):
    name: str
    operation: str
    arguments: list[Any]

    @property
    def columns(self) -> list[str]:
        return [argument for argument in self.arguments if isinstance(argument, str)]


def steps(derived: Derived | None) -> list[Step]:
    return [Step(name, *next(iter(recipe.items()))) for name, recipe in (derived or {}).items()]


def derived_kinds(derived: Derived | None) -> dict[str, Kind]:
    return {step.name: "date" if step.operation == "days_before" else "number" for step in steps(derived)}


def lineage(derived: Derived | None) -> dict[str, set[str]]:
    """Every column that each derived one is made from, directly or not."""
    made_from: dict[str, set[str]] = {}
    for step in steps(derived):
        made_from[step.name] = set(step.columns).union(*(made_from.get(name, set()) for name in step.columns))
    return made_from


def resolve(derived: Derived, schema: Schema) -> dict[str, dict[str, list[Any]]]:
    """The recipes with their names spelled as in the table, once each has been checked against the columns' types."""
    kinds, resolved = dict(schema.kinds), {}
    for step in steps(derived):
        if step.name in kinds:
            raise UserError(f"`derived` defines {step.name!r}, which is a column already. Choose another name.")
        arguments = [_argument(argument, step.name, kinds, schema) for argument in step.arguments]
        found: list[Any] = [kinds[argument] if isinstance(argument, str) else "number" for argument in arguments]
        wanted: list[Any] = {"days_before": ["date", "number"], "count": found, "equal": found[:1] * 2}.get(
            step.operation, ["number"] * len(found)
        )
        if step.operation == "difference" and found == ["date", "date"]:
            wanted = found
        for argument, kind, needed in zip(arguments, found, wanted, strict=True):
            if kind != needed:
                raise UserError(
                    f"`derived` {step.name!r} needs a {needed} where it has {argument!r}, which is a {kind}."
                )
        resolved[step.name] = {step.operation: arguments}
        counts = {other.name for other in steps(resolved) if other.operation == "count"}
        if step.operation == "count" and counts & lineage(resolved)[step.name]:
            raise UserError(f"`derived` {step.name!r} counts by another count. Count by the columns themselves.")
        kinds |= derived_kinds(resolved)
    return resolved


def _argument(argument: Any, owner: str, kinds: Mapping[str, Kind], schema: Schema) -> str | float:
    if not isinstance(argument, str):
        return float(argument)
    if found := match_column(argument, kinds):
        return found
    said = words(argument)
    if schema.date and schema.date_parts and said and said in (["date"], words(schema.date)[: len(said)]):
        return schema.date
    try:
        return float(argument)
    except ValueError:
        raise UserError(
            f"`derived` {owner!r} uses {argument!r}, which is no column. {suggest(argument, kinds)}"
        ) from None


def compute(operation: str, values: list[np.ndarray]) -> np.ndarray:
    """One derived column from numbers, day numbers and label hashes. What is undefined is missing.

    >>> compute("ratio", [np.array([1.0, 1.0]), np.array([2.0, 0.0])])
    array([0.5, nan])
    """
    if operation == "count":
        return group_sizes(row_keys(values))
    if operation == "equal":
        absent = [column == 0 if column.dtype == np.uint64 else np.isnan(column) for column in values]
        return np.where(absent[0] | absent[1], np.nan, values[0] == values[1])
    combine = {"sum": np.add, "product": np.multiply, "ratio": np.divide}.get(operation, np.subtract)
    with np.errstate(all="ignore"):
        result = combine.reduce(np.array(values))
    return np.where(np.isfinite(result), np.floor(result) if operation == "days_before" else result, np.nan)


def row_keys(values: list[np.ndarray]) -> np.ndarray:
    """One hash per row, equal where all the values are. Missing equals missing."""
    plain = [column if column.dtype == np.uint64 else np.nan_to_num(column + 0.0, nan=np.inf) for column in values]
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(plain))), index=False).to_numpy()


def group_sizes(keys: np.ndarray) -> np.ndarray:
    group = pd.factorize(keys)[0]
    return np.bincount(group)[group].astype(np.float32)
