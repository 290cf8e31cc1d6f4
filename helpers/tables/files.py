"""A file's bytes as batches of cells: formats, archives, encodings, dialects and size limits."""

import codecs
import csv
import gzip
import statistics
import tempfile
import textwrap
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import chardet
import clevercsv
import duckdb
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from helpers.findings import UserError, listing, suggest
from helpers.tables import parquet
from helpers.tables.cells import narrowed

MAX_COLUMNS = 10_000
MAX_UNPACKED_BYTES = 20 * 2**30
MAX_UNPACK_RATIO = 500
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_LINE_CHARACTERS = 2**20
BATCH_CELLS = 3_000_000
TOP_ROWS = 60

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
STATA, SAS, JSON_LINES = {".dta"}, {".sas7bdat", ".xpt"}, {".jsonl", ".ndjson"}
RECORDS = STATA | SAS | JSON_LINES
TEXT = {".csv", ".tsv", ".psv", ".tab", ".txt", ".dat", ".data", ".log"}
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = [*(f"cp{number}" for number in range(1250, 1258)), "cp932", "cp949", "gb18030", "big5"]
DELIMITERS = ",;\t|"
_SNIFFED_CHARACTERS = 20_000
_BLOCK = 2**22
_READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, CalamineError, pa.ArrowException, duckdb.Error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the libraries' complaints about a file into one message that names it."""
    try:
        yield
    except PasswordError as error:
        raise UserError(f"{path.name} is protected by a password. Save a copy without one.") from error
    except UnicodeError as error:
        raise UserError(f"{path.name} holds text that cannot be decoded ({error}). Set `encoding`.") from error
    except (*_READ_ERRORS, pd.errors.ParserError) as error:
        raise UserError(f"{path.name} cannot be read as a table: {str(error).strip().splitlines()[0]}") from error


def check_format(name: str, path: Path) -> None:
    """A name without an ending, or with a number for one, is taken for text."""
    suffix = path.suffix.lower()
    if suffix[1:2].isalpha() and suffix not in WORKBOOKS | RECORDS | TEXT and not parquet.is_parquet(path):
        raise _unsupported(name, suffix[1:].upper())


def _unsupported(name: str, what: str) -> UserError:
    return UserError(
        f"{name} is in an unsupported format ({what}). Save it as CSV, Excel, Parquet, Stata, SAS or JSON Lines, "
        "under a name that ends in .csv, .xlsx, .parquet, .dta, .sas7bdat or .jsonl."
    )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or the one table in a zip or gzip archive, in a temporary folder."""
    suffix = path.suffix.lower()
    if suffix not in {".zip", ".gz"}:
        yield path
        return
    limit = min(MAX_UNPACKED_BYTES, max(2**26, MAX_UNPACK_RATIO * path.stat().st_size))
    with tempfile.TemporaryDirectory() as folder:
        member = _only_table(path) if suffix == ".zip" else path.stem
        target = Path(folder, PurePosixPath(member).name)
        packed = zipfile.Path(path, member).open("rb") if suffix == ".zip" else gzip.open(path)  # noqa: SIM115
        with packed, target.open("wb") as plain:
            while block := packed.read(_BLOCK):
                plain.write(block)
                if plain.tell() > limit:
                    raise UserError(f"{path.name} unpacks to more than {limit // 2**20:,} MB. Unpack it first.")
        yield target


def _only_table(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(member.filename): member for member in archive.infolist()}
    known = WORKBOOKS | RECORDS | TEXT | parquet.SUFFIXES
    tables = [name for name in members if name.suffix.lower() in known and not name.name.startswith(".")]
    tables = [name for name in tables if name.suffix.lower() not in (".txt", ".log")] or tables
    if len(tables) != 1:
        held = listing(tables) if tables else f"none in a supported format ({listing(members, 3)})"
        raise UserError(f"{path.name} must hold one table, but holds {held}. Unpack it and name the file.")
    member = members[tables[0]]
    if member.flag_bits & 1:
        raise UserError(f"{path.name} is protected by a password. Unpack it and name the file.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        raise UserError(f"{path.name} has an unsupported compression, such as Deflate64. Unpack it and name the file.")
    return member.filename


def count_lines(path: Path) -> int:
    """A quick count of a text file's rows, for limits and progress."""
    with path.open("rb") as stream:
        return max(0, sum(block.count(b"\n") for block in iter(lambda: stream.read(_BLOCK), b"")) - 1)


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Keep the ones that matter.")


def read_records(path: Path, encoding: str | None) -> pd.DataFrame:
    """A Stata, SAS or JSON Lines file, whole, with its own names and types."""
    suffix = path.suffix.lower()
    try:
        if suffix in STATA:
            table = pd.read_stata(path)
        elif suffix == ".xpt":  # pandas reads this format's zero as the smallest number that it has.
            table = pd.read_sas(path, encoding=encoding or "cp1252").replace(16.0**-65, 0.0)
        elif suffix in SAS:
            table = pd.read_sas(path, encoding=encoding or "infer")
        else:  # As a series of records, since a frame would round a long id that stands beside a null.
            options = {"typ": "series", "dtype": False, "precise_float": True, "encoding": encoding or "utf-8-sig"}
            table = pd.DataFrame(pd.read_json(path, lines=True, **options).tolist(), dtype=object)
    except UnicodeError:
        raise
    except Exception as error:  # These readers raise whatever a damaged byte leads them to.
        raise UserError(f"{path.name} cannot be read as a table: {textwrap.shorten(str(error), 200)}") from error
    return pd.DataFrame({str(name): narrowed(column) for name, column in table.items()})


