"""Whom a server answers, and the bounds on a request."""

import base64
import contextlib
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import stillwell as sw
from serving import Listening, ask, get
from support import stillwell


@pytest.fixture
def folder():
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        pipe.process({"x": [1]})
    return "state"


@pytest.fixture
def local(folder):
    with sw.serve(folder) as server:
        yield server


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60)


def test_only_a_loopback_host_is_answered(local):
    for host in ["localhost", "LocalHost:80", "127.0.0.1:9", "[::1]:8470", "[::1]"]:
        assert ask(local, "/api/state", Host=host).status == 200
    for host in ["", "a.example", "127.0.0.1.example", "localhost.example:80", "0.0.0.0"]:
        for target in ["/", "/api/state", "/metrics"]:
            assert ask(local, target, Host=host).status == 403


def test_another_address_needs_a_token(folder):
    with pytest.raises(sw.UsageError, match="needs a token"):
        sw.serve(folder, "0.0.0.0:0")
    assert "needs a token" in stillwell("serve", folder, "--listen", "[::]:0", status=2).stderr


@pytest.mark.parametrize("way", ["environment", "file"])
def test_a_token_guards_every_route(folder, monkeypatch, way):
    def basic(pair):
        return "Basic " + base64.b64encode(pair).decode()

    Path("token").write_text("s3:cret\n")
    monkeypatch.setenv("STILLWELL_TOKEN", "s3:cret" if way == "environment" else "other")
    with Listening("serve", folder, *["--token-file", "token"] * (way == "file")) as server:
        for target in ["/", "/page.js", "/api/state", "/metrics", "/healthz"]:
            for wrong in ["", "Bearer", "Bearer s3", "Bearer s3:crets3:cret", basic(b"s3:cret")]:
                assert ask(server, target, Authorization=wrong).status == 401
            for right in ["Bearer s3:cret", basic(b":s3:cret"), basic(b"anyone:s3:cret")]:
                assert ask(server, target, Authorization=right, Host="a.example").status == 200


def test_nothing_can_be_written(local):
    before = {path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()}
    for method in ["POST", "PUT", "DELETE", "PATCH"]:
        assert ask(local, "/api/state", method, body=b"x" * 20_000).status == 405
    for route in get(local, "/api")["routes"]:
        assert ask(local, route).status == 200
    assert {
        path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()
    } == before


def test_a_request_that_is_too_large_or_not_http_is_refused(local):
    assert ask(local, "/api/state?key=" + "x" * 10_000).status == 414
    assert ask(local, "/", **{f"X-{i}": "x" * 100 for i in range(400)}).status == 431
    assert ask(local, "/api/state?key=%f").status == 400
    assert ask(local, "/../page.cpp").status == 404
    with connect(local) as line:
        line.sendall(b"hello\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 400")
    whole = ask(local, "/page.js").text
    assert ask(local, "/page.js", Range="bytes=0-1,0-1").text == whole


def test_clients_that_say_nothing_hold_up_no_other_and_are_dropped(local):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(connect(local)) for _ in range(100)]
        silent[-1].sendall(b"GET / HTTP/1.1\r\n")
        assert ask(local, "/healthz").status == 200
        assert [line.recv(1) for line in silent] == [b""] * 100


@pytest.mark.parametrize("address", ["", "localhost", "65536", "127.0.0.1:", "-1", "1 "])
def test_a_wrong_address_is_refused(folder, address):
    with pytest.raises(sw.UsageError, match="PORT or HOST:PORT"):
        sw.serve(folder, address)


def test_a_port_in_use_is_refused_and_is_free_after_a_close(folder):
    with sw.serve(folder) as first:
        port = urlsplit(first.url).port
        assert ask(first, "/").status == 200
        assert "in use" in stillwell("serve", folder, "--listen", port, status=4).stderr
    with sw.serve(folder, port) as second:
        assert ask(second, "/").status == 200


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command(folder, number):
    with Listening("serve", folder) as server:
        server.send_signal(number)
        assert server.wait() == 0


def test_a_missing_store_is_refused_and_not_made():
    assert "no store" in stillwell("serve", "nowhere", "--listen", 0, status=4).stderr
    assert not Path("nowhere").exists()
