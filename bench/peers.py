"""Runs Stillwell beside its peers on the same data, checks that they agree, and prints ratios."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import calls
import file_to_file
import indicators
import keyed
import models
import one_array
import order
import workers
from contest import Wanted, print_table, report

PEERS = "NumPy SciPy Polars DuckDB pandas Bottleneck screamer River FilterPy TA-Lib Bytewax"
GROUPS: dict[str, Callable[[Path, Wanted], None]] = {
    "setting": lambda _, wanted: print_setting(),
    "keyed": lambda _, wanted: report("Keyed", keyed.contests(wanted)),
    "files": lambda folder, wanted: report("File to file", file_to_file.contests(folder, wanted)),
    "order": order.report,
    "workers": workers.report,
    "array": lambda _, wanted: report("One array", one_array.contests(wanted), wanted),
    "indicators": lambda _, wanted: report("Indicator", indicators.contests(), wanted),
    "calls": lambda _, wanted: report("One call", calls.contests(), wanted),
    "models": lambda _, wanted: report("Model", models.contests(), wanted),
}


def print_setting() -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    commit = subprocess.getoutput("git rev-parse --short HEAD 2>/dev/null") or "unknown"
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS.split())
    machine = f"{processor[0]}, {len(os.sched_getaffinity(0))} CPUs, {system}"
    cells = [commit, machine, f"Python {platform.python_version()}, {peers}"]
    print_table(["Commit", "Machine", "Versions"], [cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder on the disk to use")
    parser.add_argument(
        "choice",
        nargs="*",
        help=f"a group ({', '.join(GROUPS)}), or text that a row's name must contain",
    )
    arguments = parser.parse_args()
    texts = [it.replace("`", "") for it in arguments.choice if it not in GROUPS]
    matched: list[str] = []

    def wanted(name: str) -> bool:
        if not all(text in name.replace("`", "") for text in texts):
            return False
        matched.append(name)
        return True

    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for group in [it for it in arguments.choice if it in GROUPS] or GROUPS:
            start = time.perf_counter()
            GROUPS[group](Path(folder), wanted)
            print(f"({group}: {time.perf_counter() - start:.0f} s)", file=sys.stderr)
    if texts and not matched:
        parser.error(f"no row's name contains all of {texts}; the groups are {', '.join(GROUPS)}")


if __name__ == "__main__":
    main()
