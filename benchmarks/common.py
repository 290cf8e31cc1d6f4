"""What the benchmarks share: timing, running the product as a user does, and running a peer in its own environment."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
WORK = ROOT / "runs" / "benchmarks"
PEERS = Path(os.environ.get("STUDIES_PEERS", ROOT / ".venv-peers"), "bin", "python")
STUDIES = Path(sys.executable).with_name("studies")
# How each classification study runs on the simulated registrations.
KEYS = {"target": "Dropped_Course", "id_column": "Client_ID", "date_column": "Course_Start_Date"}
CLASSIFIERS = {"cancellation_risk": {}, "unseen_categories": {"group_column": "Agent_ID"}, "imbalance_protocol": {}}


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def measured(command: Sequence[object], status: int = 0) -> Cost:
    """A command's wall time and the peak memory of its largest process."""
    # A small process in between keeps this one's memory out of the child's peak.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();done = subprocess.run(sys.argv[1:], "
        "stdout=subprocess.DEVNULL);print(done.returncode, time.perf_counter() - start, "
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", probe, *map(str, command)], capture_output=True, text=True, check=True)
    code, seconds, peak = done.stdout.split()
    if int(code) != status:
        raise RuntimeError(f"{command} exited with {code}: {done.stderr[-2000:]}")
    return Cost(float(seconds), int(peak) / (1e9 if sys.platform == "darwin" else 1e6))


def _options(file: Path | None, parameters: dict[str, object]) -> list[object]:
    return [*(["-f", file] if file else []), *(word for pair in parameters.items() for word in ("-p", *pair))]


def run_study(study: str, name: str, file: Path | None = None, **parameters: object) -> tuple[dict[str, Any], Cost]:
    """`studies run` into WORK / name. Returns its metrics and what it cost."""
    cost = measured([STUDIES, "run", study, *_options(file, parameters), "--out", WORK / name])
    return json.loads((WORK / name / "metrics.json").read_bytes()), cost


def run_papermill(study: str, file: Path | None = None, **parameters: object) -> Cost:
    options = _options(file, parameters | {"output_dir": WORK / f"plain_{study}"})
    return measured(
        [STUDIES.with_name("papermill"), ROOT / "notebooks" / f"{study}.ipynb", WORK / "out.ipynb", *options]
    )


def score(name: str, file: Path, out: str, *options: str) -> Cost:
    """`studies score` with the run in WORK / name. The scores are thrown away."""
    with TemporaryDirectory(dir=WORK) as folder:
        return measured([STUDIES, "score", WORK / name, file, "--out", Path(folder, out), *options])


def run_peer(peer: str, train: pd.DataFrame, test: pd.DataFrame, target: str, holdout: int = 0) -> dict[str, Any]:
    """A peer's probabilities, quoted AUC and seconds. The last `holdout` rows of `train` are its validation set."""
    train.to_parquet(WORK / "peer_train.parquet")
    test.drop(columns=target).to_parquet(WORK / "peer_test.parquet")
    measured([PEERS, ROOT / "benchmarks" / "peers.py", peer, WORK, target, holdout])
    result = json.loads((WORK / "peer_result.json").read_bytes())
    return result | {"probability": np.array(result["probability"])}


def report(title: str, rows: dict[str, dict[str, Any]] | pd.DataFrame) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index") if isinstance(rows, dict) else rows
    print(f"\n## {title}\n\n{table.round(4).to_string(na_rep='')}", flush=True)
