"""The run folder. Results are written aside and moved in together, so that a failed run leaves the last one whole."""

import json
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock

from helpers.digest import digest
from helpers.findings import UserError

MANIFEST = ".run-files.json"
FAILED_NOTEBOOK = "failed.ipynb"
RESULTS = ("report.html", "notebook.ipynb", "scores.csv", "metrics.json", "model/model.json")


def lock(folder: Path) -> FileLock:
    return FileLock(folder / ".run.lock")


def _written(folder: Path) -> dict[str, str]:
    """The files that runs wrote here, with their digests. A name that leads out of the folder is not believed."""
    try:
        listed = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}
    return {name: sha for name, sha in listed.items() if (folder / name).resolve().is_relative_to(folder.resolve())}


def check_free(folder: Path, names: tuple[str, ...] | list[str] = RESULTS) -> None:
    """Refuse a folder in which a result would replace something that no run wrote."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. The run needs a folder.")
    ours = _written(folder)
    for name in names:
        path = folder / name
        if (path.exists() and name not in ours) or path.parent.is_file():
            raise UserError(f"{path} exists, and no run wrote it. Move it, or choose another output folder.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as the results."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".staging-", dir=folder))
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another output folder.") from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """The moves take milliseconds; Ctrl-C or a request to stop during them is passed over."""
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {stop: signal.signal(stop, signal.SIG_IGN) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def publish(staged: Path, folder: Path, replace_all: bool = True) -> None:
    """Move the staged files in, and with `replace_all` the last run's out: all of it, or none of it.

    A result that someone has edited since is kept under another name.
    """
    new = {path.relative_to(staged).as_posix(): digest(path) for path in sorted(staged.rglob("*")) if path.is_file()}
    with lock(folder), staging(folder) as bin_, _uninterrupted():
        check_free(folder, list(new))
        old = _written(folder)
        (staged / MANIFEST).write_text(json.dumps(new if replace_all else old | new, indent=1), encoding="utf-8")
        moves = []
        for number, (name, sha) in enumerate(old.items()):
            path = folder / name
            if path.is_file() and (name in new or replace_all):
                if digest(path) == sha:
                    moves.append((path, bin_ / str(number)))
                elif name in new:
                    aside = (path.with_stem(f"{path.stem}.edited-{n}") for n in count(1))
                    moves.append((path, next(other for other in aside if not other.exists())))
        moves += [(staged / name, folder / name) for name in [*new, MANIFEST]]
        done: list[tuple[Path, Path]] = []
        try:
            for source, target in moves:
                target.parent.mkdir(exist_ok=True)
                source.replace(target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                target.replace(source)
            raise
