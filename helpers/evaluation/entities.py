"""Rows that belong together, as one entity's or as copies, and how far a fold may let a model recognise them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

TOLERANCE = 0.05


def group_numbers(groups: pd.Series | np.ndarray) -> np.ndarray:
    """Groups numbered from 0. A row without a group is a group of its own."""
    codes, distinct = pd.factorize(groups)
    return np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes)


@dataclass(frozen=True)
class Entities:
    """For each way of belonging together, every labelled row's group, and which rows to score return to one."""

    groups: list[np.ndarray]
    returning: list[np.ndarray]

    @classmethod
    def of(cls, keys: Iterable[tuple[pd.Series, pd.Series | None]]) -> "Entities":
        """From pairs of keys: the labelled rows', and those of the rows to score if they are known."""
        pairs = list(keys)
        returning = [np.array([] if later is None else later.isin(own.dropna()), dtype=bool) for own, later in pairs]
        return cls([group_numbers(own) for own, _ in pairs], returning)

    def __getitem__(self, rows: np.ndarray) -> "Entities":
        return Entities([group_numbers(group[rows]) for group in self.groups], self.returning)

    def scoring(self, rows: np.ndarray) -> "Entities":
        """As if only these were the rows to score."""
        return Entities(self.groups, [mask[rows] if len(mask) else mask for mask in self.returning])

    @property
    def shares(self) -> list[float]:
        """The share of judged rows that may return. Without rows to score it is none."""
        return [float(mask.mean()) if len(mask) else 0.0 for mask in self.returning]

    def clusters(self) -> np.ndarray:
        """The units that are independent of each other."""
        return _joined(self.groups)

    def owners(self, seed: int) -> np.ndarray:
        """The groups that a random split keeps on one side. Enough are broken up for the right share to return."""
        rng, kept = np.random.default_rng(seed), []
        for group, share in zip(self.groups, self.shares, strict=True):
            sizes = np.bincount(group)
            broken = rng.random(len(sizes)) * np.mean(sizes[group] > 1) < share
            kept.append(np.where(broken[group], len(sizes) + np.arange(len(group)), group))
        return _joined(kept)

    def like_scored(self, train: np.ndarray, test: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """A split in which as many judged rows return as among the rows to score.

        Judged rows are left out, up to half of them. Past that, groups leave training, up to a third of its rows.
        """
        rng = np.random.default_rng(seed)
        for group, share in zip(self.groups, self.shares, strict=True):
            returns = np.isin(group[test], group[train])
            if not returns.any() or (share > 0 and abs(returns.mean() - share) <= TOLERANCE):
                continue
            order = rng.permutation(np.unique(group[test][returns]))
            if (lacking := (1 - share) * len(test) / 2 - (~returns).sum()) > 0:
                gained, lost = (
                    np.bincount(group[rows], minlength=len(group))[order].cumsum() for rows in (test, train)
                )
                count = min(np.searchsorted(gained, lacking) + 1, max(1, np.searchsorted(lost, len(train) / 3)))
                train = train[~np.isin(group[train], order[:count])]
                returns = np.isin(group[test], group[train])
            too_many = returns if returns.mean() > share else ~returns
            wanted = share if returns.mean() > share else 1 - share
            spared = round((~too_many).sum() * wanted / (1 - wanted)) if wanted < 1 else len(test)
            spared = spared if too_many is returns else max(spared, len(test) // 2 - returns.sum())
            test = np.delete(test, rng.permutation(np.flatnonzero(too_many))[spared:])
        return train, test


def _joined(groups: list[np.ndarray]) -> np.ndarray:
    """One numbering, in which rows are together if any chain of groups links them."""
    if len(groups) == 1:
        return group_numbers(groups[0])
    rows = np.arange(len(groups[0]))
    firsts = np.concatenate([pd.Series(rows).groupby(group).transform("first") for group in groups])
    links = sparse.coo_array((np.ones(len(firsts)), (np.tile(rows, len(groups)), firsts)), shape=(len(rows),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1]
