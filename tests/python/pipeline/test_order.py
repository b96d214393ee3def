"""Event time: reordering, wrong clocks, idle keys and the bound on held rows."""

import csv
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwell as sw
from following import Running, append, lines_of
from support import assert_close, data_file, state_info, stillwell


def pipeline(stages=None, **options):
    stages = stages or {"m": sw.Mean().on("x")}
    return sw.Pipeline(key="k", time="t", time_unit="s", stages=stages, **options)


def rows(*times, key="a"):
    return {"k": [key] * len(times), "t": list(times), "x": [float(t) for t in times]}


def rejected():
    with open("bad.csv") as file:
        return list(csv.DictReader(file))


def in_batches(frame, cuts, restarts, **options):
    """The parts that leave, and the rows rejected. At each step, every row is accounted for."""
    parts, refused = [], 0
    with tempfile.TemporaryDirectory() as folder:
        options |= {"store": f"{folder}/state", "rejects": f"{folder}/bad.csv"}
        pipe = pipeline(**options)
        edges = [0, *sorted(cut % (len(frame) + 1) for cut in cuts), len(frame)]
        for i, end in enumerate(edges[1:]):
            parts.append(pipe.process(frame.iloc[edges[i] : end]))
            if i in restarts:
                pipe.close()
                refused += pipe.stats["rows_rejected"]
                pipe = pipeline(**options)
            left = sum(map(len, parts)) + refused + pipe.stats["rows_rejected"]
            assert end == left + pipe.stats["rows_held"]
        parts.append(pipe.drain())
        pipe.close()
        return pd.concat(parts), Path(options["rejects"]).read_text()


EVENTS = st.lists(
    st.tuples(st.sampled_from("abc"), st.integers(0, 60), st.integers(0, 9)),
    min_size=1,
    max_size=60,
)
CUTS = st.lists(st.integers(0, 60), max_size=8)
RESTARTS = st.sets(st.integers(0, 8), max_size=3)


def arriving(events):
    frame = pd.DataFrame(sorted(events, key=lambda e: e[1] + e[2]), columns=["k", "t", "late"])
    return frame.assign(x=np.sin(np.arange(len(frame))) + 2)


@given(EVENTS, CUTS, RESTARTS)
def test_a_shuffle_within_max_delay_gives_the_results_of_the_sorted_rows(events, cuts, restarts):
    frame = arriving(events)
    stages = {
        "e": sw.Ema(alpha=0.3).on("x"),
        "c": sw.RollingMean(4, center=True, min_periods=1).on("e"),
        "d": sw.Delta().on("x"),
    }
    found, bad = in_batches(frame, cuts, restarts, stages=stages, max_delay="9s")
    assert bad.count("\n") == 1
    for key, expected in frame.sort_values("t", kind="stable").groupby("k"):
        own = found[found.k == key]
        pd.testing.assert_frame_equal(own[frame.columns], expected, check_index_type=False)
        smooth = expected.x.ewm(alpha=0.3).mean()
        assert_close(own.e, smooth)
        assert_close(own.c, smooth.rolling(4, center=True, min_periods=1).mean())
        assert_close(own.d, expected.x.diff())


@dataclass
class Count:
    n: int = 0
    ballast: str = "x" * 2000  # So that an undo takes rows again.


@sw.stateful_map(state=Count, output={"n": int})
def fussy(state, row):
    state.n += 1
    if row["late"] in (6, 7):
        raise ValueError("seven")
    return {"n": state.n}


OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "max_delay": st.sampled_from(["0s", "3s", "20s"]),
        "max_ahead": st.sampled_from(["2s", "8s"]),
        "reject_duplicates": st.just(True),
        "ttl": st.sampled_from(["2s", "9s"]),
        "max_held": st.integers(1, 4),
    },
)


