from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import level_folds, random_folds
from helpers.findings import UserError
from helpers.models import rebalancing
from helpers.models.base import contributions
from helpers.models.blend import Blend, Calibration, choose_calibration
from helpers.models.boosters import TreeClassifier, TreeRegressor, forest_settings
from helpers.models.dense import KernelMachine, Logistic
from helpers.models.encoders import HybridEncoder, ProbeSelector, Without
from helpers.models.focal import focal_derivatives, focal_loss
from helpers.models.lab import Lab
from helpers.models.rebalancing import Arm, choose_sampler, resample
from helpers.models.routing import Router
from helpers.models.search import search_xgboost
from helpers.models.validation import fit_fold, pipeline, prepare
from helpers.runs.saved import load_model, save_model

BOOSTERS = {
    library: TreeClassifier(library, 40, 0.15, depth=3, min_leaf=5) for library in ("lightgbm", "xgboost", "catboost")
}
MODELS = BOOSTERS | {
    "forest": TreeClassifier(**forest_settings(30, column_share=0.5)),
    "focal": TreeClassifier(trees=40, focal_gamma=2),
    "logistic": Logistic(),
    "elastic net": Logistic(1, 0.5, balanced=True),
    "kernel": KernelMachine(C=0.5),
    "blend": Blend(BOOSTERS | {"logistic": Logistic()}, slope=0.9, intercept=0.2),
    "router": Router(
        "shop",
        make_pipeline(HybridEncoder(["shop"]), BOOSTERS["xgboost"]),
        make_pipeline(Without("shop"), ProbeSelector(), Logistic()),
    ),
    "arm": Arm(BOOSTERS["lightgbm"], "sampler", seeds=(0, 1)),
}


@pytest.fixture
def shops(bookings, features_of):
    """Awkward headers, gaps, and a later part with a new shop."""
    table = bookings[["lead", "price", "channel", "shop"]].rename(
        columns={"lead": "distance, km", "price": "a:b<30 [x]"}
    )
    table = table.assign(**{"a b": table["a:b<30 [x]"].mask(table.index % 7 == 0), "a_b": 1.0 * (table.index % 3)})
    table.loc[1_150:, "shop"] = "new"
    return features_of(table, group="shop"), table, bookings["gone"].to_numpy()


@pytest.mark.parametrize("name", MODELS)
def test_each_model_learns_explains_and_survives_saving(shops, name, tmp_path):
    features, table, outcome = shops
    fitted = pipeline(features, MODELS[name]).fit(table[:800], outcome[:800])
    margin = fitted.decision_function(table[800:])
    assert auc(outcome[800:], margin) > 0.74
    np.testing.assert_allclose(contributions(fitted, table[800:]).sum(axis="columns"), margin, atol=2e-4)
    np.testing.assert_allclose(fitted.decision_function(table[1_190:1_191]), margin[390], atol=1e-9)
    save_model(fitted, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path).decision_function(table[800:]), margin)


@pytest.mark.parametrize("library", BOOSTERS)
def test_tree_counts_read_off_one_fit_equal_shorter_fits(shops, library):
    features, table, outcome = shops
    frame = features.fit_transform(table)
    staged = clone(BOOSTERS[library]).fit(frame, outcome).margins(frame, [10, 25])
    np.testing.assert_allclose(
        staged[1], clone(BOOSTERS[library]).set_params(trees=25).fit(frame, outcome).decision_function(frame), atol=1e-5
    )


def test_a_prepared_fold_gives_what_the_pipeline_gives(shops):
    features, table, outcome = shops
    fold, model = random_folds(outcome, 3, 0)[0], BOOSTERS["xgboost"]
    prepared = prepare(features, table, outcome, fold)
    whole = pipeline(features, model).fit(table.iloc[fold.train], outcome[fold.train])
    np.testing.assert_array_equal(
        fit_fold(model, prepared).decision_function(prepared.test), whole.decision_function(table.iloc[fold.test])
    )


def test_a_calibrator_is_kept_only_if_it_helps_other_folds():
    rng = np.random.default_rng(0)
    margins = [rng.normal(0, 2, 5_000) for _ in range(3)]

    def outcomes(slope, shifts):
        return [
            rng.random(5_000) < special.expit(slope * margin + shift)
            for margin, shift in zip(margins, shifts, strict=True)
        ]

    assert choose_calibration(outcomes(0.5, [0, 0, 0]), margins)[0].slope == pytest.approx(0.5, abs=0.04)
    assert abs(choose_calibration(outcomes(1, [0, 0, 1.5]), margins)[0].intercept) < 0.1


