"""From a classification study's parameters to its rows: those to learn from, those to score, and an account of the
rest.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from helpers.data.example import Example
from helpers.data.labels import entity_keys, matches
from helpers.data.names import find_column, match_column, named_like_code
from helpers.data.outcomes import Outcome
from helpers.data.schema import Schema, assembled_name, why_not_a_feature
from helpers.data.tables import Kind, Spelling
from helpers.evaluation.splits import group_numbers, rarer_count
from helpers.findings import Finding, UserError, listing
from helpers.models import derived as recipes
from helpers.models.features import TableFeatures
from helpers.runs.run import Run
from helpers.runs.scorer import outside_findings, row_ids

FEWEST_ROWS, FEWEST_EVENTS, ENOUGH_EVENTS = 100, 24, 200
SCORED, NO_OUTCOME = "scored, not learned from", "no outcome"

Filters = Callable[[pd.DataFrame, pd.Series | None], Mapping[str, Any]]


@dataclass(frozen=True)
class Rows:
    """Typed rows, indexed by their position in their file, with their ids and outcomes (missing where unknown)."""

    table: pd.DataFrame
    ids: pd.Series
    known: pd.Series

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, mask: Any) -> "Rows":
        return Rows(self.table.loc[mask], self.ids.loc[mask], self.known.loc[mask])


@dataclass(frozen=True)
class Labelled:
    """A study's inputs.

    `everyone` is every row of `data`, `cells` the same as read, and `reasons` why each is not used.
    """

    used: Rows
    to_score: Rows | None
    everyone: Rows
    cells: pd.DataFrame
    reasons: pd.Series
    event: Outcome
    features: TableFeatures
    roles: dict[str, str]
    named: dict[str, list[str]]
    entity_ids: pd.Series | None
    spelling: Spelling
    truth: pd.DataFrame | None

    @property
    def table(self) -> pd.DataFrame:
        return self.used.table

    @cached_property
    def outcome(self) -> np.ndarray:
        return self.used.known.to_numpy(dtype=int)

    @property
    def scored(self) -> pd.DataFrame | None:
        return None if self.to_score is None else self.to_score.table

    @property
    def dates(self) -> pd.Series | None:
        return self.table.get(self.features.schema.date)

    @property
    def scored_dates(self) -> pd.Series | None:
        return None if self.scored is None else self.scored.get(self.features.schema.date)

    @property
    def entities(self) -> pd.Series | None:
        return None if self.entity_ids is None else self.entity_ids.loc[self.table.index]

    def clusters(self, positions: np.ndarray) -> np.ndarray | None:
        """The units to resample among some of the used rows: entities, if there are any."""
        return None if self.entities is None else group_numbers(self.entities.iloc[positions])


def load_labelled(
    run: Run,
    example: Callable[[], Example],
    set_aside: Mapping[str, str | None] | None = None,
    filters: Filters | None = None,
) -> Labelled:
    """Read and type `data` and `score_data`, or the example.

    `set_aside` maps further parameters to the role of the column that each names; a column with a role is no feature.
    `filters` gives further reasons to drop rows, from the cells and the dates.
    """
    built_in, scored_cells = None, None
    run.forget_inputs()
    if run.parameters.data is None:
        built_in = example()
        run.parameters, run.source = run.parameters.with_defaults(built_in.parameters), built_in.source
        cells, spelling = built_in.table, Spelling("the example")
        scored_cells = None if run.parameters.score_from else built_in.to_score
    else:
        source = run.open("data")
        cells, spelling = source.cells(), source.spelling
        run.dropped.update(source.skipped)
    given, scored_spelling = run.parameters, Spelling("the example")
    run.rows_read = len(cells) + run.dropped.total()
    if given.score_data:
        source = run.open("score_data")
        scored_cells, scored_spelling = source.cells(), source.spelling
        run.note(source.findings(), quietly=True)

    purposes = {"target": "target", "id_column": "id", "entity_column": "entity", **(set_aside or {})}
    named = _named_columns(
        given, [*purposes, "date_column", "group_column", "categorical", "where", "aliases"], cells, spelling.file
    )
    for name, wanted in zip(named["where"], given.where.values(), strict=True):
        matching = matches(cells[name], wanted)
        if not matching.any():
            raise UserError(
                f"`where` keeps no row: column {name!r} of {spelling.file} never holds {listing(map(repr, wanted))}."
            )
        run.dropped["outside `where`"] += int((~matching).sum())
        cells = cells[matching]
    roles = {name: role for parameter, role in reversed(purposes.items()) if role for name in named[parameter]}
    schema = _schema(cells, spelling, named, roles, given.derived)
    derived = recipes.resolve(given.derived, schema)
    every_name = [*cells, *schema.kinds, *derived]
    named |= _named_columns(given, ["exclude", "keep", "late_columns", "caps"], every_name, spelling.file)
    _check_kinds(named, schema.kinds | recipes.derived_kinds(derived))
    feeding = {name for sources in recipes.lineage(derived).values() for name in sources}
    if named["target"][0] in feeding:
        raise UserError("`derived` uses the target, which would give the outcome away.")
    roles |= {name: "excluded" for name in named["exclude"] if name not in roles}
    schema = schema.only(name for name in schema.kinds if name not in roles or name in feeding)

    id_column, target = next(iter(named["id_column"]), None), named["target"][0]
    table = schema.typed(cells, spelling)
    dates = table.get(schema.date)
    later = _scored_from(given.score_from, dates, len(table))
    event = Outcome.learn(cells[target][~later], given.positive_label)
    everyone = Rows(table, row_ids(cells, id_column, spelling.file), event.read(cells[target]))
    drops = {
        "no date": dates is not None and dates.isna(),
        SCORED: later,
        **(filters(cells, dates) if filters else {}),
        NO_OUTCOME: everyone.known.isna(),
    }
    if given.score_from and dates is not None:
        drops["outcome not known by `score_from`"] = dates + pd.Timedelta(days=given.label_delay_days) >= pd.Timestamp(
            given.score_from
        )
    ids = entity_keys(cells[id_column]) if id_column else None
    if ids is not None and (repeats := ids.duplicated(keep=False) & ids.notna()).any():
        drops["repeats an earlier row, id and all"] = cells[repeats].duplicated().reindex(cells.index, fill_value=False)
    reasons = pd.Series(
        np.select([np.broadcast_to(mask, len(cells)) for mask in drops.values()], list(drops), ""), cells.index
    )
    run.dropped.update(reasons[reasons != ""].value_counts().to_dict())
    used = everyone[reasons == ""]
    _check_size(run, used, target)

    wanted = {*named["keep"], *named["categorical"], *named["group_column"], schema.date}
    useless = {
        name: why
        for name in schema.kinds
        if name not in {*roles, *wanted} and (why := why_not_a_feature(used.table[name]))
    }
    roles |= {name: f"left out: {why}" for name, why in useless.items()}
    schema = schema.only(name for name in schema.kinds if name not in useless or name in feeding)
    # A column of the file is excluded for good, since it may be a leak. An excluded derived one can still be a step.
    banned = [name for name in named["exclude"] if name in cells and name in feeding and name != schema.date]
    run.note(_lost_recipes(derived, banned), quietly=True)
    features = TableFeatures(
        schema,
        derived,
        caps=dict(zip(named["caps"], given.caps.values(), strict=True)),
        aliases=dict(zip(named["aliases"], given.aliases.values(), strict=True)),
        unused=list(roles),
        banned=banned,
        group=next(iter(named["group_column"]), None),
        seed=given.seed,
    )
    to_score = everyone[later] if given.score_from else None
    if scored_cells is not None:
        to_score = _rows_to_score(scored_cells, scored_spelling, schema, event, id_column)
        run.note(outside_findings(scored_cells, given.where), quietly=True)
    entity_ids = _entities(run, cells, named, useless, used)
    run.note(
        [*spelling.findings(), *scored_spelling.findings(), *_column_findings(useless, schema, used.table, named)],
        quietly=True,
    )
    roles |= {name: "date" for name in [*named["date_column"], schema.date] if name}
    inputs = Labelled(
        used,
        to_score,
        everyone,
        cells,
        reasons,
        event,
        features,
        roles,
        named,
        entity_ids,
        spelling,
        built_in.truth if built_in else None,
    )
    run.note(_order_findings(inputs), quietly=True)
    return inputs


def _named_columns(given: Any, parameters: list[str], columns: Any, file: str) -> dict[str, list[str]]:
    """For each parameter, the columns that it names, spelled as in the file."""
    values = {parameter: getattr(given, parameter) or [] for parameter in parameters}
    return {
        parameter: [
            find_column(name, columns, parameter, file) for name in ([names] if isinstance(names, str) else names)
        ]
        for parameter, names in values.items()
    }


def _schema(
    cells: pd.DataFrame, spelling: Spelling, named: Mapping[str, list[str]], roles: Mapping[str, str], derived: Any
) -> Schema:
    parts = named["date_column"]
    forced: dict[str, Kind] = dict.fromkeys([*roles, *named["categorical"], *named["group_column"]], "label")
    kinds = spelling.kinds(cells.drop(columns=[*forced, *parts])) | forced
    kinds = {name: kinds[name] for name in cells if name not in parts}
    if not parts:
        return Schema(kinds)
    date = parts[0] if len(parts) == 1 else assembled_name(parts, [*cells, *derived])
    return Schema(kinds | {date: "date"}, date, parts if len(parts) == 3 else [])


def _check_kinds(named: Mapping[str, list[str]], kinds: Mapping[str, Kind]) -> None:
    for parameter, wanted in (("caps", "number"), ("aliases", "label")):
        for name in named[parameter]:
            if kinds.get(name) != wanted:
                raise UserError(f"`{parameter}` is for columns of {wanted}s, and {name!r} is not one.")


def _scored_from(day: Any, dates: pd.Series | None, rows: int) -> np.ndarray:
    if day is None or dates is None:
        return np.zeros(rows, dtype=bool)
    later = (dates >= pd.Timestamp(day)).to_numpy()
    if not later.any() or not (dates < pd.Timestamp(day)).any():
        raise UserError(
            f"`score_from` is {day}, but the dates run from {dates.min():%Y-%m-%d} to "
            f"{dates.max():%Y-%m-%d}. Choose one in between."
        )
    return later


def _rows_to_score(
    cells: pd.DataFrame, spelling: Spelling, schema: Schema, event: Outcome, id_column: str | None
) -> Rows:
    """A column that the file lacks is refused later, and only if the model needs it: a leak is often absent."""
    columns = cells.columns.tolist()
    present = schema.only(name for name in schema.kinds if match_column(name, columns))
    target = match_column(event.column, cells.columns)
    known = event.read(cells[target]) if target else pd.Series(np.nan, cells.index)
    return Rows(present.typed(cells, spelling), row_ids(cells, id_column, spelling.file), known)


def _check_size(run: Run, used: Rows, target: str) -> None:
    events, rarer = int(used.known.sum()), rarer_count(used.known.to_numpy())
    seen = f"{len(used):,} rows can be learned from, and {events:,} of them are events"
    if len(used) and not rarer:
        raise UserError(f"The target {target!r} has only one outcome: {seen}. Check `positive_label` and `where`.")
    if len(used) < FEWEST_ROWS or rarer < FEWEST_EVENTS:
        dropped = "".join(f" Dropped as {reason}: {rows:,}." for reason, rows in (+run.dropped).items())
        raise UserError(
            f"Only {seen}. An honest score needs {FEWEST_ROWS} rows and {FEWEST_EVENTS} of each outcome.{dropped}"
        )
    if rarer < ENOUGH_EVENTS:
        message = (
            f"Only {seen}. Every figure is rough: go by the quoted range, not its middle, and add history if you can."
        )
        run.note([Finding("FEW_EVENTS", target, message)], quietly=True)


def _entities(
    run: Run, cells: pd.DataFrame, named: Mapping[str, list[str]], useless: Mapping[str, str], used: Rows
) -> pd.Series | None:
    """The declared entity, or else an id or a person's identifier that repeats."""
    if named["entity_column"]:
        return entity_keys(cells[named["entity_column"][0]])
    people = [name for name, why in useless.items() if why == "identifies people" and named_like_code(name)]
    for name in [*people, *named["id_column"]]:
        keys = entity_keys(cells[name])
        if repeated := int(keys.loc[used.table.index].dropna().duplicated().sum()):
            message = (
                f"{name} repeats in {repeated:,} rows. Rows that share it are kept on one side of "
                "random splits. Set `entity_column` to choose another column."
            )
            run.note([Finding("REPEATED_IDS", name, message)], quietly=True)
            return keys
    return None


