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
    assert screen(features_of(table, "start"), table, outcome, dated_at_decision=True).leaks == found.leaks


@pytest.fixture
def screened(planted, features_of):
    """The screen of the honest columns and some more, which are made from the outcome and a random generator."""
    table, outcome = planted

    def screen_with(more, date="start", scored=None):
        rows = table[["honest", "noise", "start"]].assign(**more(outcome, np.random.default_rng(1)))
        features = features_of(rows, date)
        later = None if scored is None else features.schema.typed(rows[:500].assign(**scored))
        return screen(features, features.schema.typed(rows), outcome, (), True, later)

    return screen_with


@pytest.mark.parametrize("blank", ["", "None", "not applicable"])
def test_a_column_that_only_events_fill_is_left_out(screened, blank):
    found = screened(lambda y, rng: {"why": np.where(y * (rng.random(len(y)) < 0.4), "moved", blank)})
    assert found.leaks == ["why"]


def test_the_rows_to_score_show_what_is_not_known_yet(screened):
    def more(y, rng):
        return {
            "seconds": rng.gamma(2, 60 + 200 * y).round(),
            "state": np.where(rng.random(len(y)) < 0.5 * y + 0.01, "b", "a"),
        }

    assert screened(more).leaks == screened(more, scored={"noise": 0.0}).leaks == []
    assert (
        screened(more, scored={"seconds": np.nan}).leaks == screened(more, scored={"seconds": 0}).leaks == ["seconds"]
    )
    assert screened(more, scored={"noise": np.nan}).leaks == []
    assert screened(more, scored={"state": "a"}).leaks == ["state"]


@pytest.mark.parametrize(("date", "unit"), [(None, 1), ("start", 30.44)])
def test_a_tenure_that_stops_at_the_event_is_found_with_its_date(screened, planted, date, unit):
    days = (pd.Timestamp("2022-01-01") - planted[0]["start"]).dt.days
    found = screened(lambda y, rng: {"tenure": days * np.where(y, rng.uniform(0.1, 0.9, len(y)), 1) // unit}, date)
    assert found.leaks == ["tenure"]


def test_a_column_that_only_rules_the_event_out_is_kept_with_a_finding(features_of):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"contract": rng.choice(["monthly", "1y", "2y"], 4_000, p=[0.1, 0.45, 0.45])})
    outcome = (table["contract"] == "monthly").to_numpy() * rng.integers(2, size=4_000)
    found = screen(features_of(table), table, outcome)
    assert found.table.loc["contract", "AUC alone"] > 0.96 and (found.leaks, found.suspects) == ([], ["contract"])


def test_no_column_goes_for_its_name_or_for_lying_ahead(screened, planted):
    start = planted[0]["start"]

    def more(y, rng):
        return {
            "days_since_cancel": np.where(y, rng.integers(300, size=len(y)), np.nan),
            "days_since_signup": rng.normal(500 - 100 * y, 100),
            "last_due_date": start + pd.to_timedelta(rng.integers(20, 400, len(y)), "D"),
            "contract_end": start + pd.to_timedelta(np.where(rng.random(len(y)) < 0.2 + 0.6 * y, 30, 730), "D"),
        }

    assert screened(more).leaks == ["days_since_cancel"]


def test_a_date_that_follows_the_outcome_goes_only_beside_another_leak(screened, planted):
    def more(y, rng):
        return {"paid": planted[0]["start"] + pd.to_timedelta(rng.normal(900 - 250 * y, 200).round(), "D")}

    assert (screened(more).leaks, screened(more).suspects) == ([], ["paid"])
    assert screened(lambda y, rng: more(y, rng) | {"status": y}).leaks == ["status", "paid"]


def test_shuffled_rows_show_no_drift_in_a_wide_column_or_in_repeated_entities(features_of):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame({"zip": [f"z{n}" for n in rng.integers(1_500, size=4_000)], "fee": rng.normal(size=4_000)})
    features = features_of(wide).fit(wide[:3_000])
    before, after = features.schema.typed(wide[:3_000]), features.schema.typed(wide[3_000:])
    assert drift.adversarial(features, before, after)[0] == pytest.approx(0.5, abs=0.06)
    assert "DRIFT" not in {found.code for found in drift.compare(features, before, after).findings()}

    person = pd.Series(np.arange(4_000) // 10)
    rows = pd.DataFrame(rng.normal(size=(400, 3))[person]).add_prefix("x").assign(visits=rng.random(4_000))
    features = features_of(rows).fit(rows[:3_000])
    assert drift.adversarial(features, rows[:3_000], rows[3_000:])[0] > 0.8
    assert drift.adversarial(features, rows[:3_000], rows[3_000:], 0, [person] * 2)[0] < 0.62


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
