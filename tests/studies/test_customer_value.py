import numpy as np
import pandas as pd
import pytest

from helpers.findings import UserError
from helpers.models import backtest

KEYS = {"customer_column": "who", "date_column": "when", "amount_column": "paid"}


def test_the_example_s_forecast(example_run):
    run = example_run("customer_value")
    scores, metrics = run.scores, run.metrics
    assert list(scores) == ["customer", "expected_spend", "p_purchase", "low", "high", "segment"]
    assert metrics["expected"]["metric"] == "total_spend" and metrics["expected"]["value"] == pytest.approx(
        scores["expected_spend"].sum()
    )
    assert (
        scores["expected_spend"].between(scores["low"], scores["high"]).all()
        and scores["p_purchase"].between(0, 1).all()
    )
    assert set(scores["segment"]) == {"top", "middle", "low", "unlikely to buy"} and "00001" in set(scores["customer"])
    likely = scores[scores["p_purchase"] >= 0.15]
    assert (likely["segment"] == "top").mean() == pytest.approx(0.1, abs=0.002)
    assert len(metrics["leaderboard"]) >= 16 and metrics["coverage"]["all"]["coverage"] >= 0.78


def test_deleting_every_line_from_as_of_on_changes_nothing(run_cells, order_lines, command, tmp_path):
    past = order_lines[order_lines["when"] < "2023-01-20"]
    whole, cut = (
        run_cells("customer_value", lines, out=name, as_of="2023-01-20", **KEYS)
        for name, lines in (("a", order_lines), ("b", past))
    )
    assert whole.scores.equals(cut.scores) and whole.metrics["expected"] == cut.metrics["expected"]
    assert whole.metrics["rows"]["used"] == len(past)

    order_lines.to_csv(tmp_path / "newer.csv", index=False)
    assert (
        command(
            "score", cut.folder, tmp_path / "newer.csv", "--as-of", "2023-01-20", "--out", tmp_path / "same.csv"
        ).exit_code
        == 0
    )
    assert (tmp_path / "same.csv").read_bytes() == (cut.folder / "scores.csv").read_bytes()
    assert (
        f"from {order_lines['when'].max() + pd.Timedelta(days=1):%Y-%m-%d}"
        in command("score", cut.folder, tmp_path / "newer.csv", "--out", tmp_path / "same.csv").output
    )


def test_a_short_history_falls_back_to_bg_nbd(run_cells, order_lines):
    run = run_cells("customer_value", order_lines[order_lines["when"] < "2022-07-20"], **KEYS)
    assert run.columns_with("SHORT_HISTORY") and run.metrics["champion"].startswith("BG/NBD")
    assert run.metrics["expected"]["high"] > 1.5 * run.metrics["expected"]["value"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines.drop_duplicates("who"), "too little to forecast"),
        (lambda lines: lines[:5].assign(when=lines["when"][0]), "too little to forecast"),
        (lambda lines: lines.assign(paid=0), "no sale"),
        (lambda lines: lines.rename(columns={"paid": "paid_"}).drop(columns="who"), "`customer_column`"),
    ],
)
def test_refusals(run_cells, order_lines, change, message):
    with pytest.raises(UserError, match=message):
        run_cells("customer_value", change(order_lines), **KEYS)


@pytest.fixture(scope="module")
def seasonal_lines():
    """Three years in which the first quarter is twice as busy, at 10 a purchase."""
    rng, days = np.random.default_rng(0), np.arange(3 * 365)
    who, day = np.nonzero(rng.random((400, len(days))) < rng.gamma(3, 0.004, (400, 1)) * (1 + (days % 365 < 90)))
    return pd.DataFrame({"who": who, "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"), "paid": 10.0})


def test_a_baseline_that_wins_ships_with_the_season(run_cells, seasonal_lines, monkeypatch):
    monkeypatch.setattr(backtest, "champion_of", lambda _: "Last period's spend")
    metrics = run_cells("customer_value", seasonal_lines, as_of="2023-01-01", **KEYS).metrics
    assert metrics["expected"]["value"] == pytest.approx(metrics["delivered"]["total_spend"], rel=0.1)


def test_a_year_s_forecast_from_three_has_its_season_and_its_own_backtest(run_cells, seasonal_lines):
    run = run_cells("customer_value", seasonal_lines, horizon_days=365, **KEYS)
    assert run.columns_with("SHORT_HISTORY") and not run.columns_with("NO_SEASON")
    assert run.metrics["last_backtest"]["days"] == 365 and "set to last year's season" in run.metrics["verdict"][1]
    assert run.metrics["expected"]["value"] == pytest.approx(10 * len(seasonal_lines) / 3, rel=0.05)


def test_the_first_screen_says_how_much_revenue_has_a_customer(run_cells, order_lines):
    nameless = order_lines.assign(who=np.where(order_lines.index % 2, "GUEST", ""))
    run = run_cells("customer_value", pd.concat([order_lines, nameless]), **KEYS)
    assert "covers 50% of past revenue" in run.metrics["verdict"][1] and run.columns_with("ANONYMOUS_CUSTOMER")
    assert set(run.scores["who"]) == set(order_lines["who"])
