"""A finished classification model with all that is needed to score a raw file, in batches of bounded size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.diagnostics.drift import Comparison, Profile
from helpers.diagnostics.explain import Explanation
from helpers.evaluation.intervals import Interval
from helpers.evaluation.metrics import auc
from helpers.findings import Finding, UserError
from helpers.models.derived import group_sizes
from helpers.models.features import TableFeatures
from helpers.models.parallel import each_piece
from helpers.tables.cells import with_columns
from helpers.tables.dates import has_times
from helpers.tables.labels import matches
from helpers.tables.layout import Table, open_table
from helpers.tables.names import match_column
from helpers.tables.outcomes import Outcome
from helpers.tables.parsing import Formats, ValueParser
from helpers.tables.schema import aligned
from helpers.tables.strays import stray_days, stray_findings

STILL_SCORED = "Such rows are scored as they are dated."


def row_ids(cells: pd.DataFrame, id_column: str | None, file: str) -> pd.Series:
    """The ids as typed, or else the rows' numbers in the file, counted from 1."""
    if id_column is None:
        return pd.Series(cells.index + 1, cells.index, name="row")
    ids = aligned(cells, [id_column], file)[id_column]
    if ids.dtype == object:
        return ids.astype("str")
    return (
        ids.astype("Int64")
        if ids.dtype.kind == "f" and (ids.dropna() % 1 == 0).all() and ids.abs().max() < 2**63
        else ids
    )


def outside_findings(cells: pd.DataFrame, where: dict[str, list[str]]) -> list[Finding]:
    """A finding for each `where` column in which rows to be scored do not match."""
    found = {name: match_column(name, cells.columns) for name in where}
    advice = "The model learned from matching rows only, so the quoted score does not cover the others."
    return [
        Finding("OUTSIDE_WHERE", name, f"Some scored rows do not match `where` on {name}. {advice}")
        for name, column in found.items()
        if column and not matches(cells[column], where[name]).all()
    ]


def times_seen(typed: pd.DataFrame, names: list[str]) -> dict[str, bool]:
    """Whether each column shows a time of day. A single moment may really be midnight, and says nothing."""
    return {name: seen for name in names if (seen := has_times(typed[name])) or typed[name].nunique() > 1}


def check_times(timed: dict[str, bool], file: str) -> None:
    """Refuse a file without the time of day, given whether each column that needs one was seen to have it."""
    for name in [name for name, seen in timed.items() if not seen]:
        raise UserError(
            f"In {file}, column {name!r} has no time of day, which the model uses: every row would count as midnight. "
            "Export it with the time, or train again on days alone."
        )


