"""Aggregates over intervals, which a window splits at its edges."""

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close

HOUR = 3600
AGGREGATES = {
    "area": sw.Integral().on("x"),
    "held": sw.Integral(method="step").on("x"),
    "mean": sw.TimeMean().on("x"),
    "gain": sw.Increase().on("counter"),
    "n": sw.Count(),
}


def pipeline(window, aggregate=AGGREGATES, **settings):
    stages = {"w": sw.Window(**window, aggregate=aggregate)}
    return sw.Pipeline(key="k", time="t", time_unit="s", stages=stages, **settings)


def readings():
    """Three meters at irregular times, with missing values, resets and hours without a row."""
    random = np.random.default_rng(1)
    times = random.choice([60, 300, 900, 3 * HOUR], 300, p=[0.4, 0.4, 0.18, 0.02]).cumsum()
    rows = pd.DataFrame({"k": random.choice(list("abc"), 300), "t": times})
    rows["x"] = np.where(random.random(300) < 0.1, np.nan, random.uniform(1, 9, 300))
    rows["gain"] = random.uniform(1, 2, 300)
    rows["counter"] = rows.groupby(["k", rows.groupby("k").cumcount() // 20]).gain.cumsum()
    return rows


def in_pieces(pipe, rows, size):
    parts = [pipe.process(rows[at : at + size]) for at in range(0, len(rows), size)]
    return pd.concat([it for it in [*parts, pipe.drain()] if len(it)], ignore_index=True)


@pytest.mark.parametrize("hours", [1, 3])
def test_each_window_has_its_own_part_of_each_interval(hours):
    rows = readings()
    out = pipeline({"every": "1h", "size": f"{hours}h"}).process(rows, final=True)
    assert not out.w_late.any()
    assert hours > 1 or (out.w_n == 0).any()
    for key, own in rows.groupby("k"):
        found, known = out[out.k == key], own.dropna()
        assert set(np.diff(found.t)) == {HOUR}
        for window in found.itertuples():
            bounds = [window.t, window.t + hours * HOUR]
            assert_close(window.w_gain, np.diff(np.interp(bounds, own.t, own.gain.cumsum()))[0])
            start, end = np.clip(bounds, known.t.min(), known.t.max())
            if start == end:
                continue
            t = np.r_[start, known.t[known.t.between(start, end)], end]
            area = np.trapezoid(np.interp(t, known.t, known.x), t)
            held = known.x.to_numpy()[np.searchsorted(known.t, t[:-1], "right") - 1] @ np.diff(t)
            assert_close(
                [window.w_area, window.w_mean, window.w_held], [area, area / (end - start), held]
            )


@pytest.mark.parametrize("size", [5, 37])
def test_batches_change_no_bit(size):
    whole = in_pieces(pipeline({"every": "1h"}), readings(), 300)
    found = in_pieces(pipeline({"every": "1h"}), readings(), size)
    pd.testing.assert_frame_equal(found, whole, check_exact=True)


def test_drains_and_restarts_lose_nothing():
    rows, parts = readings(), []
    for at in range(0, 300, 50):
        with pipeline({"every": "1h"}, store="state") as pipe:
            parts.append(pipe.process(rows[at : at + 50], final=True))
    out = pd.concat(parts)
    assert out.w_late.any()
    for key, own in rows.groupby("k"):
        known = own.dropna()
        assert_close(out.w_area[out.k == key].sum(), np.trapezoid(known.x, known.t))
        assert_close(out.w_gain[out.k == key].sum(), own.gain[1:].sum())


@pytest.mark.parametrize(("options", "hours", "rest"), [({"max_gap": "2h"}, 3, 0), ({}, 25, 39.5)])
def test_a_window_waits_only_so_long_for_a_silent_key(options, hours, rest):
    pipe = pipeline({"every": "1h"}, {"area": sw.Integral(per="1h", **options).on("x")})

    def send(key, hour):
        out = pipe.process(pd.DataFrame({"k": [key], "t": [int(hour * HOUR)], "x": [1.0]}))
        return list(out.w_area[out.k == "quiet"])

    assert send("busy", 0) + send("quiet", 0) + send("quiet", 0.5) == []
    assert [area for hour in range(1, hours) for area in send("busy", hour)] == []
    assert send("busy", hours) == [0.5]
    assert sum(send("quiet", 40)) == rest


def test_a_run_includes_the_interval_up_to_the_row_that_ends_it():
    rows = pd.DataFrame({"k": "a", "t": [0, 10, 20, 50, 60], "x": [0.0, 2, 3, 0, 0]})
    pipe = pipeline({"during": "x > 0"}, {"held": AGGREGATES["held"]})
    assert list(pipe.process(rows).w_held) == [2 * 10 + 3 * 30]


def test_a_condition_and_a_chain_apply_to_split_intervals():
    rows = pd.DataFrame({"k": "a", "t": [30, 50, 90], "x": [2.0, -1, 2]})
    pipe = pipeline({"every": "1m"}, {"area": (sw.Integral() | sw.Max()).on("x").when("x > 0")})
    assert list(pipe.process(rows, final=True).w_area) == [60, 60]


@pytest.mark.parametrize("lead", [sw.Expr("2 * x"), sw.Ema(alpha=0.3)])
def test_the_steps_before_an_integral_run_across_windows_and_restarts(lead):
    rows, parts = readings().dropna(), []
    for at in range(0, 300, 50):
        with pipeline({"every": "1h"}, {"a": (lead | sw.Integral()).on("x")}, store="s") as pipe:
            parts.append(pipe.process(rows[at : at + 50], final=at == 250))
    out = pd.concat(parts)
    for key, own in rows.groupby("k"):
        signal = 2 * own.x if isinstance(lead, sw.Expr) else own.x.ewm(alpha=0.3).mean()
        assert_close(out.w_a[out.k == key].sum(), np.trapezoid(signal, own.t))


@pytest.mark.parametrize("options", [{}, {"max_gap": "4h"}])
def test_a_total_over_keys_waits_for_a_key_that_is_offline(options):
    steps = [(k, i) for i in range(200) for k in "ab" if k == "b" or not 4 <= i < 14]
    rows = pd.DataFrame([(k, 900 * i + ord(k), 1.0) for k, i in steps], columns=["k", "t", "x"])
    stages = {
        "w": sw.Window(every="1h", aggregate={"a": sw.Integral("1h", **options).on("x")}),
        "site": sw.Window(every="1h", aggregate={"sum": "sum(w_a)"}).by(),
    }
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages=stages)
    early = pipe.process(rows)
    out = pd.concat([early, pipe.drain()])
    assert len(early) > 20
    assert list(out.t) == list(range(0, 50 * HOUR, HOUR))
    assert_close(out.site_sum[1:-1], np.full(48, 2))


def test_a_row_that_is_out_of_order_for_a_windows_own_key_is_late():
    window = sw.Window(every="10s", aggregate={"a": "increase(x)"}).by()
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages={"w": window})
    with pytest.raises(sw.InputError, match="is late"):
        pipe.process({"k": ["a", "b"], "t": [8, 2], "x": [40, 1]})


@pytest.mark.parametrize("days", [5, 12])
def test_no_interval_is_longer_than_ttl(days):
    rows = pd.DataFrame({"k": "a", "t": HOUR * np.array([0, 1, 24 * days, 24 * days + 1]), "x": 1})
    pipe = pipeline({"every": "1d"}, {"a": sw.Integral("1h").on("x")}, ttl="2d")
    assert list(pipe.process(rows, final=True).w_a) == [1, 1]


def test_an_interval_over_too_many_windows_is_refused():
    rows = pd.DataFrame({"k": "a", "t": [0, 10**9], "x": 1.0, "counter": 1.0})
    with pytest.raises(sw.InputError, match="spans more than 1000000 windows"):
        pipeline({"every": "1s"}).process(rows)
