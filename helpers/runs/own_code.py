"""The `your-code` cell, checked before any fit: what cannot be saved, or would not repeat, is refused at once."""

import builtins
import dis
import inspect
import re
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor

from helpers.estimators.own import OwnClassifier, OwnFeatures, OwnRegressor, as_given, compiled
from helpers.findings import UserError, listing
from helpers.runs import foreign
from helpers.tables.cells import narrowed
from helpers.tables.parsing import Kind, ValueParser
from helpers.tables.schema import Schema

_PROBED_ROWS, _COMPARED_ROWS = 300, 4_000


@dataclass(frozen=True)
class OwnCode:
    """The source of `add_features`, unless it is as shipped, and the analyst's models, ready for our features."""

    source: str | None = None
    models: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(cls, add_features: Callable[..., Any], models: Mapping[str, Any], given: Any) -> "OwnCode":
        if not isinstance(models, Mapping):
            raise UserError("`own_models` must be a dictionary, as {'name': estimator}.")
        regression = given.study == "customer_value"
        wrapped = {str(name): _wrapped(str(name), model, regression, given.seed) for name, model in models.items()}
        return cls(_source(add_features), wrapped)

    def beside(self, ours: Collection[str]) -> dict[str, Any]:
        """The analyst's models. One that has the name of one of ours is marked as theirs."""
        return {f"{name} (yours)" if name in ours else name: model for name, model in self.models.items()}

    def features(self, schema: Schema, cells: pd.DataFrame, parser: ValueParser) -> OwnFeatures | None:
        """The step that makes the analyst's columns from only the inputs that it needs, if it makes any."""
        if self.source is None:
            return None
        parser = parser.fresh()
        run, rows = _guarded(self.source), as_given(schema.typed(cells, parser))
        result = run(rows)
        if lost := [name for name in rows if name not in result]:
            raise UserError(f"`add_features` drops {listing(map(repr, lost))}. Return every column, and use `exclude`.")
        made = {name: _kind(result[name]) for name in result if name not in rows or not _same(result[name], rows[name])}
        if taken := [name for name in made if name == schema.date or (name in cells and name not in rows)]:
            raise UserError(
                f"`add_features` may not change {taken[0]!r}, which has a role. Give the column a new name."
            )
        if not made:
            return None
        _check_row_by_row(run, rows, result[list(made)])
        inputs = Schema(schema.kinds, schema.date, schema.date_parts, parser.found)
        return OwnFeatures(self.source, inputs.only(_needed(run, rows, result[list(made)])), made)


def _source(function: Callable[..., Any]) -> str | None:
    if getattr(getattr(function, "__code__", None), "co_code", None) == (lambda table: table).__code__.co_code:
        return None
    try:
        source = textwrap.dedent(inspect.getsource(function))
        code = compiled(source).__code__
    except NameError as error:
        raise _not_alone(re.findall("'(.*?)'", str(error))[:1]) from None
    except (OSError, TypeError, KeyError, SyntaxError, AttributeError):
        raise UserError("`add_features` must be written out with `def add_features(table):`, to be saved.") from None
    if outside := sorted(set(_globals(code)) - {"pd", "np", "add_features", *dir(builtins)}):
        raise _not_alone(outside)
    return source


def _not_alone(names: list[str]) -> UserError:
    return UserError(
        f"`add_features` uses {listing(map(repr, names))} from elsewhere in the notebook, but is saved alone. "
        "Define or import what it needs inside its body; only `pd` and `np` are there already."
    )


