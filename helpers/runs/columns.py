"""What each column of a classification study's table is for, from the parameters and from what it holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from helpers.findings import Finding, UserError, listing
from helpers.models import derived as recipes
from helpers.models.features import TableFeatures
from helpers.tables.layout import column_kinds
from helpers.tables.names import find_column, match_column, named_like_code, names_a_person
from helpers.tables.parsing import Formats, Kind, ValueParser
from helpers.tables.schema import Schema, assembled_name, why_not_a_feature


@dataclass(frozen=True)
class Columns:
    """Settled in three steps: `named_by`, `typed` and `without_useless`.

    `named` has the columns that each parameter names, spelled as in the file. A column with a role is no feature,
    and stays in the schema only if a derived column is made from it.
    """

    named: dict[str, list[str]]
    roles: dict[str, str]
    schema: Schema = field(default_factory=lambda: Schema({}))
    derived: recipes.Derived = field(default_factory=dict)
    banned: list[str] = field(default_factory=list)
    useless: dict[str, str] = field(default_factory=dict)
    made: Mapping[str, Kind] = field(default_factory=dict)

    @classmethod
    def named_by(cls, given: Any, set_aside: Mapping[str, str | None], cells: pd.DataFrame, file: str) -> "Columns":
        purposes = {"target": "target", "id_column": "id", "entity_column": "entity", **set_aside}
        parameters = [*purposes, "date_column", "group_column", "categorical", "where", "aliases"]
        named = _find(given, parameters, list(cells), file)
        roles = {name: role for parameter, role in reversed(purposes.items()) if role for name in named[parameter]}
        return cls(named, roles)

    @property
    def target(self) -> str:
        return self.named["target"][0]

    @property
    def id(self) -> str | None:
        return next(iter(self.named["id_column"]), None)

    @property
    def date_names(self) -> list[str]:
        """The row's date, and the columns that it is assembled from."""
        return [name for name in [*self.named["date_column"], self.schema.date] if name]

    def for_own_code(self, given: Any, cells: pd.DataFrame, parser: ValueParser) -> Schema:
        """What `add_features` gets: every column that has no role and is not excluded."""
        schema = self._schema(cells, parser, given.derived)
        withheld = {*self.roles, *(match_column(name, cells) for name in given.exclude)}
        return schema.only(name for name in schema.kinds if name not in withheld)

    def typed(self, given: Any, cells: pd.DataFrame, parser: ValueParser) -> "Columns":
        """With each column's type, the derived columns, and the parameters that may name those too."""
        schema = self._schema(cells, parser, given.derived)
        derived = recipes.resolve(given.derived, schema)
        every_name = [*cells, *schema.kinds, *derived]
        named = self.named | _find(given, ["exclude", "keep", "late_columns", "caps"], every_name, parser.file)
        _check_kinds(named, schema.kinds | recipes.derived_kinds(derived))
        feeding = _feeding(derived)
        if self.target in feeding:
            raise UserError("`derived` uses the target, which would give the outcome away.")
        # A column of the file is excluded for good, as it may be a leak. An excluded derived one can still be a step.
        banned = [name for name in named["exclude"] if name in cells and name in feeding and name != schema.date]
        excluded = {name: "excluded" for name in named["exclude"] if name not in self.roles}
        return replace(self, named=named, schema=schema, derived=derived, banned=banned)._with_roles(excluded)

    def with_formats(self, formats: Formats) -> "Columns":
        return replace(self, schema=replace(self.schema, formats=formats))

    def without_useless(self, table: pd.DataFrame) -> "Columns":
        """Less the columns that are empty, constant, identifiers or free text in these rows, unless asked for."""
        settled = {*self.roles, *self.named["keep"], *self._declared_labels(), self.schema.date}
        whys = {name: why_not_a_feature(table[name]) for name in self.schema.kinds if name not in settled}
        useless = {name: why for name, why in whys.items() if why}
        return replace(self, useless=useless)._with_roles({name: f"left out: {why}" for name, why in useless.items()})

    def entity_candidates(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The columns that name a row or a person, and those that could: labels, whole numbers and the excluded."""
        excluded = [name for name in self.named["exclude"] if name not in self.derived and name != self.schema.date]
        people = [name for name in [*self.useless, *excluded] if names_a_person(name) and named_like_code(name)]
        numbers = table.select_dtypes("float")
        whole = numbers.columns[(numbers[:1_000].fillna(0) % 1 == 0).all()]
        typed = [
            *table.select_dtypes("category"),
            *(name for name in whole if table[name].nunique() >= len(table) / 100),
        ]
        others = [name for name in typed if name in self.useless or name not in self.roles]
        return [*people, *self.named["id_column"]], [*others, *excluded]

    def features(self, given: Any) -> TableFeatures:
        return TableFeatures(
            self.schema,
            self.derived,
            caps=dict(zip(self.named["caps"], given.caps.values(), strict=True)),
            aliases=dict(zip(self.named["aliases"], given.aliases.values(), strict=True)),
            unused=list(self.roles),
            banned=self.banned,
            group=next(iter(self.named["group_column"]), None),
            seed=given.seed,
        )

    def findings(self, table: pd.DataFrame) -> list[Finding]:
        """The columns that were left out or read as labels without the user saying so."""
        found = []
        for name, sources in recipes.lineage(self.derived).items():
            if lost := sorted(sources.intersection(self.banned)):
                message = f"{name} is left out: it is derived from {listing(lost)}, which `exclude` lists."
                found.append(Finding("COLUMN_LEFT_OUT", name, message))
        for name, why in self.useless.items():
            if name not in self.named["where"]:
                remedy = " List it under `keep` to use it." if table[name].nunique() > 1 else ""
                found.append(Finding("COLUMN_LEFT_OUT", name, f"{name} is left out: {why}.{remedy}"))
        for name in self.schema.of_kind("label"):
            guessed = name not in {*self.useless, *self._declared_labels()} and named_like_code(name)
            if guessed and table[name].cat.categories.str.fullmatch(r"\d+(\.0)?").mean() > 0.5:
                message = f"{name} holds whole numbers but is named like a code, so it is read as labels."
                found.append(Finding("READ_AS_LABELS", name, message))
        return found

    def _declared_labels(self) -> list[str]:
        return [*self.named["categorical"], *self.named["group_column"]]

    def _schema(self, cells: pd.DataFrame, parser: ValueParser, derived: Iterable[str]) -> Schema:
        parts = self.named["date_column"]
        forced: dict[str, Kind] = {**self.made, **dict.fromkeys([*self.roles, *self._declared_labels()], "label")}
        kinds = column_kinds(cells.drop(columns=[*forced, *parts]), parser) | forced
        kinds = {name: kinds[name] for name in cells if name not in parts}
        if not parts:
            return Schema(kinds)
        date = parts[0] if len(parts) == 1 else assembled_name(parts, [*cells, *derived])
        return Schema(kinds | {date: "date"}, date, parts if len(parts) == 3 else [])

    def _with_roles(self, more: Mapping[str, str]) -> "Columns":
        roles, feeding = {**self.roles, **more}, _feeding(self.derived)
        schema = self.schema.only(name for name in self.schema.kinds if name not in roles or name in feeding)
        return replace(self, roles=roles, schema=schema)


def _feeding(derived: recipes.Derived) -> set[str]:
    return {name for sources in recipes.lineage(derived).values() for name in sources}


def _find(given: Any, parameters: list[str], columns: list[str], file: str) -> dict[str, list[str]]:
    found = {}
    for parameter in parameters:
        value = getattr(given, parameter) or []
        names = [value] if isinstance(value, str) else value
        found[parameter] = [find_column(name, columns, parameter, file) for name in names]
    return found


def _check_kinds(named: Mapping[str, list[str]], kinds: Mapping[str, Kind]) -> None:
    for parameter, wanted in (("caps", "number"), ("aliases", "label")):
        for name in named[parameter]:
            if kinds.get(name) != wanted:
                raise UserError(f"`{parameter}` is for columns of {wanted}s, and {name!r} is not one.")
