"""The example vertex, over its gRPC socket."""

import json
import queue
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import numpy as np
import pytest
import yaml
from pynumaflow.proto.mapper import map_pb2, map_pb2_grpc

from support import ROOT
from topics import wait_for


class Vertex:
    """Plays Numaflow's part."""

    def __init__(self, folder):
        self.info, socket = Path("info"), f"{folder}/map.sock"
        self.info.unlink(missing_ok=True)
        script = ROOT / "examples" / "numaflow_vertex.py"
        self.process = subprocess.Popen([sys.executable, script, "store", socket, self.info])
        wait_for(lambda: self.info.exists() or self.process.poll() is not None)
        self.channel = grpc.insecure_channel(
            f"unix://{socket}", [("grpc.use_local_subchannel_pool", 1)]
        )
        self.requests = queue.Queue()
        self.responses = map_pb2_grpc.MapStub(self.channel).MapFn(iter(self.requests.get, None))
        self.requests.put(map_pb2.MapRequest(handshake=map_pb2.Handshake(sot=True)))
        assert next(self.responses).handshake.sot

    def send(self, batch):
        for number, key, value in batch:
            request = map_pb2.MapRequest.Request(keys=[key], value=value)
            self.requests.put(map_pb2.MapRequest(id=f"{number}-0", request=request))
        self.requests.put(map_pb2.MapRequest(status=map_pb2.TransmissionStatus(eot=True)))

    def ask(self, batch):
        self.send(batch)
        answers = [next(self.responses) for _ in batch]
        assert next(self.responses).status.eot
        assert [it.id for it in answers] == [f"{number}-0" for number, _, _ in batch]
        return [[(list(r.keys), list(r.tags), r.value) for r in it.results] for it in answers]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.requests.put(None)
        self.channel.close()


@pytest.fixture
def start():
    started = []
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        yield lambda: started.append(Vertex(folder)) or started[-1]
    for vertex in started:
        vertex.kill()


def rows_in(answers):
    return [
        (keys, json.loads(value)) for it in answers for keys, tags, value in it if tags == ["row"]
    ]


def test_redeliveries_and_kills_change_no_answer(start):
    random = np.random.default_rng(1)
    extras = [{}, {"note": None}, {"note": {"a": [1, "é"]}}, {"note": 10**20}, {"note": "text"}]
    sent = [
        (f"s{random.integers(3)}", {"temp": int(random.integers(100)), "i": i} | extras[i % 5])
        for i in range(200)
    ]
    batch = [(i, key, json.dumps(row).encode()) for i, (key, row) in enumerate(sent)]

    vertex = start()
    assert '"MAP_MODE": "batch-map"' in vertex.info.read_text()
    answers = vertex.ask(batch[:1]) + vertex.ask(batch[1:50])
    assert answers[0] == [([], ["U+005C__DROP__"], b"")]
    again = vertex.ask([*batch[40:60], batch[55]])
    assert (again[:10], again[-1]) == (answers[40:], again[15])
    answers += again[10:20]
    for first in range(60, 200, 70):
        vertex.send(batch[first : first + 70])
        if first == 60:
            next(vertex.responses)  # So it is committed, but not acknowledged.
        vertex.kill()
        vertex = start()
        assert vertex.ask(batch[:first]) == answers
        answers += vertex.ask(batch[first : first + 70])

    for key in ("s0", "s1", "s2"):
        own = [row for sensor, row in sent if sensor == key]
        means = [None, None, *np.convolve([row["temp"] for row in own], np.ones(5), "valid") / 5]
        expected = [
            row | {"sensor": key, "n": i + 1, "smooth": mean and pytest.approx(mean, rel=1e-12)}
            for i, (row, mean) in enumerate(zip(own[:-2], means, strict=True))
        ]
        assert [row for keys, row in rows_in(answers) if keys == [key]] == expected
        releasing = [i for i, it in enumerate(answers) if it[0][0] == [key]]
        assert releasing == [row["i"] for row in own[2:]]


def test_bad_messages_stop_nothing_and_are_not_lost(start):
    values = [
        b"\xff",
        b"[1]",
        b'{"n": 1}',
        b'{"temp": [1]}',
        b'{"a": "\\ud800"}',
        b'{"temp": "warm"}',
    ]
    answers = start().ask([(i, "a", value) for i, value in enumerate(values)])
    assert [it[0][1] for it in answers] == [["rejected"]] * 5 + [["U+005C__DROP__"]]
    assert json.loads(answers[1][0][2])["row"] == "[1]"
    reject = json.loads(Path("store/rejects.jsonl").read_text())
    assert json.loads(reject["row"]) == {"sensor": "a", "temp": "warm"}


def test_the_spec_keeps_the_order_and_mounts_the_store():
    claim, pipeline = yaml.safe_load_all((ROOT / "examples" / "numaflow_pipeline.yaml").read_text())
    assert pipeline["spec"]["ordered"]["enabled"]
    (vertex,) = (it for it in pipeline["spec"]["vertices"] if "udf" in it)
    assert vertex["volumes"][0]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    mount = vertex["udf"]["container"]["volumeMounts"][0]["mountPath"]
    assert mount in (ROOT / "examples" / "numaflow_vertex.py").read_text()
