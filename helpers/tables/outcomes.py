"""The target column as ones, zeros and unknowns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.findings import Finding, UserError, listing
from helpers.tables.labels import Vocabulary, cleaned, matches, yes_or_no
from helpers.tables.privacy import common_labels


@dataclass(frozen=True)
class Outcome:
    """The target column, and its labels for the event and for no event. A row with neither has no outcome yet.

    Where `negative` is unset, as in a model of format 1, every other label is no event.
    """

    column: str
    positive: list[str]
    negative: list[str] | None = None

    @classmethod
    def learn(cls, values: pd.Series, positive: list[str] | None, negative: list[str] | None = None) -> "Outcome":
        """Check that the labels are sorted, or leave no choice: yes and no, or one beside the event."""
        name, known = str(values.name), Vocabulary.learn(values)
        levels = pd.Series(known.counts, known.levels, dtype=int)
        levels = levels[~matches(levels.index.to_series(), ["na"]) | matches(levels.index.to_series(), negative or [])]
        labels = levels.index.to_series()
        if labels.empty:
            raise UserError(f"The target {name!r} is empty.")
        if positive is None and not yes_or_no(labels):
            raise UserError(
                f"The target {name!r} holds {_counted(levels)}. Set `positive_label` to the value that is the event."
            )
        for parameter, wanted in (("positive_label", positive), ("negative_label", negative)):
            if absent := [label for label in wanted or [] if not matches(labels, [label]).any()]:
                raise UserError(
                    f"`{parameter}` {absent[0]!r} never occurs in {name!r}, which holds {_counted(levels)}."
                )
        event = matches(labels, positive or ["1"])
        if both := labels[event & matches(labels, negative or [])].tolist():
            raise UserError(f"{both[0]!r} cannot be both the event and under `negative_label`.")
        others = levels[~event]
        if yes_or_no(labels) and len(others) > 1:  # None beside yes and no is a blank.
            others = others[~matches(others.index.to_series(), ["none", "nil"])]
        if negative is None and len(others) > 1:
            raise UserError(
                f"Beside the event, the target {name!r} holds {_counted(others)}. Set `negative_label` to those that "
                "mean no event, and add any other spelling of the event to `positive_label`. Rows with neither, such "
                "as open cases, have no outcome yet and are not learned from."
            )
        return cls(name, positive or labels[event].tolist(), negative or others.index.tolist())

    def read(self, values: pd.Series) -> pd.Series:
        """1 for the event, 0 for no event, and missing where the outcome is not known."""
        labels = cleaned(values)
        event = matches(labels, self.positive)
        known = labels.notna().to_numpy() & ~matches(labels, ["na"])
        known = known if self.negative is None else matches(labels, self.negative)
        return pd.Series(np.where(known | event, event, np.nan), values.index, name=self.column)

    def findings(self, values: pd.Series, file: str) -> list[Finding]:
        """A finding if rows have a label that is neither outcome."""
        labels = cleaned(values[self.read(values).isna()])
        sizes = labels[~matches(labels, ["na", "none", "nil"])].value_counts().loc[lambda rows: rows > 0]
        message = (
            f"In {file}, {sizes.sum():,} rows have a {self.column} that is neither outcome{common_labels(sizes)}, so "
            "they count as having none yet. If one of these labels is final, add it to `positive_label` or "
            "`negative_label`."
        )
        return [Finding("OPEN_OUTCOMES", self.column, message)] if len(sizes) else []


def _counted(levels: pd.Series) -> str:
    if len(levels) > 20:
        return f"{len(levels):,} different values"
    return listing((f"{label!r} ({rows:,} rows)" for label, rows in levels.items()), most=20)
