"""Cells to numbers, dates and labels. Only text is parsed, and what can be read in two ways is refused."""

import calendar
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from helpers.findings import Finding, UserError, listing
from helpers.tables import dates, numbers
from helpers.tables.cells import is_quantity, narrowed, plain_texts, quantities
from helpers.tables.labels import factorize, tidy, yes_or_no
from helpers.tables.names import named_like_birth

Kind = Literal["number", "date", "label"]

MOST_UNREADABLE = 0.2
_MONTHS = {name.casefold(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names)}


@dataclass
class Formats:
    """What a file's own cells settled, by column. Training's are saved, and settle what a later file leaves open."""

    dates: dict[str, list[str]] = field(default_factory=dict)
    first_years: dict[str, int] = field(default_factory=dict)
    decimals: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None


@dataclass
class ValueParser:
    """Reads one file, batch after batch, and keeps count of what it could not read."""

    file: str = "the table"
    date_format: str | None = None
    decimal: str | None = None
    trained: Formats = field(default_factory=Formats)
    delimiter: str = ","
    found: Formats = field(default_factory=Formats)
    units: dict[str, set[str]] = field(default_factory=dict)
    unreadable: Counter[str] = field(default_factory=Counter)

    def fresh(self, trained: Formats | None = None) -> "ValueParser":
        """A parser for the same file that has read no cell yet."""
        found = Formats(encoding=self.found.encoding)
        return replace(self, trained=trained or self.trained, found=found, units={}, unreadable=Counter())

    def typed(self, cells: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """The named columns as floats, moments and categories of text. Typing a typed table changes nothing."""
        dtypes = cells.dtypes.to_dict()
        # Columns that are numbers already are taken as one block, which matters in a wide table.
        ready = [name for name, kind in kinds.items() if kind == "number" and dtypes[name].kind in "fiub"]
        block = cells[ready].to_numpy(dtype=float, na_value=np.nan)
        table = pd.DataFrame(np.where(np.isfinite(block), block, np.nan), cells.index, ready, copy=False)
        rest = {
            wanted: {
                name: narrowed(cells[name]) for name, kind in kinds.items() if kind == wanted and name not in table
            }
            for wanted in ("number", "date", "label")
        }
        for column in rest["number"].values():
            self._note_decimal(column)
        converted = {name: self.numbers(column) for name, column in rest["number"].items()}
        converted |= self._dates_together(rest["date"]) | {name: _labels(own) for name, own in rest["label"].items()}
        return pd.concat([table, pd.DataFrame(converted, cells.index)], axis="columns")[list(kinds)]

    def _note_decimal(self, column: pd.Series) -> None:
        """A column that shows its decimal mark can speak for those that do not."""
        name = str(column.name)
        if name not in self.found.decimals and (mark := numbers.shown_decimal(quantities(column)[1])):
            self.found.decimals[name] = mark

    def _decimal(self, name: str, texts: pd.Series) -> str:
        shown = set(self.found.decimals.values())
        if mark := self.found.decimals.get(name) or self.decimal or (shown.pop() if len(shown) == 1 else None):
            return mark
        doubtful = texts[texts.str.contains(r"\d,\d{3}(?:\D|$)" if self.delimiter == "," else r"\d[.,]\d{3}(?:\D|$)")]
        if doubtful.empty:
            return "."
        trained = set(self.trained.decimals.values())
        if mark := self.trained.decimals.get(name) or (trained.pop() if len(trained) == 1 else None):
            return mark
        raise UserError(
            f"{self._at(name)} holds {doubtful.iloc[0]!r}, where the mark may set off thousands or decimals. "
            "Set `decimal` to '.' or ',', whichever marks decimals in this file."
        )

    def numbers(self, column: pd.Series) -> pd.Series:
        """A column as floats. What is not a finite number is missing, and counted if it is no placeholder."""
        values, texts = quantities(column := narrowed(column))
        if not is_quantity(column):
            values = np.where(np.isnan(values), self._parsed_numbers(str(column.name), texts), values)
        return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)

    def _parsed_numbers(self, name: str, written: pd.Series) -> np.ndarray:
        mark = self._decimal(name, written)
        if mark == "." and (values := numbers.plain_numbers(written)) is not None:
            return values
        codes, distinct = factorize(written)
        texts = plain_texts(pd.Series(distinct))
        if truths := yes_or_no(texts.dropna()):
            return texts.map(truths).to_numpy(dtype=float, na_value=np.nan)[codes]
        read = [numbers.read_number(text, mark) for text in texts.fillna("").tolist()]
        values = np.array([value for value, _ in read])
        self.units.setdefault(name, set()).update(unit for value, unit in read if value and not np.isnan(value))
        if clash := numbers.clashing(self.units[name]):
            raise UserError(
                f"{self._at(name)} mixes numbers marked {listing(repr(unit) if unit else 'nothing' for unit in clash)}"
                ", which cannot be compared as they are. Write them in one currency or unit, with a minus for a "
                "credit, or leave the column or those rows out."
            )
        self._count_unreadable(name, written, (np.isnan(values) & texts.notna().to_numpy())[codes], "a number")
        return values[codes]

    def dates(self, column: pd.Series) -> pd.Series:
        """A column as moments, as written: a time zone never moves the day or the hour."""
        return self._dates_together({str(column.name): narrowed(column)})[str(column.name)]

    def _dates_together(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """Two-digit years are placed last, by the dates that have their century."""
        read = {name: self._moments(name, column) for name, column in columns.items()}
        if not any(short.any() for _, short in read.values()):
            return {name: moments for name, (moments, _) in read.items()}
        whole = [moments[~short].dt.year.dropna() for moments, short in read.values()]
        reference = max((int(years.quantile(0.9)) for years in whole if len(years)), default=None)
        placed = {}
        for name, (moments, short) in read.items():
            if short.any():
                start = self.found.first_years.get(name) or self.trained.first_years.get(name)
                start = start or dates.first_year(moments[short].dt.year.to_numpy(), reference, named_like_birth(name))
                self.found.first_years[name] = start
                moments = moments.mask(short, dates.in_century(moments, start))
            placed[name] = moments
        return placed

    def _moments(self, name: str, column: pd.Series) -> tuple[pd.Series, np.ndarray]:
        """The moments, and which of them were written without their century."""
        if types.is_datetime64_any_dtype(column):
            return dates.within_reason(column.dt.tz_localize(None)), np.zeros(len(column), dtype=bool)
        # Without the time of day, a log's million different moments are a few hundred different days.
        rows, distinct = pd.factorize(column, use_na_sentinel=False)
        written = plain_texts(pd.Series(distinct)).fillna("")
        if self.date_format and re.search("%[HI]", self.date_format) and not re.search("%[zZy]", self.date_format):
            exact = pd.to_datetime(written, format=self.date_format, errors="coerce")  # For clocks that we do not know.
            if (exact.notna() | (written == "")).all():
                moments = dates.within_reason(exact).to_numpy()[rows]
                return pd.Series(moments, column.index, name=column.name), np.zeros(len(column), dtype=bool)
        codes, day_texts = factorize(written.str.replace(dates.CLOCK, "", regex=True))
        texts = pd.Series(day_texts, dtype="str").replace("", np.nan)
        days, short = self._days(name, texts)
        self._count_unreadable(name, column, (days.isna() & texts.notna()).to_numpy()[codes][rows], "a date")
        moments = days.to_numpy()[codes] + dates.times_of_day(written)
        return pd.Series(moments[rows], column.index, name=column.name), short[codes][rows]

    def _days(self, name: str, texts: pd.Series) -> tuple[pd.Series, np.ndarray]:
        """Files that were joined, or half converted by a spreadsheet, hold more than one format."""
        forms = self.found.dates.setdefault(name, [])
        days, used = pd.Series(pd.NaT, texts.index, dtype="datetime64[s]"), pd.Series("", texts.index)
        number = 0
        while len(left := texts[days.isna()].dropna()):
            if number == len(forms) and not self._add_format(name, left):
                break
            read = dates.read_dates(left, forms[number]).dropna()
            days[read.index], used[read.index] = read, forms[number]
            number += 1
        self._refuse_half_swapped(name, texts, days, used)
        return days, used.str.contains("%y").to_numpy()

    def date_formats(self, name: str, texts: pd.Series) -> list[str]:
        """The formats that fit best. What the user said, this file has shown or training settled decides a tie."""
        preferred = [self.date_format, *self.found.dates.get(name, []), *self.trained.dates.get(name, [])]
        return dates.fitting_formats(texts, list(filter(None, preferred)))

    def _add_format(self, name: str, texts: pd.Series) -> bool:
        settled, fitting = self.found.dates[name], self.date_formats(name, texts)
        if settled:  # Among whole dates, a year or a small number is a slip.
            counted = [form for form in fitting if form in dates.COUNTED]
            fitting = [form for form in fitting if "%d" in form and form != dates.YEAR_FIRST] + counted * (
                len(counted) == 1 and not set(settled) & set(dates.COUNTED)
            )
        elif not fitting:
            raise UserError(
                f"{self._at(name)} holds {texts.iloc[0]!r}, which is no known way to write a date. Set `date_format` "
                f"to strftime codes such as '%d/%m/%Y' or, for a count, to one of {', '.join(dates.COUNTED)}."
            )
        readings = pd.DataFrame({form: dates.read_dates(texts, form) for form in fitting}, texts.index)
        telling = texts[readings.count(axis="columns") == 1]
        if len(telling) and {dates.DAY_FIRST, dates.MONTH_FIRST} <= set(map(dates.order_of, settled + fitting)):
            raise UserError(
                f"{self._at(name)} mixes day-first and month-first dates, such as {telling.iloc[0]!r}. "
                "Write them all one way."
            )
        if len(fitting) > 1:
            at = readings.nunique(axis="columns").idxmax()
            ways = [
                f"{day:%Y-%m-%d} with '{form.replace('-', '/')}'" for form, day in readings.loc[at].dropna().items()
            ]
            raise UserError(
                f"{self._at(name)} holds dates such as {texts[at]!r} that can be read in more than one way. "
                f"Set `date_format`: it is {', or '.join(ways)}."
            )
        settled += fitting
        return bool(fitting)

    def _refuse_half_swapped(self, name: str, texts: pd.Series, days: pd.Series, used: pd.Series) -> None:
        """A spreadsheet that expects the other order converts the dates that it can, wrongly, and leaves the rest."""
        left = used.map(dates.order_of).isin([dates.DAY_FIRST, dates.MONTH_FIRST])
        converted = days[used.isin([dates.ISO, "excel"])]
        swappable = (converted.dt.day <= 12).all() and (converted.dt.day != converted.dt.month).any()
        if left.any() and (days[left].dt.day > 12).all() and swappable:
            raise UserError(
                f"{self._at(name)} holds text such as {texts[left].iloc[0]!r} for every day after the 12th, and real "
                "dates for the others. A spreadsheet has probably swapped day and month in those. Use the original "
                "export, or import it with the right order of day and month."
            )

    def row_dates(self, cells: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
        """Each row's date, from its year, month and day."""
        codes, months = factorize(cells[columns[1]])
        named = [_MONTHS.get(tidy(month).rstrip(".")) or numbers.read_number(tidy(month))[0] for month in months]
        year, day = self.numbers(cells[columns[0]]), self.numbers(cells[columns[2]])
        packed, distinct = pd.factorize(year * 10_000 + np.array(named)[codes] * 100 + day, use_na_sentinel=False)
        days = dates.read_dates(pd.Series([f"{number:.0f}" for number in distinct], dtype="str"), "%Y%m%d")
        return pd.Series(days.to_numpy()[packed], cells.index)

    def _at(self, name: str) -> str:
        return f"In {self.file}, column {name!r}"

    def _count_unreadable(self, name: str, column: pd.Series, unreadable: np.ndarray, wanted: str) -> None:
        count = int(unreadable.sum())
        if count > max(1, MOST_UNREADABLE * len(column)):
            raise UserError(
                f"In {self.file}, {count:,} values of column {name!r} are not {wanted}, "
                f"such as {str(column[unreadable].iloc[0])!r}. Correct them, or set `decimal` or `date_format`."
            )
        self.unreadable += Counter({name: count})

    def findings(self) -> list[Finding]:
        advice = "could not be read as the column's type and count as missing. Correct them in the file."
        return [
            Finding("UNREADABLE_VALUES", name, f"{count:,} values of {name} in {self.file} {advice}")
            for name, count in self.unreadable.items()
        ]


def _labels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and types.is_string_dtype(column.cat.categories):
        return column
    codes, distinct = pd.factorize(column)
    merged, texts = pd.factorize(pd.Index(distinct).astype("str"))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], texts), column.index, name=column.name)