def test_calibration_keeps_the_order_even_of_a_useless_score():
    margin = np.linspace(-3, 3, 200)
    assert (np.diff(Calibration.learn((margin < 0).astype(int), margin).probability(margin)) > 0).all()


def test_a_noise_id_looks_predictive_unless_cross_fitted():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": rng.integers(1_000, size=3_000), "other": "x"})
    outcome = rng.integers(2, size=3_000)
    encoder = HybridEncoder(["id", "other"], m=1)
    assert auc(outcome, encoder.fit(table, outcome).transform(table)["id"]) > 0.75
    assert auc(outcome, encoder.fit_transform(table, outcome)["id"]) == pytest.approx(0.5, abs=0.04)
    masked = encoder.set_params(masked_share=0.3).fit_transform(table, outcome)
    assert (masked["id: rows in training"] == 0).mean() == pytest.approx(0.3, abs=0.03)


def test_probes_keep_the_signal_and_drop_most_noise():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1_500, 60))).add_prefix("x")
    kept = ProbeSelector().fit(frame, (frame["x3"] + frame["x7"] + frame.pop("x9") > 0).astype(int)).kept_
    assert {"x3", "x7"} <= set(kept) and len(kept) < 20


@pytest.fixture
def lab(shops):
    features, table, outcome = shops
    *folds, stratified = (
        prepare(features, table, outcome, fold)
        for fold in [*level_folds(table["shop"], outcome, 0.5, 4, 0), random_folds(outcome, 5, 0)[0]]
    )
    book = (
        Lab.open("shop", folds, stratified)
        .tried("with", BOOSTERS["lightgbm"])
        .tried("without", make_pipeline(Without("shop"), Logistic()))
    )
    return book.combined("routed", lambda own: own.route(["with", "without"], ["without"]))


def test_combined_margins_are_what_the_built_model_gives(lab):
    built, fold = lab.build("routed"), lab.folds[1]
    np.testing.assert_allclose(
        lab.margin_of(built)[lab.rows["fold"] == 1], fit_fold(built, fold).decision_function(fold.test)
    )


def test_an_outer_fold_is_not_judged_by_what_it_tuned_or_picked(lab):
    honest = lab.outer()[0]
    # An experiment that knows the first fold's outcomes, and nothing else, as one tuned on it might.
    lab.margins["cheat"] = np.where(lab.rows["fold"] == 0, 20 * lab.rows["outcome"], lab.margins["without"])
    lab.models["cheat"], lab.tuned["cheat"] = Logistic(), "without"
    assert lab.winner() == "cheat"
    assert lab.outer()[0]["ROC-AUC"].iloc[0] == pytest.approx(honest["ROC-AUC"].iloc[0], abs=0.02)


def test_no_row_helps_to_make_a_choice_and_then_judges_it(lab):
    tuning = {row for fold in lab.search_folds for row in fold.fold.test}
    lab = lab.tried("tuned", BOOSTERS["xgboost"], tuned_from="with")
    judged = lab.outer()[1]
    assert len(tuning) > 100 and judged["fold"].nunique() == 4
    for number, rows in judged.groupby("fold"):
        # Whatever these rows' outcomes were, and on a tuning fold whatever the tuned model said, nothing changes.
        own = lab.rows["row"].isin(rows["row"])
        other = replace(lab, rows=lab.rows.assign(outcome=lab.rows["outcome"].mask(own, 1 - lab.rows["outcome"])))
        if tuning & set(rows["row"]):
            assert number < lab.searched
            other = replace(other, margins=lab.margins.assign(tuned=20.0 * other.rows["outcome"]))
        np.testing.assert_array_equal(other.outer()[1].loc[rows.index, "margin"], rows["margin"])


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_searches_that_open_a_new_file_together_share_it_and_draw_apart(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def search(trials):
        return search_xgboost(BOOSTERS["xgboost"], HybridEncoder(["shop"]), lab.search_folds, trials, "~/new/a.db")[1]

    for trials in (4, 10):
        with ThreadPoolExecutor(2) as pool:
            found = max(pool.map(search, [trials] * 2), key=len)
        assert len(found) >= trials and found["rate"].is_unique
    assert (tmp_path / "new" / "a.db").exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_stored_search_resumes_on_the_same_rows_only(lab, tmp_path):
    def search(trials, folds=lab.search_folds, storage=str(tmp_path / "search.db")):
        return search_xgboost(BOOSTERS["xgboost"], HybridEncoder(["shop"]), folds, trials, storage)[1]

    first, longer = search(4), search(10)
    pd.testing.assert_frame_equal(longer[:4], first)
    assert len(longer.drop_duplicates("rate")) == 10 and longer["ROC-AUC"].isna().any()
    assert len(search(3, [lab.folds[3]])) == 3
    with pytest.raises(UserError) as refusal:
        search(3, storage="nosuchdriver://ann:hunter2@127.0.0.1/db")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 5])
