import itertools
import json
import shutil
import subprocess
from pathlib import Path
from subprocess import PIPE
from urllib.parse import quote

import pytest

from contract import read_lines
from following import append
from postgres import PASSWORD, program
from support import stillwell

JOB = ["run", "--key", "k", "--stage", "total=sum(x)", "-i", "in.csv", "--state", "state"]
NUMBERS = itertools.count()


class Table:
    def __init__(self, server, name=None):
        self.server, self.name = server, name or f"output{next(NUMBERS)}"
        self.url = f"{server.database}?table={quote(self.name)}"
        self.quoted = '"' + self.name.replace('"', '""') + '"'

    def sql(self, statement):
        return self.server.psql(statement.replace("TABLE_", self.quoted)).stdout

    def rows(self):
        found = self.sql("SET timezone = 'UTC'; SELECT row_to_json(t) FROM TABLE_ t ORDER BY ctid")
        return [json.loads(line) for line in found.splitlines()]

    def types(self):
        found = self.sql(
            "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute "
            "WHERE attrelid = 'TABLE_'::regclass AND attnum > 0 ORDER BY attnum"
        )
        return dict(line.split("|") for line in found.splitlines())


@pytest.fixture
def table(server):
    return Table(server)


def test_a_new_table_has_typed_columns(table):
    Path("in.csv").write_text(
        "k;ts;x;load;zip;note\n7;01.07.2026 12:00;0,1;20;01067;a\n7;13.07.2026 13:00;NA;;01069;\n"
    )
    flags = ["--time", "ts", "--timezone", "Europe/Berlin", "--stage", "n=count()"]
    stillwell(*JOB, *flags, "--stage", "hot=threshold(x, above=0, pick=active)", "-o", table.url)
    types = table.types()
    assert types.pop("n") in ("bigint", "double precision")
    assert types == {
        **dict.fromkeys(["k", "zip", "note"], "text"),
        **dict.fromkeys(["x", "load", "total"], "double precision"),
        "ts": "timestamp with time zone",
        "hot": "boolean",
    }
    first, second = table.rows()
    assert first == {
        **{"k": "7", "ts": "2026-07-01T10:00:00+00:00", "x": 0.1, "load": 20, "zip": "01067"},
        **{"note": "a", "total": 0.1, "n": 1, "hot": True},
    }
    assert (second["x"], second["load"], second["note"]) == (None, None, None)


def test_names_and_texts_stay_text(server):
    table = Table(server, 'Odd"; DROP TABLE x; --')
    rows = [{"k": it, "x": 1, 'a "b", c': it} for it in ["\\N", "\\.", "a\tb\r\nc\\", "", "é'😀"]]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    stillwell("run", "--stage", "y=expr('x')", "-i", "in.jsonl", "-o", table.url)
    assert table.rows() == [row | {"y": 1} for row in rows]


def test_an_existing_table_keeps_its_types_and_refuses_rows_before_their_commit(table):
    table.sql(
        "CREATE TABLE TABLE_ (serial serial, total real, k varchar(3), x numeric(6, 2) NOT NULL, "
        "n smallint, extra jsonb)"
    )
    good = {"k": "äöü", "x": 1.5, "n": 3, "extra": {"a": [1]}}
    changes = [{}, {"k": "long"}, {"x": None}, {"n": 40_000}, {"n": 1.5}, {"k": "a\0"}, {}]
    Path("in.jsonl").write_text("".join(json.dumps(good | it) + "\n" for it in changes))
    job = [it.replace("in.csv", "in.jsonl") for it in JOB] + ["-o", table.url]
    assert 'line 2: column "k": "long" is longer' in stillwell(*job, status=3).stderr
    stillwell(*job, "--rejects", "bad.jsonl")
    assert [it["line"] for it in read_lines("bad.jsonl")] == [2, 3, 4, 5, 6]
    assert [{name: row[name] for name in good} for row in table.rows()] == [good, good]


def test_rows_that_break_a_constraint_wait_until_the_table_takes_them(table):
    table.sql("CREATE TABLE TABLE_ (k text, x int CONSTRAINT small CHECK (x < 5), total int)")
    Path("in.csv").write_text("k,x\na,1\na,8\n")
    assert 'constraint "small"' in stillwell(*JOB, "-o", table.url, status=4).stderr
    table.sql("ALTER TABLE TABLE_ DROP CONSTRAINT small")
    stillwell(*JOB, "-o", table.url)
    assert [it["total"] for it in table.rows()] == [1, 9]


