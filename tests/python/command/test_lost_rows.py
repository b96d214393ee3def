"""Where rows could be lost or misread, the run reads them right or refuses and names the cause."""

import csv
import fcntl
import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from following import Running, append, lines_of
from support import state_info, stillwell

MEAN = ["run", "--stage", "m=mean(x)"]
KEPT = [*MEAN, "--state", "state", "-o", "out.csv"]


def refusal(*arguments, status=3, **options):
    return stillwell(*arguments, status=status, **options).stderr


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def taken():
    with open("out.csv") as file:
        return [int(row["x"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("delimiter", ",;|\t")
def test_two_stray_quotes_swallow_no_rows(delimiter):
    names = ["pipe"] * 100_000
    names[10], names[90_000] = '"Big', '6"'
    write(
        {
            "in.csv": "".join(
                f"{x}{delimiter}{name}\n" for x, name in [("x", "name"), *enumerate(names)]
            )
        }
    )
    message = refusal(*MEAN, "-i", "in.csv", "-o", "out.csv")
    assert "line 12" in message
    assert "--quoting" in message
    stillwell(*MEAN, "-i", "in.csv", "-o", "out.csv", "--quoting", "none")
    assert taken() == list(range(100_000))


def test_nor_does_a_spare_delimiter_hide_them():
    assert "--quoting" in refusal(*MEAN, stdin='k,x,a\na,1,"Big\nb,2,v\nc,3,6",\n')


@pytest.mark.parametrize(
    ("encoding", "key"),
    [("cp1251", "Щипцы"), ("cp1252", "Köln"), ("shift_jis", "東京"), ("utf-16le", "Köln")],
)
@pytest.mark.parametrize("text", ["k,x\n{},1\n", '{{"k":"{}","x":1}}\n'])
def test_an_encoding_is_never_guessed(encoding, key, text):
    name = "in.csv" if text.startswith("k") else "in.jsonl"
    write({name: text.format(key).encode(encoding)})
    job = [*MEAN, "-i", name, "--key", "k"]
    assert "--encoding" in refusal(*job)
    assert key in stillwell(*job, "--encoding", encoding).stdout


def test_a_run_goes_on_once_the_encoding_is_given():
    write({"in.csv": "k,x\na,1\nЩипцы,3\n".encode("cp1251")})
    refusal(*KEPT, "-i", "in.csv")
    stillwell(*KEPT, "-i", "in.csv", "--encoding", "cp1251")
    assert lines_of("out.csv") == ["k,x,m", "a,1,1.0", "Щипцы,3,2.0"]


def test_between_semicolons_a_point_may_part_thousands():
    write({"in.csv": "k;x\na;1.234\na;2.500\n"})
    assert "--decimal" in refusal(*MEAN, "-i", "in.csv")
    assert stillwell(*MEAN, "-i", "in.csv", "--decimal", ",").stdout.endswith(",1867.0\n")


@pytest.mark.parametrize("source", ["logs/app.csv", "logs"])
@pytest.mark.parametrize(
    ("older", "middle"),
    [
        ("app-2026-01-01.csv", "app-2026-01-02.csv"),
        ("app.2.csv", "app.1.csv"),
        ("app.csv.2.gz", "app.csv.1.gz"),
        ("app.csv.2", "app.csv.1"),
        ("app.csv.2", "app.csv.1.xz"),
        ("app (1).csv", "app (2).csv"),
    ],
)
def test_the_middle_one_of_two_rotations_is_never_skipped(source, older, middle):
    job = [*KEPT, "-i", source, "--keep-open"]
    write({"logs/app.csv": "x\n1\n"})
    stillwell(*job)
    os.rename("logs/app.csv", f"logs/{older}")
    write({f"logs/{middle}": "x\n2\n", "logs/app.csv": "x\n3\n"})
    for path in Path("logs").glob("*.gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    done = stillwell(*job, status=None)
    if done.returncode == 0:
        assert taken() == [1, 2, 3]
    else:
        assert middle in done.stderr
        assert taken() == [1]


@pytest.mark.parametrize("flag", ["-o", "--rejects"])
@pytest.mark.parametrize("victim", ["days/b.csv", "job.toml"])
def test_an_input_is_never_overwritten(flag, victim):
    job = '[[stage]]\nname = "m"\nop = "mean"\ninput = "x"\n'
    write({"days/a.csv": "x\n1\n", "days/b.csv": "x\n2\n", "job.toml": job})
    before = Path(victim).read_text()
    assert victim in refusal("run", "job.toml", "-i", "days/*.csv", flag, victim, status=2)
    assert Path(victim).read_text() == before


def test_nor_is_a_stores_file():
    stillwell(*KEPT, stdin="x\n1\n")
    assert "file of a store" in refusal(*MEAN, "-o", "state/CURRENT", status=2)


def test_nor_is_a_file_that_a_running_job_writes():
    write({"in.csv": "x\n1\n", "other.csv": "x\n5\n"})
    with Running(*KEPT, "-i", "in.csv", "--follow") as job:
        job.wait_for_rows(1)
        assert "another job" in refusal(*MEAN, "-i", "other.csv", "-o", "out.csv", status=2)
        assert taken() == [1]


def test_a_folder_is_read_in_natural_order():
    write({f"parts/part{n}.csv": f"x\n{n}\n" for n in (1, 2, 10, 21, 100)})
    stillwell(*KEPT, "-i", "parts")
    assert taken() == [1, 2, 10, 21, 100]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"days/a.csv": "k,x\na,1\n", "days/b.csv": "a,2\na,3\n"}, "b.csv"),
        ({"days/a.csv": "k,x\na,1\n", "days/b.csv": "k,y\na,2\n"}, "b.csv"),
        ({"days/a.jsonl": '{"x": 1}\n', "days/b.jsonl": '{"y": 1}\n'}, "b.jsonl"),
        ({"days/monday/a.csv": "k,x\na,1\n"}, "monday"),
    ],
)
def test_what_a_folder_cannot_give_is_named(files, named):
    write(files)
    done = stillwell(*MEAN, "-i", "days", status=None)
    assert done.returncode in (2, 3)
    assert named in done.stderr


