"""`process` on Arrow streams. The references are pandas and SQL."""

import dataclasses
import datetime
import gc
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest

import stillwell as sw
from support import assert_close, run

ROWS = 600
RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "k": RANDOM.choice(list("abc"), ROWS),
        "ts": pa.array(np.arange(ROWS) * 7000, pa.timestamp("ms", "Europe/Paris")),
        "x": RANDOM.normal(size=ROWS),
    }
)
SUMS = TABLE.to_pandas().groupby("k").x.cumsum()


def stream(table=TABLE, rows=100):
    return table.to_reader(rows)


def sums(**options):
    return sw.Pipeline(key="k", stages={"sum": sw.Sum().on("x"), "n": sw.Count().by()}, **options)


def committed():
    with sums(store="state") as pipe:
        return pipe.process(TABLE.slice(0, 1), commit=False)["n"][0].as_py() - 1


class OnlyTheProtocol:
    def __arrow_c_stream__(self, requested_schema=None):
        return stream().__arrow_c_stream__(requested_schema)


def scanned():
    pa.parquet.write_table(TABLE, "in.parquet", row_group_size=70)
    return pa.dataset.dataset("in.parquet").scanner().to_reader()


@pytest.mark.parametrize(
    "source",
    [
        stream,
        OnlyTheProtocol,
        scanned,
        lambda: duckdb.from_arrow(TABLE),
        lambda: pl.from_arrow(TABLE).lazy().collect_batches(chunk_size=90),
    ],
)
@pytest.mark.parametrize(
    "read",
    [
        lambda out: out.read_all()["sum"],
        lambda out: pl.DataFrame(out)["sum"],
        lambda out: duckdb.sql("select sum from out").fetchnumpy()["sum"],
    ],
)
def test_any_stream_goes_to_any_consumer(source, read):
    assert_close(read(sums().process(source())), SUMS)


def test_duckdb_reads_a_result_from_its_own_connection():
    with duckdb.connect() as connection:
        out = sums().process(connection.sql("select range % 2 as k, 1 as x from range(400000)"))
        connection.sql("create table kept as select * from out")
        assert connection.sql("select count(*), max(sum) from kept").fetchall() == [(4e5, 2e5)]
        assert out.schema.names == ["k", "x", "sum", "n"]


def test_a_result_can_be_the_next_input_of_its_pipeline():
    pipe = sums()
    first = pipe.process(stream())
    with duckdb.connect() as connection:
        connection.register("first", first)
        second = pipe.process(connection.sql("select k, x from first"))
    assert second.read_all()["n"].to_pylist() == list(range(ROWS + 1, 2 * ROWS + 1))


def test_an_endless_stream_is_read_only_as_far_as_its_result():
    def endless():
        while True:
            yield from TABLE.to_batches()

    pipe = sums()
    out = pipe.process(pa.RecordBatchReader.from_batches(TABLE.schema, endless()))
    assert pipe.stats["rows_in"] == 0
    assert [next(out)["n"][0].as_py() for _ in range(2)] == [1, ROWS + 1]
    assert pipe.stats["rows_in"] == 2 * ROWS


@pytest.mark.parametrize("rows", [1, 37, ROWS])
def test_windows_and_held_rows_do_not_depend_on_the_batches(rows):
    frame = TABLE.to_pandas()
    stages = {"w": sw.Window(every="10m", aggregate={"top": sw.Max().on("x")})}
    pipe = sw.Pipeline(key="k", time="ts", stages=stages)
    out = pipe.process(stream(rows=rows), final=True).read_all()
    assert out["ts"].type == TABLE["ts"].type
    assert out["w_end"].type == pa.timestamp("ns", "Europe/Paris")
    tops = frame.groupby(["k", pd.Grouper(key="ts", freq="10min")]).x.max()
    assert_close(out.sort_by([("k", "ascending"), ("ts", "ascending")])["w_top"], tops)

    pipe = sw.Pipeline(key="k", stages={"m": sw.RollingMean(5, center=True).on("x")})
    out = pipe.process(stream(rows=rows), final=True).read_all().sort_by("ts")
    assert out.select(TABLE.schema.names).equals(TABLE)
    assert_close(
        out["m"], frame.groupby("k").x.transform(lambda x: x.rolling(5, center=True).mean())
    )


