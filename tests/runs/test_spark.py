import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from helpers.data.engines import spark_session
from helpers.data.order_lines import LogLayout
from helpers.data.transactions import Log, to_date
from helpers.tables.layout import Table

pytest.importorskip("pyspark")
pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java"),
    pytest.mark.filterwarnings("ignore"),
]
SAVED = Path(__file__).parents[1] / "saved_models" / "format-1"


@pytest.fixture(scope="module", autouse=True)
def spark():
    session = spark_session()
    yield session
    session.stop()


def test_local_spark_is_bound_to_loopback(spark):
    assert spark.sparkContext.master.startswith("local") and spark.conf.get("spark.driver.host") == "127.0.0.1"


def test_the_feature_query_gives_duckdb_s_results_on_a_folder_and_on_a_table(spark, order_lines, tmp_path):
    lines = order_lines.assign(**{"order no.": order_lines.index // 2, "item": (order_lines.index % 9).astype(str)})
    lines = pd.concat([lines, lines[:50], lines[50:90].assign(paid=-5.0), lines[:7].assign(who=None)])
    for part in (0, 1):
        lines[part::2].to_parquet(tmp_path / f"{part}.parquet", index=False)
    spark.read.parquet(str(tmp_path)).createOrReplaceTempView("shop_lines")
    layout = LogLayout(
        {"customer": "who", "date": "when", "amount": "paid", "order": "order no.", "product": "item"}, ["3"]
    )
    found = []
    for source, engine in ((Table(tmp_path), "duckdb"), (Table(tmp_path), "spark"), ("shop_lines", "spark")):
        with closing(Log(source, layout, engine=engine)) as log:
            log.sample(300)
            found.append(
                (
                    log.account(),
                    log.summary(log.as_of - 90, 90, True),
                    log.spend(log.as_of - 90, 90).to_frame(),
                    log.daily(),
                )
            )
    for other in found[1:]:
        assert other[0] == found[0][0]
        for ours, theirs in zip(found[0][1:], other[1:], strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True, check_index_type=False)


def test_a_classifier_scores_by_partition_with_counts_across_them(command, tmp_path):
    saved = SAVED / "cancellation_risk"
    rows = pd.read_csv(saved / "rows.csv", dtype={"ref": str})
    (tmp_path / "rows").mkdir()
    for part in range(3):
        rows[part::3].to_parquet(tmp_path / "rows" / f"{part}.parquet", index=False)
    result = command("score", saved, tmp_path / "rows", "--engine", "spark", "--reasons", "--out", tmp_path / "scores")
    assert result.exit_code == 0, result.output
    scores = pd.read_parquet(tmp_path / "scores").set_index("ref")
    expected = pd.read_csv(saved / "scores.csv", dtype={"ref": str})
    assert scores["probability"][expected["ref"]].tolist() == pytest.approx(expected["probability"].tolist())
    assert scores["reason_1"].str.contains("=").all()
    assert command("score", saved, tmp_path / "rows", "--engine", "spark", "--out", tmp_path / "scores").exit_code == 2


def test_a_forecast_is_the_same_on_either_engine(command, tmp_path):
    saved = SAVED / "customer_value"
    for engine in ("duckdb", "spark"):
        assert (
            command(
                "score", saved, saved / "rows.csv", "--engine", engine, "--out", tmp_path / f"{engine}.csv"
            ).exit_code
            == 0
        )
    assert (tmp_path / "spark.csv").read_bytes() == (tmp_path / "duckdb.csv").read_bytes()


def test_spark_reads_an_awkward_folder_as_duckdb_does(awkward_folder):
    folder, by_hand = awkward_folder
    with closing(
        Log(Table(folder), LogLayout({"customer": "who", "date": "when", "amount": "paid"}), engine="spark")
    ) as log:
        assert log.summary(log.as_of, 30)["total spend"].to_dict() == by_hand
        assert str(to_date(log.last_sale)) == "2024-01-03"


def test_spark_scores_a_zoned_timestamp_on_its_own_day(command, tmp_path):
    saved = SAVED / "cancellation_risk"
    rows = pd.read_csv(saved / "rows.csv", dtype={"ref": str}, parse_dates=["day"])
    (folder := tmp_path / "price=9" / "rows [1]").mkdir(parents=True)
    for name, day in (("plain", rows["day"]), ("zoned", rows["day"].dt.tz_localize("Asia/Tokyo"))):
        rows.assign(day=day).to_parquet(folder / f"{name}.pq", index=False)
        result = command("score", saved, folder / f"{name}.pq", "--engine", "spark", "--out", tmp_path / name)
        assert result.exit_code == 0, result.output
        scores = pd.read_parquet(tmp_path / name).set_index("ref")["probability"][rows["ref"]]
        assert scores.tolist() == pytest.approx(pd.read_csv(saved / "scores.csv")["probability"].tolist())