@pytest.mark.filterwarnings("ignore:.*left before they were due")
@settings(max_examples=150)
@given(EVENTS, CUTS, RESTARTS, OPTIONS, st.permutations(["e", "c", "f"]))
def test_batches_and_restarts_change_nothing_whatever_is_refused(
    events, cuts, restarts, options, order
):
    stages = {
        "e": sw.Ema(halflife="5s").on("x"),
        "c": sw.RollingMean("6s", center=True).on("x"),
        "f": fussy,
    }
    if "max_held" in options:  # A window of a duration could hold more, which is an error.
        stages["c"] = sw.RollingMean(1, center=True).on("x")
    options["stages"] = {name: stages[name] for name in order}
    frame = arriving(events)
    expected, expected_bad = in_batches(frame, [], set(), **options)
    found, bad = in_batches(frame, cuts, restarts, **options)
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_index_type=False)
    assert bad == expected_bad
    assert len(found) + bad.count("\n") - 1 == len(frame)


def test_a_row_is_released_by_its_own_key_and_is_late_only_behind_a_released_one():
    pipe = pipeline(max_delay="5s", rejects="bad.csv")
    assert pipe.process(rows(10, 14))["t"] == []
    assert pipe.process(rows(9999, key="wrong clock"))["t"] == []
    assert pipe.process(rows(2, 15, 10, 9))["t"] == [2, 10, 10]
    (late,) = rejected()
    assert (late["line"], late["column"], late["value"]) == ("7", "t", "1970-01-01T00:00:09Z")
    assert 'is late: key "a" has already released 1970-01-01T00:00:10Z' in late["reason"]


def test_a_drain_interleaves_keys_as_they_came_and_final_gives_input_order():
    frame = {"k": list("abab"), "t": [5, 1, 3, 2], "x": [5.0, 1, 3, 2]}
    pipe = pipeline(max_delay="1h")
    pipe.process(frame)
    assert pipe.drain()["t"] == [3, 1, 5, 2]
    out = pipeline(max_delay="1h").process(frame, final=True)
    assert (out["t"], list(out["m"])) == ([5, 1, 3, 2], [4, 1, 3, 1.5])


def test_without_rejects_a_late_row_leaves_the_whole_frame_untaken():
    pipe = pipeline(max_delay="1s", store="state")
    pipe.process(rows(1, 2))
    frame = {"k": ["new", *"a" * 5000], "t": [0, *range(3, 5002), 7], "x": [1.0] * 5001}
    with pytest.raises(sw.InputError, match=r"row 5000: .* is late"):
        pipe.process(frame)
    assert [pipe.stats[name] for name in ("rows_in", "rows_held", "keys")] == [2, 1, 1]
    assert list(pipe.process(rows(3), final=True)["m"]) == [1.5, 2]


def test_a_late_row_stops_the_command_after_the_rows_before_it():
    Path("in.csv").write_text("k,t,x\na,1,1\na,5,5\na,9,9\na,2,2\na,12,12\n")
    job = ["run", "-i", "in.csv", "-o", "out.csv", "--state", "s", "--key", "k", "--time", "t"]
    job += ["--max-delay", "2s", "--stage", "m=mean(x)"]
    summary = stillwell(*job, status=3).stderr
    assert "in.csv, line 5" in summary
    assert "waiting for more input: 1 held row" in summary
    stillwell(*job, "--rejects", "bad.csv")
    assert lines_of("out.csv")[1:] == ["a,1,1,1.0", "a,5,5,3.0", "a,9,9,5.0", "a,12,12,6.75"]
    assert [row["row"] for row in rejected()] == ["a,2,2"]
    commit = state_info("s")["commit"]
    stillwell(*job, "--rejects", "bad.csv")
    assert state_info("s")["commit"] == commit


@pytest.mark.parametrize("max_delay", [None, "2s"])
@pytest.mark.parametrize(
    ("times", "wild"),
    [
        ([1, 2, 9000, 3, 4], [9000]),
        ([1, 9000, 9001, 2], [9000, 9001]),
        ([1, 2, 9000], [9000]),
        ([1, 500, 501, 502, 503], []),
        ([1, 500, 501], []),
        ([1, 500, 9000, 501, 502], [9000]),
        ([1, 14, 9], []),
    ],
)
def test_max_ahead_rejects_a_wild_time_and_accepts_a_confirmed_jump(times, wild, max_delay):
    pipe = pipeline(max_ahead="10s", max_delay=max_delay and "6s", rejects="bad.csv")
    assert pipe.process(rows(*times), final=True)["t"] == [t for t in times if t not in wild]
    assert [int(row["line"]) - 1 for row in rejected()] == [times.index(t) for t in wild]


