"""What a frame's columns keep, and how they are found."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw

STAGES = {"m": sw.RollingMean(3, center=True, min_periods=1).on("x")}
COUNTS = [1, 123_456_789_123, None]
TABLE = pa.table(
    {
        "x": [1.0, 2.0, 3.0],
        "time": pa.array(COUNTS, pa.time64("ns")),
        "duration": pa.array(COUNTS, pa.duration("ns")),
        "list": pa.array([[it, 7] for it in COUNTS], pa.list_(pa.timestamp("ns"))),
        "struct": pa.array([{"at": it} for it in COUNTS], pa.struct({"at": pa.timestamp("ns")})),
    }
)


@pytest.mark.parametrize("kind", ["arrow", "polars", "pandas"])
def test_held_rows_keep_their_nanoseconds_over_a_restart(kind):
    table = TABLE.take([2, 0, 1])
    frame = {
        "arrow": table,
        "polars": pl.from_arrow(table),
        "pandas": table.to_pandas(types_mapper=pd.ArrowDtype),
    }[kind]
    with sw.Pipeline(stages=STAGES, store="state") as pipe:
        pipe.process(frame)
    with sw.Pipeline(stages=STAGES, store="state") as pipe:
        last = pipe.drain()
    for name in table.column_names:
        found = pa.table(last)[name].cast(table[name].type)
        assert found.equals(table[name].slice(2)), name


def test_a_named_index_counts_as_a_column():
    times = pd.date_range("2026-01-01", periods=3, freq="D", name="day")
    frame = pd.DataFrame({"x": [1.0, 2, 4]}, times)
    out = sw.Pipeline(time="day", stages={"s": sw.RollingSum("2d").on("x")}).process(frame)
    pd.testing.assert_frame_equal(out, frame.assign(s=frame.x.rolling("2D").sum()))

    frame = frame.set_index(pd.Index(list("aba"), name="site"), append=True)
    out = sw.Pipeline(key="site", stages=STAGES).process(frame, final=True)
    pd.testing.assert_frame_equal(out, frame.assign(m=[2.5, 2, 2.5]), check_freq=False)


def test_a_date_and_a_time_of_day_make_one_time():
    days = [datetime.date(2026, 2, 16), datetime.date(2026, 2, 17)]
    frame = {"day": days, "at": [datetime.time(23, 59, 50), datetime.time(0)], "x": [0, 100]}
    pipe = sw.Pipeline(time=["day", "at"], stages={"rate": sw.Delta(mode="rate").on("x")})
    assert np.asarray(pipe.process(frame)["rate"])[1] == 10


def test_process_works_while_pandas_is_half_imported():
    """An import puts the module in sys.modules before it has any names."""
    program = """if True:
        import sys, types
        import stillwell as sw
        for name in ("pandas", "polars", "pyarrow"):
            sys.modules[name] = types.ModuleType(name)
        pipe = sw.Pipeline(key="k", stages={"m": sw.RollingMean(3, center=True).on("x")})
        print(len(pipe.process({"k": ["a", "b"], "x": [1, None], "y": [b"", 1]}, final=True)["m"]))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr
