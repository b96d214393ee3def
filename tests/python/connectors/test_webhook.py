import base64
import itertools
import json
import re
import threading
import time
from pathlib import Path

from following import Running
from local_server import make_certificate
from receiver import Receiver
from support import state_info, stillwell

JOB = ["run", "--stage", "total=sum(x)", "-i", "in.jsonl", "--state", "state", "-o"]


def write_input(count):
    Path("in.jsonl").write_text('{"x": 1}\n' * count)
    return [{"x": 1, "total": n + 1} for n in range(count)]


def test_rows_are_posted_in_batches_with_the_given_headers():
    expected = write_input(5)
    with Receiver() as receiver:
        url = receiver.address.replace("//", "//me:s3cret@") + "/s3cret?token=s3cret"
        for _ in range(2):
            done = stillwell(*JOB, url + "#batch=2&header=X-Key: s3cret%26&header=X-Site: 1")
    assert [json.loads(it.body) for it in receiver.requests] == [
        expected[:2],
        expected[2:4],
        expected[4:],
    ]
    first = receiver.requests[0]
    assert first.path == "/s3cret?token=s3cret"
    assert first.headers["Authorization"] == "Basic " + base64.b64encode(b"me:s3cret").decode()
    assert (first.headers["X-Key"], first.headers["X-Site"]) == ("s3cret&", "1")
    assert first.headers["Content-Type"] == "application/json"
    assert len({it.key for it in receiver.requests}) == 3
    assert "s3cret" not in done.stderr + stillwell("state", "export", "state").stdout


def test_retries_back_off_and_keep_their_key():
    expected = write_input(3)
    answers = iter([*[500] * 7, (429, {"Retry-After": "2"}), 200])
    with Receiver(lambda request: next(answers)) as receiver:
        assert "it answered with status" in stillwell(*JOB, receiver.address).stderr
    assert receiver.rows() == expected
    assert len({(it.key, it.body) for it in receiver.requests}) == 1
    pauses = [b.time - a.time for a, b in itertools.pairwise(receiver.requests)]
    least = [0.005 * 2**n for n in range(7)] + [2]
    assert all(pause >= it for pause, it in zip(pauses, least, strict=True))


def test_a_stalled_receiver_holds_the_input_back():
    expected, is_open = write_input(400_000), threading.Event()
    with (
        Receiver(lambda request: is_open.wait() and 200) as receiver,
        Running(*JOB, receiver.address + "#batch=100000") as job,
    ):
        job.wait_until(lambda: receiver.requests)
        time.sleep(1)
        assert state_info("state")["rows"] < 100_000
        is_open.set()
        assert job.wait(60) == 0
    assert receiver.rows() == expected


def test_rows_for_a_wrong_url_go_to_the_corrected_one():
    expected = write_input(3)
    answers = {"/right": 200, "/wrong": 404, "/moved": (307, {"Location": "/right"})}
    with Receiver(lambda request: answers[request.path]) as receiver:
        for path, status in [("/wrong", 404), ("/moved", 307)]:
            message = stillwell(*JOB, receiver.address + path, status=4).stderr
            assert f"status {status}" in message
            assert path not in message
        for _ in range(2):
            stillwell(*JOB, receiver.address + "/right")
    assert [it.status for it in receiver.requests] == [404, 307, 200]
    assert receiver.rows() == expected


def test_a_certificate_must_be_trusted(tmp_path):
    expected, pair = write_input(1), make_certificate(tmp_path)
    with Receiver(certificate=pair) as receiver:
        assert "certificate" in stillwell(*JOB, receiver.address, status=4).stderr
        stillwell(*JOB, f"{receiver.address}#ca_file={pair[0]}")
    assert receiver.rows() == expected


def test_mistakes_are_named():
    write_input(1)
    with Receiver() as receiver:
        for settings, cause in [
            ("#header=A: b%0d%0aC: d", "Name: value"),
            ("#batch=0", "from 1 to"),
            ("#tiemout=1s", "did you mean timeout"),
            (":x/", "not well formed"),
        ]:
            assert cause in stillwell(*JOB, receiver.address + settings, status=2).stderr
        message = stillwell(*JOB[:3], "-i", receiver.address, status=2).stderr
    assert "cannot be the input" in message
    assert receiver.requests == []


def test_waiting_rows_go_only_to_a_replacement_and_with_a_warning():
    expected = write_input(2)
    with Receiver(lambda request: 200 if request.path == "/right" else 404) as receiver:
        wrong, right = receiver.address + "/wrong", receiver.address + "/right"
        first = re.search(r"\((\w{8})\)", stillwell(*JOB, wrong, status=4).stderr)[1]
        for command in ("check", "run"):
            job = [command, *JOB[1:]]
            assert "other columns" in stillwell(*job, right, "--columns", "total", status=2).stderr
            assert first in stillwell(*job, right + "#name=public", status=2).stderr
        warning = f"{first}, which has left the job, go to {receiver.address}"
        message = stillwell(*JOB, wrong + "er", status=4).stderr
        assert warning in message
        warning = warning.replace(first, re.search(r"\((\w{8})\)", message)[1])
        assert warning in stillwell("check", *JOB[1:], right).stderr
        assert warning in stillwell(*JOB, right).stderr
        assert "warning" not in stillwell(*JOB, right).stderr
    assert receiver.rows() == expected


def test_a_named_webhook_keeps_its_rows():
    expected = write_input(2)
    with Receiver(lambda request: 200 if request.path == "/right" else 404) as receiver:
        stillwell(*JOB, receiver.address + "/wrong#name=pager", status=4)
        for other in ("/right#name=public", "/right"):
            assert "pager" in stillwell(*JOB, receiver.address + other, status=2).stderr
        assert receiver.rows() == []
        stillwell(*JOB, receiver.address + "/right#name=pager")
    assert receiver.rows() == expected
