"""New levels: which column has them, how much it matters, and where they lie among the known ones."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances

from helpers.diagnostics.describe import explained_share
from helpers.findings import UserError
from helpers.models.dense import DenseEncoder
from helpers.models.features import TableFeatures
from helpers.tables.labels import Vocabulary
from helpers.tables.privacy import masked_level

FEWEST_LEVELS = 3
_CODE_SHARE, _COMPONENTS, _PCA_ROWS = 0.2, 10, 10_000
_NO_GROUP = (
    f"No categorical column has {FEWEST_LEVELS} or more levels. Name the one whose levels may be new in `group_column`."
)


def _numbered_levels(known: pd.Series, new: pd.Series) -> bool:
    """Whole numbers that repeat in training and yet are often new when scored are codes, whatever their name."""
    values, sizes = known.dropna().to_numpy(), known.value_counts()
    if len(sizes) > len(known) / 10 or (values % 1).any():
        return False
    return bool((~new.dropna().isin(sizes.index)).mean() >= _CODE_SHARE > 10 * (sizes == 1).sum() / len(known))


def unseen_counts(
    features: TableFeatures, table: pd.DataFrame, outcome: np.ndarray, scored: pd.DataFrame | None
) -> pd.DataFrame:
    """Every categorical column: its new levels, and the share of the outcome's variance that its levels explain."""
    names = features.named("category")
    if scored is not None:
        names += [
            name for name in features.named("number") if name in scored and _numbered_levels(table[name], scored[name])
        ]
    rows = {}
    for name in names:
        known = features.vocabularies_.get(name) or Vocabulary.learn(table[name])
        later = table[name][:0] if scored is None or name not in scored else scored[name]
        sizes = known.unseen(later).counts
        rows[name] = {
            "levels": len(known.levels),
            "new levels": len(sizes),
            "rows in the largest": max(sizes, default=0),
            "share of scored rows": sum(sizes) / (len(later) or np.nan),
            "share of outcome explained": max(explained_share(known.encode(table[name]) + 1, outcome), 0),
        }
    if not rows:
        raise UserError(_NO_GROUP)
    counts = pd.DataFrame.from_dict(rows, orient="index")
    return counts.sort_values(["share of scored rows", "share of outcome explained"], ascending=False)


def pick_group(counts: pd.DataFrame) -> tuple[str, str]:
    """The column with the most at stake, and why."""
    counts = counts[counts["levels"] >= FEWEST_LEVELS]
    if counts.empty:
        raise UserError(_NO_GROUP)
    share, strength = counts["share of scored rows"].fillna(0), counts["share of outcome explained"]
    if not share.any():
        return str(strength.idxmax()), "no new level has been seen yet, and its levels explain most of the outcome"
    why = "it has the most at stake, as the share of rows with a new level times what its levels explain"
    return str((share * (strength + 0.001)).idxmax()), why


def level_map(
    features: TableFeatures, table: pd.DataFrame, outcome: np.ndarray, scored: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both files on their first two principal components, and each new level's distance from the known ones.

    Distances are between levels' centres in the first ten components, as multiples of the usual gap between known
    levels.
    """
    column = str(features.group)
    parts = [
        table.assign(**{"\0": np.where(outcome, "event", "no event")}),
        *([] if scored is None else [scored.assign(**{"\0": "to score"})]),
    ]
    parts = [part.iloc[:: len(part) // _PCA_ROWS + 1] for part in parts]
    frame = pd.concat([features.transform(part) for part in parts], ignore_index=True).drop(columns=column)
    matrix = DenseEncoder().fit_transform(frame)
    pca = PCA(min(_COMPONENTS, matrix.shape[1]), svd_solver="covariance_eigh")
    points = pd.DataFrame(pca.fit_transform(matrix))
    known = features.vocabularies_[column]
    labels = pd.concat([part[column].astype("str") for part in parts], ignore_index=True)
    level, new = known.clean(labels), known.encode(labels) == Vocabulary.UNSEEN
    sizes = level.value_counts()
    level = level.cat.rename_categories(
        [masked_level(column, number, sizes[name]) or name for number, name in enumerate(level.cat.categories, 1)]
    )
    centres, new_centres = (points[rows].groupby(level[rows], observed=True).mean() for rows in (~new, new))
    usual = np.median(np.sort(pairwise_distances(centres[:2000]), axis=1)[:, 1]) or np.nan
    nearest = pairwise_distances(new_centres, centres).min(axis=1) if new.any() else np.array([])
    distances = pd.DataFrame({"rows shown": level[new].value_counts()[new_centres.index], "distance": nearest / usual})
    largest = distances["rows shown"].nlargest(5).index
    shown = np.where(
        new, np.where(level.isin(largest), "new: " + level.astype("str"), "other new levels"), "known levels"
    )
    axes = {
        f"component {n + 1} ({share:.1%} of variance)": points[n]
        for n, share in enumerate(pca.explained_variance_ratio_[:2])
    }
    axes |= {"(one feature only)": 0 * points[0]} if len(axes) < 2 else {}
    status = pd.Categorical(np.concatenate([part["\0"] for part in parts]), ["to score", "no event", "event"])
    return pd.DataFrame(axes).assign(level=shown, outcome=status), distances.sort_values("distance", ascending=False)
