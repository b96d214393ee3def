"""Centred windows, and rows that come back whole after they were held."""

import datetime
import decimal
import filecmp
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillwell as sw
from following import Running, append, lines_of
from support import (
    ROOT,
    SECOND,
    assert_close,
    data_file,
    exact_std,
    instants,
    state_info,
    stillwell,
)

VALUES = st.lists(st.one_of(st.none(), st.integers(-50, 50)), max_size=40)


@given(VALUES, st.integers(1, 9), st.booleans())
def test_a_centred_count_window_equals_pandas_on_the_rows_that_have_values(
    values, window, any_size
):
    series = pd.Series(values, dtype=float)
    options = {"center": True, "min_periods": 1 if any_size else None}
    windows = series.dropna().rolling(window, **options)
    for kind, expected in [
        (sw.RollingMean, windows.mean()),
        (sw.RollingStd, windows.apply(lambda part: exact_std(list(part)), raw=True)),
    ]:
        found = kind(window, **options).update_many(series, final=True)
        assert_close(found, expected.reindex(series.index))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-50, 50)), max_size=40), st.integers(1, 9))
def test_a_centred_duration_equals_pandas(steps, seconds):
    times = np.cumsum([gap for gap, _ in steps], dtype=np.int64) * SECOND
    series = pd.Series([x for _, x in steps], pd.to_datetime(times), dtype=float)
    found = sw.RollingMean(f"{seconds}s", center=True).update_many(
        series, instants(times), final=True
    )
    assert_close(found, series.rolling(f"{seconds}s", center=True).mean(), atol=1e-12)


def test_two_rows_a_day_share_their_window():
    days = np.repeat(np.arange(4), 2).astype("M8[D]")
    found = sw.RollingMean("2d", center=True).update_many(
        [1, 2, 4, 8, 16, 32, 64, 128], days, final=True
    )
    assert list(found) == [3.75, 3.75, 15, 15, 60, 60, 96, 96]


def test_update_gives_what_is_due_and_flush_ends_the_segment():
    chain = sw.RollingMean(3, center=True, min_periods=1) | sw.Delta()
    assert chain.update(2) == []
    assert chain.update(None) == []
    assert len(chain.update(4)) == 2
    assert chain.update(9) == [2]
    assert chain.flush() == [1.5]
    assert list(chain.update_many([100], final=True)) == [93.5]


def centred_means(window, in_pandas):
    job = ["run", "--key", "vehicle_id", "--time", "timestamp"]
    for name, column in [("track_lat", "latitude"), ("track_lon", "longitude")]:
        job += ["--stage", f"{name}=rolling_mean({column}, window={window}, center=true)"]
    return job, lambda fixes: fixes.rolling(in_pandas, center=True).mean()


def gps_alone(fixes):
    track = sw.Gps(lag=3).update_many(fixes.to_numpy(), fixes.index.to_numpy(), final=True)
    return np.column_stack([track["lat"], track["lon"]])


@pytest.mark.parametrize(
    ("job", "smooth"),
    [
        centred_means(5, 5),
        centred_means("2m", "2min"),
        (["run", ROOT / "examples" / "gps_smoothing.toml"], gps_alone),
    ],
    ids=["count", "duration", "example"],
)
@pytest.mark.parametrize("pieces", ["one growing file", "three files"])
def test_bus_tracks_are_right_also_in_three_pieces_with_a_kill_in_each(job, smooth, pieces):
    path = data_file("buses.csv")
    stillwell(*job, "--input", path, "--output", "unbroken.csv")
    buses = pd.read_csv(path, parse_dates=["timestamp"])
    found = pd.read_csv("unbroken.csv")
    assert len(found) == len(buses)
    for vehicle, track in buses.groupby("vehicle_id"):
        own = found[found.vehicle_id == vehicle]
        assert list(own.id) == list(track.id)
        expected = smooth(track.set_index("timestamp")[["latitude", "longitude"]])
        assert_close(own[["track_lat", "track_lon"]], expected)

    header, *lines = path.read_text().splitlines(keepends=True)
    seeded = random.Random(1)
    for number, (begin, end) in enumerate([(0, 500), (500, 1000), (1000, len(lines))]):
        name = f"in{number}.csv" if pieces == "three files" else "in.csv"
        command = [*job, "--input", name, "--output", "out.csv", "--state", "state"]
        middle = seeded.randrange(begin + 100, end - 100)
        append(name, ("" if Path(name).exists() else header) + "".join(lines[begin:middle]))
        with Running(*command, "--follow", "--commit-interval", "0s") as run:
            run.wait_for_rows(middle - 90)
            run.wait_until(lambda n=middle: state_info("state")["rows"] == n)
        # This kill leaves rows in the output that the store does not have.
        append(name, "".join(lines[middle:end]))
        with Running(*command, "--follow", "--commit-interval", "1h") as run:
            run.wait_for_rows(end - 90)
        assert state_info("state")["rows"] == middle
        summary = stillwell(*command, *(["--keep-open"] if number < 2 else [])).stderr
        assert ("held rows" in summary) == (number < 2)
    assert filecmp.cmp("out.csv", "unbroken.csv", shallow=False)


