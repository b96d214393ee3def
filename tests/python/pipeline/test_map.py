"""Stateful maps in Python: their states, outputs and timers, and handlers that raise."""

import collections
import csv
import datetime
import enum
import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillwell as sw
from following import lines_of
from support import assert_close, state_info, stillwell


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def count(state, row):
    state.count += 1
    if row["x"] < 0:
        raise ValueError("below zero")
    return {"n": state.count}


def rejected():
    with open("bad.csv") as file:
        return list(csv.DictReader(file))


def test_a_map_mixes_with_built_in_stages_and_emits_any_number_of_rows():
    @sw.stateful_map(state=Seen, output={"i": int, "label": str, "high": bool})
    def repeat(state, row):
        for i in range(row["times"]):
            yield {"i": i, "label": f"{row.key}{i}"} | ({"high": row["mean"] > 1} if i else {})

    stages = {"mean": sw.Mean().on("times"), "r": repeat, "m": sw.Mean().on("r_i")}
    stages["new"] = sw.Changed().on("r_label")
    frame = pd.DataFrame({"k": ["a", "b", "a"], "times": [2, 0, 1]}, index=[7, 8, 9])
    out = sw.Pipeline(key="k", stages=stages).process(frame)
    assert list(out.index) == [7, 7, 9]
    assert list(out.r_label) == ["a0", "a1", "a0"]
    assert list(out.r_high) == [pd.NA, True, pd.NA]
    assert list(out.new) == [False, True, True]
    assert_close(out.m, [0, 0.5, 1 / 3])


def test_a_row_has_typed_cells_whatever_it_came_from():
    seen = []

    @sw.stateful_map(state=Seen, output={"n": int})
    def look(state, row):
        seen.append((row.key, row.time, dict(row), row.text("x"), row.get("absent"), "x" in row))

    def job():
        return sw.Pipeline(key=["k", "id"], time="t", time_unit="s", stages={"n": look})

    cells = {"k": 7, "id": "007", "t": 1, "x": 1.5, "on": True, "gap": None}
    Path("in.csv").write_text("k,id,t,x,on,gap\n7,007,1,1.5,true,NA\n")
    Path("in.jsonl").write_text(json.dumps(cells) + "\n")
    job().run("in.csv", "out.csv")
    job().run("in.jsonl", "out.jsonl")
    for kind in (dict, pd.DataFrame, pl.DataFrame):
        job().process(kind({name: [cell] for name, cell in cells.items()}))
    assert seen == [(("7", "007"), np.datetime64(1, "s"), cells, "1.5", None, True)] * 5
    assert all(list(map(type, it[2].values())) == list(map(type, cells.values())) for it in seen)


class Mood(enum.Enum):
    CALM = 1
    WILD = 2


@dataclass
class Rich:
    previous: sw.Row | None = None
    when: np.datetime64 | None = None
    label: str = None
    last: float = None
    stack: list[float] = field(default_factory=list)
    recent: collections.deque[int] = field(default_factory=lambda: collections.deque(maxlen=2))
    counts: dict[str, int] = field(default_factory=collections.Counter)
    places: set[tuple[int, str]] = field(default_factory=set)
    nested: list[Seen] = field(default_factory=list)
    mood: Mood = Mood.CALM
    blob: bytes = b""
    anything: dict = field(default_factory=dict)


def test_a_dataclass_is_stored_as_typed_fields_and_comes_back_the_same():
    states = []

    @sw.stateful_map(state=Rich, output={"gap": float})
    def remember(state, row):
        states.append(repr(state) + repr(state.previous and state.previous.time))
        state.previous, state.when, state.last = row, row.time, row["t"]
        state.stack += [row["t"], None]
        state.stack.pop(0)
        state.recent.append(row["t"])
        state.counts[row.key] += 1
        state.places = {(row["t"], "here")}
        state.nested.append(Seen(row["t"]))
        state.mood, state.blob = Mood.WILD, b"\0\xff"
        state.anything[row["t"]] = (datetime.date(2026, 1, 2), np.arange(2), 2**70, float("inf"))

    def job(store):
        return sw.Pipeline(key="k", time="t", time_unit="s", stages={"r": remember}, store=store)

    job(None).process({"k": ["a"] * 4, "t": [1, 2, 3, 4]})
    for t in (1, 2, 3, 4):
        with job("state") as pipe:
            pipe.process({"k": ["a"], "t": [t]})
    assert states[:4] == states[4:]
    shown = json.loads(stillwell("state", "get", "state", "a", "--stage", "r").stdout)
    del shown["previous"], shown["anything"]
    assert shown == {
        "when": "1970-01-01T00:00:04Z",
        "label": None,
        "last": 4,
        "stack": [3, None, 4, None],
        "recent": [3, 4],
        "counts": {"a": 4},
        "places": [{"0": 4, "1": "here"}],
        "nested": [{"count": t} for t in (1, 2, 3, 4)],
        "mood": "WILD",
        "blob": "00ff",
    }


