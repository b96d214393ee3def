import json
import subprocess
from pathlib import Path

import pytest

from contract import as_json, read_lines
from following import Running, lines_of
from local_server import make_certificate, wait_for
from mosquitto import Mosquitto
from support import state_info, stillwell

SUM = ["run", "--key", "topic", "--stage", "total=sum(x)"]
DURABLE = [*SUM, "--state", "state", "-o", "out.jsonl"]


def rows(*values):
    return as_json({"x": x} for x in values)


def totals():
    return [(row["topic"], row["total"]) for row in read_lines("out.jsonl")]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_session_keeps_what_matches_the_filter_between_runs(broker, version):
    job = [*DURABLE, "-i", f"{broker.address}/plant/+/temp/#?version={version}"]
    stillwell(*job)
    broker.publish("plant/a/temp", rows(*[1] * 500))
    broker.publish("plant/a/flow", rows(100))
    broker.publish("plant/b/temp/inner", rows(2))
    stillwell(*job)
    stillwell(*job)
    assert totals() == [("plant/a/temp", n + 1) for n in range(500)] + [("plant/b/temp/inner", 2)]


def test_bare_values_and_retained_messages(broker):
    job = [*DURABLE, "-i", f"{broker.address}/#?value=x&time=at"]
    broker.publish("a", [b"21.50"], retain=True)
    stillwell(*job)
    broker.publish("a", [b"-1e1\r\n", b"nan", b""])
    stillwell(*job)
    found = read_lines("out.jsonl")
    assert [it["total"] for it in found[:2]] == [21.5, 11.5]
    assert len(found) == 3
    assert found[0]["at"] < found[1]["at"]


def test_nothing_is_acknowledged_before_its_commit(broker):
    job = [*DURABLE, "-i", f"{broker.address}/a"]
    broker.publish("a", rows(1), retain=True)
    with Running(*job, "--follow", "--commit-interval", "1h") as running:
        running.wait_until(lambda: lines_of("out.jsonl"))
        broker.publish("a", rows(2, 4))
        running.wait_until(lambda: len(lines_of("out.jsonl")) == 3)
    assert state_info("state")["rows"] == 0
    stillwell(*job)
    assert totals() == [("a", 1), ("a", 3), ("a", 7)]


def test_a_bad_row_stops_every_run_and_repeats_nothing(broker):
    job = [*DURABLE, "-i", f"{broker.address}/#"]
    stillwell(*job)
    broker.publish("a", [*rows(1), b"\xff\x00", *rows(2)])
    for _ in range(2):
        message = stillwell(*job, status=3).stderr
        assert "message 2: " in message
        assert 'topic "a"' in message
    stillwell("state", "export", "state", "--output", "saved")
    stillwell("state", "import", "copy", "saved")
    job[job.index("state")] = "copy"
    stillwell(*job, "--rejects", "bad.jsonl")
    assert totals() == [("a", 1), ("a", 3)]
    assert [it["row"] for it in read_lines("bad.jsonl")] == ["\\xff\x00"]


def test_a_stop_under_load_repeats_nothing(broker):
    job = [*DURABLE, "-i", f"{broker.address}/a"]
    stillwell(*job)
    broker.publish("a", rows(*[1] * 15_000))
    with Running(*job, "--follow") as running:
        running.wait_until(lambda: lines_of("out.jsonl"))
        running.stop()
    stillwell(*job)
    assert totals() == [("a", n + 1) for n in range(15_000)]


def test_a_session_that_the_broker_has_lost_is_reported(broker):
    job = [*DURABLE, "-i", f"{broker.address}/a"]
    stillwell(*job)
    broker.stop()
    (broker.folder / "mosquitto.db").unlink()
    broker.start()
    assert "had no session" in stillwell(*job).stderr
    assert "had no session" not in stillwell(*job).stderr


def test_one_job_feeds_another(broker):
    second = [*DURABLE, "-i", f"{broker.address}/results"]
    stillwell(*second)
    Path("in.csv").write_text("topic,y\na,1\nb,2\n")
    first = ["run", "--stage", "x=sum(y)", "-i", "in.csv"]
    with broker.subscription("results") as received:
        stillwell(*first, "-o", f"{broker.address}/results")
        wait_for(lambda: len(received) == 2)
    assert [(it.qos, json.loads(it.payload)["x"]) for it in received] == [(1, 1), (1, 3)]
    stillwell(*second)
    assert totals() == [("a", 1), ("b", 3)]