CENTRED = {"c": sw.RollingMean(5, center=True, min_periods=1).on("x")}
COMMAND = [
    "run",
    "--state",
    "s",
    "--stage",
    "c=rolling_mean(x, window=5, center=true, min_periods=1)",
]


def test_more_rows_after_a_drain_start_a_new_window_with_a_warning():
    Path("in.csv").write_text("x\n1\n")
    stillwell(*COMMAND, "-i", "in.csv", "-o", "out.csv")
    append("in.csv", "3\n5\n")
    assert "1 row came after a drain" in stillwell(*COMMAND, "-i", "in.csv", "-o", "out.csv").stderr
    assert lines_of("out.csv") == ["x,c", "1,1.0", "3,4.0", "5,4.0"]


def test_held_rows_leave_under_another_files_columns_or_are_refused():
    Path("a.csv").write_text('x,note\n1,"007"\n')
    Path("b.jsonl").write_text('{"note": "b", "x": 3}\n')
    Path("narrow.csv").write_text("x\n3\n")
    stillwell(*COMMAND, "-i", "a.csv", "-o", "a-out.csv", "--keep-open")
    shutil.copytree("s", "copy")
    refusal = stillwell(*COMMAND, "-i", "narrow.csv", "-o", "lost.csv", status=2).stderr
    assert 'their column "note" would be lost' in refusal
    stillwell(*COMMAND, "-i", "b.jsonl", "-o", "out.jsonl")
    assert lines_of("out.jsonl") == [
        '{"note":"007","x":"1","c":2.0}',
        '{"note": "b", "x": 3,"c":2.0}',
    ]
    rest = sw.Pipeline(stages=CENTRED, store="copy").drain()
    assert {name: list(cells) for name, cells in rest.items()} == {
        "x": [1],
        "note": ["007"],
        "c": [1],
    }


def test_without_a_store_a_run_that_stops_loses_no_held_row():
    done = stillwell("run", *COMMAND[3:], stdin="x\n1\n3\nwarm\n", status=3)
    assert done.stdout == "x,c\n1,2.0\n3,2.0\n"


def through_restarts(parts):
    results = []
    for part in [*parts, None]:
        with sw.Pipeline(stages=CENTRED, store="state") as pipe:
            results.append(pipe.drain() if part is None else pipe.process(part))
    return results


STAMPS = pd.to_datetime(["2026-03-01 12:00:00.5", None, "1999-01-01 00:00:00.0"])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([30, 10, 20], name="n"),
        pd.Index(["a", "b", "c"]),
        pd.date_range("2026-01-01", periods=3, tz="Europe/Paris"),
        pd.MultiIndex.from_arrays([[1, 1, 2], ["a", "b", "a"]], names=["p", "q"]),
    ],
    ids=["integers", "texts", "times", "levels"],
)
def test_a_held_pandas_row_keeps_its_types_and_its_label(index):
    frame = pd.DataFrame(
        {
            "x": np.array([1, 2, 4], np.int8),
            7: np.array([0.1, np.nan, np.inf], np.float32),
            "big": np.array([1, 2**63, 2**64 - 1], np.uint64),
            "nullable": pd.array([1, None, 2**60 + 1], "Int64"),
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "text": ["007", None, ""],
            "kind": pd.Categorical(["b", "a", None], ["b", "a", "unused"], ordered=True),
            "when": STAMPS,
            "zoned": STAMPS.tz_localize("Asia/Tokyo"),
            "never": np.array(["9999-12-31", "2026-01-01", "NaT"], "M8[s]"),
            "span": pd.to_timedelta(["1s", None, "3D"]),
            "month": pd.period_range("2026-01", periods=3, freq="M"),
            "anything": [[1, {"a": (2, b"\xff")}], decimal.Decimal("1.10"), datetime.date.max],
        }
    ).set_axis(index)
    found = pd.concat(through_restarts([frame.iloc[:2], frame.iloc[2:]]))
    assert_close(found.pop("c"), [7 / 3] * 3)
    pd.testing.assert_frame_equal(found, frame, check_exact=True, check_freq=False)


def arrow_table():
    return pa.table(
        {
            "x": pa.array([1, 2, 4], pa.int16()),
            "small": pa.array([0.1, None, np.nan], pa.float32()),
            "flag": [True, None, False],
            "text": ["007", None, ""],
            "kind": pa.array(["b", "a", None]).dictionary_encode(),
            "day": [datetime.date(2026, 1, 2), None, datetime.date(1999, 1, 1)],
            "zoned": pa.array(STAMPS.tz_localize("Asia/Tokyo")),
            "span": [datetime.timedelta(seconds=1), None, datetime.timedelta(3)],
            "price": pa.array([decimal.Decimal("1.10"), None, 3], pa.decimal128(9, 2)),
            "blob": [b"\xff", None, b""],
            "nested": [[{"a": 1}], None, []],
            "nothing": pa.array([None] * 3, pa.int64()),
        }
    )


