"""The executed notebook of a run that the command did not start, put together from what its kernel recorded."""

import os
from difflib import SequenceMatcher
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from helpers.runs.kernel import Cell
from helpers.runs.notebooks import source_of


def open_notebook() -> Path | None:
    """The file that JupyterLab started this kernel for."""
    path = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return path if path.suffix in (".ipynb", ".py") and path.is_file() else None


def executed_notebook(study: str, cells: list[Cell], parameters: str) -> NotebookNode:
    """The prose of the saved notebook, or else of the study, around the cells as they last ran.

    Each takes the place of the saved cell that it is, or is most like. A new one follows the cell that ran before it.
    """
    notebook = jupytext.read(open_notebook() or source_of(study))
    places = _places(notebook.cells, cells)
    ran: dict[int, list[NotebookNode]] = {}
    at = 0
    for number, cell in enumerate(cells):
        at = places.get(number, at)
        outputs = [new_output("display_data", own["data"], metadata=own["metadata"]) for own in cell.outputs]
        tags = notebook.cells[at].metadata.get("tags", []) if number in places else []
        if number in places or outputs:
            ran.setdefault(at, []).append(new_code_cell(cell.source, outputs=outputs, metadata={"tags": tags}))
    merged = []
    for at, saved in enumerate(notebook.cells):
        if "parameters" in saved.metadata.get("tags", []):
            merged.append(new_code_cell(parameters, metadata={"tags": ["parameters"]}))
        elif saved.cell_type != "code":
            merged.append(saved)
        merged += ran.get(at, [])
    return nbformat.v4.new_notebook(cells=merged, metadata={"kernelspec": notebook.metadata.get("kernelspec", {})})


def _places(saved: list[NotebookNode], cells: list[Cell]) -> dict[int, int]:
    """For the executed cells that have one, the position of the saved cell. Sure matches are made first."""
    free = {at: cell for at, cell in enumerate(saved) if cell.cell_type == "code"}
    places: dict[int, int] = {}
    for least in (1, 0.5):
        for number, cell in reversed(list(enumerate(cells))):
            if number not in places and free:
                at = max(free, key=lambda at: _likeness(cell, free[at]))
                if _likeness(cell, free[at]) >= least:
                    places[number] = at
                    del free[at]
    return places


def _likeness(cell: Cell, saved: NotebookNode) -> float:
    return 1 if cell.id == saved.get("id") else SequenceMatcher(None, cell.source.split(), saved.source.split()).ratio()