def test_mistakes_are_named(broker):
    Path("in.csv").write_text("topic,x\na,1\n")
    for ends, cause in [
        (["-i", f"{broker.address}/a#"], "whole levels"),
        (["-i", "in.csv", "-o", f"{broker.address}/a/+"], "without wildcards"),
        (["-i", f"{broker.address}/a/#", "-o", f"{broker.address}/a/b"], "a topic in common"),
        (["-i", f"{broker.address}/a?version=4"], "5 or 3.1.1"),
        (["-i", f"{broker.address}/a", "--delimiter", ";"], "are for files"),
    ]:
        assert cause in stillwell(*SUM, *ends, status=2).stderr


def test_passwords_tls_and_a_forbidden_topic(tmp_path):
    certificate, key = make_certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-c", "-b", "users", "me", "s3cret"], check=True)
    Path("acl").write_text("user me\ntopic readwrite allowed\n")
    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {tmp_path}/users\n"
    Path("in.csv").write_text("y\n1\n")
    with Mosquitto(tmp_path / "broker", settings + f"acl_file {tmp_path}/acl") as broker:
        url = f"mqtts://me:s3cret@localhost:{broker.port}/allowed?ca_file={certificate}"
        stillwell(*DURABLE, "-i", url)
        writer = ["run", "--stage", "x=sum(y)", "-i", "in.csv", "--state", "writer", "-o"]
        refused = stillwell(*writer, url.replace("/allowed", "/secret"), status=4)
        assert "Not authorized" in refused.stderr
        stillwell(*writer, url)
        stillwell(*DURABLE, "-i", url)
        assert totals() == [("allowed", 1)]

        other, _ = make_certificate(tmp_path, "other")
        for wrong, cause in [
            (url.replace("s3", "s4"), "Not authorized"),
            (url.replace(str(certificate), str(other)), "verif"),
            (url.partition("?")[0], "verif"),
            (url.replace("@localhost", "@127.0.0.1"), "verif"),
        ]:
            message = stillwell(*SUM, "-i", wrong, status=4).stderr
            assert cause in message
            assert "cret" not in message


def test_a_quiet_filter_holds_back_no_other(broker):
    inputs = ["-i", f"{broker.address}/a/#", "-i", f"{broker.address}/b/#"]
    with Running(*DURABLE, *inputs, "--follow") as running:
        running.wait_until(lambda: (broker.folder / "log").read_text().count(" as stillwell") == 2)
        broker.publish("b/1", rows(1, 2))
        running.wait_until(lambda: len(lines_of("out.jsonl")) == 2)
        broker.publish("a/1", rows(4))
        running.wait_until(lambda: len(lines_of("out.jsonl")) == 3)
        running.stop()
    assert totals() == [("b/1", 1), ("b/1", 3), ("a/1", 4)]


def test_a_stray_first_message_does_not_decide_the_columns(broker):
    broker.publish("status", [b"online"], retain=True)
    ends = ["-i", f"{broker.address}/#", "-o", "out.csv", "--rejects", "bad.jsonl"]
    with Running(*SUM, *ends, "--state", "state", "--follow") as running:
        assert "not a JSON object" in running.stderr.readline()
        broker.publish("a", as_json([{"x": 1, "unit": "C"}]))
        running.wait_until(lambda: len(lines_of("out.csv")) == 2)
        running.stop()
    assert lines_of("out.csv") == ["x,unit,topic,total", "1,C,a,1.0"]
    assert [it["row"] for it in read_lines("bad.jsonl")] == ["online"]


def test_two_ends_cannot_share_a_client_id(broker):
    first, second = (f"{broker.address}/{topic}?client_id=a%26b" for topic in "ab")
    Path("in.csv").write_text("topic,x\na,1\n")
    for ends in [
        ["-i", first, "-i", second],
        ["-i", first, "-o", second],
        ["-i", first, "--rejects", second],
        ["-i", "in.csv", "-o", first, "--rejects", second],
    ]:
        for command in ("check", "run"):
            assert "same client_id" in stillwell(command, *SUM[1:], *ends, status=2).stderr
    stillwell(*SUM, "-i", "in.csv", "-o", first, "--rejects", second + "c")


