"""The kinds of frame and column that `process` takes."""

import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stillwell as sw

KINDS = [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
LONG = "a key of more than twelve bytes: é€😀"


def means(keys, values=(1.0, 10.0, 3.0), **options):
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, **options)
    return pipe, pipe.process({"k": keys, "x": values})["m"].tolist()


def cells(frame, name):
    """A column as a list, with None for whatever its library takes as missing."""
    if isinstance(frame, dict):
        return list(frame[name])
    return pa.table(frame)[name].to_pylist()


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_kind_comes_back_with_its_own_missing_values(kind):
    frame = kind({"k": ["a", None, "a", "a"], "x": [1.0, 2.0, None, 3.0], "note": list("pqrs")})
    stages = {"m": sw.Mean().on("x"), "c": sw.Changed().on("m")}
    pipe = sw.Pipeline(key="k", stages=stages, rejects="bad.jsonl")
    out = pipe.process(frame)
    assert type(out) is type(frame)
    assert cells(out, "note") == ["p", "r", "s"]
    if kind is dict:
        np.testing.assert_array_equal([out["m"], out["c"]], [[1, np.nan, 2], [False, False, True]])
    else:
        assert (cells(out, "m"), cells(out, "c")) == ([1, None, 2], [False, None, True])
    assert len(frame if kind is dict else frame.columns) == 3
    assert json.loads(json.loads(Path("bad.jsonl").read_text())["row"])["note"] == "q"
    assert cells(pipe.process(kind({"k": np.array([], int), "x": np.array([])})), "c") == []


def test_a_pandas_index_is_kept():
    frame = pd.DataFrame({"x": [1.0, 3.0], 5: [0, 0]}, index=["b", "b"])
    out = sw.Pipeline(stages={"m": sw.Mean().on("x")}).process(frame)
    pd.testing.assert_frame_equal(out, frame.assign(m=[1.0, 2.0]))


@pytest.mark.parametrize(
    "keys",
    [
        *(
            np.array([7, 8, 7], kind)
            for kind in (
                "i1",
                "i2",
                "i4",
                "i8",
                "u1",
                "u8",
                "f2",
                "f4",
                "f8",
                ">i4",
                "U3",
                "S3",
                "O",
            )
        ),
        np.array([7, 0, 8, 0, 7])[::-2],
        [7, "007", 7.0],
        [np.int32(7), 7.5, decimal.Decimal(7)],
        np.array([7, 2**63, 7], np.uint64),
        pd.Series([7, 8, 7], dtype="Int64"),
        pd.Series(["7", "8", "7"], dtype="category"),
        pd.Series(["7", "8", "7"], dtype="string[python]"),
        pl.Series(["7", LONG, "7"]),
        pl.Series(["7", "8", "7"], dtype=pl.Categorical),
        pa.chunked_array([["7"], [], [LONG, "7"]]),
        pa.array(["no", "7", "8", "7"], pa.large_string())[1:],
        pa.array([7, 8, 7]).dictionary_encode(),
    ],
    ids=lambda keys: f"{type(keys).__name__}-{getattr(keys, 'dtype', '')}",
)
def test_a_key_is_its_text(keys):
    pipe, found = means(keys)
    assert found == [1, 10, 2]
    assert pipe.state("7") == pipe.state(7.0)
    assert pipe.state("7")["m"]["count"] == 2


def test_text_keys_are_the_same_from_every_library():
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")})
    for column in (list, np.array, pd.Series, pl.Series, pa.array):
        pipe.process({"k": column([LONG]), "x": [1]})
    assert pipe.state(LONG)["m"]["count"] == 5


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        ["1", "NA", "3"],
        np.array([1, np.inf, 3], np.float32),
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
        pd.Series([1, None, 3], dtype="Int8"),
        pl.Series([1, None, 3], dtype=pl.Decimal(9, 2)),
        pa.array([99.0, 1.0, None, 3.0])[1:],
        pa.array([1, None, 3]).dictionary_encode(),
    ],
    ids=lambda values: type(values).__name__,
)
def test_numbers_and_missing_values_come_in_many_types(values):
    np.testing.assert_array_equal(means(["a"] * 3, values)[1], [1, np.nan, 2])


