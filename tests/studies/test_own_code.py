import numpy as np
import pandas as pd
import pytest

from helpers import load_model
from helpers.findings import UserError

KEYS = {"target": "gone", "id_column": "ref", "date_column": "day"}
STUDIES = {
    "cancellation_risk": KEYS,
    "unseen_categories": {"target": "gone", "id_column": "ref", "group_column": "shop"},
    "imbalance_protocol": KEYS | {"seeds": [0]},
}
OWN_FEATURES = """
def add_features(table):
    table["urgent"] = table["note"].str.contains("urgent")
    return table.assign(price=np.log(table["price"]))
"""
OWN_MODELS = """
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
own_models = {"Curves": QuadraticDiscriminantAnalysis(reg_param=0.1), "Logistic": KNeighborsClassifier()}
"""


@pytest.fixture(scope="module")
def noted(bookings):
    """Free text, which only the analyst's code can use, tells much of the outcome."""
    urgent = np.random.default_rng(0).random(len(bookings)) < 0.15 + 0.7 * bookings["gone"]
    notes = [f"{'urgent' if own else 'plain'} call about booking number {n}" for n, own in enumerate(urgent)]
    return bookings.assign(note=notes, status=bookings["gone"])


@pytest.mark.parametrize("study", STUDIES)
def test_own_features_are_judged_saved_and_run_only_on_trust(run_cells, noted, command, tmp_path, study):
    later = noted[1_000:].drop(columns="status")
    run = run_cells(study, noted[:1_000], later, own_code=OWN_FEATURES + OWN_MODELS, **STUDIES[study])
    gain = run.metrics["own_features"]["With your features"]
    assert gain["low"] > 0 and any(sentence.endswith("a clear gain.") for sentence in run.metrics["verdict"])
    assert (run.folder / "model" / "add_features.py").read_text() == OWN_FEATURES.lstrip()

    words = ["score", run.folder, tmp_path / "score_data.csv", "--out", tmp_path / "scores.csv"]
    refused = command(*words)
    assert refused.exit_code == 2 and "add_features.py" in refused.output and not (tmp_path / "scores.csv").exists()
    assert command(*words, "--trust-code").exit_code == 0
    assert (tmp_path / "scores.csv").read_bytes() == (run.folder / "scores.csv").read_bytes()
    model = load_model(run.folder, trust_code=True)
    for found in (model.predict_table(later)["probability"], model.pipeline.predict_proba(later)[:, 1]):
        np.testing.assert_allclose(found, run.scores["probability"])


@pytest.mark.parametrize("study", STUDIES)
def test_an_own_model_that_wins_ships_is_explained_and_needs_no_trust(run_cells, command, tmp_path, study):
    rng, rows = np.random.default_rng(0), 1_500
    table = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x").assign(shop=rng.choice(list("abcdefgh"), rows))
    table["gone"] = 1 * ((table["x0"] * table["x1"] + table["x2"] * table["x3"] + table["x4"] * table["x5"]) > 0.5)
    code = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
own_models = {"Products": make_pipeline(PolynomialFeatures(), LogisticRegression())}
"""
    options = {name: value for name, value in STUDIES[study].items() if name not in ("id_column", "date_column")}
    run = run_cells(study, table[:1_300], table[1_300:], own_code=code, **options)
    assert run.metrics["delivered"]["roc_auc"] > 0.98 and list((run.folder / "model").glob("*.skops"))
    table[1_300:1_310].to_csv(tmp_path / "few.csv", index=False)
    assert command("score", run.folder, tmp_path / "few.csv", "--reasons", "--out", tmp_path / "s.csv").exit_code == 0
    scores = pd.read_csv(tmp_path / "s.csv")
    np.testing.assert_allclose(scores["probability"], run.scores["probability"][:10])
    assert scores["reason_1"].str.match("x[0-5] = ").all()


def test_own_code_in_customer_value(run_cells, order_lines, command, tmp_path):
    code = """
def add_features(table):
    return table.assign(overdue=table["days since purchase"] * table["purchases a day"])
from sklearn.linear_model import PoissonRegressor
own_models = {"Poisson": PoissonRegressor()}
"""
    keys = {"customer_column": "who", "date_column": "when", "amount_column": "paid"}
    run = run_cells("customer_value", order_lines, own_code=code, **keys)
    assert "Poisson" in run.metrics["leaderboard"] and run.metrics["own_models"]["Poisson"]["low"] is not None
    assert run.metrics["own_features"]["With your features"]["difference"] != 0
    forecast = load_model(run.folder, trust_code=True).predict_table(order_lines)
    np.testing.assert_allclose(forecast["expected_spend"], run.scores["expected_spend"])


def test_an_own_feature_passes_the_leakage_screen(run_cells, bookings):
    table = bookings.assign(
        note=[f"row {n} was {'lost' if gone else 'kept'}" for n, gone in enumerate(bookings["gone"])]
    )
    code = "def add_features(table):\n    return table.assign(lost=table['note'].str.endswith('lost'))"
    run = run_cells("cancellation_risk", table, own_code=code, **KEYS)
    assert run.columns_with("LEAK") == {"lost"} and load_model(run.folder)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("table.assign(x=table['lead'] * RATE)", "uses 'RATE' from elsewhere"),
        ("table.assign(x=table['lead'] - table['lead'].mean())", "other rows.*'x' comes out otherwise"),
        ("table.assign(x=table.groupby('shop')['lead'].transform('size'))", "depends on the other rows"),
        ("table.assign(x=table['lead'].shift())", "depends on the other rows"),
        ("table.join(pd.get_dummies(table['shop']))", "depends on the other rows"),
        ("table.assign(x=table['gone'])", "KeyError: 'gone'.*not the outcome"),
        ("table[table['lead'] > 9]", "the same rows"),
        ("table.drop(columns='lead')", "use `exclude`"),
        ("table.assign(gone=1)", "may not change 'gone'"),
    ],
)
def test_features_that_could_not_be_repeated_are_refused(run_cells, bookings, body, message):
    with pytest.raises(UserError, match=message):
        run_cells(
            "cancellation_risk", bookings, own_code=f"RATE = 2\ndef add_features(table):\n    return {body}", **KEYS
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("LinearRegression()", "must be a scikit-learn classifier"),
        ("LogisticRegression", "must be a scikit-learn classifier"),
        ("make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())", "cannot be saved"),
        ("type('Mine', (LogisticRegression,), {'__module__': '__main__'})()", "cannot be saved"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_when_it_is_added(run_cells, model, message):
    imports = "from sklearn.linear_model import *\nfrom sklearn.pipeline import *\nfrom sklearn.preprocessing import *"
    with pytest.raises(UserError, match=f"'mine' {message}"):
        run_cells("cancellation_risk", own_code=f"{imports}\nown_models = {{'mine': {model}}}")
