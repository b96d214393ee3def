"""PostgreSQL as it is deployed: with a standby, a publication, or a setting that it refuses."""

import contextlib
import socket
import threading
import time
from pathlib import Path

import stillwell as sw
from following import append, lines_of
from postgres import Server
from serving import Listening, ask
from support import stillwell

MEAN = {"m": sw.Mean().on("x")}
JOB = ["run", "--key", "k", "--stage", "m=mean(x)", "-i", "in.csv", "-o", "out.csv"]


def with_both(primary, standby):
    hosts = f"127.0.0.1:{primary.port}"
    return primary.new_store().replace(hosts, f"{hosts},127.0.0.1:{standby.port}")


def test_a_stale_standby_is_never_read():
    with Server() as primary, contextlib.ExitStack() as stack:
        store = primary.new_store()
        keys = range(100_000)  # A restart loads only some of so many, and reads the rest later.

        def take(x, url):
            with sw.Pipeline(key="k", stages=MEAN, store=url) as pipe:
                return pipe.process({"k": keys, "x": [x] * len(keys)})["m"]

        take(0, store)
        standby = stack.enter_context(Server(stale_copy_of=primary))
        take(90, store)
        both = with_both(primary, standby).replace("job1", "job0&connect_timeout=2")
        with sw.Pipeline(key="k", stages=MEAN, store=both) as pipe:
            # The writer keeps its session. Its readers lose theirs, and cannot get another here.
            primary.psql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE "
                "application_name = 'stillwell' AND pid NOT IN "
                "(SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
            )
            primary.refuse_connections_for(4)
            assert set(pipe.process({"k": keys, "x": [90] * len(keys)})["m"]) == {60}


def test_a_job_waits_for_its_primary_beside_a_standby():
    Path("in.csv").write_text("k,x\na,0\n")
    with Server() as primary, Server(stale_copy_of=primary) as standby:
        with Listening(*JOB, "--state", with_both(primary, standby), "--follow") as job:
            job.wait_for_committed(1)
            primary.kill()
            append("in.csv", "a,90\n")
            job.wait_until(lambda: ask(job, "/healthz").status == 503)
            time.sleep(2)
            primary.start()
            job.wait_for_committed(2)
            job.stop()
        assert lines_of("out.csv")[1:] == ["a,0,0.0", "a,90,45.0"]


def test_a_key_too_long_for_the_index_is_a_bad_row(server):
    long = "".join(f"{i * 2654435761 % 2**32:08x}" for i in range(500))
    Path("in.csv").write_text(f"k,x\n{long},1\n{long[:2600]},2\n")
    flags = [*JOB, "--state", server.new_store()]
    assert "that this store can index" in stillwell(*flags, status=3).stderr
    stillwell(*flags, "--rejects", "bad.csv")
    assert (len(lines_of("out.csv")), len(lines_of("bad.csv"))) == (2, 2)


def test_a_database_that_publishes_all_its_tables(server):
    server.psql("CREATE DATABASE published")
    url = server.database.removesuffix("postgres") + "published"
    server.psql("CREATE PUBLICATION everything FOR ALL TABLES", database=url)
    Path("in.csv").write_text("k,x\na,1\n")
    for x in (3, 5):
        append("in.csv", f"a,{x}\n")
        stillwell(*JOB, "--state", url, "--history-size", "0")
    stillwell("state", "sql", url, "DELETE FROM m")
    assert lines_of("out.csv")[-1] == "a,5,3.0"


@contextlib.contextmanager
def renaming_proxy(port, old, new):
    """Forwards connections to a port, with a text in the client's messages replaced."""

    def pump(source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                target.sendall(data.replace(old, new))
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def test_a_server_that_refuses_the_connection_check(server):
    """Only Windows' does, so here the request is turned into one that any server refuses."""
    name = b"client_connection_check_interval"
    refused = b"max_logical_replication_workers"  # It is fixed at the server's start.
    Path("in.csv").write_text("k,x\na,1\n")
    with (
        renaming_proxy(server.port, name + b" ", refused + b"  ") as inner,
        renaming_proxy(inner, name + b"'", refused + b"' ") as port,
    ):
        stillwell(*JOB, "--state", server.new_store().replace(f":{server.port}/", f":{port}/"))
    assert lines_of("out.csv") == ["k,x,m", "a,1,1.0"]
