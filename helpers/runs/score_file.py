"""`studies score`: a saved model applied to a new file, without a kernel."""

import datetime as dt
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from helpers.data.files import WORKBOOKS
from helpers.data.public import locate
from helpers.data.tables import Spelling, Table
from helpers.evaluation.intervals import Interval
from helpers.findings import UserError
from helpers.runs.output import holds_scores, write_table
from helpers.runs.saved import load_model
from helpers.runs.scorer import Scorer
from helpers.runs.spark_scoring import score_on_spark


def score_file(
    run_folder: Path,
    file: str,
    out: Path,
    reading: Mapping[str, Any],
    reasons: bool = False,
    as_of: dt.date | None = None,
    engine: str = "duckdb",
) -> list[str]:
    """Write the scores whole or not at all, and return what the user should read."""
    model, path = load_model(run_folder), locate(file)
    # The training file's encoding says nothing about this one. Its formats only settle what is ambiguous.
    settled = model.reading | {"encoding": None} | {name: value for name, value in reading.items() if value}
    classifies = isinstance(model, Scorer)
    if as_of if classifies else reasons:
        raise UserError(
            f"{'--as-of is for a customer-value model' if classifies else '--reasons is for a classifier'}, "
            f"and {run_folder} holds none."
        )
    if classifies and engine == "spark":
        return _on_spark(
            run_folder,
            model,
            path if path.exists() else file,
            out,
            Spelling(path.name, settled["date_format"], settled["decimal"]),
            reasons,
        )
    table = file if engine == "spark" and not path.exists() else Table(path, **settled)
    options = {"reasons": reasons} if classifies else {"as_of": as_of, "engine": engine}
    if out.suffix.lower() in {*WORKBOOKS, ".zip", ".gz"}:
        raise UserError(
            f"Scores are written as CSV or Parquet, so {out.name} would not open. End its name in .csv or .parquet."
        )
    if out.exists() and (out.is_dir() or out.resolve() == path.resolve() or not holds_scores(out, model.columns())):
        raise UserError(f"{out} exists and is not a file of this model's scores. Move it, or choose another `--out`.")
    out.parent.mkdir(parents=True, exist_ok=True)
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=out.parent) as scratch:
        staged = Path(scratch, out.name)
        write_table(
            _with_progress(model.score_file(table, notes, **options), notes, table if classifies else None), staged
        )
        staged.replace(out)
    return notes


def _on_spark(
    run_folder: Path, scorer: Scorer, source: Path | str, out: Path, spelling: Spelling, reasons: bool
) -> list[str]:
    if out.exists() or out.suffix.lower() == ".csv":
        raise UserError(f"Spark writes a new folder of Parquet files, which {out} cannot be. Choose another `--out`.")
    # On a cluster the path is resolved by Spark's own file system, so an absolute one is passed as it is.
    score_on_spark(run_folder, scorer, source, out.absolute(), spelling, reasons)
    return [f"Quoted ROC-AUC: {Interval(*scorer.expected):.3f}. For drift findings, score a sample without --engine."]


def _with_progress(batches: Iterable[pd.DataFrame], notes: list[str], table: Any) -> Iterator[pd.DataFrame]:
    console, rows = Console(stderr=True), 0
    columns = TextColumn("Scoring"), BarColumn(), TextColumn("{task.completed:,} rows"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for batch in batches:
            yield batch
            rows += len(batch)
            progress.update(task, completed=rows, total=table and (table.lines or None))
    notes.append(f"Scored {rows:,} rows.")
