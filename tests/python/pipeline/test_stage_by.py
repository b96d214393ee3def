"""Stages with their own key or condition, as-of joins, and filling texts forward."""

import csv
import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw
from support import assert_close, data_file

# Each file's key, time and value, and a group that cuts across its keys. Then its max_delay.
DATA = {
    "weather": ({"k": "origin", "t": "time_hour", "x": "pressure", "g": "wind_dir"}, 3 * 3600),
    "ships": ({"k": "id", "t": "time", "x": "speed_kt", "g": pl.col("lat") * 20}, 180),
}
each_file = pytest.mark.parametrize("name", DATA)
each_order = pytest.mark.parametrize("order", ["by time", "by key", "shuffled"])
each_form = pytest.mark.parametrize("form", ["frame", "file"])


@functools.cache
def by_time(name):
    """Times are in seconds, and `i` numbers the rows. Some of the weather's groups are missing."""
    options = {"null_values": "NA", "try_parse_dates": True, "infer_schema_length": None}
    frame = pl.read_csv(data_file(f"{name}.csv"), **options).select(**DATA[name][0])
    frame = frame.with_columns(pl.col("t").dt.epoch("s"), pl.col("g").cast(pl.Int64))
    return frame.sort("t", "k").with_columns(i=pl.int_range(pl.len()))


def arranged(frame, name, order):
    """The rows in an order, and the max_delay that the order needs."""
    if order != "shuffled":
        return (frame.sort("k", "t") if order == "by key" else frame), None
    delay = DATA[name][1]
    delays = np.random.default_rng(1).uniform(0, delay, len(frame))
    return frame[np.argsort(frame["t"].to_numpy() + delays)], f"{delay}s"


def pipeline(stages, key="k", **settings):
    return sw.Pipeline(key=key, time="t", time_unit="s", stages=stages, **settings)


