"""What only the PostgreSQL store has: psql, a server that dies, and a password."""

import contextlib
import os
import random
import socket
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from following import Running, append, lines_of
from killing import DURABLE, JOB, assert_unbroken, write_input
from postgres import PASSWORD, program
from support import query, state_info, stillwell

SMALL = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "sensor"]
SMALL += ["--stage", "smooth=ema(x, alpha=0.5, adjust=false)"]


@pytest.fixture
def url(server):
    return server.new_store()


@pytest.fixture
def psql(server, url):
    def run(statement, check=True):
        done = server.psql(f"SET search_path = {url.rpartition('=')[2]}; {statement}", check)
        return done.stdout.strip() if check else done.stderr

    return run


def test_the_store_suite_passes(server):
    command = ["stillwell_thread_tests", "--gtest_filter=Postgres/*"]
    environment = os.environ | {"STILLWELL_TEST_DATABASE": server.database}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "OK ] Postgres/AnyStore.AgreesWithAMap" in done.stdout


def test_a_stopped_job_is_mended_in_psql(url, psql):
    Path("in.csv").write_text("sensor,x\na,2\nb,4\nc,8\n")
    stillwell(*SMALL, "--state", url)
    assert psql("SELECT sum(value), pg_typeof(sum(value)) FROM smooth") == "14|double precision"
    psql("UPDATE smooth SET value = 100 WHERE sensor = 'a'")
    psql("DELETE FROM smooth WHERE sensor = 'b'")
    psql("UPDATE smooth SET sensor = 'd' WHERE sensor = 'c'")
    psql("INSERT INTO smooth (sensor, value, weight) VALUES ('e', 6, 1)")
    assert [row["sensor"] for row in query(url, "SELECT * FROM smooth ORDER BY 1")] == list("ade")
    for statement in ("UPDATE _offsets SET position = 0", "TRUNCATE _offsets", "TRUNCATE _entries"):
        assert "read-only" in psql(statement, check=False)

    psql("UPDATE _offsets SET position = 10 WHERE kind = 'input'")
    assert "no row starts" in stillwell(*SMALL, "--state", url, status=3).stderr
    psql("UPDATE _offsets SET position = 9 WHERE kind = 'input'")
    append("in.csv", "d,0\ne,0\n")
    assert "5 keys" in stillwell(*SMALL, "--state", url).stderr
    assert list(pd.read_csv("out.csv").smooth) == [2, 4, 8, 51, 4, 8, 4, 3]
    assert psql("SELECT count(*) FROM _commits WHERE kind = 'outside'") == "6"
    assert len(query(url, "SELECT * FROM _commits WHERE kind = 'outside'")) == 6


def test_a_bad_edit_in_psql_is_named_and_never_used(url, psql):
    def feed():
        with sw.Pipeline(key="k", stages={"w": sw.RollingSum(2).on("x")}, store=url) as pipe:
            return list(pipe.process({"k": ["a", "a"], "x": [1, 2]})["w"])

    feed()
    assert psql('SELECT "values", value FROM w') == "[1.0,2.0]|3"
    assert "read-only" in psql("UPDATE w SET value = 0", check=False)
    for cells, reason in [('["x"]', 'column "values"'), ("[1,2,3]", "invalid state")]:
        psql(f"""UPDATE w SET "values" = '{cells}'""")
        assert 'key "a"' in stillwell("state", "verify", url, status=4).stdout
        with pytest.raises(sw.StoreError, match=reason):
            feed()
    assert psql("""UPDATE w SET "values" = '[5,6]' RETURNING value IS NULL""") == "t"
    assert feed() == [7, 3]


def test_an_outside_edit_and_a_second_writer_are_refused_while_a_job_runs(url, psql):
    Path("in.csv").write_text("sensor,x\na,2\n")
    with Running(*SMALL, "--state", url, "--follow") as job:
        job.wait_for_rows(1)
        for statement in ("UPDATE smooth SET value = 0", "TRUNCATE smooth", "DELETE FROM _offsets"):
            assert "a job is running" in psql(statement, check=False)
        assert "in use" in stillwell(*SMALL, "--state", url, status=4).stderr
        stillwell("rescale", url, 3)
        job.stop()