def _column_findings(
    useless: Mapping[str, str], schema: Schema, table: pd.DataFrame, named: Mapping[str, list[str]]
) -> list[Finding]:
    found = [
        Finding(
            "COLUMN_LEFT_OUT",
            name,
            f"{name} is left out: {why}.{' List it under `keep` to use it.' * (table[name].nunique() > 1)}",
        )
        for name, why in useless.items()
        if name not in named["where"]
    ]
    for name in schema.of_kind("label"):
        guessed = name not in {*useless, *named["categorical"], *named["group_column"]} and named_like_code(name)
        if guessed and table[name].cat.categories.str.fullmatch(r"\d+(\.0)?").mean() > 0.5:
            message = f"{name} holds whole numbers but is named like a code, so it is read as labels."
            found.append(Finding("READ_AS_LABELS", name, message))
    return found


def _lost_recipes(derived: recipes.Derived, banned: list[str]) -> list[Finding]:
    return [
        Finding(
            "COLUMN_LEFT_OUT", name, f"{name} is left out: it is derived from {listing(lost)}, which `exclude` lists."
        )
        for name, sources in recipes.lineage(derived).items()
        if (lost := sorted(sources.intersection(banned)))
    ]


def _order_findings(inputs: Labelled) -> list[Finding]:
    if (
        inputs.dates is None
        or inputs.scored_dates is None
        or (share := (inputs.scored_dates < inputs.dates.max()).mean()) < 0.1
    ):
        return []
    message = (
        f"{share:.0%} of the rows to score are dated before the last labelled row. The quoted score is for later rows; "
        "rows that the model has learned from, or their neighbours, will look better "
        "than that. Check that the files are not swapped."
    )
    return [Finding("SCORED_NOT_LATER", inputs.features.schema.date, message)]


def ban(inputs: Labelled, leaks: list[str]) -> Labelled:
    """The inputs with nothing made from the leaking columns, once the rows to score are known to have all the rest."""
    features = inputs.features.without(leaks)
    if inputs.scored is not None:
        features.without().fit(inputs.table).inputs_.typed(inputs.scored[:1], Spelling("The file to score"))
    return replace(inputs, features=features)