class Model:
    copies: ClassVar = []

    def __init__(self):
        self.seen = list(range(2000))

    def __getstate__(self):
        self.copies.append("saved")
        return vars(self)

    def __setstate__(self, fields):
        self.copies.append("loaded")
        vars(self).update(fields)


@dataclass
class WithModel:
    count: int = 0
    model: Model = field(default_factory=Model)


@pytest.mark.parametrize("state", [Model, WithModel, list])
def test_another_object_is_pickled_only_if_allowed_and_never_unpickled_to_be_shown(state):
    with pytest.raises(sw.UsageError, match="allow_pickle=True"):
        sw.stateful_map(state=state, output={"n": int})(count)
    stage = sw.stateful_map(state=state, output={"n": int}, allow_pickle=True)(lambda *_: 1)
    Model.copies.clear()
    with sw.Pipeline(stages={"n": stage}, store="state") as pipe:
        pipe.process({"x": [1]})
        assert "<pickle of" in str(pipe.state())
    assert "<pickle of" in stillwell("state", "get", "state").stdout
    assert "loaded" not in Model.copies


def test_a_large_state_is_not_copied_for_each_batch_and_a_throw_still_leaves_no_trace():
    @sw.stateful_map(state=Model, output={"n": int}, allow_pickle=True)
    def learn(model, row):
        model.seen.append(row["x"])
        return len(model.seen) - 2000 + 0 // row["x"]

    xs = [0 if i == 50_000 else 1 for i in range(60_000)]
    Path("in.csv").write_text("k,x\n" + "".join(f"{i % 1000},{x}\n" for i, x in enumerate(xs)))
    pipe = sw.Pipeline(key="k", stages={"n": learn}, rejects="bad.csv")
    Model.copies.clear()
    pipe.run("in.csv", "out.csv")
    found = pd.read_csv("out.csv")
    assert len(found) == 59_999
    assert (found.n == found.groupby("k").cumcount() + 1).all()
    assert Model.copies.count("saved") <= 3 * 1000  # Each of 30 batches has every key.


@pytest.mark.parametrize(
    ("change", "result", "message"),
    [
        ({"count": "many"}, 1, "Seen.count: 'many' is not an int"),
        ({"cuont": 1}, 1, "Seen.cuont is not a field"),
        ({}, {"m": 1}, 'unknown output "m"'),
        ({}, {"n": 1.5}, 'output "n" is declared as int64, and cannot take 1.5'),
    ],
)
def test_what_cannot_be_stored_or_written_is_the_fault_of_its_own_row(change, result, message):
    @sw.stateful_map(state=Seen, output={"n": int})
    def wrong(state, row):
        vars(state).update(change if row["x"] else {})
        return result if row["x"] else 0

    pipe = sw.Pipeline(stages={"n": wrong}, store="state", rejects="bad.csv")
    assert pipe.process({"x": [0, 1, 0]})["x"] == [0, 0]
    assert message in rejected()[0]["reason"]


def test_a_cleared_state_starts_afresh_and_takes_no_room():
    @sw.stateful_map(state=Seen, output={"n": int})
    def until_zero(state, row):
        state.count += 1
        if row["x"] == 0:
            row.clear_state()
        return state.count

    with sw.Pipeline(key="k", stages={"n": until_zero}, store="state") as pipe:
        assert list(pipe.process({"k": list("aaab"), "x": [1, 0, 1, 1]})["n"]) == [1, 2, 1, 1]
        pipe.process({"k": ["a"], "x": [0]})
    assert state_info("state")["keys"] == 1
    stillwell("state", "get", "state", "a", status=2)


@sw.stateful_map(state=Seen, output={"n": int})
def per_minute(state, row):
    state.count += 1
    row.set_timer(row.time.astype("M8[m]") + np.timedelta64(1, "m"))


