"""The run folder. Results are written aside and moved in together, so that a failed run leaves the last one whole."""

import json
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from helpers.digest import digest
from helpers.findings import UnpublishedError, UserError

MANIFEST = ".run-files.json"
FAILED_NOTEBOOK = "failed.ipynb"
STAGING, AMONG_OTHERS = ".staging-", ".studies-staging-"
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
def _owning(scratch: Path) -> Iterator[None]:
    """Hold a scratch folder's lock, and remove both afterwards. The lock of a process that was killed is free."""
    owned = FileLock(f"{scratch}.lock", timeout=0)
    owned.acquire()
    try:
        yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        owned.release()
        with suppress(OSError):
            Path(owned.lock_file).unlink()


@contextmanager
def staging(folder: Path, prefix: str = STAGING) -> Iterator[Path]:
    """A scratch folder on the same disk as the results. Those that killed runs left there are cleared."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for left in [path for path in folder.glob(f"{prefix}*") if path.is_dir()]:
                with suppress(OSError), _owning(left):
                    pass
            stack.enter_context(_owning(scratch := folder / f"{prefix}{uuid.uuid4().hex}"))
            scratch.mkdir()
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another output folder.") from error
        yield scratch


def _free_name(path: Path) -> Path:
    return next(other for other in (path.with_stem(f"{path.stem}-{n}") for n in count(1)) if not other.exists())


def kept_aside(staged: Path, name: Path, error: Exception) -> UnpublishedError:
    """Keep finished results under a free name like this one, and give the error that says so."""
    kept = staged.rename(_free_name(name))
    return UnpublishedError(
        f"The results could not be moved into place: {error}. A file may be open in another program. "
        f"Earlier results are untouched, and the new ones are complete in {kept}."
    )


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
                    moves.append((path, _free_name(path.with_stem(f"{path.stem}.edited"))))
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


def publish_run(staged: Path, folder: Path) -> None:
    """Publish a finished run or, if that fails, keep it whole in a folder beside the last one's files."""
    try:
        publish(staged, folder)
    except (OSError, UserError) as error:
        (staged / MANIFEST).unlink(missing_ok=True)
        raise kept_aside(staged, folder / "unpublished", error) from error