@dataclasses.dataclass
class Seen:
    rows: int = 0


@sw.stateful_map(state=Seen, output={"tags": list, "label": str})
def tagged(state, row):
    state.rows += 1
    return {"tags": [state.rows, "a"], "label": "late"} if state.rows > 1 else {}


def test_the_schema_does_not_depend_on_the_values():
    day = datetime.date(2026, 1, 2)
    table = pa.table({"s": [None, "7", "x"], "d": [None, day, None], "i": [None, 4, None]})
    stages = {f"last_{name}": sw.FillForward().on(name) for name in "sdi"} | {"m": tagged}
    out = sw.Pipeline(stages=stages).process(stream(table, 1)).read_all()
    assert out.slice(2).select(range(3, 8)).to_pylist() == [
        {
            "last_s": "x",
            "last_d": "2026-01-02T00:00:00Z",
            "last_i": 4,
            "m_tags": '[3, "a"]',
            "m_label": "late",
        }
    ]
    nothing = pa.RecordBatchReader.from_batches(table.schema, [])
    empty = sw.Pipeline(stages=stages).process(nothing, final=True).read_all()
    assert (len(empty), empty.schema) == (0, out.schema)


def test_an_alarm_has_nulls_in_a_column_that_had_none():
    schema = pa.schema([pa.field(name, pa.int64(), nullable=False) for name in "tx"])
    table = pa.table({"t": [0, 100], "x": [1, 2]}, schema)
    pipe = sw.Pipeline(time="t", time_unit="s", stages={"quiet": sw.Silence("10s")})
    out = pipe.process(stream(table, 1)).read_all()
    assert out.select(["t", "x"]).to_pydict() == {"t": [0, 10, 100], "x": [1, None, 2]}
    assert out.schema.field("x") == pa.field("x", pa.int64())


def test_a_value_that_does_not_fit_is_an_error_and_cannot_be_committed():
    pipe = sw.Pipeline(stages={"last": sw.Last().on("id")})
    with pytest.raises(sw.InputError, match="cannot hold exactly"):
        pipe.process(stream(pa.table({"id": [2**60 + 1]}))).read_all()
    with pytest.raises(sw.UsageError, match="cannot be committed"):
        pipe.commit()


def test_rows_held_from_a_frame_keep_their_cells():
    stages = {"m": sw.RollingMean(3, center=True, min_periods=1).on("x")}
    pipe = sw.Pipeline(stages=stages)
    pipe.process({"x": [1]})
    out = pipe.process(stream(pa.table({"x": [3.0], "s": ["a"]})), final=True).read_all()
    assert out.to_pydict() == {"x": [1, 3], "s": [None, "a"], "m": [2, 2]}
    pipe = sw.Pipeline(stages=stages)
    pipe.process({"x": [1], "note": ["a"]})
    with pytest.raises(sw.UsageError, match='"note", which the stream lacks'):
        pipe.process(stream(pa.table({"x": [3.0]}))).read_all()


def test_the_commit_comes_at_the_end():
    with sums(store="state") as pipe:
        pipe.process(TABLE.slice(0, 5), commit=False)
        for _ in pipe.process(stream()):
            assert sw.open_state("state").info()["rows"] == 5
        assert sw.open_state("state").info()["rows"] == 5 + ROWS


def test_a_consumer_that_stops_commits_nothing():
    pipe = sums(store="state")
    out = pipe.process(stream())
    next(out)
    with pytest.raises(sw.UsageError, match="only the first 100 rows"):
        pipe.process(TABLE)
    with pytest.warns(UserWarning, match="not committed"):
        pipe.close()
    with pytest.raises(sw.UsageError, match="closed"):
        next(out)
    assert committed() == 0


@pytest.mark.parametrize("batches", [0, 2])
def test_a_consumer_that_fails_commits_nothing(batches):
    def consume():
        with sums(store="state") as pipe:
            out = pipe.process(stream())
            [next(out) for _ in range(batches)]
            raise KeyError

    with pytest.raises(KeyError):
        consume()
    assert committed() == 0


