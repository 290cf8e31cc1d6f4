import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.findings import UserError
from helpers.tables.labels import Vocabulary, cleaned, matches
from helpers.tables.outcomes import Outcome
from helpers.tables.schema import why_not_a_feature


def levels(*labels, times=10):
    return sorted(Vocabulary.learn(pd.Series(list(labels) * times)).levels)


@pytest.mark.parametrize("spellings", [("Blue", " BLUE ", "b#lue", "Blue?"), ("184.0", "184"), ("Café", "Cafe\u0301")])
def test_spellings_merge(spellings):
    assert len(levels(*spellings)) == 1


@pytest.mark.parametrize(
    "labels",
    [
        ("C", "C#", "C++"),
        ("A", "A+", "A-"),
        ("כחול", "אדום", "синий", "青", "赤"),
        ("1-2", "12", "1.2", "-12"),
        ("< 1 year", "1 year"),
        ("007", "7"),
    ],
)
def test_real_differences_stay(labels):
    assert levels(*labels) == sorted(labels)


def test_a_rare_slip_of_a_short_label_merges():
    assert Vocabulary.learn(pd.Series(["PRT"] * 500 + ["PRT#", "!PRT", "P*RT"])).counts == [503]


def test_na_and_none_are_levels_only_if_training_had_them():
    new = pd.Series(["na", "NONE", "Dinner", "?", None])
    assert Vocabulary.learn(pd.Series(["NA", "NA", "None", "Lunch"])).encode(new).tolist() == [0, 2, -2, -1, -1]
    assert Vocabulary.learn(pd.Series(["Lunch"])).encode(new).tolist() == [-1, -1, -2, -1, -1]


def test_aliases_apply_to_any_spelling():
    assert cleaned(pd.Series(["CN", " cn", "CHN"]), {"CN": "CHN"}).tolist() == ["CHN"] * 3


@given(st.lists(st.text("abAB #+é7", max_size=5), min_size=1, max_size=25), st.randoms())
def test_cleaning_is_stable_and_row_by_row(labels, random):
    known = Vocabulary.learn(pd.Series(labels))
    codes = known.encode(pd.Series(labels))
    assert Vocabulary.UNSEEN not in codes
    assert known.encode(pd.Series([f" {label.upper()} " for label in labels])).tolist() == codes.tolist()
    assert [known.encode(pd.Series([label]))[0] for label in labels] == codes.tolist()
    assert Vocabulary.learn(pd.Series(random.sample(labels, len(labels)))).levels == known.levels


def test_matching_ignores_case_and_zeros_in_front():
    found = matches(pd.Series(["city  hotel", "Resort", "007"]), ["City Hotel", "7"])
    assert found.tolist() == [True, False, True]


def test_spellings_of_yes_and_no_match_only_in_a_column_of_nothing_else():
    assert matches(pd.Series(["TRUE", "no", "1", ""]), ["yes"]).tolist() == [True, False, True, False]
    assert matches(pd.Series(["F", "N"]), ["F"]).tolist() == [True, False]
    assert matches(pd.Series(["0", "No", "Twice"]), ["no"]).tolist() == [False, True, False]
    assert Vocabulary.learn(pd.Series(["False", "False", "True"])).encode(pd.Series(["1", "0", "Y"])).tolist() == [
        1,
        0,
        1,
    ]
    assert Vocabulary.learn(pd.Series(["M", "F"])).encode(pd.Series(["0", "no"])).tolist() == [-2, -2]
    assert len(levels("Yes", "1", "y", "no", "0")) == 2 and len(levels("Yes", "1", "no", "0", "2")) == 5


@pytest.mark.parametrize(
    "values", [["1", "0", ""], ["Yes", "no ", "n/a"], [True, False, None], [1.0, 0.0, np.nan], ["TRUE", "false", "NA"]]
)
def test_yes_and_no_need_no_positive_label(values):
    column = pd.Series(values, name="y")
    np.testing.assert_array_equal(Outcome.learn(column, None).read(column), [1, 0, np.nan])


def test_labels_beside_the_event_must_be_sorted_if_there_are_several():
    column = pd.Series(["Paid", "Current", "Lost", "NA"], name="y")
    with pytest.raises(UserError, match=r"'Current' \(1 rows\) and 'Paid'.*`negative_label`"):
        Outcome.learn(column, ["lost"])
    np.testing.assert_array_equal(Outcome.learn(column, ["lost"], ["paid"]).read(column), [0, np.nan, 1, np.nan])
    with pytest.raises(UserError, match="both"):
        Outcome.learn(column, ["lost"], ["paid", "LOST"])


def test_a_label_that_training_never_had_is_no_outcome():
    outcome = Outcome.learn(pd.Series(["Stayed", "Cancelled"], name="y"), ["cancelled"])
    np.testing.assert_array_equal(outcome.read(pd.Series(["Canceled", "stayed", "CANCELLED"])), [np.nan, 0, 1])


def test_other_targets_need_one():
    column = pd.Series(["Paid", "Late", "Lost"], name="y")
    assert Outcome.learn(column, ["lost", "late"]).read(column).tolist() == [0, 1, 1]
    with pytest.raises(UserError, match="Set `positive_label`"):
        Outcome.learn(column, None)
    with pytest.raises(UserError, match="never occurs"):
        Outcome.learn(column, ["Gone"])


def test_what_is_no_feature():
    rng = np.random.default_rng(0)
    columns = {
        "n": (rng.permutation(200) + 1.0, "row order"),
        "blank": (np.full(200, np.nan), "empty"),
        "note": (pd.Categorical([f"the guest rang about matter {n % 60}" for n in range(200)]), "free text"),
        "customer_id": (pd.Categorical([f"c{n % 50}" for n in range(200)]), "people"),
    }
    for name, (values, why) in columns.items():
        assert why in why_not_a_feature(pd.Series(values, name=name))
    assert why_not_a_feature(pd.Series(rng.choice(10**6, 200, replace=False) * 1.0, name="income")) is None
