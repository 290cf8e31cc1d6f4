"""The XGBoost search: TPE over a wide space, with bad trials pruned, resumable through Optuna's database storage."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
import pandas as pd
from filelock import FileLock
from sklearn.base import clone

from helpers.cache import remembered
from helpers.evaluation.metrics import auc
from helpers.findings import UserError
from helpers.models.base import as_matrix
from helpers.models.boosters import TreeClassifier
from helpers.models.tuning import Space, draw, new_study, sampler
from helpers.models.validation import Prepared

SPACE: Space = {
    "trees": (50, 1000, False),
    "depth": (3, 15, False),
    "rate": (0.001, 0.3, True),
    "row_share": (0.4, 1.0, False),
    "column_share": (0.4, 1.0, False),
    "min_leaf": (1, 10, False),
    "min_gain": (0.0, 5.0, False),
    "l1": (0.01, 10.0, True),
    "l2": (0.01, 10.0, True),
}
FINISHED = (optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED)
STANDARD_TRIALS = 60
_FIRST_LOOK = 0.25


def _open(storage: str | None, name: str, seed: int, trials: int) -> optuna.Study:
    alone: AbstractContextManager[Any] = nullcontext()
    advice, pruner = (
        "the address and that its driver is installed",
        optuna.pruners.PercentilePruner(35, n_startup_trials=2),
    )
    try:
        if storage and "://" not in (file := storage.removeprefix("sqlite:///")):
            advice, path = "that it is a SQLite file, in a folder that you may write to", Path(file).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            # Two processes that both find a new file empty would both make its tables.
            storage, alone = f"sqlite:///{path}", FileLock(f"{path}.lock")
        with alone:
            return new_study(seed, trials, storage=storage, study_name=name, load_if_exists=True, pruner=pruner)
    except Exception as error:  # Drivers raise their own kinds, whose text may hold the password.
        raise UserError(f"`storage` cannot be opened ({type(error).__name__}). Check {advice}.") from None


def search_xgboost(
    base: TreeClassifier, encoder: Any, folds: Sequence[Prepared], trials: int, storage: str | None = None
) -> tuple[TreeClassifier, pd.DataFrame]:
    """The best settings, and every trial. A stored search on the same rows goes on until it has `trials` in all."""
    return (_search if storage else _remembered_search)(base, encoder, folds, trials, storage)


def _search(
    base: TreeClassifier, encoder: Any, folds: Sequence[Prepared], trials: int, storage: str | None
) -> tuple[TreeClassifier, pd.DataFrame]:
    import xgboost

    # Each fold is encoded and binned once, for all trials.
    ready, seen = [], []
    for fold in folds:
        step = clone(encoder)
        train = step.fit_transform(fold.train, fold.train_outcome)
        test = as_matrix(step.transform(fold.test))
        ready.append((base.xgboost_data(train, fold.train_outcome), test, fold.test_outcome))
        seen.append(
            joblib.hash(
                (
                    np.ascontiguousarray(as_matrix(train)),
                    np.ascontiguousarray(test),
                    fold.train_outcome,
                    fold.test_outcome,
                )
            )
        )

    # A search with fewer trials than the standard one also stops at fewer trees.
    space = {**SPACE, "trees": (50, max(100, min(1000, 1000 * trials // STANDARD_TRIALS)), False)}

    def objective(trial: optuna.Trial) -> float:
        # A trial's number is its own, so processes that share a search never draw the same settings.
        trial.study.sampler = sampler((base.seed * 1_009 + trial.number) % 2**32, trials)
        model, areas = clone(base).set_params(**draw(trial, space)), []

        def look(step: int, value: float) -> None:
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned

        for number, (data, test, outcome) in enumerate(ready):
            booster, head = None, 0
            if number == 0:
                head = int(_FIRST_LOOK * model.trees)
                booster = xgboost.train(model.xgboost_settings(), data, head)
                # Scaled down, so that the pruner, which takes a trial's best report, never prefers it to a later one.
                look(0, auc(outcome, booster.inplace_predict(test)) / 2)
            booster = xgboost.train(model.xgboost_settings(), data, model.trees - head, xgb_model=booster)
            areas.append(auc(outcome, booster.inplace_predict(test)))
            if number + 1 < len(ready):
                look(number + 1, number + float(np.mean(areas)))
        return float(np.mean(areas))

    study = _open(storage, f"holdout-{joblib.hash((seen, repr(base), repr(SPACE)))}", base.seed, trials)
    while len(study.get_trials(deepcopy=False, states=FINISHED)) < trials:
        study.optimize(objective, 1)
    done = study.get_trials(states=FINISHED)
    table = pd.DataFrame(
        [{"ROC-AUC": trial.value if trial.state == FINISHED[0] else np.nan, **trial.params} for trial in done]
    )
    return clone(base).set_params(**study.best_params), table.set_axis(pd.RangeIndex(1, len(done) + 1, name="trial"))


_remembered_search = remembered(_search)
