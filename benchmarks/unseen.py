"""The unseen-categories study and its search on Musk and the resort hotel, beside the reference and AutoGluon."""

from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from xgboost import XGBClassifier

from benchmarks.cancellation import DATE_PARTS, TARGET, hotel
from benchmarks.common import PEERS, WORK, report, run_peer, run_study, timed
from helpers.data.public import locate
from helpers.data.simulate_subjects import simulate_subjects
from helpers.models.boosters import TreeClassifier
from helpers.models.encoders import HybridEncoder
from helpers.models.search import SPACE, search_xgboost
from helpers.models.tuning import draw
from helpers.models.validation import prepare
from helpers.runs.groups import load_grouped, plan_level_folds
from helpers.runs.parameters import check
from helpers.runs.run import Run

DRAWS, TRIALS = (0, 1, 2), 60
_XGBOOST_NAMES = {
    "trees": "n_estimators",
    "depth": "max_depth",
    "rate": "learning_rate",
    "row_share": "subsample",
    "column_share": "colsample_bytree",
    "min_leaf": "min_child_weight",
    "min_gain": "gamma",
    "l1": "reg_alpha",
    "l2": "reg_lambda",
}


def hold_out(
    table: pd.DataFrame, group: str, seed: int, rows: int = 4_500, scored: int = 1_731
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training rows, and scored rows of which 54% come from levels held out whole.

    Levels are renamed, rows shuffled.
    """
    rng = np.random.default_rng(seed)
    codes, levels = pd.factorize(table[group])
    table = table.assign(**{group: [f"L{number}" for number in rng.permutation(len(levels))[codes]]}).sample(
        frac=1, random_state=seed
    )
    held, room = [], round(0.54 * scored)
    for level, size in table[group].value_counts().sort_index().sample(frac=1, random_state=seed).items():
        if size <= room:
            held.append(level)
            room -= size
    new, known = table[table[group].isin(held)], table[~table[group].isin(held)]
    seen = scored - len(new)
    return known[seen : seen + rows], pd.concat([new, known[:seen]]).sample(frac=1, random_state=seed)


def reference(train: pd.DataFrame, test: pd.DataFrame, target: str, timeout: float | None = None) -> dict[str, Any]:
    """Hybrid encoding fitted on all training rows, then 60 unpruned trials on 5 stratified folds."""
    labels = list(train.select_dtypes(exclude="number"))
    encoder = HybridEncoder(labels, m=100).fit(train, train[target])
    known, new = (encoder.transform(part).drop(columns=target).to_numpy(np.float32) for part in (train, test))

    def model(settings: dict[str, float]) -> XGBClassifier:
        return XGBClassifier(**{_XGBOOST_NAMES[name]: value for name, value in settings.items()}, random_state=0)

    def objective(trial: optuna.Trial) -> float:
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        return cross_val_score(model(draw(trial, SPACE)), known, train[target], cv=folds, scoring="roc_auc").mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    _, seconds = timed(study.optimize, objective, TRIALS, timeout)
    probability = model(study.best_params).fit(known, train[target]).predict_proba(new)[:, 1]
    return {
        "delivered": roc_auc_score(test[target], probability),
        "quoted": study.best_value,
        "search s": seconds,
        "trials": len(study.trials),
    }


def files(train: pd.DataFrame, test: pd.DataFrame, target: str, group: str) -> dict[str, str]:
    train.to_parquet(WORK / "levels_train.parquet", index=False)
    test.drop(columns=target).to_parquet(WORK / "levels_test.parquet", index=False)
    return {
        "data": str(WORK / "levels_train.parquet"),
        "score_data": str(WORK / "levels_test.parquet"),
        "target": target,
        "group_column": group,
    }


def our_search(parameters: dict[str, str]) -> None:
    """Section 6 of the study alone, with the making of its folds."""
    inputs, group = load_grouped(Run(check("unseen_categories", parameters)), simulate_subjects)
    folds = [
        prepare(inputs.features, inputs.table, inputs.outcome, fold)
        for fold in plan_level_folds(inputs, group, 6, 0, 0)[:3]
    ]
    search_xgboost(
        TreeClassifier("xgboost", bins=32 if folds[0].train.shape[1] > 100 else 128),
        HybridEncoder([group.column]),
        folds,
        TRIALS,
    )


def ours(train: pd.DataFrame, test: pd.DataFrame, target: str, group: str) -> dict[str, Any]:
    parameters = files(train, test, target, group)
    metrics, cost = run_study("unseen_categories", "levels", **parameters)
    delivered = roc_auc_score(test[target], pd.read_csv(WORK / "levels" / "scores.csv")["probability"])
    quoted = metrics["expected"]
    return {
        "delivered": delivered,
        "quoted": quoted["value"],
        "search s": timed(our_search, parameters)[1],
        "low": quoted["low"],
        "high": quoted["high"],
        "total s": cost.seconds,
    }


def compare(title: str, table: pd.DataFrame, target: str, group: str, draws: tuple[int, ...], with_peer: bool) -> None:
    rows = {}
    for seed in draws:
        train, test = hold_out(table, group, seed)
        rows["Ours", seed] = ours(train, test, target, group)
        rows["Reference recipe", seed] = reference(train, test, target)
        if with_peer and PEERS.exists():
            found = run_peer("autogluon", train, test, target)
            rows["AutoGluon medium", seed] = {
                "delivered": roc_auc_score(test[target], found["probability"]),
                "quoted": found["quoted"],
                "total s": found["seconds"],
            }
    each = pd.DataFrame(rows).T.assign(miss=lambda found: (found["quoted"] - found["delivered"]).abs())
    report(f"{title}: each draw", each.sort_index())
    report(f"{title}: mean of {len(draws)}", each.groupby(level=0).mean())


def main() -> None:
    compare("Musk", pd.read_parquet(locate("musk2.parquet")), "class", "molecule", DRAWS, with_peer=True)
    compare(
        "Resort hotel",
        hotel("Resort Hotel").drop(columns=["arrival", DATE_PARTS[1]], errors="ignore"),
        TARGET,
        "agent",
        DRAWS[:2],
        with_peer=False,
    )
