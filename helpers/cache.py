"""Remember slow results in JupyterLab, so that editing a plot does not refit the models."""

import functools
import hashlib
import os
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from helpers.digest import digest

P = ParamSpec("P")
R = TypeVar("R")

FOLDER = ".studies-cache"
_state = {"on": False}


def _stamps() -> list[tuple[Path, int]]:
    return [(path, path.stat().st_mtime_ns) for path in sorted(Path(__file__).parent.rglob("*.py"))]


_IMPORTED = _stamps()


def use_cache(on: bool) -> None:
    """Turn remembering on or off for this process. It starts off."""
    _state["on"] = on


def in_jupyterlab() -> bool:
    """Whether a Jupyter server started this kernel; its terminals, papermill and nbval do not count."""
    return "JPY_SESSION_NAME" in os.environ


@functools.cache
def code_version() -> str:
    """A digest of the helpers' source and of every installed library's version."""
    libraries = sorted(f"{found.name} {found.version}" for found in distributions())
    return joblib.hash((digest(Path(__file__).parent, "*.py"), libraries))


def _call(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


def remembered(function: Callable[P, R]) -> Callable[P, R]:
    """Key a pure function's result on its arguments and on the code's version."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        # Once a helper is edited, nothing says which version this process runs: it may or may not have been reloaded.
        key = _key(function, args, kwargs) if _state["on"] and _stamps() == _IMPORTED else None
        if key is None:
            return function(*args, **kwargs)
        recall = joblib.Memory(FOLDER, verbose=0).cache(_call, ignore=["compute"])
        return recall(key, lambda: function(*args, **kwargs))

    return wrapper


def _key(function: Callable[..., Any], *arguments: Any) -> str | None:
    try:
        return joblib.hash(repr((function.__module__, function.__qualname__, code_version(), _content(arguments))))
    except TypeError:
        return None


def _content(value: Any) -> Any:
    """What a value holds, however it lies in memory. An estimator counts by its parameters, since it is cloned.

    Functions, and classes from the notebook, have no content here: their code can change while their name does not.
    Nor has a frozen estimator, whose clone keeps its fit.
    """
    if value is None or isinstance(value, str | int | float | np.generic):
        return value
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, dict):
        return [(key, _content(item)) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, hashlib.sha256(pd.util.hash_array(value.ravel()).tobytes()).hexdigest()
    if isinstance(value, pd.DataFrame):
        kinds = [(name, str(kind), list(getattr(kind, "categories", []))) for name, kind in value.dtypes.items()]
        return kinds, _content(pd.util.hash_pandas_object(value).to_numpy())
    kind = type(value)
    clones = getattr(kind, "__sklearn_clone__", BaseEstimator.__sklearn_clone__) is BaseEstimator.__sklearn_clone__
    if clones and kind.__module__.partition(".")[0] in ("helpers", "sklearn"):
        return kind.__qualname__, _content(
            value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
        )
    raise TypeError(kind)
