"""`studies score --engine spark`: a saved classifier applied to a large table, partition by partition."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from helpers.data.engines import spark_session, spark_table
from helpers.evaluation.intervals import Interval
from helpers.findings import UserError
from helpers.runs.saved import load_model, model_folder
from helpers.runs.scorer import Scorer, check_times, row_ids, times_seen
from helpers.tables.files import reading
from helpers.tables.names import find_column
from helpers.tables.parquet import Parquet, arrow_to_pandas
from helpers.tables.parsing import ValueParser
from helpers.tables.schema import COUNT_PREFIX

_BATCH_ROWS = 100_000


def _unpack(files: dict[str, bytes]) -> Scorer:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load_model(folder, trust_code=True)  # The driver has loaded it, on the user's terms.


def score_on_spark(
    run_folder: Path, scorer: Scorer, source: Path | str, out: Path, parser: ValueParser, reasons: bool
) -> list[str]:
    """Write the scores as a new Parquet folder. Workers need this package installed; the model travels as its files."""
    if out.exists() or out.suffix.lower() == ".csv":
        raise UserError(f"Spark writes a new folder of Parquet files, which {out} cannot be. Choose another `--out`.")
    if scorer.id_column is None:
        raise UserError(
            "Spark keeps no row order, so the model needs an `id_column`. Train with one, or score without --engine."
        )
    with tempfile.TemporaryDirectory() as scratch:
        with reading(Path(source)):
            table = spark_table(spark_session(), source if isinstance(source, str) else Parquet(source), Path(scratch))
        _write_scores(run_folder, scorer, table, out, parser, reasons)
    return [f"Quoted ROC-AUC: {Interval(*scorer.expected):.3f}. For drift findings, score a sample without --engine."]


def _write_scores(run_folder: Path, scorer: Scorer, table: Any, out: Path, parser: ValueParser, reasons: bool) -> None:
    from pyspark.errors import PySparkException
    from pyspark.sql import Window, functions, types

    table.sparkSession.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", _BATCH_ROWS)
    names, features = table.columns, scorer.features
    id_position = names.index(find_column(str(scorer.id_column), names, "id_column", parser.file))
    table = table.toDF(*(f"c{number}" for number in range(len(names))))
    files = {path.name: path.read_bytes() for path in model_folder(run_folder).iterdir() if path.is_file()}
    counts = {f"n{number}": COUNT_PREFIX + step.name for number, step in enumerate(features.counts())}
    # The first rows are read here, so that a missing column or an unclear date is a short message and not a failed job.
    first = arrow_to_pandas(table.limit(20_000).toArrow()).set_axis(names, axis="columns")
    check_times(
        times_seen(features.inputs_.typed(scorer.with_own(first, parser), parser), features.timed()), parser.file
    )

    def cells_of(batch: pa.RecordBatch) -> pd.DataFrame:
        cells = arrow_to_pandas(pa.Table.from_batches([batch]))
        return cells.set_axis([*names, *counts.values()][: cells.shape[1]], axis="columns")

    def add_keys(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = _unpack(files)
        step = model.features
        for batch in batches:
            keys = step.count_keys(step.count_inputs().typed(model.with_own(cells_of(batch), parser), parser))
            for column, name in counts.items():
                batch = batch.append_column(column, pa.array(keys[name].view("int64")))
            yield batch

    def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = _unpack(files)
        step = model.features
        for batch in batches:
            cells = cells_of(batch)
            frame = step.transform(step.inputs_.typed(model.with_own(cells, parser), parser))
            scores = model.score_batch(row_ids(cells, None, parser.file), frame, reasons).iloc[:, 1:]
            columns = [
                pa.array(values.tolist(), pa.string()) if values.dtype.kind == "O" else pa.array(values)
                for _, values in scores.items()
            ]
            yield pa.RecordBatch.from_arrays([batch.column(id_position), *columns], [str(model.id_column), *scores])

    if counts:
        keyed = types.StructType([*table.schema, *(types.StructField(column, types.LongType()) for column in counts)])
        table = table.mapInArrow(add_keys, keyed).withColumns(
            {column: functions.count("*").over(Window.partitionBy(column)) for column in counts}
        )
    columns = [*scorer.columns(), *(f"reason_{number}" for number in (1, 2, 3) if reasons)]
    kinds: list[Any] = [
        table.schema[id_position].dataType,
        types.DoubleType(),
        *[types.StringType()] * (len(columns) - 2),
    ]
    scored = table.mapInArrow(score, types.StructType(list(map(types.StructField, columns, kinds))))
    try:
        # On a cluster the path is resolved by Spark's own file system, so an absolute one is passed as it is.
        scored.write.parquet(str(out.absolute()))
    except PySparkException as error:
        causes = [line for line in str(error).splitlines() if "UserError: " in line]
        raise UserError(
            causes[0].split("UserError: ")[1] if causes else f"Spark stopped: {str(error).strip().splitlines()[0]}"
        ) from None