@dataclass
class Scorer:
    """What a classification run saves. A row is flagged if its probability is at least `cutoff`, where there is one."""

    pipeline: Pipeline
    outcome: Outcome
    profile: Profile
    expected: list[float]
    id_column: str | None = None
    score_column: str = "probability"
    cutoff: float | None = None
    where: dict[str, list[str]] = field(default_factory=dict)
    reading: dict[str, str | None] = field(default_factory=dict)

    @property
    def features(self) -> TableFeatures:
        return self.pipeline[-2]

    def with_own(self, cells: pd.DataFrame, parser: ValueParser) -> pd.DataFrame:
        """The cells with the analyst's own columns, if the model has any."""
        return self.pipeline[0].transform(cells, parser) if len(self.pipeline) > 2 else cells

    def predict_table(self, rows: pd.DataFrame | Path | str, reasons: bool = False, **reading: Any) -> pd.DataFrame:
        """What `studies score` writes. `reading` takes `sheet`, `date_format`, `decimal` and `encoding`."""
        table = open_table(rows, **self.reading | {"encoding": None} | reading, trained=self.formats)
        return pd.concat(self.score_file(table, [], reasons))

    @property
    def formats(self) -> Formats:
        return self.features.schema.formats

    @property
    def origin(self) -> Outcome:
        return self.outcome

    def columns(self) -> list[str]:
        return [self.id_column or "row", self.score_column, *(["decision"] if self.cutoff is not None else [])]

    def scores(self, ids: pd.Series, probability: np.ndarray) -> pd.DataFrame:
        if len(probability) != len(ids) or not ((probability >= 0) & (probability <= 1)).all():
            raise ValueError("The model did not give every row a probability.")
        scores = pd.DataFrame({ids.name: ids, self.score_column: probability})
        return (
            scores
            if self.cutoff is None
            else scores.assign(decision=np.where(probability >= self.cutoff, "flag", "pass"))
        )

    def score_batch(self, ids: pd.Series, frame: pd.DataFrame, reasons: bool) -> pd.DataFrame:
        """The scores of rows that have been through the feature step."""
        features, model = self.features, self.pipeline[-1]
        scores = self.scores(ids, model.predict_proba(frame)[:, 1])
        return scores.join(Explanation.of(model, frame, features).reasons()) if reasons else scores

    def score_file(self, table: Table, notes: list[str], reasons: bool = False) -> Iterator[pd.DataFrame]:
        """Batches of scores. Once they are exhausted, `notes` holds the findings and the delivered score."""

        def scored(cells: pd.DataFrame, ids: pd.Series, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
            return cells, self.score_batch(ids, frame, reasons)

        comparison = Comparison(self.features, self.profile)
        judged, outside = [np.empty((0, 2))], set()
        for cells, scores in each_piece(scored, self._featured(table, comparison, notes)):
            outside |= set(outside_findings(cells, self.where))
            if target := match_column(self.outcome.column, cells.columns):
                judged.append(np.column_stack([self.outcome.read(cells[target]), scores[self.score_column]]))
            yield scores
        notes += map(str, [*comparison.findings(), *table.parser.findings(), *table.findings(), *outside])
        notes.append(self._against_quote(np.concatenate(judged)))

    def _featured(
        self, table: Table, comparison: Comparison, notes: list[str]
    ) -> Iterator[tuple[pd.DataFrame, pd.Series, pd.DataFrame]]:
        """Each batch's cells, ids and features, counted for drift and for stray dates on the way."""
        features, counts = self.features, self._counts(table)
        date, days, timed = features.schema.date, Counter[pd.Timestamp](), dict[str, bool]()
        for cells in table.batches():
            typed = features.inputs_.typed(self.with_own(cells, table.parser), table.parser)
            frame = features.transform(
                with_columns(typed, {name: sizes[cells.index] for name, sizes in counts.items()})
            )
            comparison.add(typed, frame)
            days.update(typed[date].dt.normalize().value_counts().to_dict() if date else {})
            timed |= times_seen(typed, [name for name in features.timed() if not timed.get(name)])
            yield cells, row_ids(cells, self.id_column, table.path.name), frame
        check_times(timed, table.path.name)
        notes += map(str, stray_findings(stray_days(pd.Series(days)), date, table.path.name, STILL_SCORED))

    def _counts(self, table: Table) -> dict[str, np.ndarray]:
        """A first pass over the file, if the user declared a `count`."""
        features = self.features
        if not features.counts():
            return {}
        batches = (self.with_own(cells, table.parser) for cells in table.batches())
        keys = [features.count_keys(features.count_inputs().typed(cells, table.parser)) for cells in batches]
        table.parser.unreadable.clear()
        return {name: group_sizes(np.concatenate([batch[name] for batch in keys])) for name in keys[0]}

    def _against_quote(self, judged: np.ndarray) -> str:
        quoted, known = Interval(*self.expected), judged[~np.isnan(judged[:, 0])]
        if len(np.unique(known[:, 0])) < 2:
            return f"Quoted ROC-AUC: {quoted:.3f}."
        delivered = auc(*known.T)
        place = f"{quoted.place(delivered)} the quoted {quoted:.3f}"
        return f"Delivered ROC-AUC: {delivered:.3f} on {len(known):,} rows with outcomes, {place}."
