"""examples/own_command.cpp hands its catalogue, with the operator `peak`, to the command."""

import json
import subprocess
from pathlib import Path

import pytest

from support import ROOT, blocks, run, stillwell


def test_the_docs_show_the_examples_main():
    (main,) = (text for _, text in blocks(ROOT / "docs" / "cpp.md") if "run_command" in text)
    assert main in (ROOT / "examples" / "own_command.cpp").read_text()


def test_its_operator_runs_from_a_job_file_and_is_known_to_sql():
    Path("job.toml").write_text('[[stage]]\nname = "top"\nop = "peak"\ninput = "x"\ndecay = 0.5\n')
    Path("in.csv").write_text("x\n-20\n1\n")
    flags = ["job.toml", "--input", "in.csv", "--stage", "m=mean(top)", "--state", "state"]
    assert "peak" in stillwell("run", *flags, status=2).stderr
    assert run("own_command", "run", *flags) == "x,top,m\n-20,20.0,20.0\n1,10.0,15.0\n"
    assert "The largest magnitude" in run("own_command", "ops")

    sql = ["own_command", "state", "sql", "state"]
    (row,) = json.loads(run(*sql, "SELECT * FROM top", "--format", "json"))
    assert row == {"peak": 10, "decibels": pytest.approx(20)}
    refused = subprocess.run([*sql, "UPDATE top SET peak = -1"], capture_output=True, text=True)
    assert refused.returncode == 3
    assert "peak must not be negative" in refused.stderr
