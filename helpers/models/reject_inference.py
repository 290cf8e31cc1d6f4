"""Reject inference: four guesses at how the applicants who were turned down would have done."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from helpers.evaluation.metrics import auc
from helpers.models.boosters import TreeClassifier

PARCEL_ODDS = 2.0
_LEAST_APPROVAL_CHANCE = 0.05


def reject_models(
    learner: TreeClassifier, frame: pd.DataFrame, known: np.ndarray, approved: np.ndarray, at_random: np.ndarray
) -> dict[str, TreeClassifier]:
    """A model for each method, from applicants' features and outcomes (missing unless booked)."""
    booked, sampled, declined = ~np.isnan(known) & ~at_random, ~np.isnan(known) & at_random, ~approved | at_random

    def fitted(rows: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> TreeClassifier:
        return clone(learner).fit(frame.iloc[rows], outcome, weights / weights.mean())

    rows, others = np.flatnonzero(booked), np.flatnonzero(declined)
    ones = np.ones(len(rows))
    models = {"Booked only": fitted(rows, known[rows], ones)}
    passing = clone(learner).fit(frame, ~declined).predict_proba(frame[booked])[:, 1]
    models["Reweighting"] = fitted(rows, known[rows], 1 / np.maximum(passing, _LEAST_APPROVAL_CHANCE))
    guess = special.expit(models["Booked only"].decision_function(frame[declined]) + np.log(PARCEL_ODDS))
    both = np.concatenate([known[rows], np.ones(len(others)), np.zeros(len(others))])
    models["Parcelling"] = fitted(
        np.concatenate([rows, others, others]), both, np.concatenate([ones, guess, 1 - guess])
    )
    if sampled.any():
        # Each sampled account stands for the declined applicants like it, at the rate at which approvals are taken up.
        stands_for = declined.sum() / sampled.sum() * booked.sum() / (~declined).sum()
        rows = np.flatnonzero(booked | sampled)
        models["Random approvals"] = fitted(rows, known[rows], np.where(sampled[rows], stands_for, 1.0))
    return models


def judge_reject_models(
    models: dict[str, TreeClassifier], frame: pd.DataFrame, approved: np.ndarray, truth: np.ndarray | None
) -> pd.DataFrame:
    """What each method says of the rejected; and, where a simulator knows, how right it is."""
    rows = {}
    for name, model in models.items():
        probability = model.predict_proba(frame)[:, 1]
        rows[name] = {"predicted bad rate of the rejected": probability[~approved].mean()}
        if truth is not None:
            rows[name] |= {
                "their true bad rate": truth[~approved].mean(),
                "ROC-AUC on all applicants": auc(truth, probability),
            }
    return pd.DataFrame.from_dict(rows, orient="index")
