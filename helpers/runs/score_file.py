"""`studies score`: a saved model applied to a new file, without a kernel."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from helpers.data.public import locate
from helpers.findings import UserError
from helpers.runs import folder
from helpers.runs.output import holds_scores, write_table
from helpers.runs.saved import load_model
from helpers.runs.scorer import Scorer
from helpers.runs.spark_scoring import score_on_spark
from helpers.tables.files import WORKBOOKS
from helpers.tables.layout import Table
from helpers.tables.parsing import ValueParser


def score_file(
    run_folder: Path,
    file: str,
    out: Path,
    reading: Mapping[str, Any],
    reasons: bool = False,
    as_of: dt.date | None = None,
    engine: str = "duckdb",
    trust_code: bool = False,
) -> list[str]:
    """Write the scores whole or not at all, and return what the user should read."""
    model, path = load_model(run_folder, trust_code), locate(file)
    # Training's encoding and formats only settle what this file leaves open.
    settled = model.reading | {"encoding": None} | {name: value for name, value in reading.items() if value}
    named_on_spark = engine == "spark" and not path.exists()
    notes: list[str] = []
    if isinstance(model, Scorer):
        if as_of:
            raise UserError(f"--as-of is for a customer-value model, and {run_folder} holds none.")
        if engine == "spark":
            parser = ValueParser(path.name, settled["date_format"], settled["decimal"], model.formats)
            return score_on_spark(run_folder, model, file if named_on_spark else path, out, parser, reasons)
        table = Table(path, **settled, trained=model.formats)
        batches = _with_progress(model.score_file(table, notes, reasons), notes, table)
    else:
        if reasons:
            raise UserError(f"--reasons is for a classifier, and {run_folder} holds none.")
        log = file if named_on_spark else Table(path, **settled, trained=model.formats)
        batches = _with_progress(model.score_file(log, notes, as_of, engine), notes)
    _check_out(out, path, model.columns())
    with folder.staging(out.parent, folder.AMONG_OTHERS) as scratch:
        write_table(batches, staged := scratch / out.name)
        try:
            staged.replace(out)
        except OSError as error:
            raise folder.kept_aside(staged, out.with_stem(f"{out.stem}.new"), error) from error
    return notes


def _check_out(out: Path, source: Path, columns: list[str]) -> None:
    if out.suffix.lower() in {*WORKBOOKS, ".zip", ".gz"}:
        raise UserError(
            f"Scores are written as CSV or Parquet, so {out.name} would not open. End its name in .csv or .parquet."
        )
    if out.exists() and (out.is_dir() or out.resolve() == source.resolve() or not holds_scores(out, columns)):
        raise UserError(f"{out} exists and is not a file of this model's scores. Move it, or choose another `--out`.")


def _with_progress(
    batches: Iterable[pd.DataFrame], notes: list[str], table: Table | None = None
) -> Iterator[pd.DataFrame]:
    """The bar has an end if there is a score for each line of a `table`, whose length shows once reading begins."""
    console, rows = Console(stderr=True), 0
    columns = TextColumn("Scoring"), BarColumn(), TextColumn("{task.completed:,} rows"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for batch in batches:
            yield batch
            rows += len(batch)
            progress.update(task, completed=rows, total=table.lines if table and table.lines else None)
    notes.append(f"Scored {rows:,} rows.")
