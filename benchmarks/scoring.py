"""`studies score` on simulated registrations, beside the bare prediction of the model that it applies."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import CLASSIFIERS, KEYS, WORK, report, run_study, score, timed
from helpers.data.simulate_registrations import simulate_registrations
from helpers.models.base import as_matrix
from helpers.models.blend import Blend
from helpers.models.boosters import Trees
from helpers.models.rebalancing import Arm
from helpers.runs.saved import load_model

PIECES, PIECE, FEW = 20, 250_000, 1_000
CSV, FOLDER = WORK / "large.csv", WORK / "large"


def bare_calls(model: Any, frame: pd.DataFrame) -> Iterator[Callable[[], Any]]:
    """The libraries' own prediction calls, on inputs that are ready. A router is timed whole, on ready features."""
    if isinstance(model, Blend | Arm):
        for member in model.fitted_.values() if isinstance(model, Blend) else model.members_:
            yield from bare_calls(member, frame)
    elif not isinstance(model, Trees):
        yield partial(model.decision_function, frame)
    elif model.library == "catboost":
        yield partial(model.native_.predict, model.catboost_data(frame), "RawFormulaVal")
    else:
        predict = model.native_.inplace_predict if model.library == "xgboost" else model.native_.predict
        yield partial(predict, np.ascontiguousarray(as_matrix(frame)))


def write_large(piece: pd.DataFrame, typed: pd.DataFrame) -> None:
    """The piece again and again under new ids: as text in one file, and typed in a folder."""
    rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for number in range(PIECES):
        ids = {KEYS["id_column"]: np.arange(PIECE) + number * PIECE}
        piece.assign(**ids).to_csv(CSV, index=False, header=not number, mode="a" if number else "w")
        typed.assign(**ids).to_parquet(FOLDER / f"{number:02}.parquet", index=False)


def by_way(run: str, few: Path) -> None:
    """Parquet with and without Spark. A few rows show what each costs before the first row is scored."""
    rows = {}
    for way, engine in {"Default": "duckdb", **({"Local Spark": "spark"} if find_spec("pyspark") else {})}.items():
        small, large = (score(run, file, "scores.parquet", "--engine", engine) for file in (few, FOLDER))
        rows[way] = {f"{FEW:,} rows, s": small.seconds, f"{PIECES * PIECE:,} rows, s": large.seconds}
        rows[way]["GB"] = large.gigabytes if engine == "duckdb" else np.nan
    report(f"Scoring Parquet with {run}", rows)


def main() -> None:
    simulate_registrations(60_000, seed=1).table.to_csv(known := WORK / "registrations.csv", index=False)
    for study, more in CLASSIFIERS.items():
        run_study(study, f"scoring_{study}", data=known, **KEYS, **more)
    piece = simulate_registrations(2 * PIECE, seed=2).table[:PIECE].drop(columns=KEYS["target"])
    first = f"scoring_{next(iter(CLASSIFIERS))}"
    typed = load_model(WORK / first).pipeline[0].schema.typed(piece)
    write_large(piece, typed)
    piece[:FEW].to_csv(WORK / "few.csv", index=False)
    typed.assign(**{KEYS["id_column"]: np.arange(PIECE)})[:FEW].to_parquet(WORK / "few.parquet", index=False)
    rows = {}
    for study in CLASSIFIERS:
        shipped = load_model(WORK / (run := f"scoring_{study}")).pipeline
        calls = list(bare_calls(shipped[-1], shipped[0].transform(piece)))
        bare = sum(timed(call)[1] for call in calls * PIECES)
        small, large = (score(run, file, "scores.csv") for file in (WORK / "few.csv", CSV))
        rows[study] = {
            f"{FEW:,} rows, s": small.seconds,
            f"{PIECES * PIECE:,} rows, s": large.seconds,
            "bare s": bare,
            "ratio": large.seconds / bare,
            "GB": large.gigabytes,
        }
    report("Scoring CSV", rows)
    by_way(first, WORK / "few.parquet")