def test_a_last_line_that_grows_is_a_reject_that_says_what_was_counted():
    write({"in.csv": "x\n1\n2"})
    stillwell(*KEPT, "-i", "in.csv")
    append("in.csv", "3\n4\n")
    assert "--keep-open" in refusal(*KEPT, "-i", "in.csv")
    stillwell(*KEPT, "-i", "in.csv", "--rejects", "bad.csv")
    assert taken() == [1, 2, 4]
    with open("bad.csv") as file:
        (reject,) = csv.DictReader(file)
    assert (reject["line"], reject["row"]) == ("3", "23")
    assert 'counted as "2"' in reject["reason"]


def test_an_input_that_is_cut_ahead_of_the_reader_fails_the_run():
    write({"in.csv": "x\n" + "1234567\n" * 4_000_000})
    os.mkfifo("out.csv")
    with Running(*MEAN, "-i", "in.csv", "-o", "out.csv") as job, open("out.csv") as output:
        output.readline()  # The job now waits for its output to be read.
        os.truncate("in.csv", 2 + 8 * 3_000_000)
        output.read()
        assert job.wait() == 3
        assert "was cut" in job.stderr.read()


def test_a_store_that_is_deleted_fails_the_run():
    write({"in.csv": "x\n1\n"})
    with Running(*KEPT, "-i", "in.csv", "--follow") as job:
        job.wait_for_rows(1)
        job.wait_for_commit_past(0)
        shutil.rmtree("state")
        append("in.csv", "2\n")
        assert job.wait(20) == 4
        assert "was deleted" in job.stderr.read()


def test_a_store_is_locked_by_a_regular_file_before_any_output_is_touched():
    """Over NFS, only such a lock holds for other hosts."""
    write({"in.csv": "x\n1\n"})
    stillwell(*KEPT, "-i", "in.csv")
    append("in.csv", "2\n")
    with open("state/STILLWELL", "r+") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        assert "in use" in refusal(*KEPT, "-i", "in.csv", status=4)
    assert taken() == [1]


def test_rejects_never_hold_a_formula():
    stillwell(*MEAN, "--rejects", "bad.csv", stdin="x\n=1+1\n@A1\n")
    with open("bad.csv") as file:
        cells = [(row["value"], row["row"]) for row in csv.DictReader(file)]
    assert cells == [("'=1+1", "'=1+1"), ("'@A1", "'@A1")]


def test_names_that_are_not_utf8_leave_json_valid():
    name = os.fsdecode(b"caf\xe9")
    write({f"{name}.csv": "1,2\n"})
    flags = ["-i", f"{name}.csv", "--column-names", f"x,{name}", "--output-format", "jsonl"]
    assert "caf\\xe9" in json.loads(stillwell(*MEAN, *flags, "--state", "state", "-q").stdout)
    assert state_info("state")["rows"] == 1


def test_a_drain_in_pieces_may_commit_before_its_first_output():
    write({"in.csv": "k,x\n" + "".join(f"{i % 3000},{i % 3000}\n" for i in range(210_000))})
    job = [
        "run",
        "--key",
        "k",
        "--stage",
        "c=rolling_mean(x, window=201, center=true, min_periods=1)",
    ]
    job += ["--where", "c == 7", "--commit-interval", "1ms", "-i", "in.csv", "-o", "out.csv"]
    stillwell(*job, "--state", "state", "--keep-open")
    stillwell(*job, "--state", "state")
    assert taken() == [7] * 70
