"""The types and the spelling of the cells in rows that a window or a silence makes."""

import datetime
import json
from pathlib import Path

import polars as pl
import pytest

import stillwell as sw
from support import stillwell


def last_status(**settings):
    window = sw.Window(every="1d", aggregate={"s": "last(s)"})
    return sw.Pipeline(key="k", time="ts", stages={"w": window}, **settings)


def test_a_frame_that_closes_no_window_gives_the_same_columns_and_types():
    rows = pl.DataFrame({"k": "a", "ts": [0, 100_000], "s": ["x", "y"]})
    pipe = last_status(time_unit="s")
    empty, still_open, closed = (pipe.process(part) for part in (rows[:0], rows[:1], rows[1:]))
    assert closed["w_s"].to_list() == ["x"]
    assert empty.schema == still_open.schema == closed.schema


def test_a_number_among_texts_stays_a_number():
    Path("in.csv").write_text("k,ts,s\na,2024-01-01,12\nb,2024-01-01,ok\nc,2024-01-01,007\n")
    last_status().run("in.csv", "out.jsonl")
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert {row["k"]: row["w_s"] for row in rows} == {"a": 12, "b": "ok", "c": "007"}


def test_dates_are_not_moved_into_another_day():
    rows = pl.DataFrame({"k": "a", "ts": [datetime.date(2024, 1, 1)], "s": ["x"]})
    assert last_status().process(rows, final=True)["ts"].to_list() == rows["ts"].to_list()
    with pytest.raises(sw.UsageError, match="Leave out timezone"):
        last_status(timezone="America/New_York").process(rows)


@pytest.mark.parametrize(
    ("flags", "times"),
    [
        (["--time-format", "%d.%m.%Y %H:%M"], [f"01.01.2024 10:{m}0" for m in "013"]),
        ([], ["2024-01-01 10:00", "2024-01-01T10:10:00+01:00", "2024-01-01 10:30"]),
    ],
)
def test_an_alarms_time_is_in_the_jobs_format_and_zone(flags, times):
    Path("in.csv").write_text(f"k,ts\na,{times[0]}\na,{times[2]}\n")
    job = ["--key", "k", "--time", "ts", "--timezone", "Europe/Paris", "--stage", "q=silence(10m)"]
    stillwell("run", "--input", "in.csv", "--output", "out.csv", *job, *flags)
    assert pl.read_csv("out.csv")["ts"].to_list() == times
