"""A message names the cause and its cure, when it happens."""

import select
from pathlib import Path

import pytest

from following import Running, append
from support import stillwell

MEAN = ["run", "--stage", "m=mean(x)"]


@pytest.mark.parametrize("flag", ["--input", "--output", "--rejects"])
def test_an_unknown_scheme_is_no_file_name(flag):
    with Running(*MEAN, flag, "amqp://user:secret@localhost/topic", "--follow") as job:
        assert job.wait(10) == 2
        message = job.stderr.read()
    assert "amqp://" in message
    assert "secret" not in message


def test_a_word_among_numbers_is_answered_with_missing():
    assert "--missing" in stillwell(*MEAN, stdin="x\n1\nunavailable\n", status=3).stderr


def test_a_stage_is_not_told_to_read_its_own_output():
    message = stillwell("run", "--stage", "temp2=mean(temp1)", stdin="temp\n1\n", status=2).stderr
    assert 'did you mean "temp"' in message
    message = stillwell("run", "--stage", "level=mean(levl)", stdin="x\n1\n", status=2).stderr
    assert "did you mean" not in message


@pytest.mark.parametrize("count", [2, 3])
def test_an_unquoted_glob_is_recognised(count):
    names = [f"p{i}.csv" for i in range(count)]
    for name in names:
        Path(name).write_text("x\n1\n")
    assert "put the glob in quotes" in stillwell(*MEAN, "-i", *names, status=2).stderr


def test_a_followed_job_warns_while_it_runs():
    Path("in.csv").write_text("t,x\n")
    flags = ["--time", "t", "--max-delay", "1d", "--max-held", "1", "-o", "out.csv", "--follow"]
    with Running(*MEAN, "-i", "in.csv", *flags) as job:
        append("in.csv", "1,1\n2,2\n3,3\n")
        assert select.select([job.stderr], [], [], 20)[0]
        assert "max_held" in job.stderr.readline()
