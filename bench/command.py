"""Runs the command for the benchmarks that time whole processes."""

import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def run(
    source: Path, *flags: str, store: bool = True, resume: bool = False, settings: str = ""
) -> Cost:
    """The output and the store go beside the source, as `out` with its ending and as `state`."""
    output, state = source.with_stem("out"), source.with_name("state")
    if not resume:
        shutil.rmtree(state, ignore_errors=True)
        output.unlink(missing_ok=True)
    files = ["--input", str(source), "--output", f"{output}{settings}"]
    files += ["--state", str(state)] if store else []
    # A child's own peak would start at this process's size.
    report = source.with_name("peak")
    measured = ["time", "--format", "%M", "--output", str(report)]
    start = time.perf_counter()
    subprocess.run([*measured, "stillwell", "run", "--quiet", *files, *flags], check=True)
    return Cost(time.perf_counter() - start, 1024 * int(report.read_text()))
