"""DuckDB and Spark behind one small interface, so that a query is written once. No user's text enters a query."""

import glob
import os
import shutil
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from helpers.findings import UserError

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

    def attach(self, name: str, source: Path | str) -> dict[str, str]:
        """Make a Parquet file or folder a view, and give its columns' types."""
        pattern = glob.escape(str(source)) + ("/**/*.parquet" if Path(source).is_dir() else "")
        relation = self._database.read_parquet(pattern, hive_partitioning=Path(source).is_dir())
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


def spark_table(session: Any, source: Path | str) -> Any:
    """A Parquet file or folder, on this machine or at an address that Spark knows, or a table of the catalogue."""
    from pyspark.errors import PySparkException

    try:
        if Path(source).exists():
            return session.read.parquet(f"file://{Path(source).resolve().as_posix()}")
        return session.read.parquet(str(source)) if "://" in str(source) else session.table(str(source))
    except PySparkException as error:
        raise UserError(
            f"Spark cannot read {str(source)!r} as Parquet or as a table: {str(error).splitlines()[0]}"
        ) from None


class Spark(_Engine):
    day_number = "datediff(CAST({} AS DATE), DATE '1970-01-01')"
    row_hash = "xxhash64"

    def __init__(self) -> None:
        super().__init__()
        self._session = spark_session()

    def attach(self, name: str, source: Path | str) -> dict[str, str]:
        table = spark_table(self._session, source)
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
