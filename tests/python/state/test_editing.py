"""Edits whose harm would show only when the job goes on."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import query, stillwell

JOB = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "k", "--stage", "m=moments(x)"]


def seconds(*counts):
    return np.array(counts, "M8[s]")


def test_a_parameter_of_the_command_can_set_a_number(store):
    Path("in.csv").write_text("k,x\n007,1\n007,3\n")
    stillwell(*JOB, "--state", store)
    edit = "UPDATE m SET count = ?, max = ? WHERE k = ?"
    query(store, edit, "--param", "5", "--param", "3.5e1", "--param", "007")
    assert query(store, "SELECT count, max FROM m") == [{"count": 5, "max": 35}]
    query(store, "UPDATE _offsets SET rows = ? WHERE kind = 'input'", "--param", "1")
    assert "1 row in" in stillwell(*JOB, "--state", store).stderr


def test_derived_values_may_come_back_unchanged_but_cannot_be_set(store):
    with sw.Pipeline(key="k", stages={"m": sw.Moments().on("x")}, store=store) as pipe:
        pipe.process({"k": ["a", "a"], "x": [1, 3]})
    state = sw.open_state(store)
    state.sql("UPDATE m SET max = new.x FROM (SELECT 'a' AS k, 9 AS x) AS new WHERE m.k = new.k")
    others = ", ".join(f'"{name}"' for name in state.table("m").column_names[1:])
    state.sql(f"INSERT INTO m SELECT 'b', {others} FROM m")
    assert state.sql("SELECT max, var FROM m") == [{"max": 9, "var": 2}] * 2
    for edit in ("UPDATE m SET var = 7", "INSERT INTO m (k, var) VALUES ('c', 7)"):
        with pytest.raises(sw.InputError, match="derived"):
            state.sql(edit)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("UPDATE smooth SET value = NULL", "must be a number"),
        ("UPDATE m SET m4 = -1", "must not be negative"),
        ("UPDATE fit SET factor = json_set(factor, '$[0]', 'nan')", "missing"),
        ("UPDATE descent SET l1_due = -1", "must not be negative"),
        ("UPDATE m SET k = ''", "empty key"),
        ("INSERT INTO middle (k) VALUES ('b')", "only be deleted"),
    ],
)
def test_a_state_that_no_rows_could_lead_to_is_refused(edit, reason):
    stages = {"smooth": sw.Ema(alpha=0.5).on("x"), "m": sw.Moments().on("x")}
    stages["fit"] = sw.Rls().on("x", target="y")
    stages["descent"] = sw.LinearRegression().on("x", target="y")
    stages["middle"] = sw.RollingMean(3, center=True).on("x")
    with sw.Pipeline(key="k", stages=stages, store="state") as pipe:
        pipe.process({"k": ["a"] * 3, "x": [1, 3, 4], "y": [2, 5, 9]})
    with pytest.raises(sw.InputError, match=reason):
        sw.open_state("state").sql(edit)


def test_inserted_and_renamed_keys_expire(store):
    def pipeline():
        stages = {"m": sw.Mean().on("x")}
        return sw.Pipeline(key="k", time="t", ttl="10s", stages=stages, store=store)

    with pipeline() as pipe:
        pipe.process({"k": ["a", "b"], "t": seconds(0, 1), "x": [1, 2]})
    state = sw.open_state(store)
    state.sql("UPDATE m SET k = 'renamed' WHERE k = 'a'")
    state.sql("INSERT INTO m (k) VALUES ('inserted')")
    for times, left in [(range(2, 9), 3), (range(9, 40), 1)]:
        with pipeline() as pipe:
            for time in times:
                pipe.process({"k": ["b"], "t": seconds(time), "x": [1]})
        assert state.table("m").num_rows == state.info()["keys"] == left


def test_a_key_with_timers_cannot_be_renamed():
    @dataclass
    class Quiet:
        n: int = 0

    @sw.stateful_map(state=Quiet, output={"n": int})
    def watch(state, row):
        row.set_timer(after="1h")
        return state.n

    watch.on_timer(lambda state, row: None)
    with sw.Pipeline(key="k", time="t", stages={"watch": watch}, store="state") as pipe:
        pipe.process({"k": ["a"], "t": seconds(0)})
        assert pipe.sql("UPDATE watch SET n = 4").changed == 1
        with pytest.raises(sw.InputError, match="1 timer"):
            pipe.sql("UPDATE watch SET k = 'b'")


@pytest.mark.parametrize(
    "time",
    [
        np.datetime64("2026-03-01T10:00:00.250", "ns"),
        datetime.datetime(2026, 3, 1, 10, 0, 0, 250_000),
        datetime.datetime.fromisoformat("2026-03-01T12:00:00.250+02:00"),
        pd.Timestamp("2026-03-01T11:00:00.250", tz="Europe/Oslo"),
    ],
)
def test_a_time_from_python_compares_with_a_stored_one(time):
    stages = {"e": sw.Ema(halflife="1m").on("x")}
    with sw.Pipeline(key="k", time="t", stages=stages, store="state") as pipe:
        times = np.array(["2026-03-01T10:00:00.250", "2026-03-02"], "M8[ms]")
        pipe.process({"k": ["a", "b"], "t": times, "x": [1, 2]})
        find = "SELECT k FROM e WHERE time = ?"
        assert pipe.sql(find, [time]) == [{"k": "a"}]
        assert pipe.sql(find, [datetime.date(2026, 3, 2)]) == [{"k": "b"}]


def test_a_result_keeps_columns_that_have_one_name():
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        assert pipe.sql("SELECT 1 AS a, 2 AS a") == [{"a": 1, "a_": 2}]


@pytest.mark.parametrize("position", ["position = 1", "value = '1'"])
def test_a_python_source_goes_on_from_an_edited_position(store, position):
    class Numbers(sw.Source):
        def read(self, position):
            return (({"x": [n]}, n + 1) for n in range(position or 0, 3))

    def run():
        with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store=store) as pipe:
            pipe.run(Numbers(), "out.csv")

    run()
    state = sw.open_state(store)
    state.sql(f"UPDATE _offsets SET {position} WHERE kind = 'source'")
    run()
    assert state.get()["m"]["count"] == 5
