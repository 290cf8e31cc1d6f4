import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.evaluation.cohorts import OUT_OF_TIME, RETURNING, TEST, TRAIN, VALIDATION, plan_cohorts
from helpers.evaluation.entities import Entities
from helpers.evaluation.splits import level_folds, plan_folds

SEEDS = st.integers(0, 10_000)


def rows(seed, count=3_000, days=700):
    rng = np.random.default_rng(seed)
    dates = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(days, size=count), "D"))
    return (rng.random(count) < 0.3).astype(int), dates, pd.Series(rng.integers(count, size=count))


def scored_like(entities, share=None):
    """Entities of which this share of the rows to score return, or for which there are none to score."""
    return Entities.of(
        [(entities, None if share is None else entities[:1_000].where(np.arange(1_000) < 1_000 * share))]
    )


def window(dates, days):
    return pd.Series(dates.max() + pd.to_timedelta([1, days], "D"))


@given(SEEDS, st.integers(0, 90), st.integers(1, 400))
def test_no_fold_learns_an_outcome_that_was_not_yet_known(seed, delay, scored_days):
    outcome, dates, _ = rows(seed)
    plan = plan_folds(outcome, dates, window(dates, scored_days), delay, None, seed)
    assert plan.forward and len(plan.folds) >= 3
    for fold in plan.folds:
        assert dates[fold.train].max() + pd.Timedelta(days=delay) < dates[fold.test].min()
    for fold in plan.choosing:
        assert dates[fold.test].max() + pd.Timedelta(days=delay) < dates[plan.judging.test].min()


def test_a_delay_with_no_room_for_an_earlier_window_still_leaves_the_last_one_to_judge():
    outcome, dates, _ = rows(0)
    plan = plan_folds(outcome, dates, None, 400, None, 0)
    known = dates[plan.judging.test].min() - pd.Timedelta(days=400)
    assert plan.forward and all(dates[[*fold.train, *fold.test]].max() < known for fold in plan.choosing)


@given(SEEDS, st.sampled_from([None, 0, 0.3, 0.7, 1]), st.booleans())
def test_as_many_judged_rows_return_as_among_the_rows_to_score(seed, share, dated):
    outcome, dates, entities = rows(seed)
    entities %= 250
    plan = plan_folds(outcome, dates if dated else None, None, 0, scored_like(entities, share), seed)
    assert plan.forward == dated
    for fold in plan.folds:
        returning = entities[fold.test].isin(entities[fold.train]).mean()
        assert returning == pytest.approx(share or 0, abs=0.06 if share else 0)
    assert all({*fold.train, *fold.test} <= set(plan.judging.train) for fold in plan.choosing)


def test_a_copy_under_a_new_id_stays_with_the_original_s_entity():
    people, contents = pd.Series(list("aabcd")), pd.Series([1, 2, 2, 3, 4])
    assert Entities.of([(people, None), (contents, None)]).owners(0).tolist() == [0, 0, 0, 1, 2]


def test_folds_are_as_long_as_the_scoring_window_unless_capped():
    outcome, dates, _ = rows(0)
    fitting, capped = (plan_folds(outcome, dates, window(dates, days), 0, None, 0) for days in (100, 400))
    assert np.ptp(dates[fitting.judging.test]).days + 1 == 100
    assert (fitting.stretch, fitting.findings) == (1, [])
    assert capped.stretch > 1 and capped.findings[0].code == "WINDOW_CAPPED"


@given(SEEDS)
def test_without_dates_no_entity_is_on_both_sides(seed):
    outcome, _, entities = rows(seed)
    plan = plan_folds(outcome, None, None, 0, scored_like(entities), seed)
    assert plan.findings[0].code == "NO_TIME_ORDER"
    assert not any(set(entities[fold.train]) & set(entities[fold.test]) for fold in plan.folds)
    assert not any(set(plan.judging.test) & {*fold.train, *fold.test} for fold in plan.choosing)


@given(SEEDS, st.floats(0.05, 1))
def test_level_folds_hold_out_the_asked_share(seed, share):
    outcome, _, entities = rows(seed)
    levels = entities % 30
    for fold in level_folds(levels, outcome, share, 5, seed):
        assert not set(fold.train) & set(fold.test)
        assert (~levels[fold.test].isin(levels[fold.train])).mean() == pytest.approx(share, abs=0.06)


@given(SEEDS, st.integers(0, 40), st.booleans())
def test_cohorts_share_no_entity_and_respect_the_delay(seed, delay, in_time_order):
    outcome, dates, entities = rows(seed)
    cohorts = plan_cohorts(outcome, dates, scored_like(entities), delay, None, in_time_order, seed)
    in_time = [cohorts.rows[name] for name in (TRAIN, VALIDATION, TEST)]
    owners = [set(entities[part]) for part in in_time]
    assert len(set.union(*owners)) == sum(map(len, owners))
    assert dates[np.concatenate(in_time)].max() + pd.Timedelta(days=delay) < dates[cohorts.rows[OUT_OF_TIME]].min()
    assert not set(entities[cohorts.rows[OUT_OF_TIME]]) & set.union(*owners)
    assert set(entities[cohorts.rows[RETURNING]]) & owners[0]
    assert sorted(np.concatenate([*cohorts.rows.values(), cohorts.waiting, cohorts.repeats])) == list(
        range(len(outcome))
    )


def test_fraud_cohorts_follow_each_other():
    outcome, dates, entities = rows(0)
    found = plan_cohorts(outcome, dates, scored_like(entities), 10, in_time_order=True).rows
    assert (dates[found[VALIDATION]].min() - dates[found[TRAIN]].max()).days > 10
    assert (dates[found[TEST]].min() - dates[found[VALIDATION]].max()).days > 10
