"""A file's bytes as batches of cells: archives, encodings, delimiters and size limits."""

import gzip
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

import chardet
import clevercsv
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from helpers.findings import UserError, listing, suggest

MAX_COLUMNS = 10_000
MAX_UNPACKED_BYTES = 20 * 2**30
MAX_UNPACK_RATIO = 500
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_LINE_CHARACTERS = 2**20
BATCH_CELLS = 3_000_000
TOP_ROWS = 60

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
TEXT = {".csv", ".tsv", ".txt"}
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"),
]
DELIMITERS = ",;\t|"
_SNIFFED_CHARACTERS = 20_000
_FOREIGN_WORD = re.compile(rb"[A-Za-z ]{0,20}[\x00\x80-\xff][^,;\t\r\n]*")
_BLOCK = 2**22
_READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, CalamineError, pa.ArrowException, duckdb.Error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the libraries' complaints about a file into one message that names it."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(f"{path.name} holds text that cannot be decoded ({error}). Set `encoding`.") from error
    except (*_READ_ERRORS, pd.errors.ParserError) as error:
        raise UserError(f"{path.name} cannot be read as a table: {str(error).strip().splitlines()[0]}") from error


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in PARQUET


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
        target = Path(folder, "table" + PurePosixPath(member).suffix)
        packed = zipfile.Path(path, member).open("rb") if suffix == ".zip" else gzip.open(path)  # noqa: SIM115
        with packed, target.open("wb") as plain:
            while block := packed.read(_BLOCK):
                plain.write(block)
                if plain.tell() > limit:
                    raise UserError(f"{path.name} unpacks to more than {limit // 2**20:,} MB. Unpack it first.")
        yield target


def _only_table(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    tables = [m for m in members if m.suffix.lower() in WORKBOOKS | PARQUET | TEXT and not m.name.startswith(".")]
    tables = [member for member in tables if member.suffix.lower() != ".txt"] or tables
    if len(tables) != 1:
        raise UserError(f"{path.name} must hold one table, but holds {listing(tables)}. Unpack it and name the file.")
    return str(tables[0])


def count_lines(path: Path) -> int:
    """A quick count of rows, for limits and progress. It is exact only for Parquet, and 0 for a workbook."""
    if is_parquet(path):
        return _dataset(path).count_rows()
    if path.suffix.lower() in WORKBOOKS:
        return 0
    with path.open("rb") as stream:
        return max(0, sum(block.count(b"\n") for block in iter(lambda: stream.read(_BLOCK), b"")) - 1)


def _dataset(path: Path) -> pyarrow.dataset.Dataset:
    return pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Keep the ones that matter.")


def parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    """A Parquet file or folder, with its own column names and types."""
    dataset = _dataset(path)
    names = [name for name in dataset.schema.names if not name.startswith("__index_level_")]
    check_width(path.name, len(names))
    rows, pending = BATCH_CELLS // max(len(names), 1), []
    for batch in dataset.to_batches(columns=names, batch_size=rows, batch_readahead=0, fragment_readahead=0):
        pending.append(batch)
        if sum(map(len, pending)) >= rows // 2:
            yield arrow_to_pandas(pa.Table.from_batches(pending))
            pending = []
    if pending:
        yield arrow_to_pandas(pa.Table.from_batches(pending))


def write_parquet(batches: Iterable[pd.DataFrame], path: Path) -> None:
    """Write batches to one file, with the first one's types."""
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def arrow_to_pandas(table: pa.Table) -> pd.DataFrame:
    # Nullable integers, so that a long id beside a blank one is not rounded to a float.
    return table.to_pandas(
        date_as_object=False,
        ignore_metadata=True,
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get,
    )


def workbook_sheets(path: Path, sheet: str | None, if_present: bool) -> dict[str, pd.DataFrame]:
    """The cells, as text, of the named sheet or of every visible sheet that holds any."""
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
    return {
        name: pd.DataFrame([[_cell_text(cell) for cell in row] for row in rows], dtype="str")
        for name, rows in sheets.items()
        if rows
    }


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # A fourth decimal shows that the point of 1.234 is not a thousands mark.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def text_encoding(path: Path) -> str:
    """The encoding that chardet sees in the words that are not plain ASCII, wherever in the file they are."""
    words: list[bytes] = []
    with path.open("rb") as stream:
        while len(words) < 2_000 and (block := stream.read(_BLOCK) + stream.readline(_BLOCK)):
            if b"\0" in block[:4]:
                words.append(block[:4096])
            elif not block.isascii():
                lines = (line for line in block.splitlines() if not line.isascii() or b"\0" in line)
                words += islice((word for line in lines for word in _FOREIGN_WORD.findall(line)), 2_000)
    sample = b" ".join(words).rstrip(b"\0") if len(words) > 1 else b"".join(words)
    return chardet.detect(sample, include_encodings=ENCODINGS, prefer_superset=True)["encoding"] or "utf-8"


def text_dialect(path: Path, encoding: str) -> tuple[str, int]:
    """The delimiter that CleverCSV sees in the first lines, and the most fields that one of them can hold."""
    with path.open(encoding=encoding) as stream:
        lines = [stream.readline(MAX_LINE_CHARACTERS) for _ in range(TOP_ROWS)]
    if max(map(len, lines)) == MAX_LINE_CHARACTERS:
        raise UserError(f"{path.name} has a line of over {MAX_LINE_CHARACTERS:,} characters, so it is not a table.")
    if not "".join(lines).strip("\ufeff \t\n"):
        raise UserError(f"{path.name} is empty.")
    check_width(path.name, max(line.count(mark) for line in lines for mark in DELIMITERS))
    sample = [line for line in lines if line.strip()][: max(3, _SNIFFED_CHARACTERS // max(map(len, lines)))]
    dialect = clevercsv.Sniffer().sniff("".join(sample).replace("\0", ""), list(DELIMITERS))
    delimiter = (dialect and dialect.delimiter) or ","
    return delimiter, max(line.count(delimiter) for line in lines) + 1


def text_batches(path: Path, encoding: str, delimiter: str, width: int) -> Iterator[pd.DataFrame]:
    """Every line's cells as text, with one spare column to show a line that is too long."""
    with pd.read_csv(
        path,
        sep=delimiter,
        encoding=encoding,
        header=None,
        names=range(width + 1),
        dtype=pd.ArrowDtype(pa.large_string()),  # Filled without making a Python object of each cell.
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=max(TOP_ROWS, BATCH_CELLS // width),
    ) as batches:
        for batch in batches:
            yield batch.astype("str")
