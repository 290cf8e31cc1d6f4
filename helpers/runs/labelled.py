"""A classification study's rows: those to learn from, those to score, and an account of the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from helpers.data.example import Example
from helpers.evaluation.splits import group_numbers, rarer_count
from helpers.findings import Finding, UserError, listing
from helpers.models.features import TableFeatures
from helpers.runs.columns import Columns
from helpers.runs.run import Run
from helpers.runs.scorer import outside_findings, row_ids
from helpers.runs.sources import Source, Sources, read_sources
from helpers.tables.labels import entity_keys, matches
from helpers.tables.layout import ValueParser
from helpers.tables.names import match_column, named_like_code
from helpers.tables.outcomes import Outcome

FEWEST_ROWS, FEWEST_EVENTS, ENOUGH_EVENTS = 100, 24, 200
NO_DATE, SCORED, NO_OUTCOME = "no date", "scored, not learned from", "no outcome"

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
    parser: ValueParser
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


def load_labelled(run: Run, example: Callable[[], Example]) -> Labelled:
    """Read and type `data` and `score_data`, or the example."""
    return label_rows(run, read_sources(run, example))


def label_rows(
    run: Run, sources: Sources, set_aside: Mapping[str, str | None] | None = None, filters: Filters | None = None
) -> Labelled:
    """Give each column its type and role, and each row its use.

    `set_aside` maps further parameters to the role of the column that each names; a column with a role is no feature.
    `filters` gives further reasons to drop rows, from the cells and the dates.
    """
    given, parser = run.parameters, sources.data.fresh_parser()
    run.forget_inputs()
    run.dropped.update(sources.data.skipped)
    run.rows_read = len(sources.data.cells) + run.dropped.total()
    columns = Columns.named_by(given, set_aside or {}, sources.data.cells, parser.file)
    cells = _matching_where(run, sources.data.cells, columns.named["where"], parser.file)
    columns = columns.typed(given, cells, parser)

    table = columns.schema.typed(cells, parser)
    dates = table.get(columns.schema.date)
    later = _scored_from(given.score_from, dates, len(table))
    event = Outcome.learn(cells[columns.target][~later], given.positive_label)
    everyone = Rows(table, row_ids(cells, columns.id, parser.file), event.read(cells[columns.target]))
    drops = {
        NO_DATE: dates is not None and dates.isna(),
        SCORED: later,
        **(filters(cells, dates) if filters else {}),
        NO_OUTCOME: everyone.known.isna(),
        "outcome not known by `score_from`": _known_too_late(given, dates),
        "repeats an earlier row, id and all": _repeats(cells, columns.id),
    }
    masks = [np.broadcast_to(mask, len(cells)) for mask in drops.values()]
    reasons = pd.Series(np.select(masks, list(drops), ""), cells.index)
    run.dropped.update(reasons[reasons != ""].value_counts().to_dict())
    used = everyone[reasons == ""]
    _check_size(run, used, columns.target)

    columns = columns.without_useless(used.table)
    to_score = everyone[later] if given.score_from else None
    if sources.to_score is not None:
        to_score = _rows_to_score(run, sources.to_score, columns, event)
    inputs = Labelled(
        used=used,
        to_score=to_score,
        everyone=everyone,
        cells=cells,
        reasons=reasons,
        event=event,
        features=columns.features(given),
        roles=columns.roles | dict.fromkeys(columns.date_names, "date"),
        named=columns.named,
        entity_ids=_entities(run, cells, columns, used),
        parser=parser,
        truth=sources.truth,
    )
    run.note([*parser.findings(), *columns.findings(used.table), *_order_findings(inputs)], quietly=True)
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


def _rows_to_score(run: Run, source: Source, columns: Columns, event: Outcome) -> Rows:
    """A column that the file lacks is refused later, and only if the model needs it: a leak is often absent."""
    cells, parser = source.cells, source.fresh_parser()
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


def _entities(run: Run, cells: pd.DataFrame, columns: Columns, used: Rows) -> pd.Series | None:
    """The declared entity, or else an id or a person's identifier that repeats."""
    if declared := columns.named["entity_column"]:
        return entity_keys(cells[declared[0]])
    people = [name for name, why in columns.useless.items() if why == "identifies people" and named_like_code(name)]
    for name in [*people, *columns.named["id_column"]]:
        keys = entity_keys(cells[name])
        if repeated := int(keys.loc[used.table.index].dropna().duplicated().sum()):
            message = (
                f"{name} repeats in {repeated:,} rows. Rows that share it are kept on one side of random splits. "
                "Set `entity_column` to choose another column."
            )
            run.note([Finding("REPEATED_IDS", name, message)], quietly=True)
            return keys
    return None


def _order_findings(inputs: Labelled) -> list[Finding]:
    if inputs.dates is None or inputs.scored_dates is None:
        return []
    if (share := (inputs.scored_dates < inputs.dates.max()).mean()) < 0.1:
        return []
    message = (
        f"{share:.0%} of the rows to score are dated before the last labelled row. The quoted score is for later rows; "
        "rows that the model has learned from, or their neighbours, will look better than that. "
        "Check that the files are not swapped."
    )
    return [Finding("SCORED_NOT_LATER", inputs.features.schema.date, message)]


def ban(inputs: Labelled, leaks: list[str]) -> Labelled:
    """The inputs with nothing made from the leaking columns, once the rows to score are known to have all the rest."""
    features = inputs.features.without(leaks)
    if inputs.scored is not None:
        features.without().fit(inputs.table).inputs_.typed(inputs.scored[:1], ValueParser("The file to score"))
    return replace(inputs, features=features)
