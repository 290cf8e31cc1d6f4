"""Numbers as people type them: decimal and thousands marks, signs, currencies, units and durations."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from helpers.tables.cells import plain_texts

# Each sign with the currencies that it can stand for.
_SIGNS = {
    "$": "USD CAD AUD NZD MXN SGD HKD ARS CLP COP TWD",
    "kr": "SEK NOK DKK ISK",
    "¥": "JPY CNY",
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₪": "ILS", "₩": "KRW", "₽": "RUB", "R$": "BRL", "US$": "USD", "zł": "PLN"},
    **{"C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "MX$": "MXN"},
}
CURRENCIES = frozenset(" ".join([*_SIGNS.values(), "CHF ZAR CZK HUF RON TRY AED SAR THB IDR MYR PHP VND NGN"]).split())
_CURRENCY = "|".join(map(re.escape, sorted([*_SIGNS, *CURRENCIES, "kr."], key=lambda sign: (-len(sign), sign))))
NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:(?P<currency>{_CURRENCY}) *)?(?P<inner>[-(])?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    r"(?: ?(?!CR\b)(?P<unit>[%$€£¥₹₪₩₽]|(?<= )[^\W\d][\w/.]*))?(?P<after>-| ?CR)?\)?$"
)
_ACCOUNTING_ZERO = re.compile(rf"(?:{_CURRENCY}) *-$|- *(?:{_CURRENCY})$")
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?$")
_WITH_DECIMAL = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2})*(,\d{3})+)(\.\d*)?$"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"),
}
# These look like units, but change the sign or the size of the numbers that carry them.
_NO_UNITS = {"cr", "dr", "db", "k", "mn", "mio", "bn"}


def plain_numbers(texts: pd.Series) -> np.ndarray | None:
    """Text as floats, if all of it is written as a program writes numbers."""
    cells = pa.array(texts)
    blank = pc.is_in(cells, pa.array(["", "NA", "NULL"], cells.type))
    try:
        return pc.if_else(blank, None, cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _marks(digits: str) -> list[str]:
    """The decimal marks under which these digits are a number."""
    return [mark for mark, form in _WITH_DECIMAL.items() if form.match(re.sub("[ ']", "", digits))]


def shown_decimal(texts: pd.Series) -> str | None:
    """The decimal mark, if some of the texts can be read with only one."""
    texts = texts[~texts.str.isdigit()]  # Much quicker than the search, which few cells then need.
    marked = texts[texts.str.contains(r"[.,]")]
    parts = map(NUMBER.match, plain_texts(marked.iloc[:: max(1, len(marked) // 200)]).dropna().tolist())
    votes = Counter(marks[0] for part in parts if part and len(marks := _marks(part["digits"])) == 1)
    return votes.most_common(1)[0][0] if votes else None


def read_number(text: str, mark: str = ".") -> tuple[float, str]:
    """One number, and its currency or unit. A credit is negative, and a duration or a time of day is in days.

    >>> read_number("€ 1.234,50", ","), read_number("($1,200)"), read_number("12.50 CR")
    ((1234.5, '€'), (-1200.0, '$'), (-12.5, ''))
    >>> read_number("12.5%"), read_number("1 days 06:00:00"), read_number("6:00 PM"), read_number("ca. 3")
    ((0.125, '%'), (1.25, ''), (0.75, ''), (nan, ''))
    """
    if _ACCOUNTING_ZERO.match(text):
        return 0.0, ""
    if span := _DURATION.match(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups()[:4])
        hours = hours % 12 + 12 * (span[5] in "Pp") if span[5] else hours
        return days + (hours * 3_600 + minutes * 60 + seconds) / 86_400, ""
    if (part := NUMBER.match(text)) is None or not (marks := _marks(part["digits"])):
        return np.nan, ""
    mark = mark if mark in marks else marks[0]
    value = float(re.sub(rf"[^\d{mark}]", "", part["digits"]).replace(",", ".") + (part["power"] or ""))
    negative = part["open"] or part["inner"] or part["after"] or part["sign"] == "-"
    unit = (part["unit"] or part["currency"] or "").rstrip(".")
    return (-value if negative else value) / (100 if unit == "%" else 1), unit


def is_currency(unit: str) -> bool:
    return unit in _SIGNS or unit.upper() in CURRENCIES


def is_money_mark(unit: str) -> bool:
    return is_currency(unit) or unit.casefold() in _NO_UNITS


def clashing(units: Iterable[str]) -> list[str]:
    """The units, if numbers in them cannot be added up. The empty one is a bare number's.

    >>> clashing(["$", "USD", ""]), clashing(["USD", "¥"]), clashing(["", "DR"])
    ([], ['USD', '¥'], ['', 'DR'])
    """
    units = sorted(set(units))
    meanings = [set(_SIGNS.get(unit, unit.removesuffix("s").upper()).split()) for unit in units if unit]
    altering = len(units) > 1 and any(unit.casefold() in _NO_UNITS for unit in units)
    return units if altering else [] if not meanings or set.intersection(*meanings) else list(filter(None, units))
