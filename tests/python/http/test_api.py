"""The routes, on both stores."""

import itertools
import shutil
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from serving import all_keys, ask, get
from support import assert_close

ODD = ["<b>x</b>", "a&b=c", "a+b c", "100%", "é/水?", "it's;--", '"']
EMA = {"smooth": sw.Ema(alpha=0.5).on("x")}


@pytest.fixture(params=["pipeline", "store"])
def served(request, store):
    """Opens a pipeline, and serves either that or its store."""
    opened = []

    def start(**job):
        pipe = sw.Pipeline(**({"stages": EMA, "store": store} | job))
        opened.append(pipe)
        pipe.commit()
        opened.append(sw.serve(pipe if request.param == "pipeline" else store))
        return opened

    yield start
    for it in opened:
        it.close()


def test_a_keys_state_and_history_are_those_of_the_commits_that_they_name(served):
    pipe, server = served(key="k")
    xs = [3.0, 1.0, 4.0, 1.5]
    commits = []
    for x, expected in zip(xs, pd.Series(xs).ewm(alpha=0.5).mean(), strict=True):
        pipe.process({"k": ODD, "x": [x] * len(ODD)})
        for key in ODD:
            answer = get(server, "/api/state", key=key)
            assert (answer["commit"], answer["key"]) == (pipe.stats["commit"], [key])
            assert_close(answer["states"]["smooth"]["value"], expected)
        commits.append(answer["commit"])

    pipe.process({"k": ODD[:1], "x": [1000.0]}, commit=False)
    assert get(server, "/api/state", key=ODD[-1]) == answer
    history = get(server, "/api/history", key=ODD[0])["history"]
    assert [it["commit"] for it in history] == commits
    values = [it["states"]["smooth"]["value"] for it in history]
    assert_close(values, pd.Series(xs).ewm(alpha=0.5).mean())
    assert get(server, "/api/history", key=ODD[0], limit=2)["history"] == history[-2:]


def test_keys_come_by_prefix_and_in_pages(served):
    pipe, server = served(key="k")
    keys = [f"p{i}" for i in range(300)] + ODD
    pipe.process({"k": keys, "x": np.arange(len(keys))})
    pipe.sql("DELETE FROM smooth WHERE k LIKE 'p%3'")
    kept = sorted(key for key in keys if not key.endswith("3"))
    for prefix in ["", "p", "p1", "p29", "p299", "q", "a", "é", "100%", "%"]:
        expected = [(key,) for key in kept if key.startswith(prefix)]
        assert all_keys(server, prefix=prefix, limit=40) == expected
    page = get(server, "/api/keys", prefix="p299", limit=1)
    assert (page["keys"][0]["state"]["value"], page["next"]) == (299, None)


def test_a_key_of_several_columns_is_found_by_its_first_ones(served):
    pipe, server = served(key=["site", "pump"])
    keys = list(itertools.product(["a", "ab", "abc", "b"], ["a", "a1", "a22", "b"]))
    pipe.process(pd.DataFrame(keys, columns=["site", "pump"]).assign(x=1.0))
    assert get(server, "/api/state", key=["a", "a"])["key"] == ["a", "a"]
    assert sorted(all_keys(server, limit=3)) == keys
    assert sorted(all_keys(server, prefix="ab", limit=3)) == keys[4:12]
    assert sorted(all_keys(server, prefix=["ab", "a"], limit=2)) == keys[4:7]
    assert "expected 2 values" in get(server, "/api/state", 400, key="a")["error"]
    assert "more texts" in get(server, "/api/keys", 400, prefix=["a"] * 3)["error"]
    assert "earlier page" in get(server, "/api/keys", 400, after="ff")["error"]


def test_a_job_without_a_key_has_one_state(served):
    pipe, server = served()
    pipe.process({"x": [2.0]})
    assert get(server, "/api/state")["states"]["smooth"]["value"] == 2
    assert all_keys(server) == [()]


@dataclass
class Seen:
    rows: list[float] = field(default_factory=list)


@sw.stateful_map(state=Seen, output={"n": int})
def remember(state, row):
    state.rows += [row["x"]] * 5000
    return [{"n": 1}, {"n": 2}]


def test_a_page_of_large_states_ends_early_and_loses_no_key(served):
    pipe, server = served(key="k", stages={"seen": remember})
    pipe.process({"k": list(range(40)), "x": [1.0] * 40})
    assert len(get(server, "/api/keys")["keys"]) < 40
    assert all_keys(server) == sorted((str(key),) for key in range(40))
    assert get(server, "/api/status")["stages"] == {"seen": {"rows_in": 40, "rows_out": 80}}


