"""A classification study's rows: those to learn from, those to score, and an account of the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from helpers.checks.own_effect import WITH, WITHOUT
from helpers.data.example import Example
from helpers.estimators.own import OwnFeatures
from helpers.evaluation.entities import Entities
from helpers.evaluation.splits import rarer_count
from helpers.findings import Finding, UserError, listing
from helpers.models.features import TableFeatures
from helpers.runs.columns import Columns
from helpers.runs.run import Run
from helpers.runs.scorer import STILL_SCORED, outside_findings, row_ids
from helpers.runs.sources import Source, Sources, read_sources
from helpers.studies import repeats
from helpers.tables.cells import with_columns
from helpers.tables.dates import has_times
from helpers.tables.labels import entity_keys, matches
from helpers.tables.names import match_column
from helpers.tables.outcomes import Outcome
from helpers.tables.parsing import ValueParser
from helpers.tables.strays import is_stray, stray_findings

FEWEST_ROWS, FEWEST_EVENTS, ENOUGH_EVENTS = 100, 24, 200
NO_DATE, STRAY_DATE, SCORED, NO_OUTCOME = "no date", "stray date", "scored, not learned from", "no outcome"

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
    scored_entity_ids: pd.Series | None
    entities: Entities | None
    parser: ValueParser
    truth: pd.DataFrame | None
    own_features: OwnFeatures | None

    @property
    def table(self) -> pd.DataFrame:
        return self.used.table

    @cached_property
    def outcome(self) -> np.ndarray:
        return self.used.known.to_numpy(dtype=int)

    @property
    def scored(self) -> pd.DataFrame | None:
        return None if self.to_score is None else self.to_score.table

    @cached_property
    def dates(self) -> pd.Series | None:
        """The used rows' days."""
        return _days(self.table, self.features.schema.date)

    @cached_property
    def scored_dates(self) -> pd.Series | None:
        """The days of the rows to score, less the stray ones."""
        days = None if self.scored is None else _days(self.scored, self.features.schema.date)
        return None if days is None else days[~is_stray(days)]

    def with_and_without_own(self, ways: Sequence[str] = ()) -> dict[str, tuple[TableFeatures, pd.DataFrame]]:
        """The feature step and its table as they are, and as they would be without `add_features`, if it is used."""
        if (own := self.own_features) is None:
            return {}
        features, before = (
            self.features.without(ways=ways),
            own.inputs.typed(self.cells.loc[self.table.index], self.parser.fresh()),
        )
        changed = {
            name: kind for name, kind in own.inputs.kinds.items() if name in own.made and name in features.schema.kinds
        }
        plain = features.without([name for name in own.made if name not in own.inputs.kinds])
        plain.set_params(schema=replace(plain.schema, kinds=plain.schema.kinds | changed))
        table = with_columns(self.table, {name: before[name] for name in changed})
        return {WITH: (features, self.table), WITHOUT: (plain, table)}

    def entities_beside(self, scored: bool) -> list[pd.Series]:
        """The entities' ids for two tables: of labelled rows, and of the rows to score or of other labelled ones."""
        if self.entity_ids is None:
            return []
        later = self.scored_entity_ids if scored else self.entity_ids
        return [self.entity_ids, self.entity_ids[:0] if later is None else later]

    def clusters(self, positions: np.ndarray) -> np.ndarray | None:
        """The units to resample among some of the used rows: entities and copies, if there are any."""
        return None if self.entities is None else self.entities[positions].clusters()


def _days(table: pd.DataFrame, date: str | None) -> pd.Series | None:
    return None if date is None else table[date].dt.normalize()


def load_labelled(run: Run, example: Callable[[], Example]) -> Labelled:
    """Read and type `data` and `score_data`, or the example."""
    return label_rows(run, read_sources(run, example))


