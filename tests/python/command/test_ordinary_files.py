"""Files as trading platforms, data loggers, pandas and scientific programs write them."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from following import append
from support import stillwell

RATE = ["run", "--stage", "r=delta(x, mode=rate)"]


def results(text, *flags, job=RATE):
    Path("in.csv").write_text(text)
    done = stillwell(*job, "-i", "in.csv", *flags)
    return [float(row["r"] or "nan") for row in csv.DictReader(io.StringIO(done.stdout))][1:]


DATE_AND_TIME = "Date,Time,x\n2026.02.16,23:59,0\n2026.02.17,00:00,120\n"


def test_a_date_and_a_time_in_two_columns():
    assert results(DATE_AND_TIME, "--time", "Date", "--time", "Time") == [2]
    Path("job.toml").write_text('time = ["Date", "Time"]\n')
    assert results(DATE_AND_TIME, job=[RATE[0], "job.toml", *RATE[1:]]) == [2]


@pytest.mark.parametrize(
    "top",
    [
        '"TOA5","CR1000","7"\n"t","n","x"\n"TS","RN","Deg C"\n"","","Avg"\n',
        "t,n,x\nUTC,,degrees_C\n",
        "t,n,x\n,[1],[m/s]\n",
    ],
)
def test_rows_of_units_are_passed_over(top):
    rows = "2026-01-01 00:00:00,1,0\n2026-01-01 00:00:10,2,50\n"
    assert results(top + rows, "--time", "t") == [5]


@pytest.mark.parametrize("row", ["a,2026-01-01,broken", "b,never,offline", ",(null),(null)"])
def test_a_bad_first_row_is_not_taken_for_units(row):
    text = f"k,t,x\n{row}\na,2026-01-02,1\n"
    assert "line 2" in stillwell(*RATE, "--time", "t", stdin=text, status=3).stderr


def test_a_file_with_no_header():
    text = "1700000000,0\n1700000010,50\n"
    assert "--column-names" in stillwell(*RATE, "--time", "t", stdin=text, status=2).stderr
    flags = ["--time", "t", "--state", "state", "-o", "out.csv"]
    results(text, "--column-names", "t,x", *flags)
    append("in.csv", "1700000020,70\n")
    stillwell(*RATE, "-i", "in.csv", *flags)
    assert list(pd.read_csv("out.csv").r[1:]) == [5, 2]


@pytest.mark.parametrize("flags", [[], ["--delimiter", "whitespace"]])
@pytest.mark.parametrize("header", ["         t    x", "#        t    x", "#t x", "A note\n# t  x"])
def test_columns_padded_with_spaces(header, flags):
    text = f"{header}\n1700000000    0\n  1700000010   50  \n"
    assert results(text, "--time", "t", *flags) == [5]


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", ""])
def test_the_index_that_pandas_writes_can_be_chosen(name):
    frame = pd.DataFrame({"x": [0, 50]}, pd.date_range("2026-01-01", periods=2, freq="10s"))
    assert results(frame.to_csv(), "--time", name) == [5]


@pytest.mark.parametrize("minutes", [1, 10, 30, 60])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_the_order_of_a_keys_rows_settles_the_repeated_hour(minutes, zone):
    start = "2026-10-24 20:00" if zone.startswith("Europe") else "2026-10-31 20:00"
    times = pd.date_range(start, periods=600 // minutes, freq=f"{minutes}min", tz=zone)
    rows = [f"{k},{t:%F %T},{i * minutes * 60}\n" for i, t in enumerate(times) for k in "ab"]
    rates = results("".join(["k,t,x\n", *rows]), "--key", "k", "--time", "t", "--timezone", zone)
    assert set(rates[1:]) == {1}


@pytest.mark.parametrize(
    "times",
    [
        [["01:59", "02:00", "02:02", "02:01"]],
        [["01:00", "01:00", "02:00", "02:00", "02:00"]],
        [["01:50", "02:10"], ["01:55", "02:15"]],
    ],
    ids=["a straggler", "ties", "merged"],
)
def test_where_the_order_cannot_settle_it_the_row_is_bad(times):
    flags = ["--time", "t", "--timezone", "Europe/Berlin"]
    for i, part in enumerate(times):
        Path(f"{i}.csv").write_text("t,x\n" + "".join(f"2026-10-25 {it},1\n" for it in part))
        flags += ["-i", f"{i}.csv"]
    assert "ambiguous_time" in stillwell(*RATE, *flags, status=3).stderr


def test_also_across_restarts():
    times = pd.date_range("2026-10-25 00:00", periods=6, freq="h", tz="Europe/Berlin")
    Path("in.csv").write_text("t,x\n")
    flags = ["-i", "in.csv", "-o", "out.csv", "--time", "t", "--timezone", "Europe/Berlin"]
    for i, time in enumerate(times):
        append("in.csv", f"{time:%F %T},{3600 * i}\n")
        stillwell(*RATE, *flags, "--state", f"state{i}")
        Path("all.jsonl").unlink(missing_ok=True)
        stillwell("state", "export", f"state{i}", "--output", "all.jsonl")
        stillwell("state", "import", f"state{i + 1}", "all.jsonl")
    assert list(pd.read_csv("out.csv").r[1:]) == [1] * 5


def test_a_month_is_a_time_and_pandas_durations_are_read():
    assert results("t,x\n2025-01,0\n2025-02,2678400\n", "--time", "t") == [1]
    text = "t,x\n2025-01-01 00:00,1\n2025-01-01 00:30,2\n2025-01-01 01:15,4\n"
    for window in ("1H", "60T", "3600S"):
        job = ["run", "--time", "t", "--stage", f"r=rolling_sum(x, window={window})"]
        assert results(text, job=job) == [3, 6]
