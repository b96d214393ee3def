"""Stores of jobs with second keys, windows, silences and lookups, as tools see and change them."""

import json
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest

import stillwell as sw
from support import stillwell

START = pd.Timestamp("2024-01-01", tz="UTC")
ROWS = [("a", "north", 0, 1.0), ("b", "north", 1, 3.0), ("c", "south", 2, 8.0)]
LIMITS = {"device": ["a", "spare"], "top": [5.0, 6.0], "owner": ["ann", "bob"]}


def feed(store, stages, rows=ROWS, key="device", final=False, **options):
    """Processes rows of a device, a site, a second and a load."""
    frame = pd.DataFrame(rows, columns=["device", "site", "ts", "kw"])
    frame["ts"] = START + pd.to_timedelta(frame["ts"], unit="s")
    with sw.Pipeline(key=key, time="ts", stages=stages, store=store, **options) as pipe:
        return pipe.process(frame, final=final)


def counts(by=("site",)):
    return {
        "own": sw.Mean().on("kw"),
        "site_load": sw.Mean().on("kw").by(*by),
        "total": sw.Mean().on("kw").by(),
    }


def bars(every="1m"):
    return {"bar": sw.Window(every=every, aggregate={"top": sw.Max().on("kw")})}


def quiet(after="10m"):
    return {"quiet": sw.Silence(after=after)}


def test_each_stage_has_its_own_key_columns(store):
    feed(store, counts())
    state = sw.open_state(store)
    assert state.sql("SELECT site, count FROM site_load ORDER BY site") == [
        {"site": "north", "count": 2},
        {"site": "south", "count": 1},
    ]
    assert state.sql("SELECT count FROM total") == [{"count": 3}]
    assert list(state.get("a")) == ["own"]
    assert list(state.get("north")) == ["site_load"]
    assert list(state.get()) == ["total"]
    assert state.history("north")[-1]["states"]["site_load"]["count"] == 2
    with pytest.raises(sw.UsageError, match='key of stage "site_load"'):
        state.get("a", "north")
    assert state.verify()["problems"] == []
    shown = stillwell("state", "get", store, "south", "--stage", "site_load").stdout
    assert json.loads(shown)["count"] == 1


def test_an_edit_of_a_second_key_reaches_the_job(store):
    feed(store, counts())
    state = sw.open_state(store)
    assert state.sql("DELETE FROM site_load WHERE site = 'south'").changed == 1
    assert state.sql("UPDATE site_load SET site = 'east' WHERE site = 'north'").changed == 1
    out = feed(store, counts(), [("a", "east", 3, 5.0), ("c", "south", 4, 2.0)])
    assert list(out["site_load"]) == [(1 + 3 + 5) / 3, 2]


def test_a_second_key_is_paged_and_searched(store):
    feed(store, counts(by=("site", "device")))
    with sw.serve(store) as server:

        def page(query):
            with urlopen(f"{server.url}/api/keys?{query}") as response:
                return json.load(response)

        query = "stage=site_load&prefix=nor&limit=1"
        first = page(query)
        second = page(f"{query}&after={first['next']}")
        assert [it["key"] for it in first["keys"] + second["keys"]] == [
            ["north", "a"],
            ["north", "b"],
        ]
        assert second["next"] is None
        assert [it["key"] for it in page("stage=total")["keys"]] == [[]]


def test_a_timer_shows_its_stage_key(store):
    feed(store, {"quiet": sw.Silence(after="10m").by("site")})
    rows = sw.open_state(store).sql('SELECT device, "by" FROM _timers ORDER BY 2')
    assert [(row["device"], json.loads(row["by"])) for row in rows] == [
        (None, {"site": "north"}),
        (None, {"site": "south"}),
    ]


def test_deleting_a_window_deletes_its_timer(store):
    feed(store, bars())
    state = sw.open_state(store)
    with pytest.raises(sw.InputError, match="only a row can start a window"):
        state.sql("INSERT INTO bar (device) VALUES ('d')")
    state.sql("DELETE FROM bar WHERE device = 'b'")
    assert state.info()["timers"] == 2
    assert state.verify()["problems"] == []
    out = feed(store, bars(), [("a", "north", 5, 4.0)], final=True)
    assert dict(zip(out["device"], out["bar_top"], strict=True)) == {"a": 4, "c": 8}


def alarms(out):
    return sorted(out["device"][out["quiet_alarm"].fillna(False).astype(bool)])


def later(seconds):
    return [("a", "north", seconds, 0.0), ("b", "north", seconds, 0.0)]


def test_updating_a_silence_moves_its_timer(store):
    feed(store, quiet())
    sw.open_state(store).sql("UPDATE quiet SET last = '2023-12-31T23:51:00Z' WHERE device = 'c'")
    assert alarms(feed(store, quiet(), later(120))) == ["c"]


