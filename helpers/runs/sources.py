"""The cells that a classification study starts from: the user's files, or the built-in example."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pandas as pd

from helpers.data.example import Example
from helpers.findings import Finding
from helpers.runs.run import Run
from helpers.tables.parsing import Formats, ValueParser


@dataclass(frozen=True)
class Source:
    """One table as read, with the lines that were no rows as counts and as findings."""

    cells: pd.DataFrame
    parser: ValueParser = field(default_factory=lambda: ValueParser("the example"))
    skipped: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Sources:
    """`truth` is what only a simulator knows."""

    data: Source
    to_score: Source | None
    truth: pd.DataFrame | None = None


def read_sources(run: Run, example: Callable[[], Example]) -> Sources:
    """Read `data` and `score_data`. Without `data`, the example brings its own parameters too."""
    if run.parameters.data is not None:
        sources = Sources(_read(run, "data"), None)
    else:
        built_in = example()
        run.parameters, run.source = run.parameters.with_defaults(built_in.parameters), built_in.source
        later = None if run.parameters.score_from or built_in.to_score is None else Source(built_in.to_score)
        sources = Sources(Source(built_in.table), later, built_in.truth)
    if not run.parameters.score_data:
        return sources
    return replace(sources, to_score=_read(run, "score_data", sources.data.parser.found))


def _read(run: Run, parameter: str, trained: Formats | None = None) -> Source:
    table = run.open(parameter, trained)
    return Source(table.cells(), table.parser, table.skipped, table.findings(scored=parameter != "data"))
