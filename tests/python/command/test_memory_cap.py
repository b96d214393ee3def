"""Jobs whose keys need several times the memory that the process is allowed."""

import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from support import state_info

KEYS = 2_000_000


def run_capped(megabytes, *flags):
    numbers = pa.array(range(KEYS))
    pyarrow.csv.write_csv(pa.table({"k": numbers, "t": numbers, "x": numbers}), "in.csv")
    command = ["prlimit", f"--data={megabytes << 20}", "stillwell", "run", "--key", "k", *flags]
    command += ["-i", "in.csv", "-o", "out.csv", "--state", "state", "--workers", "2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert state_info("state")["keys"] == KEYS
    keys = pyarrow.csv.read_csv(Path("out.csv"))["k"]
    assert keys.sort().equals(pa.chunked_array([numbers]))


def test_a_drain_keeps_the_memory_limit():
    flags = ["--time", "t", "--time-unit", "s", "--max-delay", "5s", "--memory-limit", "64MiB"]
    run_capped(400, *flags, "--stage", "m=ema(x, alpha=0.1)")


def test_the_default_limit_is_a_share_of_what_is_allowed():
    run_capped(400, "--stage", "m=rolling_median(x, window=50)", "--stage", "s=moments(x)")