@per_minute.on_timer
def _(state, row):
    row.clear_state()
    return state.count


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "in.csv",
            "k,t,x\na,5,1\nb,70,1\na,59,1\na,60,1\n",
            ["k,t,x,n,m", "a,60,,2,2.0", "b,120,,1,1.0", "a,120,,1,1.5"],
        ),
        (
            "in.jsonl",
            '{"k":7,"t":"2026-01-01T00:00:05Z","x":1}\n',
            ['{"k":7,"t":"2026-01-01T00:01:00Z","x":null,"n":1,"m":1.0}'],
        ),
    ],
)
def test_a_timer_fires_on_its_own_keys_time_or_at_the_drain(name, text, expected):
    Path(name).write_text(text)
    for keep_open in (True, False):
        stages = {"n": per_minute, "m": sw.Mean().on("n")}
        with sw.Pipeline(key="k", time="t", stages=stages, store="state") as pipe:
            assert (pipe.run(name, "out", keep_open=keep_open)["timers"] > 0) == keep_open
    assert lines_of("out") == expected


def test_a_timer_that_sets_the_next_ends_at_a_drain_and_is_bounded_in_a_gap():
    @sw.stateful_map(state=Seen, output={"n": int})
    def tick(state, row):
        state.count += 1
        row.cancel_timers()
        row.set_timer(after=datetime.timedelta(seconds=1))
        return state.count

    tick.on_timer(tick)
    pipe = sw.Pipeline(time="t", time_unit="s", stages={"n": tick}, max_held=2)
    out = pipe.process(pd.DataFrame({"t": [0, 2, 3], "x": [5, 6, 7]}), final=True)
    assert list(out.t) == [0, 1, 2, 2, 3, 3, 4]
    assert list(out.x.fillna(0)) == [5, 0, 0, 6, 0, 7, 0]
    assert pipe.stats["timers"] == 0
    with pytest.raises(sw.InputError, match="more than max_held timers due"):
        pipe.process({"t": [10, 100], "x": [5, 6]})


def test_a_timer_that_raises_is_rejected_and_the_row_that_passed_it_goes_on():
    @sw.stateful_map(state=Seen, output={"n": int})
    def arm(state, row):
        state.count += 1
        row.set_timer(row["t"] + 1)  # In the job's unit.
        return state.count

    @arm.on_timer
    def _(state, row):
        state.count = 100
        row.set_timer(row.time)

    pipe = sw.Pipeline(time="t", time_unit="s", stages={"n": arm}, rejects="bad.csv")
    assert list(pipe.process({"t": [0, 5]})["n"]) == [1, 2]
    assert "timer at 1970-01-01T00:00:01Z: a timer may only set later" in rejected()[0]["reason"]


@sw.stateful_map(state=Seen, output={"n": int})
def twice(state, row):
    state.count += 1
    return [2 * state.count, 2 * state.count + 1]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-2, 9)), min_size=1, max_size=50))
def test_with_rejects_the_result_is_that_of_the_other_rows(rows):
    stages = {"e": sw.Ema(alpha=0.5).on("x"), "w": twice, "n": count, "m": sw.Mean().on("n")}
    frame = pd.DataFrame(rows, columns=["k", "x"])
    with sw.Pipeline(key="k", stages=stages, rejects="bad.csv") as pipe:
        found = pipe.process(frame)
    good = frame[frame.x >= 0]
    assert list(found.index) == list(good.index.repeat(2))
    assert list(found.n) == list(found.w - 1) == list(found.groupby("k").cumcount() + 1)
    assert_close(found.e[::2], good.groupby("k").x.transform(lambda x: x.ewm(alpha=0.5).mean()))
    assert [int(row["line"]) - 1 for row in rejected()] == list(frame.index[frame.x < 0])
    assert pipe.stats["keys"] == good.k.nunique()


def test_a_row_that_was_held_keeps_its_trace_up_to_the_stage_that_held_it():
    stages = {
        "c": sw.RollingMean(3, center=True, min_periods=1).on("x"),
        "m": sw.Mean().on("x"),
        "n": count,
    }
    out = sw.Pipeline(stages=stages, rejects="bad.csv").process({"x": [4, -10, 6, -2]}, final=True)
    assert [list(out[name]) for name in "cmn"] == [[-3, -2], [4, 5], [1, 2]]
    assert [row["row"] for row in rejected()] == ['{"x":-10}', '{"x":-2}']


