"""A window is never cut short, counters reset only when they do, and limits are refused at once."""

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import ROOT, assert_close, stillwell

MILLISECONDS = np.arange(1_200_000).astype("datetime64[ms]")


def test_a_duration_holds_more_than_a_million_rows():
    ones = np.ones(len(MILLISECONDS))
    assert sw.RollingSum("1h").update_many(ones, time=MILLISECONDS)[-1] == 1_200_000
    assert sw.Lag("1100s").update_many(ones.cumsum(), time=MILLISECONDS)[-1] == 100_000


@pytest.mark.parametrize(
    "make",
    [
        lambda most: sw.RollingSum("20ms", max_rows=most),
        lambda most: sw.RollingMedian("20ms", center=True, max_rows=most),
        lambda most: sw.Lag("20ms", max_rows=most),
        lambda most: sw.Delta("20ms", mode="counter", max_rows=most),
        lambda most: sw.Zscore(window="20ms", max_rows=most),
    ],
)
def test_past_max_rows_is_an_error(make):
    rows = {"t": MILLISECONDS[:100], "x": np.arange(100.0)}
    tight = make(15)
    with pytest.raises(sw.InputError, match="more than 15 rows, which is its max_rows"):
        tight.update_many(rows["x"], time=rows["t"])
    assert repr(tight.state) == repr(make(15).state)
    with pytest.raises(sw.InputError, match=r'stage "s".*max_rows'):
        sw.Pipeline(time="t", stages={"s": make(15).on("x")}).process(rows)
    np.testing.assert_equal(*(make(it).update_many(rows["x"], time=rows["t"]) for it in (21, 999)))


def test_a_store_goes_on_under_a_higher_max_rows():
    for most, end in ((10, 5), (100, 50)):
        stages = {"s": sw.RollingSum("1h", max_rows=most).on("x")}
        with sw.Pipeline(time="t", stages=stages, store="state") as pipe:
            out = pipe.process({"t": MILLISECONDS[end : 2 * end], "x": np.ones(end)})
    assert out["s"][-1] == 55


def gains(values, **parameters):
    counter = sw.Delta(mode="counter", **parameters)
    return counter.update_many(values, time=np.arange(len(values)).astype("datetime64[s]"))[1:]


def test_a_small_fall_of_a_counter_is_jitter():
    assert_close(gains([812.4, 812.3, 812.4, 813.4, 5, 7]), [0, 0, 1, 5, 2])


def test_a_counter_that_wraps():
    assert list(gains([2**32 - 10, 5, 1000, 3], wrap=2**32)) == [15, 995, 3]


def test_what_the_reference_says_of_pandas_holds_after_a_nan():
    x = pd.Series([1, np.nan, np.nan, 4, 2, np.nan, 8])
    reference = (ROOT / "docs" / "operators.md").read_text()
    assert "ignore_na=True" in stillwell("ops", "ema").stdout
    assert "dropna()" in reference
    expected = x.ewm(alpha=0.3, ignore_na=True).mean().where(x.notna())
    assert_close(sw.Ema(alpha=0.3).update_many(x), expected)
    assert_close(sw.Delta().update_many(x), x.dropna().diff().reindex(x.index))


def test_huge_expressions_and_kernels_are_refused():
    with pytest.raises(sw.UsageError, match="at most 16,384 bytes"):
        sw.Expr("+".join(["x"] * 200_000))
    with pytest.raises(sw.UsageError, match="window"):
        sw.Savgol(window=99_999_999)
    with pytest.raises(sw.UsageError, match="window"):
        sw.RollingWeighted(kernel="triangular", window=99_999_999)
