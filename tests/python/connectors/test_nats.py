import json
import re
import shutil
import signal
import ssl
import time
from pathlib import Path

import pandas as pd
import pytest

import stillwell as sw
from contract import as_json, read_lines
from following import Running, lines_of
from jetstream import JetStream
from local_server import make_certificate
from support import query, state_info, stillwell

SUM = ["run", "--key", "k", "--stage", "total=sum(x)"]
DURABLE = [*SUM, "--state", "state"]


def rows(*values):
    return as_json({"k": "a", "x": x} for x in values)


def write_input(*values):
    with open("in.jsonl", "ab") as file:
        file.writelines(line + b"\n" for line in rows(*values))


def totals():
    return [row["total"] for row in read_lines("out.jsonl")]


def published(nats, stream="out"):
    return [json.loads(it.data) for it in nats.messages(stream)]


def test_a_run_ends_with_the_stream_and_the_next_goes_on(nats):
    url = nats.add_stream("in")
    stillwell(*DURABLE, "-i", url, "-o", "out.jsonl")
    for values in [(1, 2), (), (4,)]:
        nats.publish("in", rows(*values))
        stillwell(*DURABLE, "-i", url, "-o", "out.jsonl")
    assert totals() == [1, 3, 7]
    assert query("state", "SELECT position FROM _offsets WHERE kind = 'nats'") == [{"position": 4}]


def test_a_url_names_a_filter_or_a_whole_stream(nats):
    nats.add_stream("PLANT", "temp.*", "flow.*")
    for subject, value in [("temp.a", b"1.5"), ("flow.a", b"2"), ("temp.b", b" 4\n")]:
        nats.publish(subject, [value])
    job = ["run", "--stage", "total=sum(x)", "-o", "out.jsonl", "-i"]
    stillwell(*job, f"{nats.address}/temp.*?subject=name&value=x&time=at")
    found = read_lines("out.jsonl")
    assert [(it["name"], it["total"]) for it in found] == [("temp.a", 1.5), ("temp.b", 5.5)]
    stamp = nats.messages("PLANT")[0].metadata.timestamp
    assert abs(pd.Timestamp(found[0]["at"]).timestamp() - stamp.timestamp()) < 1e-5
    stillwell(*job, f"{nats.address}/PLANT?value=x")
    assert totals() == [1.5, 3.5, 7.5]


def test_start_new_is_settled_by_the_first_run(nats):
    url = nats.add_stream("in") + "?start=new"
    for value in (1, 2):
        nats.publish("in", rows(value))
        stillwell(*DURABLE, "-i", url, "-o", "out.jsonl")
    assert totals() == [2]


def test_a_message_that_cannot_be_decoded_is_a_bad_row(nats):
    job = [*DURABLE, "-i", nats.add_stream("in"), "-o", "out.jsonl"]
    nats.publish("in", [*rows(1), b"\xff{", b"", b"21.5", b'{"k": "a",\n "x": 2}'])
    assert "/in, sequence 2: " in stillwell(*job, status=3).stderr
    stillwell(*job, "--rejects", "bad.jsonl")
    assert totals() == [1, 3]
    bad = read_lines("bad.jsonl")
    assert [(it["line"], it["row"]) for it in bad] == [(2, r"\xff{"), (3, ""), (4, "21.5")]
    assert "value=" in bad[2]["reason"]


def follow_advice(message):
    stillwell("state", "sql", "state", message[message.index("UPDATE") :].strip())


def test_messages_that_were_deleted_unread_are_named(nats):
    job = [*DURABLE, "-i", nats.add_stream("in", max_msgs=2), "-o", "out.jsonl"]
    nats.publish("in", rows(1))
    stillwell(*job)
    nats.publish("in", rows(2, 4, 8, 16))
    refused = stillwell(*job, status=3).stderr
    assert "sequences 2 to 3 were deleted" in refused
    follow_advice(refused)
    stillwell(*job)
    assert totals() == [1, 9, 25]


def test_other_subjects_may_age_out_under_a_running_job(nats):
    url = nats.add_stream("all", "mine", "other", max_msgs=3)
    nats.publish("mine", rows(1))
    with Running(*DURABLE, "-i", url, "-o", "out.jsonl", "--follow") as job:
        job.wait_until(lambda: lines_of("out.jsonl"))
        nats.publish("other", rows(*range(10)))
        position = "SELECT position FROM _offsets WHERE kind = 'nats'"
        job.wait_until(lambda: query("state", position) == [{"position": 12}])
        job.stop()
    nats.publish("mine", rows(2))
    stillwell(*DURABLE, "-i", url, "-o", "out.jsonl")
    assert totals() == [1, 3]


