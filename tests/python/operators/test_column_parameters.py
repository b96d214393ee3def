"""Parameters that come from a column: `threshold`'s levels and `mean`'s weight."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close, stillwell

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=200)
WEIGHTS = RANDOM.gamma(2, size=200)
ROWS = np.column_stack([X, WEIGHTS])
AVERAGES = [np.average(X[:n], weights=WEIGHTS[:n]) for n in range(1, 201)]


@pytest.mark.parametrize("weight", ["w", sw.col("w")])
def test_the_weighted_mean_matches_numpy(weight):
    assert_close(sw.Mean(weight=weight).update_many(ROWS), AVERAGES)
    pipe = sw.Pipeline(stages={"m": sw.Mean(weight=weight).on("x")})
    assert_close(pipe.process({"w": WEIGHTS, "x": X})["m"], AVERAGES)


def test_weighted_means_merge():
    head, tail = sw.Mean(weight="w"), sw.Mean(weight="w")
    head.update_many(ROWS[:70])
    tail.update_many(ROWS[70:])
    assert_close(head.merge(tail).state["mean"], AVERAGES[-1])
    with pytest.raises(sw.UsageError, match="only the same operator"):
        head.merge(sw.Mean())


def test_a_constant_has_a_constant_weighted_mean():
    rows = np.column_stack([np.full(200, 0.1), WEIGHTS])
    assert set(sw.Mean(weight="w").update_many(rows)) == {0.1}


def test_a_missing_or_negative_weight_skips_the_row():
    rows = np.array([[9, 0], [1, 1], [9, np.nan], [9, -1], [np.nan, 5], [9, 0], [4, 2]])
    nan = np.nan
    assert_close(sw.Mean(weight="w").update_many(rows), [nan, 1, nan, nan, nan, 1, 3])


@pytest.mark.parametrize(("name", "expected"), [("above", X > WEIGHTS), ("below", X < WEIGHTS)])
def test_a_level_is_compared_row_by_row(name, expected):
    pipe = sw.Pipeline(stages={"t": sw.Threshold(**{name: sw.col("limit")}).on("x")})
    assert list(pipe.process({"limit": WEIGHTS, "x": X})["t_active"]) == list(expected)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("names", [["above"], ["below"], ["above", "below"]])
def test_constant_columns_act_as_numbers(names, invert):
    params = {"above": 0.5, "below": -0.5, "hold": 2, "invert": invert}
    plain = sw.Threshold(**params)
    columns = sw.Threshold(**params | {name: sw.col(name) for name in names})
    rows = np.column_stack([X, *(np.full(200, params[name]) for name in names)])
    np.testing.assert_equal(columns.update_many(rows), plain.update_many(X))
    assert list(columns.state) == list(plain.state)


def test_a_missing_level_neither_counts_nor_interrupts():
    threshold = sw.Threshold(sw.col("limit"), hold=2)
    assert [threshold.update([2, it]).started for it in (1, None, 1)] == [False, None, True]


@pytest.mark.parametrize(("invert", "outside"), [(False, 0), (True, 4)])
def test_crossed_levels_do_not_flap(invert, outside):
    threshold = sw.Threshold(above=1, below=sw.col("low"), invert=invert)
    active = [threshold.update([x, 3]).active for x in (2, 2, 2, outside)]
    assert active == [True, True, True, False]


def test_named_columns_are_matched_by_name():
    assert sw.Mean(weight="w").update({"w": 2, "x": 5}) == 5
    assert_close(sw.Mean(weight="w").update_many(pd.DataFrame({"w": WEIGHTS, "x": X})), AVERAGES)
    with pytest.raises(sw.UsageError, match='no column "w"'):
        sw.Mean(weight="w").update({"v": 2, "x": 5})


def test_a_column_survives_repr_and_pickle():
    chain = sw.Threshold(sw.col("limit")) | sw.Sum()
    assert "above=col('limit')" in repr(chain)
    assert eval(repr(chain), vars(sw)).description == chain.description
    chain.update([2, 1])
    assert pickle.loads(pickle.dumps(chain)).update([4, 3]) == 2


def test_a_description_has_the_column_as_a_text():
    description = sw.Threshold({"col": "limit"}).description
    assert json.loads(json.dumps(description))["above"] == "limit"
    assert sw.Mean().description == {"op": "mean"}


def test_the_command_takes_a_bare_name():
    stages = ["--stage", "hot=threshold(x, above=limit)", "--stage", "m=mean(x, weight=limit)"]
    out = stillwell("run", *stages, "--output-format", "jsonl", stdin="x,limit\n2,1\n6,7\n").stdout
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["hot_active"], row["m"]) for row in rows] == [(True, 2), (False, 5.5)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Threshold("30"), r"expected a number.*col\('30'\)"),
        (lambda: sw.Threshold(sw.col("")), "must not be empty"),
        (lambda: sw.Threshold({"column": "limit"}), "above: expected a column"),
        (lambda: sw.Mean(weight=2), "weight: expected a column"),
        (lambda: sw.Mean(weight="w").update(1.0), "takes 2 inputs, not 1"),
        (lambda: sw.Delta() | sw.Threshold(sw.col("limit")), "can only start a chain"),
    ],
)
def test_a_wrong_column_is_refused(call, message):
    with pytest.raises(sw.UsageError, match=message):
        call()
