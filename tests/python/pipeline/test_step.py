"""The pure step that the hosts use."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"silent": int})
def watch(state, row):
    state.count += 1
    row.cancel_timers()
    row.set_timer(after="10s")


@watch.on_timer
def report(state, row):
    row.clear_state()
    return {"silent": state.count}


def seconds(count):
    return np.datetime64(count, "s")


def centred(**settings):
    stages = {"m": sw.RollingMean(window=3, center=True, min_periods=1).on("x")}
    return sw.Pipeline(key="k", stages=stages, **settings)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_steps_of_any_size_equal_pandas_and_repeat_to_the_byte(size):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"k": "a", "t": np.arange(100), "x": random.normal(size=100)})
    arrivals = frame.iloc[np.argsort(frame.t + random.uniform(0, 4, 100))]
    step = sw.Step(centred(time="t", time_unit="s", max_delay="5s", idle_timeout="1ms"))
    state, parts = None, []
    for first in range(0, 100, size):
        done = step(state, arrivals[first : first + size])
        assert (
            pickle.loads(pickle.dumps(step))(state, arrivals[first : first + size]).state
            == done.state
        )
        state = done.state
        parts.append(done.rows)
    assert done.held == sw.decode_state(state)["held"] == 6
    found = pd.concat([*parts, step(state, final=True).rows])
    assert found.t.tolist() == list(range(100))
    assert_close(found.m, frame.x.rolling(3, center=True, min_periods=1).mean())


def test_a_watermark_does_what_a_row_of_that_time_would():
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", max_delay="2s", stages={"silent": watch})
    step = pickle.loads(pickle.dumps(sw.Step(pipe)))
    done = step(None, [{"k": "a", "t": 100}, {"k": "a", "t": 101}])
    assert (done.rows, done.held, done.timers) == ([], 2, [seconds(102)])
    done = step(done.state, [], watermark=seconds(112))
    assert (done.rows, done.held, done.timers) == ([], 0, [seconds(113)])
    shown = sw.decode_state(done.state)
    assert (shown["key"], shown["timers"]) == (["a"], [seconds(111)])
    assert shown["states"] == {"silent": {"count": 2}}
    assert step(done.state, [], watermark=seconds(113)).rows == [{"k": "a", "t": 111, "silent": 2}]


def test_a_timer_does_not_pass_a_row_that_is_held_before_its_stage():
    stages = {"m": sw.RollingMean(window=3, center=True).on("t"), "silent": watch}
    step = sw.Step(sw.Pipeline(time="t", time_unit="s", stages=stages))
    done = step(None, [{"t": 0}, {"t": 5}], watermark=seconds(12))
    assert (done.rows, done.held) == ([], 1)
    done = step(done.state, [], idle=True)
    assert (done.rows, done.held, done.timers) == ([], 0, [seconds(15)])


def test_a_key_with_nothing_to_remember_has_no_state():
    step = sw.Step(sw.Pipeline(key="k", time="t", time_unit="s", stages={"silent": watch}))
    assert step(None, [{"k": "a", "t": 0}], final=True).state == b""


def test_dicts_keep_their_own_fields_while_they_are_held():
    step, state, left = sw.Step(centred()), None, []
    rows = [
        {"x": 1, "k": 7, "a": [1, {"b": None}]},
        {"k": 7, "a": None},
        {"k": 7, "x": 2.5, "c": True},
    ]
    for row in rows:
        done = step(state, [row], final=row is rows[-1])
        state = done.state
        left += done.rows
    assert [list(row.items())[:-1] for row in left] == [list(row.items()) for row in rows]


def test_bad_rows_raise_or_come_back():
    rows = [{"k": "a", "x": 1}, {"k": "a", "x": "warm"}]
    with pytest.raises(sw.InputError, match="warm"):
        sw.Step(centred())(None, rows)
    done = sw.Step(centred(), rejects=True)(None, rows, final=True)
    assert done.rows == [{"k": "a", "x": 1, "m": 1}]
    assert [(it["column"], it["row"]) for it in done.rejects] == [("x", '{"k": "a", "x": "warm"}')]


def test_other_keys_jobs_and_bytes_are_refused():
    def ema(alpha, **options):
        return sw.Step(sw.Pipeline(key="k", stages={"e": sw.Ema(alpha=alpha).on("x")}), **options)

    state = ema(0.5)(None, [{"k": "a", "x": 4}]).state
    with pytest.raises(sw.UsageError, match="one key"):
        ema(0.5)(state, [{"k": "b", "x": 1}])
    with pytest.raises(sw.UsageError, match="another job"):
        ema(0.25)(state, [{"k": "a", "x": 0}])
    evolved = ema(0.25, evolve=True)(state, [{"k": "a", "x": 0}])
    assert_close(evolved.rows[0]["e"], 4 * 0.75 / (1 + 0.75))
    for at in range(len(state)):
        for damaged in (state[:at], state[:at] + bytes([state[at] ^ 1]) + state[at + 1 :]):
            with pytest.raises(sw.StoreError):
                sw.decode_state(damaged)
    with pytest.raises(sw.UsageError, match="retried work twice"):
        sw.Step(centred(store="state"))


@pytest.mark.parametrize("settings", [{}, {"ttl": "7s"}, {"max_delay": "3s"}])
@pytest.mark.parametrize("with_timers", [False, True])
def test_a_step_keeps_nothing_of_the_keys_before(settings, with_timers):
    stages = {"m": sw.RollingMean(window=3, center=True).on("x")}
    stages |= {"silent": watch} if with_timers else {}
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages=stages, **settings)
    reused, random = sw.Step(pipe, rejects=True), np.random.default_rng(2)
    states, times = {}, {"a": 1_700_000_000, 7: 1_600_000_000, "c": 100}
    for i in range(90):
        key = list(times)[random.integers(3)]
        times[key] += int(random.integers(-1, 9))
        rows = [{"k": key, "t": times[key], "x": i} | {f"own{random.integers(3)}": i}]
        mark = seconds(times[key] + 12) if i % 7 == 0 else None
        done = reused(states.get(key), rows, watermark=mark)
        assert done == sw.Step(pipe, rejects=True)(states.get(key), rows, watermark=mark)
        states[key] = done.state


def test_threads_share_a_step_and_an_error_leaves_no_trace():
    step = sw.Step(sw.Pipeline(key="k", stages={"sum": sw.Sum().on("x")}))

    def total(key):
        state = None
        for _ in range(20):
            with pytest.raises(sw.InputError):
                step(state, [{"k": key, "x": "warm"}])
            done = step(state, [{"k": key, "x": key}] * 100)
            state = done.state
        return done.rows[-1]["sum"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(8))) == [2000 * key for key in range(8)]


def test_a_state_is_small_and_each_key_is_reset_once():
    pipe = sw.Pipeline(key="k", stages={"e": sw.Ema(alpha=0.5, adjust=False).on("x")})
    state = sw.Step(pipe)(None, [{"k": "a", "x": 100}]).state
    assert len(state) < 140
    step = sw.Step(pipe, reset="e")
    done = step(step(state, [{"k": "a", "x": 4}]).state, [{"k": "a", "x": 2}])
    assert done.rows[0]["e"] == 3
    assert sw.Step(pipe)(done.state, [{"k": "a", "x": 1}]).rows[0]["e"] == 2
