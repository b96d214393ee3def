"""Real local Spark jobs."""

import json
import os
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from pyspark.sql import SparkSession

import stillwell as sw
from hosting import assert_same, pipeline, silence, weather
from stillwell import spark as sw_spark
from support import run_examples

SCHEMA = "origin string, time_hour timestamp, temp double, humid double, wind_dir long"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": False,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("warehouse"),
        # Its clocks go back once in the data, and the batches of Arrow split each key.
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 1000,
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


def timed_weather():
    frame = weather()
    return frame.assign(time_hour=pd.to_datetime(frame.time_hour, utc=True))


def write(frame, path):
    Path(path).parent.mkdir(exist_ok=True)
    frame.sample(frac=1, random_state=1).to_parquet(path, index=False, coerce_timestamps="us")


def run_stream(frame):
    writer = frame.writeStream.format("parquet").trigger(availableNow=True)
    query = writer.option("checkpointLocation", os.path.abspath("checkpoint")).start(
        os.path.abspath("out")
    )
    query.awaitTermination()


def collected(frame):
    return frame.toArrow().to_pandas()


def test_a_batch_equals_the_embedded_run(spark):
    frame = timed_weather()
    write(frame, "in/all.parquet")
    found = sw_spark.apply(pipeline(), spark.read.parquet(os.path.abspath("in")).repartition(2))
    assert_same(collected(found), pipeline().process(frame, final=True))


def test_a_stream_restored_from_its_checkpoint_equals_the_embedded_run(spark):
    frame = timed_weather()
    for run in range(2):
        for part in (2 * run, 2 * run + 1):
            write(frame[part * 7000 : (part + 1) * 7000], f"in/{part}.parquet")
            os.utime(f"in/{part}.parquet", (time.time() - 100 + part,) * 2)
        reader = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1)
        run_stream(sw_spark.apply(pipeline(), reader.parquet(os.path.abspath("in"))))
        if run == 0:  # As if it had died before it could note its last micro-batch as done.
            for name in ("1", ".1.crc"):
                Path("checkpoint/commits", name).unlink(missing_ok=True)
    embedded = pipeline()
    assert_same(collected(spark.read.parquet(os.path.abspath("out"))), embedded.process(frame))

    stored = spark.read.format("statestore").load(os.path.abspath("checkpoint")).collect()
    states = [sw.decode_state(row.value.groupState.state) for row in stored]
    assert sorted(it["key"] for it in states) == [["EWR"], ["JFK"], ["LGA"]]
    for state in states:
        assert state["held"] == 3
        assert state["states"]["smooth"] == embedded.state(*state["key"])["smooth"]


def test_the_watermark_fires_a_quiet_keys_timer(spark):
    start = pd.Timestamp("2026-01-01", tz="UTC")
    for part, seconds in enumerate([{"a": 0, "b": 0}, {"b": 50}, {"b": 100}]):
        times = [start + pd.Timedelta(seconds=it) for it in seconds.values()]
        write(pd.DataFrame({"key": list(seconds), "time": times}), f"in/{part}.parquet")
        os.utime(f"in/{part}.parquet", (time.time() - 100 + part,) * 2)
    reader = spark.readStream.schema("key string, time timestamp").option("maxFilesPerTrigger", 1)
    run_stream(
        sw_spark.apply(silence(), reader.parquet(os.path.abspath("in")), watermark="5 seconds")
    )
    found = collected(spark.read.parquet(os.path.abspath("out")))
    assert found.to_numpy().tolist() == [["a", start + pd.Timedelta(minutes=1), True]]


def test_a_batchs_windows_equal_pandas(spark):
    frame = timed_weather()
    write(frame, "in/all.parquet")
    aggregate = {"high": "max(temp)", "wind": "last(wind_dir)", "name": "last(origin)"}
    stages = {"day": sw.Window(every="1d", aggregate=aggregate)}
    pipe = sw.Pipeline(key="origin", time="time_hour", stages=stages)
    rows = sw_spark.apply(pipe, spark.read.parquet(os.path.abspath("in")))
    assert dict(rows.dtypes) == {
        "origin": "string",
        **dict.fromkeys(["time_hour", "day_start", "day_end"], "timestamp"),
        "day_late": "boolean",
        **dict.fromkeys(["day_high", "day_wind"], "double"),
        "day_name": "string",
    }
    found = collected(rows).sort_values(["origin", "time_hour"])
    expected = frame.groupby(["origin", frame.time_hour.dt.floor("D")]).temp.max().reset_index()
    assert list(found.day_start) == list(found.time_hour) == list(expected.time_hour)
    assert list(found.day_name) == list(expected.origin)
    assert list(found.day_high) == pytest.approx(list(expected.temp), nan_ok=True)