def test_a_table_of_known_types_is_made_before_its_first_row(table):
    Path("in.csv").write_text("k,x\na,1\n")
    stillwell(*JOB, "--where", "x > 5", "-o", table.url)
    assert table.rows() == []


def test_the_store_the_output_and_the_rejects_may_share_a_database(server, table):
    Path("in.csv").write_text("k,x\na,1\na,warm\n")
    server.psql("CREATE SCHEMA IF NOT EXISTS plant")
    rejects = f"{server.database}?table=plant.{table.name}"
    stillwell(*JOB[:-1], server.new_store(), "-o", table.url, "--rejects", rejects)
    assert len(table.rows()) == 1
    assert server.psql(f"SELECT line + 1, value FROM plant.{table.name}").stdout == "4|warm\n"


def test_a_store_that_is_behind_its_table_is_refused(table):
    Path("in.csv").write_text("k,x\na,1\n")
    stillwell(*JOB, "-o", table.url)
    shutil.copytree("state", "old")
    append("in.csv", "a,2\n")
    stillwell(*JOB, "-o", table.url)
    old = [*JOB[:-1], "old", "-o", table.url]
    assert "restored from a backup" in stillwell(*old, status=2).stderr
    stillwell(*old, "--overwrite")
    assert [it["total"] for it in table.rows()] == [1, 3, 3]


def test_mistakes_are_named_without_the_password(server, table):
    Path("in.csv").write_text("k,x\na,1\n")
    table.sql("CREATE TABLE TABLE_ (k text, x int)")
    for url, status, cause in [
        (table.url, 2, 'has no column "total"'),
        (server.database, 2, "needs a table"),
        (table.url + "&tabel=a", 2, "libpq does not know"),
        (table.url.replace(PASSWORD, PASSWORD + "x"), 4, "password authentication failed"),
        (table.url.replace("/postgres?", "/absent?"), 4, "does not exist"),
    ]:
        message = stillwell(*JOB, "-o", url, status=status).stderr
        assert cause in message
        assert PASSWORD not in message
    assert "cannot be the input" in stillwell(*JOB[:5], "-i", table.url, status=2).stderr


def test_times_codes_and_json_from_csv(table):
    table.sql(
        "CREATE TABLE TABLE_ (k text, x int, total int, wall timestamp, other timestamptz, "
        "zip float8, extra jsonb, id uuid, amount numeric)"
    )
    good = "a,1,2024-01-01 10:00,2024-01-01 10:00,12345,[1],,1.50\n"
    Path("in.csv").write_text(
        "k,x,wall,other,zip,extra,id,amount\n"
        + good
        + good.replace("10:00,1", "10:00,0")
        + good.replace(",,", ",none of it,")
        + good.replace("1.50", "true")
        + good.replace("2024-01-01 10:00,1", "9999-12-31T00:00:00Z,1")
    )
    flags = ["--time", "wall", "--timezone", "Europe/Paris", "--rejects", "bad.jsonl"]
    stillwell(*JOB, *flags, "-o", table.url)
    first, last = table.rows()
    assert (first["wall"], first["other"]) == ("2024-01-01T10:00:00", "2024-01-01T09:00:00+00:00")
    assert (first["extra"], first["id"], last["other"][:4]) == ([1], None, "9999")
    assert [it["line"] for it in read_lines("bad.jsonl")] == [3, 4, 5]


def test_a_binary_reject_fits_a_table(table):
    Path("in.jsonl").write_bytes(b'{"k": "a", "x": 1}\n\x08\x00\xff\n')
    stillwell(*JOB[:5], "-i", "in.jsonl", "--rejects", table.url)
    assert [it["row"] for it in table.rows()] == ["\x08\\x00\\xff"]


def test_refused_rows_can_be_set_aside_in_another_table(server, table):
    table.sql("CREATE TABLE TABLE_ (k text, x int CHECK (x < 5), total int)")
    Path("in.csv").write_text("k,x\na,8\n")
    assert "line 1" in stillwell(*JOB, "-o", table.url, status=4).stderr
    aside = Table(server)
    assert "other columns" in stillwell(*JOB, "--columns", "k", "-o", aside.url, status=2).stderr
    warning = stillwell(*JOB, "-o", aside.url).stderr
    assert f"{table.name}, which has left the job" in warning
    assert f"table={aside.name}" in warning
    append("in.csv", "a,1\n")
    stillwell(*JOB, "-o", table.url)
    assert [[it["total"] for it in each.rows()] for each in (aside, table)] == [[8], [9]]


