"""What a study knows about its input columns, so that any later file is read the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from helpers.findings import UserError, listing
from helpers.tables.names import match_column, names_a_person, words
from helpers.tables.parsing import Formats, Kind, ValueParser

COUNT_PREFIX = "count of rows: "


@dataclass(frozen=True)
class Schema:
    """Each input column's type, and the row's date: one of them, or assembled from year, month and day."""

    kinds: dict[str, Kind]
    date: str | None = None
    date_parts: list[str] = field(default_factory=list)
    formats: Formats = field(default_factory=Formats)

    def typed(self, cells: pd.DataFrame, parser: ValueParser | None = None) -> pd.DataFrame:
        """A raw table as a typed one. Counts that a first pass has attached come along."""
        parser = parser or ValueParser(trained=self.formats)
        assemble = bool(self.date_parts) and self.date not in cells
        plain = {name: kind for name, kind in self.kinds.items() if not (assemble and name == self.date)}
        counts = [name for name in cells if str(name).startswith(COUNT_PREFIX)]
        found = aligned(cells, [*plain, *(self.date_parts if assemble else [])], parser.file)
        extra = {name: cells[name] for name in counts}
        if assemble:
            extra[self.date] = parser.row_dates(found, self.date_parts)
        return pd.concat([parser.typed(found, plain), pd.DataFrame(extra, cells.index)], axis="columns")

    def only(self, names: Iterable[str]) -> "Schema":
        wanted = {*names, self.date}
        return replace(self, kinds={name: kind for name, kind in self.kinds.items() if name in wanted})

    def of_kind(self, kind: Kind) -> list[str]:
        return [name for name, its_kind in self.kinds.items() if its_kind == kind]


def aligned(cells: pd.DataFrame, needed: Iterable[str], file: str) -> pd.DataFrame:
    """The columns that training had, under training's spelling of their names."""
    needed = list(needed)
    present = set(cells.columns.tolist())
    if present.issuperset(needed):
        return cells[list(dict.fromkeys(needed))]
    found = {name: name if name in present else match_column(name, present) for name in needed}
    if absent := [name for name in needed if found[name] is None]:
        raise UserError(
            f"{file} lacks {listing(map(repr, absent))}, which the model needs. "
            "Add what is missing, or train again with it under `exclude`."
        )
    return pd.DataFrame({name: cells[column] for name, column in found.items() if column is not None})


def assembled_name(parts: list[str], taken: Iterable[str]) -> str:
    """The name of a date that comes in three columns.

    >>> assembled_name(["arrival_year", "arrival_month", "arrival_day"], []), assembled_name(["y", "m", "d"], [])
    ('arrival', 'date')
    """
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*parts, strict=False))
    name = "".join(letters[0] for letters in shared).rstrip(" _-.")
    name = name if len(name) > 2 else "date"
    return f"{name} (assembled)" if name in set(taken) else name


def why_not_a_feature(column: pd.Series) -> str | None:
    """The reason, if a typed column is empty, constant, an identifier, row order or free text."""
    name, present = str(column.name), column.dropna()
    is_label = isinstance(column.dtype, pd.CategoricalDtype)
    present = present[present != ""] if is_label else present
    distinct = present.nunique()
    if distinct == 0:
        return "empty"
    if distinct == 1 and len(present) == len(column):
        return "the same in every row"
    if names_a_person(name) and (distinct > 20 or distinct > len(present) / 2):
        return "identifies people"
    if is_label:
        texts = present.iloc[:: max(1, len(present) // 1_000)].astype("str")
        if texts.str.fullmatch(r"\s*\S+@\S+\.\w+\s*").mean() > 0.5:
            return "identifies people"
        wordy = texts.str.count(r"\S+").mean() >= 5 or texts.str.len().mean() >= 60
        if wordy and distinct > max(20, len(present) / 50):
            return "free text"
        return "an identifier or free text" if distinct > max(20, len(column) / 2) else None
    if pd.api.types.is_float_dtype(column) and distinct == len(present) > 20 and (present % 1 == 0).all():
        ordered = present.is_monotonic_increasing or present.is_monotonic_decreasing
        counter = np.ptp(present.to_numpy()) < 2 * distinct or words(name)[-1:] in (["no"], ["number"], ["index"])
        return "row order or an identifier" if ordered or counter else None
    return None
