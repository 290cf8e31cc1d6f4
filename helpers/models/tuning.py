"""Optuna searches. Spaces are data: a parameter's name, its limits and whether it is drawn on a log scale."""

from collections.abc import Callable, Mapping
from typing import Any

import optuna
from sklearn.base import clone

from helpers.models.boosters import Trees

Space = Mapping[str, tuple[float, float, bool]]

SMALL_SPACES: dict[str, Space] = {
    "forest": {"min_leaf": (1, 40, True), "column_share": (0.05, 0.5, True), "row_share": (0.4, 0.95, False)},
    "lightgbm": {
        "rate": (0.015, 0.12, True),
        "leaves": (4, 32, True),
        "min_leaf": (20, 300, True),
        "l2": (1.0, 100.0, True),
    },
    "xgboost": {
        "rate": (0.015, 0.12, True),
        "depth": (2, 6, False),
        "min_leaf": (2, 100, True),
        "l2": (1.0, 100.0, True),
    },
    "catboost": {"rate": (0.02, 0.2, True), "depth": (3, 7, False), "l2": (1.0, 100.0, True)},
}


def draw(trial: optuna.Trial, space: Space) -> dict[str, float]:
    return {
        name: trial.suggest_int(name, low, int(high), log=log)
        if isinstance(low, int)
        else trial.suggest_float(name, low, high, log=log)
        for name, (low, high, log) in space.items()
    }


def sampler(seed: int, trials: int) -> optuna.samplers.TPESampler:
    return optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(3, trials // 3)))


def new_study(seed: int, trials: int, **options: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(direction="maximize", sampler=sampler(seed, trials), **options)


def tree_space(model: Any) -> Space:
    """A small space for the trees that a model is, or holds. It is empty for a model without any."""
    parts = {"": model} | {f"{name}__": part for name, part in model.get_params().items()}
    return {
        prefix + name: limits
        for prefix, part in parts.items()
        if isinstance(part, Trees)
        for name, limits in SMALL_SPACES["forest" if part.forest else part.library].items()
    }


def tune(model: Any, score: Callable[[Any], float], trials: int, seed: int) -> Any:
    """An unfitted copy of the model with the settings that score highest."""
    study, space = new_study(seed, trials), tree_space(model)
    study.optimize(lambda trial: score(clone(model).set_params(**draw(trial, space))), trials)
    return clone(model).set_params(**study.best_params)