def test_a_locked_table_is_an_outage(server, table):
    table.sql("CREATE TABLE TABLE_ (k text, x int, total int)")
    Path("in.csv").write_text("k,x\na,1\n")
    with subprocess.Popen([program("psql"), "-Xq", server.database], stdin=PIPE, stdout=PIPE) as it:
        it.stdin.write(f"BEGIN; LOCK {table.name};\n\\echo locked\n".encode())
        it.stdin.flush()
        assert it.stdout.readline() == b"locked\n"
        assert (
            "has not answered" in stillwell(*JOB, "-o", table.url + "&patience=1s", status=4).stderr
        )
    stillwell(*JOB, "-o", table.url)
    assert len(table.rows()) == 1


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("TABLE TABLE_ (k text, x int, total int, site text NOT NULL)", '"site" is NOT NULL'),
        ("TABLE TABLE_ (k text, x int GENERATED ALWAYS AS (1) STORED, total int)", "is generated"),
        ("VIEW TABLE_ AS SELECT 'a' AS k, 1 AS x, 1 AS total", "INSTEAD OF"),
    ],
)
def test_a_table_that_can_take_no_row_is_refused(table, definition, cause):
    Path("in.csv").write_text("k,x\na,1\n")
    table.sql("CREATE " + definition)
    for command in ("check", "run"):
        assert cause in stillwell(command, *JOB[1:], "-o", table.url, status=2).stderr


def test_required_columns_that_the_server_fills_are_accepted(server, table):
    Path("in.csv").write_text("k,x\na,5\n")
    table.sql(
        "CREATE DOMAIN unit AS text DEFAULT 'C'; "
        "CREATE TABLE TABLE_ (k text, x int GENERATED ALWAYS AS IDENTITY, total int, "
        "a serial, b int GENERATED ALWAYS AS IDENTITY, c unit NOT NULL, "
        "d int NOT NULL GENERATED ALWAYS AS (total * 2) STORED)"
    )
    stillwell(*JOB, "-o", table.url)
    assert table.rows() == [{"k": "a", "x": 5, "total": 5, "a": 1, "b": 1, "c": "C", "d": 10}]
    other = Table(server)
    other.sql(
        "CREATE TABLE TABLE_ (k text, x int, total int, site text NOT NULL); "
        "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN NEW.site = NEW.k; RETURN NEW; END'; "
        "CREATE TRIGGER fill BEFORE INSERT ON TABLE_ FOR EACH ROW EXECUTE FUNCTION fill()"
    )
    stillwell(*JOB[:-2], "-o", other.url)
    assert [it["site"] for it in other.rows()] == ["a"]


def test_a_check_names_each_missing_grant(server):
    Path("in.csv").write_text("k,x\na,1\n")
    server.psql(f"CREATE USER clerk PASSWORD '{PASSWORD}'")
    url = server.database.replace("owner", "clerk") + "?table=site.alarms"
    batches = "site.stillwell_batches (outbox text PRIMARY KEY, target text, batch bigint NOT NULL)"
    for cause, cure in [
        ("no schema", "CREATE SCHEMA site"),
        ("needs USAGE", "GRANT USAGE ON SCHEMA site TO clerk"),
        ("needs CREATE", "CREATE TABLE site.alarms (k text, x int, total int)"),
        ("stillwell_batches", f"CREATE TABLE {batches}"),
        ("and UPDATE", "GRANT SELECT, INSERT ON site.stillwell_batches TO clerk"),
        ("and UPDATE", "GRANT UPDATE ON site.stillwell_batches TO clerk"),
        ("needs INSERT", "ALTER TABLE site.alarms ENABLE ROW LEVEL SECURITY"),
        ("row-level security", "ALTER TABLE site.alarms DISABLE ROW LEVEL SECURITY"),
        ("needs INSERT", "GRANT INSERT ON site.alarms TO clerk"),
    ]:
        assert cause in stillwell("check", *JOB[1:], "-o", url, status=2).stderr
        server.psql(cure)
    stillwell(*JOB, "-o", url)
    assert server.psql("SELECT * FROM site.alarms").stdout == "a|1|1\n"
