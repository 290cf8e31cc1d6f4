import datetime as dt
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from helpers.findings import UserError
from helpers.tables import files, layout
from helpers.tables.labels import cleaned
from helpers.tables.layout import Table, ValueParser

CLEAN = "name,price,day\nCafé Müller,1234.5,2017-01-12\nBar,20.25,2017-02-01\nPub,-3,2017-04-15\n"
SEMICOLONS = "name;price;day\nCafé Müller;1.234,50;12.01.2017\nBar;20,25;01.02.2017\nPub;-3;15.04.2017\n"
VARIANTS = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "spaces": CLEAN.replace(",", ", "),
    "title": "Sales, all shops\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("Bar", "\n,,\n  \nBar") + ",,\n\n",
    "total": CLEAN + "Total,1251.75,\n",
    "joined files": CLEAN.replace("Bar", "name,price,day\nBar"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "units": CLEAN.replace("day\n", "day\n,EUR,\n"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("20.25", "$20.25").replace("-3", "($3.00)"),
    "month names": CLEAN.replace("2017-01-12", "12 Jan 2017")
    .replace("2017-02-01", "1 Feb 2017")
    .replace("2017-04-15", "15 Apr 2017"),
    "time zones": CLEAN.replace("01-12", "01-12T23:30:00-05:00")
    .replace("02-01", "02-01T00:10:00+09:00")
    .replace("04-15", "04-15T12:00:00Z"),
    "American": CLEAN.replace("2017-01-12", "1/12/17 9:05 PM")
    .replace("2017-02-01", "2/1/17 1:00 AM")
    .replace("2017-04-15", "4/15/17"),
    "serial dates": CLEAN.replace("2017-01-12", "42747")
    .replace("2017-02-01", "42767.5")
    .replace("2017-04-15", "42840"),
}


def test_a_clean_file(read):
    table = read(CLEAN)
    assert table["name"].tolist() == ["Café Müller", "Bar", "Pub"]
    assert table["price"].tolist() == [1234.5, 20.25, -3]
    assert table["day"].dt.date.tolist() == [dt.date(2017, 1, 12), dt.date(2017, 2, 1), dt.date(2017, 4, 15)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, variant):
    assert_frame_equal(read(VARIANTS[variant]), read(CLEAN), check_categorical=False)


def test_nul_padding_makes_no_level_of_its_own(read):
    assert cleaned(read("shop,n\nBar,1\nBar,2\nBar\0,3\n")["shop"]).tolist() == ["Bar"] * 3


def test_archives_workbooks_and_parquet(read, tmp_path):
    clean = read(CLEAN)
    with zipfile.ZipFile(tmp_path / "mac.zip", "w") as archive:
        archive.writestr("data/table.csv", CLEAN)
        archive.writestr("__MACOSX/data/._table.csv", b"\0\5")
    clean.to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["exported by hand"]}).to_excel(book, sheet_name="About", index=False)
        clean.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    for content, name in [
        (None, "mac.zip"),
        (None, "table.parquet"),
        (None, "table.XLSX"),
        (gzip.compress(CLEAN.encode()), "t.csv.gz"),
    ]:
        assert_frame_equal(read(content, name), clean, check_categorical=False)


def test_a_workbook_with_two_tables_needs_a_sheet(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for sheet, value in (("2023", 1.234), ("2024", 2.5)):
            pd.DataFrame({"a": [value], "b": [1]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(UserError, match="Set `sheet`"):
        read(None, "two.xlsx")
    assert read(None, "two.xlsx", sheet="2023")["a"].tolist() == [1.234]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "Москва столица"),
        ("cp1255", "ירושלים עיר"),
        ("cp932", "東京都の予約です"),
        ("cp1252", "£12 für Señor"),
    ],
)
def test_an_encoding_is_seen_however_late_it_shows(read, encoding, word):
    assert read(("city,n\n" + "plain,1\n" * 40_000 + f"{word},2\n" * 3).encode(encoding))["city"].iloc[-1] == word


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("42411", "2016-02-11"),
        ("19970101", "1997-01-01"),
        ("2018-04-11", "2018-04-11"),
        ("Dec-2011", "2011-12-01"),
        ("1500000000", "2017-07-14"),
    ],
)
def test_date_spellings(cell, day):
    assert ValueParser().dates(pd.Series([cell], name="when"))[0] == pd.Timestamp(day)


def test_ambiguous_dates_name_the_parameter_that_settles_them(read):
    text = "day,n\n01/02/2017,1\n03/04/2017,2\n"
    with pytest.raises(UserError, match=r"'day'.*'01/02/2017'.*`date_format`"):
        read(text)
    assert read(text, date_format="%d/%m/%Y")["day"].dt.month.tolist() == [2, 4]
    assert read(CLEAN, date_format="%d/%m/%Y")["day"].dt.month.tolist() == [1, 2, 4]


def test_ambiguous_numbers_are_settled_by_another_column_or_by_the_user(read):
    with pytest.raises(UserError, match=r"'1\.234'.*`decimal`"):
        read("a;b\n1.234;x\n987;y\n")
    assert read("a;b\n1.234;x\n987;y\n", decimal=",")["a"].tolist() == [1234, 987]
    assert read("a;b\n1.234;0,5\n987;1,5\n")["a"].tolist() == [1234, 987]
    assert read("a,b\n1.234,x\n987,y\n")["a"].tolist() == [1.234, 987]


