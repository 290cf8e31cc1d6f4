"""From the customer-value study's parameters to its log."""

import tempfile
from dataclasses import replace
from pathlib import Path

from helpers.data.order_lines import LogLayout
from helpers.data.public import locate
from helpers.data.transactions import Log, to_date
from helpers.estimators.own import OwnFeatures
from helpers.findings import Finding, UserError, listing
from helpers.models.lifetime import cdnow_lines
from helpers.runs.run import Run
from helpers.studies.value.log_checks import check_log
from helpers.tables.layout import Table
from helpers.tables.parsing import ValueParser
from helpers.tables.schema import Schema

CDNOW = {"customer_column": "customer", "date_column": "date", "amount_column": "dollars", "currency": "$"}
_ROLES = ("customer", "date", "amount", "quantity", "price", "order", "product")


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
        elif run.parameters.engine == "spark" and not run.frames and not locate(run.parameters.data).exists():
            source, run.source = run.parameters.data, "Data: a Spark table."
        else:
            source = run.open("data")
        given = run.parameters
        columns = {role: name for role in _ROLES if (name := getattr(given, f"{role}_column"))}
        layout = LogLayout(
            columns,
            given.exclude_products,
            given.where,
            given.keep_repeated_lines,
            given.refunds,
            given.amount_per,
            given.anonymous_customers,
            one_currency=bool(given.currency),
        )
        log = Log(source, layout, given.as_of, given.engine)
        try:
            return log, _account_for(run, log, source)
        except BaseException:
            log.close()
            raise


def _account_for(run: Run, log: Log, source: Table | str) -> int:
    run.forget_inputs()
    run.rows_read, run.dropped, returns = log.account()
    run.span = to_date(log.start), to_date(log.last_sale)
    if isinstance(source, Table):
        log.layout = replace(log.layout, formats=source.parser.found)
        run.rows_read += source.skipped.total()
        run.dropped.update(source.skipped)
        run.note([*source.findings(scored=False), *source.parser.findings()], quietly=True)
    run.loaded = log.layout
    if absent := log.absent["refunds"]:
        raise UserError(f"`refunds` lists {listing(map(repr, absent))}, which the log never holds. Check the spelling.")
    if absent := log.absent.get("exclude_products", []):
        message = (
            f"`exclude_products` lists {listing(map(repr, absent))}, which the log never holds. Check the spelling."
        )
        run.note([Finding("UNKNOWN_PRODUCTS", run.parameters.product_column, message)], quietly=True)
    run.note(check_log(log, source.path.name if isinstance(source, Table) else "the table"), quietly=True)
    return returns


def own_summary_features(run: Run, log: Log) -> OwnFeatures | None:
    """The analyst's `add_features` as a step on the per-customer summary, if it makes any column."""
    if run.own.source is None:
        return None
    summary = log.summary(log.as_of, run.parameters.horizon_days, sampled=True)
    own = run.own.features(Schema(dict.fromkeys(summary, "number")), summary, ValueParser())
    if own and (others := [name for name, kind in own.made.items() if kind != "number"]):
        raise UserError(f"For customer value `add_features` must make numbers, and {others[0]!r} is none.")
    return own
