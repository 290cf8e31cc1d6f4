"""Execute the paired notebooks on their built-in examples, and store the figures that the tests hold them to."""

import json
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

from helpers.runs.parameters import STUDIES

ROOT = Path(__file__).parents[1]

for study in sys.argv[1:] or STUDIES:
    notebook = jupytext.read(ROOT / "notebooks" / f"{study}.py")
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            record_timing=False,
            extra_arguments=["--log-level=ERROR"],
            resources={"metadata": {"path": folder}},
        ).execute()
        metrics = json.loads(Path(folder, "runs", study, "metrics.json").read_bytes())
    del notebook.metadata["language_info"]
    nbformat.write(notebook, ROOT / "notebooks" / f"{study}.ipynb")
    baseline = {
        "expected": metrics["expected"],
        "rows": metrics["rows"],
        "findings": sorted({found["code"] for found in metrics["findings"]}),
    }
    (ROOT / "tests" / "baselines" / f"{study}.json").write_text(json.dumps(baseline, indent=1) + "\n")
    print(f"Refreshed {study}")