def test_an_object_without_the_key_gives_no_columns(broker):
    broker.publish("status", [b'{"online": true}'], retain=True)
    job = ["run", "--key", "k", *SUM[3:], "--state", "state", "-i", f"{broker.address}/#"]
    job += ["-o", "out.csv", "--rejects", "bad.jsonl"]
    assert 'has no field "k"' in stillwell(*job).stderr
    with Running(*job, "--follow") as running:
        assert 'has no field "k"' in running.stderr.readline()
        broker.publish("a", as_json([{"k": "p", "x": 1, "unit": "C"}]))
        running.wait_until(lambda: len(lines_of("out.csv")) == 2)
        running.stop()
    assert lines_of("out.csv") == ["k,x,unit,topic,total", "p,1,C,a,1.0"]
    (rejected,) = read_lines("bad.jsonl")
    assert 'has no field "k"' in rejected["reason"]


@pytest.mark.parametrize("mqtt_first", [False, True])
def test_an_input_that_is_empty_at_first_keeps_the_outputs_columns(broker, nats, mqtt_first):
    inputs = [nats.add_stream("in"), f"{broker.address}/a"][:: -1 if mqtt_first else 1]
    job = ["run", "--stage", "total=sum(x)", "--state", "state", "-o", "out.csv"]
    job += ["-i", inputs[0], "-i", inputs[1]]
    nats.publish("in", as_json([{"x": 1, "unit": "C"}]))
    stillwell(*job)
    for x in (2, 4):
        broker.publish("a", as_json([{"unit": "F", "x": x}]))
        stillwell(*job)
    assert lines_of("out.csv") == ["x,unit,topic,total", "1,C,,1.0", "2,F,a,3.0", "4,F,a,7.0"]


@pytest.mark.parametrize("settings", ["", "?client_id=plant", "?version=3.1.1"])
def test_an_edited_filter_continues_the_session(broker, settings):
    def run(topics, command="run"):
        return stillwell(command, *DURABLE[1:], "-i", f"{broker.address}/{topics}{settings}").stderr

    run("t/#")
    broker.publish("t/a", rows(1))
    broker.publish("t/a/b", rows(2))
    for command in ("check", "run"):
        assert 'the earlier input "t/#"' in run("t/+", command)
    broker.publish("t/a/b", rows(100))
    broker.publish("t/a", rows(4))
    assert "earlier input" not in run("t/+")
    broker.publish("t/a", rows(8))
    assert 'the earlier input "t/+"' in run("t/#")
    broker.publish("t", rows(16))
    run("t")
    assert totals() == [("t/a", 1), ("t/a/b", 2), ("t/a", 5), ("t/a", 13), ("t", 16)]


def test_acknowledged_messages_are_never_stranded(broker):
    stillwell(*DURABLE, "-i", f"{broker.address}/t/a")
    broker.publish("t/a", [*rows(1), b"bad", *rows(2)])
    stillwell(*DURABLE, "-i", f"{broker.address}/t/a", status=3)
    Path("in.jsonl").write_text('{"topic": "f", "x": 1}\n')
    for command in ("check", "run"):
        for other in ("in.jsonl", f"{broker.address}/u"):
            message = stillwell(command, *DURABLE[1:], "-i", other, status=2).stderr
            assert '2 messages from the MQTT input "t/a"' in message
    stillwell(*DURABLE, "-i", f"{broker.address}/t/+", "--rejects", "bad.jsonl")
    stillwell(*DURABLE, "-i", "in.jsonl")
    assert totals() == [("t/a", 1), ("t/a", 3), ("f", 1)]


def test_a_session_is_neither_split_nor_joined(broker):
    def run(*filters, command="run", status=0):
        inputs = [word for it in filters for word in ("-i", f"{broker.address}/{it}")]
        return stillwell(command, *DURABLE[1:], *inputs, status=status).stderr

    run("t/#")
    broker.publish("t/b", rows(1))
    for command in ("check", "run"):
        assert "with one of them" in run("t/a", "t/b", command=command, status=2)
    run("t/a")
    run("t/a", "t/b")
    advice = run("t/+", status=2)
    stillwell("state", "sql", "state", advice[advice.index("DELETE") :])
    broker.publish("t/a", rows(2))
    run("t/+")
    assert totals() == [("t/b", 1), ("t/a", 2)]
