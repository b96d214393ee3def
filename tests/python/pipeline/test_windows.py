"""Windows against Polars and direct computations, their aggregates, and what may follow them."""

import csv
import functools
import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stillwell as sw
from support import assert_close, data_file

# Each file's key, time, a column to aggregate and one to test. Then its max_delay, in seconds.
DATA = {
    "weather": ({"k": "origin", "t": "time_hour", "x": "pressure", "y": "visib"}, 3 * 3600),
    "ships": ({"k": "id", "t": "time", "x": "lat", "y": "speed_kt"}, 180),
}
NEW_YORK = "America/New_York"
AGGREGATES = {
    "n": sw.Count(),
    "values": sw.Count().on("x"),
    "open": sw.First().on("x"),
    "low": sw.Min().on("x"),
    "high": sw.Max().on("x"),
    "close": sw.Last().on("x"),
    "mean": sw.Mean().on("x"),
    "total": sw.Sum().on("y"),
}
IN_POLARS = {
    "w_n": pl.len(),
    "w_values": pl.col("x").count(),
    "w_open": pl.col("x").drop_nulls().first(),
    "w_low": pl.col("x").min(),
    "w_high": pl.col("x").max(),
    "w_close": pl.col("x").drop_nulls().last(),
    "w_mean": pl.col("x").mean(),
    "w_total": pl.col("y").sum(),
}
each_order = pytest.mark.parametrize("order", ["by time", "by key", "shuffled"])
each_form = pytest.mark.parametrize("form", ["frame", "file"])


@functools.cache
def by_time(name):
    options = {"null_values": "NA", "try_parse_dates": True, "infer_schema_length": None}
    frame = pl.read_csv(data_file(f"{name}.csv"), **options).select(**DATA[name][0])
    return frame.with_columns(pl.col("t").dt.replace_time_zone("UTC")).sort("t", "k")


