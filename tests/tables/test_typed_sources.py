import datetime as dt
import json
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from helpers.findings import UserError
from helpers.tables.layout import Table


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def test_parquet_values_are_not_parsed(read, tmp_path):
    columns = {
        "price": [Decimal("12.500"), None],
        "wait": [dt.timedelta(hours=36), dt.timedelta(hours=6)],
        "opens": [dt.time(6), dt.time(18)],
        "paid": pa.array([pd.Timestamp("2024-01-02 23:30", tz="America/New_York"), None]),
        "user_id": [Decimal("12345678901234567890123"), None],
        "uid": [b"\xff\x00", None],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    first = read(None, "t.parquet", decimal=",").iloc[0].tolist()
    assert first == [12.5, 1.5, 0.25, pd.Timestamp("2024-01-02 23:30"), "12345678901234567890123", "ff00"]


def test_a_workbook_s_values_are_not_parsed_but_its_text_is(read, tmp_path):
    rows = [[1.234, dt.timedelta(hours=36), dt.datetime(2024, 1, 2, 23, 30), 7], ["1.234", "6:00", "13/01/2024", "A7"]]
    workbook(tmp_path / "t.xlsx", [["price", "wait", "paid", "code"], *rows, [2, None, dt.date(2024, 1, 20), 8]])
    assert read(None, "t.xlsx", decimal=",")[:2].to_dict("list") == {
        "price": [1.234, 1234],
        "wait": [1.5, 0.25],
        "paid": [pd.Timestamp("2024-01-02 23:30"), pd.Timestamp("2024-01-13")],
        "code": ["7", "A7"],
    }


def test_dates_that_a_spreadsheet_half_swapped_are_refused(read, tmp_path):
    days = pd.date_range("2024-01-01", "2024-06-20")
    cells = [dt.date(day.year, day.day, day.month) if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    workbook(tmp_path / "t.xlsx", [["day", "n"], *([cell, 1] for cell in cells)])
    with pytest.raises(UserError, match="swapped day and month"):
        read(None, "t.xlsx")


def test_a_cell_beside_a_workbook_s_table_is_counted_but_a_nameless_column_is_refused(tmp_path):
    workbook(path := tmp_path / "t.xlsx", [["a", "b"], *([n, n, "check" if n == 5 else None] for n in range(30))])
    table = Table(path)
    assert table.cells().shape == (30, 2) and [found.code for found in table.findings()] == ["STRAY_CELLS"]
    workbook(path, [["a", "b", "c", "d"], *([n] * 5 for n in range(30))])
    with pytest.raises(UserError, match="Name every column"):
        Table(path).cells()


def test_stata_sas_and_json_lines_keep_their_types(read, tmp_path):
    frame = pd.DataFrame({"plan": ["pro", "basic"], "fee": [1.234, 0.0], "gone": [1, 0]})
    frame.astype({"plan": "category"}).to_stata(tmp_path / "t.dta", write_index=False)
    pyreadstat.write_xport(frame.astype({"plan": object}), str(tmp_path / "t.xpt"), file_format_version=5)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for name in ("t.dta", "t.xpt", "t.jsonl"):
        assert read(None, name, decimal=",").to_dict("list") == frame.to_dict("list")


def test_json_lines_keep_long_ids_and_keys_that_come_late(read):
    records = [{"user_id": 1234567890123456789}, {"user_id": None, "tags": ["a"], "at": "2024-01-02T23:30:00-05:00"}]
    table = read("\n".join(map(json.dumps, records)), "t.jsonl")
    assert (table["user_id"][0], table["tags"][1], table["at"][1].hour) == ("1234567890123456789", "['a']", 23)


def test_a_parquet_folder_has_one_merged_schema(awkward_folder):
    cells = Table(awkward_folder[0]).cells()
    assert cells.drop(columns="when").fillna("").to_dict("list") == {
        "shop": ["007"] * 3,
        "who": [1.1, 2, 1.2],
        "paid": [41, 3, 42.39],
        "note": ["", "", "x"],
    }


def test_a_long_id_is_never_rounded_to_fit_another_part_s_floats(tmp_path):
    for name, value in (("a", 2**60 + 1), ("b", 1.0)):
        pd.DataFrame({"id": [value]}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(UserError, match=str(2**60 + 1)):
        Table(tmp_path).cells()
