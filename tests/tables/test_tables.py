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
from helpers.runs.parameters import COUNTED_DATES, check
from helpers.tables import dates, files, layout
from helpers.tables.labels import cleaned
from helpers.tables.layout import Table
from helpers.tables.parsing import Formats, ValueParser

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
    "American": CLEAN.replace("2017-01-12", "1/12/17").replace("2017-02-01", "2/1/17").replace("2017-04-15", "4/15/17"),
    "two formats": CLEAN.replace("2017-04-15", "15/04/2017")
    .replace("2017-02-01", "1 Feb 2017")
    .replace("2017-01-12", "12/01/2017"),
    "single quotes": SEMICOLONS.replace("Bar", "'Bar'").replace("Pub", "'Pub'").replace("Café Müller", "'Café Müller'"),
    "a stray cell": CLEAN.replace("\n", ",,\n").replace("01,,", "01,,ask Sam"),
    "a note beside the header": CLEAN.replace("\n", ",,\n").replace("day,,", "day,,draft"),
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
        ("cp1257", "Šiaulių rajonas ir Klaipėda"),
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
        ("1500000000", "2017-07-14 02:40"),
        ("1500000000000", "2017-07-14 02:40"),
        ("42767.5", "2017-02-01 12:00"),
        ("2023", "2023-01-01"),
        ("2017-01-12T23:30:00-05:00", "2017-01-12 23:30"),
        ("1/13/2017 12:05 AM", "2017-01-13 00:05"),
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
        ("@relation a", "t.arff", r"unsupported format \(ARFF\)"),
        (gzip.compress(CLEAN.encode(), mtime=0), "t.csv", "unsupported format"),
        ("not Stata", "t.dta", "cannot be read"),
        ("not SAS", "t.sas7bdat", "cannot be read"),
        ('{"a": 1}\n{"a"', "t.jsonl", "cannot be read"),
        (gzip.compress(CLEAN.encode())[:20] + b"\xff" * 60, "t.csv.gz", "cannot be read"),
        (gzip.compress(CLEAN.encode())[:-20], "t.csv.gz", "cannot be read"),
        ("," * 20_000 + "\n", "t.csv", "limit"),
    ],
    ids=range(17),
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


def test_a_bad_moment_is_counted():
    parser = ValueParser()
    moments = [f"13/01/2020 {hour}:05" for hour in range(20)] + ["14/01/2020 9:00 PM ", None, "", "soon 10:00"]
    days = parser.dates(pd.Series(moments, name="at"))
    assert days.dt.day.fillna(0).tolist() == [13] * 20 + [14, 0, 0, 0]
    assert parser.unreadable == {"at": 1}


@pytest.mark.parametrize(("at", "value", "message"), [(8, 1, "password"), (10, 9, "Deflate64")])
def test_a_zip_that_python_cannot_open_says_why(read, at, value, message):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", CLEAN)
    content = bytearray(packed.getvalue())
    content[content.index(b"PK\1\2") + at] = value
    with pytest.raises(UserError, match=message):
        read(bytes(content), "t.zip")


def test_capitals_in_a_western_code_page(read):
    towns = ["SÃO JOÃO", "MACEIÓ", "NATAL", "BRASÍLIA", "SANTO ANTÔNIO", "TAUBATÉ", "VIAMÃO"] * 50
    text = "id;town;price\n" + "".join(f"{n};{town};{n % 97},{n % 89}\n" for n, town in enumerate(towns))
    assert read(text.encode("cp1252"))["town"].tolist() == towns


def test_a_file_to_score_has_training_s_code_page_unless_it_is_unicode(read):
    for encoding in ("cp1250", "utf-8"):
        table = read("town,n\nPlzeň,1\n".encode(encoding), trained=Formats(encoding="cp1250"))
        assert table["town"].tolist() == ["Plzeň"]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("lines", [(3, 9), (100, 400)])
def test_ditto_marks_join_no_rows(read, separator, lines):
    rows = [separator.join([str(n), "x", '"' if n in lines else "ok"]) for n in range(500)]
    assert read("\n".join([separator.join("abc"), *rows]))["a"].tolist() == list(range(500))


def test_quotes_count_however_late_they_first_come_and_lone_ones_among_them_are_refused(read):
    assert read("a,b,c\n" + "1,x,2\n" * 500 + '2,"x, y\nz",3\n')["b"].iloc[-1] == "x, y\nz"
    with pytest.raises(UserError, match="would join rows"):
        read("a,b,c\n" + '1,"x, y",2\n' * 100 + '2,",3\n' + "1,x,2\n" * 5 + '2,",3\n')


def test_numbers_are_dates_only_under_a_name_that_ends_in_date(read):
    names = ["income_at_application", "paid_to_date", "pay_day", "due_date"]
    table = read(",".join(names) + "\n" + "45292,45292,45292,45292\n" * 3)
    assert [name for name in table if table[name].dtype.kind == "M"] == ["due_date"]


@pytest.mark.parametrize(("cell", "day"), [("14610", "2000-01-01"), ("22281", "2021-01-01")])
def test_days_from_1960_are_refused_with_a_remedy_that_works(cell, day):
    column = pd.Series([cell], name="approved")
    with pytest.raises(UserError, match=f"`date_format`.*{day} with 'sas'"):
        ValueParser().dates(column)
    assert ValueParser(date_format=check("customer_value", {"date_format": "SAS"}).date_format).dates(column)[0] == (
        pd.Timestamp(day)
    )
    assert set(COUNTED_DATES) == set(dates.COUNTED)


