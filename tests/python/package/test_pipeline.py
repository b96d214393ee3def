import csv
import inspect
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw


def pipeline(**options):
    return sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, **options)


def test_a_call_is_durable_with_its_offsets_on_return():
    dying = """
import os, signal, stillwell as sw
pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, store="state")
pipe.process({"k": ["a"], "x": [1]}, offsets={"orders": 1200, "log": "0/16B"})
pipe.process({"k": ["a"], "x": [2]}, offsets={"orders": 1201})
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == -signal.SIGKILL
    with pipeline(store=Path("state")) as pipe:
        assert pipe.offsets == {"orders": 1201, "log": "0/16B"}
        assert pipe.process({"k": ["a"], "x": [6]})["m"][0] == 3


def test_batch_size_store_and_restarts_change_no_bit():
    random = np.random.default_rng(1)
    frame = {"k": random.integers(0, 40, 6000), "x": random.normal(size=6000)}
    stages = {"s": sw.RollingStd(9).on("x"), "c": sw.Cusum().on("s"), "a": sw.Mean().on("c_alarm")}
    whole = sw.Pipeline(key="k", stages=stages).process(frame)
    for rows in np.split(np.arange(6000), [1, 2, 700, 3000, 3000]):
        with sw.Pipeline(key="k", stages=stages, store="state") as pipe:
            part = pipe.process({name: column[rows] for name, column in frame.items()})
        for name, column in whole.items():
            np.testing.assert_array_equal(part[name], column[rows])


def test_rejects_of_frames_add_up_across_restarts():
    for value in ("one", "two"):
        with pipeline(store="state", rejects="bad.csv") as pipe:
            assert pipe.process({"k": ["a", "a"], "x": ["1", value]})["x"] == ["1"]
    assert [pipe.stats[f"rows_{what}"] for what in ("in", "out", "rejected")] == [2, 1, 1]
    with open("bad.csv") as file:
        assert [(row["line"], row["value"]) for row in csv.DictReader(file)] == [
            ("2", "one"),
            ("4", "two"),
        ]


def test_run_resumes_and_reports():
    Path("in.csv").write_text("k,x\na,1\na,oops\n")
    with pipeline(store="state") as pipe:
        with pytest.raises(sw.InputError, match="line 3"):
            pipe.run("in.csv", "out.jsonl")
        Path("in.csv").write_text("k,x\na,1\na,3\n")
        with pytest.raises(FileNotFoundError):
            pipe.run("in.csv", "absent/out.jsonl")
        stats = pipe.run("in.csv", "out.jsonl")
        with pytest.raises(FileNotFoundError):
            pipe.run("absent.csv", "out.jsonl")
    assert (stats["rows_in"], stats["keys"], stats["resumed_at_line"]) == (2, 1, 3)
    assert Path("out.jsonl").read_text() == '{"k":"a","x":"1","m":1.0}\n{"k":"a","x":"3","m":2.0}\n'


def test_an_interrupted_run_commits_and_can_go_on():
    def interrupt(*_):
        if not Path("out.csv").exists():
            return
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt

    rows = 4_000_000
    Path("in.csv").write_text("k,x\n" + "a,1\n" * rows)
    previous = signal.signal(signal.SIGALRM, interrupt)
    with pipeline(store="state") as pipe:
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        with pytest.raises(KeyboardInterrupt):
            pipe.run("in.csv", "out.csv", commit_interval="1h")
    signal.signal(signal.SIGALRM, previous)
    with pipeline(store="state") as pipe:
        assert 0 < pipe.stats["rows_before"] < rows
        pipe.run("in.csv", "out.csv")
    assert Path("out.csv").read_text() == "k,x,m\n" + "a,1,1.0\n" * rows


def test_a_job_file_round_trips():
    stages = {
        'a "b"': (sw.Kalman(F=np.eye(2), H=[1, 0]).pick("innovation") | sw.Ema(halflife="90m")).on(
            "x"
        ),
        "fit": sw.Rls().on(["x", 'a "b"'], target="y"),
    }
    text = sw.Pipeline(key=["k", "é"], time="t", time_unit="ms", stages=stages).to_job("job.toml")
    assert sw.Pipeline.from_job(text).to_job() == text
    with sw.Pipeline.from_job("job.toml", store="state") as pipe:
        assert pipe.to_job() == text
    with pytest.raises(sw.UsageError, match="an earlier stage has that name"):
        sw.Pipeline.from_job('[[stage]]\nname = "m"\nop = "mean"\ninput = "x"\n' * 2)


def test_a_store_has_one_writer_until_it_is_closed():
    with pipeline(store="state") as pipe, pytest.raises(sw.StoreError, match="in use"):
        pipeline(store="state")
    with pytest.raises(sw.UsageError, match="closed"):
        pipe.process({"k": [1], "x": [1]})
    pipeline(store="state").close()


def test_threads_take_turns():
    pipe = pipeline()
    frame = {"k": np.zeros(50_000), "x": np.ones(50_000)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(pipe.process, [frame] * 20))
    assert pipe.state(0)["m"]["count"] == 1_000_000
    with pytest.raises(KeyError):
        pipe.state(1)


def test_a_change_of_folder_moves_neither_store_nor_rejects(monkeypatch):
    pipeline(store="state").process({"k": ["a"], "x": [1]})
    home = Path.cwd()
    with pipeline(store="state", rejects="bad.csv") as pipe:
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        pipe.process({"k": ["a", "a"], "x": [3, "bad"]})
    assert list(Path().iterdir()) == []
    assert pipeline(store=home / "state").state("a")["m"]["mean"] == 2


def test_an_unknown_column_is_told_beside_the_users_columns_alone():
    pipe = sw.Pipeline(stages={"c": sw.RollingMean(3, center=True).on("wind")})
    with pytest.raises(sw.UsageError, match=r'the choices are "temp"$'):
        pipe.process(pd.DataFrame({"temp": [1.0]}, index=[7]))


def test_settings_are_keywords_that_help_lists_and_a_wrong_one_is_refused():
    assert {"key", "max_delay", "max_ids", "store"} <= set(
        inspect.signature(sw.Pipeline).parameters
    )
    with pytest.raises(TypeError, match="max_dealy"):
        sw.Pipeline(stages={"m": sw.Mean().on("x")}, max_dealy="1s")