@pytest.mark.parametrize(
    ("stage", "where", "seconds"),
    [
        (sw.Silence(after="1m"), "s_alarm", 60),
        (sw.Window(every="1m", aggregate={"n": sw.Count()}), "s_n = 1 and key = 'a'", 0),
    ],
)
def test_the_watermark_reaches_a_quiet_keys_window_and_silence(spark, stage, where, seconds):
    start = pd.Timestamp("2026-01-01", tz="UTC")
    for part, offsets in enumerate([{"a": 0, "b": 0}, {"b": 50}, {"b": 100}]):
        times = [start + pd.Timedelta(seconds=it) for it in offsets.values()]
        write(pd.DataFrame({"key": list(offsets), "time": times}), f"in/{part}.parquet")
        os.utime(f"in/{part}.parquet", (time.time() - 100 + part,) * 2)
    reader = spark.readStream.schema("key string, time timestamp").option("maxFilesPerTrigger", 1)
    pipe = sw.Pipeline(key="key", time="time", stages={"s": stage})
    run_stream(sw_spark.apply(pipe, reader.parquet(os.path.abspath("in")), watermark="5 seconds"))
    found = collected(spark.read.parquet(os.path.abspath("out")).where(where).select("key", "time"))
    assert found.to_numpy().tolist() == [["a", start + pd.Timedelta(seconds=seconds)]]


def test_a_stream_without_a_watermark_refuses_a_silence_and_warns_of_a_window(spark):
    rows = spark.readStream.format("rate").load()

    def apply(stage):
        sw_spark.apply(sw.Pipeline(key="value", time="timestamp", stages={"s": stage}), rows)

    with pytest.raises(sw.UsageError, match="needs a watermark"):
        apply(sw.Silence(after="1m"))
    with pytest.warns(UserWarning, match="stays open"):
        apply(sw.Window(every="1m", aggregate={"n": sw.Count()}))


def test_the_idle_timeout_releases_held_rows(spark):
    write(pd.DataFrame({"i": [1, 2], "x": [1.0, 3.0]}), "in/0.parquet")
    stages = {"m": sw.RollingMean(window=5, center=True, min_periods=1).on("x")}
    rows = spark.readStream.schema("i long, x double").parquet(os.path.abspath("in"))
    found = sw_spark.apply(sw.Pipeline(stages=stages, idle_timeout="200ms"), rows, order_by="i")
    query = found.writeStream.format("memory").queryName("idle").start()
    deadline = time.monotonic() + 120
    while not (left := spark.table("idle").collect()) and time.monotonic() < deadline:
        assert not query.awaitTermination(1)
    query.stop()
    assert list(map(tuple, left)) == [(1, 1.0, 2.0), (2, 3.0, 2.0)]


def test_available_now_ends_with_an_idle_timeout(spark):
    write(pd.DataFrame({"i": [1, 2], "x": [1.0, 3.0]}), "in/0.parquet")
    rows = spark.readStream.schema("i long, x double").parquet(os.path.abspath("in"))
    pipe = sw.Pipeline(stages={"m": sw.Mean().on("x")}, idle_timeout="1h")
    writer = sw_spark.apply(pipe, rows, order_by="i").writeStream.format("memory")
    query = writer.queryName("bounded").trigger(availableNow=True).start()
    try:
        assert query.awaitTermination(40)
    finally:
        query.stop()
    assert [row.m for row in spark.table("bounded").collect()] == [1, 2]


@pytest.mark.parametrize(
    "cell",
    [
        "double('NaN')",
        "array(float('NaN'), null, float('-inf'))",
        "timestamp'9999-12-31 00:00:00Z'",
        "date'9999-12-31'",
        "named_struct('at', timestamp'2013-11-03 06:30:00Z')",
    ],
)
def test_a_column_that_pandas_cannot_hold_passes_unchanged(spark, cell):
    frame = spark.sql(f"SELECT id, 1.0d AS x, {cell} AS it FROM range(3)")
    stages = {"m": sw.RollingMean(3, center=True).on("x")}
    out = sw_spark.apply(sw.Pipeline(stages=stages), frame, order_by="id")
    assert out.where(f"it = {cell}").count() == 3


def test_columns_keep_their_values_and_bad_rows_can_be_kept(spark):
    rows = [
        ("a", "10", 2**62 + 1, "3", [1]),
        ("a", "9", None, "1", None),
        ("a", "11", 0, "hot", []),
    ]
    frame = spark.createDataFrame(
        rows, "key string, t string, `big.id` long, x string, l array<int>"
    )
    pipe = sw.Pipeline(key="key", time="t", stages={"m": sw.Mean().on("x")})
    *good, bad = sw_spark.apply(pipe, frame, rejects="bad").collect()
    assert list(map(tuple, good)) == [(*rows[1], 1.0, None), (*rows[0], 2.0, None)]
    assert (bad.key, bad.m, json.loads(bad.bad)["value"]) == ("a", None, "hot")

    with pytest.raises(sw.UsageError, match="keeps no order"):
        sw_spark.apply(sw.Pipeline(stages={"m": sw.Mean().on("x")}), frame)
    with pytest.raises(sw.UsageError, match='no column "y"'):
        sw_spark.apply(sw.Pipeline(time="t", stages={"m": sw.Mean().on("y")}), frame)


def test_the_example_runs(spark):
    run_examples("hosts.md", only="pyspark")