def test_a_shorter_silence_moves_the_timers(store):
    feed(store, quiet())
    feed(store, quiet(), later(100))
    with pytest.raises(sw.UsageError, match="--evolve"):
        feed(store, quiet("2m"), later(150))
    assert alarms(feed(store, quiet("2m"), later(150), evolve=True)) == ["c"]


def test_a_lookup_is_edited_and_has_no_keys(store):
    stages = {"limit": sw.Lookup(LIMITS), "own": sw.Mean().on("kw")}
    feed(store, stages)
    state = sw.open_state(store)
    state.sql("INSERT INTO \"limit\" (device, top) VALUES ('new', 7)")
    state.sql("UPDATE \"limit\" SET top = 9 WHERE device = 'spare'")
    state.sql("DELETE FROM \"limit\" WHERE device = 'a'")
    state.sql("DELETE FROM own WHERE device = 'b'")
    assert state.sql('SELECT device FROM "limit" WHERE owner IS NULL') == [{"device": "new"}]
    assert state.info()["keys"] == state.verify()["keys"] == 2
    rows = [(device, "north", 5, 0.0) for device in ("new", "spare", "a")]
    assert list(feed(store, stages, rows)["limit_top"].fillna(-1)) == [7, 9, -1]

    state.sql("DELETE FROM _offsets WHERE kind = 'lookup'")
    assert list(feed(store, stages, rows)["limit_top"].fillna(-1)) == [-1, 6, 5]


def test_a_lookup_changes_and_goes_with_no_flag(store):
    own = {"own": sw.Mean().on("kw")}
    feed(store, {"limit": sw.Lookup(LIMITS)} | own)
    out = feed(store, {"limit": sw.Lookup({"device": ["b"], "low": [2.0]})} | own)
    assert list(out["limit_low"].fillna(-1)) == [-1, 2, -1]
    feed(store, own)
    assert sw.open_state(store).sql("SELECT name FROM _offsets WHERE kind = 'lookup'") == []


def test_an_export_renames_a_stage_that_has_its_own_key(store):
    feed("old", counts())
    with pytest.raises(sw.UsageError, match="has its own key"):
        sw.export_state("old", "part.jsonl", shards="0-255")
    sw.export_state("old", "old.jsonl")
    text = Path("old.jsonl").read_text().replace("site_load", "area")
    lines = [json.loads(line) for line in text.splitlines()]
    for line in lines:
        del line["check"]
    assert sorted(it["key"] for it in lines if it.get("stage") == "area") == [["north"], ["south"]]
    Path("new.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    sw.import_state(store, "new.jsonl")
    stages = {name.replace("site_load", "area"): stage for name, stage in counts().items()}
    out = feed(store, stages, [("d", "north", 3, 8.0)])
    assert (out["area"][0], out["total"][0]) == (12 / 3, 20 / 4)


def test_stores_that_share_a_lookup_can_be_joined(store):
    stages = {"limit": sw.Lookup(LIMITS), "own": sw.Mean().on("kw")}
    feed(store, stages, ROWS[:1])
    feed("other", stages, ROWS[1:])
    assert sw.export_state("other", "other.jsonl")["keys"] == 2
    sw.import_state(store, "other.jsonl")
    assert sw.open_state(store).info()["keys"] == 3


def test_another_by_needs_a_reset_and_another_when_needs_evolve(store):
    mean = sw.Mean().on("kw")
    feed(store, {"load": mean.by("site")})
    with pytest.raises(sw.UsageError, match="--evolve"):
        feed(store, {"load": mean.by("site").when("kw > 0")})
    row = [("a", "north", 3, 5.0)]
    assert feed(store, {"load": mean.by("site").when("kw > 0")}, row, evolve=True)["load"][0] == 3
    with pytest.raises(sw.UsageError, match="another key"):
        feed(store, {"load": mean.by()}, row, evolve=True)
    assert feed(store, {"load": mean.by()}, row, reset=["load"])["load"][0] == 5


def test_a_new_job_key_keeps_a_stage_that_has_its_own(store):
    feed(store, counts())
    out = feed(store, counts(), [("a", "north", 3, 5.0)], key=["device", "site"], reset=["own"])
    assert (out["own"][0], out["site_load"][0], out["total"][0]) == (5, 9 / 3, 17 / 4)
    assert sw.open_state(store).verify()["problems"] == []


@pytest.mark.parametrize("options", [{}, {"evolve": True}, {"reset": ["bar"]}])
def test_a_window_changes_only_after_a_drain(store, options):
    feed(store, bars())
    row = [("a", "north", 400, 2.0)]
    with pytest.raises(sw.UsageError, match=r"open windows for 3 keys.*Drain first"):
        feed(store, bars("5m"), row, **options)
    feed(store, bars(), [("a", "north", 3, 0.0)], final=True)
    assert list(feed(store, bars("5m"), row, final=True, **options)["bar_top"]) == [2]
