"""The holdout ledger: which declaration has seen which test rows. It lives in the run's folder and outlasts reruns."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from helpers.findings import Finding, UserError, listing
from helpers.runs.folder import lock, staging

LEDGER = "ledger.json"
# Rows are recorded as the smallest of their hashes, a fair sample that reveals no row.
_RECORDED_ROWS = 1_000
_SHARED = 0.02


def _entries(path: Path) -> list[dict[str, Any]]:
    try:
        entries = json.loads(path.read_bytes())["holdout_ledger"] if path.exists() else []
        return [{"declaration": dict(entry["declaration"]), "rows": list(entry["rows"])} for entry in entries]
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{path} is damaged, or is no holdout ledger. Restore it, or choose another output folder."
        ) from None


def record_look(folder: Path, declaration: Mapping[str, Any], row_hashes: np.ndarray) -> list[Finding]:
    """Write down that the declaration is about to see these rows. The finding says if another one saw them first."""
    hashes = [f"{value:016x}" for value in np.unique(row_hashes).tolist()]
    entry: dict[str, Any] = {"declaration": dict(declaration), "rows": hashes[:_RECORDED_ROWS]}
    with staging(folder) as scratch, lock(folder):
        entries = _entries(folder / LEDGER)
        if entry not in entries:
            entries.append(entry)
            (scratch / LEDGER).write_text(json.dumps({"holdout_ledger": entries}), encoding="utf-8")
            (scratch / LEDGER).replace(folder / LEDGER)
    now = set(hashes)
    for earlier in entries[: entries.index(entry)]:
        before = earlier["declaration"]
        changed = [name for name in declaration if name in before and before[name] != declaration[name]]
        if changed and len(now.intersection(earlier["rows"])) >= _SHARED * len(earlier["rows"]):
            message = (
                "Another declaration has already seen these test rows; "
                f"this one differs in {listing(f'`{name}`' for name in changed)}. Its results are exploratory. "
                "Confirm them on rows that no run has judged."
            )
            return [Finding("EXPLORATORY", None, message)]
    return []
