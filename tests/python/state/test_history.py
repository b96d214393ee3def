"""A key's history, and the check of a whole store."""

import json
from pathlib import Path

import numpy as np

import stillwell as sw
from support import query, stillwell


def pipeline(store, **options):
    return sw.Pipeline(key="k", stages={"top": sw.RollingMax(1).on("x")}, store=store, **options)


def values(store, key):
    states = [it["states"]["top"] for it in sw.open_state(store).history(key)]
    return [state and state["value"] for state in states]


def test_history_has_each_commit_that_changed_the_key(store):
    for x in (1, 2):
        with pipeline(store) as pipe:
            pipe.process({"k": ["a"], "x": [x]})
            pipe.process({"k": ["b"], "x": [x]})
    query(store, "DELETE FROM top WHERE k = 'a'")
    with pipeline(store) as pipe:
        pipe.process({"k": ["a"], "x": [3]})
    assert values(store, "a") == [1, 2, None, 3]

    lines = list(map(json.loads, stillwell("state", "history", store, "a").stdout.splitlines()))
    commits = {row["commit"]: row for row in query(store, "SELECT * FROM _commits")}
    assert [commits[line["commit"]]["kind"] for line in lines] == ["run", "run", "sql", "run"]
    assert [commits[line["commit"]]["rows"] for line in lines] == [1, 3, 4, 5]
    assert "no key" in stillwell("state", "history", store, "c", status=2).stderr


def test_history_outlives_folds_and_stays_within_its_size(store):
    keys = ["old", *map(str, range(1000))]
    with pipeline(store, history_size="256KiB") as pipe:
        pipe.process({"k": keys, "x": np.zeros(1001)})
        for x in range(1, 41):
            pipe.process({"k": keys[1:], "x": np.full(1000, x)})
    kept = values(store, "7")
    assert 3 <= len(kept) <= 12
    assert kept == list(range(41 - len(kept), 41))
    (only,) = sw.open_state(store).history("old")
    assert (only["commit"], only["states"]["top"]["value"]) == (None, 0)


def test_an_import_is_checked_by_the_operator():
    with pipeline("state") as pipe:
        pipe.process({"k": ["a", "b"], "x": [1, 2]})
    assert "2 keys" in stillwell("state", "verify", "state").stdout
    lines = [json.loads(it) for it in stillwell("state", "export", "state").stdout.splitlines()]
    for line in lines:
        del line["check"]
        if line.get("key") == ["b"]:
            line["states"]["top"]["values"] = [1.0, 2.0]
    Path("bad.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert "invalid state" in stillwell("state", "import", "new", "bad.jsonl", status=3).stderr


def test_verify_finds_a_flipped_byte():
    with pipeline("state") as pipe:
        pipe.process({"k": np.arange(50_000), "x": np.ones(50_000)})
    largest = max(Path("state").glob("*.sst"), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    assert 'stage "top", shard' in stillwell("state", "verify", "state", status=4).stdout
    assert sw.open_state("state").verify()["problem_count"] > 0
    assert stillwell("state", "backup", "state", "copy", status=4)
    assert list(Path().glob("copy*")) == []
