from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import estimator_checks

from helpers.data.order_lines import LogLayout
from helpers.data.transactions import Log
from helpers.diagnostics.purchase_fit import alive_findings
from helpers.models import backtest, lifetime
from helpers.models.hurdle import Hurdle
from helpers.models.season import growth_in_doubt, season_total
from helpers.models.snapshots import History, plan_history
from helpers.models.spend import candidates
from helpers.runs.saved import load_model, save_model
from helpers.tables.layout import Table

LAYOUT = LogLayout({"customer": "who", "date": "when", "amount": "paid"})


def log_of(lines, folder):
    lines.set_axis(["who", "when", "paid"], axis="columns").to_parquet(folder / "log.parquet")
    return closing(Log(Table(folder / "log.parquet"), LAYOUT))


@pytest.fixture(scope="module")
def cdnow(tmp_path_factory):
    lines = lifetime.cdnow_lines(sample=True).drop(columns="discs")
    # The published figures count the few purchases that cost nothing.
    with log_of(lines.replace({"dollars": {"0.00": "0.0001"}}), tmp_path_factory.mktemp("cdnow")) as log:
        yield log


@pytest.fixture(scope="module")
def history(order_lines, tmp_path_factory):
    with log_of(order_lines, tmp_path_factory.mktemp("lines")) as log:
        yield History(log, 90)


def test_the_published_cdnow_parameters_are_reproduced(cdnow, capsys):
    summary = cdnow.summary(cdnow.start + 273, 273)
    purchases = lifetime.fit_purchases(summary["frequency"], summary["recency"] / 7, (summary["age"] - 1) / 7)
    values = lifetime.fit_values(summary["frequency"].to_numpy(), summary["monetary value"].to_numpy())
    assert len(summary) == 2_357
    assert purchases == pytest.approx([0.243, 4.414, 0.793, 2.426], abs=0.01)
    assert values == pytest.approx([6.25, 3.74, 15.44], abs=0.01)
    assert lifetime.expected_purchases(purchases, *np.array([[2], [30.43], [38.86]]), 39) == pytest.approx(
        1.226, abs=0.001
    )
    assert lifetime.expected_value(values, 0, 0) == pytest.approx(35.17, abs=0.02)
    assert capsys.readouterr() == ("", "")


def test_every_cutoff_of_cdnow_converges_quietly(cdnow, capsys):
    for days in range(60, 540, 60):
        features = lifetime.LifetimeFeatures().fit_transform(cdnow.summary(cdnow.start + days, 90))
        assert (features[lifetime.SPEND] > 0).all() and features[lifetime.ALIVE].between(0, 1).all()
    assert capsys.readouterr() == ("", "")


def test_frequency_chances_sum_to_one_and_give_the_expected_count():
    parameters, zero = [0.243, 4.414, 0.793, 2.426], np.zeros(1)
    chances = lifetime.frequency_chances(parameters, np.array([39.0]), 300)
    assert chances.sum() == pytest.approx(1)
    assert chances @ np.arange(300) == pytest.approx(
        lifetime.expected_purchases(parameters, zero, zero, zero, 39)[0], rel=1e-3
    )


def test_a_log_in_which_nobody_leaves_is_not_read_as_churn_risk(history):
    snapshot = history.at(history.log.as_of)
    assert alive_findings(snapshot) == []
    immortal = replace(snapshot, features=snapshot.features.assign(**{lifetime.ALIVE: 0.9995}))
    assert "no churn risk" in alive_findings(immortal)[0].message


def test_one_price_for_everyone_gives_that_price():
    assert lifetime.expected_value(
        lifetime.fit_values(np.arange(200) % 5, np.full(200, 9.99)), 3, 9.99
    ) == pytest.approx(9.99, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_a_fixed_price_for_each_customer_gives_one_fit_whatever_the_last_digits(seed):
    rng = np.random.default_rng(seed)
    frequency, price = rng.integers(1, 4, 300), 100 / rng.gamma(3, size=300)
    fits = [lifetime.fit_values(frequency, price * rng.normal(1, 1e-14, 300)) for _ in range(4)]
    assert fits[1:] == [pytest.approx(fits[0], rel=1e-9)] * 3
    assert np.median(abs(lifetime.expected_value(fits[0], frequency, price) / price - 1)) < 0.1


def test_the_hurdle_recovers_the_mean_in_money():
    rng = np.random.default_rng(0)
    x = rng.random((40_000, 1))
    spend = (rng.logistic(size=40_000) < 4 * x[:, 0] - 2) * (20 + 100 * x[:, 0]) * rng.lognormal(-0.5, 1, 40_000)
    assert Hurdle(LogisticRegression(), LinearRegression()).fit(x, spend).predict([[0.5]])[0] == pytest.approx(
        35, rel=0.05
    )


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "estimators_fit_returns_self",
        "estimators_unfitted",
        "fit_idempotent",
        "methods_subset_invariance",
        "estimators_pickle",
    ],
)
def test_the_hurdle_is_a_scikit_learn_estimator(check):
    getattr(estimator_checks, f"check_{check}")("Hurdle", Hurdle(LogisticRegression(), LinearRegression()))


@pytest.mark.parametrize("name", candidates(60, 0))
def test_every_candidate_forecasts_and_survives_saving(history, name, tmp_path):
    test = backtest.Backtest.at(history, history.log.as_of - 90, 10_000)
    fitted = test.fit(candidates(60, 0)[name])
    forecast = fitted.predict(test.judged.features)
    assert 0.5 < forecast.sum() / test.judged.actual.sum() < 2.5
    save_model(fitted, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path).predict(test.judged.features), forecast)


@pytest.mark.parametrize("name", ["XGBoost", "LightGBM"])
def test_monotone_constraints_hold(history, name):
    test = backtest.Backtest.at(history, history.log.as_of - 90, 10_000)
    model, features = test.fit(candidates(150, 0)[name]), test.judged.features
    for column, sign in (("days since purchase", -1), (lifetime.SPEND, 1)):
        change = sign * (model.predict(features.assign(**{column: features[column] + 40})) - model.predict(features))
        assert change.min() >= 0 < change.max()


def test_no_training_window_reaches_a_judged_one(history):
    judged = history.judged_anchors()
    assert len(judged) >= 2 and min(np.diff(judged)) >= 90 and judged[-1] + 90 == history.log.as_of
    assert all(max(history.training_anchors(anchor)) + 90 <= anchor for anchor in judged)
    assert plan_history(history.log, 200)[1].horizon < 200


def test_the_champion_needs_both_a_low_deviance_and_a_fair_r2():
    assert backtest.champion_of(pd.DataFrame({"deviance": [1.0, 1.1, 1.2], "R2": [0.3, 0.58, 0.6]}, list("abc"))) == "b"


def test_a_planted_season_is_found(tmp_path):
    rng, days = np.random.default_rng(0), np.arange(730)
    busy = np.where(days % 365 < 90, 2.0, 1.0)
    who, day = np.nonzero(rng.random((600, 730)) < rng.gamma(3, 0.008, (600, 1)) * busy)
    lines = pd.DataFrame({"who": who, "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"), "paid": 10.0})
    with log_of(lines, tmp_path) as log:
        history = History(log, 90)
        assert season_total(history, log.as_of) == pytest.approx(10 * (day < 90).sum(), rel=0.15)
        assert season_total(history, log.start + 300) is None
        doubts = [growth_in_doubt(history, log.start + days) for days in (300, 387, 460, 600)]
        assert doubts[0] == doubts[3] == 0 and doubts[1] == pytest.approx(0.22, abs=0.01) and 0 < doubts[2] < doubts[1]
