"""With no max_delay, a row that steps back in time is late wherever a stage uses time."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import stillwell

DAYS = np.array(["2026-01-03", "2026-01-01", "2026-01-02"], "datetime64[ns]")
TIMED = [
    sw.RollingSum("2d"),
    sw.RollingMean("2d", center=True),
    sw.Ema(halflife="1d"),
    sw.Delta(mode="rate"),
    sw.Lag("1d"),
    sw.Kinematic(),
    sw.Threshold(above=1, hold="5s"),
    sw.Mean() | sw.RollingMax("1d"),
]


@pytest.mark.parametrize("operator", TIMED, ids=repr)
def test_an_unsorted_frame_is_refused_whole(operator):
    pipe = sw.Pipeline(time="t", stages={"s": operator.on("x")})
    with pytest.raises(sw.InputError, match=r"is late.*max_delay"):
        pipe.process({"t": DAYS, "x": [10, 20, 40]})
    assert len(pipe.process({"t": np.sort(DAYS), "x": [20, 40, 10]}, final=True)["t"]) == 3


@pytest.mark.parametrize("operator", TIMED, ids=repr)
def test_a_lone_operator_raises_and_keeps_its_state(operator):
    own = sw._operator.from_description(operator.description)
    with pytest.raises(sw.InputError, match=r"is late.*max_delay"):
        own.update_many([10, 20, 40], time=DAYS)
    own.update(10, DAYS[0])
    before = repr(own.state)
    with pytest.raises(sw.InputError, match="is late"):
        own.update(20, DAYS[1])
    assert repr(own.state) == before


def test_max_delay_gives_the_sums_of_pandas():
    frame = pd.DataFrame({"t": DAYS, "x": [10.0, 20, 40]})
    pipe = sw.Pipeline(time="t", max_delay="3d", stages={"s": sw.RollingSum("2d").on("x")})
    expected = frame.sort_values("t").rolling("2D", on="t").sum().x
    assert pipe.process(frame, final=True).s.to_dict() == expected.to_dict()


def test_only_a_keys_own_rows_count_and_only_where_a_stage_uses_time():
    rows = {"k": list("abc"), "t": DAYS, "x": [10, 20, 40]}
    keyed = sw.Pipeline(key="k", time="t", stages={"s": sw.RollingSum("2d").on("x")})
    assert list(keyed.process(rows)["s"]) == [10, 20, 40]
    untimed = sw.Pipeline(time="t", stages={"s": sw.RollingSum(2, min_periods=1).on("x")})
    assert list(untimed.process(rows)["s"]) == [10, 30, 60]


def test_a_far_off_row_is_named_and_its_key_can_be_reset(store):
    job = ["run", "-i", "in.csv", "-o", "out.csv", "--key", "k", "--time", "t", "--state", store]
    job += ["--stage", "hot=threshold(x, above=5, hold=5s)"]
    good = [f"a,2026-01-01T00:00:{second:02},9\n" for second in range(20)]
    Path("in.csv").write_text("".join(["k,t,x\n", good[0], "a,2100-01-01,0\n", *good[1:]]))
    message = stillwell(*job, status=3).stderr
    for words in ("line 4", "is late", "2100-01-01", "max_ahead", "DELETE FROM hot"):
        assert words in message
    stillwell("state", "sql", store, "DELETE FROM hot WHERE k = 'a'")
    stillwell(*job)
    assert pd.read_csv("out.csv").hot_started.sum() == 1


def test_late_rows_go_to_the_rejects_also_after_a_restart():
    job = ["run", "-i", "in.csv", "-o", "out.csv", "--time", "t", "--state", "state"]
    job += ["--stage", "s=rolling_sum(x, window=2d)", "--rejects", "bad.csv"]
    text = "t,x\n2026-01-03,10\n"
    for more in ("", "2026-01-01,20\n2026-01-03,1\n2026-01-02,40\n"):
        Path("in.csv").write_text(text + more)
        stillwell(*job)
    assert list(pd.read_csv("out.csv").s) == [10, 11]
    with open("bad.csv") as file:
        assert [row["line"] for row in csv.DictReader(file)] == ["3", "5"]


def test_closing_with_held_rows_and_no_store_warns():
    stages = {"m": sw.RollingMean(3, center=True).on("x")}
    with pytest.warns(UserWarning, match="1 held row"), sw.Pipeline(stages=stages) as pipe:
        pipe.process({"x": [1, 2, 3]})
    with sw.Pipeline(stages=stages, store="state") as pipe:
        pipe.process({"x": [1, 2, 3]})


def test_a_runs_warnings_are_python_warnings():
    Path("in.csv").write_text("A title\n\nk,x\na,1\n")
    with pytest.warns(UserWarning, match="lines above its header") as caught:
        sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}).run("in.csv", "out.csv")
    assert [it.filename for it in caught] == [__file__]
