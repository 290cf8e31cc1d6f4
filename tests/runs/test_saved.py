import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.digest import digest
from helpers.findings import UserError
from helpers.runs.parameters import STUDIES
from helpers.runs.saved import FORMAT, load_model, save_model
from helpers.tables import files

# Models saved by released versions, with simulated rows and their scores. They are never regenerated.
SAVED = Path(__file__).parents[1] / "saved_models"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_study_has_a_saved_model_in_every_format(number):
    assert {path.name for path in (SAVED / f"format-{number}").iterdir()} >= set(STUDIES)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_model_still_gives_the_same_scores(folder, command, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_CELLS", 500)  # Several batches, so that counts need their first pass.
    trust = ["--trust-code"] if folder.name == "own_code" else []
    result = command("score", folder, folder / "rows.csv", "--out", tmp_path / "scores.csv", *trust)
    assert result.exit_code == 0, result.output
    # A customer-value model fits BG/NBD again to measure the season, which an optimiser settles to a few digits.
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "scores.csv"),
        pd.read_csv(folder / "scores.csv"),
        rtol=1e-3 if folder.name == "customer_value" else 1e-6,
    )


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(SAVED / "format-1" / "cancellation_risk" / "model", tmp_path / "model"))


def test_any_damaged_or_missing_file_is_refused(copy):
    for path in list(copy.iterdir()):
        whole = path.read_bytes()
        for damage in (lambda path=path, whole=whole: path.write_bytes(whole[: len(whole) // 2]), path.unlink):
            damage()
            with pytest.raises(UserError, match="damaged"):
                load_model(copy.parent)
        path.write_bytes(whole)


def test_a_newer_format_is_refused(copy):
    (copy / "model.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="Upgrade"):
        load_model(copy)


def test_a_model_can_name_only_our_classes(copy):
    (copy / "model.json").write_text(json.dumps({"format": 1, "model": {"class": "Path", "given": {}, "learned": {}}}))
    (copy / "checksums.json").write_text(
        json.dumps({name: digest(copy / name) for name in ("model.json", "arrays.npz")})
    )
    with pytest.raises(UserError, match="damaged"):
        load_model(copy)


PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(
    st.recursive(
        PLAIN,
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from(["class", "array", "float"]) | st.text(), inner)
        ),
        max_leaves=12,
    )
)
def test_any_plain_value_comes_back(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("saved")
    save_model([value, np.arange(3.0)], folder / "model")
    np.testing.assert_equal(load_model(folder), [value, np.arange(3.0)])