def end_sessions(psql):
    ours = "FROM pg_stat_activity WHERE application_name = 'stillwell'"
    psql(f"SELECT pg_terminate_backend(pid, 60000) {ours}")


@pytest.mark.parametrize("intruder", ["edit", "writer", "writer that stays", None])
def test_a_writer_that_lost_its_connection_goes_on_unless_another_came(url, psql, intruder):
    def opened():
        return sw.Pipeline(stages={"m": sw.Mean().on("x")}, store=url)

    with contextlib.ExitStack() as stack:
        stale = opened()
        stack.callback(stale.close)
        stale.process({"x": [1]})
        end_sessions(psql)
        if intruder is None:
            assert list(stale.process({"x": [3]})["m"]) == [2]
        else:
            if intruder == "edit":
                psql("UPDATE m SET count = 2")
            else:
                other = stack.enter_context(opened())
                other.process({"x": [1]})
                if intruder == "writer":
                    other.close()
            with pytest.raises(sw.StoreError, match="another writer, or an edit"):
                stale.process({"x": [3, 3]})
    assert psql("SELECT count FROM m") == "2"


class Proxy:
    """Passes connections on to the server. Once armed, it cuts the next one that sends COMMIT."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.armed = None
        self.sockets = [self.listener]
        threading.Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.pump, args=pair, daemon=True).start()

    def pump(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                # The request is passed on but not the answer, or neither is.
                cut = {"request": b"Q\0\0\0\x0bCOMMIT", "answer": b"C\0\0\0\x0bCOMMIT"}
                if self.armed and cut[self.armed] in data:
                    client = source if self.armed == "request" else target
                    self.armed = None
                    client.shutdown(socket.SHUT_RDWR)  # The server does not hear of it.
                    return
                target.sendall(data)

    def close(self):
        for end in self.sockets:
            with end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("lost", ["request", "answer"])
def test_it_finds_out_whether_a_commit_happened(server, url, psql, lost):
    proxy = Proxy(server.port)
    through = url.replace(f":{server.port}/", f":{proxy.listener.getsockname()[1]}/")
    stages = {"m": sw.Mean().on("x")}
    with contextlib.closing(proxy), sw.Pipeline(stages=stages, store=through) as pipe:
        pipe.process({"x": [1]})
        proxy.armed = lost
        pipe.process({"x": [2]})
        assert proxy.armed is None
        pipe.process({"x": [3]})
    assert psql("SELECT string_agg(rows::text, ' ' ORDER BY commit) FROM _commits") == "1 2 3"


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "64KiB"]])
def test_a_server_killed_in_mid_commit_changes_no_byte(server, url, psql, limit):
    write_input(300_000)
    rows = Path("in.csv").read_text().splitlines(keepends=True)
    Path("in.csv").write_text("".join(rows[:1000]))
    seeded = random.Random(3)
    with Running(*DURABLE, "--state", url, "--follow", "--commit-interval", "2ms", *limit) as job:
        job.wait_for_rows(900)
        for piece in range(6):
            # A commit writes its states, and then waits for this lock.
            lock = f"BEGIN; LOCK {url.rpartition('=')[2]}._history; SELECT 'held';\n"
            command = [program("psql"), "-XAtq", server.database]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            with subprocess.Popen(command, text=True, **pipes) as holder:
                if piece % 2 == 0:
                    print(lock, file=holder.stdin, flush=True)
                    assert holder.stdout.readline() == "held\n"
                append("in.csv", "".join(rows[1000 + piece * 50_000 :][:50_000]))
                if piece % 2 == 0:
                    job.wait_until(lambda: psql("SELECT 1 FROM pg_locks WHERE NOT granted"))
                else:
                    time.sleep(seeded.uniform(0, 0.1))
                server.kill()
            server.start()
            taken = min(999 + (piece + 1) * 50_000, 300_000)
            job.wait_until(lambda wanted=taken: state_info(url)["rows"] == wanted)
        job.stop()
    assert_unbroken()


def test_rocksdb_to_postgresql_and_back_equals_an_unbroken_run(url):
    write_input(30_000)
    rows = Path("in.csv").read_text().splitlines(keepends=True)
    held = ["--max-delay", "20m", "--stage", "middle=rolling_median(x, window=5, center=true)"]
    stillwell(*JOB, *held, "--output", "unbroken.csv", "--rejects", "unbroken-bad.csv")
    Path("in.csv").write_text("".join(rows[:10_000]))
    stillwell(*DURABLE, *held, "--state", "state", "--keep-open")
    for old, new, end in [("state", url, 20_000), (url, "back", None)]:
        exported = stillwell("state", "export", old).stdout
        stillwell("state", "import", new, "-", stdin=exported)
        assert stillwell("state", "export", new).stdout.split("\n")[1:] == exported.split("\n")[1:]
        append("in.csv", "".join(rows[len(lines_of("in.csv")) : end]))
        stillwell(*DURABLE, *held, "--state", new, *(["--keep-open"] if end else []))
    assert_unbroken()


def test_every_operators_state_keeps_its_bits(url):
    random = np.random.default_rng(1)
    frame = {name: random.normal(size=400) for name in "xy"}
    frame |= {"k": np.arange(400) % 3, "t": np.arange(400).astype("M8[s]"), "b": frame["x"] > 0}
    frame["x"][::7] = np.nan
    frame["x"][5:8] = -0.0, 5e-324, 1e300
    operators = [
        *(sw.Mean(), sw.Moments(), sw.Ema(halflife="5s"), sw.EwVar(alpha=0.1), sw.Changed()),
        *(sw.RollingStd("9s"), sw.RollingMedian(5), sw.Hampel(7), sw.Histogram(), sw.Quantile()),
        *(sw.Zscore(), sw.Ks(), sw.Cusum(), sw.PageHinkley(), sw.Adwin(), sw.Bocpd(), sw.Lag()),
        *(sw.Anomaly(), sw.Kalman(lag=2), sw.Kinematic(), sw.HoltWinters(), sw.HalfSpaceTrees()),
        *(sw.Delta(mode="counter"), sw.Threshold(above=1), sw.FillForward(), sw.Savgol(5)),
        *(sw.StandardScaler(), sw.Expr("x + 1"), sw.Hampel(3) | sw.Ema(alpha=0.5)),
    ]
    stages = {f"s{i}": it.on("x") for i, it in enumerate(operators)}
    stages |= {"gps": sw.Gps().on("y", "y"), "cov": sw.Covariance().on("x", "y")}
    for model in (
        sw.Rls,
        sw.BayesianRegression,
        sw.LinearRegression,
        sw.LogisticRegression,
        sw.Metrics,
    ):
        stages[model.__name__] = model().on("x", target="b")
    exports = []
    for store in ("state", url):
        with sw.Pipeline(key="k", time="t", stages=stages, store=store) as pipe:
            pipe.process(frame)
        exports.append(stillwell("state", "export", store).stdout)
    assert exports[0] == exports[1]
    for name in stages:
        tables = [sw.open_state(store).table(name).to_pandas() for store in ("state", url)]
        pd.testing.assert_frame_equal(*tables)


def test_a_schema_may_have_any_name_but_no_other_tables(server):
    server.psql("CREATE SCHEMA taken; CREATE TABLE taken.mine (x int)")
    with pytest.raises(sw.StoreError, match="is not a store"):
        sw.Pipeline(stages={"m": sw.Mean().on("x")}, store=f"{server.database}?schema=taken")
    odd = f"{server.database}?connect_timeout=9&schema=a%22%3B%20%27%24%24%C3%A9"
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store=odd) as pipe:
        pipe.process({"x": [1]})
    server.psql("""UPDATE "a""; '$$é".m SET count = 5""")
    assert sw.open_state(odd).get()["m"]["count"] == 5


def test_no_message_has_the_password(server, url):
    Path("in.csv").write_text("sensor,x\na,2\n")
    stillwell(*SMALL, "--state", url)
    assert PASSWORD not in repr(sw.open_state(url))
    wrong = [
        url.replace(PASSWORD, PASSWORD + "x"),
        url.replace(PASSWORD, "a@" + PASSWORD),
        url.replace(PASSWORD, "a/" + PASSWORD),
        url.replace(PASSWORD, "%zz" + PASSWORD),
        url.replace("@127.0.0.1", "").replace(f":{server.port}", ""),
        url.replace("/postgres?", "/absent?"),
        url.replace("postgresql:", "mysql:"),
        url + "&nonsense=1",
        url + "x",
        f"postgresql://127.0.0.1:{server.port}/postgres?user=nobody&password={PASSWORD}",
    ]
    calls = [["state", "info", store] for store in wrong]
    calls += [["state", "get", url, "nobody"], ["rescale", url, 2], ["state", url], ["run", url]]
    calls += [["state", "backup", url, url], [*SMALL[:-1], "m=mean(x)", "--state", url]]
    for call in calls:
        done = stillwell(*call, status=None)
        assert done.returncode in (2, 3, 4)
        assert PASSWORD[:4] not in done.stdout + done.stderr


@pytest.mark.parametrize("form", ["postgresql:/me:hidden@127.0.0.1:1/db", "port=1 password=hidden"])
def test_a_mistaken_url_does_not_become_a_folder(form):
    Path("in.csv").write_text("sensor,x\na,2\n")
    assert "hidden" not in stillwell(*SMALL, "--state", form, status=2).stderr
    assert os.listdir() == ["in.csv"]


def test_psql_cannot_edit_a_stage_that_holds_rows(url, psql):
    with sw.Pipeline(stages={"w": sw.RollingMean(5, center=True).on("x")}, store=url) as pipe:
        pipe.process({"x": [1, 2, 3]})
    assert "holds rows" in psql("DELETE FROM w", check=False)
    with sw.Pipeline(stages={"w": sw.RollingMean(5, center=True).on("x")}, store=url) as pipe:
        pipe.drain()
    psql("DELETE FROM w")


def test_an_idle_job_takes_its_lock_back(url, psql):
    Path("in.csv").write_text("sensor,x\na,2\n")
    holder = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted"
    with Running(*SMALL, "--state", url, "--follow") as job:
        job.wait_for_rows(1)
        first = psql(holder)
        end_sessions(psql)
        job.wait_until(lambda: psql(holder) not in (first, ""))
        assert "a job is running" in psql("DELETE FROM smooth", check=False)
        job.stop()


def test_a_reset_keeps_a_tables_readers_and_views_and_gets_past_a_bad_cell(url, psql):
    def run(stage, **options):
        with sw.Pipeline(key="k", stages={"excluded": stage.on("x")}, store=url, **options) as pipe:
            pipe.process({"k": ["a"], "x": [len(options)]})

    run(sw.Ema(alpha=0.5))
    psql("CREATE VIEW mine AS SELECT value FROM excluded")
    with sw.open_state(url).snapshot() as fixed:
        psql("UPDATE excluded SET time = 'yesterday'")
        run(sw.Ema(alpha=0.5), reset="excluded")
        assert fixed.get("a")["excluded"]["value"] == 0
    assert psql("SELECT * FROM mine") == "1"

    with pytest.raises(sw.StoreError, match="drop any view on it"):
        run(sw.Mean(), reset="excluded")
    psql("DROP VIEW mine")
    with sw.open_state(url).snapshot() as fixed:
        run(sw.Mean(), reset="excluded")
        with pytest.raises(sw.StoreError, match="has replaced the table"):
            fixed.table()