def test_two_digit_years_take_the_century_that_fits_the_other_dates():
    born, ends = (
        pd.date_range("1940-01-13", "2000-12-31", 200).normalize(),
        pd.date_range("2025-01-13", "2036-01-01", 200).normalize(),
    )
    cells = pd.DataFrame({"born": born.strftime("%m/%d/%y"), "on": "2024-05-01", "ends": ends.strftime("%m/%d/%y")})
    parser, kinds = ValueParser(), dict.fromkeys(cells, "date")
    table = parser.typed(cells, kinds)
    assert (table["born"] == born).all() and (table["ends"] == ends).all()
    assert ValueParser(trained=parser.found).typed(cells[:1], kinds).equals(table[:1])


@pytest.mark.parametrize("form", ["%y-%m-%d", "%d/%m/%y"])
def test_a_run_of_days_shows_which_field_is_the_two_digit_year(form):
    days = pd.date_range("2023-01-02", "2024-12-30")
    assert (ValueParser().dates(pd.Series(days.strftime(form), name="d")) == days).all()
    with pytest.raises(UserError, match=r"2023-01-15.*2015-01-23"):
        ValueParser().dates(pd.Series(["15/01/23", "15/02/23", "15/01/24"], name="d"))


def test_training_s_formats_settle_only_what_a_later_file_leaves_open(read):
    trained = Formats(dates={"day": ["%d-%m-%Y"]}, decimals={"n": ","})
    assert read("day;n\n03/04/2025;1.234\n", trained=trained).iloc[0].tolist() == [pd.Timestamp("2025-04-03"), 1234]
    assert read("day;n\n03/14/2025;1.5\n", trained=trained).iloc[0].tolist() == [pd.Timestamp("2025-03-14"), 1.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["USD 5", "JPY 700"], "'JPY' and 'USD'"),
        (["5 €", "$7"], "'\\$' and '€'"),
        (["US$5", "CA$7"], "'CA\\$' and"),
        (["5.00", "7.00 DR"], "'DR'"),
        (["13/01/2024"] * 50 + ["01/14/2024"], "mixes day-first and month-first"),
        (["13/01/2024", "01/14/2024", "01/02/2024"], "mixes day-first and month-first"),
    ],
)
def test_values_that_do_not_belong_in_one_column_are_refused(read, cells, message):
    with pytest.raises(UserError, match=message):
        read("a;n\n" + "".join(f"{cell};1\n" for cell in cells))


def test_a_clash_is_seen_across_batches():
    parser = ValueParser()
    parser.numbers(pd.Series(["£5"], name="a"))
    with pytest.raises(UserError, match="mixes"):
        parser.numbers(pd.Series(["€5"], name="a"))


def test_a_credit_is_negative_and_one_currency_may_be_written_two_ways(read):
    assert read("a;n\n$5.50;1\n7.25 CR;2\n$3.00CR;3\nUSD 2;4\n")["a"].tolist() == [5.5, -7.25, -3, 2]


def test_yes_and_no_are_numbers_only_in_a_column_of_nothing_else():
    assert ValueParser().numbers(pd.Series(["Yes", "N", "1"], name="a")).tolist() == [1, 0, 1]
    assert ValueParser().numbers(pd.Series(["true", *"2345"], name="a")).isna().tolist()[:2] == [True, False]


@pytest.mark.parametrize(
    "texts",
    [
        ["12 Oak St\nAustin, TX"] * 200,
        ["ok"] * 4 + ["line\n" * 72] + ["ok"] * 99,
        ["Flat 2, Rose Court,\n12 High St, Camden,\nLondon, NW1, UK"] + ["ok"] * 99,
    ],
    ids=["addresses", "a long note", "many commas"],
)
def test_cells_of_several_lines_stay_whole(read, texts):
    table = pd.DataFrame({"n": range(len(texts)), "text": texts, "day": "2024-01-01", "paid": 2.5})
    assert read(table.to_csv(index=False))["text"].tolist() == texts


def test_an_inch_mark_does_not_turn_quotes_off(read):
    assert read('a,b\n1,TV 32"\n' + "2,x\n" * 99 + '3,"Sofa, red"\n')["b"].tolist()[::100] == ['TV 32"', "Sofa, red"]


def test_excel_s_accounting_format(read):
    assert read("a;n\n $ 5.50 ;1\n $ -   ;2\n $(15.00);3\n")["a"].tolist() == [5.5, 0, -15]


def test_a_maturity_lies_ahead_and_a_birth_behind():
    days = pd.date_range("2045-01-13", "2055-12-31", 50).normalize()
    cells = pd.DataFrame(
        {"issued": "2024-05-01", "matures": days.strftime("%m/%d/%y"), "dob": days.strftime("%m/%d/%y")}
    )
    table = ValueParser().typed(cells, dict.fromkeys(cells, "date"))
    assert (table["matures"].dt.year == days.year).all() and (table["dob"].dt.year == days.year - 100).all()


@pytest.mark.parametrize("form", ["%d/%m/%Y %H.%M", "%a %b %d %H:%M:%S %Y"])
def test_the_user_s_own_format_is_read_as_written(form):
    moment = pd.Timestamp("2024-03-04 17:30")
    assert ValueParser(date_format=form).dates(pd.Series([f"{moment:{form}}"], name="at"))[0] == moment
