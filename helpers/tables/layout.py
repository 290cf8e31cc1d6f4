"""The one table reader: it finds the header row and gives each column its type."""

import calendar
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from helpers.findings import Finding, UserError, listing
from helpers.tables import files
from helpers.tables.labels import MAYBE_LABELS, PLACEHOLDERS, factorize, tidy
from helpers.tables.names import match_column, name_key, named_like_code, words

Kind = Literal["number", "date", "label"]

MAX_ROWS = 5_000_000
MAX_CELLS = 200_000_000
READABLE_SHARE = 0.9
_SAMPLE = 2_000
_BLANKS = PLACEHOLDERS | MAYBE_LABELS
_NO_DATE = ("9999-12-31", "0000-00-00", "0001-01-01")
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|totale|totaal)\b:?( \(.*\))?:?$")
_DATE_WORDS = {"date", "day", "dt", "datum", "fecha", "timestamp", "on", "at"}
_MONTHS = {name.casefold(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names)}
_MARK = r"[$€£¥₹₪₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ILS|ZAR|R\$|US\$|kr\.?|zł"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:(?:{_MARK}) ?)?(?P<inner>-)?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    r"(?P<unit> ?[%$€£¥₹₪₩₽]| [^\W\d][\w/.]*)?(?P<after>-)?\)?$"
)
_WITH_DECIMAL = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2})*(,\d{3})+)(\.\d*)?$"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"),
}
_CLOCK = (
    r"(?:[T ,]+\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|[A-Z]{3,4}|[-+]\d{2}(?::?\d{2})?))?)$"
)
# Dates are compared after every separator has become one dash.
_DATE_FORMATS = (
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%Y%m%d", "%Y-%m", "%m-%Y"),
    *(shape.replace("M", month) for month in ("%b", "%B") for shape in ("%d-M-%Y", "M-%d-%Y", "%d-M-%y", "M-%Y")),
    *("%b-%y", "%d%b%Y", "%Y-%b-%d", "%a-%d-%b-%Y", "%A-%B-%d-%Y", "%A-%d-%B-%Y"),
)
_SERIAL, _EPOCH_SECONDS = "spreadsheet serial", "Unix seconds"


