"""Tables that differ from the examples in ways that once made a study wrong."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from helpers.findings import UserError
from helpers.reporting import text, theme
from helpers.studies.repeats import copy_keys, repeating_column
from helpers.tables.privacy import Rounding

KEYS = {"target": "gone", "id_column": "ref", "date_column": "day"}
STUDIES = {
    "cancellation_risk": {},
    "unseen_categories": {"group_column": "shop"},
    "imbalance_protocol": {"seeds": [0], "bad_kind_column": "kind"},
}


def people(rng, count, first=0):
    """An outcome that three numbers barely predict, though they tell every person apart."""
    table = pd.DataFrame(rng.normal(size=(count, 3)).round(3), columns=list("abc"))
    return table.assign(
        who=[f"p{first + n}" for n in range(count)], gone=1 * (rng.logistic(size=count) < table["a"] / 2 - 1)
    )


def assert_the_quote_is_near(run):
    """Rows that are judged after being learned would put it at 0.9 or more."""
    assert run.metrics["expected"]["value"] == pytest.approx(run.metrics["delivered"]["roc_auc"], abs=0.1)
    assert run.metrics["expected"]["high"] < 0.8


@pytest.mark.parametrize("study", ["cancellation_risk", "imbalance_protocol"])
def test_copies_under_new_ids_do_not_raise_the_quote(run_cells, study):
    rng = np.random.default_rng(0)
    table = people(rng, 3_000)
    table = pd.concat([table, *[table[table["gone"] == 1]] * 3], ignore_index=True)
    run = run_cells(study, table.assign(who=table.index), people(rng, 2_000, 9_000), target="gone", id_column="who")
    assert run.columns_with("REPEATED_ROWS")
    assert_the_quote_is_near(run)


@pytest.mark.parametrize("named", [{"id_column": "who"}, {}])
def test_snapshots_are_quoted_for_the_customers_who_will_be_scored(run_cells, named):
    rng = np.random.default_rng(0)
    known = people(rng, 400)
    table = pd.concat([known.assign(day=f"2024-{month:02}-01", calls=rng.random(400)) for month in range(1, 9)])
    new, again = (rows.assign(day="2024-09-01", calls=rng.random(len(rows))) for rows in (people(rng, 900, 400), known))
    options = {"target": "gone", "date_column": "day", **named}
    assert_the_quote_is_near(run_cells("cancellation_risk", table, new, **options))
    assert run_cells("cancellation_risk", table, again, out="again", **options).metrics["expected"]["value"] > 0.9


@pytest.mark.parametrize("parameters", [{}, {"exclude": ["Kunde"]}])
def test_an_entity_shows_by_its_values_under_any_name(run_cells, parameters):
    rng = np.random.default_rng(0)
    known = (
        people(rng, 500).drop(columns="who").assign(Kunde=rng.permutation(500) + 10_000, age=rng.integers(70, size=500))
    )
    table = pd.concat([known.assign(calls=rng.random(500)) for _ in range(5)])
    run = run_cells("cancellation_risk", table, target="gone", **parameters)
    assert run.columns_with("REPEATED_IDS") == {"Kunde"} and run.metrics["expected"]["value"] < 0.7
    with pytest.raises(UserError, match=r"only 3 entities.*`entity_column`"):
        run_cells("cancellation_risk", table.assign(Kunde=table["Kunde"] % 3), target="gone", entity_column="Kunde")


@pytest.mark.parametrize("rows", [300, 3_000, 30_000])
@pytest.mark.parametrize("seed", range(5))
def test_a_strong_predictor_in_whole_numbers_is_no_entity(rows, seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"even": rng.integers(300, 900, rows), "skewed": rng.lognormal(5, 0.9, rows).round()})
    for risk in ((500 - cells["even"]) / 20, 3 * np.log1p(cells["skewed"]) - 19):
        outcome = (risk > rng.logistic(size=rows)).to_numpy(dtype=int)
        assert repeating_column(cells, outcome, None, [], list(cells)) is None


def test_an_amount_that_repeats_only_in_copies_is_no_entity():
    rng = np.random.default_rng(0)
    table, later = (pd.DataFrame({"pay": rng.integers(90_000, size=900), "y": rng.random(900) < 0.2}) for _ in range(2))
    table = pd.concat([table, *[table[table["y"]]] * 3], ignore_index=True).reset_index()
    assert repeating_column(table, table["y"].to_numpy(dtype=int), later, ["index"], ["pay"]) is None


def test_rows_that_are_alike_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    coarse = pd.DataFrame(rng.integers(6, size=(2_000, 3)), dtype=float)
    assert copy_keys(coarse, (coarse[0] > 2).to_numpy(dtype=int), None) is None


@pytest.mark.parametrize("study", STUDIES)
def test_outputs_show_no_value_of_few_rows_and_lead_with_a_dominant_column(run_cells, bookings, study, monkeypatch):
    shown = []
    for module in (text, theme):
        monkeypatch.setattr(
            module, "display", lambda bundle, raw: shown.append(bundle.get("text/html") or bundle["text/plain"])
        )
    monkeypatch.setattr(
        Figure, "savefig", lambda figure, *_, **__: shown.extend(map(Text.get_text, figure.findobj(Text)))
    )
    rng, rows = np.random.default_rng(0), bookings.index
    table = bookings.drop(columns=["lead", "channel"]).assign(
        seconds=rng.normal(2.2 * bookings["gone"]),
        numer=rng.integers(5_551_000_000, 5_559_000_000, len(rows)),
        uwagi=np.where(rows % 40 == 0, [f"tajne {n // 240}" for n in rows], "brak"),
        kind=np.where(rows % 300 == 1, "tajne", "plain"),
        shop=bookings["shop"].mask((rows % 120 == 0) & (rows < 1_000), "tajne shop"),
    )
    table["self"] = np.where(rows % 2, "tak", "nie")  # A name that `assign` cannot take.
    later = table[1_000:].assign(uwagi=["tajne new", *["brak"] * 199], shop=["tajne new", *["S99"] * 199])
    run = run_cells(study, table[:1_000], later, target="gone", id_column="ref", exclude=["day"], **STUDIES[study])
    everything = " ".join([*shown, (run.folder / "metrics.json").read_text()])
    assert "seconds" in everything and "tajne" not in everything
    numbers = {int(found.replace(",", "")) for found in re.findall(r"5,?55\d,?\d{3},?\d{3}", everything)}
    assert not numbers & set(table["numer"])
    assert run.columns_with("DOMINANT_COLUMN") == {"seconds"}
    assert any("rests on seconds: without it" in sentence for sentence in run.metrics["verdict"][:3])


def test_a_column_with_few_values_shows_none_and_a_common_value_is_exact():
    assert Rounding(np.arange(15.0)).span() == "(rare values)"
    assert Rounding(np.repeat([2023.0, 2024.0, 19.99], 10)).span() == "20 to 2,024"


def test_a_saved_model_reads_a_later_file_by_training_s_formats(run_cells, bookings, command, tmp_path):
    moments = pd.to_datetime(bookings["day"]) + pd.to_timedelta(bookings.index % 24, "h")
    table = bookings.assign(day=moments.dt.strftime("%d/%m/%Y %H:%M"), web=bookings["channel"] == "web").drop(
        columns="channel"
    )
    week = table[(moments.dt.day <= 7) & (moments.dt.month == 3)]
    run = run_cells("cancellation_risk", table, week, **KEYS)

    def score(rows):
        rows.to_csv(tmp_path / "later.csv", index=False)
        return command("score", run.folder, tmp_path / "later.csv", "--out", tmp_path / "scores.csv")

    assert score(week.astype({"web": int})).exit_code == 0
    assert (tmp_path / "scores.csv").read_bytes() == (run.folder / "scores.csv").read_bytes()
    assert "STRAY_DATES: In later.csv, 1 row" in score(pd.concat([week, week[:1].assign(day="01/01/2099")])).output
    assert "no time of day" in score(week.assign(day=week["day"].str[:10])).output


def test_open_cases_are_not_learned_from_as_good_ones(run_cells, bookings):
    status = bookings["gone"].map({0: "Paid", 1: "Charged Off"}).mask(bookings.index % 2 == 0, "Current")
    labels = {"positive_label": "Charged Off", "negative_label": "Paid"}
    run = run_cells("cancellation_risk", bookings.assign(gone=status), bookings.drop(columns="gone"), **KEYS, **labels)
    assert run.metrics["rows"]["dropped"] == {"no outcome": 600} and run.columns_with("OPEN_OUTCOMES")
    assert run.scores["probability"].mean() == pytest.approx(bookings["gone"].mean(), abs=0.05)