def test_stages_offsets_shards_and_rejects(served):
    pipe, server = served(key="k", workers=3, rejects="bad.csv")
    xs = ["1"] * 5 + [f"bad {i}" for i in range(60)] + ["é" * 2000]
    pipe.process({"k": ["a"] * len(xs), "x": xs}, offsets={"orders": 1200})
    commit = pipe.stats["commit"]

    (stage,) = get(server, "/api/stages")["stages"]
    assert (stage["name"], stage["operator"]["alpha"], stage["input"]) == ("smooth", 0.5, ["x"])
    assert stage["schema"]["value"] == "float64"
    offsets = get(server, "/api/offsets")["offsets"]
    assert [it["position"] for it in offsets if it["name"] == "orders"] == [1200]

    answer = get(server, "/api/shards", count="true")
    assert answer["workers"]["count"] == 3
    (busy,) = (shard for shard in answer["shards"] if shard["load"] > 0)
    assert (busy["shard"], busy["load"], busy["keys"]) == (sw.shard_of("a"), 1, 1)

    *short, long = get(server, "/api/rejects")["rejects"]
    written = pd.read_csv("bad.csv")[["line", "value", "reason"]].to_dict("records")
    assert [{name: it[name] for name in written[0]} for it in short] == written[-50:-1]
    assert len(long["row"]) < 500
    for route in ("status", "stages", "keys", "offsets", "shards", "rejects"):
        assert get(server, f"/api/{route}")["commit"] == commit


def test_rejects_are_kept_across_a_restart(store):
    for value in ("first", "second"):
        with sw.Pipeline(stages=EMA, store=store, rejects="bad.csv") as pipe:
            pipe.process({"x": [value]})
    with sw.serve(sw.open_state(store)) as server:
        assert [it["value"] for it in get(server, "/api/rejects")["rejects"]] == ["first", "second"]
        assert get(server, "/healthz")["running"] is False


@pytest.mark.parametrize(
    ("path", "parameters", "status", "message"),
    [
        ("/api/state", {"key": "b"}, 404, 'key "b" has no state at commit'),
        ("/api/history", {"key": "b"}, 404, 'key "b" has no state'),
        ("/api/state", {}, 400, "expected 1 value, found 0"),
        ("/api/keys", {"stage": "smoth"}, 400, 'did you mean "smooth"'),
        ("/api/keys", {"prefx": "a"}, 400, 'did you mean "prefix"'),
        ("/api/keys", {"limit": 1001}, 400, "limit must be from 1 to 1000"),
        ("/api/keys", {"limit": "-1"}, 400, "limit must be from 1 to 1000"),
        ("/api/keys", {"after": "?"}, 400, "earlier page"),
        ("/api/key", {}, 404, 'did you mean "/api/keys"'),
    ],
)
def test_a_wrong_request_is_told_why(path, parameters, status, message):
    with sw.Pipeline(key="k", stages=EMA, store="state") as pipe, sw.serve(pipe) as server:
        pipe.process({"k": ["a"], "x": [1]})
        assert message in get(server, path, status, **parameters)["error"]


@pytest.mark.parametrize(("folder", "message"), [(None, "no store"), ("state", "nothing has been")])
def test_before_a_commit_there_are_stages_and_no_state(folder, message):
    with sw.Pipeline(key="k", stages=EMA, store=folder) as pipe, sw.serve(pipe) as server:
        assert get(server, "/api/stages")["stages"][0]["name"] == "smooth"
        assert get(server, "/healthz") == {"status": "ok", "running": True, "commit": 0}
        assert message in get(server, "/api/keys", 409)["error"]


def test_a_server_does_not_keep_a_closed_pipelines_store():
    with sw.Pipeline(stages=EMA, store="state") as pipe:
        server = sw.serve(pipe)
        pipe.process({"x": [1]})
    with server, sw.Pipeline(stages=EMA, store="state"):
        assert get(server, "/healthz", 503) == {"error": "the pipeline is closed"}


def test_counts_asked_for_in_the_middle_of_a_call_are_those_of_its_start():
    @dataclass
    class Nothing:
        n: int = 0

    seen = []

    @sw.stateful_map(state=Nothing, output={"n": int})
    def look(state, row):
        seen.append(get(server, "/api/status"))
        return 1

    with sw.Pipeline(stages={"look": look}, store="state") as pipe, sw.serve(pipe) as server:
        for _ in range(3):
            pipe.process({"x": [1]})
    assert [(it["commit"], it["stats"]["rows_in"]) for it in seen] == [(0, 0), (1, 1), (2, 2)]


def test_a_key_may_have_a_bare_question_mark_and_a_few_rows_are_a_load():
    with sw.Pipeline(key="k", stages=EMA, store="state", workers=2) as pipe:
        pipe.process({"k": ["a?b", "c"], "x": [1, 2]})
        with sw.serve(pipe) as server:
            assert ask(server, "/api/state?key=a?b").status == 200
            assert sum(get(server, "/api/shards")["workers"]["load"]) == 1


def test_a_store_that_has_gone_is_no_fault_of_the_request():
    with sw.Pipeline(stages=EMA, store="state") as pipe:
        pipe.process({"x": [1]})
    with sw.serve("state") as server:
        shutil.rmtree("state")
        assert ask(server, "/metrics").status == 500
