"""A stage reads a held cell of an uncommon type as it reads one that was not held."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import stillwell as sw

EAST = dt.timezone(dt.timedelta(hours=2))


@pytest.mark.parametrize(
    ("cell", "stage", "expected"),
    [
        (Decimal("1.5"), sw.Sum().on("x"), [1.5, 3]),
        (Decimal("4"), sw.Last().on("x"), [4, 4]),
        (2**70, sw.Sum().on("x"), [2.0**70, 2.0**71]),
        (dt.date(2025, 1, 2), sw.Last().on("x"), ["2025-01-02"] * 2),
        (dt.datetime(2025, 1, 1, 3, tzinfo=EAST), sw.Expr("hour(x)"), [1, 1]),
        (pd.Timestamp("2025-01-01 04:00"), sw.Expr("hour(x)"), [4, 4]),
        (np.datetime64("2025-01-01T05:00"), sw.Expr("hour(x)"), [5, 5]),
        (UUID(int=1), sw.Last().on("x"), ["00000000-0000-0000-0000-000000000001"] * 2),
        (b"on", sw.Last().on("x"), ["on", "on"]),
    ],
)
def test_a_reordered_row_gives_the_same_result_across_a_restart(cell, stage, expected):
    job = {"key": "k", "time": "t", "max_delay": "1m", "stages": {"y": stage}}
    first, second = ({"k": ["a"], "t": [t], "x": np.array([cell], object)} for t in (1.0, 2.0))
    with sw.Pipeline(**job, store="state") as pipe:
        pipe.process(first)
    with sw.Pipeline(**job, store="state") as pipe:
        found = pipe.process(second, final=True)
    assert list(found["y"]) == expected
    assert list(found["x"]) == [cell, cell]


def test_a_row_returns_to_its_decimal_key_after_a_stage_with_another():
    stages = {"site": sw.RollingMean(3, center=True).on("x").by("s"), "n": sw.Count()}
    given = {"k": [Decimal("1.5")] * 3, "s": ["north"] * 3, "x": [1.0, 2, 3]}
    pipe = sw.Pipeline(key="k", stages=stages)
    assert list(pipe.process(given, final=True)["n"]) == [1, 2, 3]
    assert "n" in pipe.state(Decimal("1.5"))


def test_a_step_gives_an_infinite_result_as_it_is():
    step = sw.Step(sw.Pipeline(key="k", stages={"y": sw.Delta(mode="percent").on("x")}))
    rows = step(None, [{"k": 1, "x": 0.0}, {"k": 1, "x": 1.0}]).rows
    assert [row["y"] for row in rows] == [None, np.inf]
