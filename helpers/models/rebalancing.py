"""The protocol's arms: one learner, with different training signals."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from helpers.cache import remembered
from helpers.models.base import MarginClassifier, categorical_columns, summed
from helpers.models.boosters import TreeClassifier
from helpers.tables.cells import with_columns

PLENTY_OF_EVENTS = 2_000
PATIENCE = 50
SETTINGS: list[dict[str, Any]] = [
    {"leaves": 6, "min_leaf": 60},
    {"leaves": 20, "min_leaf": 40},
    {"leaves": 3, "min_leaf": 30, "rate": 0.1},
    {"leaves": 12, "min_leaf": 150, "l2": 30},
    {"leaves": 48, "min_leaf": 20},
    {"leaves": 12, "min_leaf": 10, "column_share": 0.3},
]


def choose_sampler(frame: pd.DataFrame, outcome: np.ndarray, wanted: str = "auto") -> tuple[str, str]:
    """A sampler's name in imbalanced-learn, and the reason for it."""
    events, categories = int(outcome.sum()), len(categorical_columns(frame))
    if wanted == "undersample":
        return "RandomUnderSampler", "declared"
    if events < 2:
        return "RandomUnderSampler", "SMOTE needs two events to draw a line between"
    if wanted == "auto" and events >= PLENTY_OF_EVENTS:
        return "RandomUnderSampler", f"with {events:,} events there is no need to invent any"
    lead = "declared" if wanted == "smote" else f"{events:,} events are too few to match by dropping other rows"
    if not categories:
        return "SMOTE", f"{lead}; all features are numbers"
    return (
        ("SMOTEN", f"{lead}; all features are categories")
        if categories == frame.shape[1]
        else ("SMOTENC", f"{lead}; features mix numbers and categories")
    )


def resample(
    name: str, frame: pd.DataFrame, outcome: np.ndarray, ratio: float, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Training rows with `ratio` events to each other row. Real rows are left as they are, gaps included."""
    from imblearn import over_sampling, under_sampling

    if name == "RandomUnderSampler":
        sampler = under_sampling.RandomUnderSampler(sampling_strategy=ratio, random_state=seed)
        rows = np.sort(sampler.fit_resample(np.arange(len(frame))[:, None], outcome)[0][:, 0])
        return frame.iloc[rows], outcome[rows]
    labels, events = categorical_columns(frame), frame[outcome == 1]
    numbers = frame.drop(columns=labels).astype(float)
    centre, spread = numbers.median().fillna(0), numbers.std().replace(0, 1).fillna(1)
    codes = {label: frame[label].cat.codes for label in labels}
    space = with_columns(((numbers - centre) / spread).fillna(0), codes)[frame.columns]
    options = {"categorical_features": [frame.columns.get_loc(label) for label in labels]} if name == "SMOTENC" else {}
    sampler = getattr(over_sampling, name)(
        sampling_strategy=ratio, k_neighbors=min(5, len(events) - 1), random_state=seed, **options
    )
    drawn = pd.DataFrame(
        sampler.fit_resample(space.to_numpy(dtype=float), outcome)[0][len(frame) :], columns=frame.columns
    )
    # Invented rows borrow the gaps of real events. Without any, "nothing is missing" would come to mean "event".
    gaps = (
        events[numbers.columns]
        .isna()
        .to_numpy(dtype=bool)[np.random.default_rng(seed).integers(len(events), size=len(drawn))]
    )
    between = drawn[numbers.columns] * spread + centre
    real = pd.DataFrame(
        {name: _nearest(between[name], numbers[name]) for name in numbers}, drawn.index, numbers.columns
    )
    invented = with_columns(
        real.mask(gaps).astype(np.float32),
        {label: pd.Categorical.from_codes(drawn[label].astype(int), dtype=frame[label].dtype) for label in labels},
    )
    rows = pd.concat([frame, invented[frame.columns]], ignore_index=True)
    return rows, np.concatenate([outcome, np.ones(len(drawn), dtype=int)])


def _nearest(drawn: pd.Series, real: pd.Series) -> np.ndarray:
    """The nearest values that real rows have. Otherwise 2.4 enquiries would come to mean "event"."""
    values = np.unique(real.dropna()) if real.notna().any() else np.array([np.nan])
    return values[np.searchsorted((values[1:] + values[:-1]) / 2, drawn)]


class Arm(MarginClassifier):
    """The learner under one `signal` ("none", "weights", "sampler" or "focal"), fitted once per seed and averaged.

    `ratio` is events to other rows after weighting or sampling. `boost_` is how many times an event's odds were raised.
    """

    def __init__(
        self,
        learner: TreeClassifier,
        signal: str = "none",
        ratio: float = 1.0,
        sampler: str = "auto",
        gamma: float = 2.0,
        seeds: Sequence[int] = (0,),
    ) -> None:
        self.learner = learner
        self.signal = signal
        self.ratio = ratio
        self.sampler = sampler
        self.gamma = gamma
        self.seeds = seeds

    def fit(self, X: pd.DataFrame, y: Any, validation: tuple[pd.DataFrame, np.ndarray] | None = None) -> Self:
        """Validation rows only say when to stop: they are never weighted, sampled or learned from."""
        y = np.asarray(y)
        events, others = int(y.sum()), int(len(y) - y.sum())
        rebalances = self.signal in ("weights", "sampler") and self.ratio * others >= events + 1
        self.boost_ = self.ratio * others / events if rebalances else 1.0
        name, why = choose_sampler(X, y, self.sampler)
        self.members_ = []
        for seed in self.seeds:
            frame, outcome = (
                resample(name, X, y, self.ratio, seed) if rebalances and self.signal == "sampler" else (X, y)
            )
            weights = np.where(y == 1, self.boost_, 1.0) if rebalances and self.signal == "weights" else None
            learner = clone(self.learner).set_params(
                seed=seed, focal_gamma=self.gamma if self.signal == "focal" else None
            )
            self.members_.append(learner.fit(frame, outcome, weights, stop=validation and (*validation, PATIENCE)))
        methods = {
            "none": "rows as they are",
            "weights": f"an event weighs ratio × others / events = {self.boost_:.1f}",
            "sampler": f"{name}: {why}",
            "focal": f"a row's loss is scaled by (1 - p)^{self.gamma:g}, p being the chance given to its outcome",
        }
        skipped = self.signal in ("weights", "sampler") and not rebalances
        self.record_ = {
            "method": "skipped: events are not rarer than the ratio" if skipped else methods[self.signal],
            "events per other row": self.boost_ * events / others,
            "rows fitted": len(outcome),
            "real events": events,
            "effective events": float(outcome.sum() if weights is None else weights @ y),
            "trees": round(np.mean([member.native_.current_iteration() for member in self.members_])),
        }
        return self

    def seed_margins(self, X: pd.DataFrame) -> np.ndarray:
        return np.array([member.decision_function(X) for member in self.members_])

    def decision_function(self, X: pd.DataFrame) -> np.ndarray:
        return self.seed_margins(X).mean(axis=0)

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        parts = [member.contributions(X) for member in self.members_]
        return summed(pd.concat(parts, axis="columns")) / len(parts)


@remembered
def fit_arm(arm: Arm, train: tuple[pd.DataFrame, np.ndarray], validation: tuple[pd.DataFrame, np.ndarray]) -> Arm:
    return clone(arm).fit(*train, validation)
