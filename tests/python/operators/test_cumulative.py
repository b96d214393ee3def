"""`count`, `sum`, `min`, `max`, `first` and `last`."""

import math

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close

VALUES = pd.Series(np.random.default_rng(1).normal(size=200)).mask(np.arange(200) % 7 < 2)
EXPECTED = {
    sw.Count: VALUES.notna().cumsum(),
    sw.Sum: VALUES.cumsum(),
    sw.Min: VALUES.cummin(),
    sw.Max: VALUES.cummax(),
    sw.First: VALUES.mask(VALUES.notna(), VALUES.dropna().iloc[0]),
    sw.Last: VALUES,
}
each_operator = pytest.mark.parametrize("kind", EXPECTED)


@each_operator
def test_every_prefix_matches_pandas(kind):
    assert_close(kind().update_many(VALUES.to_numpy()), EXPECTED[kind].to_numpy(float))


@each_operator
@pytest.mark.parametrize("cut", [0, 2, 3, 100, 200])
def test_merged_parts_equal_the_whole(kind, cut):
    head, tail, whole = kind(), kind(), kind()
    for row, x in enumerate(VALUES):
        (head if row < cut else tail).update(x)
        whole.update(x)
    field = "count" if kind is sw.Count else "value"
    assert_close(head.merge(tail).state[field], whole.state[field])


def test_the_sum_is_compensated():
    values = [1e15, *[0.01] * 1000, -1e15]
    assert_close(sw.Sum().update_many(values)[-1], math.fsum(values))


def test_a_value_that_would_overflow_the_sum_is_missing():
    assert_close(sw.Sum().update_many([1e308, 1e308, -1e308]), [1e308, np.nan, 0])


def test_count_without_an_input_counts_rows():
    count = sw.Count()
    assert [count.update(x) for x in (None, (), 5.0, np.inf, [])] == [0, 1, 2, 2, 3]
    assert list(count.update_many(np.empty((2, 0)), time=[1, 2], time_unit="s")) == [4, 5]
    with pytest.raises(sw.UsageError, match="no columns"):
        count.update_many(np.empty((2, 0)))


def test_count_as_a_stage_counts_rows_or_values():
    stages = {"rows": sw.Count().on(), "values": sw.Count().on("x")}
    out = sw.Pipeline(key="k", stages=stages).process({"k": [1, 2, 1], "x": [np.nan, 1, 2]})
    assert (list(out["rows"]), list(out["values"])) == ([1, 1, 2], [0, 1, 1])
