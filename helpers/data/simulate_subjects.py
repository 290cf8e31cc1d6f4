"""Simulated measurements of subjects, two of whom appear only in the rows to score.

The features are noisy views of a few hidden factors, shifted for each subject. The outcome follows those factors, the
state, the phase and, most of all, the subject. One new subject lies far from all others.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special

from helpers.data.example import Example

KNOWN_SUBJECTS, FAR_SUBJECT = 11, "S13"
POSITIVE_SHARE, UNSEEN_SHARE = 0.845, 0.543
_FACTORS = 12


def simulate_subjects(rows: int = 4_584, scored_rows: int = 1_732, features: int = 669, seed: int = 0) -> Example:
    rng = np.random.default_rng(seed)
    total, unseen = rows + scored_rows, round(UNSEEN_SHARE * scored_rows)
    subject = np.concatenate(
        [rng.integers(KNOWN_SUBJECTS, size=total - unseen), KNOWN_SUBJECTS + rng.integers(2, size=unseen)]
    )
    rng.shuffle(subject[rows:])
    state, phase = rng.integers(4, size=total), rng.integers(3, size=total)
    factors = rng.normal(size=(total, _FACTORS))
    loadings = rng.normal(size=(_FACTORS, features)) * (rng.random((_FACTORS, features)) < 0.08)
    shifts = rng.normal(0, 0.35, (KNOWN_SUBJECTS + 2, features))
    shifts[-1] *= 3.5
    values = factors @ loadings + shifts[subject] + rng.normal(0, 1.5, (total, features))
    signal = (
        factors[:, :4] @ [0.9, -0.7, 0.5, 0.4] + 0.5 * factors[:, 4] * factors[:, 5] + 0.25 * state - 0.3 * (phase == 2)
    )
    signal = signal + rng.normal(0, 1.5, KNOWN_SUBJECTS + 2)[subject]
    # The level is set after the draws are fixed, so that training has the stated share of events.
    draws = special.logit(rng.random(total))
    level = optimize.bisect(lambda shift: np.mean(draws[:rows] < signal[:rows] + shift) - POSITIVE_SHARE, -20, 20)
    keys = {
        "id": np.arange(1, total + 1),
        "subject": [f"S{number + 1:02}" for number in subject],
        "state": np.array(["rest", "walk", "task", "recovery"])[state],
        "phase": np.array(["early", "middle", "late"])[phase],
        "outcome": (draws < signal + level).astype(int),
    }
    table = pd.DataFrame(keys).join(
        pd.DataFrame(values.round(3), columns=[f"x{number + 1}" for number in range(features)])
    )
    return Example(
        source="Data: simulated measurements of subjects, the built-in example. No row is real.",
        parameters={"target": "outcome", "id_column": "id"},
        table=table[:rows],
        to_score=table[rows:].drop(columns="outcome").reset_index(drop=True),
        truth=pd.DataFrame({"outcome": keys["outcome"][rows:], "probability": special.expit(signal + level)[rows:]}),
    )