def test_ids_stay_as_typed(read):
    ids = read("user_id,zeros,n\n007,007,1\n1234567890123456789,12,2\n,13,3\n")
    assert ids["user_id"].tolist() == ["007", "1234567890123456789", ""]
    assert ids["zeros"].tolist() == ["007", "12", "13"]


def test_codes_are_no_amounts_and_an_open_end_is_no_date(read):
    table = read("item,until\nSKU100,2024-01-31\nABC200,9999-12-31\nXYZ300,9999-12-31\n")
    assert table["item"].tolist() == ["SKU100", "ABC200", "XYZ300"]
    assert table["until"].isna().tolist() == [False, True, True]


def test_a_few_bad_cells_are_missing_and_counted_but_many_are_refused():
    parser = ValueParser("f.csv")
    values = parser.numbers(pd.Series(["1"] * 30 + ["about 3", "#DIV/0!", "inf"], name="n"))
    assert values.isna().sum() == 3
    assert [found.code for found in parser.findings()] == ["UNREADABLE_VALUES"]
    with pytest.raises(UserError, match=r"f\.csv.*'n'.*'many'"):
        parser.numbers(pd.Series(["1", "many", "few"], name="n"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("a,a\n1,2\n", "t.csv", "more than one column called 'a'"),
        ("a,b\n" + "1,2\n" * 70 + "1,2,3\n", "t.csv", "Line 72"),
        ("a,b\n" + "1,2\n" * 70 + "1,2,3,4,5\n", "t.csv", "ine 72"),
        ("not a zip", "t.zip", "cannot be read"),
        ("not parquet", "t.parquet", "cannot be read"),
        ("not a workbook", "t.xlsx", "cannot be read"),
        (None, "absent.csv", "no file"),
        ("," * 20_000 + "\n", "t.csv", "limit"),
    ],
    ids=range(10),
)
def test_bad_files_get_a_short_message(read, content, name, message):
    with pytest.raises(UserError, match=message):
        read(content, name)


def test_limits_on_rows_and_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(layout, "MAX_ROWS", 2)
    with pytest.raises(UserError, match="more than 2 rows"):
        read(CLEAN)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1_000)
    with pytest.raises(UserError, match="unpacks to more"):
        read(gzip.compress(b"a,b\n" * 1_000), "t.csv.gz")


def test_batches_lose_no_row_and_count_what_is_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_CELLS", 200)
    (path := tmp_path / "t.csv").write_text("a,b,c\n" + "".join(f"{n},x,y\n" for n in range(500)) + "Total,,\n")
    table = Table(path)
    batches = list(table.batches())
    assert len(batches) > 5
    assert pd.concat(batches)["a"].astype(int).tolist() == pd.concat(batches).index.tolist() == list(range(500))
    assert table.skipped.total() == 1


def test_the_hotel_zip_made_on_macos(public):
    assert Table(public("hotel_bookings.csv.zip")).cells().shape == (119_390, 32)


@given(
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=20),
    form=st.sampled_from(["{:.2f}", "{:,.2f}", "€ {:,.2f}", "{:,.2f} USD"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_spelling_of_an_amount_reads_back(cents, form, marks):
    cells = pd.DataFrame({"a": [form.format(cent / 100).translate(str.maketrans(",.", marks)) for cent in cents]})
    np.testing.assert_allclose(ValueParser().typed(cells, {"a": "number"})["a"], np.array(cents) / 100)


@given(
    days=st.lists(st.dates(dt.date(1980, 1, 1), dt.date(2040, 1, 1)), min_size=1, max_size=8),
    form=st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%B %d, %Y", "%m/%d/%y"]
    ),
)
def test_dates_are_read_rightly_or_refused(days, form):
    try:
        found = ValueParser().dates(pd.Series([day.strftime(form) for day in days], name="d"))
    except UserError:
        assert all(day.day <= 12 for day in days)
    else:
        assert found.dt.date.tolist() == days


@given(
    words=st.lists(st.text('ab ,;"\né', max_size=6).map(lambda text: f"x{text}x"), min_size=2, max_size=6),
    separator=st.sampled_from(",;\t"),
)
def test_quoted_text_survives_any_separator(tmp_path_factory, words, separator):
    frame, text = pd.DataFrame({"n": range(len(words)), "words": words, "more": 1}), io.StringIO()
    frame.to_csv(text, sep=separator, index=False)
    (path := tmp_path_factory.mktemp("quoted") / "t.csv").write_text(text.getvalue(), encoding="utf-8")
    assert Table(path).cells()["words"].tolist() == words


def test_bytes_that_the_named_encoding_lacks_are_refused(read):
    with pytest.raises(UserError, match="Set `encoding`"):
        read(("city,n\n" + "plain,1\n" * 40_000 + "Köln,2\n").encode("cp1252"), encoding="utf-8")


def test_moments_become_their_days_and_a_bad_one_is_counted():
    parser = ValueParser()
    moments = [f"13/01/2020 {hour}:05" for hour in range(20)] + ["14/01/2020 9:00 PM ", None, "", "soon 10:00"]
    days = parser.dates(pd.Series(moments, name="at"))
    assert days.dt.day.fillna(0).tolist() == [13] * 20 + [14, 0, 0, 0]
    assert parser.unreadable == {"at": 1}
