"""Runs one peer, in the peers' own environment: python peers.py PEER FOLDER TARGET HOLDOUT."""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd


def autogluon(train: pd.DataFrame, test: pd.DataFrame, target: str, holdout: int) -> tuple[list[float], float]:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(target, eval_metric="roc_auc", path=folder, verbosity=0)
        parts = (train[:-holdout], train[-holdout:]) if holdout else (train, None)
        predictor.fit(*parts, presets="medium", excluded_model_types=["NN_TORCH", "FASTAI"])
        quoted = float(predictor.leaderboard()["score_val"].max())
        if holdout:
            predictor.refit_full("best")
        return predictor.predict_proba(test)[1].tolist(), quoted


def flaml(train: pd.DataFrame, test: pd.DataFrame, target: str, holdout: int) -> tuple[list[float], float]:
    from flaml import AutoML

    search = AutoML()
    search.fit(
        train.drop(columns=target),
        train[target],
        task="classification",
        metric="roc_auc",
        time_budget=60,
        verbose=0,
        seed=0,
    )
    return search.predict_proba(test)[:, 1].tolist(), 1 - search.best_loss


if __name__ == "__main__":
    peer, folder, target, holdout = sys.argv[1:]
    train, test = (pd.read_parquet(Path(folder, f"peer_{part}.parquet")) for part in ("train", "test"))
    start = time.perf_counter()
    probability, quoted = {"autogluon": autogluon, "flaml": flaml}[peer](train, test, target, int(holdout))
    result = {"probability": probability, "quoted": quoted, "seconds": time.perf_counter() - start}
    Path(folder, "peer_result.json").write_text(json.dumps(result))
