import numpy as np
import pandas as pd
import pytest

from helpers.diagnostics import drift
from helpers.diagnostics.leakage import screen
from helpers.diagnostics.levels import pick_group, unseen_counts
from helpers.diagnostics.robustness import verdict_on
from helpers.diagnostics.segments import weak_segments
from helpers.evaluation.intervals import Interval


@pytest.fixture
def planted():
    rng, rows = np.random.default_rng(0), 5_000
    honest, loan, coin = rng.normal(size=rows), rng.lognormal(9, 1, rows), rng.integers(2, size=rows)
    outcome = (3 * honest + rng.logistic(size=rows) > 2).astype(int)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(500, size=rows), "D")
    table = {
        "honest": honest,
        "noise": rng.normal(size=rows),
        "status": np.where(outcome, "lost", "kept"),
        "refund": np.where(outcome, rng.random(rows), np.nan),
        "loan": loan,
        "repaid": loan * np.where(outcome, rng.uniform(0.3, 0.95, rows), 1),
        "heads": coin,
        "tails": coin ^ outcome,
        "parking": (1 - outcome) * (rng.random(rows) < 0.08),
        "start": start,
        "review": start + pd.to_timedelta(rng.integers(1, 90, size=rows), "D"),
    }
    return pd.DataFrame(table), outcome


def test_the_screen_finds_what_was_planted_and_nothing_else(planted, features_of):
    table, outcome = planted
    found = screen(features_of(table, "start"), table, outcome)
    assert {"status", "refund"} < set(found.leaks) and len(found.leaks) == 4
    assert {"loan", "repaid"} & set(found.leaks) and {"heads", "tails"} & set(found.leaks)
    assert found.suspects == ["parking"]
    assert "review" in screen(features_of(table, "start"), table, outcome, dated_at_decision=True).leaks


def test_kept_and_group_columns_stay_and_derived_ones_are_screened(planted, features_of):
    table, outcome = planted
    features = features_of(table, "start", group="status", derived={"share": {"ratio": ["repaid", "loan"]}})
    found = screen(features, table, outcome, keep=["refund"])
    assert "share" in found.leaks and not {"status", "refund"} & set(found.leaks)
    assert {finding.column for finding in found.findings if finding.code == "LEAK"} == {"refund", *found.leaks}


def test_drift_is_found_where_it_is_and_only_there(bookings, features_of):
    table = bookings[["lead", "price", "channel"]]
    features = features_of(table).fit(table[:600])
    before, same = features.schema.typed(table[:600]), features.schema.typed(table[600:])
    moved = features.schema.typed(table[600:].assign(price=table["price"] + 30).replace({"desk": "kiosk"}))
    assert drift.compare(features, before, same).findings() == []
    assert drift.adversarial(features, before, same)[0] == pytest.approx(0.5, abs=0.08)
    assert {(found.code, found.column) for found in drift.compare(features, before, moved).findings()} == {
        ("DRIFT", "price"),
        ("DRIFT", "channel"),
        ("UNSEEN_LEVELS", "channel"),
    }
    assert drift.adversarial(features, before, moved)[1].index[0] == "price"


def test_the_weak_segment_comes_first():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": pd.Categorical(rng.choice(list("abc"), 3_000))})
    outcome = rng.integers(2, size=3_000)
    assert (
        weak_segments(frame, outcome, rng.random(3_000) + outcome * (frame["shop"] != "b").to_numpy()).index[0]
        == "shop: b"
    )


def test_the_column_that_matters_is_picked_even_if_it_holds_numbers(features_of):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"batch": rng.integers(20, size=2_000), "colour": rng.choice(list("rgb"), 2_000)})
    scored = pd.DataFrame({"batch": rng.integers(10, 30, size=500) * 1.0, "colour": rng.choice(list("rxyz"), 500)})
    features = features_of(table).fit(table)
    assert (
        pick_group(unseen_counts(features, features.schema.typed(table), (table["batch"] % 2).to_numpy(), scored))[0]
        == "batch"
    )


@pytest.mark.parametrize(
    ("difference", "events", "guardrails", "verdict"),
    [
        ((0.03, 0.01, 0.05), 100, True, "supported"),
        ((0.03, 0.01, 0.05), 100, False, "inconclusive"),
        ((0.03, 0.01, 0.05), 20, True, "inconclusive"),
        ((0.02, -0.01, 0.05), 100, True, "inconclusive"),
        ((0.004, 0.001, 0.008), 100, True, "refuted"),
        ((-0.03, -0.05, -0.01), 100, True, "refuted"),
    ],
)
def test_verdicts(difference, events, guardrails, verdict):
    assert verdict_on(Interval(*difference), 0.01, events, True, guardrails)[0] == verdict