def label_rows(
    run: Run, sources: Sources, set_aside: Mapping[str, str | None] | None = None, filters: Filters | None = None
) -> Labelled:
    """Give each column its type and role, and each row its use.

    `set_aside` maps further parameters to the role of the column that each names; a column with a role is no feature.
    `filters` gives further reasons to drop rows, from the cells and the days, among which stray ones are missing.
    """
    given, parser = run.parameters, sources.data.parser.fresh()
    run.forget_inputs()
    run.dropped.update(sources.data.skipped)
    run.rows_read = len(sources.data.cells) + run.dropped.total()
    columns = Columns.named_by(given, set_aside or {}, sources.data.cells, parser.file)
    cells = _matching_where(run, sources.data.cells, columns.named["where"], parser.file)
    as_read, own = cells, None
    if run.own.source and (own := run.own.features(columns.for_own_code(given, cells, parser), cells, parser)):
        cells, columns = own.transform(cells, parser), replace(columns, made=own.made)
    columns = columns.typed(given, cells, parser)

    table = columns.schema.typed(cells, parser)
    columns, days = columns.with_formats(parser.found), _days(table, columns.schema.date)
    later = _scored_from(given.score_from, days, len(table))
    stray = np.zeros(len(table), dtype=bool) if days is None else is_stray(days.mask(later)).to_numpy()
    dates = None if days is None else days.mask(stray | is_stray(days))
    event = Outcome.learn(cells[columns.target][~later], given.positive_label, given.negative_label)
    everyone = Rows(table, row_ids(cells, columns.id, parser.file), event.read(cells[columns.target]))
    drops = {
        NO_DATE: days is not None and days.isna(),
        STRAY_DATE: stray,
        SCORED: later,
        **(filters(cells, dates) if filters else {}),
        NO_OUTCOME: everyone.known.isna(),
        "outcome not known by `score_from`": _known_too_late(given, days),
        "repeats an earlier row, id and all": _repeats(cells, columns.id),
    }
    masks = [np.broadcast_to(mask, len(cells)) for mask in drops.values()]
    reasons = pd.Series(np.select(masks, list(drops), ""), cells.index)
    run.dropped.update(reasons[reasons != ""].value_counts().to_dict())
    used = everyone[reasons == ""]
    _check_size(run, used, columns.target)

    columns = columns.without_useless(used.table)
    to_score, scored_cells = (everyone[later], cells[later]) if given.score_from else (None, None)
    if sources.to_score is not None:
        to_score, scored_cells = _rows_to_score(run, sources.to_score, columns, event, own), sources.to_score.cells
    entity_ids, entities = _entities(run, columns, cells, scored_cells, used, to_score)
    inputs = Labelled(
        used=used,
        to_score=to_score,
        everyone=everyone,
        cells=as_read,
        reasons=reasons,
        event=event,
        features=columns.features(given),
        roles=columns.roles | dict.fromkeys(columns.date_names, "date"),
        named=columns.named,
        entity_ids=entity_ids,
        scored_entity_ids=None if entity_ids is None else repeats.scored_keys(scored_cells, str(entity_ids.name)),
        entities=entities,
        parser=parser,
        truth=sources.truth,
        own_features=own,
    )
    read = [*sources.data.findings, *parser.findings(), *event.findings(cells[columns.target][~later], parser.file)]
    run.note([*read, *columns.findings(used.table), *_date_findings(inputs, parser.file)], quietly=True)
    if dates is not None:
        run.span = dates.min().date(), dates.max().date()
    run.loaded = event
    run.guard(table=inputs.table, scored=inputs.scored)
    return inputs


def _matching_where(run: Run, cells: pd.DataFrame, names: list[str], file: str) -> pd.DataFrame:
    for name, wanted in zip(names, run.parameters.where.values(), strict=True):
        matching = matches(cells[name], wanted)
        if not matching.any():
            raise UserError(
                f"`where` keeps no row: column {name!r} of {file} never holds {listing(map(repr, wanted))}."
            )
        run.dropped["outside `where`"] += int((~matching).sum())
        cells = cells[matching]
    return cells


def _known_too_late(given: Any, dates: pd.Series | None) -> pd.Series | bool:
    if given.score_from is None or dates is None:
        return False
    return dates + pd.Timedelta(days=given.label_delay_days) >= pd.Timestamp(given.score_from)


def _repeats(cells: pd.DataFrame, id_column: str | None) -> pd.Series | bool:
    if id_column is None:
        return False
    ids = entity_keys(cells[id_column])
    return cells[ids.duplicated(keep=False) & ids.notna()].duplicated().reindex(cells.index, fill_value=False)


