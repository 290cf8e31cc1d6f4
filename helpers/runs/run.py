"""A run as its notebook sees it: checked parameters at the start, findings on the way, files at the end."""

import dataclasses
import datetime as dt
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from helpers import cache
from helpers.data.public import PUBLIC, locate
from helpers.digest import digest
from helpers.evaluation.intervals import Interval
from helpers.findings import Finding
from helpers.reporting.text import say, say_findings
from helpers.runs import folder
from helpers.runs.handover import STAGING, hidden_parameters, shareable
from helpers.runs.output import write_table
from helpers.runs.parameters import check, model_of
from helpers.runs.saved import save_model
from helpers.tables import files
from helpers.tables.layout import Table
from helpers.tables.parsing import Formats

METRICS_FORMAT = 1
_LIBRARIES = (
    "holdout-studies",
    "numpy",
    "pandas",
    "scikit-learn",
    "lightgbm",
    "catboost",
    "optuna",
    "duckdb",
    "lifetimes",
    "shap",
)


class Tile(NamedTuple):
    """A figure on the report's first screen."""

    label: str
    value: str
    note: str = ""


class Run:
    def __init__(self, parameters: Any) -> None:
        self.parameters = parameters
        self.source = ""
        self.span: tuple[dt.date, dt.date] | None = None
        self.rows_read = 0
        self.dropped: Counter[str] = Counter()
        self.inputs: dict[str, dict[str, str]] = {}
        self.figures: dict[str, Any] = {}
        self._findings: dict[tuple[str, str | None], Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    @property
    def reading(self) -> dict[str, str | None]:
        """The parameters that settle how a file is read."""
        return {name: getattr(self.parameters, name) for name in ("date_format", "decimal", "encoding")}

    def forget_inputs(self) -> None:
        """Start again, as when the cell that loads the data is run a second time."""
        self.dropped.clear()
        self._findings.clear()

    def open(self, parameter: str, trained: Formats | None = None) -> Table:
        """The table that a parameter names. Its digest is recorded."""
        named = getattr(self.parameters, parameter)
        table = Table(
            locate(named), self.parameters.sheet, **self.reading, sheet_if_present=parameter != "data", trained=trained
        )
        with files.reading(table.path):
            self.inputs[parameter] = {"file": table.path.name, "sha256": digest(table.path)}
        if parameter == "data":
            kept = "".join(f", {name}: {' or '.join(values)}" for name, values in self.parameters.where.items())
            self.source = f"Data: {table.path.name}{kept}." + (
                f" From {PUBLIC[named].credit}." if named in PUBLIC else ""
            )
        return table

    def note(self, findings: Iterable[Finding], quietly: bool = False) -> None:
        """Keep findings for the report, one per code and column, and show them here."""
        findings = list(findings)
        self._findings |= {(found.code, found.column): found for found in findings}
        if not quietly:
            say_findings(findings)

    def flag(self, code: str, message: str) -> None:
        """Note a finding about the run as a whole."""
        self.note([Finding(code, None, message)])

    def record(self, **figures: Any) -> None:
        """Keep headline figures for metrics.json."""
        self.figures |= figures

    def row_counts(self) -> dict[str, Any]:
        dropped = +self.dropped
        return {"read": self.rows_read, "used": self.rows_read - dropped.total(), "dropped": dict(dropped)}

    def row_account(self) -> pd.Series:
        counts = self.row_counts()
        return pd.Series({"read": counts["read"], **counts["dropped"], "used": counts["used"]}, name="rows").rename(
            lambda reason: reason.replace("`", "")
        )

    def finish(
        self,
        expected: Interval,
        model: Any,
        tables: Mapping[str, pd.DataFrame],
        verdict: Sequence[str],
        headline: Sequence[Tile],
        metric: str = "roc_auc",
    ) -> None:
        """Write the run's files together, and show the verdict."""
        import xgboost

        metrics = {
            "format": METRICS_FORMAT,
            "study": self.parameters.study,
            "expected": {"metric": metric, **expected._asdict()},
            "rows": self.row_counts(),
            "findings": self.findings,
            "source": self.source + (" Dates as read: {} to {}.".format(*self.span) if self.span else ""),
            "verdict": list(filter(None, verdict)),
            "headline": headline,
            **self.figures,
            "parameters": shareable(self.parameters.model_dump(mode="json")),
            "inputs": self.inputs,
            "versions": {name: version(name) for name in _LIBRARIES} | {"xgboost": xgboost.__version__},
        }

        def write(target: Path) -> None:
            save_model(model, target / "model")
            for name, table in tables.items():
                write_table([table], target / name)
            (target / "metrics.json").write_text(
                json.dumps(plain(metrics), indent=1, allow_nan=False), encoding="utf-8"
            )

        if STAGING in os.environ:  # The command adds the notebook and the report, and then publishes.
            write(Path(os.environ[STAGING]))
        else:
            with folder.staging(self.parameters.folder) as staged:
                write(staged)
                folder.publish_run(staged, self.parameters.folder)
        for sentence in verdict:
            say(sentence)
        say_findings(self.findings)


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("index"))
    if isinstance(value, pd.Series):
        return plain(value.to_dict())
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def start_run(study: str, namespace: Mapping[str, Any]) -> Run:
    """Check the parameters that the first cell, or papermill, put into a notebook's namespace.

    papermill only warns of a misspelt name. Here any plain value under an unknown name stops the run, unless the
    notebook has run before in this kernel and its own variables are in the namespace too.
    """
    known = model_of(study).model_fields
    fresh = not any(isinstance(value, Run) for value in namespace.values())
    values = {
        name: value
        for name, value in namespace.items()
        if name in known
        or (
            fresh
            and name[0] != "_"
            and name not in ("In", "Out")
            and isinstance(value, str | int | float | list | dict | None)
        )
    }
    parameters = check(study, values | hidden_parameters())
    folder.check_free(parameters.folder, ["scores.csv", "metrics.json", "model/model.json"])
    warnings.filterwarnings("ignore", "IProgress not found")  # Optuna and shap offer progress bars that we never show.
    cache.use_cache(cache.in_jupyterlab())
    return Run(parameters)
