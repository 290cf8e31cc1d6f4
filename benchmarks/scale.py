"""Streamed scoring beside bare prediction, start-up, and the classification studies at ten times the size."""

from importlib.util import find_spec
from shutil import rmtree

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, STUDIES, WORK, measured, report, run_study, timed
from helpers.data.simulate_registrations import simulate_registrations
from helpers.runs.saved import load_model

SCORED_ROWS, PIECE = 5_000_000, 250_000
KEYS = {"target": "Dropped_Course", "id_column": "Client_ID", "date_column": "Course_Start_Date"}


def scoring() -> None:
    """The bare time is the members' own prediction on ready features: one piece, times the number of pieces."""
    simulate_registrations(60_000, seed=1).table.to_csv(WORK / "registrations.csv", index=False)
    run_study("cancellation_risk", "registrations", data=WORK / "registrations.csv", **KEYS)
    piece = simulate_registrations(2 * PIECE, seed=2).table[:PIECE].drop(columns=KEYS["target"])
    large = WORK / "large.csv"
    rmtree(folder := WORK / "large", ignore_errors=True)
    folder.mkdir()
    shipped = load_model(WORK / "registrations").pipeline
    typed = shipped[0].inputs_.typed(piece)
    for start in range(0, SCORED_ROWS, PIECE):
        ids = {KEYS["id_column"]: np.arange(start, start + PIECE)}
        piece.assign(**ids).to_csv(large, index=False, header=not start, mode="a" if start else "w")
        typed.assign(**ids).to_parquet(folder / f"{start:08}.parquet", index=False)
    frame = shipped[0].transform(typed)
    bare = timed(shipped[-1].decision_function, frame)[1] * SCORED_ROWS / PIECE
    ways = {
        "CSV to CSV": [large, "--out", WORK / "scores.csv"],
        "Parquet to Parquet": [folder, "--out", WORK / "scores.parquet"],
    }
    if find_spec("pyspark"):
        rmtree(WORK / "spark_scores", ignore_errors=True)
        ways["Parquet on local Spark"] = [folder, "--out", WORK / "spark_scores", "--engine", "spark"]
    rows = {"Bare prediction": {"seconds": bare}}
    rows |= {way: measured([STUDIES, "score", WORK / "registrations", *words])._asdict() for way, words in ways.items()}
    report(f"Scoring {SCORED_ROWS:,} rows", pd.DataFrame(rows).T.assign(ratio=lambda table: table["seconds"] / bare))


def start_up() -> None:
    commands = {
        "studies --help": ([STUDIES, "--help"], 0),
        "a bad parameter": ([STUDIES, "run", "customer_value", "-p", "seed", "x"], 2),
    }
    report(
        "Start-up, median of five",
        {name: {"seconds": np.median([measured(*how).seconds for _ in range(5)])} for name, how in commands.items()},
    )


def ten_times() -> None:
    """At the quick budget, so that the difference is the data's."""
    rng, base = np.random.default_rng(0), simulate_registrations(12_000, seed=3).table
    tables = {
        "10,000 rows, 29 columns": base,
        "ten times the rows": simulate_registrations(120_000, seed=3).table,
        "ten times the columns": base.join(
            pd.DataFrame(rng.normal(size=(len(base), 261)).round(3)).add_prefix("noise_")
        ),
        "ten times the levels": base.assign(
            **{
                name: base[name] + "-" + rng.choice(list("abcdefghij"), len(base))
                for name in ("Agent_ID", "Company_ID", "Origin_Country")
            }
        ),
    }
    rows = {}
    for name, table in tables.items():
        table.to_csv(file := WORK / "sized.csv", index=False)
        rows[name] = {}
        for study, more in {
            "cancellation_risk": {},
            "unseen_categories": {"group_column": "Agent_ID"},
            "imbalance_protocol": {},
        }.items():
            cost = run_study(study, f"sized_{study}", data=file, budget="quick", **KEYS, **more)[1]
            rows[name][study] = f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB"
    report("The classification studies as the table grows", rows)


def examples() -> None:
    papermill, rows = STUDIES.with_name("papermill"), {}
    for notebook in sorted((ROOT / "notebooks").glob("*.ipynb")):
        plain = measured([papermill, notebook, WORK / "out.ipynb", "-p", "output_dir", WORK / f"plain_{notebook.stem}"])
        rows[notebook.stem] = {
            "studies run": run_study(notebook.stem, notebook.stem)[1].seconds,
            "papermill": plain.seconds,
        }
    large = run_study("imbalance_protocol", "protocol_large", simulated_rows=150_000, budget="standard")[1]
    report(
        "Seconds on the built-in examples",
        rows | {"imbalance_protocol, 150,000 rows, standard": {"studies run": large.seconds}},
    )


def main() -> None:
    start_up()
    scoring()
    examples()
    ten_times()
