"""What a notebook shows: reprs and plots."""

import io
import sys
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import dates, pyplot

import stillwell as sw

matplotlib.use("agg")
STAGES = {"smooth": sw.Ema(alpha=0.1).on("temp"), "shift": sw.Cusum().on("temp")}


@pytest.fixture(autouse=True)
def without_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def readings():
    random = np.random.default_rng(1)
    rows = np.arange(1000)
    return {
        "ts": np.datetime64("2026-01-01", "ns") + rows * np.timedelta64(1, "m"),
        "battery": rows % 9,
        "sensor": np.where(rows % 2, "$7_^$", "pump-8"),
        "temp": 20 + random.normal(size=1000) + 4 * (rows > 600),
    }


def test_a_pipeline_and_its_store_say_what_they_have(store):
    @dataclass
    class Nothing:
        count: int = 0

    @sw.stateful_map(state=Nothing, output={"n": int})
    def describe(state, row):
        assert "running" in repr(pipe)
        return {"n": 1}

    stages = {"<b>": (sw.Mean() | sw.Delta()).on("x"), "own": describe}
    with sw.Pipeline(key="k", stages=stages, store=store) as pipe:
        pipe.process({"k": ["a", "b", "a"], "x": [1, 2, 3]})
    assert "3 rows in, 3 out, 2 keys" in repr(pipe)
    assert "own: stateful_map(describe)" in repr(pipe)
    state = sw.open_state(store)
    assert "commit 1, 3 rows, 2 keys" in repr(state)
    for shown in (pipe, state):
        assert "Mean() | Delta(" in repr(shown)
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    state.close()
    assert "closed" in repr(state)


def test_an_operator_shows_its_state_and_a_stage_its_code():
    window = sw.RollingMean(window=100)
    window.update_many(np.arange(100.0))
    assert "[0, 1, 2, 3, 4, 5, 6, 7, ... 100 in all]" in window._repr_html_()
    stage = (sw.Rls() | sw.Ema(alpha=0.5)).on("a", "b", target="y")
    again = eval(repr(stage), vars(sw).copy())
    assert again.operator.description == stage.operator.description
    assert (again.inputs, again.target) == (("a", "b"), "y")


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_plot_has_the_keys_input_smoothing_and_alarms(readings, kind):
    with sw.Pipeline(key="sensor", stages=STAGES) as pipe:
        out = pipe.process(kind(readings))
    figure = sw.plot(out, key="$7_^$")
    figure.savefig(io.BytesIO())
    (axis,) = figure.axes
    names = [text.get_text().strip() for text in axis.get_legend().get_texts()]
    assert names == ["temp", "smooth", "shift_alarm"]
    for line, name in zip(axis.lines, names, strict=False):
        assert list(line.get_ydata()) == list(np.asarray(out[name])[1::2])
    alarms = readings["ts"][1::2][np.asarray(out["shift_alarm"])[1::2]]
    assert len(alarms) > 0
    marks = [segment[0][0] for segment in axis.collections[0].get_segments()]
    assert marks == list(dates.date2num(alarms))


def test_columns_of_other_sizes_get_panels_of_their_own(readings):
    figure = sw.plot(readings, {"sensor": "pump-8", "battery": 2}, columns="temp", time="ts")
    assert len(figure.axes[0].lines[0].get_xdata()) == len(range(2, 1000, 18))
    assert len(sw.plot(readings, columns=["temp", "battery"]).axes) == 2


def legends(figure):
    return [[it.get_text().strip() for it in axis.get_legend().get_texts()] for axis in figure.axes]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_reading_hides_neither_its_column_nor_the_alarms(readings, kind):
    readings["temp"] = [None, *readings["temp"][1:].tolist()]
    with sw.Pipeline(key="sensor", stages=STAGES) as pipe:
        figure = sw.plot(pipe.process(kind(readings)), key="pump-8")
    assert legends(figure) == [["temp", "smooth", "shift_alarm"]]
    assert len(figure.axes[0].collections[0].get_segments()) > 0


def test_the_input_of_an_alarm_is_drawn_though_it_is_not_smoothed(readings):
    frame = {"hum": 100 + readings["temp"][::-1], "temp_c": readings["temp"]}
    stages = {"smooth": sw.Ema(alpha=0.1).on("hum"), "temp": sw.Cusum().on("temp_c")}
    with sw.Pipeline(stages=stages) as pipe:
        figure = sw.plot(pipe.process(frame))
    assert legends(figure) == [["hum", "smooth", "temp_alarm"], ["temp_c", "temp_alarm"]]


def test_times_of_any_kind_make_the_axis():
    days = pd.date_range("2026-01-01", periods=3, tz="UTC", name="ts")
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5]})
    figures = [
        sw.plot(frame.set_index(days)),
        sw.plot(frame.assign(ts=days.date)),
        sw.plot(frame.assign(ts=[*days[:2].tz_convert("Asia/Tokyo"), pd.NaT])),
        sw.plot(frame.assign(ts=days.as_unit("s").asi8), time="ts", columns=["ts", "x"]),
    ]
    for figure in figures:
        assert figure.axes[0].get_xlabel() == "ts"
        assert figure.axes[0].lines[0].get_xdata()[1] == np.datetime64("2026-01-02")


def test_a_plot_says_what_is_wrong(readings, monkeypatch):
    with pytest.raises(sw.UsageError, match=r"no row has the key 'pump-9'.*sensor"):
        sw.plot(readings, key="pump-9")
    with pytest.raises(sw.UsageError, match=r"id.*unit.*Name one"):
        sw.plot({"id": [0, 1, 2], "unit": [1, 1, 2], "x": [0.5, 1.5, 2.5]}, key=1)
    with pytest.raises(sw.UsageError, match='no column "tmp"'):
        sw.plot(readings, columns="tmp")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        sw.plot(readings)
