from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

from helpers.evaluation import money
from helpers.evaluation.cohorts import prevalence_weights
from helpers.evaluation.decisions import confusion, policy_table
from helpers.evaluation.intervals import auc_difference, auc_interval, expected_auc, interval
from helpers.evaluation.metrics import Ranking, auc, auc_if_calibrated, brier


def scored(seed, rows=300, digits=9, strength=1.5):
    rng = np.random.default_rng(seed)
    probability = special.expit(strength * rng.normal(size=rows) - 1)
    return (rng.random(rows) < probability).astype(int), probability.round(digits)


@given(st.integers(0, 9_999), st.sampled_from([1, 2, 9]))
def test_metrics_agree_with_scikit_learn_and_scipy(seed, digits):
    outcome, scores = scored(seed, digits=digits)
    weights = np.random.default_rng(seed).gamma(2, size=len(scores))
    ranking = Ranking(outcome, scores, weights)
    assert ranking.auc() == pytest.approx(metrics.roc_auc_score(outcome, scores, sample_weight=weights))
    assert ranking.average_precision() == pytest.approx(
        metrics.average_precision_score(outcome, scores, sample_weight=weights)
    )
    assert brier(outcome, scores, weights) == pytest.approx(
        metrics.brier_score_loss(outcome, scores, sample_weight=weights)
    )
    assert Ranking(outcome, scores).ks() == pytest.approx(
        stats.ks_2samp(scores[outcome == 1], scores[outcome == 0], method="asymp").statistic
    )


def test_a_tie_that_would_break_the_cap_is_left_out_whole():
    ranking = Ranking([1, 1, 0, 0, 1, 0, 0], [9, 5, 5, 5, 2, 1, 0])
    assert [ranking.threshold(ranking.step_at_fpr(cap)) for cap in (0.25, 0.5)] == [9, 2]
    assert ranking.recall_at_fpr(0.25) == pytest.approx(1 / 3)
    assert Ranking([1, 0], [1, 1]).recall_at_fpr(0.5) == 0


@given(st.integers(0, 9_999), st.sampled_from([0, 1, 2]), st.floats(0.001, 0.9))
def test_the_fpr_cap_holds_under_ties_and_no_lower_threshold_would(seed, digits, cap):
    outcome, scores = scored(seed, digits=digits)
    ranking = Ranking(outcome, scores)
    threshold = ranking.threshold(ranking.step_at_fpr(cap))
    assert np.mean(scores[outcome == 0] >= threshold) <= cap + 1e-9
    assert np.mean(scores[outcome == 0] >= scores[scores < threshold].max()) > cap


def test_confusion_and_cost_by_hand():
    outcome, flagged = np.array([1, 1, 1, 0, 0]), np.array([True, True, False, True, False])
    row = policy_table(outcome, {"policy": flagged}, false_alarm_cost=1, miss_cost=4).iloc[0]
    assert row[["caught", "missed", "false alarms", "rightly left", "FPR", "cost per 100 rows"]].tolist() == [
        2,
        1,
        1,
        1,
        0.5,
        100,
    ]
    assert confusion(outcome, flagged, prevalence_weights(outcome, 0.03, 0.6))["precision"] == pytest.approx(
        2 / (2 + 48.5)
    )


def test_the_label_free_estimate_is_right_for_true_probabilities():
    outcome, probability = scored(0, 50_000)
    assert auc_if_calibrated(probability) == pytest.approx(auc(outcome, probability), abs=0.005)


def test_intervals_and_the_quote_cover_about_nine_times_in_ten():
    truth, samples = auc(*scored(0, 400_000)), [scored(seed, 500) for seed in range(1, 161)]
    assert 0.83 < np.mean([auc_interval(*sample).holds(truth) for sample in samples]) < 0.96
    quotes = [expected_auc(*held, stretch=0).holds(auc(*later)) for held, later in pairwise(samples)]
    assert 0.85 < np.mean(quotes) < 0.99


def test_pairing_narrows_an_interval_and_clusters_widen_one():
    outcome, scores = scored(0, 2_000)
    paired, single = auc_difference(outcome, scores.round(1), scores), auc_interval(outcome, scores)
    assert paired.high - paired.low < (single.high - single.low) / 2
    period = np.arange(2_000) % 20
    values = np.random.default_rng(0).normal(size=20)[period] + scores
    by_row, by_period = (
        interval(lambda weights: np.average(values, weights=weights), 2_000, periods=own) for own in (None, period)
    )
    assert by_period.high - by_period.low > 5 * (by_row.high - by_row.low)


def test_folds_that_chose_can_lower_the_quote_but_never_raise_it():
    held = scored(1, 150)
    assert expected_auc(*held, [scored(2, 3_000, strength=5)]).value == pytest.approx(auc(*held))
    assert expected_auc(*held, [scored(2, 3_000, strength=0.5)]).value < auc(*held) - 0.05


def test_money_errors_by_hand():
    actual, forecast = np.array([0.0, 10, 30]), np.array([5.0, 10, 20])
    found = {name: measure(np.ones(3)) for name, measure in money.measures(actual, forecast).items()}
    assert found["R2"] == pytest.approx(metrics.r2_score(actual, forecast))
    assert [found[name] for name in ("MAE", "WAPE", "SMAPE", "total error", "normalised Gini")] == pytest.approx(
        [5, 15 / 40, 0.8, -1 / 8, 1]
    )
    assert money.interval_score(np.array([12.0]), np.array([0.0]), np.array([10.0])) == pytest.approx(30)


def test_the_true_mean_minimises_deviance_where_absolute_error_prefers_zero():
    actual = np.array([0.0] * 8 + [40, 60])
    assert min([0.0, 5, 10, 20], key=lambda value: money.deviance(actual, np.full(10, value))) == 10


def test_customer_intervals_cover_new_customers():
    rng = np.random.default_rng(0)
    forecast = rng.lognormal(4, 1, 20_000)
    actual = forecast * rng.gamma(2, 0.5, 20_000)
    low, high = money.SpendBands.learn(actual[::2], forecast[::2]).around(forecast[1::2], np.ones(10_000))
    assert np.mean((low <= actual[1::2]) & (actual[1::2] <= high)) == pytest.approx(0.8, abs=0.02)