@dataclass
class ValueParser:
    """How one file writes numbers and dates: what the user said, and what its cells have settled."""

    file: str = "the table"
    date_format: str | None = None
    decimal: str | None = None
    delimiter: str = ","
    formats: dict[str, str] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    unreadable: Counter[str] = field(default_factory=Counter)

    def kinds(self, cells: pd.DataFrame) -> dict[str, Kind]:
        """The type that each column's values suggest."""
        return {name: self._kind(cells[name]) for name in cells}

    def _kind(self, column: pd.Series) -> Kind:
        name = str(column.name)
        if types.is_datetime64_any_dtype(column):
            return "date"
        step = max(1, len(column) // _SAMPLE)
        sample = column[column.notna() & (column != "")] if step > 1 and not _is_numeric(column) else column.dropna()
        sample = sample.iloc[:: max(1, len(sample) // _SAMPLE)]
        numbers = _plain_numbers(sample)
        if numbers is None:
            texts = _texts(sample).dropna()
            if texts.empty:
                return "label"
            if texts.str.contains(r"\d").mean() < READABLE_SHARE:
                return "label"
            parts = [_NUMBER.match(text) for text in texts]
            readable = [part is not None and bool(_marks(part["digits"])) for part in parts]
            if np.mean(readable) < READABLE_SHARE or len({part["unit"] for part in parts if part} - {None}) > 1:
                return "date" if self._fitting_formats(texts.drop_duplicates(), READABLE_SHARE) else "label"
            if not texts[readable].str.fullmatch(r"\d+([.,]0)?").all():
                return "number"
            numbers = pd.to_numeric(texts[readable].str.replace(",", ".")).to_numpy(dtype=float)
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers):
            return "number"
        if _DATE_WORDS & set(words(name)) and _number_format(numbers) and not named_like_code(name):
            return "date"
        padded = not _is_numeric(sample) and sample.astype("str").str.fullmatch(r"0\d+").any()
        return "label" if (numbers % 1 == 0).all() and (padded or named_like_code(name)) else "number"

    def typed(self, cells: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """The named columns as floats, days and categories of text. Typing a typed table changes nothing."""
        numbers = [name for name, kind in kinds.items() if kind == "number"]
        dtypes = cells.dtypes.to_dict()
        # Columns that are numbers already are taken as one block, which matters in a wide table.
        ready = [name for name in numbers if dtypes[name].kind in "fiub"]
        block = cells[ready].to_numpy(dtype=float, na_value=np.nan)
        table = pd.DataFrame(np.where(np.isfinite(block), block, np.nan), cells.index, ready, copy=False)
        rest = {name: kind for name, kind in kinds.items() if name not in table}
        self._settle_decimals(cells, [name for name in numbers if name in rest])
        convert = {"number": self.numbers, "date": self.dates, "label": _labels}
        converted = pd.DataFrame({name: convert[kind](cells[name]) for name, kind in rest.items()}, cells.index)
        return pd.concat([table, converted], axis="columns")[list(kinds)]

    def _settle_decimals(self, cells: pd.DataFrame, names: list[str]) -> None:
        """Note the decimal mark of each column that shows it, so that it can speak for columns that do not."""
        for name in names:
            if name in self.marks:
                continue
            column = cells[name].astype("str")
            column = column[~column.str.isdigit()]  # Much quicker than the search, which few cells then need.
            marked = column[column.str.contains(r"[.,]")]
            votes: Counter[str] = Counter()
            for text in marked.iloc[:: max(1, len(marked) // 200)].tolist():
                if (part := _NUMBER.match(_plain(text))) and len(marks := _marks(part["digits"])) == 1:
                    votes[marks[0]] += 1
            if votes:
                self.marks[name] = votes.most_common(1)[0][0]

    def _decimal(self, column: pd.Series) -> str:
        if mark := self.marks.get(str(column.name)) or self.decimal:
            return mark
        if len(set(self.marks.values())) == 1:
            return next(iter(self.marks.values()))
        doubt = r"\d,\d{3}(?:\D|$)" if self.delimiter == "," else r"\d[.,]\d{3}(?:\D|$)"
        doubtful = column[column.astype("str").str.contains(doubt)]
        if len(doubtful):
            raise UserError(
                f"In {self.file}, column {column.name!r} holds {doubtful.iloc[0]!r}, where the mark may set off "
                "thousands or decimals. Set `decimal` to '.' or ',', whichever marks decimals in this file."
            )
        return "."

    def numbers(self, column: pd.Series) -> pd.Series:
        """A column as floats. What is not a finite number is missing, and counted if it is no placeholder."""
        mark = "." if _is_numeric(column) else self._decimal(column)
        values = _plain_numbers(column) if mark == "." else None
        if values is None:
            codes, distinct = factorize(column)
            texts = _texts(pd.Series(distinct))
            parsed = np.array([_number(text, mark) for text in texts.fillna("").tolist()])
            values = parsed[codes]
            self._count_unreadable(column, (np.isnan(parsed) & texts.notna().to_numpy())[codes], "a number")
        return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)

    def dates(self, column: pd.Series) -> pd.Series:
        """A column as calendar days, as written: a time of day or a time zone never moves the day."""
        if types.is_datetime64_any_dtype(column):
            return column.dt.tz_localize(None).dt.normalize().astype("datetime64[s]")
        name = str(column.name)
        # Without the time of day, a log's million different moments are a few hundred different days.
        moments, written = pd.factorize(column, use_na_sentinel=False)
        codes, distinct = factorize(pd.Series(written).astype("str").str.replace(_CLOCK, "", regex=True))
        codes, texts = codes[moments], _texts(pd.Series(distinct))
        if texts.isna().all():
            return pd.Series(pd.NaT, column.index, dtype="datetime64[s]", name=name)
        if name not in self.formats:
            self.formats[name] = self._date_format(name, _texts(pd.Series(written)).dropna())
        days = self._days(texts, self.formats[name])
        self._count_unreadable(column, (days.isna() & texts.notna()).to_numpy()[codes], "a date")
        return pd.Series(days.to_numpy()[codes], column.index, name=name)

    def _days(self, texts: pd.Series, form: str) -> pd.Series:
        if form in (_SERIAL, _EPOCH_SECONDS):
            numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
            counted = numbers - 25_569 if form == _SERIAL else numbers / 86_400
            days = pd.to_datetime(counted.where(counted.abs() < 80_000) // 1, unit="D")
        else:
            day_form = _dashed(pd.Series([re.sub(r"[T ,]+%[HI].*", "", form)]))[0]
            dashed = _dashed(texts)
            days = pd.to_datetime(dashed, format=day_form, errors="coerce")
            # Excel turns only some cells of a column into real dates, which arrive in the one unambiguous order.
            if "%Y-%d" not in day_form:
                days = days.fillna(pd.to_datetime(dashed, format="%Y-%m-%d", errors="coerce"))
        return days.where(days.dt.year.between(1800, 2300)).astype("datetime64[s]")

    def _fitting_formats(self, texts: pd.Series, least: float) -> list[str]:
        """The formats that read the most values, if that is a large enough share."""
        numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").dropna().to_numpy(dtype=float)
        if self.date_format and self._days(texts, self.date_format).notna().mean() >= least:
            return [self.date_format]
        if len(numbers) >= least * len(texts):
            return [form] if (form := _number_format(numbers)) else []
        few = texts.iloc[:: max(1, len(texts) // 20)]
        tried = [form for form in _DATE_FORMATS if self._days(few, form).notna().any()]
        if tried and self._days(texts, tried[0]).notna().all() and tried[0] == _DATE_FORMATS[0]:
            return tried[:1]
        shares = {form: self._days(texts, form).notna().mean() for form in tried}
        return [form for form, share in shares.items() if share >= max(least, *shares.values())]

    def _date_format(self, name: str, texts: pd.Series) -> str:
        fitting = self._fitting_formats(texts, least=0.5)
        where = f"In {self.file}, column {name!r}"
        if not fitting:
            raise UserError(
                f"{where} holds {texts.iloc[0]!r}, which is no known way to write a date. Set `date_format`."
            )
        first = self._days(texts, fitting[0])
        for other in fitting[1:]:
            if not first.equals(second := self._days(texts, other)):
                raise UserError(
                    f"{where} holds dates such as {texts[first != second].iloc[0]!r} that can be read day first or "
                    "month first. Set `date_format`, for example to '%d/%m/%Y' or '%m/%d/%Y'."
                )
        swapped = fitting[0].translate(str.maketrans("dm", "md"))
        if swapped in _DATE_FORMATS and (mixed := first.isna() & self._days(texts, swapped).notna()).sum() > 1:
            raise UserError(f"{where} mixes day-first and month-first dates, such as {texts[mixed].iloc[0]!r}.")
        return fitting[0]

    def _count_unreadable(self, column: pd.Series, unreadable: np.ndarray, wanted: str) -> None:
        count = int(unreadable.sum())
        if count > max(1, 2 * (1 - READABLE_SHARE) * len(column)):
            raise UserError(
                f"In {self.file}, {count:,} values of column {column.name!r} are not {wanted}, "
                f"such as {column[unreadable].iloc[0]!r}. Correct them, or set `decimal` or `date_format`."
            )
        self.unreadable += Counter({str(column.name): count})

    def row_dates(self, cells: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
        """Each row's date, from one column or from its year, month and day."""
        if len(columns) == 1:
            return self.dates(cells[columns[0]])
        codes, months = factorize(cells[columns[1]])
        named = [_MONTHS.get(tidy(month).rstrip(".")) or _number(tidy(month), ".") for month in months]
        year, day = self.numbers(cells[columns[0]]), self.numbers(cells[columns[2]])
        packed, distinct = pd.factorize(year * 10_000 + np.array(named)[codes] * 100 + day, use_na_sentinel=False)
        days = self._days(pd.Series([f"{number:.0f}" for number in distinct], dtype="str"), "%Y%m%d")
        return pd.Series(days.to_numpy()[packed], cells.index)

    def findings(self) -> list[Finding]:
        advice = "could not be read as the column's type and count as missing. Correct them in the file."
        return [
            Finding("UNREADABLE_VALUES", name, f"{count:,} values of {name} in {self.file} {advice}")
            for name, count in self.unreadable.items()
        ]


def _is_numeric(column: pd.Series) -> bool:
    return types.is_numeric_dtype(column)


def _labels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and types.is_string_dtype(column.cat.categories):
        return column
    codes, distinct = pd.factorize(column)
    merged, texts = pd.factorize(pd.Index(distinct).astype("str"))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], texts), column.index, name=column.name)


def _plain(text: str) -> str:
    return (
        text.strip()
        if text.isascii()
        else unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("’", "'")
    )


def _texts(column: pd.Series) -> pd.Series:
    """Cells as trimmed text, with placeholders missing."""
    texts = pd.Series([_plain(text) for text in column.astype("str").fillna("").tolist()], column.index, dtype="str")
    return texts.mask(texts.str.lower().isin(_BLANKS) | texts.str.startswith(_NO_DATE))


def _dashed(texts: pd.Series) -> pd.Series:
    days = texts.str.replace(_CLOCK, "", regex=True).str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    return (
        days.str.replace(r"^(\d{8})\.0$", r"\1", regex=True)
        .str.replace(r"[-/., 年月日]+", "-", regex=True)
        .str.strip("-")
    )


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The column as floats if it holds numbers, or text that a program wrote them as."""
    if _is_numeric(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    texts = pa.array(column.astype("str"))
    blank = pc.is_in(texts, pa.array(["", "NA", "NULL"], texts.type))
    try:
        return pc.if_else(blank, None, texts).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _marks(digits: str) -> list[str]:
    """The decimal marks under which these digits are a number."""
    return [mark for mark, form in _WITH_DECIMAL.items() if form.match(re.sub("[ ']", "", digits))]


def _number(text: str, mark: str) -> float:
    """One number as people type it.

    >>> _number("€ 1.234,50", ","), _number("($1,200)", "."), _number("12.5%", "."), _number("ca. 3", ".")
    (1234.5, -1200.0, 0.125, nan)
    """
    if (part := _NUMBER.match(text)) is None:
        return {"true": 1.0, "false": 0.0}.get(text.lower(), np.nan)
    if not (marks := _marks(part["digits"])):
        return np.nan
    mark = mark if mark in marks else marks[0]
    value = float(re.sub(rf"[^\d{mark}]", "", part["digits"]).replace(",", ".") + (part["power"] or ""))
    negative = part["open"] or "-" in (part["sign"], part["inner"], part["after"])
    return (-value if negative else value) / (100 if "%" in (part["unit"] or "") else 1)


def _number_format(numbers: np.ndarray) -> str | None:
    """How numbers stand for dates, if they can."""
    low, high = np.quantile(numbers, [0.02, 0.98], method="nearest")
    ranges = {_SERIAL: (18_264, 73_050), "%Y%m%d": (19e6, 22e6), "%Y%m": (19e4, 22e4), _EPOCH_SECONDS: (3e8, 4.1e9)}
    return next((form for form, (start, end) in ranges.items() if start <= low and high <= end), None)


class Table:
    """A file read as a table of cells under its header.

    Once reading has begun, `lines` is about how many rows it has, and `skipped` counts the lines that were no rows.
    """

    def __init__(
        self,
        path: Path,
        sheet: str | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet_if_present: bool = False,
    ) -> None:
        if not path.exists():
            raise UserError(f"There is no file {str(path)!r}. Relative paths start at the working folder.")
        self.path, self.sheet, self.encoding, self.sheet_if_present = path, sheet, encoding, sheet_if_present
        self.parser = ValueParser(path.name, date_format, decimal)
        self.skipped: Counter[str] = Counter()
        self.lines = 0

    def findings(self) -> list[Finding]:
        """What was passed over as no row, for a file that has no other account of its rows."""
        lines = listing(f"{reason} ({count:,})" for reason, count in self.skipped.items())
        return (
            [Finding("LINES_SKIPPED", None, f"In {self.path.name}, these lines are no rows and get no score: {lines}.")]
            if self.skipped
            else []
        )

    def cells(self) -> pd.DataFrame:
        """The whole table, if it is within the limits for learning from."""
        batches = []
        for batch in self.batches():
            batches.append(batch)
            rows = max(self.lines, batch.index[-1] + 1)
            if rows > MAX_ROWS or rows * batch.shape[1] > MAX_CELLS:
                raise UserError(
                    f"{self.path.name} has more than {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
                    "Train on a sample; `studies score` takes a file of any length."
                )
        return pd.concat(batches, ignore_index=True)

    def batches(self) -> Iterator[pd.DataFrame]:
        """The table in pieces of bounded size: text as typed, or Parquet's own types."""
        self.skipped.clear()
        rows = 0
        with files.reading(self.path), files.unpacked(self.path) as path:
            self.lines = files.count_lines(path)
            for batch in self._batches(path):
                if len(batch):
                    yield batch.set_axis(pd.RangeIndex(rows, rows + len(batch)))
                    rows += len(batch)
        if not rows:
            raise UserError(f"{self.path.name} has no rows of data.")

    def _batches(self, path: Path) -> Iterator[pd.DataFrame]:
        if files.is_parquet(path):
            for batch in files.parquet_batches(path):
                yield batch.set_axis(self._names(batch.columns), axis="columns")
        elif path.suffix.lower() in files.WORKBOOKS:
            yield from self._sheets(files.workbook_sheets(path, self.sheet, self.sheet_if_present))
        else:
            encoding = self.encoding or files.text_encoding(path)
            self.parser.delimiter, width = files.text_dialect(path, encoding)
            yield from self._under_header(files.text_batches(path, encoding, self.parser.delimiter, width))

    def _sheets(self, sheets: dict[str, pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The one sheet that holds a table. Notes on other sheets are passed over."""
        tables = {name: grid for name, grid in sheets.items() if min(grid.shape) > 1} or sheets
        if len(tables) > 1:
            raise UserError(f"{self.path.name} has tables on sheets {listing(map(repr, tables))}. Set `sheet`.")
        for grid in tables.values():
            yield from self._under_header(iter([grid]))

    def _names(self, header: Iterable[str]) -> list[str]:
        names = [" ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").split()) for name in header]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise UserError(f"{self.path.name} has more than one column called {repeated[0]!r}. Rename or delete one.")
        files.check_width(self.path.name, len(names))
        return names

    def _under_header(self, grids: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        first = next(grids)
        top = [[cell.strip() for cell in row] for row in first.head(files.TOP_ROWS).to_numpy().tolist()]
        at = _header_row(top)
        header = self._names(top[at])
        width = max(position for position, name in enumerate(header) if name) + 1
        named = {position: name for position, name in enumerate(header) if name}
        # An unnamed first column is a program's row numbers; any other one within the header is data.
        named |= {p: f"column {p + 1}" for p in range(1, width) if not header[p] and (first[p][at:] != "").any()}
        named = dict(sorted(named.items()))
        if len(named) > 2 and _is_units_row(top[at + 1 :]):
            self.skipped["line of units under the header"] += 1
            at += 1
        held = None
        for grid in chain([first.iloc[at + 1 :]], grids):
            self._refuse_spill(grid, width)
            if held is not None:
                yield held
            held = self._without_blanks(grid[list(named)].rename(columns=named))
        assert held is not None
        yield self._without_footer(held)

    def _refuse_spill(self, grid: pd.DataFrame, width: int) -> None:
        spilled = (grid.iloc[:, width:] != "").any(axis="columns")
        if spilled.any():
            raise UserError(
                f"Line {spilled.idxmax() + 1:,} of {self.path.name} has more cells than the header has names. "
                "Name every column, and quote values that hold the separator."
            )

    def _without_blanks(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Less empty lines, and the header again where files were joined."""
        lead = rows.iloc[:, 0].str.strip()
        suspects = rows[(lead == "") | (lead == rows.columns[0])]
        if suspects.empty:
            return rows
        suspects = suspects.apply(lambda column: column.str.strip())
        blank = (suspects == "").all(axis="columns")
        repeat = (suspects == list(rows.columns)).all(axis="columns")
        self.skipped += Counter({"header repeated": int(repeat.sum())})
        return rows.drop(suspects.index[blank | repeat])

    def _without_footer(self, rows: pd.DataFrame) -> pd.DataFrame:
        while len(rows) > 1:
            last = [cell.strip() for cell in rows.iloc[-1]]
            lead = next(position for position, cell in enumerate(last) if cell)
            alone = sum(map(bool, last)) == 1 and len(last) > 2 and lead == 0 and re.search(r"[\s`#\x1a]", last[0])
            total = _TOTAL.match(last[lead].casefold()) and (rows.iloc[:, lead] == rows.iloc[-1, lead]).sum() == 1
            if not (alone or total):
                break
            self.skipped["total or note under the table"] += 1
            rows = rows.iloc[:-1]
        return rows


def _header_row(top: list[list[str]]) -> int:
    """The first row about as full as the rows of data, unless it only groups the names in the next one."""
    filled = [sum(map(bool, row)) for row in top]
    if not any(filled):
        raise UserError("The table has separators but no names or values.")
    usual = np.quantile([count for count in filled if count], 0.75, method="higher")
    at = next(n for n, row in enumerate(top) if filled[n] and filled[n] + (not row[0] and filled[n] > 1) > 0.75 * usual)
    names = [cell for cell in top[at] if cell]
    below = [cell for row in top[at + 1 : at + 2] for cell in row if cell]
    wordy = len(set(map(name_key, below))) == len(below) >= usual and not any(map(_NUMBER.match, below))
    return at + 1 if wordy and len(set(names)) < len(below) - (not top[at][0]) else at


def _is_units_row(rows: list[list[str]]) -> bool:
    """Whether the first row has a word, and never a number, wherever the next rows have numbers."""
    later = [row for row in rows[1:8] if any(row)]
    if len(later) < 2:
        return False
    above = [cell for n, cell in enumerate(rows[0]) if all(_NUMBER.match(row[n]) for row in later)]
    units = [cell for cell in above if tidy(cell) not in _BLANKS]
    return bool(units) and not any(re.search(r"^\W*\d", cell) for cell in rows[0])


def aligned(cells: pd.DataFrame, needed: Iterable[str], file: str) -> pd.DataFrame:
    """The columns that training had, under training's spelling of their names."""
    needed = list(needed)
    present = set(cells.columns.tolist())
    if present.issuperset(needed):
        return cells[list(dict.fromkeys(needed))]
    found = {name: name if name in present else match_column(name, present) for name in needed}
    if absent := [name for name in needed if found[name] is None]:
        raise UserError(
            f"{file} lacks {listing(map(repr, absent))}, which the model needs. "
            "Add what is missing, or train again with it under `exclude`."
        )
    return pd.DataFrame({name: cells[column] for name, column in found.items() if column is not None})
