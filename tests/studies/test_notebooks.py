import ast
import json
import os
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import jupytext
import pytest
from nbval.plugin import IPyNbCell

from helpers.runs.parameters import STUDIES

ROOT = Path(__file__).parents[2]
each_study = pytest.mark.parametrize("study", STUDIES)


def cells(study, suffix):
    return jupytext.read(ROOT / "notebooks" / f"{study}{suffix}").cells


@each_study
def test_the_pair_holds_the_same_cells(study):
    source, executed = (
        [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in cells(study, suffix)]
        for suffix in (".py", ".ipynb")
    )
    assert source == executed


@each_study
def test_the_committed_notebook_has_outputs_to_compare_and_no_warning(study):
    code = [cell for cell in cells(study, ".ipynb") if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert len(outputs) > 25 and {output.output_type for output in outputs} == {"display_data"}


@each_study
def test_no_variable_shadows_a_parameter(study):
    code = "\n".join(
        cell.source
        for cell in cells(study, ".py")
        if cell.cell_type == "code" and cell.metadata.get("tags") != ["parameters"]
    )
    nodes = list(ast.walk(ast.parse(code)))
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    assert not (bound | {node.name for node in nodes if isinstance(node, ast.alias)}) & set(STUDIES[study].model_fields)


@each_study
def test_nbval_passes_and_the_metrics_hold(study, nbval, example_run):
    done = nbval(study, 2)[0]
    assert done.returncode == 0, done.stdout[-4_000:]
    metrics = example_run(study).metrics
    baseline = json.loads((ROOT / "tests" / "baselines" / f"{study}.json").read_text())
    for name in ("value", "low", "high"):
        assert metrics["expected"][name] == pytest.approx(baseline["expected"][name], rel=0.005)
    assert metrics["rows"] == baseline["rows"]
    assert sorted({found["code"] for found in metrics["findings"]}) == baseline["findings"]


def test_nbval_passes_with_one_thread(nbval):
    done = nbval("cancellation_risk", 1)[0]
    assert done.returncode == 0, done.stdout[-4_000:]


def test_nbval_fails_when_a_model_s_result_changes(nbval):
    done = nbval("cancellation_risk", 2, "rate=0.12, depth=5", "rate=0.12, depth=1")[0]
    assert done.returncode == 1 and "mismatch" in done.stdout


@pytest.mark.parametrize(
    ("stored", "found", "passes"),
    [
        ("ROC-AUC 0.812, total 229,246", "ROC-AUC 0.813, total 229,250", True),
        ("depth 2", "depth 4", False),
        ("from 2024-01-01", "from 2024-01-02", False),
        ("from 2024-01-01", "from 2025-01-01", False),
        ("+0.001", "-0.001", False),
        ("1,200 rows", "1,201 rows", False),
    ],
)
def test_nbval_allows_for_last_digits_and_nothing_else(stored, found, passes, monkeypatch):
    monkeypatch.setattr(IPyNbCell, "sanitize", IPyNbCell.sanitize)  # Put back afterwards.
    figures = runpy.run_path(ROOT / "notebooks" / "conftest.py")["Figures"]
    assert (figures(stored) != found) != passes


def test_the_built_wheel_runs_a_study_on_its_own(tmp_path, bookings):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    bookings.to_csv(tmp_path / "past.csv", index=False)
    code = f"import helpers.runs.command as own; assert own.__file__.startswith({str(site)!r}); own.studies()"
    words = ["run", "cancellation_risk", "-p", "data", "past.csv", "-p", "target", "gone", "-p", "budget", "quick"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", code, *words], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "Expect a ROC-AUC" in (tmp_path / "runs" / "cancellation_risk" / "report.html").read_text(encoding="utf-8")
