"""DuckDB and Spark behind one small interface, so that a query is written once. No user's text enters a query."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from helpers.findings import UserError
from helpers.tables.parquet import Parquet

MEMORY_LIMIT = "2GB"


class _Engine:
    """Has a scratch folder, which goes when the engine is closed or forgotten."""

    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp())
        self._remove_scratch = weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)


class DuckDB(_Engine):
    """Runs in this process, and spills to a temporary folder past its memory limit."""

    day_number = "CAST({} AS DATE) - DATE '1970-01-01'"
    row_hash = "hash"

    def __init__(self) -> None:
        super().__init__()
        settings: dict[str, Any] = {
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(self.scratch),
            "preserve_insertion_order": False,
        }
        self._database = duckdb.connect(config=settings)
        with suppress(duckdb.InvalidInputException):  # In a kernel without widgets it is off, and refuses to be set.
            self._database.execute("SET enable_progress_bar = false")

    def attach(self, name: str, source: Parquet | str) -> dict[str, str]:
        """Make a Parquet file or folder a view, and give its columns' types."""
        assert isinstance(source, Parquet)
        files = [glob.escape(str(file)) for file in source.files_for(lambda _: True, self.scratch)]
        relation = self._database.read_parquet(files, hive_partitioning=False)
        relation.create_view(name)
        return {column: str(kind).lower() for column, kind in zip(relation.columns, relation.types, strict=True)}

    def register(self, name: str, table: pd.DataFrame) -> None:
        self._database.register(name, table)

    def define(self, name: str, query: str, keep: bool = False) -> None:
        """Name a query. With `keep`, its result is computed once and held."""
        self._database.execute(f"CREATE OR REPLACE TEMP {'TABLE' if keep else 'VIEW'} {name} AS {query}")

    def fetch(self, query: str) -> pd.DataFrame:
        return self._database.sql(query).to_arrow_table().to_pandas()

    def close(self) -> None:
        self._database.close()
        self._remove_scratch()


def spark_session() -> Any:
    """The session that the user's own Spark settings ask for. Without any, it is local and bound to loopback."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise UserError(
            "Spark needs the `spark` extra: install this package with [spark], and Java 17 or later."
        ) from None
    if not {"SPARK_HOME", "SPARK_CONF_DIR", "SPARK_REMOTE", "PYSPARK_SUBMIT_ARGS", "MASTER"} & set(os.environ):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        local = {
            "ui.enabled": "false",
            "ui.showConsoleProgress": "false",
            "driver.host": "127.0.0.1",
            "driver.memory": "3g",
            "sql.shuffle.partitions": "8",
            "log.level": "ERROR",
        }
        return SparkSession.builder.config(map={f"spark.{key}": value for key, value in local.items()}).getOrCreate()
    return SparkSession.builder.getOrCreate()


def _spark_reads(kind: pa.DataType) -> bool:
    """Nanoseconds are refused or, in the oldest form of Parquet, moved to the session's time zone."""
    return not (pa.types.is_timestamp(kind) and kind.unit == "ns")


def spark_table(session: Any, source: Parquet | str, scratch: Path) -> Any:
    """Parquet on this machine or at an address that Spark knows, or a table of the catalogue."""
    from pyspark.errors import PySparkException

    try:
        if isinstance(source, Parquet):
            files = (file.as_posix() for file in source.files_for(_spark_reads, scratch))
            escaped = ["file://" + re.sub(r"[*?\[\]{}]", r"\\\g<0>", file) for file in files]
            return session.read.option("recursiveFileLookup", "true").parquet(*escaped)  # No folder is a column.
        return session.read.option("mergeSchema", "true").parquet(source) if "://" in source else session.table(source)
    except PySparkException as error:
        name = source if isinstance(source, str) else source.path.name
        raise UserError(f"Spark cannot read {name!r} as Parquet or as a table: {str(error).splitlines()[0]}") from None


class Spark(_Engine):
    day_number = "datediff(CAST({} AS DATE), DATE '1970-01-01')"
    row_hash = "xxhash64"

    def __init__(self) -> None:
        super().__init__()
        self._session = spark_session()

    def attach(self, name: str, source: Parquet | str) -> dict[str, str]:
        table = spark_table(self._session, source, self.scratch)
        table.createOrReplaceTempView(name)
        return dict(table.dtypes)

    def register(self, name: str, table: pd.DataFrame) -> None:
        self._session.createDataFrame(
            [(text,) for text in table["value"].tolist()], "value string"
        ).createOrReplaceTempView(name)

    def define(self, name: str, query: str, keep: bool = False) -> None:
        result = self._session.sql(query)
        (result.cache() if keep else result).createOrReplaceTempView(name)

    def fetch(self, query: str) -> pd.DataFrame:
        return self._session.sql(query).toArrow().to_pandas()

    def close(self) -> None:
        self._session.catalog.clearCache()
        self._remove_scratch()


ENGINES: dict[str, type[DuckDB] | type[Spark]] = {"duckdb": DuckDB, "spark": Spark}
