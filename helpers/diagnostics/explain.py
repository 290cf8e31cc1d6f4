"""SHAP values of a fitted pipeline, and the reasons that they give for a row's score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.models.base import BASE, categorical_columns, contributions
from helpers.models.features import TIME_INDEX, TableFeatures
from helpers.tables.privacy import Rounding, short


@dataclass(frozen=True)
class Explanation:
    """Rows' features, each feature's contribution, and the base value that they add to."""

    frame: pd.DataFrame
    values: pd.DataFrame
    base: pd.Series
    days: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: object, frame: pd.DataFrame, features: TableFeatures | None = None) -> "Explanation":
        days = tuple(features.named(*TIME_INDEX)) if features else ()
        values = contributions(model, frame)
        return cls(frame, values.reindex(columns=frame.columns, fill_value=0.0), values[BASE], days)

    def importance(self) -> pd.Series:
        return self.values.abs().mean().sort_values(ascending=False, kind="stable")

    def margins(self) -> np.ndarray:
        return (self.values.sum(axis="columns") + self.base).to_numpy()

    def by_level(self, name: str, most: int = 12) -> pd.Series:
        """The mean contribution of a category's commonest levels."""
        groups = self.values[name].groupby(self.frame[name], observed=True)
        return groups.mean()[groups.size().nlargest(most).loc[lambda rows: rows >= 3].index].sort_values(
            ascending=False
        )

    def panels(self) -> dict[str, pd.Series]:
        """Each feature's mean absolute contribution, and the mean one of the top category's levels."""
        importance = self.importance()
        top = [name for name in importance.index if name in categorical_columns(self.frame)][:1]
        return {"Mean size of the push": importance} | {f"Mean push by {name}": self.by_level(name) for name in top}

    def label(self, name: str, value: object) -> str:
        if isinstance(value, str) or pd.isna(value):
            return f"{name} = {value if isinstance(value, str) else '(missing)'}"
        number = float(value)  # type: ignore[arg-type]
        return f"{name} = {np.datetime64(int(number), 'D') if name in self.days else short(number)}"

    def shareable_label(self, name: str, position: int) -> str:
        """A row's value as far as others share it: a date by its month, and a number rounded."""
        value = self.frame[name].iloc[position]
        if isinstance(value, str) or pd.isna(value):
            return self.label(name, value)
        return (
            self.label(name, value)[:-3] if name in self.days else f"{name} = {Rounding(self.frame[name]).text(value)}"
        )

    def row(self, position: int, most: int = 9) -> pd.Series:
        """One row's largest contributions, labelled with its rounded values, and the rest as one."""
        values = self.values.iloc[position]
        top = values[values.abs().nlargest(most).index]
        steps = top.rename(lambda name: self.shareable_label(name, position))
        if len(values) > most:
            steps[f"{len(values) - most} other features"] = values.sum() - top.sum()
        return steps

    def reasons(self, most: int = 3) -> pd.DataFrame:
        """Each row's strongest contributions as text, with the way they push."""
        values, cells = self.values.to_numpy(), self.frame.to_numpy(dtype=object)
        strongest = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :most]
        names = list(self.frame.columns)
        texts = [
            [
                f"{self.label(names[at], cells[row, at])} ({'raises' if values[row, at] > 0 else 'lowers'})"
                if values[row, at]
                else ""
                for at in top
            ]
            for row, top in enumerate(strongest)
        ]
        return (
            pd.DataFrame(texts, self.frame.index)
            .reindex(columns=range(most), fill_value="")
            .rename(columns=lambda n: f"reason_{n + 1}")
        )


def explain(model: Pipeline, table: pd.DataFrame, most: int | None = None, seed: int = 0) -> Explanation:
    """Explain a pipeline's scores for a table, or for a sample of its rows."""
    features: TableFeatures = model[0]
    frame = features.transform(table)
    frame = frame if most is None or most >= len(frame) else frame.sample(most, random_state=seed)
    return Explanation.of(model[-1], frame, features)
