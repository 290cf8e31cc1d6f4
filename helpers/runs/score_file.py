"""`studies score`: a saved model applied to a new file, without a kernel."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from helpers.data.files import WORKBOOKS
from helpers.data.public import locate
from helpers.data.tables import Table
from helpers.findings import UserError
from helpers.runs.output import holds_scores, write_table
from helpers.runs.saved import load_model


def score_file(run_folder: Path, file: str, out: Path, reading: Mapping[str, Any], **options: Any) -> list[str]:
    """Write the scores whole or not at all, and return what the user should read."""
    model = load_model(run_folder)
    # The training file's encoding says nothing about this one. Its formats only settle what is ambiguous.
    settled = model.reading | {"encoding": None} | {name: value for name, value in reading.items() if value}
    table = Table(locate(file), **settled)
    if out.suffix.lower() in {*WORKBOOKS, ".zip", ".gz"}:
        raise UserError(
            f"Scores are written as CSV or Parquet, so {out.name} would not open. End its name in .csv or .parquet."
        )
    if out.exists() and (out.is_dir() or out.samefile(table.path) or not holds_scores(out, model.columns())):
        raise UserError(f"{out} exists and is not a file of this model's scores. Move it, or choose another `--out`.")
    out.parent.mkdir(parents=True, exist_ok=True)
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=out.parent) as scratch:
        staged = Path(scratch, out.name)
        write_table(_with_progress(model.score_file(table, notes, **options), notes), staged)
        staged.replace(out)
    return notes


def _with_progress(batches: Iterable[pd.DataFrame], notes: list[str]) -> Iterator[pd.DataFrame]:
    console, rows = Console(stderr=True), 0
    columns = TextColumn("Scoring"), BarColumn(), TextColumn("{task.completed:,} rows"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for batch in batches:
            yield batch
            rows += len(batch)
            progress.update(task, completed=rows)
    notes.append(f"Scored {rows:,} rows.")