def output_of(pipe, form, *frames):
    if form == "frame":
        return pipe.process(*frames, final=True).to_pandas()
    paths = [f"in{i}.csv" for i in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.write_csv(path)
    pipe.run(paths, "out.csv")
    return pd.read_csv("out.csv", low_memory=False)


@each_form
@each_order
@each_file
def test_by_equals_a_groupby_of_the_rows_as_they_are_released(name, order, form):
    frame, delay = arranged(by_time(name), name, order)
    stages = {
        "own": sw.Max().on("x"),
        "total": sw.Sum().on("x").by("g"),
        "before": sw.Lag(1).on("i").by("g"),
        "pair": sw.Count().by("k", "g"),
        "everything": sw.Count().by(),
        "odd": sw.Sum().on("i").by("g").when("i % 2 == 1"),
    }
    found = output_of(pipeline(stages, max_delay=delay), form, frame).sort_values("i")
    given = frame.to_pandas().set_index("i", drop=False).rename_axis(None)
    if delay:
        given = given.sort_values("t", kind="stable")
    expected = {
        "own": given.groupby("k").x.cummax(),
        "total": given.groupby("g").x.cumsum(),
        "before": given.groupby("g").i.shift(),
        "pair": given.groupby(["k", "g"]).cumcount() + 1,
        "everything": pd.Series(np.arange(len(given)) + 1, given.index),
        "odd": given.i.where(given.i % 2 == 1).groupby(given.g).cumsum(),
    }
    for column, values in expected.items():
        assert_close(found[column], values.sort_index(), atol=1e-9)


@each_order
@each_file
def test_windows_by_another_key_equal_a_groupby(name, order):
    """Rows that are sorted by the job's key return to a group's earlier windows."""
    frame, delay = arranged(by_time(name), name, order)
    every = {"weather": 86_400, "ships": 300}[name]
    window = sw.Window(every=f"{every}s", aggregate={"n": sw.Count(), "top": sw.Max().on("x")})
    found = output_of(pipeline({"w": window.by("g")}, max_delay=delay), "frame", frame)
    given = frame.to_pandas()
    expected = given.groupby([given.g, given.t // every * every], dropna=False).x
    parts = found.groupby(["g", "t"], dropna=False)
    assert_close(parts.w_n.sum(), expected.size())
    assert_close(parts.w_top.max(), expected.max())
    if order != "by key":
        assert len(found) == expected.ngroups
        assert not found.w_late.any()


@each_form
@each_order
@each_file
def test_an_as_of_join_equals_join_asof(name, order, form):
    rows = by_time(name).with_columns(is_quote=pl.int_range(pl.len()).over("k") % 3 == 1)
    left = rows.filter(~pl.col("is_quote")).select("k", "t", "i")
    right = rows.filter("is_quote").drop_nulls("x")
    right = right.select("k", "t", "x", label=pl.format("row {}", "i"))
    expected = left.join_asof(right, on="t", by="k", check_sortedness=False).to_pandas()

    united = [pl.concat([left, right], how="diagonal").sort("t")]
    inputs = [arranged(it, name, order) for it in (united if form == "frame" else [left, right])]
    # A merge of files that are sorted by key can be out of order by all of their span.
    delay = "400d" if (order, form) == ("by key", "file") else inputs[0][1]
    stages = {
        "number": sw.FillForward().on("x").by("k"),
        "text": sw.FillForward().on("label").by("k"),
    }
    pipe = pipeline(stages, key=None, max_delay=delay)
    found = output_of(pipe, form, *(frame for frame, _ in inputs))
    found = found.dropna(subset="i").sort_values("i")
    assert_close(found.number, expected.x)
    assert list(found.text.fillna("")) == list(expected.label.fillna(""))


@pytest.fixture
def meters():
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"k": random.integers(0, 6, 400), "t": np.arange(400)})
    return frame.assign(site=np.where(frame.k < 4, "north", "south"), x=random.normal(size=400))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_timed_and_centred_stages_by_another_key_equal_pandas(meters, is_shuffled):
    stages = {
        "recent": sw.RollingSum("20s").on("x").by("site"),
        "around": sw.RollingMean(5, center=True).on("x").by("site"),
        "own": sw.Sum().on("x"),
    }
    delays = np.random.default_rng(4).uniform(0, 30, len(meters)) * is_shuffled
    given = meters.iloc[np.argsort(meters.t.to_numpy() + delays)]
    pipe = pipeline(stages, max_delay="30s" if is_shuffled else None)
    found = pipe.process(given, final=True).sort_values("t")
    sites = meters.set_index(pd.to_datetime(meters.t, unit="s")).groupby("site").x
    assert_close(found.recent, sites.transform(lambda x: x.rolling("20s").sum()), atol=1e-12)
    expected = sites.transform(lambda x: x.rolling(5, center=True).mean())
    assert_close(found.around, expected, atol=1e-12)
    assert_close(found.own, meters.groupby("k").x.cumsum(), atol=1e-12)


def test_rows_that_fail_when_take_no_place_in_a_centred_window(meters):
    stages = {"around": sw.RollingMean(3, center=True).on("x").when("x > 0")}
    found = pipeline(stages).process(meters, final=True)
    chosen = meters[meters.x > 0].groupby("k").x
    expected = chosen.transform(lambda x: x.rolling(3, center=True).mean())
    assert_close(found.around, expected.reindex(meters.index))


def test_stages_after_a_window_by_another_key_have_that_key(meters):
    stages = {
        "w": sw.Window(every="1m", aggregate={"n": sw.Count()}).by("site"),
        "so_far": sw.Sum().on("w_n"),
    }
    found = pipeline(stages).process(meters, final=True).sort_values(["site", "t"])
    assert "k" not in found
    expected = meters.groupby([meters.site, meters.t // 60]).size().groupby("site").cumsum()
    assert_close(found.so_far, expected)


def test_a_site_is_silent_only_when_all_of_its_devices_are(meters):
    given = meters[(meters.t < 100) | meters.k.isin([0, 1])]
    found = pipeline({"quiet": sw.Silence(after="2m").by("site")}).process(given)
    raised = found[found.quiet_alarm.astype(bool)]
    assert list(raised.site) == ["south"]
    assert list(raised.t) == [given.t[given.site == "south"].max() + 120]


@dataclass
class Seen:
    count: int = 0


def test_a_maps_timers_belong_to_its_own_key(meters):
    @sw.stateful_map(state=Seen, output={"n": int})
    def per_minute(state, row):
        state.count += 1
        row.set_timer((row["t"] // 60 + 1) * 60)

    @per_minute.on_timer
    def _(state, row):
        row.clear_state()
        return state.count

    given = meters[meters.t < 360]
    found = pipeline({"n": per_minute.by("site")}).process(given, final=True)
    expected = given.groupby([given.site, (given.t // 60 + 1) * 60]).size()
    assert sorted(zip(found.site, found.t, found.n, strict=True)) == [
        (*key, n) for key, n in expected.items()
    ]


def test_a_stages_own_key_expires_by_its_own_rows():
    given = pd.DataFrame({"k": "a", "t": range(30), "site": ["north", *["south"] * 28, "north"]})
    stages = {"own": sw.Count(), "n": sw.Count().by("site")}
    found = pipeline(stages, ttl="10s").process(given, final=True)
    assert list(found.n) == [1, *range(1, 29), 1]
    assert list(found.own) == list(range(1, 31))


BEHIND = pd.DataFrame({"k": list("abb"), "t": [10, 5, 11], "site": "north", "x": [1.0, 2, 4]})
TIMED = {"n": sw.Count(), "recent": sw.RollingSum("1m").on("x").by("site")}


def test_a_row_that_is_late_for_a_timed_stages_key_refuses_the_frame():
    pipe = pipeline(TIMED)
    with pytest.raises(sw.InputError, match=r'is late: in stage "recent".*north.*set max_delay'):
        pipe.process(BEHIND)
    found = pipe.process(BEHIND.sort_values("t"))
    assert (list(found.n), list(found.recent)) == ([1, 1, 2], [2, 3, 7])
    assert list(pipeline(TIMED, max_delay="10s").process(BEHIND, final=True).recent) == [3, 2, 7]


@pytest.mark.parametrize("ttl", [None, "1h"])
def test_an_alarm_does_not_make_the_rows_of_a_timed_stages_key_late(ttl):
    # The clock of a and b raises c's alarm, dated 15, before e's row of 12 arrives.
    rows = [("c", 10, "north"), ("a", 30, "south"), ("b", 30, "south"), ("e", 12, "north")]
    given = pd.DataFrame(rows, columns=["k", "t", "site"]).assign(x=1.0)
    stages = {"quiet": sw.Silence(after="5s"), "recent": sw.RollingSum("1m").on("x").by("site")}
    found = pipeline(stages, ttl=ttl).process(given)
    assert list(found.t[found.quiet_alarm.astype(bool)]) == [15]
    assert list(found.recent[found.k == "e"]) == [2]


def test_a_row_that_is_rejected_as_late_leaves_no_trace_in_earlier_stages():
    with pipeline(TIMED, rejects="bad.csv") as pipe:
        found = pipe.process(BEHIND)
        assert pipe.stats["rows_late"] == 1
    assert (list(found.t), list(found.n), list(found.recent)) == ([10, 11], [1, 1], [1, 5])
    with open("bad.csv") as file:
        assert [row["line"] for row in csv.DictReader(file)] == ["2"]


KEYS = list("abababab")
MODES = ["on, high", None, None, "007", "v1,5", None, None, "1.2.3"]
LEVELS = [1.5, None, None, 2.25, None, None, 3.5, None]
FILLED_MODES = ["on, high", None, "on, high", "007", "v1,5", "007", "v1,5", "1.2.3"]
FILLED_LEVELS = [1.5, None, 1.5, 2.25, 1.5, 2.25, 3.5, 2.25]
FILLS = {"m": sw.FillForward().on("mode"), "l": sw.FillForward().on("level")}


def cells(column):
    return [None if it is np.ma.masked or pd.isna(it) else it for it in column]


@pytest.mark.parametrize("dialect", ["csv", "decimal comma", "jsonl"])
def test_texts_and_numbers_from_a_file_are_filled_forward(dialect):
    given = pd.DataFrame({"k": KEYS, "mode": MODES, "level": LEVELS})
    path = "in.jsonl" if dialect == "jsonl" else "in.csv"
    if dialect == "jsonl":
        given.to_json(path, orient="records", lines=True)
    else:
        given.to_csv(
            path, index=False, **({} if dialect == "csv" else {"sep": ";", "decimal": ","})
        )
    sw.Pipeline(key="k", stages=FILLS | {"twice": sw.Expr("2 * l")}).run(path, "out.jsonl")
    found = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["m"] for row in found] == FILLED_MODES
    assert [row["l"] for row in found] == FILLED_LEVELS
    assert [row["twice"] for row in found] == [it and 2 * it for it in FILLED_LEVELS]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("size", [2, 8])
def test_texts_from_frames_are_filled_forward_across_restarts(kind, size):
    """With two rows a frame, some frames have no text or no number at all."""
    modes, levels = [], []
    for i in range(0, len(KEYS), size):
        part = slice(i, i + size)
        with sw.Pipeline(key="k", stages=FILLS, store="state") as pipe:
            found = pipe.process(
                kind({"k": KEYS[part], "mode": MODES[part], "level": LEVELS[part]})
            )
        modes += cells(found["m"])
        levels += cells(found["l"])
    assert (modes, levels) == (FILLED_MODES, FILLED_LEVELS)


def test_a_filled_text_has_a_limit_and_can_be_tested_and_be_a_key():
    given = pd.DataFrame({"mode": ["on", None, None, "off", None, "on"]})
    stages = {
        "brief": sw.FillForward(limit=1).on("mode"),
        "filled": sw.FillForward().on("mode"),
        "n": sw.Count().by("filled"),
        "running": sw.Count().when("filled == 'on'"),
    }
    found = sw.Pipeline(stages=stages).process(given)
    assert cells(found.brief) == cells(given["mode"].ffill(limit=1))
    assert cells(found.n) == [1, 2, 3, 1, 2, 4]
    assert cells(found.running) == [1, 2, 3, None, None, 4]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (sw.Count().by("site", "site"), 'by: "site" is there twice'),
        (sw.Count().by(""), "by: a column has no name"),
        (sw.Count().by("sight"), 'unknown column "sight"'),
        (sw.Count().by("later"), "read before the stage that adds it"),
        (sw.Count().when("y > 0"), 'unknown column "y"'),
        (sw.Count().when("x >"), "when: "),
        (sw.Count().when("lower(site)"), "is not a condition"),
    ],
)
def test_a_bad_key_or_condition_is_refused_with_the_reason(stage, message):
    with pytest.raises(sw.UsageError, match=message):
        pipeline({"s": stage, "later": sw.Count()}).process(BEHIND)
