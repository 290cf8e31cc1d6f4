"""The time that a user waits: at start-up, on the built-in examples, and as a simulated table grows."""

import numpy as np
import pandas as pd

from benchmarks.common import CLASSIFIERS, KEYS, STUDIES, WORK, measured, report, run_papermill, run_study, score
from helpers.data.simulate_registrations import simulate_registrations
from helpers.runs import parameters

DRAWN = 12_000


def start_up() -> None:
    commands = {
        "studies --help": ([STUDIES, "--help"], 0),
        "a bad parameter": ([STUDIES, "run", "customer_value", "-p", "seed", "x"], 2),
    }
    rows = {name: {"seconds": np.median([measured(*how).seconds for _ in range(5)])} for name, how in commands.items()}
    report("Start-up, median of five", rows)


def examples() -> None:
    rows = {
        study: {"studies run": run_study(study, study)[1], "papermill": run_papermill(study)}
        for study in parameters.STUDIES
    }
    large = run_study("imbalance_protocol", "protocol_large", simulated_rows=150_000, budget="standard")[1]
    report("The built-in examples", rows | {"imbalance_protocol, 150,000 rows, standard": {"studies run": large}})


def sized_tables() -> dict[str, pd.DataFrame]:
    rng, base = np.random.default_rng(0), simulate_registrations(DRAWN, seed=3).table
    noise = pd.DataFrame(rng.normal(size=(len(base), 9 * base.shape[1])).round(3)).add_prefix("noise_")
    split = {
        name: base[name] + "-" + rng.choice(list("abcdefghij"), len(base))
        for name in ("Agent_ID", "Company_ID", "Origin_Country")
    }
    return {
        f"{len(base):,} rows, {base.shape[1]} columns": base,
        "ten times the rows": simulate_registrations(10 * DRAWN, seed=3).table,
        "ten times the columns": base.join(noise),
        "ten times the levels": base.assign(**split),
    }


def ten_times() -> None:
    """At the quick budget. Each model then scores the table that it learned from."""
    rows = {}
    for size, table in sized_tables().items():
        table.to_csv(file := WORK / "sized.csv", index=False)
        for study, more in CLASSIFIERS.items():
            given = {"data": file, "budget": "quick", **KEYS, **more}
            rows[study, size] = {
                "studies run": run_study(study, f"sized_{study}", **given)[1],
                "papermill": run_papermill(study, **given),
                "studies score": score(f"sized_{study}", file, "scores.csv"),
            }
    report("The classification studies as the table grows", rows)


def main() -> None:
    start_up()
    examples()
    ten_times()
