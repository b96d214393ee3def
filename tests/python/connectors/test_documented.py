"""The examples in the docs that need a server."""

import json
from pathlib import Path

import pandas as pd
import pytest

from contract import as_json
from local_server import wait_for
from receiver import Receiver
from support import make_sensors, run_examples, stillwell

TEMPERATURES = [20.0, 22.0, 21.0]
SMOOTH = pytest.approx(list(pd.Series(TEMPERATURES).ewm(alpha=0.1).mean()))


def test_nats(nats):
    nats.add_stream("readings")
    nats.add_stream("smooth")
    nats.publish("readings", as_json({"sensor": "a", "temp": it} for it in TEMPERATURES))
    run_examples("nats.md", {"nats://localhost": nats.address})
    assert [json.loads(it.data)["smooth"] for it in nats.messages("smooth")] == SMOOTH


def test_mqtt(broker):
    with broker.subscription("smooth") as received:
        for values in ([], TEMPERATURES):
            broker.publish("plant/7/temp", as_json(values))
            run_examples("mqtt.md", {"mqtt://localhost": broker.address})
        wait_for(lambda: len(received) == 3)
    assert [json.loads(it.payload)["smooth"] for it in received] == SMOOTH


def test_tables_and_webhooks(server):
    make_sensors(Path())
    job = ["run", "-i", "sensors.csv", "--key", "sensor", "--stage", "shift=cusum(temp)"]
    alarms = len(stillwell(*job, "--where", "shift_alarm").stdout.splitlines()) - 1
    run_examples("outputs.md", {"postgresql://localhost/plant": server.database}, only="?table=")
    assert int(server.psql("SELECT count(*) FROM alarms").stdout) == alarms > 0
    with Receiver() as receiver:
        changes = {"https://example.com": receiver.address, "--state state": "--state other"}
        run_examples("outputs.md", changes, only="https://")
    assert len(receiver.rows()) == alarms
