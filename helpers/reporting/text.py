"""Computed sentences and tables. Everything is escaped, so users' text stays text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from IPython.display import display

from helpers.cache import in_jupyterlab
from helpers.evaluation.intervals import Interval
from helpers.findings import Finding
from helpers.reporting.markup import marked

# JupyterLab would otherwise typeset whatever lies between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_WORDS = "\ue000"  # Marks the cells of a column of words, on their way through pandas' escaping.
_PERCENT_WORDS = ("share", "rate", "prevalence", "coverage", "recall", "precision", "fpr", "accuracy", "wape", "smape")


def _emit(html: str) -> None:
    display({"text/html": html}, raw=True)


def say(*sentences: str) -> None:
    """Show a reading of a result. Empty sentences are passed over."""
    if text := " ".join(filter(None, sentences)):
        _emit(f'<p class="reading {_NO_MATH}">{marked(text)}</p>')


def say_findings(findings: Iterable[Finding]) -> None:
    items = "".join(f"<li><b>{marked(found.code)}</b> {marked(found.message)}</li>" for found in findings)
    if items:
        _emit(f'<ul class="found {_NO_MATH}">{items}</ul>')


def say_links(lead: str, links: Mapping[str, str]) -> None:
    items = ", ".join(f'<a href="{quote(address)}">{marked(name)}</a>' for name, address in links.items())
    _emit(f'<p class="reading {_NO_MATH}">{marked(lead)} {items}.</p>')


def preview(table: pd.DataFrame) -> None:
    """Show the first rows to the analyst in JupyterLab. They stay out of the report and of the run's notebook."""
    if in_jupyterlab():
        html = table.head().to_html(border=0, max_cols=30)
        display({"text/html": f'<div class="table {_NO_MATH}">{html}</div>'}, raw=True, metadata={"private": True})


def _column_format(name: str, column: pd.Series) -> str:
    size = column.abs().replace(np.inf, np.nan).max()
    if any(word in name.casefold().split() for word in _PERCENT_WORDS):
        return ".2%" if size < 0.05 else ".1%"
    if name in ("difference", "low", "high") and (column < 0).any():
        return "+.4f" if size < 0.02 else "+.3f"
    if (column.dropna() % 1 == 0).all() or size >= 200:
        return ",.0f"
    return ".4f" if size < 0.1 else ".3f" if size < 10 else ".1f"


def _cell(value: Any, spec: str | None) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, tuple) and pd.isna(value):
        return "–"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, str) or (spec is None and not isinstance(value, float | Interval)):
        return str(value)
    return format(value, spec or (".4g" if isinstance(value, float) else ".3f"))


def show(
    table: pd.DataFrame | pd.Series,
    formats: Mapping[str, str] | str | None = None,
    most: int = 40,
    empty: str = "",
    transposed: bool = False,
) -> None:
    """Show a table's first rows, each column rounded to the digits that mean something, or say `empty`."""
    table = table.to_frame() if isinstance(table, pd.Series) else table
    if table.empty:
        return say(empty)
    texts = {}
    for name, column in table.head(most).items():
        label = str(name[-1] if isinstance(name, tuple) else name)
        spec = formats if isinstance(formats, str) else (formats or {}).get(label)
        if spec is None and column.dtype.kind in "fiu":
            together = ["difference", "low", "high"]
            alike = table[together].stack() if label in together and set(together) <= set(table) else column
            spec = _column_format(label, alike)
        cells = [_cell(value, spec) for value in column.tolist()]
        mark = _WORDS * (column.dtype.kind == "O" and isinstance(name, str) and max(map(len, cells)) > 12)
        texts[mark + name if mark else name] = [mark + cell for cell in cells]
    with pd.option_context("display.max_colwidth", None):
        grid = pd.DataFrame(texts, table.index[:most])
        html = (grid.T if transposed else grid).to_html(border=0, index_names=False)
    # Figures line up on the right, and words on the left.
    html = re.sub(f"<(t[dh])>{_WORDS}", r'<\1 class="words">', html).replace(_WORDS, "")
    more = f"<p>The first {most} of {len(table):,} rows.</p>" if len(table) > most else ""
    _emit(f'<div class="table {_NO_MATH}">{" ".join(html.split())}{more}</div>')


def direction(difference: Interval, higher: str, lower: str, unclear: str) -> str:
    """The words that an interval supports.

    >>> direction(Interval(0.01, -0.01, 0.03), "better", "worse", "level")
    'level'
    """
    return higher if difference.low > 0 else lower if difference.high < 0 else unclear


def difference_in(table: pd.DataFrame, row: str) -> Interval:
    """One row of a table of paired differences."""
    return Interval(*table.loc[row, ["difference", "low", "high"]])


def gain_sentence(table: pd.DataFrame, row: str, measure: str = "ROC-AUC", lower_is_better: bool = False) -> str:
    """What a table of paired differences says of one row. It is empty if the table is."""
    if table.empty:
        return ""
    gain, words = difference_in(table, row), ("a clear gain", "a clear loss")[:: -1 if lower_is_better else 1]
    return f"{row}, {measure} changes by {gain:+.3f}: {direction(gain, words[0], words[1], 'no clear difference')}."


def compared(subject: str, value: float, other: str, other_value: float, spec: str = ".3f") -> str:
    """A sentence on two scores that gets its direction from them. It is empty if either is missing.

    >>> compared("The net scores", 0.80, "the forest", 0.85)
    'The net scores 0.800, less than the forest (0.850).'
    """
    gap = value - other_value
    relation = "about the same as" if abs(gap) < 0.005 * max(1, abs(value)) else "more than" if gap > 0 else "less than"
    return "" if np.isnan(gap) else f"{subject} {value:{spec}}, {relation} {other} ({other_value:{spec}})."


def amount(value: float) -> str:
    """A forecast sum, to the three digits that can mean something.

    >>> amount(2_704_185.37), amount(12.34)
    ('2,700,000', '12')
    """
    return f"{float(f'{value:.3g}'):,.0f}"
