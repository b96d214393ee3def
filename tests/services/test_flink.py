"""Real local Flink jobs."""

import json
import os
import re
import sys
import time
from pathlib import Path

import pandas as pd
from pyflink.common import Configuration, Duration, Encoder, Row, Types, WatermarkStrategy
from pyflink.datastream import OutputTag, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import (
    FileSink,
    FileSource,
    RollingPolicy,
    StreamFormat,
)
from pyflink.java_gateway import get_gateway

import stillwell as sw
from hosting import assert_same, pipeline, silence, weather
from stillwell import flink
from support import run_examples


def environment(settings=None):
    configuration = Configuration()
    own = {"python.executable": sys.executable, "restart-strategy.type": "none"}
    for name, value in (own | {"parallelism.default": "2"} | (settings or {})).items():
        configuration.set_string(name, value)
    return StreamExecutionEnvironment.get_execution_environment(configuration)


def start(pipe, settings=None):
    """From the lines of the files in `in`, to those in `out`."""
    folder = Path.cwd()
    checkpoints = {
        "execution.checkpointing.interval": "1s",
        "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
    }
    env = environment(checkpoints | (settings or {}))
    source = FileSource.for_record_stream_format(
        StreamFormat.text_line_format(), str(folder / "in")
    )
    source = source.monitor_continuously(Duration.of_millis(200)).build()
    lines = env.from_source(source, WatermarkStrategy.no_watermarks(), "in").set_parallelism(1)
    rows = flink.apply(pipe, lines.map(json.loads).set_parallelism(1))
    sink = FileSink.for_row_format(str(folder / "out"), Encoder.simple_string_encoder())
    sink = sink.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build()
    rows.map(json.dumps, Types.STRING()).sink_to(sink)
    return env.execute_async()


def add_input(name, rows):
    Path("in").mkdir(exist_ok=True)
    Path("next").write_text("".join(json.dumps(row) + "\n" for row in rows))
    os.rename("next", f"in/{name}")


def output():
    return [
        json.loads(it)
        for file in Path("out").glob("*/part-*")
        for it in file.read_text().splitlines()
    ]


def wait_for(job, count):
    deadline = time.monotonic() + 600
    while len(output()) < count:
        result = job.get_job_execution_result()
        assert not result.done(), result.result()
        assert time.monotonic() < deadline
        time.sleep(0.2)


def cancel(job):
    job.cancel().result()
    while not job.get_job_execution_result().done():
        time.sleep(0.1)


def test_a_job_restored_from_its_checkpoint_equals_the_embedded_run():
    frame = weather()
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    add_input("first", rows[:9000])
    job = start(pipeline())
    wait_for(job, 9000 - 9)
    add_input("second", rows[9000:])
    time.sleep(2)  # It is now in the middle of those.
    cancel(job)
    assert len(output()) < len(rows) - 9
    newest = max(Path("checkpoints").glob("*/chk-*/_metadata"), key=os.path.getmtime).parent

    stored = b"".join(file.read_bytes() for file in newest.iterdir())
    starts = [found.start() for found in re.finditer(b"SWKS", stored)]
    states = [stored[at - 4 : at + int.from_bytes(stored[at - 4 : at], "big")] for at in starts]
    shown = sorted((it["key"], it["held"]) for it in map(sw.decode_state, states))
    assert shown == [(["EWR"], 3), (["JFK"], 3), (["LGA"], 3)]

    job = start(pipeline(), {"execution.state-recovery.path": newest.absolute().as_uri()})
    wait_for(job, len(rows) - 9)
    # This drains. PyFlink's `stop_with_savepoint` calls a Java method that Flink 2 no longer has.
    kind = get_gateway().jvm.org.apache.flink.core.execution.SavepointFormatType.CANONICAL
    job._j_job_client.stopWithSavepoint(True, os.path.abspath("savepoint"), kind).get()
    wait_for(job, len(rows))
    assert len({file.name.rpartition("-")[0] for file in Path("out").glob("*/part-*")}) >= 3
    assert_same(pd.DataFrame(output()), pipeline().process(frame, final=True))


def test_the_idle_timeout_releases_held_rows():
    add_input("only", [{"x": 1}, {"x": 3}])
    stages = {"m": sw.RollingMean(window=5, center=True, min_periods=1).on("x")}
    job = start(sw.Pipeline(stages=stages, idle_timeout="2s"))
    wait_for(job, 2)
    cancel(job)
    assert output() == [{"x": 1, "m": 2}, {"x": 3, "m": 2}]


def test_the_watermark_fires_a_quiet_keys_timer_and_bad_rows_go_aside():
    class Stamp:
        def extract_timestamp(self, row, previous):
            time.sleep(0.05)  # So that watermarks go out between the rows.
            return row[1] or 0

    env = environment(
        {"python.fn-execution.bundle.size": "1", "pipeline.auto-watermark-interval": "5ms"}
    )
    env.set_parallelism(1)
    kinds = [Types.STRING(), Types.LONG()]
    rows = [
        ("a", 0),
        ("c", None),
        *(("b", 10_000 * i) for i in range(20)),
        ("c", 200_000),
        ("c", 300_000),
    ]
    stream = env.from_collection([Row(*it) for it in rows], Types.ROW_NAMED(["key", "time"], kinds))
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(Stamp())
    tag = OutputTag("bad")
    found = flink.apply(
        silence(time_unit="ms"),
        stream.assign_timestamps_and_watermarks(strategy),
        Types.ROW_NAMED(["key", "time"], kinds),
        rejects=tag,
    )
    both = found.map(lambda row: f"{row.key} {row.time}", Types.STRING()).union(
        found.get_side_output(tag).map(lambda it: f"bad {it['column']}", Types.STRING())
    )
    left = list(both.execute_and_collect())
    left.remove("bad time")
    # Without the watermark, the timer of `a` would wait for the end, and so come after one of `c`.
    assert left[0] == "a 60000"
    assert sorted(left[1:]) == ["b 250000", "c 260000", "c 360000"]


def at_the_end(stage, rows):
    env = environment()
    env.set_parallelism(1)
    pipe = sw.Pipeline(key="key", time="time", time_unit="s", stages={"s": stage})
    return list(flink.apply(pipe, env.from_collection(rows)).execute_and_collect())


def test_the_end_of_the_input_closes_a_window_that_no_time_would():
    rows = [{"key": "a", "time": t, "x": x} for t, x in enumerate([1, 2, 0, 5])]
    left = at_the_end(sw.Window(during="x > 0", aggregate={"total": "sum(x)"}), rows)
    assert [(it["key"], it["time"], it["s_total"]) for it in left] == [("a", 0, 3), ("a", 3, 5)]
    assert "x" not in left[0]


def test_a_job_with_a_silence_ends_and_has_no_alarm_for_the_end():
    left = at_the_end(sw.Silence(after="1m"), [{"key": "a", "time": t} for t in (0, 100)])
    assert [(it["time"], it["s_alarm"]) for it in left] == [(0, False), (60, True), (100, False)]


def test_the_example_runs():
    run_examples("hosts.md", only="pyflink")
