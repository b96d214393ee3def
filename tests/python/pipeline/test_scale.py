"""Workers and the memory limit, from Python."""

import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close, state_info


def frame_of(rows, keys, seed=1):
    generator = np.random.default_rng(seed)
    return pd.DataFrame({"k": generator.integers(0, keys, rows), "x": generator.normal(size=rows)})


def smoothed(frame):
    return frame.groupby("k").x.ewm(alpha=0.1).mean().droplevel(0).sort_index()


def smoother(**options):
    return sw.Pipeline(key="k", stages={"s": sw.Ema(alpha=0.1).on("x")}, **options)


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def count(state, row):
    state.count += 1
    return {"n": state.count}


@pytest.mark.parametrize("limit", [None, "100KiB"])
def test_a_python_handler_between_spread_stages_gives_the_same_frame(limit):
    frame = frame_of(20_000, 300)
    stages = {
        "before": sw.Ks(window=10, reference_size=20).on("x"),
        "count": count,
        "after": sw.RollingStd(5, center=True).on("before_score"),
    }
    expected = sw.Pipeline(key="k", stages=stages, workers=1).process(frame, final=True)
    assert list(expected["count"]) == list(frame.groupby("k").cumcount() + 1)
    with sw.Pipeline(key="k", stages=stages, store="state", memory_limit=limit) as pipe:
        parts = []
        for first, workers in enumerate((2, 3, 8, 1, 5)):
            assert pipe.rescale(workers)["to"] == pipe.workers["count"] == workers
            parts.append(pipe.process(frame[4000 * first : 4000 * (first + 1)]))
        found = pd.concat([*parts, pipe.drain()]).sort_index()
        assert pipe.workers["rows_spread"] > 0
        assert (pipe.stats["keys_evicted"] > 0) == bool(limit)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_another_thread_may_rescale_during_a_run():
    class Waiting(sw.Source):
        def read(self, position):
            yield frame[:5000], 1
            thread = threading.Thread(target=pipe.rescale, args=[5])
            thread.start()
            thread.join()
            yield frame[5000:], 2

    frame = frame_of(10_000, 50)
    pipe = smoother(workers=2)
    assert pipe.run(Waiting(), "out.csv")["workers"] == 5
    assert_close(pd.read_csv("out.csv").s, smoothed(frame), atol=1e-12)


def test_auto_grows_with_a_backlog_and_shrinks_without_one():
    pipe = smoother(workers="auto")
    most = smoother().workers["count"]
    assert (pipe.workers["count"], pipe.workers["auto"]) == (1, True)
    busy = {name: column.to_numpy() for name, column in frame_of(2_000_000, 1000).items()}
    deadline = time.monotonic() + 120
    while pipe.workers["count"] < most:
        pipe.process(busy)
        assert time.monotonic() < deadline
    while pipe.workers["count"] > 1:
        time.sleep(0.05)
        pipe.process({"k": [1], "x": [1.0]})
        assert time.monotonic() < deadline


@pytest.mark.parametrize("workers", [0, -1, 1.5, 257, "many", True])
def test_a_wrong_number_of_workers_is_refused(workers):
    with pytest.raises(sw.UsageError, match="from 1 to 256, or auto"):
        smoother(workers=workers)
    with pytest.raises(sw.UsageError, match="from 1 to 256, or auto"):
        smoother().rescale(workers)


def test_evicted_keys_come_back_and_are_still_counted_and_shown():
    frame = frame_of(200_000, 50_000)
    with smoother(store="state", memory_limit="200KiB") as pipe:
        parts = [pipe.process(frame[first : first + 5000]) for first in range(0, 200_000, 5000)]
        assert pipe.stats["keys"] == state_info("state")["keys"] == frame.k.nunique()
        assert pipe.stats["keys_in_memory"] < 5000
        expected = smoothed(frame)
        for key, last in expected.groupby(frame.k).last().head(50).items():
            assert_close(pipe.state(key)["s"]["value"], last, atol=1e-12)
    assert_close(pd.concat(parts).s, expected, atol=1e-12)


def test_a_restart_loads_keys_as_they_are_needed():
    frame = frame_of(1_200_000, 400_000)
    with smoother(store="state") as pipe:
        pipe.process(frame[:1_000_000])
        keys = pipe.stats["keys"]
    with smoother(store="state") as pipe:
        assert pipe.stats["keys"] == keys
        assert pipe.stats["keys_in_memory"] < keys / 5
        out = pipe.process(frame[1_000_000:])
        assert pipe.stats["keys_in_memory"] == pipe.stats["keys"] == frame.k.nunique()
    weights = 0.9 ** frame.groupby("k").cumcount(ascending=False)
    last = (weights * frame.x).groupby(frame.k).sum() / weights.groupby(frame.k).sum()
    found = out.groupby("k").s.last()
    assert_close(found, last[found.index], atol=1e-12)


@pytest.mark.parametrize("restarts", [False, True])
def test_cold_keys_expire_too_unless_they_have_rows_waiting(restarts):
    def open_pipeline():
        stages = {"around": sw.RollingMean(3, center=True).on("x")}
        options = {"time": "t", "time_unit": "ns", "ttl": "3000ns", "memory_limit": "100KiB"}
        return sw.Pipeline(key="k", stages=stages, store="state", **options)

    # One key in ten has a value, so its last row waits. Then a single key moves the clock.
    rows = np.arange(400_000)
    keys = np.where(rows < 100_000, rows // 20, -1)
    frame = pd.DataFrame({"k": keys, "t": rows // 20, "x": np.where(keys % 10, np.nan, 1)})
    pipe = open_pipeline()
    for first in range(0, len(rows), 10_000):
        pipe.process(frame[first : first + 10_000])
        assert pipe.stats["keys_in_memory"] < 1000
        if restarts:
            pipe.close()
            pipe = open_pipeline()
    assert (pipe.stats["keys"], pipe.stats["rows_held"]) == (501, 500)
    assert pipe.state(10)
    with pytest.raises(KeyError):
        pipe.state(11)
    assert list(pipe.drain().k) == list(range(0, 5000, 10))


def test_keys_that_come_and_go_between_two_commits_never_reach_the_store():
    rows = np.arange(300_000)
    with smoother(store="state", time="t", time_unit="ns", ttl="10ns") as pipe:
        pipe.process({"k": rows, "t": rows, "x": rows})
        assert sum(file.stat().st_size for file in Path("state").iterdir()) < len(rows)


@pytest.mark.parametrize("store", [None, "state"])
def test_cleared_keys_are_not_counted(store):
    @sw.stateful_map(state=Seen, output={"n": int})
    def forget(state, row):
        row.clear_state()

    with sw.Pipeline(key="k", stages={"forget": forget}, store=store) as pipe:
        pipe.process({"k": np.arange(500)})
        assert pipe.stats["keys"] == 0


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_has_workers_of_its_own():
    frame = frame_of(20_000, 100)
    stages = {"drift": sw.Ks(window=10, reference_size=20).on("x")}
    expected = sw.Pipeline(key="k", stages=stages, workers=1).process(frame)[10_000:]
    pipe = sw.Pipeline(key="k", stages=stages, workers=4)
    pipe.process(frame[:10_000])
    child = os.fork()
    if child == 0:
        try:
            os._exit(0 if pipe.process(frame[10_000:]).equals(expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
