"""A study's built-in example."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Example:
    """Its tables, the parameters that name its columns, and what a simulator knows and a user would not."""

    source: str
    parameters: dict[str, Any]
    table: pd.DataFrame
    to_score: pd.DataFrame | None = None
    truth: pd.DataFrame | None = None
