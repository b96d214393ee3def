"""A group whose topic grows, whose members clash, and whose health is watched."""

import pytest

from serving import Listening, ask, get
from support import state_info, stillwell
from topics import JOB, MEAN, Ends, Job, by_key, file_run, make_rows, producer, send, wait_for


@pytest.mark.parametrize(
    ("partitioner", "count", "is_running"),
    [("murmur2_random", 4, False), ("consistent_random", 3, True)],
)
def test_new_partitions_stop_the_group_until_its_states_are_moved(
    broker, server, partitioner, count, is_running
):
    ends, store, rows = Ends(broker, 2), server.new_store(), make_rows(3000)
    command = [*JOB, *ends.flags(store), "--group", ends.source]

    def send_part(part):
        send(broker, ends.source, part, {"partitioner": partitioner})

    send_part(rows[:1000])
    with Job(*command, "--follow") as job:
        wait_for(lambda: job.check() and len(ends.lines()) == 900)
        assert "in use" in stillwell("state", "repartition", store, status=4).stderr
        if not is_running:
            job.stop()
        send_part(rows[1000:2000])
        ends.grow(count)
        send_part(rows[2000:])
        if is_running:
            assert job.wait(60) == 2
    assert "stillwell state repartition" in stillwell(*command, status=2).stderr
    so_far, whole = by_key(ends.lines()), by_key(file_run(rows))
    assert all(lines == whole[key][: len(lines)] for key, lines in so_far.items())
    assert 1900 <= len(ends.lines()) < 2900

    assert "moved" in stillwell("state", "repartition", store).stderr
    stillwell(*command)
    assert by_key(ends.lines()) == whole
    assert state_info(store)["keys"] == 50


def test_a_tombstone_stops_no_member(broker, server, ends):
    client = producer(broker)
    for value in ('{"x": 1}', None, '{"x": 3}'):
        client.produce(ends.source, value, "a")
    client.flush()
    stillwell(*MEAN, *ends.flags(server.new_store()), "--group", ends.source)
    assert len(ends.lines()) == 2


def test_one_of_two_members_with_the_same_instance_id_gives_up(server, ends):
    flags = ends.flags(server.new_store(), source=["group.instance.id=twin"])
    command = [*MEAN, *flags, "--group", ends.source, "--follow"]
    with Job(*command, log="first") as first:
        wait_for(lambda: first.check() and "took partition" in first.log.read_text())
        with Job(*command, log="second") as second:
            assert first.wait(60) == 4
            assert "group.instance.id of its own" in first.log.read_text()
            ends.send(make_rows(20))
            wait_for(lambda: second.check() and len(ends.lines()) == 20)


def test_a_group_and_its_members_have_health_and_metrics(server, ends):
    store = server.new_store()
    ends.send(make_rows(20))
    with Listening(*MEAN, *ends.flags(store), "--group", ends.source, "--follow", "-q") as member:
        wait_for(lambda: len(ends.lines()) == 20)
        assert get(member, "/healthz")["status"] == "ok"
        wait_for(lambda: "stillwell_rows_in_total 20\n" in ask(member, "/metrics").text)
        with Listening("serve", store) as group:
            assert get(group, "/healthz")["running"]
            metrics = ask(group, "/metrics").text
            assert "stillwell_partitions_running 3\n" in metrics
            assert "stillwell_position_rows 20\n" in metrics
            member.stop()
            wait_for(lambda: not get(group, "/healthz")["running"])
