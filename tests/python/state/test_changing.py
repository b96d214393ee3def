"""A store under a job that has changed."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from following import append
from support import assert_close, query, stillwell

X = np.random.default_rng(1).normal(size=60)


def feed(store, stages, xs, key="k", final=False, **options):
    """The results of some rows, all of one key."""
    rows = pd.DataFrame({"k": "a", "other": "b", "x": xs, "y": xs})
    stages = {
        name: it.on("x") if isinstance(it, sw.Transform) else it for name, it in stages.items()
    }
    with sw.Pipeline(key=key, stages=stages, store=store, **options) as pipe:
        out = pipe.process(rows, final=final)
    return out


def refusal(store, stages, **options):
    before = sw.open_state(store).info()
    with pytest.raises(sw.UsageError) as raised:
        feed(store, stages, [0.0], **options)
    assert sw.open_state(store).info() == before
    return str(raised.value)


def test_added_and_reordered_stages_keep_all_state(store):
    mean, ema, top = sw.Mean(), sw.Ema(alpha=0.2), sw.RollingMax(5)
    feed(store, {"mean": mean, "ema": ema}, X[:20])
    feed(store, {"top": top, "ema": ema, "mean": mean}, X[20:40])
    out = feed(store, {"mean": mean, "top": top, "ema": ema}, X[40:])
    x = pd.Series(X)
    assert_close(out["mean"], x.expanding().mean()[40:])
    assert_close(out["ema"], x.ewm(alpha=0.2).mean()[40:])
    assert_close(out["top"], x.rolling(5).max()[40:])


def test_a_new_alpha_and_a_longer_window_go_on_from_the_old_states(store):
    first = feed(store, {"e": sw.Ema(alpha=0.2, adjust=False), "w": sw.RollingStd(5)}, X[:20])
    changed = {"e": sw.Ema(span=3, adjust=False), "w": sw.RollingStd(8)}
    message = refusal(store, changed)
    assert "alpha: 0.2 -> none" in message
    assert "window: 5 -> 8" in message
    assert "--evolve" in message

    out = feed(store, changed, X[20:], evolve=True)
    seeded = pd.Series([first.e.iloc[-1], *X[20:]])
    assert_close(out.e, seeded.ewm(span=3, adjust=False).mean()[1:])
    assert_close(out.w, pd.Series(X[15:]).rolling(8).std()[5:])
    feed(store, changed, [1.0])
    (edit,) = query(store, "SELECT statement FROM _commits WHERE kind = 'job'")
    assert "window: 5 -> 8" in edit["statement"]


WINDOWS = [sw.RollingMean, sw.RollingSum, sw.RollingVar, sw.RollingMin, sw.RollingMedian, sw.Lag]
WINDOWS += [sw.Delta, sw.Hampel, sw.Zscore, lambda n: sw.Delta(n, mode="counter")]


@pytest.mark.parametrize("make", WINDOWS)
def test_a_window_that_grows_is_as_if_it_had_always_been_so_long(make):
    rows = pd.DataFrame({"t": np.arange(60).astype("M8[s]"), "x": np.abs(X)})

    def run(length, rows, **options):
        with sw.Pipeline(time="t", stages={"w": make(length).on("x")}, **options) as pipe:
            return pipe.process(rows).iloc[:, 2]

    run(4, rows[:30], store="state")
    out = run(9, rows[30:], store="state", evolve=True)
    assert_close(out[5:], run(9, rows)[35:], atol=1e-12)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (sw.RollingMean(5), sw.RollingMean(3), "window can only grow"),
        (sw.RollingMean(5), sw.RollingMean(5, center=True), "depend on center"),
        (sw.RollingMean(5), sw.RollingSum(5), "another operator"),
        (sw.Mean(), sw.Mean().on("y"), "other columns"),
        (sw.Zscore(), sw.Zscore(alpha=0.1), "another method"),
        (sw.Ema(alpha=0.1), sw.Ema(alpha=0.1) | sw.Mean(), "another operator"),
    ],
)
def test_what_is_not_sound_takes_a_reset(store, before, after, reason):
    feed(store, {"s": before, "kept": sw.Mean()}, X[:10])
    stages = {"s": after, "kept": sw.Mean()}
    assert reason in refusal(store, stages, evolve=True)
    out = feed(store, stages, X[10:], reset="s", final=True)
    column = out.columns[4]
    assert_close(out[column], feed(None, stages, X[10:], final=True)[column])
    assert_close(out.kept, pd.Series(X).expanding().mean()[10:])


def test_a_step_of_a_chain_evolves():
    feed("state", {"c": sw.RollingMax(1) | sw.Ema(alpha=0.5, adjust=False)}, [8.0])
    chain = sw.RollingMax(1) | sw.Ema(alpha=0.25, adjust=False)
    assert list(feed("state", {"c": chain}, [0.0], evolve=True).c) == [6]


def test_a_removed_stage_and_a_new_key_must_be_reset(store):
    both = {"a": sw.Mean(), "b": sw.Mean()}
    feed(store, both, [2.0])
    assert "--reset b" in refusal(store, {"a": sw.Mean()}, evolve=True)
    assert 'unknown stage "c"' in refusal(store, both, reset="c")
    assert list(feed(store, {"a": sw.Mean()}, [4.0], reset="b").a) == [3]
    assert list(feed(store, both, [6.0]).b) == [6]

    assert 'key: ["k"] -> ["other"]' in refusal(store, both, key="other", evolve=True, reset="a")
    assert list(feed(store, both, [1.0], key="other", reset=["a", "b"]).a) == [1]
    assert query(store, "SELECT other FROM a") == [{"other": "b"}]
    assert sw.open_state(store).info()["keys"] == 1


def test_a_command_with_reset_can_be_repeated():
    Path("in.csv").write_text("x\n10\n")
    job = ["run", "--input", "in.csv", "--state", "state", "--stage", "m=mean(x)"]
    stillwell(*job, "--output", "out.csv")
    for x in (1, 3):
        append("in.csv", f"{x}\n")
        done = stillwell(*job, "--output", "out.csv", "--reset", "m")
    assert "not reset again" in done.stderr
    assert list(pd.read_csv("out.csv").m) == [10, 1, 2]

    # Other columns need another file, and the attempt costs the old job nothing.
    more = [*job, "--stage", "top=rolling_max(x, window=1)"]
    append("in.csv", "5\n")
    assert "other columns" in stillwell(*more, "--output", "out.csv", status=2).stderr
    stillwell(*job, "--output", "out.csv")
    append("in.csv", "7\n")
    stillwell(*more, "--output", "new.csv")
    assert Path("new.csv").read_text() == "x,m,top\n7,4.0,7.0\n"


def test_held_rows_keep_their_cells_or_need_a_drain(store):
    mean, top, middle = sw.Mean(), sw.RollingMax(1), sw.RollingMean(3, center=True)
    feed(store, {"mean": mean, "top": top, "middle": middle}, [1.0, 3.0])
    longer = {"mean": mean, "top": top, "middle": sw.RollingMean(5, center=True)}
    assert "Drain first" in refusal(store, longer, evolve=True)
    assert "Drain first" in refusal(store, longer, reset="middle")
    assert "moved past" in refusal(store, {"mean": mean, "middle": middle, "top": top})

    stages = {"new": mean, "top": top, "mean": mean, "middle": middle, "last": mean}
    out = feed(store, stages, [8.0], final=True)
    assert_close(out[["x", *stages]], [[3, np.nan, 3, 2, 4, 3], [8, 8, 8, 4, np.nan, 5.5]])
    with pytest.warns(match="came after a drain"):
        feed(store, stages | {"middle": longer["middle"]}, [1.0], evolve=True)
    assert sw.open_state(store).verify()["problems"] == []


def test_the_outbox_follows_the_new_columns(store):
    with sw.Pipeline(stages={"a": sw.Mean().on("x")}, store=store) as pipe:
        pipe.process({"x": [4.0]}, offsets={"feed": 1})
    with sw.Pipeline(stages={"b": sw.Mean().on("x"), "a": sw.Mean().on("x")}, store=store) as pipe:
        assert_close([pipe.pending["b"], pipe.pending["a"]], [[np.nan], [4]])


def test_order_settings_evolve_once_nothing_waits_on_them(store):
    def opened(**options):
        return sw.Pipeline(time="t", stages={"m": sw.Mean().on("x")}, store=store, **options)

    with opened(max_delay="5s") as pipe:
        pipe.process({"t": np.array([0, 10], "M8[s]"), "x": [1, 3]})
    with pytest.raises(sw.UsageError, match="new max_delay, add --evolve"):
        opened(max_delay="9s")
    with pytest.raises(sw.UsageError, match="1 row by max_delay"):
        opened(evolve=True)
    with opened(max_delay="9s", evolve=True) as pipe:
        pipe.drain()
    with opened(evolve=True) as pipe:
        assert list(pipe.process({"t": np.array([11], "M8[s]"), "x": [8]})["m"]) == [4]


def test_stores_that_came_to_one_job_by_different_ways_can_be_joined():
    stages = {"a": sw.Mean().on("x"), "b": sw.Ema(alpha=0.5).on("x")}
    feed("one", {"b": stages["b"]}, [2.0])
    feed("one", stages, [2.0])
    with sw.Pipeline(key="k", stages=stages, store="two") as pipe:
        pipe.process({"k": ["z"], "x": [5]})
    sw.export_state("two", "two.jsonl")
    sw.import_state("one", "two.jsonl")
    assert sw.open_state("one").get("z") == sw.open_state("two").get("z")


def showing(kind, **options):
    @sw.stateful_map(state=kind, output={"state": str}, **options)
    def show(state, row):
        state.count += 1
        return repr(state).partition("(")[2]

    return {"s": show}


@dataclass
class Inner:
    a: int = 1


@dataclass
class Old:
    count: int = 0
    name: str = "x"
    items: list[int] = field(default_factory=lambda: [1, 2])
    inner: Inner = field(default_factory=Inner)


def test_a_dataclass_gains_loses_and_widens_fields(store):
    @dataclass
    class Wider:
        b: str = "new"
        a: float = 0.0

    @dataclass
    class Gained:
        extra: list[str] = field(default_factory=lambda: ["e"])
        count: float = 0
        name: str | None = None
        items: list[float] = field(default_factory=list)
        inner: Wider = field(default_factory=Wider)

    @dataclass
    class Lost:
        count: float = 0

    @dataclass
    class Renamed:
        total: float = 0

    feed(store, showing(Old), [0.0])
    (state,) = feed(store, showing(Gained), [0.0]).s
    assert state.startswith("extra=['e'], count=2.0, name='x', items=[1.0, 2.0], inner=")
    assert state.endswith("Wider(b='new', a=1.0))")
    with pytest.warns(UserWarning, match="have lost extra, name, items, inner"):
        out = feed(store, showing(Lost), [0.0])
    assert list(out.s) == ["count=3.0)"]
    assert "without count, add --evolve" in refusal(store, showing(Renamed))
    assert "upgrade function" in refusal(store, showing(Old), evolve=True)


def test_any_other_change_takes_a_version_and_an_upgrade(store):
    @dataclass
    class New:
        count: int = 0
        name: int = 0

    def upgrade(old, version):
        assert (old, version) == ({"count": 1, "name": "x", "items": [1, 2], "inner": {"a": 1}}, 1)
        return New(old["count"], sum(old["items"]))

    feed(store, showing(Old), [0.0])
    assert "takes an upgrade function" in refusal(store, showing(New, version=2))
    assert 'key "a"' in refusal(store, showing(New, version=2, upgrade=lambda old, _: old["no"]))
    assert "must return a new state" in refusal(
        store, showing(New, version=2, upgrade=lambda *_: 1)
    )
    for count in (2, 3):
        out = feed(store, showing(New, version=2, upgrade=upgrade), [0.0])
        assert list(out.s) == [f"count={count}, name=3)"]
    assert "later version" in refusal(store, showing(New, upgrade=upgrade))


@pytest.mark.parametrize(
    "mistake",
    [
        ["--input", "in.csv", "--stage", "m=mean(typo)", "--reset", "m"],
        ["--input", "none.csv", "--stage", "m=mean(x)", "--reset", "m"],
        ["--input", "in.csv", "--stage", "other=mean(x)", "--reset", "m"],
    ],
    ids=["column", "input", "output"],
)
def test_a_run_that_cannot_start_drops_nothing(store, mistake):
    Path("in.csv").write_text("k,x\na,1\n")
    job = ["run", "--output", "out.csv", "--key", "k", "--state", store]
    stillwell(*job, "--input", "in.csv", "--stage", "m=mean(x)")
    before = sw.open_state(store).info()
    assert stillwell(*job, *mistake, status=None).returncode != 0
    assert sw.open_state(store).info() == before
    assert query(store, "SELECT mean FROM m") == [{"mean": 1}]


def test_a_frame_that_is_refused_drops_nothing(store):
    feed(store, {"m": sw.Mean()}, [1.0])
    assert "typo" in refusal(store, {"m": sw.Mean().on("typo")}, reset="m")


def test_a_new_ttl_also_ends_the_keys_that_were_there(store):
    job = {"key": "k", "time": "t", "time_unit": "s", "stages": {"m": sw.Mean().on("x")}}
    with sw.Pipeline(**job, store=store) as pipe:
        pipe.process({"k": ["soon", "late", "never"], "t": [100] * 3, "x": [1] * 3})
    with sw.Pipeline(**job, store=store, ttl="10s", evolve=True) as pipe:
        out = pipe.process(
            {"k": ["soon", "c", "c", "late"], "t": [105, 900, 901, 902], "x": [3] * 4}
        )
    assert list(out["m"]) == [2, 3, 3, 3]
    assert query(store, "SELECT k FROM m ORDER BY k") == [{"k": "c"}, {"k": "late"}]
