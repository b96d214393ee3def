"""Checks, reloads and metrics of a job whose ends are servers."""

import json
import threading
import time
from pathlib import Path

from following import append
from receiver import Receiver
from scraping import scrape
from serving import Service, get
from support import stillwell


def job_text(source, *outputs):
    text = f'input = "{source}"\nstate = "state"\nfollow = true\n'
    text += '[[stage]]\nname = "total"\nop = "sum"\ninput = "x"\n'
    return text + "".join(f'[[output]]\nto = "{it}"\n' for it in outputs)


def test_a_reload_corrects_a_url_whose_server_is_away(monkeypatch):
    monkeypatch.setenv("TOKEN", "zq7&batch=0#%")
    Path("in.jsonl").write_text('{"x": 1}\n' * 3)
    with Receiver(lambda request: 503) as wrong, Receiver() as right:
        rest = "/hook#header=Authorization: Bearer ${TOKEN}&batch=2"
        Path("job.toml").write_text(job_text("in.jsonl", wrong.address + rest))
        with Service() as job:
            job.expect("connection_down")
            get(job, "/readyz", 503)
            lags = {k: v for k, v in scrape(job).items() if k.startswith("connection_lag output")}
            assert list(lags.values()) == [3]
            append("in.jsonl", '{"x": 1}\n')
            assert job.reload(job_text("in.jsonl", right.address + rest))["event"] == "reloaded"
            job.wait_until(lambda: len(right.rows()) == 4)
            job.wait_for_readiness()
            assert "zq7" not in job.stop() + stillwell("state", "export", "state").stdout
    assert [row["total"] for row in right.rows()] == [1, 2, 3, 4]
    assert right.requests[0].headers["Authorization"] == "Bearer zq7&batch=0#%"


def test_a_busy_job_is_checked_and_gives_up_an_output(nats, server):
    source, first, second = (nats.add_stream(name) for name in ("source", "first", "second"))
    table = f"{server.database}?table=busy"
    sent, is_done = [], threading.Event()

    def feed():
        while not is_done.is_set():
            nats.publish("source", [b'{"x": 1}'] * 5)
            sent.append(5)
            time.sleep(0.01)

    Path("job.toml").write_text(job_text(source, first, second, table))
    nats.publish("source", [b'{"x": 0}'])
    stillwell("check", "job.toml")
    assert server.psql("SELECT to_regclass('busy')").stdout.strip() == ""
    feeder = threading.Thread(target=feed, daemon=True)
    with Service("--commit-interval", "1ms") as job:
        feeder.start()
        job.wait_until(lambda: nats.count("first") > 10)
        for _ in range(3):
            stillwell("check", "job.toml")
        assert job.reload(job_text(source, first, table))["event"] == "reloaded"
        is_done.set()
        feeder.join()
        job.wait_until(lambda: nats.count("first") > sum(sent))
        job.wait_until(lambda: scrape(job)[f"connection_lag input {source}"] == 0)
        job.stop()
    expected = list(range(1 + sum(sent)))
    assert [json.loads(it.data)["total"] for it in nats.messages("first")] == expected
    totals = server.psql("SELECT total FROM busy ORDER BY total").stdout.split()
    assert list(map(float, totals)) == expected


def test_a_misspelt_field_is_found_while_the_input_is_idle(nats):
    text = job_text(nats.add_stream("source"), "out.jsonl")
    nats.publish("source", [b'{"x": 1, "temp": 2}'])
    Path("job.toml").write_text(text)
    stillwell("run", "job.toml", "--no-follow")
    assert "resumed after 1 committed row" in stillwell("run", "job.toml", "--no-follow").stderr
    with Service() as job:
        for name, meant in [("tmep", "temp"), ("totl", "total"), ("total_typo", "total")]:
            assert (
                f'did you mean "{meant}"' in job.reload(f'{text}where = "{name} > 1"\n')["message"]
            )
            assert name in stillwell("check", "job.toml", status=2).stderr
        job.stop()

    Path("job.toml").write_text(text)
    assert '"pressure"' in stillwell("check", "job.toml", "--where", "pressure > 1").stderr
    # Another input, or a message that waits, shows that the name is right.
    check = ["check", "job.toml", "--where", "temp2 > 1"]
    stillwell(*check, status=2)
    Path("other.csv").write_text("x,temp2\n")
    stillwell(*check, "-i", text.split('"')[1], "-i", "other.csv")
    nats.publish("source", [b'{"x": 1, "temp2": 2}'])
    assert "temp2" not in stillwell(*check).stderr


def test_the_start_of_a_new_input_is_committed_without_a_reset(nats):
    first, second = (nats.add_stream(name) for name in ("first", "second"))
    for name in ("first", "second"):
        nats.publish(name, [b'{"x": 4}'])
    Path("job.toml").write_text(job_text(first, "out.jsonl"))
    run = ["run", "job.toml", "--no-follow"]
    stillwell(*run)
    stillwell(*run, "--reset", "total", "-i", second, "-o", "absent/out.jsonl", status=4)
    nats.publish("first", [b'{"x": 5}'])
    stillwell(*run)
    assert [json.loads(it)["total"] for it in Path("out.jsonl").read_text().splitlines()] == [4, 9]
