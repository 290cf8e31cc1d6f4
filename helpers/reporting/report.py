"""An executed notebook as one HTML file that opens offline: the verdict first, the code folded away."""

import copy
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from nbconvert import HTMLExporter
from nbformat import NotebookNode

from helpers.findings import PRESSING
from helpers.reporting.markup import marked

TEMPLATE = Path(__file__).with_name("report.html.j2")


def render(notebook: NotebookNode, metrics: Mapping[str, Any]) -> str:
    """Left out: the cells that hold the user's paths, advice on editing, and the summary that the top repeats."""
    notebook = copy.deepcopy(notebook)
    hidden = {"parameters", "injected-parameters", "editing", "summary"}
    notebook.cells = [cell for cell in notebook.cells if not hidden & set(cell.metadata.get("tags", []))]
    title, contents = metrics["study"], []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            if heading := re.match(r"# (.+)\n*", cell.source):
                title, cell.source = heading[1], cell.source[heading.end() :]
            if heading := re.match(r"## (.+)", cell.source):
                contents.append(heading[1])
                cell.metadata["section"] = len(contents)

    def rank(finding: Mapping[str, Any]) -> tuple[int, str]:
        return [*PRESSING, finding["code"]].index(finding["code"]), finding["code"]

    grouped = [(code, list(same)) for (_, code), same in groupby(sorted(metrics["findings"], key=rank), rank)]
    exporter = HTMLExporter(template_file=str(TEMPLATE), exclude_anchor_links=True, filters={"marked": marked})
    page = {"title": title, "contents": contents, "metrics": metrics, "findings": grouped}
    return exporter.from_notebook_node(notebook, {"page": page})[0]
