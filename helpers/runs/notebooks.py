"""Where the studies' notebooks are, and editable copies of them."""

import json
import re
from pathlib import Path

from helpers.findings import UserError
from helpers.runs.parameters import STUDIES, model_of


def source_of(study: str) -> Path:
    """A study's py:percent source: inside the installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "notebooks" / f"{model_of(study).study}.py"
    checkout = package.parent / "notebooks" / installed.name
    return installed if installed.exists() else checkout


def find_notebook(study: str) -> tuple[str, Path]:
    """The study's name and its notebook, from a name or from the path of an edited copy."""
    path = Path(study)
    if study in STUDIES or path.suffix not in (".py", ".ipynb"):
        return study, source_of(study)
    if not path.is_file():
        raise UserError(f"There is no notebook {study!r}.")
    started = re.search(r"""start_run\(\\?["'](\w+)""", path.read_text(encoding="utf-8"))
    if started is None:
        raise UserError(f"{path.name} never calls start_run, so it is no copy of a study. Make one with `studies new`.")
    return started[1], path


def parameter_file(study: str) -> str:
    """Every parameter, commented out, under its description."""
    lines = [f"# Parameters of {study}. Remove the # before a name to set it."]
    for name, field in model_of(study).model_fields.items():
        lines += ["", f"# {field.description}", f"# {name}: {json.dumps(field.default)}"]
    return "\n".join(lines) + "\n"


def copy_study(study: str, folder: Path) -> list[Path]:
    """Write a paired notebook and a parameter file. Nothing is overwritten."""
    import jupytext

    notebook = jupytext.read(source_of(study))
    paths = [folder / f"{study}{suffix}" for suffix in (".py", ".ipynb", ".yaml")]
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} exists already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    jupytext.write(notebook, paths[1])
    jupytext.write(notebook, paths[0], fmt="py:percent")
    paths[2].write_text(parameter_file(study), encoding="utf-8")
    return paths