def test_commit_keeps_the_rows_so_far():
    with sums(store="state") as pipe:
        out = pipe.process(stream())
        next(out)
        pipe.commit()
        assert sw.open_state("state").info()["rows"] == 100
        assert len(pipe.process(stream(TABLE.slice(0, 1))).read_all()) == 1
        assert next(out)["n"][0].as_py() == 102
        pipe.commit()
    assert committed() == 201


def test_an_unread_stream_is_processed_before_the_next_call():
    with sums(store="state") as pipe:
        pipe.process(stream(TABLE.slice(0, 200)))
        assert pipe.stats["rows_in"] == 200
        second = pipe.process(stream(TABLE.slice(200, 200)))
        third = pipe.process(stream(TABLE.slice(400)))
    assert committed() == ROWS
    assert_close(third.read_all()["sum"], SUMS[400:])
    assert_close(second.read_all()["sum"], SUMS[200:400])


def test_a_stream_that_nothing_will_process_warns():
    def forget():
        sums().process(stream())
        gc.collect()

    with pytest.warns(UserWarning, match="took no row"):
        forget()


def test_errors_keep_their_types_and_repeat():
    bad = pa.table({"k": ["a"] * 250 + [None], "x": [1] * 251})
    out = sums().process(stream(bad))
    for _ in range(2):
        with pytest.raises(sw.InputError, match=r"row 250 of the stream: .* missing key\.$"):
            out.read_all()

    def failing():
        yield from TABLE.to_batches()
        raise ConnectionError

    pipe = sums(store="state")
    out = pipe.process(pa.RecordBatchReader.from_batches(TABLE.schema, failing()))
    for call in (pipe.close, out.read_all):
        with pytest.raises(ConnectionError):
            call()
    assert committed() == 0


def test_a_wrong_stream_is_refused_at_the_call():
    with pytest.raises(sw.UsageError, match='"x"'):
        sums().process(stream(TABLE.select(["k"])))
    with pytest.raises(sw.UsageError, match="named columns"):
        sums().process(TABLE["x"])
    with pytest.raises(sw.UsageError, match=r"polars\.apply"):
        sums().process(pl.LazyFrame())


def test_bad_rows_go_to_the_rejects():
    bad = pa.table({"k": ["a"] * 250 + [None], "x": [1] * 251})
    with sums(rejects="bad.csv", store="state") as pipe:
        assert len(pipe.process(stream(bad)).read_all()) == 250
    assert pl.read_csv("bad.csv")["line"].to_list() == [251]


def test_offsets_and_ids_cover_the_whole_stream():
    with sums(store="state") as pipe:
        pipe.process(stream(), offsets={"feed": ROWS}, ids=range(ROWS))
    with sums(store="state") as pipe:
        assert pipe.offsets == {"feed": ROWS}
        assert_close(pipe.pending["sum"], SUMS)
        assert_close(pipe.process(stream(), ids=range(ROWS)).read_all()["sum"], SUMS)


PEAK = """
import re, sys
import duckdb, numpy as np, pyarrow as pa, stillwell as sw

def peak(batches):
    size = 50_000
    def generate():
        for i in range(batches):
            yield pa.record_batch({"k": np.arange(size) % 100, "x": np.full(size, float(i))})
    source = pa.RecordBatchReader.from_batches(next(generate()).schema, generate())
    if sys.argv[1] == "duckdb":
        source = duckdb.sql(f"select range % 100 k, 1e0 * range x from range({batches * size})")
    with sw.Pipeline(key="k", stages={"m": sw.Ema(alpha=0.1).on("x")}, store="state") as pipe:
        out = pipe.process(source)
        if sys.argv[1] == "unread":
            pipe.commit()
        assert sum(map(len, out)) == batches * size
    return re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]

print(peak(20), peak(220))
"""


@pytest.mark.parametrize("kind", ["reader", "duckdb", "unread"])
def test_peak_memory_does_not_grow_with_the_stream(kind):
    short, long = map(int, run(sys.executable, "-c", PEAK, kind).split())
    assert long - short < 40_000  # In KiB. The further rows and their outputs have 234,000.
