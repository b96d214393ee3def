from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillwell as sw
from support import assert_close, state_info, stillwell


def pipeline(stages=None, **options):
    stages = stages or {"m": sw.Mean().on("x")}
    return sw.Pipeline(key="k", time="t", time_unit="s", ttl="10s", stages=stages, **options)


def frame(*rows):
    return {"k": [k for k, _ in rows], "t": [t for _, t in rows], "x": [float(t) for _, t in rows]}


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 70)), min_size=1, max_size=40),
    st.integers(1, 40),
)
def test_a_key_starts_afresh_by_its_own_gap_or_by_the_streams_clock(rows, batch):
    expected, keys, clock = [], {}, -99
    for key, time in rows:
        clock = max(clock, time)
        values, newest, mark = keys.get(key, ([], time, time))
        if clock - mark > 10 or time - newest > 10:
            values, newest = [], time
        keys[key] = ([*values, time], max(newest, time), max(clock, time))
        expected.append((sum(values) + time) / (len(values) + 1))
    pipe = pipeline()
    # Two further keys reach each time first, and so set the clock.
    rows = [(each, time) for key, time in rows for each in ("x", "y", key)]
    parts = [pipe.process(frame(*rows[i : i + batch]))["m"] for i in range(0, len(rows), batch)]
    assert_close([x for part in parts for x in part][2::3], expected)


def test_a_lone_wild_time_expires_no_other_key():
    out = pipeline().process(frame(("a", 1), ("b", 10**9), ("a", 3)))
    assert out["m"][2] == 2


def test_storage_is_freed_after_a_restart_though_the_keys_never_return():
    with pipeline(store="state") as pipe:
        pipe.process(frame(*((f"a visitor with a long name, {i}", 1) for i in range(3000))))
    with pipeline(store="state") as pipe:
        pipe.process(frame(("b", 12), ("c", 13)))
        assert (pipe.stats["keys"], pipe.stats["keys_expired"]) == (2, 3000)
    assert state_info("state")["keys"] == 2
    stillwell("state", "get", "state", "a visitor with a long name, 7", status=2)
    assert pipeline(store="state").stats["keys"] == 2


def test_a_key_whose_wild_time_was_put_right_is_still_freed():
    pipe = pipeline()
    for row in [
        ("b", 0),
        ("b", 1),
        ("a", 10**9),
        ("b", 15),
        ("b", 16),
        ("a", 17),
        ("b", 40),
        ("c", 41),
    ]:
        pipe.process(frame(row))
    with pytest.raises(KeyError):
        pipe.state("a")


def test_held_rows_do_not_expire_and_are_finished_with_their_own_state():
    stages = {"m": sw.Mean().on("x"), "c": sw.RollingMean(3, center=True, min_periods=1).on("x")}
    pipe = pipeline(stages, max_delay="2s")
    pipe.process(frame(("a", 1), ("a", 3), ("b", 50), ("c", 51)))
    assert pipe.stats["rows_held"] == 4
    out = pipe.process(frame(("a", 4)))
    assert (out["t"], list(out["m"]), list(out["c"])) == ([1, 3], [1, 2], [2, 2])
    assert pipe.drain()["m"][-1] == 4


@dataclass
class Items:
    items: list[float] = field(default_factory=list)


@sw.stateful_map(state=Items, output={"n": int})
def hoard(state, row):
    state.items.append(row["x"])
    return len(state.items)


def test_a_timer_does_not_expire_and_fires_on_the_old_state():
    @sw.stateful_map(state=Items, output={"n": int})
    def later(state, row):
        state.items.append(row["x"])
        row.set_timer(after="5s")

    later.on_timer(lambda state, row: len(state.items))
    pipe = pipeline({"n": later})
    out = pipe.process(frame(("a", 1), ("a", 2), ("b", 50), ("b", 51), ("a", 60)))
    assert (out["t"], list(out["n"])) == ([6, 7], [2, 2])
    assert pipe.state("a") == {"n": {"items": [60]}}


@pytest.mark.parametrize("store", [None, "state"])
def test_a_state_past_its_limit_names_its_key_and_commits_nothing(store):
    pipe = pipeline({"n": hoard}, max_state_size="1KiB", store=store)
    pipe.process(frame(*[("pump-7", 1)] * 100))
    with pytest.raises(sw.InputError, match='stage "n", key "pump-7": the state has 1803 bytes'):
        pipe.process(frame(("small", 1), *[("pump-7", 1)] * 100))
    pipe.close()
    assert not Path("state").exists() or state_info("state")["rows"] == 100


def test_a_straggler_does_not_make_its_key_expire():
    rows = frame(("a", 10), ("a", 6), ("b", 22), ("b", 23), ("a", 19))
    assert_close(pipeline(max_delay="5s").process(rows, final=True)["m"][-1], 35 / 3)


def test_rows_that_max_ahead_rejects_do_not_move_the_streams_clock():
    rows = frame(("a", 1), ("b", 1), ("b", 10**9), ("b", 10**9 + 1), ("b", 3), ("a", 3))
    out = pipeline(max_ahead="1m", rejects="bad.csv").process(rows)
    assert list(out["m"]) == [1, 1, 2, 2]


def test_whether_an_expired_key_was_freed_yet_does_not_decide_what_moves_the_clock():
    steady = [(key, time) for time in (4, 8, 12) for key in "bc"]
    rows = [("a", 0), *steady, ("a", 40), ("d", 41), ("c", 16)]
    pipe = pipeline(max_ahead="5s")
    one_by_one = [pipe.process(frame(row))["m"][0] for row in rows]
    assert one_by_one == list(pipeline(max_ahead="5s").process(frame(*rows))["m"])
    assert one_by_one[-3:] == [40, 41, 10]
