import numpy as np
import pandas as pd
import pytest

from helpers.data.simulate_subjects import FAR_SUBJECT, simulate_subjects
from helpers.diagnostics import leakage
from helpers.findings import UserError
from helpers.models.lab import Lab


def test_the_simulator_has_the_stated_shape():
    example = simulate_subjects()
    assert (example.table.shape, len(example.to_score)) == ((4_584, 669 + 5), 1_732)
    assert (
        example.table["outcome"].mean() == pytest.approx(0.845, abs=0.001) and example.table["subject"].nunique() == 11
    )
    assert (~example.to_score["subject"].isin(example.table["subject"])).mean() == pytest.approx(0.543, abs=0.001)


def test_the_study_finds_the_column_and_the_far_subject(example_run):
    metrics = example_run("unseen_categories").metrics
    assert metrics["group_column"] == "subject" and next(iter(metrics["level_distances"])) == FAR_SUBJECT
    assert len(metrics["experiments"]) >= 12
    assert (
        metrics["expected"]["low"]
        < metrics["delivered"]["roc_auc"]
        < min(metrics["ceiling"], metrics["expected"]["high"])
    )


def test_a_column_that_is_the_outcome_is_kept_and_not_quoted_as_perfect(run_cells):
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=2_400)
    table = pd.DataFrame(
        {
            "shop": [f"s{n}" for n in shop],
            "x": rng.normal(size=2_400) + 0.7 * (shop % 2),
            "z": rng.normal(size=2_400),
            "y": shop % 2,
        }
    )
    scored = (shop >= 46) | (np.arange(2_400) < 300)
    run = run_cells("unseen_categories", table[~scored], table[scored], target="y", group_column="shop")
    metrics = run.metrics
    assert not run.columns_with("LEAK") and run.columns_with("UNSEEN_LEVELS") == {"shop"}
    assert metrics["experiments"][metrics["winner"]]["stratified claim"] > 0.99
    assert metrics["expected"]["value"] == pytest.approx(metrics["delivered"]["roc_auc"], abs=0.05)


def test_without_rows_to_score_the_share_is_assumed_and_held_out_rows_are_written(run_cells, bookings):
    run = run_cells(
        "unseen_categories", bookings, target="gone", id_column="ref", date_column="day", group_column="shop"
    )
    assert run.columns_with("ASSUMED_SHARE") == {"shop"}
    assert run.scores["ref"].is_unique and set(run.scores["ref"]) < set(bookings["ref"])


def test_a_table_without_categories_is_refused(run_cells, bookings):
    with pytest.raises(UserError, match="`group_column`"):
        run_cells("unseen_categories", bookings[["lead", "price", "gone"]], target="gone")


@pytest.mark.parametrize("dated", [False, True])
def test_every_fold_is_judged_on_rows_that_chose_nothing(run_cells, bookings, monkeypatch, dated):
    screened, labs, screen, outer = [], [], leakage.screen, Lab.outer
    monkeypatch.setattr(
        leakage, "screen", lambda own, rows, *a, **k: screened.append(rows) or screen(own, rows, *a, **k)
    )
    monkeypatch.setattr(Lab, "outer", lambda lab: labs.append(lab) or outer(lab))
    dates = {"date_column": "day", "label_delay_days": 20} if dated else {}
    run_cells("unseen_categories", bookings, target="gone", id_column="ref", group_column="shop", **dates)
    (lab,), days = labs, pd.to_datetime(bookings["day"])
    tuning = np.concatenate([fold.fold.test for fold in lab.search_folds])
    judged = outer(lab)[1].groupby("fold")["row"]
    assert len(judged) >= 3
    for number, rows in judged:
        chose = {
            *screened[1 + number].index,
            *lab.blind_to(number).rows["row"],
            *(tuning if number >= lab.searched else []),
        }
        assert len(chose) > 300 and not chose & set(rows)
        if dated:
            assert days[list(chose)].max() + pd.Timedelta(days=20) < days[rows].min()
