"""Long frames, whose keys are looked up ahead and whose rows may be grouped by key."""

import numpy as np
import pandas as pd
import pytest

import stillwell as sw

ROWS = 400_000
each_count = pytest.mark.parametrize("workers", [1, 3])


def readings(keys):
    random = np.random.default_rng(1)
    x = np.where(random.random(ROWS) < 0.002, np.nan, random.normal(size=ROWS))
    return pd.DataFrame({"k": keys, "t": np.arange(ROWS), "x": x})


@each_count
@pytest.mark.parametrize(
    "make",
    [
        lambda: sw.RollingMean(20),
        lambda: sw.RollingStd(7),
        lambda: sw.RollingMax("100s"),
        lambda: sw.RollingMedian(21),
        lambda: sw.RollingQuantile(50, q=0.3),
        lambda: sw.RollingWeighted([1, -2, 0.5]),
        lambda: sw.Lag(3),
        lambda: sw.Delta(mode="rate"),
    ],
)
def test_rows_grouped_by_key_give_the_bits_that_short_frames_do(make, workers):
    given = readings(np.random.default_rng(2).zipf(1.5, ROWS) % 200)
    settings = {"key": "k", "time": "t", "time_unit": "s", "stages": {"y": make().on("x")}}
    short = sw.Pipeline(**settings, workers=1)
    expected = [short.process(given[at : at + 4000]).y for at in range(0, ROWS, 4000)]
    found = sw.Pipeline(**settings, workers=workers).process(given).y
    np.testing.assert_array_equal(found, np.concatenate(expected))
    assert found.count() > 0.5 * ROWS


@each_count
@pytest.mark.parametrize("as_text", [False, True])
def test_keys_that_keep_arriving_are_counted_as_pandas_does(as_text, workers):
    keys = np.random.default_rng(3).integers(-5, np.arange(ROWS) // 2 + 1)
    given = readings([f"device number {key:09}" for key in keys] if as_text else keys)
    found = sw.Pipeline(key="k", stages={"n": sw.Count()}, workers=workers).process(given)
    np.testing.assert_array_equal(found.n, given.groupby("k").cumcount() + 1)


@each_count
def test_keys_that_expire_within_a_frame_start_again(workers):
    given = readings(np.random.default_rng(4).integers(0, 5000, ROWS))
    settings = {"key": "k", "time": "t", "time_unit": "s", "ttl": "6000s", "workers": workers}
    found = sw.Pipeline(stages={"n": sw.Count()}, **settings).process(given)
    life = (given.groupby("k").t.diff() > 6000).groupby(given.k).cumsum()
    np.testing.assert_array_equal(found.n, given.groupby([given.k, life]).cumcount() + 1)


def test_the_time_of_parallel_work_is_reported():
    given = readings(np.arange(ROWS) % 100)[:50_000]
    with sw.Pipeline(key="k", stages={"drift": sw.Ks().on("x")}, workers=2) as pipe:
        assert pipe.workers["parallel_seconds"] == pipe.workers["caller_seconds"] == 0
        pipe.process(given)
        assert pipe.workers["parallel_seconds"] > 0
        assert pipe.workers["caller_seconds"] > 0
