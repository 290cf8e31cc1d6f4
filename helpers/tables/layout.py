"""The one table reader: it finds the header row and gives each column its type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from helpers.findings import Finding, UserError, listing
from helpers.tables import files, numbers, parquet
from helpers.tables.cells import narrowed, plain_texts, quantities, with_columns
from helpers.tables.dates import CLOCK, read_dates
from helpers.tables.labels import BLANKS, tidy
from helpers.tables.names import name_key, named_like_code, named_like_date
from helpers.tables.parsing import Formats, Kind, ValueParser

MAX_ROWS = 5_000_000
MAX_CELLS = 200_000_000
READABLE_SHARE = 0.9
MOST_STRAY_CELLS = 10
_SAMPLE = 2_000
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|totale|totaal)\b:?( \(.*\))?:?$")


def column_kinds(cells: pd.DataFrame, parser: ValueParser | None = None) -> dict[str, Kind]:
    """The type that each column's values suggest."""
    return {name: _kind(narrowed(cells[name]), parser or ValueParser()) for name in cells}


def _kind(column: pd.Series, parser: ValueParser) -> Kind:
    name = str(column.name)
    if types.is_datetime64_any_dtype(column):
        return "date"
    if types.infer_dtype(column) == "boolean" and column.dtype == object:
        return "label"
    sample = column.dropna() if column.dtype.kind != "O" else column[column.notna() & (column != "")]
    values, texts = quantities(sample.iloc[:: max(1, len(sample) // _SAMPLE)])
    values, texts = values[~np.isnan(values)], texts.dropna()
    if (parsed := numbers.plain_numbers(texts)) is None:
        texts = plain_texts(texts).dropna()
        if len(values) + texts.str.contains(r"\d|[$€£¥]").sum() < max(1, READABLE_SHARE * (len(values) + len(texts))):
            return "label"
        read = pd.DataFrame(map(numbers.read_number, texts), columns=["value", "unit"]).dropna()
        units = set(read["unit"]) - {""}
        mixed = len(units) > 1 and not all(map(numbers.is_money_mark, units))
        if mixed or len(values) + len(read) < READABLE_SHARE * (len(values) + len(texts)):
            return "date" if _are_dates(name, texts, parser) else "label"
        if not texts.iloc[read.index].str.fullmatch(r"\d+([.,]0)?").all() and not named_like_date(name):
            return "number"
        parsed = read["value"].to_numpy(dtype=float)
    values = np.concatenate([values, parsed])
    values = values[np.isfinite(values)]
    if not len(values):
        return "number"
    cents = (values % 1).any() and np.array_equal(values, values.round(2))
    if named_like_date(name) and not cents and len(parser.date_formats(name, pd.Series(values).astype("str"))) == 1:
        return "date"
    padded = texts.str.fullmatch(r"0\d+").any()
    return "label" if (values % 1 == 0).all() and (padded or named_like_code(name)) else "number"


def _are_dates(name: str, texts: pd.Series, parser: ValueParser) -> bool:
    """In however many formats: whether those can be told apart is the parser's concern."""
    left = texts = texts.str.replace(CLOCK, "", regex=True).drop_duplicates()
    while len(left) > (1 - READABLE_SHARE) * len(texts):
        if not (forms := [form for form in parser.date_formats(name, left) if "%" in form]):
            return False
        left = left[read_dates(left, forms[0]).isna()]
    return True


class Table:
    """A file read as a table of cells under its header.

    Once reading has begun, `lines` is about how many rows it has, `skipped` counts the lines that were no rows, and
    `stray_cells` the cells that stood beside the table.
    """

    def __init__(
        self,
        path: Path,
        sheet: str | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet_if_present: bool = False,
        trained: Formats | None = None,
    ) -> None:
        if not path.exists():
            raise UserError(f"There is no file {path.name!r} in {path.absolute().parent}.")
        self.path, self.sheet, self.encoding, self.sheet_if_present = path, sheet, encoding, sheet_if_present
        self.parser = ValueParser(path.name, date_format, decimal, trained or Formats())
        self.skipped: Counter[str] = Counter()
        self.lines = self.stray_cells = 0

    def findings(self, scored: bool = True) -> list[Finding]:
        """What was passed over. Only a file to score has no other account of its lines."""
        found = []
        if self.skipped and scored:
            lines = listing(f"{reason} ({count:,})" for reason, count in self.skipped.items())
            message = f"In {self.path.name}, these lines are no rows and get no score: {lines}."
            found.append(Finding("LINES_SKIPPED", None, message))
        if self.stray_cells:
            message = f"Cells of {self.path.name} that stand beside the table are passed over: {self.stray_cells:,}."
            found.append(Finding("STRAY_CELLS", None, message))
        return found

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
        """The table in pieces of bounded size: text as typed, or the source's own types."""
        self.skipped.clear()
        self.stray_cells = rows = 0
        with files.reading(self.path), files.unpacked(self.path) as path:
            files.check_format(self.path.name, path)
            for batch in self._batches(path):
                if len(batch):
                    yield batch.set_axis(pd.RangeIndex(rows, rows + len(batch)))
                    rows += len(batch)
        if not rows:
            raise UserError(f"{self.path.name} has no rows of data.")

    def _batches(self, path: Path) -> Iterator[pd.DataFrame]:
        if parquet.is_parquet(path):
            source = parquet.Parquet(path)
            self.lines, names = source.rows, self._names(source.schema.names)
            for batch in source.batches(files.BATCH_CELLS):
                yield _named_cells(batch, names)
        elif path.suffix.lower() in files.RECORDS:
            records = files.read_records(path, self.encoding)
            yield records.set_axis(self._names(records.columns), axis="columns")
        elif path.suffix.lower() in files.WORKBOOKS:
            yield from self._sheets(files.workbook_sheets(path, self.sheet, self.sheet_if_present))
        else:
            yield from self._text(path)

    def _text(self, path: Path) -> Iterator[pd.DataFrame]:
        encoding = self.encoding or files.text_encoding(path, self.parser.trained.encoding)
        dialect = files.text_dialect(path, encoding)
        self.lines = files.count_lines(path)
        self.parser.delimiter, self.parser.found.encoding = dialect.delimiter, encoding
        for names, rows in self._under_header(files.text_batches(path, encoding, dialect), can_shift=True):
            if dialect.quote:
                self._refuse_swallowed(rows, dialect.delimiter, max(names))
            yield rows.rename(columns=names)

    def _refuse_swallowed(self, rows: pd.DataFrame, delimiter: str, separators: int) -> None:
        """A cell may hold line breaks, but not whole rows: then two lone quotes were taken for a pair."""
        for position, column in rows.items():
            broken = column[column.str.contains("\n", regex=False)]
            for line, cell in broken[broken.str.count(re.escape(delimiter)) >= max(separators, 2)].items():
                first, *between, last = (part.count(delimiter) for part in cell.split("\n"))
                fits = (first, last) == (separators - position, position) and cell[0] in (delimiter, "\r", "\n")
                if set(between) <= {separators} and (fits or len(between) > 2):
                    raise UserError(
                        f"In {self.path.name}, a quote near line {line + 1:,} is closed only on a later line, which "
                        "would join rows. Delete the lone quotes, or save the file from a spreadsheet."
                    )

    def _sheets(self, sheets: dict[str, pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The one sheet that holds a table. It is laid out by its text, and its cells keep their types."""
        tables = {name: grid for name, grid in sheets.items() if min(grid.shape) > 1} or sheets
        if len(tables) > 1:
            raise UserError(f"{self.path.name} has tables on sheets {listing(map(repr, tables))}. Set `sheet`.")
        for grid in tables.values():
            texts = grid.astype("str").apply(lambda column: column.str.replace(r"^(\d+)\.0$", r"\1", regex=True))
            for names, rows in self._under_header(iter([texts]), can_shift=False):
                yield pd.DataFrame({name: narrowed(grid.loc[rows.index, at]) for at, name in names.items()})

    def _names(self, header: Iterable[str]) -> list[str]:
        names = [" ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").split()) for name in header]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise UserError(f"{self.path.name} has more than one column called {repeated[0]!r}. Rename or delete one.")
        files.check_width(self.path.name, len(names))
        return names

    def _under_header(
        self, grids: Iterator[pd.DataFrame], can_shift: bool
    ) -> Iterator[tuple[dict[int, str], pd.DataFrame]]:
        """The columns' names by position, with each batch of rows."""
        first = next(grids)
        top = [[cell.strip() for cell in row] for row in first.head(files.TOP_ROWS).to_numpy().tolist()]
        at = _header_row(top)
        header = self._names(top[at])
        filled = (first.iloc[at + 1 :] != "").sum()
        named = {position: name for position, name in enumerate(header) if name}
        while len(named) > 1 and max(named) - 1 not in named and not filled[max(named) - 1 :].any():
            del named[max(named)]  # A note that stands apart in the header's row, with nothing under it.
            self.stray_cells += 1
        # An unnamed first column is a program's row numbers; any other one within the header is data.
        named |= {p: f"column {p + 1}" for p in range(1, max(named)) if not header[p] and filled[p]}
        named = dict(sorted(named.items()))
        if len(named) > 2 and _is_units_row(top[at + 1 :]):
            self.skipped["line of units under the header"] += 1
            at += 1
        held = None
        for grid in chain([first.iloc[at + 1 :]], grids):
            self._pass_over_strays(grid.iloc[:, max(named) + 1 :] != "", can_shift)
            if held is not None:
                yield named, held
            held = self._without_blanks(grid[list(named)], list(named.values()))
        assert held is not None
        yield named, self._without_footer(held)

    def _pass_over_strays(self, beside: pd.DataFrame, can_shift: bool) -> None:
        """In text, a cell right after the last column is the sign of a separator that moved the others along."""
        self.stray_cells += int(beside.to_numpy().sum())
        spilled = (beside if self.stray_cells > MOST_STRAY_CELLS else beside.iloc[:, : int(can_shift)]).any(
            axis="columns"
        )
        if spilled.any():
            raise UserError(
                f"Line {spilled.idxmax() + 1:,} of {self.path.name} has more cells than the header has names. "
                "Name every column, and quote values that hold the separator."
            )

    def _without_blanks(self, rows: pd.DataFrame, header: list[str]) -> pd.DataFrame:
        """Less empty lines, and the header again where files were joined."""
        lead = rows.iloc[:, 0].str.strip()
        suspects = rows[(lead == "") | (lead == header[0])]
        if suspects.empty:
            return rows
        suspects = suspects.apply(lambda column: column.str.strip())
        blank = (suspects == "").all(axis="columns")
        repeat = (suspects == header).all(axis="columns")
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


class FrameTable(Table):
    """A DataFrame in place of a file. A named index is a column."""

    def __init__(self, frame: pd.DataFrame, **reading: Any) -> None:
        super().__init__(Path(), **reading)
        self.path, self.parser.file = Path("the DataFrame"), "the DataFrame"
        in_index = [name for name in frame.index.names if name is not None and name not in frame]
        self.frame = (frame.reset_index(in_index) if in_index else frame).reset_index(drop=True)

    def batches(self) -> Iterator[pd.DataFrame]:
        if self.frame.empty:
            raise UserError("The DataFrame has no rows of data.")
        self.lines, names = len(self.frame), self._names(map(str, self.frame.columns))
        yield _named_cells(self.frame, names)


def open_table(source: pd.DataFrame | Path | str, **reading: Any) -> Table:
    is_frame = isinstance(source, pd.DataFrame)
    return FrameTable(source, **reading) if is_frame else Table(Path(source).expanduser(), **reading)


def read_table(source: Path | str, **reading: Any) -> pd.DataFrame:
    """A file as a typed table: floats, moments and categories. `reading` is as for a study, such as `sheet`."""
    table = open_table(source, **reading)
    cells = table.cells()
    typed = table.parser.typed(cells, column_kinds(cells, table.parser))
    blank = {name: own for name, own in typed.select_dtypes("category").items() if "" in own.cat.categories}
    return with_columns(typed, {name: own.cat.remove_categories("") for name, own in blank.items()})


def _named_cells(typed: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: narrowed(column) for name, (_, column) in zip(names, typed.items(), strict=True)})


def _header_row(top: list[list[str]]) -> int:
    """The first row about as full as the rows of data, unless it only groups the names in the next one."""
    filled = [sum(map(bool, row)) for row in top]
    if not any(filled):
        raise UserError("The table has separators but no names or values.")
    usual = np.quantile([count for count in filled if count], 0.75, method="lower")
    at = next(n for n, row in enumerate(top) if filled[n] and filled[n] + (not row[0] and filled[n] > 1) > 0.75 * usual)
    names = [cell for cell in top[at] if cell]
    below = [cell for row in top[at + 1 : at + 2] for cell in row if cell]
    wordy = len(set(map(name_key, below))) == len(below) >= usual and not any(map(numbers.NUMBER.match, below))
    return at + 1 if wordy and len(set(names)) < len(below) - (not top[at][0]) else at


def _is_units_row(rows: list[list[str]]) -> bool:
    """Whether the first row has a word, and never a number, wherever the next rows have numbers."""
    later = [row for row in rows[1:8] if any(row)]
    if len(later) < 2:
        return False
    above = [cell for n, cell in enumerate(rows[0]) if all(numbers.NUMBER.match(row[n]) for row in later)]
    units = [cell for cell in above if tidy(cell) not in BLANKS]
    return bool(units) and not any(re.search(r"^\W*\d", cell) for cell in rows[0])
