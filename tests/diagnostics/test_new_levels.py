import numpy as np
import pandas as pd

from helpers.diagnostics import drift
from helpers.diagnostics.levels import unseen_counts

KNOWN = pd.DataFrame({"shop": list("abc") * 20 + ["rare"], "price": np.arange(61) / 7})


def test_an_aliased_level_is_not_new(features_of):
    features = features_of(KNOWN, aliases={"shop": {"old a": "a", "e": "d"}}).fit(KNOWN)
    scored = pd.DataFrame({"shop": ["old a"] * 5 + ["d", "D ", "e", "f", "rare"], "price": 1.5})
    counts = unseen_counts(features, KNOWN, np.arange(61) % 2, scored).loc["shop"]
    assert counts[["new levels", "rows in the largest", "share of scored rows"]].tolist() == [2, 3, 0.4]


def test_a_stream_of_new_levels_is_counted_in_full_but_not_kept(features_of, monkeypatch):
    monkeypatch.setattr(drift, "MOST_NEW_LEVELS", 15)
    features = features_of(KNOWN).fit(KNOWN)
    comparison = drift.compare(features, KNOWN, KNOWN)
    for batch in range(10):
        table = pd.DataFrame({"shop": [f"new{batch}x{number}" for number in range(10)], "price": 1.5})
        comparison.add(table, features.transform(table))
    (message,) = [found.message for found in comparison.findings() if found.code == "UNSEEN_LEVELS"]
    assert "over 15 levels" in message and "in 100 of the 161 scored rows" in message
    assert len(comparison.unseen["shop"]) == 20
