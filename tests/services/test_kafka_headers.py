"""Headers, passed on and as columns."""

import json
from pathlib import Path

import pytest

import stillwell as sw
from support import stillwell
from topics import MEAN, Ends, messages, producer

HEADERS = [("trace", b"\0\xff\n"), ("none", None), ("é", b""), ("trace", b"again" * 40), ("", b"x")]


def headers_of(ts):
    return None if ts % 3 == 0 else [*HEADERS, ("ts", str(ts).encode())]


def send(ends, times):
    client = producer(ends.broker)
    for ts in times:
        row = {"sensor": f"s{ts % 2}", "ts": ts, "x": ts}
        client.produce(ends.source, json.dumps(row), row["sensor"], headers=headers_of(ts))
    assert client.flush(60) == 0


def received(ends):
    found = messages(ends.broker, ends.sink)
    return sorted((json.loads(it.value())["ts"], it.headers()) for it in found)


@pytest.mark.parametrize(
    ("flags", "times"),
    [
        ([], range(9)),
        (["--columns", "ts,m", "--where", "x != 1"], [0, *range(2, 9)]),
        (["--time", "ts", "--input", "more.csv"], [*range(9), 12]),
    ],
)
def test_headers_are_passed_on(ends, flags, times):
    Path("more.csv").write_text("sensor,ts,x\ns0,12,1\n")
    send(ends, range(9))
    stillwell(*MEAN, *ends.flags(), *flags)
    found = [(int(json.loads(it.value())["ts"]), it) for it in messages(ends.broker, ends.sink)]
    assert {ts: it.headers() for ts, it in found} == {ts: headers_of(ts) for ts in times}
    assert not any(b"headers" in it.value() for _, it in found)


def test_held_rows_keep_their_headers_through_a_restart_and_an_export(ends):
    send(ends, [5, 1, 4, 3, 2])
    job = [*MEAN, "--time", "ts", "--max-delay", "1h"]
    job += ["--stage", "c=rolling_mean(x, window=3, center=true)"]
    stillwell(*job, *ends.flags(), "--keep-open")
    assert not received(ends)
    sw.export_state("state", "copy.jsonl")
    sw.import_state("copy", "copy.jsonl")
    stillwell(*job, *ends.flags("copy"))
    assert received(ends) == [(ts, headers_of(ts)) for ts in range(1, 6)]


def test_a_timers_row_has_no_headers(broker):
    ends = Ends(broker, 1)
    send(ends, [2, 100])
    stillwell(*MEAN, "--time", "ts", "--stage", "quiet=silence(after=10s)", *ends.flags())
    assert received(ends)[:3] == [(2, headers_of(2)), (12, None), (100, headers_of(100))]


def test_a_group_passes_them_on(ends, server):
    send(ends, range(9))
    stillwell(*MEAN, *ends.flags(server.new_store()), "--group", "headers")
    assert received(ends) == [(ts, headers_of(ts)) for ts in range(9)]


def test_headers_can_be_columns_and_can_be_dropped(broker):
    ends, client = Ends(broker, 1), producer(broker)
    client.produce(
        ends.source, '{"x":1}', headers=[("sensor", "a"), ("sensor", "b"), ("t-id", b"\xff")]
    )
    client.produce(ends.source, '{"x":3}', headers=[("sensor", "b"), ("t-id", None)])
    client.flush()
    stillwell(*MEAN, *ends.flags(source=["header=sensor", "header.id=t-id"], sink=["headers=drop"]))
    assert [(json.loads(it.value()), it.headers()) for it in messages(broker, ends.sink)] == [
        ({"x": 1, "sensor": "b", "id": "$bytes:ff", "m": 1}, None),
        ({"x": 3, "sensor": "b", "m": 2}, None),
    ]


def test_headers_count_towards_the_size_limit(broker):
    ends, client = Ends(broker, 1, {"max.message.bytes": "5000"}), producer(broker)
    for size in (5000, 4800):
        client.produce(ends.source, '{"sensor":"a","x":1}', headers=[("h", b"h" * size)])
    client.flush()
    stillwell(*MEAN, *ends.flags(), "--rejects", "bad.jsonl")
    assert [len(it.headers()[0][1]) for it in messages(broker, ends.sink)] == [4800]
    assert "max.message.bytes" in Path("bad.jsonl").read_text()
