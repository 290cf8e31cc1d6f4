import json
import linecache
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import jupytext
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings
from matplotlib.figure import Figure

from helpers.models.features import TableFeatures
from helpers.runs.command import studies
from helpers.tables.layout import Table, column_kinds
from helpers.tables.schema import Schema

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def public():
    """The path of a public data set; the test is skipped without it."""

    def path_of(name):
        path = Path(os.environ.get("STUDIES_DATA", "unset"), name)
        if not path.exists():
            pytest.skip("STUDIES_DATA does not hold the public data sets")
        return path

    return path_of


@pytest.fixture
def read(tmp_path):
    """Text or bytes, saved under a name and read as a typed table."""

    def read_typed(content, name="table.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = Table(path, **options)
        cells = table.cells()
        return table.parser.typed(cells, column_kinds(cells, table.parser))

    return read_typed


@pytest.fixture
def features_of():
    def make(table, date=None, **options):
        return TableFeatures(Schema(column_kinds(table), date), **options)

    return make


@pytest.fixture(scope="session")
def bookings():
    """A small simulated table with a planted signal in `lead` and `channel`."""
    rng, rows = np.random.default_rng(0), 1_200
    table = pd.DataFrame(
        {
            "ref": [f"{number:05}" for number in rng.permutation(rows)],
            "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D")).strftime(
                "%Y-%m-%d"
            ),
            "lead": rng.gamma(2, 30, rows).round(),
            "price": rng.normal(100, 20, rows).round(2),
            "channel": rng.choice(["web", "phone", "desk"], rows),
            "shop": [f"S{number}" for number in rng.integers(14, size=rows)],
        }
    )
    return table.assign(
        gone=(rng.logistic(size=rows) < table["lead"] / 25 + 1.5 * (table["channel"] == "web") - 3.5).astype(int)
    )


@pytest.fixture(scope="session")
def order_lines():
    """Simulated order lines of 500 customers over 460 days."""
    rng, parts = np.random.default_rng(0), []
    for customer in range(500):
        days = rng.integers(300) + np.cumsum(rng.exponential(1 / max(rng.gamma(1, 0.025), 1e-3), rng.geometric(0.08)))
        parts.append(
            pd.DataFrame({"who": f"{customer:04}", "day": days[days < 460].astype(int), "size": rng.lognormal(3, 0.5)})
        )
    lines = pd.concat(parts, ignore_index=True)
    when = pd.Timestamp("2022-01-01") + pd.to_timedelta(lines["day"], "D")
    return pd.DataFrame(
        {"who": lines["who"], "when": when, "paid": (lines["size"] * rng.gamma(4, 0.25, len(lines))).round(2)}
    )


@pytest.fixture
def awkward_folder(tmp_path):
    """A Parquet folder with everything that engines disagree on, and each customer's spend by hand."""
    folder = tmp_path / "paid=9" / "lines"
    late = pd.Timestamp("2024-01-02 23:30", tz="America/New_York")
    parts = {
        "shop=007/a.parquet": pd.DataFrame({"who": [1.1, 2.0], "when": late, "paid": [41, 3]}, [7, 9]),
        "shop=007/b.pq": pd.DataFrame({"who": [1.2], "when": late + pd.Timedelta(days=1), "paid": 42.39, "note": "x"}),
        "_temporary/a.parquet": pd.DataFrame({"who": [2.0], "when": late, "paid": 1_000}),
    }
    for name, part in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        part.to_parquet(folder / name)
    return folder, {"1.1": 41, "1.2": 42.39, "2": 3}


@pytest.fixture
def command():
    return lambda *words: CliRunner().invoke(studies, [str(word) for word in words])


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """A study's cells run in this process, where warnings are errors. Charts are built but not rasterised."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)

    def run(study, table=None, to_score=None, out="run", own_code="", **parameters):
        for name, frame in (("data", table), ("score_data", to_score)):
            if frame is not None:
                frame.to_csv(parameters.setdefault(name, tmp_path / f"{name}.csv"), index=False)
        namespace = {"__name__": "__main__"}
        for number, cell in enumerate(jupytext.read(ROOT / "notebooks" / f"{study}.py").cells):
            if cell.cell_type == "code":
                source = cell.source + f"\n{own_code}\n" * ("your-code" in cell.metadata.get("tags", []))
                name = f"<cell {number}>"
                linecache.cache[name] = (len(source), None, source.splitlines(True), name)  # As a kernel keeps it.
                exec(compile(source, name, "exec"), namespace)
                if "parameters" in cell.metadata.get("tags", []):
                    namespace |= {"budget": "quick", "output_dir": tmp_path / out, **parameters}
        return Finished(tmp_path / out)

    return run


class Finished:
    def __init__(self, folder):
        self.folder = folder
        self.metrics = json.loads((folder / "metrics.json").read_bytes())
        self.scores = pd.read_csv(folder / "scores.csv", dtype={0: str}, keep_default_na=False)

    def columns_with(self, code):
        return {found["column"] for found in self.metrics["findings"] if found["code"] == code}


@pytest.fixture(scope="session")
def nbval(tmp_path_factory):
    """nbval on a copy of a committed notebook, with one piece of its code replaced if asked. Each is run once."""

    @cache
    def check(study, threads=2, old="", new=""):
        folder = tmp_path_factory.mktemp(study)
        shutil.copy(ROOT / "notebooks" / "conftest.py", folder)
        text = (ROOT / "notebooks" / f"{study}.ipynb").read_text(encoding="utf-8")
        assert old in text
        (folder / f"{study}.ipynb").write_text(text.replace(old, new), encoding="utf-8")
        words = [
            sys.executable,
            "-m",
            "pytest",
            "--nbval",
            "--nbval-current-env",
            "-x",
            "-q",
            "-p",
            "no:hypothesispytest",
        ]
        done = subprocess.run(
            words, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": str(threads)}, capture_output=True, text=True
        )
        return done, folder / "runs" / study

    return check


@pytest.fixture(scope="session")
def example_run(nbval):
    """The folder that a study's built-in example left when nbval ran it."""
    return lambda study: Finished(nbval(study, 2)[1])
