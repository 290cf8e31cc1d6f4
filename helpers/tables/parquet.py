"""The one reading of a Parquet file or folder: which files it has, and the schema that they share."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from helpers.findings import UserError

SUFFIXES = {".parquet", ".pq"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


class Parquet:
    """Names that start with `_` or `.` are no parts, and folders called `name=value` inside the path are columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = sorted(map(Path, pyarrow.dataset.dataset(path.resolve(), pa.schema([])).files))
        if not self.files:
            raise UserError(f"{path.name} holds no Parquet file.")
        self.rows, self._stored = 0, []
        kinds: dict[str, list[pa.DataType]] = {}
        for file in self.files:
            try:
                about = pq.read_metadata(file)
            except pa.ArrowInvalid as error:
                raise UserError(f"{file.name} cannot be read as Parquet: {error}") from error
            self.rows += about.num_rows
            self._stored.append(stored := about.schema.to_arrow_schema())
            own = dict.fromkeys(self._partition(file), pa.string()) | {column.name: column.type for column in stored}
            if len(set(stored.names)) < len(stored):
                raise UserError(f"{file.name} has more than one column of the same name. Rename or delete one.")
            for name, kind in own.items():
                kinds.setdefault(name, []).append(_plain(kind))
        self.schema = pa.schema(
            [(name, _merged(own)) for name, own in kinds.items() if not name.startswith("__index_level_")]
        )

    def _partition(self, file: Path) -> dict[str, str | None]:
        folders = file.relative_to(self.path.resolve()).parts[:-1]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        return {name: None if value == _NO_VALUE else value for name, value in pairs}

    def _tables(self, rows: int) -> Iterator[pa.Table]:
        for file in self.files:
            with pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False) as part:
                partition = self._partition(file)
                for batch in part.iter_batches(rows):
                    yield pa.table([_conformed(batch, column, partition) for column in self.schema], self.schema)

    def batches(self, cells: int) -> Iterator[pd.DataFrame]:
        """The rows in order, about this many cells at a time."""
        rows, pending = max(2, cells // max(len(self.schema), 1)), []
        for table in self._tables(rows):
            pending.append(table)
            if sum(map(len, pending)) >= rows // 2:
                yield arrow_to_pandas(pa.concat_tables(pending))
                pending = []
        if pending:
            yield arrow_to_pandas(pa.concat_tables(pending))

    def files_for(self, reads: Callable[[pa.DataType], bool], scratch: Path) -> list[Path]:
        """Files that an engine reads just as `batches` does: these, or else a copy that leaves nothing to interpret."""
        first = self._stored[0]
        plain = all(
            column.name in first.names
            and reads(kind := first.field(column.name).type)
            and not getattr(kind, "tz", None)
            for column in self.schema
        )
        if plain and all(stored.equals(first) for stored in self._stored):
            return self.files
        with pq.ParquetWriter(copy := scratch / "merged.parquet", self.schema) as writer:
            for table in self._tables(500_000):
                writer.write_table(table)
        return [copy]


def _plain(kind: pa.DataType) -> pa.DataType:
    """The type under which a stored one is read: one for all text, and moments by their own zone's clock."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return pa.timestamp("us")
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return pa.float64()
    return pa.large_string() if pa.types.is_string(kind) or pa.types.is_string_view(kind) else kind


def _merged(kinds: list[pa.DataType]) -> pa.DataType:
    """The type that holds every part's values. Where there is none, as for numbers beside words, it is text."""
    try:
        schemas = [pa.schema([("column", kind)]) for kind in dict.fromkeys(kinds)]
        merged = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowTypeError:
        return pa.large_string()
    return pa.large_string() if pa.types.is_null(merged) else merged


def _conformed(batch: pa.RecordBatch, column: pa.Field, partition: dict[str, str | None]) -> pa.Array:
    if column.name not in batch.schema.names:
        return pa.repeat(pa.scalar(partition.get(column.name)).cast(column.type), len(batch))
    values = batch[column.name]
    values = pc.local_timestamp(values) if getattr(values.type, "tz", None) else values
    # Nanoseconds may go, but a long id is never rounded to fit beside another part's floats.
    return values.cast(column.type, safe=not pa.types.is_timestamp(values.type))


def arrow_to_pandas(table: pa.Table) -> pd.DataFrame:
    """With nullable integers, so that a long id beside a blank one is not rounded to a float."""

    def exact(kind: pa.DataType) -> object:
        whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        return pd.ArrowDtype(kind) if pa.types.is_decimal(kind) else whole.get(kind)

    return table.to_pandas(date_as_object=False, ignore_metadata=True, types_mapper=exact)


def write_parquet(batches: Iterable[pd.DataFrame], path: Path) -> None:
    """Write batches to one file, with the first one's types. Categories are written as their values."""
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
    first = next(tables)
    schema = pa.schema(
        column.with_type(_plain(column.type)) if pa.types.is_dictionary(column.type) else column
        for column in first.schema
    )
    with pq.ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))