@pytest.mark.parametrize("is_running", [False, True])
def test_a_stream_that_was_made_again_is_refused(nats, is_running):
    job = [*DURABLE, "-i", nats.add_stream("in"), "-o", "out.jsonl"]
    nats.publish("in", rows(1, 2))
    stillwell(*job)

    def remake():
        nats.call(lambda js: js.delete_stream("in"))
        nats.add_stream("in")
        nats.publish("in", rows(4, 8, 16))

    def consumers():
        return {it.name for it in nats.call(lambda js: js.consumers_info("in"))}

    if is_running:
        earlier = consumers()  # The first run's may linger.
        with Running(*job, "--follow") as running:
            running.wait_until(lambda: consumers() - earlier)
            remake()
            assert running.wait(60) == 3
    else:
        remake()
    refused = stillwell(*job, status=3).stderr
    assert "deleted and made again" in refused
    follow_advice(refused)
    stillwell(*job)
    assert totals() == [1, 3, 7, 15, 31]


def test_mistakes_are_named(nats):
    write_input(1)
    queue = nats.add_stream("queue", retention="workqueue")
    wide = nats.add_stream("wide", "wide.>")
    for ends, cause in [
        (["-i", f"{nats.address}/absent"], "no stream has that subject"),
        (["-i", "in.jsonl", "-o", f"{nats.address}/absent"], "no stream has that subject"),
        (["-i", queue], "retention `limits`"),
        (["-i", "in.jsonl", "-o", wide], "without wildcards"),
        (["-i", wide, "-o", f"{nats.address}/wide.out"], "a subject in common"),
        (["-i", f"{wide}?patiense=1s"], "did you mean patience"),
        (["-i", nats.address], "needs a subject"),
        (["-i", "nats://me:s3/cret@localhost/a"], "ambiguous @"),
    ]:
        message = stillwell(*SUM, *ends, status=2).stderr
        assert cause in message
        assert "cret" not in message


def test_an_outage_is_reported_and_outlived(nats):
    ends = ["-i", nats.add_stream("in"), "-o", nats.add_stream("out")]
    nats.publish("in", rows(1))
    nats.stop()
    assert "cannot connect" in stillwell(*SUM, "-i", ends[1] + "?patience=100ms", status=4).stderr
    with Running(*DURABLE, *ends, "--follow") as job:
        assert "cannot connect" in job.stderr.readline()
        nats.start()
        job.wait_until(lambda: nats.count("out") == 1)
        nats.restart()
        nats.publish("in", rows(2))
        job.wait_until(lambda: nats.count("out") == 2)
        job.stop()
    assert [it["total"] for it in published(nats)] == [1, 3]


def test_a_batch_that_was_cut_off_is_completed_after_the_duplicate_window(nats):
    url = nats.add_stream("out", "out.*", duplicate_window=0.1, max_msgs=3, discard="new")
    job = [*DURABLE, "-i", "in.jsonl", "-o", url.replace("*", "a?patience=100ms")]
    write_input(1, 2, 4, 8, 16)
    assert "maximum messages exceeded" in stillwell(*job, status=4).stderr
    nats.call(lambda js: js.update_stream(name="out", subjects=["out.*"], duplicate_window=0.1))
    nats.publish("out.a", [b'{"total": "another publisher"}'])
    time.sleep(0.3)
    stillwell(*job)
    assert [it["total"] for it in published(nats)] == [1, 3, 7, "another publisher", 15, 31]
    ids = [it.headers["Nats-Msg-Id"] for it in nats.messages("out") if it.headers]
    assert len(set(ids)) == 5


def test_a_store_that_is_behind_its_output_is_refused(nats):
    job = [*SUM, "-i", "in.jsonl", "-o", nats.add_stream("out"), "--state"]
    write_input(1)
    stillwell(*job, "state")
    shutil.copytree("state", "old")
    write_input(2)
    stillwell(*job, "state")
    assert "is ahead of the store" in stillwell(*job, "old", status=2).stderr


def test_a_row_that_is_too_large_is_refused_before_its_commit(nats):
    Path("in.jsonl").write_bytes(b"\n".join(as_json([{"k": "a" * 900, "x": 1}]) + rows(2)))
    job = [*DURABLE, "-i", "in.jsonl", "-o", nats.add_stream("out", max_msg_size=500)]
    assert "max_msg_size" in stillwell(*job, status=3).stderr
    stillwell(*job, "--rejects", nats.add_stream("bad", max_msg_size=500))
    assert [it["total"] for it in published(nats)] == [2]
    assert published(nats, "bad")[0]["row"].endswith("...")


