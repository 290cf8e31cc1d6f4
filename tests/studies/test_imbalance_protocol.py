from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.data.simulate_portfolios import CREDIT_DELAY, simulate_credit, simulate_fraud
from helpers.models import rebalancing
from helpers.models.boosters import TreeClassifier
from helpers.models.dense import Logistic
from helpers.models.features import TableFeatures
from helpers.runs import book
from helpers.runs.parameters import read_parameter_file

PARAMETERS = Path(__file__).parents[2] / "notebooks" / "parameters"


def test_the_simulators_keep_the_truth_apart():
    credit, fraud = simulate_credit(30_000, 0.05), simulate_fraud(30_000, 0.02)
    booked, truth = credit.table["booked"] == 1, credit.truth["outcome"]
    assert credit.table["bad"][~booked].isna().all()
    assert truth[booked].mean() == pytest.approx(0.05, abs=0.005) and truth[credit.table["approved"] == 0].mean() > 0.1
    assert 0.7 < fraud.table["fraud"].sum() / fraud.truth["outcome"].sum() < 1


def test_the_example_s_results(example_run):
    run = example_run("imbalance_protocol")
    results = pd.read_csv(run.folder / "results.csv", index_col=0)
    table = simulate_credit(100_000).table
    assert len(results) == 6
    assert {name.split(":")[0] for name in results} == {
        "cohort",
        "training signal",
        "ranking",
        "probability",
        "decision",
        "portfolio",
        "robustness",
    }
    weights, plain, moved = (results.loc[name] for name in ("Class weights", "No rebalancing", "Cutoff moved"))
    assert weights["probability: raw rate"] > 5 * weights["probability: calibrated rate"]
    assert (
        moved["ranking: ROC-AUC"] == plain["ranking: ROC-AUC"]
        and moved["decision: cost per 100 rows"] < plain["decision: cost per 100 rows"]
    )
    young = table["applied_on"] + pd.Timedelta(days=CREDIT_DELAY) > table["applied_on"].max()
    assert run.metrics["rows"]["dropped"]["immature"] == (young & (table["booked"] == 1)).sum()
    assert len(run.metrics["reject_inference"]) == 4 and {"out of time cohort", "returning entities cohort"} < set(
        run.metrics["stability"]
    )
    assert run.metrics["hypothesis"]["verdict"] != "supported" and not run.metrics["hypothesis"]["exploratory"]
    assert list(run.scores) == ["application", "probability", "decision"]


def test_only_training_rows_reach_a_sampler_or_a_fitted_step(run_cells, monkeypatch):
    seen, books = [], []

    def watch(owner, name, position):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if not books:
                seen.append((name if owner is rebalancing else owner.__name__, arguments[position].index))
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    # Watched until the ledger is written, when everything is frozen.
    monkeypatch.setattr(book.Book, "row_hashes", lambda own, *_: books.append(own) or np.arange(9, dtype=np.uint64))
    for owner, name in ((rebalancing, "resample"), (TreeClassifier, "fit"), (Logistic, "fit"), (TableFeatures, "fit")):
        watch(owner, name, 1)
    run_cells("imbalance_protocol", scenario="fraud", simulated_rows=20_000, seeds=[0], sampler="undersample")
    made = books[0]
    train = set(made.inputs.table.index[made.cohorts.rows["train"]])
    # The leakage screen, which fits nothing that ships, comes first and also reads validation.
    last_feature_step = max(number for number, (name, _) in enumerate(seen) if name == "TableFeatures")
    assert {name for name, _ in seen[last_feature_step:]} == {"TableFeatures", "resample", "TreeClassifier", "Logistic"}
    assert all(set(rows) <= train for _, rows in seen[last_feature_step:])


def test_a_changed_declaration_is_exploratory_in_the_verdict(run_cells, bookings):
    options = {"target": "gone", "seeds": [0]}
    assert not run_cells("imbalance_protocol", bookings, **options).columns_with("EXPLORATORY")
    changed = run_cells("imbalance_protocol", bookings, primary_metric="ks", **options)
    assert changed.metrics["verdict"][0].startswith("Exploratory") and changed.columns_with("NO_TIME_ORDER")


def test_lending_club_s_later_columns_are_kept_out(run_cells, public):
    public("lending_club.parquet")
    run = run_cells(
        "imbalance_protocol", **read_parameter_file(PARAMETERS / "lending_club.yaml"), seeds=[0], sampler="undersample"
    )
    assert {"recoveries", "total_rec_prncp", "last_pymnt_d"} < run.columns_with("LEAK")
    assert not {"funded_amnt", "int_rate", "grade", "total_acc"} & run.columns_with("LEAK")
    assert 0.66 < run.metrics["expected"]["value"] < 0.78


def test_a_score_too_good_to_be_true_leads_the_verdict(run_cells, bookings):
    table = bookings.assign(collections=bookings["gone"] * 2.4 + np.random.default_rng(0).normal(size=len(bookings)))
    first = run_cells("imbalance_protocol", table, target="gone", seeds=[0]).metrics["verdict"][0]
    assert "too good to be true" in first and "collections" in first


def test_a_sample_is_weighted_to_the_true_prevalence(run_cells, public):
    public("card_fraud_sample.parquet")
    run = run_cells("imbalance_protocol", **read_parameter_file(PARAMETERS / "card_fraud.yaml"), seeds=[0])
    results = pd.read_csv(run.folder / "results.csv", index_col=0)
    assert not run.columns_with("LEAK")
    assert results["ranking: prevalence"].tolist() == pytest.approx([0.00172] * 6, rel=0.05)
    assert results["probability: calibrated rate"].tolist() == pytest.approx([0.00172] * 6, rel=0.35)


def test_a_stray_date_does_not_make_young_rows_mature(run_cells, bookings):
    table = pd.concat([bookings, bookings[:1].assign(ref="x", day="2099-01-01")])
    run = run_cells("imbalance_protocol", table, target="gone", date_column="day", label_delay_days=30, seeds=[0])
    young = pd.to_datetime(bookings["day"]) > pd.Timestamp(bookings["day"].max()) - pd.Timedelta(days=30)
    assert (run.metrics["rows"]["dropped"]["immature"], run.metrics["rows"]["dropped"]["stray date"]) == (
        young.sum(),
        1,
    )
    assert run.metrics["source"].endswith(f"2023-01-01 to {bookings['day'].max()}.")


def test_a_planted_gain_is_supported(run_cells, bookings, monkeypatch):
    """Every arm but the weighted one is blinded to the strongest column."""
    fit = rebalancing.Arm.fit

    def blinded(arm, X, y, validation=None):
        return fit(
            arm, X if arm.signal == "weights" or "lead" not in X else X.assign(lead=np.float32(0)), y, validation
        )

    monkeypatch.setattr(rebalancing.Arm, "fit", blinded)
    run = run_cells(
        "imbalance_protocol", bookings, target="gone", challenger="weights", miss_cost=1, max_bad_rate_gap=1
    )
    assert run.metrics["hypothesis"]["verdict"] == "supported" and "is supported" in run.metrics["verdict"][0]