def _globals(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _globals(inner) if isinstance(inner, CodeType) else ()


def _guarded(source: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    function = compiled(source)

    def run(rows: pd.DataFrame) -> pd.DataFrame:
        try:
            result = function(rows.copy(deep=False))
        except Exception as error:
            hint = f" It gets {listing(map(repr, rows), 30)}; not the outcome, ids or excluded columns."
            hint = hint if isinstance(error, KeyError | AttributeError) else ""
            raise UserError(f"`add_features` stops at {type(error).__name__}: {error}.{hint}") from error
        if not isinstance(result, pd.DataFrame) or not result.index.equals(rows.index):
            raise UserError("`add_features` must return the table, with the same rows, order and index as it got.")
        if not result.columns.is_unique or not all(isinstance(name, str) for name in result):
            raise UserError("`add_features` must give each column a name of its own, as text.")
        return result

    return run


def _kind(column: pd.Series) -> Kind:
    kind = narrowed(column).dtype.kind
    return "date" if kind == "M" else "number" if kind in "fiubm" else "label"


def _same(one: pd.Series, other: pd.Series) -> bool:
    kind = _kind(one if one.notna().any() else other)
    if one.notna().any() and other.notna().any() and kind != _kind(other):
        return False
    first, second = (ValueParser().typed(column.to_frame("x"), {"x": kind})["x"] for column in (one, other))
    if kind == "number":
        return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
    return first.astype("str").fillna("").equals(second.astype("str").fillna(""))


def _differing(run: Callable[[pd.DataFrame], pd.DataFrame], rows: pd.DataFrame, made: pd.DataFrame) -> list[str]:
    """The columns that come out otherwise when only these rows, or these columns, are given."""
    with warnings.catch_warnings(action="ignore"):
        again = run(rows)
    return [name for name in made if name not in again or not _same(made[name].loc[rows.index], again[name])]


def _check_row_by_row(run: Callable[[pd.DataFrame], pd.DataFrame], rows: pd.DataFrame, made: pd.DataFrame) -> None:
    shuffled = rows.sample(frac=1, random_state=0)
    gappy = shuffled[shuffled.isna().any(axis="columns")]
    parts = [shuffled[: min(len(rows) // 2, _COMPARED_ROWS)], shuffled[-50:], gappy[:50], gappy[-1:]]
    for part in filter(len, [*parts, *(shuffled[n : n + 1] for n in range(5))]):
        try:
            fault = listing(map(repr, names)) + " comes out otherwise" if (names := _differing(run, part, made)) else ""
        except UserError as error:
            fault = f"it stops ({error.__cause__ or error!r})"
        if fault:
            raise UserError(
                f"A row's result in `add_features` depends on the other rows, or on chance: given only {len(part):,} "
                f"of them, {fault}. It would then differ between files, and could leak the future. Write means and "
                "limits as numbers, leave labels as text, and declare counts under `derived`."
            )


def _needed(run: Callable[[pd.DataFrame], pd.DataFrame], rows: pd.DataFrame, made: pd.DataFrame) -> list[str]:
    """The columns without which the result would differ, so that a later file need not have the rest."""
    sample = rows.sample(min(len(rows), _PROBED_ROWS), random_state=0)

    def enough(table: pd.DataFrame) -> bool:
        try:
            return not _differing(run, table, made)
        except UserError:
            return False

    needed = [name for name in rows if name in made or not enough(sample.drop(columns=name))]
    return needed if enough(rows[needed]) else list(rows)


def _wrapped(name: str, estimator: Any, regression: bool, seed: int) -> Any:
    """The estimator behind our encoder, once a small fit has been saved and loaded again."""
    wanted, about = "regressor" if regression else "classifier", f"In `own_models`, {name!r}"
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not inspect.isclass(estimator)
    if not is_estimator or not (is_regressor if regression else is_classifier)(estimator):
        raise UserError(f"{about} must be a scikit-learn {wanted}, such as RandomForest{wanted.title()}().")
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    model = (OwnRegressor if regression else OwnClassifier)(
        clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
    )
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 12)))
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = clone(model).fit(rows, np.exp(rows[0]) if regression else (rows[0] > 0).astype(int)).estimator_
    except Exception:  # It may need the real table's size, and then is tried as it is.
        trial = model.estimator
    try:
        saved = foreign.to_bytes(trial)
        here = [own for own in foreign.needing_trust(saved) if own.startswith(("__main__", "builtins.")) or "<" in own]
        if not here:
            foreign.from_bytes(saved)
    except Exception as error:
        here = [f"{type(error).__name__}: {error}"]
    if here:
        raise UserError(
            f"{about} cannot be saved ({listing(here)}). Use classes and functions from an installed package, not "
            "ones defined in the notebook; compute columns in `add_features`."
        )
    return model
