"""Windows, silence, lookups, `by`, `when` and several outputs, in the Python package."""

import datetime
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw

START = pd.Timestamp("2026-01-01", tz="UTC")
ZONE = "Asia/Tokyo"
KINDS = {
    "dict": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


def trades():
    return pd.DataFrame(
        {
            "price": [4.0, 1.0, 6.0, 5.0, 2.0],
            "symbol": ["a", "b", "a", "a", "b"],
            "ts": [0, 10, 30, 70, 80],
            "venue": ["x", "y", "z", None, "y"],
        }
    )


def bars(**settings):
    aggregate = {"high": sw.Max().on("price"), "n": sw.Count(), "venue": "last(venue)"}
    stages = {"bar": sw.Window(every=datetime.timedelta(minutes=1), aggregate=aggregate)}
    return sw.Pipeline(key="symbol", time="ts", stages=stages, **settings)


def cells(frame, name):
    column = frame[name]
    values = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    return [None if it is np.ma.masked or pd.isna(it) else it for it in values]


def rows(frame, *names):
    return list(zip(*(cells(frame, name) for name in names), strict=True))


def names_of(frame):
    return list(getattr(frame, "column_names", getattr(frame, "columns", frame)))


@pytest.mark.parametrize("kind", KINDS)
def test_windows_come_in_the_callers_kind_with_only_the_key_and_time(kind):
    frame = KINDS[kind](trades())
    pipe = bars(time_unit="s")
    parts = [pipe.process(KINDS[kind](trades()[:2])), pipe.process(KINDS[kind](trades()[2:]))]
    parts.append(pipe.drain())
    outputs = [f"bar_{name}" for name in ("start", "end", "late", "high", "n", "venue")]
    for part in parts:
        assert type(part) is type(frame)
        assert names_of(part) == ["symbol", "ts", *outputs]
    shown = ("symbol", "ts", "bar_high", "bar_n", "bar_venue")
    assert sorted(row for part in parts for row in rows(part, *shown)) == [
        ("a", 0, 6, 2, "z"),
        ("a", 60, 5, 1, None),
        ("b", 0, 1, 1, "y"),
        ("b", 60, 2, 1, "y"),
    ]


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_windows_keep_categories_and_the_zone(kind):
    frame = trades().astype({"symbol": "category"})
    frame["ts"] = (START + pd.to_timedelta(frame.ts, "s")).dt.tz_convert(ZONE).dt.as_unit("ms")
    given = KINDS[kind](frame)
    pipe = bars()
    for found in (pipe.process(given), pipe.drain()):
        found = found if kind == "pandas" else found.to_pandas()
        assert isinstance(found.symbol.dtype, pd.CategoricalDtype)
        assert found.ts.dtype == frame.ts.dtype
        assert str(found.bar_start.dt.tz) == str(found.bar_end.dt.tz) == ZONE
        assert list(found.bar_start) == list(found.ts)
        assert list(found.bar_end - found.bar_start) == [pd.Timedelta(minutes=1)] * 2


def test_the_levels_of_an_index_become_columns():
    frame = trades().astype({"ts": "int32"}).set_index(["symbol", "ts"])
    found = bars(time_unit="s").process(frame, final=True)
    assert found.index.equals(pd.RangeIndex(4))
    assert found.ts.dtype == "int32"
    assert sorted(rows(found, "symbol", "ts")) == [("a", 0), ("a", 60), ("b", 0), ("b", 60)]


def test_many_windows_with_repeated_keys_equal_pandas():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"ts": np.arange(50_000), "price": random.random(50_000), "venue": "x"})
    frame["symbol"] = [f"s{it}" for it in random.integers(0, 20_000, len(frame))]
    found = bars(time_unit="s").process(pl.from_pandas(frame), final=True)
    expected = frame.groupby(["symbol", frame.ts // 60 * 60]).price.max().reset_index()
    assert sorted(rows(found, "symbol", "ts", "bar_high")) == rows(expected, *expected)


@pytest.mark.parametrize(
    "time",
    [
        datetime.datetime(2026, 1, 2),
        datetime.date(2026, 1, 2),
        np.datetime64("2026-01-02"),
        pd.Timestamp("2026-01-02T09:00", tz=ZONE),
        "2026-01-02T00:00:00Z",
        (int(START.timestamp()) + 86_400) * 1000,
    ],
)
def test_advance_takes_any_form_of_time(time):
    stages = {"day": sw.Window(every="1d", aggregate={"n": sw.Count()})}
    pipe = sw.Pipeline(time="ts", stages=stages)
    first = int(START.timestamp()) * 1000
    pipe.process({"ts": np.array([first, first + 5])})
    assert rows(pipe.advance("2026-01-01T23:59:59Z"), "day_n") == []
    assert rows(pipe.advance(time), "ts", "day_n") == [(first, 2)]


def test_advance_reads_a_text_as_the_job_does():
    stages = {"day": sw.Window(every="1d", aggregate={"n": sw.Count()})}
    pipe = sw.Pipeline(time="ts", time_format="%d.%m.%Y %H:%M", timezone=ZONE, stages=stages)
    pipe.process({"ts": ["01.02.2026 12:00"]})
    assert rows(pipe.advance(datetime.datetime(2026, 2, 1, 14, 59)), "day_n") == []
    assert rows(pipe.advance("02.02.2026 00:00"), "day_n") == [(1,)]
    for wrong in ("soon", None):
        with pytest.raises(sw.Error, match="time"):
            pipe.advance(wrong)


@pytest.mark.parametrize("table_kind", [*KINDS, "index", "file"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_lookup_takes_any_table_and_gives_its_types(kind, table_kind):
    table = pd.DataFrame({"id": [1, 2], "max": [0.5, np.nan], "room": [None, "lab"], "n": [7, 8]})
    table.to_csv("limits.csv", index=False)
    others = {"index": lambda it: it.set_index("id"), "file": lambda _: Path("limits.csv")}
    pipe = sw.Pipeline(key="id", stages={"l": sw.Lookup((KINDS | others)[table_kind](table))})
    found = pipe.process(KINDS[kind](pd.DataFrame({"id": [2, 3, 1]})))
    assert rows(found, "l_max", "l_room", "l_n") == [
        (None, "lab", 8),
        (None, None, None),
        (0.5, None, 7),
    ]


def test_a_date_is_the_same_key_in_a_lookup_and_in_by():
    days = [datetime.date(2026, 1, 1), datetime.date(2026, 1, 2)]
    holidays = sw.Lookup(pl.DataFrame({"day": days[:1], "name": ["new year"]})).by("day")
    found = sw.Pipeline(stages={"h": holidays}).process(pl.DataFrame({"day": days}))
    assert found["h_name"].to_list() == ["new year", None]


def test_by_when_and_on_go_in_any_order():
    @sw.stateful_map(state=list, output={"n": int}, allow_pickle=True)
    def seen(state, row):
        state.append(1)
        return {"n": len(state)}

    stages = {
        "a": sw.Sum().on("price").by("symbol").when("price > 1"),
        "b": sw.Sum().when("price > 1").by(["symbol"]).on("price"),
        "c": sw.Count().when("price > 1").when("price < 3 or price > 5").by(),
        "d": seen.by("symbol"),
    }
    found = sw.Pipeline(key="ts", stages=stages).process(trades())
    assert cells(found, "a") == cells(found, "b") == [4, None, 10, 15, 2]
    assert cells(found, "c") == [None, None, 1, None, 2]
    assert cells(found, found.columns[-1]) == [1, 1, 2, 3, 2]


def every_kind_of_stage():
    aggregate = {"high": sw.Max().on("price").when("price < 6"), "n": sw.Count(), "s": "sum(l_fee)"}
    return {
        "l": sw.Lookup({"symbol": ["a", "b"], "fee": [0.5, None]}),
        "quiet": sw.Silence(after="10m"),
        "all": sw.Count().by(),
        "big": sw.Expr("price * 2").when("price > 1"),
        "bar": sw.Window(every="1m", size="2m", aggregate=aggregate).by("symbol"),
        "trend": (sw.Ema(span=3) | sw.Delta()).on("bar_high"),
    }


@pytest.mark.parametrize("copy", ["repr", "pickle", "job"])
def test_stages_survive_their_repr_a_pickle_and_a_job_file(copy):
    def make(stages):
        return sw.Pipeline(key="symbol", time="ts", time_unit="s", stages=stages)

    stages = every_kind_of_stage()
    if copy == "job":
        again = sw.Pipeline.from_job(make(stages).to_job())
    else:
        again = make(
            eval(repr(stages), vars(sw)) if copy == "repr" else pickle.loads(pickle.dumps(stages))
        )
    assert again.to_job() == make(stages).to_job()
    expected = make(stages).process(trades(), final=True)
    pd.testing.assert_frame_equal(again.process(trades(), final=True), expected)


def test_a_pickled_stage_without_by_and_when_loads():
    stage = sw.Mean().on("price")
    del vars(stage)["key"], vars(stage)["condition"]
    loaded = pickle.loads(pickle.dumps(stage))
    assert cells(sw.Pipeline(stages={"m": loaded}).process({"price": [1, 3]}), "m") == [1, 2]


def test_a_run_writes_to_the_pipelines_outputs():
    trades().to_csv("in.csv", index=False)
    outputs = [
        {"to": Path("all.csv")},
        {"to": "big.txt", "format": "jsonl", "where": "total > 9", "columns": ["ts", "total"]},
    ]
    pipe = sw.Pipeline(key="symbol", stages={"total": sw.Sum().on("price")}, outputs=outputs)
    sw.Pipeline.from_job(pipe.to_job()).run("in.csv")
    assert list(pd.read_csv("all.csv").total) == [4, 1, 10, 15, 3]
    big = pd.read_json("big.txt", lines=True)
    assert rows(big, *big) == [(30, 10), (70, 15)]


def test_closing_warns_of_open_windows_but_not_after_a_drain():
    with pytest.warns(UserWarning, match="with open windows,"), bars(time_unit="s") as pipe:
        pipe.process(trades())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with sw.Pipeline(time="ts", time_unit="s", stages={"q": sw.Silence("1m")}) as pipe:
            pipe.process(trades())
            pipe.drain()


def test_a_step_closes_a_window_by_the_watermark_and_gives_records():
    step = pickle.loads(pickle.dumps(sw.Step(bars(time_unit="s"))))
    done = step(None, [{"symbol": "a", "ts": 5, "price": 2, "venue": "x"}])
    assert (done.rows, done.timers) == ([], [np.datetime64(60, "s")])
    assert step(done.state, [], watermark=done.timers[0]).rows == [
        {
            "symbol": "a",
            "ts": 0,
            "bar_start": datetime.datetime(1970, 1, 1),
            "bar_end": datetime.datetime(1970, 1, 1, 0, 1),
            "bar_late": False,
            "bar_high": 2,
            "bar_n": 1,
            "bar_venue": "x",
        }
    ]


def job(stage, **settings):
    return sw.Pipeline(key="k", stages={"s": stage}, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Window(every="soon", aggregate={"n": sw.Count()}), "soon"),
        (lambda: sw.Window(every="1m", aggregate=["count()"]), "must be a dict"),
        (lambda: sw.Window(every="1m", aggregate={"m": sw.Max()}), '"m" must name its columns'),
        (lambda: sw.Silence("1m").by("k").on("x"), "takes no input"),
        (lambda: sw.Count().when(True), "takes an expression"),
        (lambda: sw.Lookup({"k": [1], "x": [[1, 2]]}), 'column "x" of the lookup'),
        (lambda: job(sw.Mean().by("site")), "must name its columns"),
        (lambda: job(sw.Count(), outputs=["a.csv"]), "list of dicts"),
        (lambda: job(sw.Count(), outputs=[{"path": "a.csv"}]), "not 'path'"),
        (lambda: job(sw.Count()).run("in.csv"), "give run an output"),
        (lambda: bars().model("bar", "a"), "is a window"),
        (lambda: sw.Step(job(sw.Count().by("site"))), "A host"),
    ],
)
def test_misuse_is_refused_with_the_reason(call, message):
    with pytest.raises(sw.UsageError, match=message):
        call()
