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


def test_matching_ignores_case_and_the_spelling_of_truth():
    assert matches(pd.Series(["city  hotel", "Resort", "TRUE", "007"]), ["City Hotel", "yes", "7"]).tolist() == [
        True,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "values", [["1", "0", ""], ["Yes", "no ", "n/a"], [True, False, None], [1.0, 0.0, np.nan], ["TRUE", "false", "NA"]]
)
def test_yes_and_no_need_no_positive_label(values):
    column = pd.Series(values, name="y")
    np.testing.assert_array_equal(Outcome.learn(column, None).read(column), [1, 0, np.nan])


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
