import pandas as pd
import pytest

from helpers.findings import UserError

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
        (lambda lines: pd.concat([lines, lines[:1].assign(when=pd.Timestamp("2032-01-01"))]), "mistyped date"),
    ],
)
def test_refusals(run_cells, order_lines, change, message):
    with pytest.raises(UserError, match=message):
        run_cells("customer_value", change(order_lines), **KEYS)
