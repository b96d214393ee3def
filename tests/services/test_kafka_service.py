"""Checks and reloads of jobs on Kafka."""

import os
from pathlib import Path

from confluent_kafka import OFFSET_INVALID, Consumer, TopicPartition

from serving import Service
from support import stillwell
from topics import Feeder, by_key, lines, make_rows, wait_for

JOB = 'key = "sensor"\n[[stage]]\nname = "m"\nop = "mean"\ninput = "x"\n'


def test_check_makes_no_topic_and_commits_no_offset(broker, ends):
    Path("job.toml").write_text(JOB)
    flags = ends.flags(source=["group.id=checked"], sink=["markers=never-made"])
    assert "no rows yet" in stillwell("check", "job.toml", *flags, "--follow").stderr
    ends.send(make_rows(10))
    assert stillwell("check", "job.toml", *flags, "--follow").stderr == "job.toml is valid\n"
    assert 'the field "y"' in stillwell("check", "job.toml", *flags, "--stage=n=sum(y)").stderr
    assert "never-made" not in broker.admin.list_topics(timeout=30).topics
    client = Consumer(broker.settings() | {"group.id": "checked"})
    offsets = client.committed([TopicPartition(ends.source, it) for it in range(3)], 30)
    client.close()
    assert {it.offset for it in offsets} == {OFFSET_INVALID}
    assert os.listdir() == ["job.toml"]


def test_checks_and_reloads_while_rows_flow(broker, ends):
    Path("job.toml").write_text(JOB)
    feeder = Feeder(broker, ends.source, make_rows(400_000))
    with Service(*ends.flags(), "--follow") as job:
        wait_for(ends.lines)
        for _ in range(2):
            stillwell("check", "job.toml", *ends.flags(), "--follow")
            assert job.reload(JOB)["event"] == "reloaded"
        rows = feeder.finish()
        wait_for(lambda: len(ends.lines()) >= len(rows))
        job.stop()
    sink = broker.new_topic()
    stillwell("run", "job.toml", "-i", broker.url(ends.source), "-o", broker.url(sink))
    assert by_key(ends.lines()) == by_key(lines(broker, sink))


def test_a_member_of_a_group_is_checked_but_not_reloaded(ends, server):
    Path("job.toml").write_text('group = "kept"\nfollow = true\n' + JOB)
    flags = ends.flags(server.new_store())
    ends.send(make_rows(100))
    stillwell("check", "job.toml", *flags)
    with Service(*flags) as job:
        wait_for(lambda: len(ends.lines()) == 100)
        job.wait_for_readiness()
        assert "change together" in job.reload(Path("job.toml").read_text())["message"]
        stillwell("check", "job.toml", *flags)
        assert "another job" in stillwell("check", "job.toml", *flags, "--key=ts", status=2).stderr
        job.stop()