@pytest.mark.parametrize(
    ("max_delay", "times", "kept"),
    [(None, [1, 1, 2, 2, 3], [1, 2, 3]), ("5s", [3, 1, 3, 9, 3, 9], [3, 1, 9])],
)
def test_a_repeated_key_and_time_can_be_rejected(max_delay, times, kept):
    pipe = pipeline(reject_duplicates=True, max_delay=max_delay, rejects="bad.csv")
    assert pipe.process(rows(*times), final=True)["t"] == kept
    assert pipe.process(rows(times[-1], key="b"), final=True)["t"] == times[-1:]
    assert all("repeats a time" in row["reason"] for row in rejected())


def test_past_max_held_rows_leave_early_and_the_summary_says_so():
    pipe = pipeline(max_delay="1h", max_held=3)
    with pytest.warns(match="2 rows left before they were due, because max_held was reached"):
        assert pipe.process(rows(4, 2, 3, 9, 8))["t"] == [2, 3]


def test_a_window_is_never_cut_short_by_max_held():
    gap = {"k": ["a"] * 5, "t": [1] * 5, "x": [1, None, None, None, 5]}
    pipe = pipeline({"c": sw.RollingMean(3, center=True, min_periods=1).on("x")}, max_held=3)
    with pytest.raises(sw.InputError, match="raise max_held"):
        pipe.process(gap)


def test_a_quiet_key_is_released_also_between_two_runs():
    with pipeline(max_delay="1h", idle_timeout="1h", store="state") as pipe:
        pipe.process(rows(2, 1))
        assert pipe.release_idle()["t"] == []
    time.sleep(0.3)
    with pipeline(max_delay="1h", idle_timeout="250ms", store="state") as pipe:
        out = pipe.process(rows(5, key="b"))
        assert out["t"][:2] == [1, 2]


def test_a_run_with_the_wall_clock_ahead_leaves_idle_timeout_working():
    job = ["run", "-i", "in.csv", "-o", "out.csv", "--state", "s", "--time", "t", "--max-delay"]
    job += ["1h", "--stage", "m=mean(x)", "--idle-timeout", "1s"]
    Path("in.csv").write_text("t,x\n5,5\n")
    subprocess.run(["faketime", "-f", "+1y", "stillwell", *job, "--keep-open"], check=True)
    assert lines_of("out.csv") == ["t,x,m"]
    with Running(*job, "--follow") as run:
        run.wait_for_rows(1)


def test_the_backlog_of_a_job_that_was_down_comes_before_any_key_is_idle():
    job = ["run", "-i", "in.csv", "-o", "out.csv", "--state", "s", "--time", "t", "--keep-open"]
    job += ["--max-delay", "1h", "--stage", "m=mean(x)"]
    Path("in.csv").write_text("t,x\n5,5\n")
    stillwell(*job)
    append("in.csv", "3,3\n")
    stillwell(*job, "--idle-timeout", "1h")
    assert lines_of("out.csv") == ["t,x,m"]
    time.sleep(0.05)
    stillwell(*job, "--idle-timeout", "20ms")
    assert lines_of("out.csv") == ["t,x,m", "3,3,3.0", "5,5,4.0"]


def test_a_followed_run_releases_idle_keys_and_does_not_wait_for_a_quiet_input():
    Path("a.csv").write_text("t,x\n2,2\n1,1\n")
    Path("b.csv").write_text("t,x\n")
    job = ["run", "-i", "a.csv", "-i", "b.csv", "-o", "out.csv", "--time", "t", "--follow"]
    with Running(
        *job, "--max-delay", "1h", "--idle-timeout", "200ms", "--stage", "m=mean(x)"
    ) as run:
        run.wait_for_rows(2)
        run.stop()
    assert lines_of("out.csv") == ["t,x,m", "1,1,1.0", "2,2,1.5"]


