"""From the customer-value study's parameters to its log."""

import tempfile
from pathlib import Path

from helpers.data.order_lines import LogLayout
from helpers.data.public import locate
from helpers.data.transactions import Log, to_date
from helpers.findings import Finding, UserError, listing
from helpers.models.lifetime import cdnow_lines
from helpers.runs.run import Run
from helpers.tables.layout import Table

CDNOW = {"customer_column": "customer", "date_column": "date", "amount_column": "dollars", "currency": "$"}
_ROLES = ("customer", "date", "amount", "quantity", "price", "order", "product")
_LONG_SILENCE = 14


def open_log(run: Run) -> tuple[Log, int]:
    """The log, with its lines accounted for in the run, and how many of the lines used are returns."""
    source: Table | str
    with tempfile.TemporaryDirectory() as folder:
        if run.parameters.data is None:
            run.parameters = run.parameters.with_defaults(CDNOW)
            run.source = (
                "Data: the CDNOW purchase log (Fader and Hardie), which ships inside lifetimes; the built-in example."
            )
            cdnow_lines().to_parquet(path := Path(folder, "cdnow.parquet"))
            source = Table(path)
        elif run.parameters.engine == "spark" and not locate(run.parameters.data).exists():
            source, run.source = run.parameters.data, "Data: a Spark table."
        else:
            source = run.open("data")
        given = run.parameters
        columns = {role: name for role in _ROLES if (name := getattr(given, f"{role}_column"))}
        log = Log(
            source,
            LogLayout(columns, given.exclude_products, given.where, given.keep_repeated_lines),
            given.as_of,
            given.engine,
        )
    run.rows_read, run.dropped, returns = log.account()
    if isinstance(source, Table):
        run.rows_read += source.skipped.total()
        run.dropped.update(source.skipped)
        run.note(source.parser.findings(), quietly=True)
    if log.absent_products:
        message = (
            f"`exclude_products` lists {listing(map(repr, log.absent_products))}, which the log never holds. "
            "Check the spelling."
        )
        run.note([Finding("UNKNOWN_PRODUCTS", given.product_column, message)], quietly=True)
    run.note(_date_findings(log, given.horizon_days), quietly=True)
    return log, returns


def _date_findings(log: Log, horizon: int) -> list[Finding]:
    """A silence before `as_of` reads as customers leaving. One mistyped late date would make such a silence too."""
    purchases = log.daily()[["first_purchases", "repeat_purchases"]].sum(axis="columns").cumsum()
    busy_until = int(purchases.index[purchases >= 0.999 * purchases.iloc[-1] - 1][0])
    silence = log.as_of - 1 - busy_until
    if silence > max(horizon, 60, 0.1 * (busy_until - log.start)):
        raise UserError(
            f"Sales all but stop on {to_date(busy_until)}, yet the forecast would start on {to_date(log.as_of)}. "
            f"Correct any mistyped date, or set `as_of` to {to_date(busy_until + 1)}."
        )
    message = (
        f"The last sale is on {to_date(log.last_sale)}, and the days since count as days without purchases. "
        "Use a fresher log or an earlier `as_of`."
    )
    return [Finding("STALE_LOG", None, message)] if log.as_of - log.last_sale > _LONG_SILENCE else []
