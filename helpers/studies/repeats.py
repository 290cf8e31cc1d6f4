"""Which rows of a table belong together: those of one entity, and copies of a row under any id or date."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from helpers.findings import Finding
from helpers.tables.labels import Vocabulary, entity_keys
from helpers.tables.names import match_column

FEWEST_ENTITIES, FEWEST_COPIES = 20, 0.01


def scored_keys(cells: pd.DataFrame | None, name: str) -> pd.Series | None:
    column = None if cells is None else match_column(name, cells.columns)
    return None if cells is None or column is None else entity_keys(cells[column])


def repeating_column(
    cells: pd.DataFrame,
    outcome: np.ndarray,
    scored: pd.DataFrame | None,
    identifiers: Sequence[str],
    others: Sequence[str],
) -> str | None:
    """An identifier that repeats, or else the finest other column that behaves like one once copies are set aside."""
    for name in identifiers:
        if entity_keys(cells[name]).dropna().duplicated().any():
            return name
    if not others:
        return None
    original = ~cells.drop(columns=list(identifiers)).duplicated().to_numpy()
    cells, outcome = cells[original], outcome[original]
    sizes = {name: cells[name].nunique() for name in others}
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if FEWEST_ENTITIES <= sizes[name] < 0.9 * len(cells):
            keys = entity_keys(cells[name])
            if keys.count() >= len(keys) / 2 and (
                _mostly_new(keys, scored_keys(scored, name)) or _one_fate(keys, outcome)
            ):
                return name
    return None


def _mostly_new(keys: pd.Series, later: pd.Series | None) -> bool:
    """Whether the rows to score return to these keys far less than the labelled rows do."""
    if later is None or later.nunique() < 5:
        return False
    return bool(later.dropna().isin(keys).mean() < keys.dropna().duplicated(keep=False).mean() / 2)


def _one_fate(keys: pd.Series, outcome: np.ndarray) -> bool:
    """Whether a row's outcome is that of its small group far more often than that of the next group.

    Along a strong predictor the next group is as much alike as its own.
    """
    rows = pd.DataFrame({"place": pd.to_numeric(keys, errors="coerce"), "key": keys, "outcome": outcome})
    rows = rows.dropna(subset="key").sample(frac=1, random_state=0).sort_values(["place", "key"])
    groups = rows.groupby("key", sort=False)["outcome"].agg(["first", "last", "size"])
    if not 0.01 <= len(groups) / len(rows) <= 0.8 or groups["size"].max() > 0.05 * len(rows):
        return False
    several = groups.assign(next=groups["first"].shift(-1))[:-1].query("size > 1")
    within, across = ((several["last"] != several[other]).sum() for other in ("first", "next"))
    return bool(within < across / 2 and across - within > 3 * np.sqrt(across + within))


def _column_keys(table: pd.DataFrame) -> pd.DataFrame:
    """Values in a form that is equal in any file, however it spells and stores them."""
    labels = table.select_dtypes("category")
    numbers = table.select_dtypes("float").clip(-1e30, 1e30).astype(np.float32) + 0
    keys = pd.DataFrame({name: Vocabulary().keys(column) for name, column in labels.items()}, table.index)
    return pd.concat([keys, numbers, table.select_dtypes("datetime")], axis="columns")


def _row_keys(keys: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(keys, index=False)


def copy_keys(
    table: pd.DataFrame, outcome: np.ndarray, scored: pd.DataFrame | None
) -> tuple[pd.Series, pd.Series | None] | None:
    """A key that copies share, in each table; or nothing, if rows are alike only as chance would have it.

    Copies are commoner than among shuffled columns, and agree in their outcome.
    """
    names = [name for name in table if scored is None or name in scored]
    if not names:
        return None
    columns = _column_keys(table[names])
    keys = _row_keys(columns)
    copies = keys.duplicated().to_numpy()
    if copies.mean() < FEWEST_COPIES:
        return None
    rng = np.random.default_rng(0)
    by_chance = _row_keys(columns.apply(lambda column: rng.permutation(column.to_numpy()))).duplicated().mean()
    disagree = outcome != pd.Series(outcome).groupby(keys.to_numpy()).transform("first").to_numpy()
    others = outcome[~copies].mean()
    disagree_by_chance = np.mean(np.where(outcome[copies] == 1, 1 - others, others))
    if copies.mean() < 1.5 * by_chance or disagree[copies].mean() > disagree_by_chance / 2:
        return None
    return keys, None if scored is None else _row_keys(_column_keys(scored[names]))


def entity_finding(name: str, keys: pd.Series, later: pd.Series | None) -> Finding:
    message = (
        f"{name} repeats in {keys.dropna().duplicated().sum():,} rows. {_in_folds(keys, later, 'are of a known one')}"
    )
    return Finding("REPEATED_IDS", name, f"{message} Set `entity_column` to choose another column.")


def copy_finding(keys: pd.Series, later: pd.Series | None, outcome: np.ndarray) -> Finding:
    copies = keys.duplicated().to_numpy()
    message = (
        f"{copies.sum():,} rows ({copies.mean():.0%}) are copies of another, but for any id and date. "
        f"{_in_folds(keys, later, 'copy a labelled one')}"
    )
    if abs(outcome.mean() - outcome[~copies].mean()) > 0.1 * min(outcome.mean(), 1 - outcome.mean()):
        message += (
            f" They move the rate of the event from {outcome[~copies].mean():.0%} to {outcome.mean():.0%}, and the "
            "probabilities with it. If they were added to balance the table, take them out."
        )
    return Finding("REPEATED_ROWS", None, message)


def _in_folds(keys: pd.Series, later: pd.Series | None, what: str) -> str:
    if later is None:
        return (
            "No fold is judged on one that it learned from, so the quote is for new ones. "
            "Give rows to score if they will return."
        )
    return f"{later.isin(keys.dropna()).mean():.0%} of the rows to score {what}, and the folds imitate that."
