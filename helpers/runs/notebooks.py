"""Where the studies' notebooks are, and editable copies of them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helpers.findings import UserError
from helpers.runs.parameters import STUDIES, changed_from_defaults, model_of


def source_of(study: str) -> Path:
    """A study's py:percent source: inside the installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "notebooks" / f"{model_of(study).study}.py"
    checkout = package.parent / "notebooks" / installed.name
    return installed if installed.exists() else checkout


def find_notebook(study: str) -> tuple[str, Path | None]:
    """The study's name, from a name or from the path of an edited copy; and that copy."""
    path = Path(study)
    if study in STUDIES or path.suffix not in (".py", ".ipynb"):
        return model_of(study).study, None
    if not path.is_file():
        raise UserError(f"There is no notebook {study!r}.")
    started = re.search(r"""start_run\(\\?["'](\w+)""", path.read_text(encoding="utf-8"))
    if started is None:
        raise UserError(f"{path.name} never calls start_run, so it is no copy of a study. Make one with `studies new`.")
    return started[1], path


def parameters_cell(study: str, values: Mapping[str, Any] | None = None) -> str:
    """A notebook's first cell: the common parameters with their defaults, or else with these values."""
    model = model_of(study)
    shown = {name: model.model_fields[name].default for name in [*model.common.split(), "budget", "seed", "output_dir"]}
    lines = [
        f"{name} = {json.dumps(value) if isinstance(value, str) else repr(value)}"
        for name, value in (shown | dict(values or {})).items()
    ]
    about = f"# Parameters. Leave `data` unset for the built-in example. `studies list {study}` describes them all."
    return "\n".join([about, *lines])


def read_study(study: str) -> Any:
    """A study as it was shipped, whatever has been saved in its first cell since."""
    import jupytext

    notebook = jupytext.read(source_of(study))
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = parameters_cell(study)
    return notebook


def first_cell_values(study: str, copy: Path) -> dict[str, Any]:
    """The parameters that an edited copy sets in its first cell, which is run here to find them."""
    import jupytext

    from helpers.runs.kernel import said_now

    cells = [cell.source for cell in jupytext.read(copy).cells if "parameters" in cell.metadata.get("tags", [])]
    source, namespace = "\n".join(cells), dict[str, Any]()
    try:
        exec(compile(re.sub(r"(?m)^[%!].*", "", source), "the parameters cell", "exec"), namespace)
    except Exception as error:
        raise UserError(f"The parameters cell of {copy.name} stops at {type(error).__name__}: {error}") from None
    said = said_now(namespace | {"In": [f"# Parameters.\n{source}", ""]}, model_of(study).model_fields)[0]
    return changed_from_defaults(study, said)


def parameter_file(study: str) -> str:
    """Every parameter, commented out, under its description."""
    lines = [f"# Parameters of {study}. Remove the # before a name to set it."]
    for name, field in model_of(study).model_fields.items():
        lines += ["", f"# {field.description}", f"# {name}: {json.dumps(field.default)}"]
    return "\n".join(lines) + "\n"


def copy_study(study: str, folder: Path) -> list[Path]:
    """Write a paired notebook and a parameter file. Nothing is overwritten."""
    import jupytext

    notebook = read_study(study)
    paths = [folder / f"{study}{suffix}" for suffix in (".py", ".ipynb", ".yaml")]
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} exists already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    jupytext.write(notebook, paths[1])
    jupytext.write(notebook, paths[0], fmt="py:percent")
    paths[2].write_text(parameter_file(study), encoding="utf-8")
    return paths
