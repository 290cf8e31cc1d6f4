"""What a log's lines may mean other than they seem to. Where that changes the forecast, the user is asked."""

import re

import pandas as pd

from helpers.data.order_lines import MOST_KINDS
from helpers.data.transactions import Log, to_date
from helpers.findings import Finding, UserError, listing
from helpers.tables.labels import cleaned, matches, yes_or_no
from helpers.tables.names import words
from helpers.tables.numbers import is_currency
from helpers.tables.privacy import common_labels
from helpers.tables.strays import stray_findings

FULL_COVERAGE = 0.99
_LONG_SILENCE, _MOST_REFUNDS = 14, 1 / 3
_CURRENCY_NAMES = {"currency", "ccy", "währung", "waehrung", "devise", "moneda", "moeda", "valuta", "waluta"}
_NO_SALE = re.compile(
    r"\b(refund(s|ed)?|return(s|ed)?|credit (note|memo)|chargebacks?|revers(al|ed)|cancel\w*|void(ed)?|storn\w*"
    r"|gutschrift|\w*erstattung|retour\w*|rembours\w*|avoir|devolu\w+|reembolso|estorno|rimborso|reso|zwrot|возврат)\b"
)


def check_log(log: Log, file: str) -> list[Finding]:
    """Stop where the lines can be read in two ways, and say what was left out of the forecast."""
    layout, (lines, others) = log.layout, log.some_lines()
    kinds = {name: cleaned(column) for name, column in others.items() if 1 < column.nunique(dropna=False) <= MOST_KINDS}
    for name, labels in {} if layout.one_currency else kinds.items():
        _refuse_currencies(name, labels)
    sales = lines[lines["amount"] > 0]
    unexplained = {} if layout.refunds is not None else {name: own[sales.index] for name, own in kinds.items()}
    for name, labels in unexplained.items():
        _refuse_refunds(name, labels, _called_refunds(name, labels))
    if layout.amount_per is None and "amount" in layout.columns:
        _refuse_order_totals(sales.drop_duplicates("line") if layout.drops_repeats else sales, log)
    for name, labels in {} if layout.amount_per == "order" else unexplained.items():
        _refuse_refunds(name, labels, _mirroring(labels, sales))
    unused = "Such lines are not used, and do not set the forecast's first day."
    return [
        *stray_findings(log.strays, layout.columns["date"], file, unused),
        *_coverage_findings(log),
        *_stale_findings(log),
    ]


def _refuse_currencies(name: str, labels: pd.Series) -> None:
    found = sorted(labels.dropna().unique())
    named = _CURRENCY_NAMES & set(words(name)) and not any(re.search(r"\d", label) for label in found)
    if len(found) > 1 and (named or sum(map(is_currency, found)) >= len(found) / 2):
        raise UserError(
            f"The log's column {name!r} holds {listing(found)}, and amounts in several currencies cannot be added up. "
            f"Keep one with `where`, as {{{name}: {found[0]}}}; or, if the amounts are converted already, set "
            "`currency` to the one that they are in."
        )


def _called_refunds(name: str, labels: pd.Series) -> list[str]:
    """The labels that say refund, or that say yes under a name that does."""
    found = sorted(labels.dropna().unique())
    flags = yes_or_no(found) if _NO_SALE.search(" ".join(words(name))) else {}
    said = {label: " ".join(words(label)) for label in found}
    documents = {"invoice", "sale", "sales"} & set(said.values())  # Beside these, a credit is no way to pay.
    return [
        own for own in found if flags.get(own) or _NO_SALE.search(said[own]) or (documents and said[own] == "credit")
    ]


def _mirroring(labels: pd.Series, sales: pd.DataFrame) -> list[str]:
    """In any language, the labels whose lines mostly repeat an amount that their customer paid under the usual one."""
    texts = labels.astype("str").fillna("")
    sizes = texts.value_counts()
    paid = pd.MultiIndex.from_frame(sales[["customer", "amount"]])
    usual = paid[texts.isin(sizes.index[:1])]
    if usual.duplicated(keep=False).sum() >= 0.3 * len(usual):
        return []
    shares = pd.Series(paid.isin(usual), texts.index).groupby(texts).mean()
    return [label for label in sizes.index[1:] if label and sizes[label] >= 20 and shares[label] > 0.8]


def _refuse_refunds(name: str, labels: pd.Series, suspects: list[str]) -> None:
    """Too many lines, such as half of them under "Return", are a kind of sale."""
    if suspects and matches(labels, suspects).mean() <= _MOST_REFUNDS:
        raise UserError(
            f"Lines whose {name!r} is {listing(map(repr, suspects))} have positive amounts "
            f"({matches(labels, suspects).mean():.0%} of the sales), so they would count as sales. If they are money "
            f"paid back, set `refunds` to {{{name}: [{', '.join(suspects)}]}} to net them. If they are orders that "
            "came to nothing, leave them out with `where`. If they are sales, set `refunds` to {}."
        )


def _refuse_order_totals(sales: pd.DataFrame, log: Log) -> None:
    orders = sales.groupby(["customer", "day", "order_id"], dropna=False)["amount"].agg(["size", "min", "max"])
    several = orders[orders["size"] > 1]
    alike = several["min"] == several["max"]
    if alike.sum() >= 0.01 * len(orders) and several["min"].nunique() >= 10 and alike.mean() >= 0.8:
        what = "orders" if "order" in log.layout.columns else "customers' days"
        raise UserError(
            f"In {alike.mean():.0%} of the {what} with several lines, every line has the same "
            f"{log.layout.columns['amount']!r}. Set `amount_per` to 'order' if that is the order's total, to be "
            "counted once, or to 'line' if it is each line's own amount."
        )


def coverage_sentence(log: Log) -> str:
    """Empty if next to every sale has a customer."""
    share = log.coverage()
    return (
        "" if share >= FULL_COVERAGE else f"The forecast covers {share:.0%} of past revenue; the rest has no customer."
    )


def _coverage_findings(log: Log) -> list[Finding]:
    column, found = log.layout.columns["customer"], []
    if len(log.anonymous) and log.layout.anonymous is None:
        message = (
            f"{log.anonymous.sum():,} lines are under an id that stands for many buyers{common_labels(log.anonymous)}, "
            "and count as lines without a customer. If it is one real customer, set `anonymous_customers` to []."
        )
        found.append(Finding("ANONYMOUS_CUSTOMER", column, message))
    if sentence := coverage_sentence(log):
        found.append(Finding("PARTIAL_COVERAGE", column, f"{sentence} Do not read its total as the whole business's."))
    return found


def _stale_findings(log: Log) -> list[Finding]:
    """A silence before `as_of` reads as customers leaving."""
    silence = log.as_of - 1 - log.last_sale
    if silence > max(90, 0.1 * (log.last_sale - log.start)):
        raise UserError(
            f"Sales stop on {to_date(log.last_sale)}, yet the forecast would start on {to_date(log.as_of)}. "
            f"Use a fresher log, or set `as_of` to {to_date(log.last_sale + 1)}."
        )
    message = (
        f"The last sale is on {to_date(log.last_sale)}, and the days since count as days without purchases. "
        "Use a fresher log or an earlier `as_of`."
    )
    return [Finding("STALE_LOG", None, message)] if silence >= _LONG_SILENCE else []
