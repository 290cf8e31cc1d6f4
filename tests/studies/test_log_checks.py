from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers.data.order_lines import LogLayout
from helpers.data.transactions import Log
from helpers.findings import UserError
from helpers.studies.value.log_checks import check_log
from helpers.tables.layout import Table

COLUMNS = {"customer": "who", "date": "when", "amount": "paid"}


@pytest.fixture(params=["csv", "parquet"])
def checked(request, tmp_path):
    """The findings on some lines by their codes, and the summary from which a forecast would be made."""

    def check(lines, columns=COLUMNS, **options):
        getattr(lines, f"to_{request.param}")(path := tmp_path / f"log.{request.param}", index=False)
        with closing(Log(Table(path), LogLayout(columns, **options))) as log:
            return {found.code: found.message for found in check_log(log, "log")}, log.summary(log.as_of, 90)

    return check


def test_an_ordinary_log_raises_no_question(checked, order_lines):
    kinds = np.random.default_rng(0).choice(["New", "Return", "Return", "Non-refundable"], len(order_lines))
    assert checked(order_lines.assign(customer_type=kinds, currency="EUR"))[0] == {}


@pytest.mark.parametrize("day", ["1900-01-01", "2023-06-20", "2099-01-01"])
def test_a_stray_line_is_named_and_changes_nothing(checked, order_lines, day):
    findings, summary = checked(pd.concat([order_lines, order_lines[:1].assign(when=pd.Timestamp(day))]))
    assert day in findings["STRAY_DATES"]
    assert_frame_equal(summary, checked(order_lines)[1])


@pytest.mark.parametrize("columns", [COLUMNS, COLUMNS | {"order": "order"}])
def test_an_order_s_total_on_each_line_is_asked_about_and_then_counted_once(checked, order_lines, columns):
    lines = order_lines.loc[order_lines.index.repeat(1 + order_lines.index % 3)].reset_index(names="order")
    lines["item"] = lines.groupby("order").cumcount()
    with pytest.raises(UserError, match="`amount_per`"):
        checked(lines, columns)
    spend = {
        per: checked(lines, columns, amount_per=per, refunds={})[1]["total spend"].sum() for per in ("order", "line")
    }
    assert spend == pytest.approx({"order": order_lines["paid"].sum(), "line": lines["paid"].sum()})


@pytest.mark.parametrize(
    ("column", "sale", "refund", "share"),
    [
        ("type", "sale", "Refund", 0.5),
        ("is_return", 0.0, 1, 0.5),
        ("type", None, "refund", 0.5),
        ("doc", "Invoice", "Credit", 0.5),
        ("laji", "myynti", "hyvitys", 1),
    ],
)
def test_positive_refunds_are_asked_about_and_then_netted(checked, order_lines, column, sale, refund, share):
    later = order_lines["when"] + pd.Timedelta(days=3)
    back = order_lines[::8].assign(when=later, paid=(share * order_lines["paid"]).round(2), **{column: refund})
    lines = pd.concat([order_lines.assign(**{column: sale}), back])
    with pytest.raises(UserError, match=f"`refunds` to {{{column}: \\[{refund}\\]"):
        checked(lines)
    netted = checked(pd.concat([order_lines.assign(**{column: sale}), back.assign(paid=-back["paid"])]))[1]
    assert_frame_equal(checked(lines, refunds={column: [str(refund)]})[1], netted)
    assert checked(lines, refunds={})[1]["total spend"].sum() == pytest.approx(lines["paid"].sum())


def test_a_column_of_currencies_is_asked_about(checked, order_lines):
    lines = order_lines.assign(unit=np.where(order_lines.index % 9, "USD", "JPY"))
    with pytest.raises(UserError, match="JPY and USD"):
        checked(lines)
    assert checked(lines, where={"unit": ["USD"]})[0] == checked(lines, one_currency=True)[0] == {}


@pytest.mark.parametrize(("name", "step"), [("GUEST", 2), ("Laufkunde", 20), ("4711", 3)])
def test_an_id_that_stands_for_many_is_no_customer_unless_the_user_says_so(checked, order_lines, name, step):
    lines = pd.concat([order_lines, order_lines[::step].assign(who=name)])
    findings, summary = checked(lines)
    assert name in findings["ANONYMOUS_CUSTOMER"] and "PARTIAL_COVERAGE" in findings
    assert_frame_equal(summary, checked(order_lines)[1])
    assert name in checked(lines, anonymous=[])[1].index


def test_several_guest_ids_and_a_negative_quantity(checked, order_lines):
    guests = order_lines[::2].assign(
        who=lambda lines: "WALK-IN " + pd.Series(list("ABCDE"))[lines.index % 5].to_numpy()
    )
    assert_frame_equal(checked(pd.concat([order_lines, guests]))[1], checked(order_lines)[1])
    lines = pd.concat([order_lines.assign(units=1), order_lines[::8].assign(units=-1)])
    spend = checked(lines, COLUMNS | {"quantity": "units"})[1]["total spend"].sum()
    assert spend == pytest.approx(order_lines["paid"].sum() - order_lines["paid"][::8].sum())