def test_a_file_sorted_by_station_has_no_late_row_and_no_expired_key():
    path = data_file("weather.csv")
    Path("job.toml").write_text(
        'key = "origin"\ntime = "time_hour"\nmax_delay = "2h"\nttl = "1d"\n'
        '[[stage]]\nname = "m"\nop = "mean"\ninput = "temp"\n'
    )
    weather = pd.read_csv(path)
    expected = weather.groupby("origin").temp.expanding().mean().droplevel(0)
    for changes in ({}, {"max_delay": None}):
        with sw.Pipeline.from_job("job.toml", **changes) as pipe:
            stats = pipe.run(path, "out.csv")
        assert (stats["rows_out"], stats["keys"], stats["keys_expired"]) == (len(weather), 3, 0)
        found = pd.read_csv("out.csv").sort_values("origin", kind="stable")
        assert_close(found.m, expected.where(weather.temp.notna()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_delay": 5}, "max_delay: expected a duration"),
        ({"ttl": "0s"}, "ttl must be more than 0"),
        ({"max_held": 0}, "max_held must be more than 0"),
        ({"max_state_size": "big"}, "max_state_size: expected a size"),
        ({"time": None, "max_ahead": "1s"}, "max_ahead needs a time column"),
    ],
)
def test_a_wrong_setting_names_itself(options, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Pipeline(stages={"m": sw.Mean().on("x")}, **{"time": "t"} | options)


def test_settings_go_through_a_job_file_and_those_that_change_results_are_kept():
    options = {"max_delay": "0s", "ttl": "1d", "reject_duplicates": True, "max_state_size": "1MiB"}
    text = pipeline(**options).to_job()
    assert sw.Pipeline.from_job(text).to_job() == text
    assert "max_state_size = 1048576" in text
    with pipeline(store="state", **options) as pipe:
        pipe.process(rows(1))
    pipeline(store="state", **options | {"max_state_size": 99}).close()
    with pytest.raises(sw.UsageError, match='ttl: "1d" -> "2d"'):
        pipeline(store="state", **options | {"ttl": "2d"})


def test_two_throws_for_the_rows_that_one_row_released_cost_no_other_row():
    times = [0, 10, 20, 30, 40, 50, 51, 60, 70]
    frame = pd.DataFrame({"k": "a", "t": times, "late": [0] * 5 + [7, 7, 0, 0]})
    found, _ = in_batches(frame, [2], set(), stages={"n": fussy}, max_delay="2s")
    assert list(found.n) == [1, 2, 3, 4, 5, 6, 7]


def test_a_bad_row_that_was_held_is_not_one_to_mend():
    Path("in.csv").write_text("t,x\n1,1\n9000,2\n2,3\n")
    job = ["run", "-i", "in.csv", "--time", "t", "--max-ahead", "1m", "--stage", "m=mean(x)"]
    message = stillwell(*job, "--state", "s", status=3).stderr
    assert "in.csv, line 3" in message
    assert "only rejects get past it" in message
    assert "Fix it" not in message


def test_an_empty_input_drains_what_a_pipe_left():
    job = ["run", "--time", "t", "--max-delay", "1m", "--stage", "m=mean(x)", "--state", "s"]
    assert stillwell(*job, "--keep-open", stdin="t,x\n1,5\n").stdout == "t,x,m\n"
    assert stillwell(*job).stdout == "t,x,m\n1,5,5.0\n"


def test_a_key_whose_rows_wait_for_another_input_is_not_idle():
    Path("a.csv").write_text("k,t,x\na,5,1\n")
    Path("b.csv").write_text("k,t,x\nb,6,1\n")
    job = ["run", "-i", "a.csv", "-i", "b.csv", "-o", "out.csv", "--key", "k", "--time", "t"]
    job += ["--max-delay", "10s", "--state", "s", "--stage", "m=mean(x)"]
    stillwell(*job, "--keep-open", "--idle-timeout", "1h")
    append("a.csv", "a,4,3\n")
    time.sleep(0.3)
    with Running(*job, "--follow", "--idle-timeout", "300ms") as run:
        run.wait_for_rows(3)
        run.stop()
    assert [line for line in lines_of("out.csv") if line[0] == "a"] == ["a,4,3,3.0", "a,5,1,2.0"]
