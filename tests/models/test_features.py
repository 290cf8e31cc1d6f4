import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers.findings import UserError
from helpers.models.caps import Cap
from helpers.models.derived import resolve
from helpers.models.features import UNKNOWN, TableFeatures
from helpers.tables.schema import Schema

KINDS = {
    "y": "number",
    "adults": "number",
    "kids": "number",
    "lead": "number",
    "asked": "label",
    "given": "label",
    "arrival_date": "date",
}
SCHEMA = Schema({name: kind for name, kind in KINDS.items() if name != "y"}, "arrival_date", ["y", "m", "d"])
ROWS = pd.DataFrame(
    {
        "y": 2024,
        "m": "March",
        "d": [10, 10, 11],
        "adults": [2, 2, 0],
        "kids": [1, 0, 0],
        "lead": [9, 9, 1],
        "asked": ["A", "b ", "A"],
        "given": ["a", "A", "?"],
    }
)
DERIVED = {
    "guests": {"sum": ["Adults", "kids"]},
    "share": {"ratio": ["adults", "guests"]},
    "double": {"product": ["guests", "2"]},
    "got": {"equal": ["asked", "given"]},
    "booked": {"days_before": ["arrival", "lead"]},
    "party": {"count": ["arrival", "booked"]},
}


def test_derived_columns_by_hand():
    frame = TableFeatures(SCHEMA, resolve(DERIVED, SCHEMA)).fit(ROWS).transform(ROWS)
    by_hand = {
        "guests": [3, 2, 0],
        "share": [2 / 3, 1, np.nan],
        "double": [6, 4, 0],
        "got": [1, 0, np.nan],
        "party": [2, 2, 1],
    }
    by_hand |= {"booked: weekday": [4, 4, 6], "arrival_date: month": [3, 3, 3], "arrival_date: week": [10, 10, 11]}
    np.testing.assert_allclose(frame[list(by_hand)], pd.DataFrame(by_hand), rtol=1e-6)


def test_banning_a_column_takes_what_is_derived_from_it_and_frees_the_file_of_it():
    features = TableFeatures(SCHEMA, resolve(DERIVED, SCHEMA)).without(["kids"]).fit(ROWS)
    assert not {"kids", "guests", "share", "double"} & set(features.transform(ROWS.drop(columns="kids")))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [({"sum": ["adult", "kids"]}, "Did you mean 'adults'"), ({"sum": ["asked", "kids"]}, "needs a number")],
)
def test_a_bad_recipe_is_explained(recipe, message):
    with pytest.raises(UserError, match=message):
        resolve({"new": recipe}, SCHEMA)


def test_a_row_s_features_do_not_depend_on_its_batch(bookings, features_of):
    features = features_of(bookings.drop(columns=["ref", "gone"]), "day").fit(bookings[:800])
    singly = pd.concat([features.transform(bookings[row : row + 1]) for row in range(900, 915)])
    assert_frame_equal(singly, features.transform(bookings[800:]).loc[900:914])


def test_a_new_level_takes_an_unknown_one_that_training_saw(bookings, features_of):
    features = features_of(bookings[["channel"]])
    assert (features.fit_transform(bookings)["channel"].cat.codes == UNKNOWN).any()
    assert features.transform(pd.DataFrame({"channel": ["fax", " WEB", None]}))["channel"].tolist() == [
        "(rare or new)",
        "web",
        "(missing)",
    ]


def test_columns_that_share_labels_are_compared_and_dates_get_distances(features_of):
    table = pd.DataFrame(
        {
            "asked": list("abc") * 10,
            "given": list("abb") * 9 + list("cca"),
            "start": pd.Timestamp("2024-01-10"),
            "paid": pd.Timestamp("2024-01-03"),
        }
    )
    frame = features_of(table, "start").fit(table).transform(table)
    assert frame["given same as asked"].tolist()[:3] == [1, 1, 0]
    assert set(frame["days from start to paid"]) == {-7}


def test_caps_remove_codes_and_gaps_but_keep_a_long_tail():
    rng = np.random.default_rng(0)
    hours = np.concatenate([rng.poisson(1, 2_000), [9999, -5, 10_000]]).astype(float)
    np.testing.assert_array_equal(Cap.learn(hours).apply(hours)[-3:], [np.nan, -5, hours[:-3].max()])
    for plausible in (
        rng.lognormal(3, 1.5, 5_000),
        rng.normal(size=5_000),
        np.repeat([0.0, 5_000], [995, 5]),
        np.arange(1_200.0),
        np.concatenate([np.zeros(2_000), rng.lognormal(6, 1, 7_970), -rng.lognormal(5, 1, 30)]),
    ):
        np.testing.assert_array_equal(Cap.learn(plausible).apply(plausible), plausible)


def test_special_codes_stay_apart_from_each_other_and_from_missing(features_of):
    months = np.concatenate([np.arange(3_000) % 60, np.repeat([-999, -9999, 997, 998, np.nan, 59], 4)])
    table = pd.DataFrame({"months": months})
    frame = features_of(table).fit(table).transform(table[3_000:])
    assert len(frame.drop_duplicates()) == 6 and frame["months"].count() == 4


def test_the_hour_is_a_feature_only_where_there_is_a_time_of_day(features_of):
    table = pd.DataFrame({"paid": ["2024-01-01 23:30:00-05:00", "2024-01-02 1:05 AM"], "due": "2024-02-01"})
    frame = features_of(table, "paid").fit(table).transform(table)
    assert frame["paid: hour"].tolist() == [23, 1] and "due: hour" not in frame
    assert frame["days from paid to due"].tolist() == [31, 30]


def test_a_label_that_few_rows_share_is_a_level_without_a_name(features_of):
    table = pd.DataFrame({"note": ["fine"] * 50 + ["ring Ann"] * 9 + ["(level 3)"] * 10})
    assert features_of(table).fit(table).transform(table)["note"].cat.codes.nunique() == 3
    assert features_of(table).fit(table).levels_ == {"note": ["fine", "(level 3) ", "(level 3)"]}
