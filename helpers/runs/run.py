"""A run as its notebook sees it: checked parameters at the start, findings on the way, files at the end."""

import contextlib
import dataclasses
import datetime as dt
import json
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import numpy as np
import pandas as pd

from helpers import cache
from helpers.data.public import PUBLIC, locate
from helpers.digest import digest
from helpers.evaluation.intervals import Interval
from helpers.findings import Finding, UserError
from helpers.reporting.text import say, say_findings, say_links
from helpers.runs import folder, kernel
from helpers.runs.handover import STAGING, hidden_parameters, shareable, without_home
from helpers.runs.notebooks import parameters_cell, source_of
from helpers.runs.output import write_table
from helpers.runs.own_code import OwnCode
from helpers.runs.parameters import TABLES, changed_from_defaults, check, check_files, is_frame, model_of
from helpers.runs.saved import save_model
from helpers.tables import files
from helpers.tables.layout import FrameTable, Table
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
    """`frames` are the tables that were given as DataFrames. `loaded` is what the model must come from."""

    def __init__(
        self,
        parameters: Any,
        frames: Mapping[str, pd.DataFrame] | None = None,
        namespace: Mapping[str, Any] | None = None,
    ) -> None:
        self.parameters, self.frames = parameters, frames or {}
        self.loaded: Any = None
        self.own = OwnCode()
        self._given, self._namespace = parameters, namespace or {}
        self._adopted: dict[str, Any] = {}
        self._guarded: dict[str, tuple[pd.DataFrame, pd.DataFrame]] = {}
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
    def reading(self) -> dict[str, Any]:
        """The parameters that settle how a file is read."""
        return {name: getattr(self.parameters, name) for name in ("date_format", "decimal", "encoding")}

    def forget_inputs(self) -> None:
        """Start again, as when the cell that loads the data is run a second time."""
        self.dropped.clear()
        self._findings.clear()
        self._guarded.clear()

    def adopt(self, add_features: Callable[..., Any], own_models: Mapping[str, Any]) -> None:
        """Check the analyst's own code, and use it from the next load of the data on."""
        self.own, self.loaded = OwnCode.checked(add_features, own_models, self.parameters), None
        self._adopted = {"add_features": add_features, "own_models": own_models}

    def guard(self, **tables: pd.DataFrame | None) -> None:
        """Stop the run if these tables, or the notebook's variables of these names, are edited from now on."""
        self._guarded |= {name: (table, table.copy(deep=False)) for name, table in tables.items() if table is not None}

    def _check_unedited(self) -> None:
        if any(self._namespace.get(name, own) is not own for name, own in self._adopted.items()):
            raise UserError(f"The `your-code` cell has been run again since the data were loaded. {kernel.RUN_ALL}")
        for name, (table, loaded) in self._guarded.items():
            named = self._namespace.get(name, table)
            if not table.equals(loaded) or not (named is table or loaded.equals(named)):
                raise UserError(
                    f"`{name}` has been edited since it was loaded. A saved model could not repeat that on a later "
                    "file. Add or change columns in `add_features`, in the cell tagged `your-code` near the top; "
                    "leave rows and columns out with `where` and `exclude`. Then run all cells again."
                )

    def open(self, parameter: str, trained: Formats | None = None) -> Table:
        """The table that a parameter names. Its digest is recorded."""
        named = getattr(self.parameters, parameter)
        if parameter in self.frames:
            table: Table = FrameTable(self.frames[parameter], **self.reading, trained=trained)
            self.inputs[parameter] = {"file": named}
        else:
            reading: dict[str, Any] = self.reading | {"sheet_if_present": parameter != "data", "trained": trained}
            table = Table(locate(named), self.parameters.sheet, **reading)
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
        self._check_unedited()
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

        self._check_unedited()
        if live := kernel.recorder():
            live.check_whole(self)
        if model.origin is not self.loaded:
            raise UserError(
                f"Nothing is published, since the model is from an earlier load of the data. {kernel.RUN_ALL}"
            )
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
                if live:
                    self._write_report(list(live.cells.values()), plain(metrics), staged)
                folder.publish_run(staged, self.parameters.folder)
        for sentence in verdict:
            say(sentence)
        say_findings(self.findings)
        if live and STAGING not in os.environ:
            self._say_where(["report.html", *tables, "model"])

    def _write_report(self, cells: list[kernel.Cell], metrics: Mapping[str, Any], staged: Path) -> None:
        from helpers.reporting.report import render
        from helpers.runs.live_notebook import executed_notebook

        study, given = self.parameters.study, shareable(self._given.model_dump(mode="json", exclude_unset=True))
        written = without_home(nbformat.writes(executed_notebook(study, cells, parameters_cell(study, given))))
        (staged / "report.html").write_text(render(nbformat.reads(written, 4), metrics), encoding="utf-8")
        with contextlib.suppress(UserError):  # papermill may have been told to write its own there.
            folder.check_free(self.parameters.folder, ["notebook.ipynb"])
            (staged / "notebook.ipynb").write_text(written, encoding="utf-8")

    def _say_where(self, names: list[str]) -> None:
        from helpers.runs.live_notebook import open_notebook

        here, target = (open_notebook() or Path("x")).absolute().parent, self.parameters.folder
        way = os.path.relpath(target, here) if target.absolute().drive == here.drive else target
        shown = shareable({"output_dir": target.as_posix()})["output_dir"]
        say_links(f"Written to {shown}:", {name: Path(way, name).as_posix() for name in names})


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
    """Check what the parameters cell says now, and what papermill, which only warns of a misspelt name, injected."""
    if live := kernel.recorder():
        live.restart()
    if cache.in_jupyterlab() and Path.cwd() == source_of(study).parent and Path("../pyproject.toml").exists():
        os.chdir("..")  # The project's own notebooks work from its root, as the command does.
    said, injected = kernel.said_now(namespace, model_of(study).model_fields)
    values = changed_from_defaults(study, said) | injected | hidden_parameters()
    parameters = check(study, values)
    check_files(parameters)
    folder.check_free(parameters.folder, [name for name in folder.RESULTS if name != "notebook.ipynb"])
    warnings.filterwarnings("ignore", "IProgress not found")  # Optuna and shap offer progress bars that we never show.
    cache.use_cache(cache.in_jupyterlab())
    run = Run(parameters, {name: values[name] for name in TABLES if is_frame(values.get(name))}, namespace)
    if live:
        live.run = run
    return run
