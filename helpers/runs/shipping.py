"""The last step of every classification study: refit on all rows, score, and set the result beside the quote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.diagnostics.drift import Profile
from helpers.evaluation.intervals import Interval
from helpers.evaluation.metrics import auc, brier
from helpers.findings import Finding
from helpers.models.validation import fit, pipeline
from helpers.runs.labelled import Labelled
from helpers.runs.run import Run, Tile
from helpers.runs.scorer import Scorer


@dataclass(frozen=True)
class Shipped:
    """The fitted pipeline, and its probabilities for the rows to score if there are any."""

    inputs: Labelled
    model: Pipeline
    probability: np.ndarray | None

    @classmethod
    def of(cls, inputs: Labelled, model: Pipeline) -> "Shipped":
        return cls(inputs, model, None if inputs.scored is None else model.predict_proba(inputs.scored)[:, 1])

    @classmethod
    def refit(cls, inputs: Labelled, model: Any, skip: Sequence[str] = ()) -> "Shipped":
        return cls.of(inputs, fit(pipeline(inputs.features.without(ways=skip), model), inputs.table, inputs.outcome))

    def scorer(self, run: Run, expected: Interval, cutoff: float | None = None) -> Scorer:
        features, given = self.model[0], run.parameters
        profile = Profile.learn(features, features.transform(self.inputs.table))
        id_column = next(iter(self.inputs.named["id_column"]), None)
        own = self.inputs.own_features
        first = [("own", own)] if own and set(own.made) & set(features.needs_) else []
        return Scorer(
            Pipeline([*first, *self.model.steps]),
            self.inputs.event,
            profile,
            list(expected),
            id_column,
            given.score_column,
            cutoff,
            given.where,
            run.reading,
        )

    def scores(self, scorer: Scorer, held_out: np.ndarray, held_probability: np.ndarray) -> pd.DataFrame:
        """The rows to score or, without any, the held-out rows with their out-of-sample probabilities."""
        if self.inputs.to_score is None or self.probability is None:
            return scorer.scores(self.inputs.used.ids.iloc[held_out], held_probability).sort_index()
        return scorer.scores(self.inputs.to_score.ids, self.probability)

    def delivered(self) -> dict[str, float] | None:
        """The score on the scored rows, where their outcomes are in the file or known to the simulator."""
        if self.inputs.to_score is None or self.probability is None:
            return None
        known = self.inputs.to_score.known
        if self.inputs.truth is not None and self.inputs.truth.index.equals(known.index) and known.isna().all():
            known = self.inputs.truth["outcome"]
        judged = known.notna().to_numpy()
        if known.nunique() < 2:
            return None
        outcome, probability = known.to_numpy()[judged], self.probability[judged]
        return {"roc_auc": auc(outcome, probability), "brier": brier(outcome, probability), "rows": int(judged.sum())}

    def quote_tiles(self, expected: Interval) -> list[Tile]:
        tiles = [
            Tile("ROC-AUC to expect", f"{expected.value:.3f}", f"90% range {expected.low:.3f} to {expected.high:.3f}")
        ]
        if delivered := self.delivered():
            note = f"{expected.place(delivered['roc_auc'])} the range; seen only after the quote"
            tiles.append(Tile("ROC-AUC delivered", f"{delivered['roc_auc']:.3f}", note))
        return tiles


def chance_findings(expected: Interval) -> list[Finding]:
    message = (
        "The quoted range reaches 0.5, a coin toss. "
        "Do not act on these scores; add rows, or columns that bear on the outcome."
    )
    return [Finding("NO_BETTER_THAN_BASELINE", None, message)] if expected.low <= 0.5 else []


def count_caveat(model: Pipeline) -> str:
    names = ", ".join(step.name for step in model[0].counts())
    return names and f"The declared counts ({names}) look at the other rows of a file, so score whole groups together."