def test_without_rejects_the_handlers_own_exception_is_raised_and_no_row_is_taken():
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x"), "n": count})
    pipe.process({"k": ["a"], "x": [2]})
    with pytest.raises(ValueError, match="below zero") as raised:
        pipe.process({"k": ["a", "new"] * 2500, "x": [9] * 4999 + [-1]})
    assert raised.traceback[-1].name == "count"
    assert raised.value.__notes__[0].startswith('row 4999: stage "n", key "new"')
    out = pipe.process({"k": ["a"], "x": [4]})
    assert (out["m"][0], out["n"][0], pipe.stats["keys"]) == (3, 2, 1)


def test_a_run_stops_at_the_row_and_goes_on_with_rejects():
    Path("in.csv").write_text("x\n2\n-1\n4\n")
    stages = {"m": sw.Mean().on("x"), "n": count}
    with sw.Pipeline(stages=stages, store="state") as pipe:
        for _ in range(2):
            with pytest.raises(ValueError, match="below zero") as raised:
                pipe.run("in.csv", "out.csv")
            assert "in.csv, line 3" in raised.value.__notes__[0]
    sw.Pipeline(stages=stages, store="state", rejects="bad.csv").run("in.csv", "out.csv")
    assert lines_of("out.csv") == ["x,m,n", "2,2.0,1", "4,3.0,2"]


def test_ctrl_c_in_a_handler_blames_no_row():
    interrupts = [KeyboardInterrupt]

    @sw.stateful_map(state=Seen, output={"n": int})
    def slow(state, row):
        state.count += 1
        if state.count == 3000 and interrupts:
            raise interrupts.pop()
        return state.count

    Path("in.csv").write_text("x\n" + "1\n" * 5000)
    with sw.Pipeline(stages={"n": slow}, store="state", rejects="bad.csv") as pipe:
        with pytest.raises(KeyboardInterrupt):
            pipe.run("in.csv", "out.csv")
        assert 0 < state_info("state")["rows"] < 3000
        pipe.run("in.csv", "out.csv")
    assert lines_of("out.csv")[1:] == [f"1,{n + 1}" for n in range(5000)]
    assert rejected() == []


def test_a_kept_row_is_a_copy_and_a_map_has_no_job_file():
    kept = []
    keep = sw.stateful_map(state=Seen, output={"n": int})(lambda _, row: kept.append(row))
    pipe = sw.Pipeline(key="k", stages={"n": keep.on("x")})
    pipe.process({"k": ["a", "b"], "x": [1, 2]})
    assert [(row.key, row["x"]) for row in pickle.loads(pickle.dumps(kept))] == [("a", 1), ("b", 2)]
    with pytest.raises(sw.UsageError, match="has returned"):
        kept[0].clear_state()
    with pytest.raises(sw.UsageError, match='unknown column "x"'):
        pipe.process({"k": ["a"]})
    with pytest.raises(sw.UsageError, match="no job file"):
        pipe.to_job()


def test_a_container_keeps_items_that_are_not_of_its_declared_type():
    @dataclass
    class Inner:
        total: int = 0

    @dataclass
    class Pages:
        inner: "Inner" = field(default_factory=Inner)
        hits: dict[str, int] = field(default_factory=dict)
        nested: dict[str, dict[str, int]] = field(
            default_factory=lambda: collections.defaultdict(lambda: collections.defaultdict(int))
        )
        last: datetime.datetime | None = None

    @sw.stateful_map(state=Pages, output={"seen": object})
    def note(state, row):
        state.hits[row["page"]] = state.inner.total = row["n"]
        state.nested["all"]["rows"] += 1
        state.last = row.time
        return {"seen": (repr(state.hits), np.int64(state.nested["all"]["rows"]), np.nan)}

    for t, (page, n) in enumerate([("home", 1), (404, None), ("cart", 1.5)]):
        with sw.Pipeline(time="t", time_unit="s", stages={"s": note}, store="state") as pipe:
            out = pipe.process({"t": [t], "page": [page], "n": [n]})
            shown = pipe.state()["s"]
    assert out["s"][0] == ["{'home': 1, 404: None, 'cart': 1.5}", 3, None]
    assert (shown["nested"], shown["last"]) == ({"all": {"rows": 3}}, np.datetime64(2, "s"))


def test_without_a_store_a_large_state_is_not_copied_for_each_call():
    stage = sw.stateful_map(state=Model, output={"n": int}, allow_pickle=True)(lambda *_: 1)
    pipe = sw.Pipeline(stages={"n": stage})
    Model.copies.clear()
    for _ in range(200):
        pipe.process({"x": [1]})
    assert 1 <= len(Model.copies) <= 5
