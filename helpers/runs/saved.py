"""The one saved-model format: JSON, plain arrays and native booster files. Loading it runs no code from them.

The analyst's own code is kept as source, and is run only for a caller who trusts it.
"""

import dataclasses
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from helpers.digest import digest
from helpers.findings import UserError, listing
from helpers.models.boosters import FILE_SUFFIX, Trees
from helpers.runs import foreign
from helpers.runs.migration import migrated

FORMAT = 2
INDEX, CHECKSUMS, ARRAYS = "model.json", "checksums.json", "arrays.npz"
SOURCE = "add_features.py"
# The only classes that a saved model can name. Their names and fields are the format.
_CLASSES = {
    "tables.labels": ["Vocabulary"],
    "data.order_lines": ["LogLayout"],
    "tables.outcomes": ["Outcome"],
    "tables.parsing": ["Formats"],
    "tables.schema": ["Schema"],
    "diagnostics.drift": ["Profile"],
    "estimators.own": ["OwnClassifier", "OwnFeatures", "OwnRegressor"],
    "evaluation.money": ["SpendBands"],
    "models.blend": ["Blend"],
    "models.boosters": ["TreeClassifier", "TreeRegressor"],
    "models.caps": ["Cap"],
    "models.dense": ["DenseEncoder", "KernelMachine", "Logistic"],
    "models.encoders": ["HybridEncoder", "LabelNumbers", "ProbeSelector", "Without"],
    "models.features": ["Feature", "TableFeatures"],
    "models.hurdle": ["Hurdle"],
    "models.lifetime": ["LifetimeFeatures"],
    "models.rebalancing": ["Arm"],
    "models.routing": ["Router"],
    "models.spend": ["ColumnForecast", "LinearSpend", "RelativeSpend", "SpendAverage"],
    "runs.forecaster": ["Forecaster"],
    "runs.scorer": ["Scorer"],
}


@cache
def _class_named(name: str) -> Any:
    module = next(module for module, names in _CLASSES.items() if name in names)
    return getattr(import_module(f"helpers.{module}"), name)


def save_model(model: Any, folder: Path) -> None:
    folder.mkdir()
    arrays: dict[str, Any] = {}
    natives: list[str] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return encode(value.item())
        if isinstance(value, float) and not np.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        if isinstance(value, dict):
            return {"keys": encode(list(value)), "values": encode(list(value.values()))}
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = value
            return {"array": key}
        if isinstance(value, Pipeline):
            return {"pipeline": encode(value.steps)}
        if not type(value).__module__.startswith("helpers."):
            natives.append(file := f"estimator-{len(natives) + 1}.skops")
            (folder / file).write_bytes(foreign.to_bytes(value))
            return {"skops": file}
        name = _class_named(type(value).__name__).__name__
        given = (
            value.get_params(deep=False)
            if isinstance(value, BaseEstimator)
            else {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        )
        if name == "Blend":  # A member without weight may be the analyst's, and need trust for nothing.
            given["members"] = {own: value.members[own] for own in value.shares()}
        learned = {key: item for key, item in vars(value).items() if key.endswith("_") and key != "native_"}
        node = {"class": name} | {
            part: {key: encode(item) for key, item in state.items()}
            for part, state in (("given", given), ("learned", learned))
        }
        if name == "OwnFeatures":
            natives.append(SOURCE)
            (folder / SOURCE).write_bytes(value.source.encode())
            node["given"]["source"] = {"source": SOURCE}
        if isinstance(value, Trees) and learned:
            natives.append(file := f"{value.library}-{len(natives) + 1}{FILE_SUFFIX[value.library]}")
            value.save_native(folder / file)
            node["native"] = file
        return node

    (folder / INDEX).write_text(json.dumps({"format": FORMAT, "model": encode(model)}), encoding="utf-8")
    np.savez_compressed(folder / ARRAYS, allow_pickle=False, **arrays)
    checksums = {name: digest(folder / name) for name in (INDEX, ARRAYS, *natives)}
    (folder / CHECKSUMS).write_text(json.dumps(checksums, indent=1), encoding="utf-8")


def model_folder(run_folder: Path | str) -> Path:
    run_folder = Path(run_folder)
    folder = run_folder if (run_folder / INDEX).exists() else run_folder / "model"
    if not folder.is_dir():
        raise UserError(f"{run_folder} holds no saved model. Name the folder of a finished run.")
    return folder


def load_model(run_folder: Path | str, trust_code: bool = False) -> Any:
    """The scorer or forecaster that a finished run saved. The model's own folder is accepted too.

    A model with the analyst's own code is refused unless `trust_code` says that it has been read.
    """
    folder = model_folder(run_folder)
    try:
        saved = json.loads((folder / INDEX).read_bytes())
        if saved["format"] > FORMAT:
            raise UserError(
                f"The model in {folder} has format {saved['format']}, newer than this release's {FORMAT}. "
                "Upgrade holdout-studies."
            )
        checksums = json.loads((folder / CHECKSUMS).read_bytes())

        def verified(name: str) -> Path:
            if Path(name).name != name or not (folder / name).is_file() or digest(folder / name) != checksums[name]:
                raise ValueError(f"{name} is missing or has changed")
            return folder / name

        def trusted(name: str, what: str) -> None:
            if not trust_code:
                raise UserError(
                    f"This model would run {what} from {folder / name}. Read it; if you trust it, pass --trust-code "
                    "or, in Python, trust_code=True."
                )

        verified(INDEX)
        with np.load(verified(ARRAYS), allow_pickle=False) as arrays:
            return _decode(migrated(saved["model"], saved["format"]), arrays, verified, trusted)
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError, StopIteration) as error:
        raise UserError(
            f"The model in {folder} is damaged ({error}). Restore it from a copy, or run the study again."
        ) from error


def _decode(node: Any, arrays: Any, verified: Any, trusted: Any) -> Any:
    def decode(item: Any) -> Any:
        return _decode(item, arrays, verified, trusted)

    match node:
        case list():
            return [decode(item) for item in node]
        case {"float": text}:
            return float(text)
        case {"keys": keys, "values": values}:
            return dict(zip(keys, decode(values), strict=True))
        case {"array": key}:
            return arrays[key]
        case {"skops": file}:
            if unknown := foreign.needing_trust(saved := verified(file).read_bytes()):
                trusted(file, listing(unknown))
            return foreign.from_bytes(saved)
        case {"source": file}:
            return verified(file).read_bytes().decode()
        case {"pipeline": steps}:
            return Pipeline([tuple(step) for step in decode(steps)])
        case {"class": name, "given": given, "learned": learned}:
            if name == "OwnFeatures":
                trusted(SOURCE, "code")
            built = _class_named(name)(**{key: decode(item) for key, item in given.items()})
            vars(built).update({key: decode(item) for key, item in learned.items()})
            if "native" in node:
                built.load_native(verified(node["native"]))
            return built
    return node
