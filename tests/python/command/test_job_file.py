"""A job file that stands alone, its variables, and `stillwell check`."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

import stillwell as sw
from following import Running, append, lines_of
from postgres import PASSWORD
from serving import Listening, ask
from support import state_info, stillwell

STAGE = '[[stage]]\nname = "total"\nop = "sum"\ninput = "x"\n'
ENDS = 'input = "in.csv"\nstate = "state"\nrejects = "bad.jsonl"\nkey = "k"\n'
OUTPUT = '[[output]]\nto = "out.csv"\n'
ROWS = "k,x\na,1\nb,warm\na,2\n"
TOTALS = "k,x,total\na,1,1.0\na,2,3.0\n"


def make_job(settings=ENDS, output=OUTPUT, folder=".", rows=ROWS):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "in.csv").write_text(rows)
    Path(folder, "job.toml").write_text(settings + STAGE + output)
    return Path(folder, "job.toml")


def tree():
    return {it: (it.stat().st_mtime_ns, it.stat().st_size) for it in [Path(), *Path().rglob("*")]}


def test_paths_are_relative_to_the_file():
    job = make_job(folder="etc")
    stillwell("run", job)
    append("etc/in.csv", "a,4\n")
    stillwell("run", job)
    assert Path("etc/out.csv").read_text() == TOTALS + "a,4,7.0\n"
    assert json.loads(Path("etc/bad.jsonl").read_text())["value"] == "warm"
    assert state_info("etc/state")["rows"] == 4
    assert os.listdir() == ["etc"]


def test_flags_override_the_file():
    job = make_job(ENDS + "follow = true\n", folder="etc")
    Path("other.csv").write_text("k,x\nc,5\n")
    stillwell("run", job, "-i", "other.csv", "--state", "here", "-o", "o.csv", "--no-follow")
    assert Path("o.csv").read_text() == "k,x,total\nc,5,5.0\n"
    assert Path("here").is_dir()
    assert sorted(os.listdir("etc")) == ["bad.jsonl", "in.csv", "job.toml"]


def test_several_inputs_and_their_dialect():
    Path("a.txt").write_text("a|1|1,5\na|3|-999\n")
    Path("b.txt").write_text("a|2|2\n")
    settings = """input = ["a.txt", "b.txt"]
        input_format = "csv"
        output_format = "jsonl"
        column_names = ["k", "t", "x"]
        delimiter = "|"
        decimal = ","
        missing = -999
        commit_interval = "1s"
        time = "t"
        time_unit = "s"
        """
    rows = map(json.loads, stillwell("run", make_job(settings, "")).stdout.splitlines())
    assert [row["total"] for row in rows] == [1.5, 3.5, None]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('key = "k"\nstate = "${NOT_SET}"\n', "line 2: state: the environment variable NOT_SET is"),
        ('input = ["in.csv", "${NOT_SET}"]\n', "line 1: input: the environment variable NOT_SET"),
        ('state = "${BLANK}"\n', "BLANK is empty"),
        ('rejects = "./${BLANK}/bad.csv"\n', "BLANK is empty"),
        (
            '[[output]]\nto = "./${BLANK}/o.csv"\n',
            "line 2: the environment variable BLANK is empty",
        ),
        ('state = "${OPEN"\n', "write $${"),
        ('state = ""\n', "state: the text is empty"),
        ("input = []\n", "input: the list is empty"),
        ('follow = "yes"\n', "line 1: follow: expected"),
        ('\ncommit_interval = "soon"\n', "line 2: commit_interval"),
        ('inptu = "in.csv"\n', 'did you mean "input"'),
        ('[[output]]\nwhere = "x > 0"\nto = "${NOT_SET}"\n', "line 3: the environment variable"),
    ],
)
def test_a_wrong_setting_is_named(settings, words, monkeypatch):
    monkeypatch.setenv("BLANK", "")
    assert words in stillwell("run", make_job(settings), status=2).stderr
    assert sorted(os.listdir()) == ["in.csv", "job.toml"]


def test_only_locations_have_variables(monkeypatch):
    monkeypatch.setenv("NAME", "in")
    settings = 'input = "${NAME}.csv"\nwhere = "k == \'${NAME}\'"\n'
    job = make_job(settings, '[[output]]\nto = "$${NAME}$.csv"\n', rows="k,x\n${NAME},1\nin,2\n")
    stillwell("run", job)
    assert lines_of("${NAME}$.csv") == ["k,x,total", "${NAME},1,1.0"]


def test_a_message_has_the_variable_in_place_of_its_value(monkeypatch):
    monkeypatch.setenv("DATA", "/nowhere/hush-hush")
    error = stillwell("run", make_job('input = "${DATA}/in.csv"\n'), status=4).stderr
    assert "${DATA}/in.csv" in error
    assert "hush" not in error


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://${LOGIN}:${SECRET}@127.0.0.1:PORT/postgres?schema=NAME",
        "postgresql://${LOGIN}@127.0.0.1:PORT/postgres?password=${SECRET}&schema=NAME",
        "postgresql://${BOTH}@127.0.0.1:PORT/postgres?schema=NAME",
        "${WHOLE}",
    ],
)
def test_a_password_works_and_is_never_shown(url, server, monkeypatch):
    secret = "zq7@/#?%41 &=:é${X}"
    whole = server.new_store()
    name = whole.rpartition("=")[2]
    server.psql(f"CREATE ROLE user_{name} LOGIN SUPERUSER PASSWORD '{secret}'")
    monkeypatch.setenv("LOGIN", f"user_{name}")
    monkeypatch.setenv("SECRET", secret)
    monkeypatch.setenv("BOTH", f"user_{name}:{secret}")
    monkeypatch.setenv("WHOLE", whole)
    url = url.replace("PORT", str(server.port)).replace("NAME", name)
    job = make_job(ENDS.replace('"state"', f'"{url}"') + "follow = true\n")

    shown = [stillwell("check", job).stderr]
    with Listening("run", job) as running:
        running.wait_for_committed(3)
        routes = json.loads(ask(running, "/api").text)["routes"]
        shown += [ask(running, route).text for route in routes]
        shown.append(running.stop())
    assert Path("out.csv").read_text() == TOTALS
    shown += [stillwell("state", verb, whole).stdout for verb in ("info", "export")]
    with sw.Pipeline.from_job(job) as pipe:
        assert f'state = "{url}"' in pipe.to_job()
        shown += [pipe.to_job(), repr(pipe), Path("bad.jsonl").read_text()]
    assert [text for text in shown if "zq7" in text or PASSWORD in text] == []


def test_to_job_has_an_outputs_variables(monkeypatch):
    monkeypatch.setenv("PW", "x")
    output = '[[output]]\nto = "kafka://127.0.0.1:1/t?sasl.password=${PW}"\n'
    assert output in sw.Pipeline.from_job(make_job('key = "k"\n', output)).to_job()


def test_python_takes_the_store_and_the_input_from_the_file():
    job = make_job(folder="etc")
    with sw.Pipeline.from_job(job) as pipe:
        pipe.run()
    append("etc/in.csv", "a,4\n")
    stillwell("run", job)
    assert Path("etc/out.csv").read_text() == TOTALS + "a,4,7.0\n"
    with sw.Pipeline.from_job(job, store=None, rejects=None) as pipe:
        assert pipe.process({"k": ["a"], "x": [1]})["total"][0] == 1
    with pytest.raises(sw.UsageError, match="names a group"):
        sw.Pipeline.from_job(make_job(ENDS + 'group = "g"\n'))
    with pytest.raises(sw.UsageError, match="give run an input"):
        sw.Pipeline.from_job(make_job('key = "k"\n')).run()


def test_check_writes_nothing():
    job = make_job()
    for _ in range(2):  # Without a store, and with one.
        before = tree()
        assert stillwell("check", job).stderr == "job.toml is valid\n"
        assert tree() == before
        stillwell("run", job)
        append("in.csv", "a,1\n")


@pytest.mark.parametrize("state", ["st", "st/", "st/inner"])
def test_check_knows_that_a_run_makes_the_stores_folder(state):
    settings = f'input = "in.csv"\nstate = "{state}"\nrejects = "st/bad.jsonl"\nkey = "k"\n'
    job = make_job(settings, '[[output]]\nto = "st/o.csv"\n')
    before = tree()
    stillwell("check", job)
    stillwell("check", job, "-o", "st/other.csv")
    stillwell("check", job, "-o", "st/absent/o.csv", status=4)
    assert tree() == before
    stillwell("run", job)
    assert Path("st/o.csv").read_text() == TOTALS


def test_the_address_to_listen_on_is_no_secret(monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    monkeypatch.setenv("PORT", str(port))
    log = stillwell("run", make_job(ENDS + 'listen = "${PORT}"\n')).stderr
    assert log.startswith(f"listening on http://127.0.0.1:{port}")


def test_check_makes_no_schema(server):
    store = server.new_store()
    stillwell("check", make_job(), "--state", store)
    name = store.rpartition("=")[2]
    assert server.psql(f"SELECT 1 FROM pg_namespace WHERE nspname = '{name}'").stdout == ""


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--stage", "m=mean(y)"], 2, 'unknown column "y"'),
        (["--where", "z > 0"], 2, '"z"'),
        (["--key", "x"], 2, "written by another job"),
        (["--stage", "m=mean(x)"], 2, "other columns"),
        (["--output", "precious.csv"], 2, "the state does not know it"),
        (["--output", "absent/out.csv"], 4, "absent/out.csv"),
        (["--rejects", "in.csv"], 2, "same file"),
        (["--input", "absent.csv"], 4, "absent.csv"),
        (["--input", "empty.csv"], 3, "expected a header"),
        (["--state", "."], 4, "is not a store"),
        (["--state", "in.csv/state"], 4, "in.csv"),
        (["--listen", "port"], 2, "PORT or HOST:PORT"),
    ],
)
def test_check_refuses_what_run_refuses(flags, status, words, store):
    job = [make_job(), *([] if "--state" in flags else ["--state", store])]
    stillwell("run", *job)
    Path("precious.csv").write_text("mine\n")
    Path("empty.csv").touch()
    before = tree()
    assert words in stillwell("check", *job, *flags, status=status).stderr
    assert tree() == before
    assert words in stillwell("run", *job, *flags, status=status).stderr


def test_check_beside_a_running_job(store):
    job = [make_job(), "--state", store, "--follow"]
    with Running("run", *job) as running:
        for count in range(3, 6):
            append("in.csv", "b,1\n")
            running.wait_for_rows(count)
            stillwell("check", *job)
        assert "another job" in stillwell("check", *job, "--key", "x", status=2).stderr
        assert "6 rows in" in running.stop()


def test_check_does_not_wait_for_input():
    job = make_job(rows="")
    assert "no rows yet" in stillwell("check", job, "--follow").stderr
    os.mkfifo("pipe")
    assert "does not read" in stillwell("check", job, "--input", "pipe").stderr
    with subprocess.Popen(["stillwell", "check", job, "-i", "-"], stdin=subprocess.PIPE) as check:
        assert check.wait(60) == 0


def test_check_reports_a_server_that_is_away():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for flag, url in [
            ("--state", f"postgresql://{address}/db"),
            ("-o", f"kafka://{address}/t"),
        ]:
            assert address in stillwell("check", make_job(), flag, url, status=4).stderr
