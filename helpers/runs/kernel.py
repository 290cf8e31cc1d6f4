"""What a kernel that lives through edits knows: what the parameters cell says now, and how each cell has fared."""

import ast
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Any

from IPython import get_ipython

from helpers.findings import UserError

MARK, INJECTED = "# Parameters", "# Parameters\n"
_PLAIN = (str, int, float, list, dict, type(None))
RUN_ALL = "Run all cells from the top; fits that have not changed are remembered."


@dataclass
class Cell:
    """One execution of a cell, and what it displayed. Only JupyterLab gives cells an id."""

    source: str
    id: str | None = None
    outputs: list[dict[str, Any]] = field(default_factory=list)
    failed: bool = False


class Recorder:
    """Each cell's latest execution since the run began."""

    def __init__(self, shell: Any) -> None:
        self.cells: dict[str, Cell] = {}
        self.current = Cell("")
        self.settings: Cell | None = None
        self.run: Any = None
        self.said: dict[int, dict[str, Any]] = {}
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        if hasattr(shell.display_pub, "register_hook"):
            shell.display_pub.register_hook(self._keep)

    def _begin(self, info: Any) -> None:
        self.current = Cell(info.raw_cell, info.cell_id)
        self.cells[info.cell_id or info.raw_cell] = self.current
        if info.raw_cell.lstrip().startswith(MARK):
            self.settings, self.run = self.current, None

    def _end(self, result: Any) -> None:
        if result is None or result.info is None:
            return
        if not self.current.source:  # The cell that made this recorder.
            self.current.source, self.current.id = result.info.raw_cell, result.info.cell_id
            self.cells[self.current.id or self.current.source] = self.current
        self.current.failed = not result.success

    def _keep(self, message: dict[str, Any]) -> dict[str, Any]:
        if message["msg_type"] == "display_data" and not message["content"]["metadata"].get("private"):
            self.current.outputs.append(message["content"])
        return message

    def restart(self) -> None:
        """Forget the last run, so that nothing more is published under it. A failed parameters cell still counts."""
        self.run, self.cells = None, {key: cell for key, cell in self.cells.items() if cell is self.current}
        if self.settings and self.settings.failed:
            raise UserError("The parameters cell stopped before its end. Correct it, and run it again.")

    def check_whole(self, run: Any) -> None:
        """Refuse to publish what may come from variables of another run."""
        failed = [cell for cell in self.cells.values() if cell.failed]
        if self.run is not run:
            raise UserError(f"Nothing is published, since the parameters have been set again. {RUN_ALL}")
        if failed:
            first = failed[0].source.strip().partition("\n")[0]
            raise UserError(f"Nothing is published, since the cell that starts with {first!r} failed. {RUN_ALL}")


@cache
def recorder() -> Recorder | None:
    shell = get_ipython()
    return None if shell is None else Recorder(shell)


def _names(source: str) -> tuple[list[str], set[str]]:
    """The names that a cell assigns at its top level, and those that it reads."""
    assigned: list[str] = []
    read: set[str] = set()

    def visit(node: ast.AST, scoped: bool) -> None:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            read.add(node.id)
        elif isinstance(node, ast.Name) and not scoped:
            assigned.append(node.id)
        for child in ast.iter_child_nodes(node):
            visit(child, scoped or isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension))

    with suppress(SyntaxError):
        visit(ast.parse(source), False)
    return assigned, read


def _sets_parameters(source: str) -> bool:
    return source.lstrip().startswith(MARK) or "data" in _names(source)[0]


def is_constant(name: str, read: Collection[str], known: Collection[str]) -> bool:
    """Whether a name in the parameters cell is the user's own, and not a slip for a parameter's.

    >>> [is_constant(name, {"folder"}, ["exclude", "seed"]) for name in ("SEED", "folder", "vat", "exlude", "seed")]
    [True, True, True, False, False]
    """
    own = name.isupper() or name.startswith("_") or name in read or not get_close_matches(name, known, cutoff=0.7)
    return own and name not in known


def said_now(namespace: Mapping[str, Any], known: Collection[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the parameters cell set when it last ran, less the user's constants; and what papermill injected after it.

    Without a history of cells, as in a script, the namespace is all there is to go by.
    """
    history = list(namespace.get("In", []))[:-1]
    numbers = [n for n, source in enumerate(history) if _sets_parameters(source) and not source.startswith(INJECTED)]
    if not numbers:
        hidden = getattr(get_ipython(), "user_ns_hidden", {})
        others = [name for name, value in namespace.items() if name in hidden or not isinstance(value, _PLAIN)]
        return {name: value for name, value in namespace.items() if not is_constant(name, others, known)}, {}
    number, live = numbers[-1], recorder()
    assigned, read = _names(history[number])
    following = "".join(history[number + 1 : number + 2])
    injected = _names(following)[0] if following.startswith(INJECTED) else []
    values = {name: namespace[name] for name in [*assigned, *injected] if name in namespace}
    values = live.said.setdefault(number, values) if live else values  # A later cell may have reused a name.
    own = {name for name in assigned if is_constant(name, read, known)}
    said = {name: value for name, value in values.items() if name not in own}
    return said, {name: said[name] for name in injected if name in said}