@pytest.mark.parametrize("as_batch", [False, True])
def test_a_held_arrow_row_keeps_its_types(as_batch):
    table = arrow_table()
    whole = table.to_batches()[0] if as_batch else table
    parts = through_restarts([whole[:2], whole[2:]])
    assert {type(part) for part in parts} == {type(whole)}
    found = pa.concat_tables(map(pa.table, parts)).drop_columns("c")
    assert found.schema == table.schema
    assert repr(found.to_pylist()) == repr(table.to_pylist())


def test_a_held_polars_row_keeps_its_types():
    frame = pl.from_arrow(arrow_table()).with_columns(level=pl.lit("hi", pl.Enum(["lo", "hi"])))
    found = pl.concat(through_restarts([frame[:2], frame[2:]]))
    polars.testing.assert_frame_equal(found.drop("c"), frame, check_exact=True)


def test_a_held_row_of_a_dict_keeps_its_types():
    frame = {
        "x": np.array([1, 2, 4], np.int8),
        "text": np.array(["a", "bcd", ""]),
        "day": np.array(["2026-01-02", "NaT", "1999-01-01"], "M8[D]"),
        "points": np.arange(6.0).reshape(3, 2),
        "list": [1, "two", (3.0, None)],
    }
    parts = through_restarts(
        [
            {name: cells[:2] for name, cells in frame.items()},
            {name: cells[2:] for name, cells in frame.items()},
        ]
    )
    assert [cell for part in parts for cell in part["list"]] == frame.pop("list")
    for name, cells in frame.items():
        np.testing.assert_array_equal(np.concatenate([p[name] for p in parts]), cells, strict=True)


def test_a_row_that_cannot_be_held_is_refused_before_any_is_taken():
    pipe = sw.Pipeline(stages=CENTRED)
    with pytest.raises(sw.InputError, match='column "odd": an object of type object cannot be'):
        pipe.process({"x": [1, 2], "odd": [None, object()]})
    assert list(pipe.process({"x": [5]}, final=True)["c"]) == [5]


MICROSECONDS = np.array(["2026-01-01T00:00:00.000001"], "M8[us]")
DRIFTS = [
    (["hi"], [None]),
    (["007"], [np.nan]),
    ([{"a": 1, "b": 2}], [{"a": 1, "b": None}]),
    ([[1.5]], [[1]]),
    ([[1]], [[]]),
    ([decimal.Decimal("1.25")], [decimal.Decimal("1.5")]),
    ([0.1], np.array([1], np.float32)),
    ([2**53 + 1], [0.5]),
    (MICROSECONDS, MICROSECONDS.astype("M8[ms]")),
]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(("held", "later"), DRIFTS)
def test_a_held_cell_loses_nothing_when_the_next_frame_has_another_type(kind, held, later):
    pipe = sw.Pipeline(stages=CENTRED)
    first = kind({"x": [1.0], "note": held})
    pipe.process(first, offsets={"n": 1})
    out = pipe.process(kind({"x": [2.0], "note": later}), offsets={"n": 2}, final=True)
    for rows in (out, pipe.pending):
        found, expected = (
            it["note"].to_pylist()[0] if kind is pa.table else next(iter(it["note"]))
            for it in (rows, first)
        )
        if isinstance(expected, pl.Series):
            found, expected = list(found), list(expected)
        # Where a column can have only one type and none holds both, it has their texts.
        assert found == expected or (kind in (pl.DataFrame, pa.table) and found == str(expected))


@pytest.mark.parametrize("empty", [{}, pd.DataFrame(), pl.DataFrame({"x": [], "note": []})])
def test_an_empty_frame_releases_held_rows_as_they_were(empty):
    pipe = sw.Pipeline(stages=CENTRED)
    pipe.process(type(empty)({"x": [1], "note": ["hi"]}))
    assert list(pipe.process(empty, final=True)["note"]) == ["hi"]


def test_views_intervals_and_twin_columns_can_be_held():
    table = pa.table({"x": [1, 2, 4], "view": pa.array(["a", "b", "c"], pa.string_view())})
    assert pa.concat_tables(through_restarts([table[:2], table[2:]])).drop_columns("c") == table
    shutil.rmtree("state")
    frame = pd.DataFrame({"x": [1.0, 2, 4], "a": [1, 2, 3], "b": list("abc")})
    frame["bin"] = pd.cut(frame.x, 2)
    frame.columns = ["x", "twin", "twin", "bin"]
    found = pd.concat(through_restarts([frame[:2], frame[2:]]))
    pd.testing.assert_frame_equal(found.drop(columns="c"), frame, check_index_type=False)


def test_rows_that_their_kind_of_frame_cannot_hold_are_still_returned(monkeypatch):
    pipe = sw.Pipeline(stages=CENTRED)
    pipe.process(pd.DataFrame({"x": [1]}))
    monkeypatch.setattr(pd, "concat", None)
    with pytest.warns(UserWarning, match="returned as a dict"):
        assert list(pipe.process(pd.DataFrame({"x": [3]}), final=True)["x"]) == [1, 3]
