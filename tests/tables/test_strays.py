import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.tables.strays import is_stray

DAILY = pd.date_range("2023-01-01", "2024-12-31").repeat(4)


@pytest.mark.parametrize(
    "strays",
    [
        ["2099-01-01"],
        ["2025-03-12"],
        ["2030-01-01"] * 200,
        ["1900-01-01"] * 5_000,
        ["2022-02-01", "2025-06-01", "2205-01-01"],
    ],
)
def test_placeholders_and_lone_dates_are_stray(strays):
    dates = pd.Series([*DAILY, *pd.to_datetime(strays), pd.NaT])
    assert dates[is_stray(dates)].tolist() == pd.to_datetime(strays).tolist()


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2015-01-01", periods=8, freq="YS").repeat([2, *[300] * 7]),
        DAILY[DAILY.month > 3].append(pd.to_datetime(["2025-04-01"])),
        pd.to_datetime(["2022-08-01", "2022-10-20", "2022-11-25", "2022-12-12", "2022-12-23"]).append(DAILY),
        pd.to_datetime(["2024-01-01", "2024-06-01"]),
        DAILY[:0],
    ],
    ids=["years", "a season's first day", "a slow start", "two rows", "none"],
)
def test_gaps_that_the_table_is_used_to_are_not(dates):
    assert not is_stray(pd.Series(dates)).any()


@given(st.integers(0, 10_000), st.integers(100, 3_000))
def test_a_steady_stream_has_none(seed, rows):
    days = np.random.default_rng(seed).integers(rows // 2, size=rows)
    assert not is_stray(pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))).any()