def windows_of(frame, form, parameters, **settings):
    stages = {"w": sw.Window(**parameters, aggregate=AGGREGATES)}
    with sw.Pipeline(key="k", time="t", stages=stages, **settings) as pipe:
        if form == "frame":
            return pipe.process(frame, final=True)
        frame.write_csv("in.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
        pipe.run("in.csv", "out.csv")
    return pl.read_csv("out.csv", try_parse_dates=True, infer_schema_length=None)


def public_windows(name, order, form, parameters, **settings):
    frame, delay = by_time(name), DATA[name][1]
    if order == "by key":
        frame = frame.sort("k", "t")
    elif order == "shuffled":
        delays = np.random.default_rng(1).uniform(0, delay, len(frame))
        frame = frame[np.argsort(frame["t"].dt.epoch("s").to_numpy() + delays)]
        settings["max_delay"] = f"{delay}s"
    return windows_of(frame, form, parameters, **settings)


def assert_same_windows(found, expected):
    def comparable(frame):
        bounds = pl.col("w_start", "w_end").dt.epoch("s")
        results = pl.col(list(IN_POLARS)).cast(pl.Float64).fill_nan(None)
        return frame.select("k", bounds, results).sort("k", "w_start")

    assert not found["w_late"].cast(pl.Boolean).any()
    assert found["t"].dt.epoch("s").to_list() == found["w_start"].dt.epoch("s").to_list()
    assert_frame_equal(comparable(found), comparable(expected), rel_tol=1e-9, abs_tol=1e-9)


def dynamic(frame, zone, every, size=None):
    """The offset makes Polars include the windows that start before a key's first row."""
    groups = frame.with_columns(pl.col("t").dt.convert_time_zone(zone)).group_by_dynamic(
        "t",
        every=every,
        period=size,
        offset=size and f"-{size}",
        group_by="k",
        include_boundaries=True,
    )
    return groups.agg(**IN_POLARS).rename(
        {"_lower_boundary": "w_start", "_upper_boundary": "w_end"}
    )


@each_form
@each_order
@pytest.mark.parametrize(
    ("name", "zone", "every", "size"),
    [
        ("weather", None, "6h", None),
        ("weather", None, "4h", "12h"),
        ("weather", NEW_YORK, "1d", None),
        ("weather", NEW_YORK, "1w", None),
        ("weather", NEW_YORK, "1mo", None),
        ("weather", NEW_YORK, "1d", "7d"),
        ("ships", None, "5m", None),
        ("ships", None, "2m", "10m"),
        ("ships", NEW_YORK, "1d", None),
        ("ships", "Asia/Kolkata", "1h", None),
    ],
)
def test_fixed_windows_equal_group_by_dynamic(name, zone, every, size, order, form):
    settings = {"timezone": zone} if zone else {}
    found = public_windows(name, order, form, {"every": every, "size": size}, **settings)
    assert_same_windows(found, dynamic(by_time(name), zone or "UTC", every, size))


@each_form
@pytest.mark.parametrize("zone", ["Europe/Paris", "Asia/Kolkata"])
@pytest.mark.parametrize(("every", "size"), [("1h", None), ("30m", "1h"), ("1d", None)])
def test_windows_cross_the_skipped_and_the_repeated_hour(every, size, zone, form):
    days = [np.datetime64("2026-03-28", "us"), np.datetime64("2026-10-24", "us")]
    times = np.concatenate([day + np.arange(432) * np.timedelta64(10, "m") for day in days])
    frame = pl.DataFrame({"k": "a", "t": times, "x": np.sin(np.arange(len(times))), "y": 1.0})
    frame = frame.with_columns(pl.col("t").dt.replace_time_zone("UTC"))
    found = windows_of(frame, form, {"every": every, "size": size}, timezone=zone)
    assert_same_windows(found, dynamic(frame, zone, every, size))


@each_form
@each_order
@pytest.mark.parametrize(("name", "seconds"), [("weather", 3600), ("ships", 180)])
def test_sessions_equal_a_direct_computation(name, seconds, order, form):
    gap = pl.duration(seconds=seconds)
    session = (pl.col("t").diff() > gap).fill_null(True).cum_sum().over("k")
    groups = by_time(name).with_columns(session=session).group_by("k", "session")
    expected = groups.agg(w_start=pl.col("t").min(), w_end=pl.col("t").max() + gap, **IN_POLARS)
    assert len(expected) > by_time(name)["k"].n_unique()
    assert_same_windows(public_windows(name, order, form, {"gap": f"{seconds}s"}), expected)


@each_form
@each_order
@pytest.mark.parametrize(("name", "level"), [("weather", 9), ("ships", 1)])
def test_a_run_of_true_rows_ends_at_the_next_row(name, level, order, form):
    runs = by_time(name).with_columns(
        run=(pl.col("y") > level).rle_id().over("k"),
        until=pl.col("t").shift(-1).over("k").fill_null(pl.col("t")),
    )
    groups = runs.filter(pl.col("y") > level).group_by("k", "run")
    expected = groups.agg(w_start=pl.col("t").min(), w_end=pl.col("until").max(), **IN_POLARS)
    assert_same_windows(public_windows(name, order, form, {"during": f"y > {level}"}), expected)


def pipeline(stages, **settings):
    return sw.Pipeline(key="k", time="t", time_unit="s", stages=stages, **settings)


def counted(**parameters):
    return {"w": sw.Window(**(parameters or {"every": "1m"}), aggregate={"n": sw.Count()})}


def frame_of(*pairs):
    return pd.DataFrame(pairs, columns=["k", "t"])


def rows(frame, *names):
    return list(zip(*(frame[name] for name in names), strict=True))


def test_a_row_whose_window_the_clock_has_closed_goes_into_a_further_row():
    pipe = pipeline(counted())
    shown = ("k", "t", "w_late", "w_n")
    pipe.process(frame_of(("a", 10), ("b", 10), ("c", 10)))
    closed = pipe.process(frame_of(("a", 130), ("b", 130)))
    assert sorted(rows(closed, *shown)) == [(key, 0, False, 1) for key in "abc"]
    assert len(pipe.process(frame_of(("c", 20), ("c", 30)))) == 0
    assert rows(pipe.process(frame_of(("c", 70))), *shown) == [("c", 0, True, 2)]
    assert ("c", 60, False, 1) in rows(pipe.drain(), *shown)


def test_a_late_session_is_marked_and_a_missing_flag_does_not_end_a_run():
    given = frame_of(("a", 10), ("b", 10), ("c", 10), ("a", 99), ("b", 99), ("c", 20))
    found = pipeline(counted(gap="30s")).process(given, final=True)
    assert sorted(rows(found[found.k == "c"], "t", "w_late")) == [(10, False), (20, True)]

    given = pd.DataFrame({"k": "a", "t": range(6), "on": [np.nan, 1, np.nan, 1, 0, np.nan]})
    found = pipeline(counted(during="on")).process(given, final=True)
    assert rows(found, "t", "w_n") == [(1, 3)]


@pytest.fixture
def readings():
    random = np.random.default_rng(2)
    size = 900
    return pd.DataFrame(
        {
            "k": random.choice(list("abc"), size),
            "t": np.arange(size),
            "x": random.normal(size=size),
            "load": random.uniform(1, 5, size),
            "mode": random.choice(np.array(["idle", "007", "full", None]), size),
        }
    )


def per_minute(frame):
    return frame.groupby([frame.k, frame.t // 60 * 60])


@pytest.mark.parametrize(
    ("aggregate", "reference"),
    [
        (sw.Quantile(q=0.9).on("x"), lambda it: it.x.quantile(0.9)),
        (sw.Ema(alpha=0.3).on("x"), lambda it: it.x.ewm(alpha=0.3).mean().iloc[-1]),
        ((sw.Delta() | sw.Min()).on("x"), lambda it: it.x.diff().min()),
        (sw.Mean(weight=sw.col("load")).on("x"), lambda it: np.average(it.x, weights=it.load)),
        (sw.RollingSum("10s").on("x"), lambda it: it.x[it.t > it.t.max() - 10].sum()),
        (sw.Expr("x * load"), lambda it: (it.x * it.load).iloc[-1]),
        (sw.Max().on("x").when("load > 4.8"), lambda it: it.x[it.load > 4.8].max()),
        (sw.Mean().on("x").when("mode == 'full'"), lambda it: it.x[it["mode"] == "full"].mean()),
        (sw.Count().on("mode"), lambda it: it["mode"].count()),
    ],
    ids=["quantile", "ema", "chain", "weight", "timed", "expr", "when", "when text", "count text"],
)
def test_any_operator_is_an_aggregate(readings, aggregate, reference):
    pipe = pipeline({"w": sw.Window(every="1m", aggregate={"a": aggregate})})
    parts = [pipe.process(readings[i : i + 100]) for i in range(0, len(readings), 100)]
    found = pd.concat([*parts, pipe.drain()]).sort_values(["k", "t"])
    assert_close(found.w_a, [reference(group) for _, group in per_minute(readings)], atol=1e-12)


def test_first_and_last_keep_texts_across_a_restart(readings):
    aggregate = {"first": sw.First().on("mode"), "last": sw.Last().on("mode")}
    parts = []
    for part in (readings[:450], readings[450:]):
        with pipeline({"w": sw.Window(every="1m", aggregate=aggregate)}, store="state") as pipe:
            parts.append(pipe.process(part, final=bool(parts)))
    found = pd.concat(parts).sort_values(["k", "t"])
    assert list(found.w_first) == list(per_minute(readings)["mode"].first())
    assert list(found.w_last) == list(per_minute(readings)["mode"].last())


def test_later_stages_see_one_row_for_each_window(readings):
    stages = {
        "w": sw.Window(every="1m", aggregate={"low": sw.Min().on("x"), "high": sw.Max().on("x")}),
        "spread": sw.Expr("w_high - w_low"),
        "trend": sw.Ema(span=4).on("spread"),
        "around": sw.RollingMean(3, center=True).on("spread"),
        "recent": sw.RollingSum("2m").on("spread"),
    }
    found = pipeline(stages).process(readings, final=True).sort_values(["k", "t"])
    spread = per_minute(readings).x.max() - per_minute(readings).x.min()
    keys = spread.groupby("k")
    assert_close(found.spread, spread)
    assert_close(found.trend, keys.transform(lambda it: it.ewm(span=4).mean()))
    assert_close(found.around, keys.transform(lambda it: it.rolling(3, center=True).mean()))
    assert_close(found.recent, keys.transform(lambda it: it.rolling(2, min_periods=1).sum()))


def test_windows_of_windows_equal_the_longer_windows(readings):
    stages = counted() | {"v": sw.Window(every="5m", aggregate={"n": sw.Sum().on("w_n")})}
    found = pipeline(stages).process(readings, final=True)
    expected = readings.groupby([readings.k, readings.t // 300 * 300]).size()
    assert sorted(rows(found, "k", "t", "v_n")) == [(*key, n) for key, n in expected.items()]
    assert not found.v_late.any()


@pytest.mark.parametrize("bad", [("a", 500, "broken"), ("a", 5, 1.0), ("a", None, 1.0)])
def test_a_frame_with_a_bad_row_leaves_the_windows_and_the_clock_untouched(bad):
    def frame(*given):
        return dict(zip("ktx", map(list, zip(*given, strict=True)), strict=True))

    pipe = pipeline({"w": sw.Window(every="1m", aggregate={"total": sw.Sum().on("x")})})
    pipe.process(frame(("a", 10, 1.0), ("b", 10, 2.0), ("c", 10, 4.0)))
    with pytest.raises(sw.InputError):
        pipe.process(frame(("a", 20, 64.0), ("new", 20, 1.0), ("a", 400, 1.0), ("b", 400, 1), bad))
    shown = ("k", "t", "w_late", "w_total")
    assert rows(pipe.process(frame(("a", 30, 8.0), ("b", 30, 16.0))), *shown) == []
    assert sorted(rows(pipe.process(frame(("a", 60, 0.0), ("b", 60, 0.0))), *shown)) == [
        ("a", 0, False, 9),
        ("b", 0, False, 18),
        ("c", 0, False, 4),
    ]


@dataclass
class Seen:
    count: int = 0


def fussy(refused):
    """Counts a key's windows, and raises for those whose number of rows is in `refused`."""

    @sw.stateful_map(state=Seen, output={"seen": int})
    def handler(state, row):
        state.count += 1
        if row["w_n"] in refused:
            raise ValueError("an unwelcome window")
        return state.count

    return counted() | {"seen": handler}


UNEVEN = frame_of(*(("a", t) for t in (0, 60, 70, 120, 130, 140, 180)))


def test_a_handler_that_raises_after_a_window_leaves_the_window_open():
    refused = {2}
    pipe = pipeline(fussy(refused))
    first = pipe.process(UNEVEN[:2])
    with pytest.raises(ValueError, match="unwelcome"):
        pipe.process(UNEVEN[2:])
    refused.clear()
    found = pd.concat([first, pipe.process(UNEVEN[2:], final=True)])
    assert rows(found, "t", "w_n", "seen") == [(0, 1, 1), (60, 2, 2), (120, 3, 3), (180, 1, 4)]


def test_with_rejects_the_windows_row_is_rejected_and_not_the_row_that_closed_it():
    with pipeline(fussy({2}), rejects="bad.csv") as pipe:
        found = pipe.process(UNEVEN, final=True)
    assert rows(found, "t", "w_n", "seen") == [(0, 1, 1), (120, 3, 2), (180, 1, 3)]
    with open("bad.csv") as file:
        (rejected,) = csv.DictReader(file)
    assert "unwelcome" in rejected["reason"]


@pytest.mark.parametrize("parameters", [{"every": "1m"}, {"gap": "1h"}, {"during": "t >= 0"}])
def test_ttl_loses_no_row_of_an_open_window(parameters):
    given = frame_of(("c", 0), *((k, t) for t, k in itertools.product(range(50), "ab")), ("c", 50))
    found = pipeline(counted(**parameters), ttl="5s").process(given, final=True)
    assert found.groupby("k").w_n.sum().to_dict() == {"a": 50, "b": 50, "c": 2}


def with_aggregate(**aggregate):
    return {"every": "1m", "aggregate": aggregate}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "give every, gap or during"),
        ({"size": "5m"}, "size needs every"),
        ({"every": "0s"}, "every must be a positive duration"),
        ({"every": "101y"}, "up to 100 years"),
        ({"every": "1m", "size": "30s"}, "some rows would be in no window"),
        ({"every": "1s", "size": "1d"}, "more than 10,000 times every"),
        ({"every": "1m", "gap": "1m"}, "cannot go with gap or during"),
        ({"every": "1m", "during": "x > 0"}, "cannot go with gap or during"),
        ({"gap": "0s"}, "gap must be more than 0"),
        ({"gap": "1mo"}, "gap must be a duration"),
        ({"during": "lower(k)"}, "is not a condition"),
        (with_aggregate(m=sw.RollingMean(3, center=True).on("x")), "waits for later rows"),
        (with_aggregate(m=sw.Mean().on("x").by("site")), "give by to the window"),
        (with_aggregate(m=sw.Silence("1m")), "cannot be an aggregate"),
        (with_aggregate(start=sw.Count()), 'already has an output "start"'),
    ],
)
def test_bad_parameters_are_refused_with_the_reason(parameters, message):
    with pytest.raises(sw.UsageError, match=message):
        pipeline({"w": sw.Window(**parameters)})


@pytest.mark.parametrize(
    ("stages", "settings", "message"),
    [
        (counted(), {"time": None}, "needs a time column"),
        (counted() | {"m": sw.Mean().on("x")}, {}, "after a window, a row has only its key"),
        ({"m": sw.Mean().on("x")} | counted(), {"where": "m > 0"}, "after a window"),
        (counted(), {"columns": ["k", "x"]}, "after a window"),
        (counted() | {"m": sw.Mean().on("w_start")}, {}, "not numbers"),
        ({"w": sw.Window(every="1m").by("t")}, {}, "cannot be keyed by the time column"),
    ],
)
def test_a_job_that_cannot_work_is_refused_with_the_reason(stages, settings, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Pipeline(stages=stages, **({"key": "k", "time": "t"} | settings))
