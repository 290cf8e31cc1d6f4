from pathlib import Path

import numpy as np
import pytest

from helpers.data import simulate_registrations as planted
from helpers.findings import UserError
from helpers.runs.parameters import read_parameter_file

KEYS = {"target": "gone", "id_column": "ref", "date_column": "day"}
PARAMETERS = Path(__file__).parents[2] / "notebooks" / "parameters"


def test_the_study_finds_what_was_planted(example_run):
    run = example_run("cancellation_risk")
    metrics = run.metrics
    assert "simulated" in metrics["source"]
    assert run.columns_with("SUSPECT_TIMING") == {planted.LATE} and not run.columns_with("LEAK")
    assert metrics["without_late_columns"] < metrics["expected"]["value"] - 0.01
    assert run.columns_with("UNSEEN_LEVELS") >= {"Payment_Terms"}
    assert set(list(metrics["drift"])[:3]) == set(planted.DRIFTING)
    assert (metrics["levels"]["Payment_Terms"], metrics["levels"]["Lanyard_Color"]) == (2, 5)
    assert {name.split(",")[0] for name in metrics["suspect_values"]} == {"Students_Count", "Practical_Hours"}
    assert all(metrics["importance"][name] < 0.1 * max(metrics["importance"].values()) for name in planted.USELESS)
    assert metrics["expected"]["low"] < metrics["delivered"]["roc_auc"] < metrics["expected"]["high"]


def test_the_course_files_run_as_they_are(run_cells, public):
    public("course_registrations_labelled.csv")
    run = run_cells("cancellation_risk", **read_parameter_file(PARAMETERS / "course_registrations.yaml"))
    assert list(run.scores) == ["Client_ID", "Drop_Probability"] and len(run.scores) == 15_866
    assert run.metrics["levels"]["Payment_Terms"] == 2 and "Payment_Terms" in run.columns_with("UNSEEN_LEVELS")


def test_the_hotel_s_leaks_and_suspects(run_cells, public):
    public("hotel_bookings.csv.zip")
    run = run_cells("cancellation_risk", **read_parameter_file(PARAMETERS / "city_hotel.yaml"))
    assert run.columns_with("LEAK") == {"reservation_status", "reservation_status_date"}
    assert run.columns_with("SUSPECT_TIMING") == {"required_car_parking_spaces", "deposit_type"}
    assert (run.metrics["rows"]["used"], len(run.scores)) == (63_509, 15_821)


def test_scored_rows_outcomes_change_nothing(run_cells, bookings):
    flipped = bookings.assign(gone=bookings["gone"].mask(bookings["day"] >= "2023-11-20", 1 - bookings["gone"]))
    first, second = (
        run_cells("cancellation_risk", table, out=name, score_from="2023-12-01", label_delay_days=11, **KEYS)
        for name, table in (("a", bookings), ("b", flipped))
    )
    assert first.scores.equals(second.scores) and first.metrics["expected"] == second.metrics["expected"]


def test_a_messy_table_without_dates_accounts_for_every_row(run_cells, bookings):
    table = bookings.drop(columns="day").assign(
        blank="", gone=bookings["gone"].map({0: "No", 1: "Yes"}).mask(bookings.index < 10)
    )
    table.loc[20:39, "ref"] = "same"
    run = run_cells("cancellation_risk", table.loc[[*table.index, 100, 101]], target="gone", id_column="ref")
    assert run.metrics["rows"] == {
        "read": 1_202,
        "used": 1_190,
        "dropped": {"no outcome": 10, "repeats an earlier row, id and all": 2},
    }
    assert (
        run.columns_with("NO_TIME_ORDER")
        and run.columns_with("REPEATED_IDS") == {"ref"}
        and run.columns_with("COLUMN_LEFT_OUT") == {"blank"}
    )
    assert len(run.scores) == pytest.approx(1_190 / 4, abs=20)


def test_an_excluded_column_does_not_come_back_through_a_derived_one(run_cells, bookings):
    derived = {"weeks": {"ratio": ["lead", 7]}, "half": {"ratio": ["price", 2]}, "quarter": {"ratio": ["half", 2]}}
    run = run_cells(
        "cancellation_risk",
        bookings,
        bookings[:5].drop(columns="lead"),
        derived=derived,
        exclude=["lead", "half"],
        **KEYS,
    )
    assert run.columns_with("COLUMN_LEFT_OUT") == {"weeks"}
    assert {"lead", "weeks", "half", "quarter"} & set(run.metrics["importance"]) == {"quarter"}


def test_noise_gets_no_confident_number_and_an_older_file_a_finding(run_cells, bookings):
    noise = bookings[:160].assign(gone=np.random.default_rng(1).integers(2, size=160))[["ref", "day", "price", "gone"]]
    run = run_cells("cancellation_risk", noise, noise[:3].assign(day="2020-01-01"), **KEYS)
    assert (
        run.columns_with("FEW_EVENTS")
        and run.columns_with("NO_BETTER_THAN_BASELINE")
        and run.columns_with("SCORED_NOT_LATER")
    )
    assert len(run.scores) == 3


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        (lambda table: table[:12], {}, "Only 12 rows"),
        (lambda table: table.assign(gone=0), {}, "only one outcome"),
        (lambda table: table.assign(gone=""), {}, "is empty"),
        (lambda table: table.drop(columns="day"), {}, "`date_column` names the column 'day'"),
        (lambda table: table.assign(day="soon"), {}, "`date_format`"),
        (lambda table: table, {"where": {"channel": "fax"}}, "keeps no row"),
        (lambda table: table, {"score_from": "2030-01-01"}, "Choose one in between"),
        (lambda table: table, {"derived": {"x": {"count": ["gone"]}}}, "uses the target"),
    ],
)
def test_refusals(run_cells, bookings, change, parameters, message):
    with pytest.raises(UserError, match=message):
        run_cells("cancellation_risk", change(bookings), **KEYS | parameters)
