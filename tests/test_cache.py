import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

from helpers import cache
from helpers.models.validation import fit

CALLS = []


@cache.remembered
def total(values, times=1):
    CALLS.append(1)
    return times(values) if callable(times) else values.sum() * times


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CALLS.clear()
    yield
    cache.use_cache(False)


def test_nothing_is_remembered_by_default(tmp_path):
    assert total(np.ones(3)) == total(np.ones(3))
    assert len(CALLS) == 2 and not list(tmp_path.iterdir())


def test_changed_data_parameters_or_code_are_never_stale(monkeypatch):
    cache.use_cache(True)
    assert [total(np.ones(3)), total(np.ones(3))] == [3, 3] and len(CALLS) == 1
    assert [total(np.ones(4)), total(np.ones(3), times=2)] == [4, 6] and len(CALLS) == 3
    monkeypatch.setattr(cache, "code_version", lambda: "edited")
    total(np.ones(3))
    assert len(CALLS) == 4


def test_a_table_counts_by_its_content():
    cache.use_cache(True)
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    for alike in (table, table[["a"]].assign(b=[3.0, 4.0]), table.rename(columns={"b": "c"}), table[::-1]):
        total(alike)
    assert len(CALLS) == 3


def test_code_from_the_notebook_is_not_remembered():
    cache.use_cache(True)
    assert [total(np.ones(3), lambda values, n=n: n) for n in (1, 2)] == [1, 2]


def test_frozen_estimators_with_the_same_parameters_are_told_apart():
    cache.use_cache(True)
    rows = np.zeros((2, 1))
    frozen = [FrozenEstimator(DummyRegressor().fit(rows, [mean, mean])) for mean in (1, 2)]
    assert [fit(model, rows, np.zeros(2)).predict(rows)[0] for model in frozen] == [1, 2]


def test_nothing_is_recalled_once_a_helper_is_edited(monkeypatch):
    cache.use_cache(True)
    total(np.ones(3))
    monkeypatch.setattr(cache, "_IMPORTED", [(path, stamp - 1) for path, stamp in cache._IMPORTED])
    total(np.ones(3))
    assert len(CALLS) == 2
