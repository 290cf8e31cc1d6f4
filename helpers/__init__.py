"""The machinery behind the Holdout Studies notebooks. Its public names are imported when they are first used."""

from importlib import import_module
from typing import Any

_PUBLIC = {"load_model": "runs.saved", "read_table": "tables.layout"}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")
    return getattr(import_module(f"helpers.{_PUBLIC[name]}"), name)
