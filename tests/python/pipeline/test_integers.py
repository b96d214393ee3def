"""Integers as times, as values and as keys."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw
from support import stillwell

EPOCH = 1_700_000_000
RATE = {"rate": sw.Delta(mode="rate").on("x")}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_small_integer_times_need_a_unit(make):
    frame = make({"t": [0, 10], "x": [0, 100]})
    with pytest.raises(sw.InputError, match="time_unit"):
        sw.Pipeline(time="t", stages=RATE).process(frame)
    out = sw.Pipeline(time="t", time_unit="s", stages=RATE).process(frame)
    assert np.asarray(out["rate"])[1] == 10


def test_so_do_a_lone_operators():
    with pytest.raises(sw.InputError, match="time_unit"):
        sw.Delta(mode="rate").update_many([0, 100], time=[0, 10])
    with pytest.raises(sw.InputError, match="time_unit"):
        sw.Delta(mode="rate").update(0, 10)
    assert sw.Delta(mode="rate").update_many([0, 100], time=[0, 10], time_unit="ms")[1] == 10_000


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_the_size_of_an_epoch_count_tells_its_unit(per_second):
    times = [EPOCH * per_second, (EPOCH + 10) * per_second]
    assert sw.Pipeline(time="t", stages=RATE).process({"t": times, "x": [0, 100]})["rate"][1] == 10
    assert sw.Delta(mode="rate").update_many([0, 100], time=times)[1] == 10
    rate = sw.Delta(mode="rate")
    assert [rate.update(x, t) for x, t in zip([0, 100], times, strict=True)][1] == 10


def test_a_date_with_its_hour_is_not_taken_for_seconds():
    with pytest.raises(sw.InputError, match="%Y%m%d%H"):
        sw.Pipeline(time="t", stages=RATE).process({"t": [2026010123], "x": [0]})


def test_a_store_that_took_seconds_for_nanoseconds_warns():
    with sw.Pipeline(time="t", time_unit="ns", stages=RATE, store="state") as pipe:
        pipe.process({"t": [EPOCH], "x": [0]})
    with pytest.warns(match="January 1970"):
        sw.Pipeline(time="t", stages=RATE, store="state").close()


def test_a_store_keeps_its_unit():
    with sw.Pipeline(time="t", time_unit="ms", stages=RATE, store="state") as pipe:
        pipe.process({"t": [EPOCH], "x": [0]})
    with sw.Pipeline(time="t", stages=RATE, store="state") as pipe:
        assert pipe.process({"t": [EPOCH + 10], "x": [100]})["rate"][0] == 10_000


@pytest.mark.parametrize(("first", "second"), [(1, 1000), (1000, 1), (10**6, 1000)])
@pytest.mark.parametrize("in_one_run", [True, False])
def test_a_device_that_counts_another_unit_gives_bad_rows(first, second, in_one_run):
    job = ["run", "-i", "in.csv", "--key", "k", "--time", "t", "--stage", "r=delta(x, mode=rate)"]
    job += ["--state", "state"]
    Path("in.csv").write_text(text := f"k,t,x\na,{EPOCH * first},0\n")
    if not in_one_run:
        stillwell(*job)
    Path("in.csv").write_text(text + f"b,{EPOCH * second},0\n")
    message = stillwell(*job, status=3).stderr
    assert "line 3" in message
    assert "is a time of this century in" in message


def test_integers_that_a_float_would_round_are_refused():
    values = [2**60 + 100 * i for i in range(1, 5)]
    with pytest.raises(sw.InputError, match="cannot hold exactly"):
        sw.Delta().update_many(np.array(values))
    with pytest.raises(sw.InputError, match="cannot hold exactly"):
        sw.Delta().update(values[0])
    with pytest.raises(sw.InputError, match="cannot hold exactly"):
        sw.Pipeline(stages={"d": sw.Delta().on("x")}).process({"x": values})
    for text in ("x\n{}\n", '{{"x": {}}}\n'):
        done = stillwell("run", "--stage", "d=delta(x)", stdin=text.format(values[0]), status=3)
        assert "cannot hold exactly" in done.stderr
    assert sw.Delta().update_many([2**60, 2**60 + 256])[1] == 256


LONG = ["0.12345678901234567891", "0.12345678901234567892"]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_long_decimal_keys_stay_apart(make):
    frame = make({"k": [Decimal(it) for it in LONG], "x": [1.0, 3.0]})
    out = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}).process(frame)
    assert list(np.asarray(out["m"])) == [1, 3]


def test_so_they_do_in_json():
    text = "".join(f'{{"k": {key}, "x": {x}}}\n' for key, x in zip(LONG, [1, 3], strict=True))
    done = stillwell("run", "--key", "k", "--stage", "m=mean(x)", "--columns", "m", stdin=text)
    assert done.stdout.split() == ['{"m":1.0}', '{"m":3.0}']
