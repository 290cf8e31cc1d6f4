"""Regenerate reports/ and its index. The public data sets are downloaded unless the data folder has them."""

import shutil
import tempfile
from html import escape
from pathlib import Path

from helpers.runs.execute import execute
from helpers.runs.parameters import check, read_parameter_file

ROOT = Path(__file__).parents[1]
SHIPPED = ROOT / "notebooks" / "parameters"
REPORTS = {
    "cancellation_risk": ("Cancellation risk", "cancellation_risk", read_parameter_file(SHIPPED / "city_hotel.yaml")),
    "unseen_categories": ("Unseen categories", "unseen_categories", {}),
    "customer_value": ("Customer value", "customer_value", read_parameter_file(SHIPPED / "online_retail.yaml")),
    "imbalance_credit": ("Rare outcomes in credit", "imbalance_protocol", {"budget": "standard"}),
    "imbalance_fraud": ("Rare outcomes in fraud", "imbalance_protocol", {"budget": "standard", "scenario": "fraud"}),
}
PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Holdout Studies</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 760px; margin: auto; padding: 1rem">
<h1>Holdout Studies</h1>
{}
</body></html>
"""

entries = []
for name, (title, study, values) in REPORTS.items():
    with tempfile.TemporaryDirectory() as folder:
        metrics = execute(check(study, values | {"output_dir": folder}))
        shutil.copyfile(Path(folder, "report.html"), ROOT / "reports" / f"{name}.html")
    verdict, source = escape(metrics["verdict"][0]), escape(metrics["source"])
    entries.append(f'<h2><a href="{name}.html">{title}</a></h2>\n<p>{verdict}<br><small>{source}</small></p>')
    print(f"Wrote reports/{name}.html")
(ROOT / "reports" / "index.html").write_text(PAGE.format("\n".join(entries)), encoding="utf-8")