def _scored_from(day: Any, dates: pd.Series | None, rows: int) -> np.ndarray:
    if day is None or dates is None:
        return np.zeros(rows, dtype=bool)
    later = (dates >= pd.Timestamp(day)).to_numpy()
    if not later.any() or not (dates < pd.Timestamp(day)).any():
        raise UserError(
            f"`score_from` is {day}, but the dates run from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}. "
            "Choose one in between."
        )
    return later


def _rows_to_score(run: Run, source: Source, columns: Columns, event: Outcome, own: OwnFeatures | None) -> Rows:
    """A column that the file lacks is refused later, and only if the model needs it: a leak is often absent."""
    cells, parser = source.cells, source.parser.fresh(columns.schema.formats)
    cells = cells if own is None else own.transform(cells, parser)
    names = cells.columns.tolist()
    present = columns.schema.only(name for name in columns.schema.kinds if match_column(name, names))
    target = match_column(event.column, names)
    known = event.read(cells[target]) if target else pd.Series(np.nan, cells.index)
    rows = Rows(present.typed(cells, parser), row_ids(cells, columns.id, parser.file), known)
    run.note([*source.findings, *outside_findings(cells, run.parameters.where), *parser.findings()], quietly=True)
    return rows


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
    run: Run,
    columns: Columns,
    cells: pd.DataFrame,
    scored_cells: pd.DataFrame | None,
    used: Rows,
    to_score: Rows | None,
) -> tuple[pd.Series | None, Entities | None]:
    """Every row's id under the declared entity, or one that shows itself; and all that ties the used rows together."""
    outcome, declared = used.known.to_numpy(dtype=int), next(iter(columns.named["entity_column"]), None)
    name = declared or repeats.repeating_column(
        cells.loc[used.table.index], outcome, scored_cells, *columns.entity_candidates(used.table)
    )
    ids, keys = None, []
    if name is not None:
        ids = entity_keys(cells[name])
        keys.append((ids.loc[used.table.index], repeats.scored_keys(scored_cells, name)))
        if name not in (declared, *columns.named["group_column"]):
            run.note([repeats.entity_finding(name, *keys[0])], quietly=True)
    features = [name for name in columns.schema.kinds if name not in (*columns.roles, columns.schema.date)]
    if copies := repeats.copy_keys(used.table[features], outcome, None if to_score is None else to_score.table):
        keys.append(copies)
        run.note([repeats.copy_finding(*copies, outcome)], quietly=True)
    entities = Entities.of(keys) if keys else None
    if entities and (count := entities.owners(0).max() + 1) < repeats.FEWEST_ENTITIES / 2:
        raise UserError(
            f"The rows belong to only {count} entities, by {name!r} and any copies: too few to hold some out. "
            "Name a finer `entity_column`, or give rows to score if the same ones will return."
        )
    return ids, entities


def _date_findings(inputs: Labelled, file: str) -> list[Finding]:
    """Stray dates in either file, and rows to score that are not in the future."""
    name = inputs.features.schema.date
    if name is None or inputs.dates is None:
        return []
    dropped = inputs.everyone.table[name][inputs.reasons == STRAY_DATE].dt.normalize()
    found = stray_findings(dropped.value_counts(), name, file, "Such rows are not learned from, and set no fold.")
    if inputs.scored is None or inputs.scored_dates is None:
        return found
    scored = inputs.scored[name].drop(inputs.scored_dates.index).dt.normalize()
    found += stray_findings(scored.value_counts(), None, "the rows to score", STILL_SCORED)
    if (share := (inputs.scored_dates < inputs.dates.max()).mean()) < 0.1:
        return found
    message = (
        f"{share:.0%} of the rows to score are dated before the last labelled row. The quoted score is for later rows; "
        "rows that the model has learned from, or their neighbours, will look better than that. "
        "Check that the files are not swapped."
    )
    return [*found, Finding("SCORED_NOT_LATER", name, message)]


def ban(inputs: Labelled, leaks: list[str]) -> Labelled:
    """The inputs with nothing made from the leaking columns, or from a time of day that the rows to score lack.

    They are refused if they lack any other column.
    """
    features = inputs.features.without(leaks)
    if inputs.scored is not None:
        fitted = features.without().fit(inputs.table)
        fitted.inputs_.typed(inputs.scored[:1], ValueParser("The file to score"))
        if not all(has_times(inputs.scored[name]) for name in fitted.timed() if inputs.scored[name].notna().any()):
            features = features.without(ways=["hour"])
    return replace(inputs, features=features)
