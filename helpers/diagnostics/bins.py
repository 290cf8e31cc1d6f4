"""Binning shared by the screens: quantile bins that give a dominant value and missing values their own."""

import numpy as np
import pandas as pd

from helpers.tables.privacy import Rounding, short

__all__ = ["bin_edges", "bin_numbers", "binned", "named_bins", "short"]


def bin_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Each bin's lowest value, but for the first's. A value in a fifth or more of the rows stands alone."""
    present = np.sort(values[np.isfinite(values)])
    distinct, counts = np.unique(present, return_counts=True)
    if len(distinct) <= bins:
        return distinct[1:]
    heavy = np.flatnonzero(counts >= len(present) / 5)
    rest = present[~np.isin(present, distinct[heavy])] if len(heavy) else present
    cuts = rest[np.arange(1, bins) * len(rest) // bins]
    edges = np.unique(np.concatenate([cuts, distinct[heavy], distinct[heavy[heavy + 1 < len(distinct)] + 1]]))
    return edges[edges > distinct[0]]


def bin_numbers(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """0 for missing, then the bins in order."""
    return np.where(np.isfinite(values), np.searchsorted(edges, values, side="right") + 1, 0)


def binned(column: pd.Series, bins: int) -> np.ndarray:
    """A feature's bin numbers. A category's are its levels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(dtype=int)
    values = column.to_numpy(dtype=float)
    return bin_numbers(values, bin_edges(values, bins))


def named_bins(column: pd.Series, bins: int) -> pd.Series:
    """A feature's bins as ordered categories that a reader understands, under names that show no row's value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes = binned(column, bins)
    spans = column.groupby(codes).agg(["min", "max"])
    rounding = Rounding(column)
    names = {code: "(missing)" if code == 0 else rounding.span(low, high) for code, low, high in spans.itertuples()}
    return pd.Series(
        pd.Categorical(pd.Series(codes).map(names), list(dict.fromkeys(names.values()))), column.index, name=column.name
    )
