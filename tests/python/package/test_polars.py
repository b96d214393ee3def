"""`stillwell.polars.apply`, against Polars' own expressions."""

import datetime
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stillwell as sw
from handlers import numbered
from stillwell.polars import apply
from support import run

ROWS = 3000
RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {"k": RANDOM.choice(list("abc"), ROWS), "i": np.arange(ROWS), "x": RANDOM.normal(size=ROWS)}
).with_columns(ts=(pl.col("i") * 7000).cast(pl.Datetime("ms", "Europe/Paris")))
STAGES = {"ema": sw.Ema(alpha=0.1).on("x"), "mid": sw.RollingMean(5, center=True).on("x")}
EXPECTED = FRAME.with_columns(
    ema=pl.col("x").ewm_mean(alpha=0.1).over("k"),
    mid=pl.col("x").rolling_mean(5, center=True).over("k"),
)
QUERIES = {
    "whole": lambda it: it,
    "filter on an input": lambda it: it.filter(pl.col("x") > 0),
    "filter on an output": lambda it: it.filter(pl.col("ema") > 0, pl.col("i") > 99),
    "select": lambda it: it.select("ema"),
    "select an input": lambda it: it.select("i"),
    "count": lambda it: it.select(pl.len()),
    "head": lambda it: it.head(7),
    "slice": lambda it: it.slice(1500, 9),
    "tail": lambda it: it.tail(7),
    "concat": lambda it: pl.concat([it.filter(pl.col("x") > 1), it.head(3)]),
    "join": lambda it: it.join(it.select(pl.col("i") + 1, "ema"), on="i").sort("i"),
    "aggregate": lambda it: it.group_by("k").agg(pl.col("ema").max()).sort("k"),
    "sort again": lambda it: it.sort("x"),
}


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("query", QUERIES)
def test_later_steps_do_not_change_what_the_stages_see(query, engine):
    FRAME.reverse().write_parquet("in.parquet", row_group_size=500)
    FRAME.write_parquet("sorted.parquet", row_group_size=500)
    for source in (pl.scan_parquet("in.parquet").sort("i"), pl.scan_parquet("sorted.parquet")):
        lazy = QUERIES[query](apply(sw.Pipeline(key="k", stages=STAGES), source))
        for _ in range(2):
            assert_frame_equal(lazy.collect(engine=engine), QUERIES[query](EXPECTED))
        assert lazy.collect_schema() == QUERIES[query](EXPECTED).schema


def test_eager_and_empty_frames():
    pipe = sw.Pipeline(key="k", stages=STAGES)
    assert_frame_equal(apply(pipe, FRAME), EXPECTED)
    assert_frame_equal(apply(pipe, FRAME.lazy().filter(False)).collect(), EXPECTED.clear())


def test_two_jobs_in_one_query_stay_apart():
    lazy = FRAME.lazy()
    both = [apply(sw.Pipeline(stages={"y": op.on("x")}), lazy) for op in (sw.Min(), sw.Max())]
    expected = [FRAME.with_columns(y=it) for it in (pl.col("x").cum_min(), pl.col("x").cum_max())]
    assert_frame_equal(pl.concat(both).collect(), pl.concat(expected))


def test_threads_collect_one_query_with_a_stateful_map():
    lazy = apply(sw.Pipeline(key="k", stages={"n": numbered}), FRAME.lazy())
    expected = FRAME.with_columns(n=pl.int_range(1, pl.len() + 1).over("k"))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: lazy.collect(), range(8)):
            assert_frame_equal(found, expected)


def test_the_pipeline_and_the_query_leave_each_other_alone():
    stages = {"ema": STAGES["ema"]}
    with sw.Pipeline(key="k", stages=stages) as pipe:
        pipe.process(FRAME)
        lazy = apply(pipe, FRAME.lazy())
        before = pipe.state("a")
        assert_frame_equal(lazy.collect(), EXPECTED.drop("mid"))
        assert pipe.state("a") == before
        pipe.process(FRAME)
    assert_frame_equal(lazy.collect(), EXPECTED.drop("mid"))
    with (
        sw.Pipeline(stages=stages, store="state") as pipe,
        pytest.raises(sw.UsageError, match="store"),
    ):
        apply(pipe, FRAME)


def test_windows_are_drained():
    stages = {"w": sw.Window(every="1h", aggregate={"top": sw.Max().on("x")})}
    lazy = apply(sw.Pipeline(key="k", time="ts", stages=stages), FRAME.lazy())
    expected = FRAME.group_by_dynamic("ts", every="1h", group_by="k").agg(w_top=pl.col("x").max())
    found = lazy.collect()
    assert found.schema == lazy.collect_schema()
    assert_frame_equal(found.select(expected.columns), expected, check_row_order=False)


def test_the_schema_does_not_depend_on_the_values():
    frame = pl.LazyFrame({"d": [None, datetime.date(2026, 1, 2)], "i": [None, 4]})
    pipe = sw.Pipeline(stages={f"last_{name}": sw.Last().on(name) for name in "di"})
    for rows in range(3):
        found = apply(pipe, frame.head(rows)).collect()
        assert found.dtypes == [pl.Date, pl.Int64, pl.String, pl.Float64]
    assert found.row(1)[2:] == ("2026-01-02T00:00:00Z", 4)


def test_errors():
    pipe = sw.Pipeline(key="k", stages=STAGES)
    with pytest.raises(sw.UsageError, match='"x"'):
        apply(pipe, FRAME.lazy().drop("x"))
    with pytest.raises(sw.InputError, match="missing key"):
        apply(pipe, pl.LazyFrame({"k": ["a", None], "x": [1, 2]})).collect()
    with pytest.raises(sw.UsageError, match="Polars DataFrame"):
        apply(pipe, {"x": [1]})


def test_the_package_imports_no_optional_library():
    code = "import sys, stillwell; print({'polars', 'sklearn', 'pyarrow'} & set(sys.modules))"
    assert run(sys.executable, "-c", code) == "set()\n"
