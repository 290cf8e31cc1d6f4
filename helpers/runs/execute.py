"""Running a study's notebook through papermill, and publishing what it wrote with its report."""

import json
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from helpers.findings import UserError
from helpers.runs import folder
from helpers.runs.handover import HIDDEN, STAGING, shareable, without_home
from helpers.runs.notebooks import read_study
from helpers.runs.parameters import Parameters

_UNSHARED = "The message was shown in the terminal. It may quote the data, so it is not kept here."


class StudyError(RuntimeError):
    """A notebook stopped for a reason that is not the user's mistake."""


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    os.environ.pop("JPY_SESSION_NAME", None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _tidy(path: Path) -> nbformat.NotebookNode:
    """Make the executed notebook fit to pass on: no scratch paths, home folder, pairing or quoted cells."""
    notebook = nbformat.reads(without_home(path.read_text(encoding="utf-8")), 4)
    notebook.metadata.pop("jupytext", None)
    for key in ("input_path", "output_path"):
        notebook.metadata.papermill.pop(key, None)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.get("ename") == UserError.__name__:
            output.evalue, output.traceback = _UNSHARED, [_UNSHARED]
    nbformat.write(notebook, path)
    return notebook


def execute(parameters: Parameters, copy: Path | None = None, overriding: Sequence[str] = ()) -> dict[str, Any]:
    """Run the study, publish the run's folder and return its metrics. A failure keeps the partial notebook.

    An edited `copy` has its own first cell, and is given only the parameters that are `overriding` it.
    """
    target = parameters.folder
    folder.check_free(target)
    values = parameters.model_dump(mode="json", include=set(overriding) if copy else parameters.model_fields_set)
    shown = shareable(values)
    hidden = {name: value for name, value in values.items() if shown[name] != value}
    # Their errors reach us as exceptions. asyncio would also log the cell that an interrupt abandons.
    for name in ("papermill", "traitlets", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with folder.staging(target) as staged, folder.staging(target) as scratch:
        executed = scratch / folder.FAILED_NOTEBOOK
        try:
            with _environment({STAGING: str(staged.resolve()), HIDDEN: json.dumps(hidden)}):
                papermill.execute_notebook(
                    jupytext.read(copy) if copy else read_study(parameters.study),
                    str(executed).replace("{", "{{").replace("}", "}}"),  # papermill fills in braces.
                    shown,
                    kernel_name="python3",
                    progress_bar={
                        "desc": parameters.study,
                        "unit": "cell",
                        "leave": False,
                        "disable": not sys.stderr.isatty(),
                    },
                    extra_arguments=["--log-level=CRITICAL", "--HistoryManager.enabled=False"],
                )
            if not (staged / "metrics.json").exists():
                raise StudyError("The notebook stopped before it wrote its results.")
        except BaseException as error:
            with suppress(OSError, ValueError):  # A full disk must not hide the first error.
                _tidy(executed)
                folder.publish(scratch, target, replace_all=False)
            _raise_plainly(error, target / folder.FAILED_NOTEBOOK)
            raise
        from helpers.reporting.report import render

        metrics = json.loads((staged / "metrics.json").read_bytes())
        (staged / "report.html").write_text(render(_tidy(executed), metrics), encoding="utf-8")
        executed.replace(staged / "notebook.ipynb")
        folder.publish_run(staged, target)
    return metrics


def _raise_plainly(error: BaseException, partial: Path) -> None:
    kept = f"Earlier results are untouched. The partial notebook is {partial}."
    if isinstance(error, papermill.PapermillExecutionError):
        if error.ename == UserError.__name__:
            raise UserError(error.evalue) from None
        raise StudyError(f"The study stopped at {error.ename}: {error.evalue}\n{kept}") from None
    if isinstance(error, DeadKernelError):
        raise StudyError(f"The kernel was interrupted, or died for lack of memory. {kept}") from None
    if isinstance(error, StudyError):
        raise StudyError(f"{error} {kept}") from None
