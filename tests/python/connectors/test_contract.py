"""Each connector's guarantee, through kills and a restart. Kafka's is in tests/services."""

import itertools
import json
import time
from pathlib import Path

import polars as pl
import pytest

import contract
from contract import JOB, KILLS, Input, Output, as_json, file_input, file_output, torment, unbroken
from local_server import wait_for
from postgres import Server
from receiver import Receiver
from support import stillwell


def test_files():
    contract.assert_exactly_once(file_input(), file_output())


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_parquet_and_arrow(ending):
    numbers = itertools.count()
    Path("in").mkdir()

    def send(rows):
        frame = pl.DataFrame(rows)
        if ending == "parquet":
            frame.write_parquet("new", row_group_size=50)
        else:
            frame.write_ipc("new")
        Path("new").rename(f"in/{next(numbers)}.{ending}")

    read = pl.read_parquet if ending == "parquet" else pl.read_ipc
    sink = Output("out/?roll_size=8KiB", lambda: read(f"out/*.{ending}").to_dicts())
    contract.assert_exactly_once(Input("in", send), sink)


def test_a_folder_whose_finished_parts_are_taken_away():
    taken = []

    def take():
        for part in sorted(Path("out").iterdir()):
            taken.extend(contract.read_lines(part))
            part.unlink()
        return taken

    contract.assert_exactly_once(file_input(), Output("out/?roll_size=8KiB", take), restart=take)


def test_nats(nats):
    source = Input(nats.add_stream("in"), lambda rows: nats.publish("in", as_json(rows)))
    # The window is shorter than a restart, so the server's own check for repeats is no help.
    url = nats.add_stream("out", duplicate_window=0.1)
    sink = Output(url, lambda: [json.loads(it.data) for it in nats.messages("out")])
    contract.assert_exactly_once(source, sink, nats.restart)


def test_postgresql():
    with Server() as server:

        def read():
            found = server.psql("SELECT row_to_json(t) FROM results t ORDER BY id").stdout
            return [json.loads(line) for line in found.splitlines()]

        def restart():
            server.kill()
            server.start()

        contract.assert_exactly_once(
            file_input(),
            Output(f"{server.database}?table=results", read),
            restart,
            order=lambda rows: sorted(rows, key=lambda row: row["id"]),
        )


def test_a_webhook_repeats_only_whole_requests_under_their_keys():
    turns = itertools.count()

    def answer(request):
        turn = next(turns) % 11
        time.sleep(0.6 if turn == 10 else 0.01)
        return {3: 503, 6: None, 8: 429}.get(turn, 200)

    with Receiver(answer) as receiver:
        sink = Output(f"{receiver.address}/hook#timeout=500ms&batch=150", receiver.rows)
        contract.assert_exactly_once(file_input(), sink, receiver.restart)
        accepted = [it.key for it in receiver.requests if it.status == 200]
        assert len(set(accepted)) < len(accepted)


def replays(numbers):
    """How often a sequence goes back. It must never skip a number."""
    newest = itertools.accumulate(numbers, max, initial=-1)
    assert all(number <= before + 1 for number, before in zip(numbers, newest, strict=False))
    return sum(after <= before for before, after in itertools.pairwise(numbers))


def test_an_mqtt_input_loses_nothing_and_repeats_only_after_a_break(broker):
    source = Input(f"{broker.address}/in/+", lambda rows: broker.publish("in/1", as_json(rows)))
    stillwell(*JOB, "-i", source.location, "--state", "state")  # It starts the session.
    sent = torment(source, file_output(), broker.restart)
    found = contract.read_lines("out.jsonl")
    for key, rows in contract.by_key(sent).items():
        place = {row["id"]: i for i, row in enumerate(rows)}
        own = contract.by_key(found)[key]
        assert replays([place[row["id"]] for row in own]) <= KILLS + 1
        assert {row["id"] for row in own} == set(place)
        assert own == unbroken([sent[row["id"]] for row in own])


def test_an_mqtt_output_loses_nothing_and_repeats_only_after_a_break(broker):
    with broker.subscription("out") as received:
        sent = torment(file_input(), Output(f"{broker.address}/out", list), broker.restart)
        wait_for(lambda: len({it.payload for it in received[:]}) >= len(sent))
    found, expected = [json.loads(it.payload) for it in received], unbroken(sent)
    place = {row["id"]: i for i, row in enumerate(expected)}
    assert all(row == expected[place[row["id"]]] for row in found)
    assert {row["id"] for row in found} == set(place)
    # The broker's restart breaks the connections of both the job and the subscriber.
    assert replays([place[row["id"]] for row in found]) <= KILLS + 2
