import datetime as dt
from pathlib import Path

import pytest

from helpers.findings import UserError
from helpers.runs.notebooks import parameter_file
from helpers.runs.parameters import STUDIES, check, parse_yaml, read_parameter_file
from helpers.runs.run import start_run

ROOT = Path(__file__).parents[2]


def test_values_are_typed_by_the_model():
    given = check(
        "cancellation_risk",
        {"target": 2024, "positive_label": "007", "seed": "3", "exclude": "[a, b]", "score_from": 20170427},
    )
    assert (given.target, given.positive_label, given.seed, given.exclude, given.score_from) == (
        "2024",
        ["007"],
        3,
        ["a", "b"],
        dt.date(2017, 4, 27),
    )
    assert check("customer_value", {"keep_repeated_lines": "false"}).keep_repeated_lines is False
    assert parse_yaml("aliases: {country: {NO: 007}}\nsheet: null") == {
        "aliases": {"country": {"NO": "007"}},
        "sheet": None,
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"traget": "y"}, "Did you mean 'target'"),
        ({"budget": "quik"}, "Did you mean 'quick'"),
        ({"seed": "x"}, "`seed` = 'x' should be a valid integer"),
        ({"data": "f.csv"}, "also set `target`"),
        ({"derived": {"n": {"summ": ["a", "b"]}}}, "Did you mean 'sum'"),
        ({"date_format": "dd/mm/yyyy"}, "strftime"),
        ({"score_from": "01/02/2024"}, "2024-01-31"),
        ({"score_data": "a", "score_from": "2024-01-01"}, "not both"),
    ],
)
def test_mistakes_are_named(values, message):
    with pytest.raises(UserError, match=message):
        check("cancellation_risk", values)


def test_a_script_s_slip_is_refused_and_its_own_variables_are_not(tmp_path):
    namespace = {"output_dir": tmp_path, "VAT": 0.2, "vat": 0.2, "dates": Path}
    with pytest.raises(UserError, match="no parameter `sed`"):
        start_run("customer_value", namespace | {"sed": 1})
    assert start_run("customer_value", namespace | {"seed": 4}).parameters.seed == 4


@pytest.mark.parametrize("study", STUDIES)
def test_the_commented_parameter_file_and_the_docs_hold_every_parameter(study):
    names = STUDIES[study].model_fields
    lines = [line[2:] for line in parameter_file(study).splitlines() if line[2:].partition(":")[0] in names]
    assert check(study, parse_yaml("\n".join(lines))).model_dump() == check(study, {}).model_dump()
    assert len(lines) == len(names)
    manual = (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_shipped_parameter_files_are_valid():
    studies = {
        "city_hotel": "cancellation_risk",
        "course_registrations": "cancellation_risk",
        "online_retail": "customer_value",
    }
    for path in (ROOT / "notebooks" / "parameters").glob("*.yaml"):
        assert check(studies.get(path.stem, "imbalance_protocol"), read_parameter_file(path)).data
