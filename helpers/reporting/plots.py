"""General charts. Each takes a table and a title that says what to see, and shows itself."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from helpers.reporting.theme import BLUE, COLOURS, GREY, RED, chart, clipped


def rows_height(count: int) -> float:
    return 0.75 + 0.23 * count


def name_rows(axes: Axes, names: pd.Index, most: int = 40) -> np.ndarray:
    """Label one row per name, from the top, and give their positions."""
    positions = np.arange(len(names))
    axes.set_yticks(positions, [clipped(name, most) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    return positions


def log_axis(axes: Axes, which: str) -> None:
    """A logarithmic axis with plain numbers on it."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def bars(panels: pd.Series | Mapping[str, pd.Series], title: str, label: str, most: int = 12) -> None:
    """Horizontal bars, in one panel or in several named ones."""
    named = {"": panels} if isinstance(panels, pd.Series) else panels
    shown = {name: values.head(most) for name, values in named.items() if len(values)}
    if not shown:
        return
    with chart(title, len(shown), height=rows_height(max(map(len, shown.values())) + 1)) as panes:
        for axes, (name, values) in zip(panes, shown.items(), strict=True):
            axes.barh(
                name_rows(axes, values.index, 44 if len(shown) == 1 else 28),
                values,
                color=np.where((values > 0) & (values.min() < 0), RED, BLUE),
            )
            axes.set(xlabel=label, title=clipped(name, 36))
            axes.xaxis.set_major_locator(MaxNLocator(5))


def _whiskers(
    axes: Axes, values: pd.Series, table: pd.DataFrame, names: pd.Index, baseline: float | None, most: int
) -> None:
    positions = name_rows(axes, names, most)
    axes.hlines(positions, table["low"], table["high"], color=BLUE)
    axes.plot(values, positions, "o", color=BLUE, markersize=5)
    if baseline is not None:
        axes.axvline(baseline, color=GREY, linestyle="--", linewidth=1)


def intervals(table: pd.DataFrame, column: str, title: str, label: str, baseline: float | None = None) -> None:
    """A point for each row's `column`, with a line from its `low` to its `high`."""
    if table.empty:
        return
    with chart(title, height=rows_height(len(table))) as (axes,):
        _whiskers(axes, table[column], table, table.index, baseline, 48)
        axes.set_xlabel(label)


def rates(panels: Mapping[str, pd.DataFrame], overall: float, title: str) -> None:
    """Rates by group with their intervals and row counts, beside the overall rate."""
    panels = {name: table for name, table in panels.items() if len(table)}
    if not panels:
        return
    with chart(title, len(panels), height=0.3 + rows_height(max(map(len, panels.values())))) as panes:
        for axes, (name, table) in zip(panes, panels.items(), strict=True):
            names = pd.Index([f"{clipped(level, 20)} ({rows:,})" for level, rows in table["rows"].items()])
            _whiskers(axes, table["rate"], table, names, overall, 34)
            axes.set(title=clipped(name, 34), xlabel="rate of the event", xlim=(0, None))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.set_major_locator(MaxNLocator(4))


def rate_over_time(table: pd.DataFrame, scored_dates: pd.Series | None, title: str) -> None:
    with chart(title, height=2.7) as (axes,):
        axes.fill_between(table.index, table["low"], table["high"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(table.index, table["rate"], "o-", markersize=3, label="labelled rows, with a 90% band")
        if scored_dates is not None and scored_dates.notna().any():
            axes.axvspan(scored_dates.min(), scored_dates.max(), color=RED, alpha=0.15, label="rows to score")
        axes.set(ylabel="rate of the event", xlabel="date", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="best")


def lines(panels: Mapping[str, pd.DataFrame], title: str, label: str, dashed: str = "training") -> None:
    """A line per column against the index, whose name labels the axis. Columns that start with `dashed` are dashed.

    An index that spans orders of magnitude gets a logarithmic axis.
    """
    with chart(title, len(panels), height=2.8) as panes:
        for axes, (name, table) in zip(panes, panels.items(), strict=True):
            for number, (column, values) in enumerate(table.items()):
                style = "--" if str(column).startswith(dashed) else "-"
                marker = "o" if len(table) <= 15 else None
                axes.plot(
                    values.dropna(),
                    style,
                    marker=marker,
                    markersize=4,
                    color=COLOURS[number % len(COLOURS)],
                    label=clipped(column, 44),
                )
            axes.set(title=clipped(name, 44), xlabel=table.index.name, ylabel=label)
            if table.index.dtype.kind in "if" and 0 < 500 * table.index.min() < table.index.max():
                log_axis(axes, "x")
            elif table.index.dtype.kind == "i":
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend()


def correlations(matrix: pd.DataFrame, title: str) -> None:
    if len(matrix) < 2:
        return
    with chart(title, height=1 + 0.3 * len(matrix)) as (axes,):
        numbers = [str(number + 1) for number in range(len(matrix))]
        names = [f"{clipped(name)}  {number}" for name, number in zip(matrix.index, numbers, strict=True)]
        style = {"vmin": -1, "vmax": 1, "cmap": "vlag", "annot": True, "fmt": ".2f", "annot_kws": {"size": 8}}
        sns.heatmap(
            matrix, ax=axes, xticklabels=numbers, yticklabels=names, cbar_kws={"label": "rank correlation"}, **style
        )
        axes.tick_params(rotation=0)


def scatter(points: pd.DataFrame, colourings: Mapping[str, pd.Series], title: str) -> None:
    """The same points, from the table's first two columns, once for each way of colouring them."""
    with chart(title, len(colourings), height=4) as panes:
        for axes, (name, groups) in zip(panes, colourings.items(), strict=True):
            for colour, (group, inside) in zip(
                ["#bbbbbb", *COLOURS], groups.groupby(groups, observed=True).indices.items(), strict=False
            ):
                axes.scatter(
                    points.iloc[inside, 0],
                    points.iloc[inside, 1],
                    s=5,
                    alpha=0.5,
                    linewidths=0,
                    zorder=1 + 1 / len(inside),
                    color=colour,
                    label=clipped(group, 24),
                )
            axes.set(title=name, xlabel=points.columns[0], ylabel=points.columns[1])
            axes.legend(markerscale=3, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