def test_focal_derivatives_match_finite_differences(gamma):
    margin, outcome, step = np.tile(np.linspace(-6, 6, 25), 2), np.repeat([0, 1], 25), 1e-4
    below, at, above = (focal_loss(outcome, margin + shift, gamma) for shift in (-step, 0, step))
    slope, curvature = focal_derivatives(outcome, margin, gamma)
    np.testing.assert_allclose(slope, (above - below) / (2 * step), atol=1e-7)
    np.testing.assert_allclose(curvature, (above - 2 * at + below) / step**2, atol=1e-5)


def test_focal_loss_with_gamma_zero_is_log_loss(shops):
    features, table, outcome = shops
    frame = features.fit_transform(table)
    plain, focal = (
        TreeClassifier(trees=10, leaves=4, row_share=1, column_share=1, focal_gamma=gamma)
        .fit(frame, outcome)
        .predict_proba(frame)
        for gamma in (None, 0)
    )
    np.testing.assert_allclose(focal, plain, atol=1e-5)


@pytest.mark.parametrize(
    ("columns", "sampler"),
    [(["a b", "a_b"], "SMOTE"), (["a b", "channel"], "SMOTENC"), (["channel", "shop"], "SMOTEN")],
)
def test_the_sampler_copes_with_gaps_categories_and_five_events(shops, columns, sampler):
    frame, outcome = shops[0].fit_transform(shops[1])[columns][:200], (np.arange(200) < 5).astype(int)
    assert choose_sampler(frame, outcome)[0] == sampler
    rows, balanced = resample(sampler, frame, outcome, 1.0, 0)
    assert balanced.mean() == 0.5
    pd.testing.assert_frame_equal(rows[:200], frame)


def test_prior_correction_undoes_class_weights():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=20_000)})
    outcome = (rng.random(20_000) < special.expit(frame["x"] - 3.5)).astype(int)
    arm = Arm(TreeClassifier(trees=80, leaves=3), "weights").fit(frame, outcome)
    assert arm.predict_proba(frame)[:, 1].mean() > 0.35
    assert special.expit(arm.decision_function(frame) - np.log(arm.boost_)).mean() == pytest.approx(
        outcome.mean(), rel=0.1
    )


def test_a_sampler_is_skipped_with_its_reason_when_events_are_not_rare(monkeypatch):
    monkeypatch.delattr(rebalancing, "resample")
    arm = Arm(TreeClassifier(trees=2), "sampler").fit(pd.DataFrame({"x": np.arange(100.0)}), np.arange(100) % 2)
    assert arm.record_["method"].startswith("skipped") and arm.boost_ == 1


def test_the_kernel_machine_gives_scikit_learn_s_margins():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1_000, 4)))
    outcome = (table[0] * table[1] > 0).to_numpy(dtype=int)
    ours = KernelMachine().fit(table, outcome)
    matrix = ours.encoder_.transform(table)
    theirs = SVC(C=ours.C, gamma=ours.gamma_).fit(matrix, outcome).decision_function(matrix)
    np.testing.assert_allclose(ours.decision_function(table), theirs, atol=0.01)


def test_a_forest_whose_trees_find_no_split_still_gives_the_mean():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=2_000), "b": rng.normal(size=2_000), "c": 0.0, "d": 0.0})
    frame.loc[:1, ["c", "d"]], outcome = 1.0, rng.integers(2, size=2_000)
    forest = TreeClassifier(**forest_settings(60)).fit(frame, outcome)
    assert forest.predict_proba(frame)[:, 1].mean() == pytest.approx(outcome.mean(), abs=0.01)
    spend = TreeRegressor(**forest_settings(20, min_leaf=10)).fit(frame[:25], 105 + frame["a"][:25])
    assert spend.predict(frame).mean() == pytest.approx(105, abs=1)


def test_invented_rows_hold_only_values_that_real_rows_have():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"calls": rng.poisson(2, 400), "rate": rng.choice([0.25, 0.5], 400)}, dtype=np.float32)
    rows, _ = resample("SMOTE", frame, (np.arange(400) < 30).astype(int), 1.0, 0)
    assert len(rows) == 740 and all(set(rows[name]) == set(frame[name]) for name in frame)


def test_importance_is_called_gain_only_where_it_is(shops):
    frame = shops[0].fit_transform(shops[1])
    names = {library: clone(model).fit(frame, shops[2]).importance().name for library, model in BOOSTERS.items()}
    assert [library for library, name in names.items() if "gain" not in name] == ["catboost"]
