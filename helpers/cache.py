"""Remember slow results in JupyterLab, so that editing a plot does not refit the models."""

import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import joblib

P = ParamSpec("P")
R = TypeVar("R")

FOLDER = ".studies-cache"
_state = {"on": False}


def use_cache(on: bool) -> None:
    """Turn remembering on or off for this process. It starts off."""
    _state["on"] = on
    if on:
        code_version()  # Taken now, while the files still are what this process imported.


def in_jupyterlab() -> bool:
    """Whether a Jupyter server started this kernel; its terminals, papermill and nbval do not count."""
    return "JPY_SESSION_NAME" in os.environ


@functools.cache
def code_version() -> str:
    """A digest of the helpers' source and of every installed library's version."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    digest.update(repr(sorted(f"{found.name} {found.version}" for found in distributions())).encode())
    return digest.hexdigest()


def _call(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


def remembered(function: Callable[P, R]) -> Callable[P, R]:
    """Key a pure function's result on its arguments and on the code's version."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        key = _key(function, args, kwargs) if _state["on"] else None
        if key is None:
            return function(*args, **kwargs)
        recall = joblib.Memory(FOLDER, verbose=0).cache(_call, ignore=["compute"])
        return recall(key, lambda: function(*args, **kwargs))

    return wrapper


def _key(function: Callable[..., Any], *arguments: Any) -> str | None:
    """No key for objects defined in the notebook: their code can change while their name does not."""
    try:
        if b"__main__" in pickle.dumps(arguments):
            return None
    except (pickle.PicklingError, AttributeError):
        return None
    return joblib.hash((function.__module__, function.__qualname__, code_version(), arguments))
