"""A damaged store is reported by name, or else is whole."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stillwell as sw

KEYS = 300
WRITER = """
import os, sys, stillwell as sw
for run in range(3):
    pipe = sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, store="sound")
    for commit in range(4):
        pipe.process({"k": range(300), "x": [4 * run + commit] * 300})
    if run == 2 and sys.argv[1] == "killed":
        os._exit(0)
    pipe.close()
"""


def harms(size, dice):
    yield "deleted", lambda data: None
    for end in {0, size // 2, max(size - 1, 0), dice.randrange(size + 1)} - {size}:
        yield f"cut to {end}", lambda data, end=end: data[:end]
    for at in dice.sample(range(size), min(size, 12)):
        yield (
            f"flipped at {at}",
            lambda data, at=at: data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :],
        )


def by_reader():
    return [(row["count"], row["sum"]) for row in sw.open_state("harmed").sql("SELECT * FROM m")]


def by_writer():
    with sw.Pipeline(key="k", stages={"m": sw.Mean().on("x")}, store="harmed") as pipe:
        means = pipe.process({"k": range(KEYS), "x": [12] * KEYS})["m"]
    return [(12, 13 * mean - 12) for mean in means]


@pytest.mark.parametrize("ending", ["closed", "killed"])
@pytest.mark.parametrize("read", [by_reader, by_writer])
def test_no_harm_to_any_file_gives_a_wrong_number_or_an_older_state(ending, read):
    subprocess.run([sys.executable, "-c", WRITER, ending], check=True)
    dice = random.Random(1)
    messages = []
    for file in sorted(Path("sound").iterdir()):
        data = file.read_bytes()
        for what, harm in harms(len(data), dice):
            shutil.rmtree("harmed", ignore_errors=True)
            shutil.copytree("sound", "harmed")
            Path("harmed", file.name).unlink()
            if (left := harm(data)) is not None:
                Path("harmed", file.name).write_bytes(left)
            try:
                found = read()
            except sw.StoreError as error:
                messages.append(str(error))
                continue
            assert found == [(12, 66)] * KEYS, f"{file.name} {what}"
    assert len(messages) > 20
    assert [message for message in messages if "harmed" not in message] == []


@pytest.mark.parametrize("files", ["MANIFEST-*", "*.log"])
@pytest.mark.parametrize("kind", [5, 8, 11, 131])
@pytest.mark.parametrize("read", [by_reader, by_writer])
def test_a_record_that_seems_to_be_a_recycled_logs_is_refused_and_not_read_for_ever(
    files, kind, read
):
    subprocess.run([sys.executable, "-c", WRITER, "killed"], check=True)
    file = max(Path("sound").rename("harmed").glob(files))
    data = bytearray(file.read_bytes())
    second = 7 + int.from_bytes(data[4:6], "little")
    data[second + 6] = kind
    file.write_bytes(data)
    with pytest.raises(sw.StoreError, match=file.name):
        read()