def test_a_stop_during_an_outage_keeps_the_outbox(nats):
    write_input(1)
    job = [*DURABLE, "-i", "in.jsonl", "-o", nats.add_stream("out")]
    with Running(*job, "--follow") as running:
        running.wait_until(lambda: nats.count("out") == 1)
        nats.stop()
        write_input(2)
        running.wait_until(lambda: state_info("state")["rows"] == 2)
        running.send_signal(signal.SIGTERM)
        assert running.wait(30) == 4
        assert "Nothing is lost" in running.stderr.read()
    nats.start()
    stillwell(*job)
    assert [it["total"] for it in published(nats)] == [1, 3]


def test_passwords_and_tls(tmp_path):
    certificate, key = make_certificate(tmp_path)
    settings = f"""tls {{cert_file: "{certificate}", key_file: "{key}"}}
        authorization {{user: me, password: "s3@cret"}}"""
    context = ssl.create_default_context(cafile=certificate)
    with JetStream(tmp_path / "nats", settings, tls=context, user="me", password="s3@cret") as nats:
        url = nats.add_stream("in").replace("//", "//me:s3%40cret@") + f"?ca_file={certificate}"
        nats.publish("in", rows(1))
        stillwell(*DURABLE, "-i", url, "-o", "out.jsonl")
        assert totals() == [1]
        assert "cret" not in stillwell("state", "export", "state").stdout
        other, _ = make_certificate(tmp_path, "other")
        for wrong, cause in [
            (url.replace("s3", "s4"), "Authorization Violation"),
            (url.replace(str(certificate), str(other)), "certificate"),
            (url.replace("@localhost", "@127.0.0.1"), "mismatch"),
        ]:
            message = stillwell(*SUM, "-i", wrong, status=4).stderr
            assert cause in message
            assert "cret" not in message


def test_python_runs_between_streams(nats):
    source, sink = nats.add_stream("in"), nats.add_stream("out")
    nats.publish("in", rows(1, 2))
    with sw.Pipeline(key="k", stages={"total": sw.Sum().on("x")}, store="state") as pipe:
        pipe.run(source, sink)
    assert published(nats) == [{"k": "a", "x": 1, "total": 1}, {"k": "a", "x": 2, "total": 3}]


def test_other_rows_after_a_restore_are_not_taken_for_repeats(nats):
    job = [*SUM, "-o", nats.add_stream("out"), "--overwrite", "--state"]
    for store, value in [("state", 1), ("state", 2), ("old", 40)]:
        Path(f"{value}.jsonl").write_bytes(rows(value)[0])
        stillwell(*job, store, "-i", f"{value}.jsonl")
        if value == 1:
            shutil.copytree("state", "old")
    assert [it["total"] for it in published(nats)] == [1, 3, 41]


def test_a_misspelt_key_is_reported_and_leaves_no_columns(nats):
    job = ["--stage", "total=sum(x)", "--state", "state", "-i", nats.add_stream("in")]
    nats.publish("in", rows(*[1] * 10))
    message = stillwell("run", "--key", "kay", *job, "--follow", "-o", "a.csv", status=3).stderr
    assert "kay" in message
    assert "missing key" in message
    assert query("state", "SELECT name FROM _offsets WHERE kind = 'columns'") == []


def test_a_new_output_gets_a_new_field_as_the_message_says(nats):
    job = [*DURABLE, "-i", nats.add_stream("in"), "-o"]
    nats.publish("in", rows(1))
    stillwell(*job, "old.csv")
    nats.publish("in", as_json([{"k": "a", "x": 2, "firmware": 7}]))
    message = stillwell(*job, "refused.csv", status=3).stderr
    stillwell("state", "sql", "state", re.search("DELETE .* name = '.*?'", message)[0])
    stillwell(*job, "new.csv")
    assert lines_of("new.csv") == ["k,x,firmware,total", "a,2,7,3.0"]


def test_an_edited_subject_continues_from_the_same_sequence(nats):
    def run(*subjects, status=0):
        inputs = [word for it in subjects for word in ("-i", f"{nats.address}/{it}")]
        return stillwell(*DURABLE, *inputs, "-o", "out.jsonl", status=status).stderr

    nats.add_stream("PLANT", "w.>")
    nats.publish("w.a", rows(1))
    run("w.a")
    for earlier, *subjects in [
        ("w.a", "w.*"),
        ("w.*", "PLANT"),
        ("PLANT", "w.a"),
        ("w.a", "w.>"),
        ("w.>", "w.b", "w.a"),
    ]:
        nats.publish("w.a", rows(1))
        assert f'the earlier input "{earlier}"' in run(*subjects)
    advice = run("w.*", status=2)
    stillwell("state", "sql", "state", advice[advice.index("DELETE") :])
    nats.publish("w.b", rows(1))
    run("w.*")
    assert totals() == [1, 2, 3, 4, 5, 6, 7]

    nats.add_stream("OTHER", "v.>")
    nats.publish("v.a", rows(10))
    assert "earlier input" not in run("OTHER")
    assert totals()[7:] == [17]
