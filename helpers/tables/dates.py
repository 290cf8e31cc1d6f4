"""Dates as people and programs write them, and which formats fit a column."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

CLOCK = (
    r"[T ,]+(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::(?P<second>\d{2})(?:[.,]\d+)?)?(?: ?(?P<half>[AaPp])[Mm])?"
    r"(?: ?(?:Z|[A-Z]{3,4}|[-+]\d{2}(?::?\d{2})?))?\s*$"
)
ISO, YEAR_FIRST = "%Y-%m-%d", "%y-%m-%d"
DAY_FIRST, MONTH_FIRST = "dmy", "mdy"
# Dates are compared after every separator has become one dash.
_WRITTEN = (
    *(ISO, "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", YEAR_FIRST, "%Y-%m", "%m-%Y"),
    *(shape.replace("M", month) for month in ("%b", "%B") for shape in ("%d-M-%Y", "M-%d-%Y", "%d-M-%y", "M-%Y")),
    *("%b-%y", "%d%b%Y", "%Y-%b-%d", "%a-%d-%b-%Y", "%A-%B-%d-%Y", "%A-%d-%B-%Y"),
)
_DIGITS = {"%Y": (1_900, 2_100), "%Y%m": (19e4, 22e4), "%Y%m%d": (19e6, 22e6)}
# Dates that are counted: the count on 1970-01-01, and the count in a day.
COUNTED = {
    "excel": (25_569, 1),
    "unix_seconds": (0, 86_400),
    "unix_milliseconds": (0, 86_400_000),
    "sas": (3_653, 1),
    "sas_seconds": (3_653 * 86_400, 86_400),
    "unix_days": (0, 1),
}
_USUAL = ("excel", "unix_seconds", "unix_milliseconds")


def within_reason(moments: pd.Series) -> pd.Series:
    """Moments to the second. One far outside any record, such as 9999-12-31, is missing."""
    return moments.where(moments.dt.year.between(1800, 2300)).astype("datetime64[s]")


def _dashed(texts: pd.Series) -> pd.Series:
    days = texts.str.replace(CLOCK, "", regex=True).str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    days = days.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return days.str.replace(r"[-/., 年月日]+", "-", regex=True).str.strip("-")


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)


def read_dates(texts: pd.Series, form: str) -> pd.Series:
    """The texts that fit one format, as dates."""
    if form in COUNTED:
        start, per_day = COUNTED[form]
        seconds = ((_numbers(texts) - start) / per_day * 86_400).round()
        return within_reason(pd.to_datetime(seconds.where(seconds.abs() < 7e9), unit="s"))
    day_form = _dashed(pd.Series([re.sub(r"[T ,]+%[HI].*", "", form)]))[0]
    return within_reason(pd.to_datetime(_dashed(texts), format=day_form, errors="coerce"))


def times_of_day(texts: pd.Series) -> np.ndarray:
    """The time that each text ends with, as written whatever its zone, or else midnight."""
    clock = pc.extract_regex(pa.array(texts), CLOCK)
    hour, minute, second = (
        pc.utf8_lpad(pc.struct_field(clock, name).fill_null(""), 2, "0").cast(pa.int64()).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = pc.utf8_upper(pc.struct_field(clock, "half").fill_null("")).to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "P"))
    return np.minimum(hour * 3_600 + minute * 60 + second, 86_399).astype("timedelta64[s]")


def has_times(moments: pd.Series) -> bool:
    return bool((moments > moments.dt.normalize()).any())


def order_of(form: str) -> str:
    """The order of a format whose fields could be mistaken for each other. Any other format stands for itself.

    >>> order_of("%d/%m/%Y %H:%M"), order_of("%d-%m-%y"), order_of("%d-%b-%y")
    ('dmy', 'dmy', '%d-%b-%y')
    """
    fields = "".join(re.findall("%([dmyY])", form))
    return fields.lower() if len(fields) == 3 and fields[0] != "Y" else form


def fitting_formats(texts: pd.Series, preferred: list[str]) -> list[str]:
    """The formats that read the most texts. There are several only if neither they nor a preferred one can tell."""
    numbers = _numbers(texts).dropna().to_numpy()
    forms = _number_formats(numbers) if len(numbers) > len(texts) / 2 else _WRITTEN
    few = texts.iloc[:: max(1, len(texts) // 20)]
    read = {form: read_dates(texts, form) for form in [*preferred, *forms] if read_dates(few, form).notna().any()}
    most = max((days.count() for form, days in read.items() if form != YEAR_FIRST), default=0)
    # 31/02/24 is a slip and no proof that the year comes first, so that format needs more than a small lead.
    lead = read[YEAR_FIRST].count() / max(most, 0.1) if YEAR_FIRST in read else 0
    fitting = [form for form, days in read.items() if form != YEAR_FIRST and days.count() == most and lead < 1.1]
    fitting += [YEAR_FIRST] * int(lead > 0.9)
    for order in map(order_of, preferred):
        if same := [form for form in fitting if order_of(form) == order]:
            return same[:1]
    if YEAR_FIRST in fitting[1:]:
        fitting = _year_first_or_last({form: read[form] for form in fitting})
    return fitting[:1] + [form for form in fitting[1:] if not read[form].equals(read[fitting[0]])]


def _year_first_or_last(read: dict[str, pd.Series]) -> list[str]:
    """Real dates have more days of the month than years. Read the wrong way round, 31 is a year to come."""
    like_a_calendar = [form for form, days in read.items() if days.dt.day.nunique() > max(12, days.dt.year.nunique())]
    if read[YEAR_FIRST].dt.year.max() > dt.date.today().year + 1:
        return [form for form in read if form != YEAR_FIRST or like_a_calendar == [YEAR_FIRST]]
    return like_a_calendar or list(read)


def _number_formats(numbers: np.ndarray) -> list[str]:
    """How numbers can stand for dates. A count from an unusual start is never taken without asking."""
    low, high = np.quantile(numbers, [0.02, 0.98], method="nearest")
    if digits := [form for form, (start, end) in _DIGITS.items() if start <= low and high <= end]:
        return digits
    last_years = {
        form: 1970 + (high - start) / per_day / 365.25
        for form, (start, per_day) in COUNTED.items()
        if low >= 3_000 * per_day and high < start + 47_500 * per_day
    }
    past = [form for form, year in last_years.items() if year < dt.date.today().year + 2]
    usual = [form for form in last_years if form in _USUAL]
    return usual if past in ([], usual) or "unix_seconds" in past else list(dict.fromkeys(usual + past))


def first_year(years: np.ndarray, reference: int | None, past: bool = False) -> int:
    """The start of the hundred years in which a column's two-digit years lie.

    The column stays in one piece, in the century nearest to the file's other dates. What lies beyond any loan's
    term is ruled out, and so is all the future for dates that must be `past`.

    >>> first_year(np.arange(40, 101) % 100, 2024), first_year(np.arange(24, 36), 2024)
    (1920, 1979)
    """
    reference = reference or dt.date.today().year
    latest = dt.date.today().year if past else reference + 35
    distinct = np.unique(years % 100)
    gaps = np.diff(distinct, append=distinct[0] + 100)
    if gaps.max() < 5:
        return reference - 99
    cut = int(distinct[gaps.argmax()] + gaps.max() // 2) % 100

    def distance(start: int) -> float:
        placed = start + (years - start) % 100
        return abs(np.median(placed) - reference) + 1_000 * (np.quantile(placed, 0.9) > latest)

    return min((century + cut for century in (1800, 1900, 2000)), key=distance)


def in_century(moments: pd.Series, start: int) -> pd.Series:
    """Dates moved by whole centuries into the hundred years from `start`."""
    shifts = (start - moments.dt.year + 99) // 100 * 100
    for shift in set(shifts.dropna()) - {0}:
        moments = moments.mask(shifts == shift, moments + pd.DateOffset(years=int(shift)))
    return moments.astype("datetime64[s]")