def workbook_sheets(path: Path, sheet: str | None, if_present: bool) -> dict[str, pd.DataFrame]:
    """The cells, each with its own type, of the named sheet or of every visible sheet that holds any."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise UserError(f"{path.name} unpacks to more than {MAX_WORKBOOK_BYTES // 2**30} GB. Save it as CSV.")
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            if not if_present:
                raise UserError(f"{path.name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
            sheet = None
        visible = [about.name for about in book.sheets_metadata if str(about.visible).endswith(".Visible")]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in ([sheet] if sheet else visible)
        }
    return {name: pd.DataFrame(rows, dtype=object) for name, rows in sheets.items() if rows}


def text_encoding(path: Path, trained: str | None = None) -> str:
    """The encoding that chardet sees. It reads only the start of what it is given, so plain ASCII lines are left out.

    A file to score that is not in Unicode has the code page of the file that was learned from, if that had one.
    """
    with path.open("rb") as stream:
        blocks = (
            block for block in iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"") if _telling(block)
        )
        lines = (line for block in blocks for line in block.splitlines(keepends=True) if _telling(line))
        sample = b"".join(islice(lines, 2_000))
    known = UNICODE + ([trained] if trained in CODE_PAGES else CODE_PAGES)
    found = chardet.detect(sample, include_encodings=known, prefer_superset=True, no_match_encoding=None)
    if found["encoding"] is None and found["mime_type"] not in ("application/octet-stream", "text/plain", None):
        raise _unsupported(path.name, f"{found['mime_type']}, whatever its name says")
    return codecs.lookup(found["encoding"] or "utf-8").name


def _telling(text: bytes) -> bool:
    return not text.isascii() or b"\0" in text


class Dialect(NamedTuple):
    """How a text file sets its cells apart, and the most cells that one of its first lines can hold."""

    delimiter: str
    quote: str | None
    escape: str | None
    width: int


def text_dialect(path: Path, encoding: str) -> Dialect:
    """The dialect that CleverCSV sees in the first lines, and in those from the first quote on."""
    with path.open(encoding=encoding) as stream:
        lines = [stream.readline(MAX_LINE_CHARACTERS) for _ in range(TOP_ROWS)]
        if max(map(len, lines)) == MAX_LINE_CHARACTERS:
            raise UserError(f"{path.name} has a line of over {MAX_LINE_CHARACTERS:,} characters, so it is not a table.")
        if not "".join(lines).strip("\ufeff \t\n"):
            raise UserError(f"{path.name} is empty.")
        check_width(path.name, max(line.count(mark) for line in lines for mark in DELIMITERS))
        count = max(3, _SNIFFED_CHARACTERS // max(map(len, lines)))
        sample = [line for line in lines if line.strip()][:count]
        if '"' not in "".join(sample):
            blocks = chain(["".join(lines)], iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), ""))
            later = next((block for block in blocks if '"' in block), "").splitlines(keepends=True)
            sample += islice(dropwhile(lambda line: '"' not in line, later), min(count, TOP_ROWS))
    found = clevercsv.Sniffer().sniff("".join(sample).replace("\0", ""), list(DELIMITERS))
    delimiter, quote, escape = (found.delimiter or ",", found.quotechar, found.escapechar) if found else (",", "", "")
    quote = quote or ("" if _has_ditto_marks(sample, delimiter) else '"')
    return Dialect(delimiter, quote or None, escape or None, max(line.count(delimiter) for line in lines) + 1)


def _has_ditto_marks(lines: list[str], delimiter: str) -> bool:
    """Whether a whole row opens a quote that the next whole row does not close.

    CleverCSV also sees no quotes in a cell of several lines, or beside an inch mark, so its word is not enough.
    """
    rows = [[cell.strip() for cell in line.split(delimiter)] for line in lines]
    width = statistics.mode(map(len, rows))
    return any(
        len(row) == len(after) == width > 1
        and any(cell.startswith('"') for cell in row)
        and "".join(row).count('"') % 2
        and all(cell == '"' or '"' not in cell for cell in after)
        for row, after in zip(rows, [*rows[1:], [""] * width], strict=True)
    )


def text_batches(path: Path, encoding: str, dialect: Dialect) -> Iterator[pd.DataFrame]:
    """Every line's cells as text, with one spare column to show a line that is too long."""
    with pd.read_csv(
        path,
        sep=dialect.delimiter,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        encoding=encoding,
        header=None,
        names=range(dialect.width + 1),
        dtype=pd.ArrowDtype(pa.large_string()),  # Filled without making a Python object of each cell.
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=max(TOP_ROWS, BATCH_CELLS // dialect.width),
    ) as batches:
        for batch in batches:
            yield batch.astype("str")
