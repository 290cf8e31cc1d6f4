import datetime as dt
from contextlib import closing

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers.data.order_lines import LogLayout
from helpers.data.transactions import Log, to_date, to_day
from helpers.findings import UserError
from helpers.tables.layout import Table

LINES = """order,who,when,item,units,price
1,007,2024-01-01 09:00,a,2,5
1,007,2024-01-01 09:00,a,2,5
2,007,2024-01-01 15:00,b,1,10
3,007,2024-01-11 10:00,a,6,5
4,007,2024-01-31 10:00,c,1000,50
5,007,2024-01-31 10:12,c,-1000,50
6,007,2024-01-31 11:00,a,2,5
7,O'Neil,2024-01-20 10:00,a,1,5
7,O'Neil,2024-01-20 10:00,POST,1,3
8,,2024-01-20 10:00,a,1,5
9,O'Neil,2024-01-21 10:00,a,1,0
10,007,2024-02-14 10:00,a,3,5
11,O'Neil,2024-02-15 10:00,a,-1,5
"""
COLUMNS = {
    "customer": "who",
    "date": "when",
    "quantity": "units",
    "price": "price",
    "order": "order",
    "product": "item",
}
AS_OF = dt.date(2024, 2, 10)


@pytest.fixture
def open_log(tmp_path):
    def opened(text=LINES, columns=COLUMNS, **options):
        (tmp_path / "log.csv").write_text(text)
        return closing(Log(Table(tmp_path / "log.csv"), LogLayout(columns, **options), AS_OF))

    return opened


def test_a_log_worked_by_hand(open_log):
    with open_log(exclude_products=["post"]) as log:
        customer = log.summary(log.as_of, 30).loc["007"]
        spend, (read, dropped, returns) = log.spend(log.as_of, 30), log.account()
    by_hand = {
        "frequency": 2,
        "recency": 30,
        "age": 40,
        "monetary value": 20,
        "total spend": 60,
        "largest order": 30,
        "spread of gaps": 5,
    }
    by_hand |= {
        "days since purchase": 10,
        "distinct products": 3,
        "spend in 30 days": 40,
        "return rate": 50_000 / 50_060,
    }
    assert customer[list(by_hand)].to_dict() == pytest.approx(by_hand)
    assert spend.to_dict() == {"007": 15, "O'Neil": 0}
    assert (read, returns) == (13, 1)
    assert dropped == {
        "identical to another line": 1,
        "no customer": 1,
        "no price or amount": 1,
        "excluded product": 1,
        "on or after `as_of`": 2,
    }


@pytest.mark.parametrize(
    "options", [{"keep_repeats": True}, {"columns": {role: name for role, name in COLUMNS.items() if role != "order"}}]
)
def test_identical_lines_stay_without_an_order_column_or_on_request(open_log, options):
    with open_log(**options) as log:
        summary = log.summary(log.as_of, 30)
    assert summary.loc["007", "total spend"] == 70
    assert ("basket size" in summary) == ("columns" not in options)


def test_typed_parquet_and_a_european_csv_agree(open_log, tmp_path):
    lines = pd.read_csv(pd.io.common.StringIO(LINES), dtype={"who": str}, parse_dates=["when"])
    lines.rename(columns=str.upper).to_parquet(tmp_path / "log [1].parquet")
    european = "Export\n\n" + lines.assign(price=lines["price"] * 1.0).to_csv(
        sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False
    )
    with (
        open_log(european) as text,
        closing(Log(Table(tmp_path / "log [1].parquet"), LogLayout(COLUMNS), AS_OF)) as typed,
    ):
        assert_frame_equal(text.summary(to_day(AS_OF), 30), typed.summary(to_day(AS_OF), 30))
        assert text.account() == typed.account()


def test_where_takes_a_value_as_text_and_never_as_sql(open_log):
    with open_log(where={"who": ["o'neil"]}) as log:
        assert log.summary(log.as_of, 30).index.tolist() == ["O'Neil"]
    with pytest.raises(UserError, match="keeps no line"):
        open_log(where={"who": ["x' OR '1'='1"]})


def test_the_retail_log_has_the_known_customers(public):
    columns = {
        "customer": "Customer ID",
        "date": "InvoiceDate",
        "quantity": "Quantity",
        "price": "Price",
        "order": "Invoice",
    }
    with closing(Log(Table(public("online_retail_ii.parquet")), LogLayout(columns))) as log:
        assert len(log.summary(to_day(dt.date(2011, 9, 11)), 90)) == 5_281
        assert log.summary(log.as_of, 90).loc["16446", "total spend"] < 10  # The order of 168,470 pounds was cancelled.


SIMPLE = {"customer": "who", "date": "when", "amount": "paid"}


def test_the_query_reads_a_parquet_folder_as_the_table_reader_does(awkward_folder):
    folder, by_hand = awkward_folder
    with closing(Log(Table(folder), LogLayout(SIMPLE))) as log:
        assert log.summary(log.as_of, 30)["total spend"].to_dict() == by_hand
        assert str(to_date(log.last_sale)) == "2024-01-03"


def test_neither_a_saved_index_nor_a_parent_folder_is_a_column(tmp_path):
    (folder := tmp_path / "paid=9").mkdir()
    lines = pd.DataFrame({"who": 1, "when": pd.Timestamp("2024-01-01"), "paid": 5.0, "order": 1}, [3, 9, 4])
    lines.to_parquet(folder / "lines.parquet")
    with closing(Log(Table(folder / "lines.parquet"), LogLayout(SIMPLE | {"order": "order"}))) as log:
        assert log.summary(log.as_of, 30)["total spend"].tolist() == [5]


def test_only_email_addresses_ignore_case(open_log):
    ids = ["ann@x.org", "Ann@X.org ", "Bo@y.org", "aB1", "Ab1"]
    with open_log("who,when,paid\n" + "".join(f"{who},2024-02-01,1\n" for who in ids), SIMPLE) as log:
        assert log.summary(log.as_of, 30)["total spend"].to_dict() == {
            "Ab1": 1,
            "Bo@y.org": 1,
            "aB1": 1,
            "ann@x.org": 2,
        }
