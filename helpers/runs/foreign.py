"""Other libraries' estimators in a saved model, through skops, which names every type before it builds any."""

import inspect
from importlib import import_module
from typing import Any

_LIBRARIES = ("sklearn.", "lightgbm.", "xgboost.", "catboost.")
_PARTS = {
    "collections.OrderedDict",
    "scipy.interpolate._bsplines.BSpline",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
}


def to_bytes(estimator: Any) -> bytes:
    from skops import io

    return io.dumps(estimator)


def needing_trust(saved: bytes) -> list[str]:
    """The types in a saved estimator that are not plain classes of the libraries that we run anyway."""
    from skops import io

    return [name for name in io.get_untrusted_types(data=saved) if name not in _PARTS and not _is_library_class(name)]


def _is_library_class(name: str) -> bool:
    module, _, own = name.rpartition(".")
    found = getattr(import_module(module), own, None) if name.startswith(_LIBRARIES) else None
    return inspect.isclass(found) and found.__module__ == module


def from_bytes(saved: bytes) -> Any:
    """Build every type that it names. Call `needing_trust` first on anything from outside this process."""
    from skops import io

    return io.loads(saved, trusted=io.get_untrusted_types(data=saved))
