"""The target column as ones, zeros and unknowns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.findings import UserError, listing
from helpers.tables.labels import Vocabulary, cleaned, matches, truth_key


@dataclass(frozen=True)
class Outcome:
    """The target column, and the labels in it that count as the event: none are listed if it spells yes and no."""

    column: str
    positive: list[str]

    @classmethod
    def learn(cls, values: pd.Series, positive: list[str] | None) -> "Outcome":
        """Check that the event is named, or that the column spells yes and no."""
        name, levels = str(values.name), Vocabulary.learn(values).levels
        shown = listing(map(repr, levels)) if len(levels) <= 20 else f"{len(levels):,} different values"
        keys = {truth_key(level) for level in levels} - {"na", "none"}
        if not keys:
            raise UserError(f"The target {name!r} is empty.")
        if positive is None and not keys <= {"0", "1"}:
            raise UserError(f"The target {name!r} holds {shown}. Set `positive_label` to the value that is the event.")
        for label in positive or []:
            if not matches(values, [label]).any():
                raise UserError(f"`positive_label` {label!r} never occurs in {name!r}, which holds {shown}.")
        return cls(name, positive or [])

    def read(self, values: pd.Series) -> pd.Series:
        """1 for the event, 0 for any other label, and missing where the outcome is not known."""
        labels = cleaned(values)
        event = matches(labels, self.positive or ["1"])
        unknown = labels.isna().to_numpy() | matches(labels, ["na"]) if self.positive else ~matches(labels, ["0"])
        return pd.Series(np.where(unknown & ~event, np.nan, event), values.index, name=self.column)