DAYS = [datetime.datetime(2024, 3, 30), datetime.datetime(2024, 4, 1)]


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        ["2024-03-30", "2024-04-01T02:00+02:00"],
        *(np.array(DAYS, f"M8[{unit}]") for unit in ("D", "s", "us", "ns")),
        np.array(DAYS, "M8[ns]").view(np.int64),
        np.array(DAYS, "M8[s]").view(np.int64).astype(float),
        pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        pl.Series(DAYS).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"),
        pl.Series(DAYS).dt.date(),
    ],
    ids=lambda times: type(times).__name__,
)
def test_times_come_in_many_types(times):
    pipe = sw.Pipeline(time="t", stages={"r": sw.Delta(mode="rate").on("x")})
    assert pipe.process({"t": times, "x": [0, 2 * 86400]})["r"][1] == 1
    assert pipe.state()["r"]["times"] == list(np.array(DAYS, "M8[ns]"))


def test_chunks_and_nulls_across_many_batches_match_polars():
    random = np.random.default_rng(1)
    parts = [
        pl.DataFrame({"k": random.integers(0, 50, n), "x": random.normal(9, 1, n)})
        for n in (1, 5000, 2047, 3)
    ]
    frame = pl.concat(parts, rechunk=False).with_columns(
        pl.col("k").cast(pl.String), x=pl.when(pl.col("x") > 8).then("x")
    )
    out = sw.Pipeline(key="k", stages={"e": sw.Ema(alpha=0.1).on("x")}).process(frame)
    expected = frame.select(pl.col("x").ewm_mean(alpha=0.1, ignore_nulls=True).over("k"))["x"]
    np.testing.assert_allclose(out["e"], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"k": [1, None], "x": [1, 2]}, 'row 1: column "k": "" is a missing key'),
        ({"k": [1.0, np.nan], "x": [1, 2]}, "is a missing key"),
        ({"k": [1], "x": [{}]}, 'column "x": {} is not a number'),
        ({"k": [1, 2], "x": [1]}, "has 1 rows"),
        ({"k": [1], "x": np.ones((1, 2))}, "one dimension"),
        ({"k": [1], "X": [1]}, 'did you mean "X"'),
        ({"k": [1], "x": [1], "m": [1]}, 'already has a column "m"'),
        ([1, 2], "expected a dict of arrays"),
    ],
)
def test_a_bad_frame_is_refused_whole(frame, message):
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")})
    with pytest.raises(ValueError, match=message):
        pipe.process(frame)
    assert pipe.stats["keys"] == 0


def test_long_integers_in_a_list_stay_apart():
    assert means([2**63 + 1, 2**63 + 2, 5])[1] == [1, 10, 3]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (datetime.date(2020, 1, 2), "2020-01-02"),
        (DAYS[0], "2024-03-30T00:00:00Z"),
        (True, "true"),
        (datetime.datetime(2020, 1, 2, 3, 4, 5, 600_000), "2020-01-02T03:04:05.600Z"),
    ],
)
def test_a_typed_key_has_one_text(cell, text):
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")})
    for column in (list, pd.Series, pl.Series, pa.array):
        pipe.process({"k": column([cell]), "x": [1]})
    assert pipe.state(text)["m"]["count"] == pipe.state(cell)["m"]["count"] == 4


def test_labels_need_not_be_texts():
    out = sw.Pipeline(key=0, stages={"m": sw.Mean().on(1)}).process(
        pd.DataFrame([[1, 10], [2, 20]])
    )
    assert list(out["m"]) == [10, 20]


def test_doubtful_times_are_not_taken_in_silence():
    def rate(times, **options):
        pipe = sw.Pipeline(time="t", stages={"r": sw.Delta(mode="rate").on("x")}, **options)
        return pipe.process({"t": times, "x": [0, 86400]})["r"][1]

    seconds = [1_700_000_000, 1_700_086_400]
    assert rate(seconds) == rate(pd.period_range("2020-01-01", periods=2)) == 1
    with pytest.raises(sw.InputError, match="is a duration"):
        rate(np.array([0, 1], "m8[ns]"))
    for unit in ("M", "D"):
        with pytest.raises(sw.InputError, match="1678 to 2261"):
            rate(np.array(["2024-01", "9999-02"], f"M8[{unit}]"))


def test_a_rejected_row_is_kept_as_strict_json():
    frame = {"k": pa.array([None, "a"]), "x": np.array([np.nan, 1]), "l": pl.Series([[1, 2], [3]])}
    out = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, rejects="bad.jsonl").process(frame)
    assert json.loads(Path("bad.jsonl").read_text())["row"] == '{"k": null, "x": null, "l": [1, 2]}'
    assert (out["k"].to_pylist(), out["l"].to_list()) == (["a"], [[3]])
