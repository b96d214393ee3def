"""What lookups over HTTP cost a running job, and how soon the explorer answers."""

import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from selenium.webdriver.common.keys import Keys

from browser import Browser

ROWS = 10_000_000
PER_SECOND = 100
PER_SLICE = 40
PAIRS = 120


@contextmanager
def running(folder: Path, keys: int) -> Iterator[int]:
    """The port of a job that always has input waiting."""
    generator = np.random.default_rng(1)
    cells = {"key": generator.integers(0, keys, ROWS), "x": generator.normal(size=ROWS).round(3)}
    pl.DataFrame(cells).write_csv(folder / "rows.csv", include_header=False)
    endless = ["sh", "-c", "echo key,x; while cat rows.csv; do :; done"]
    command = ["stillwell", "run", "--key", "key", "--stage", "smooth=ema(x, alpha=0.1)"]
    command += ["--state", f"state-{keys}", "--listen", "0"]
    with subprocess.Popen(endless, cwd=folder, stdout=subprocess.PIPE) as feeder:
        ends: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, stdin=feeder.stdout, **ends) as job:
            try:
                assert job.stderr
                port = int(job.stderr.readline().rsplit(b":", 1)[1])
                while get(port, "/api/status")["rows"] < 2 * ROWS:
                    time.sleep(0.2)
                yield port
            finally:
                job.kill()


def get(port: int, target: str) -> Any:
    """By a bare socket, since the client's work comes out of the same CPUs."""
    with socket.socket() as line:
        line.connect(("127.0.0.1", port))
        line.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head, body = b"".join(iter(lambda: line.recv(65536), b"")).split(b"\r\n\r\n")
    assert head.startswith((b"HTTP/1.1 200", b"HTTP/1.1 404")), body
    return json.loads(body)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cost(port: int, keys: int) -> None:
    """Short slices with and without lookups take turns, so that drift cancels."""
    chooser = random.Random(1)
    rates: dict[bool, list[float]] = {False: [], True: []}
    waits = []
    before = get(port, "/api/status")["stats"]
    for looks in (it for _ in range(PAIRS) for it in chooser.sample([False, True], 2)):
        start = time.perf_counter()
        for turn in range(1, PER_SLICE + 1) if looks else [PER_SLICE]:
            if looks:
                waits.append(
                    seconds(lambda: get(port, f"/api/state?key={chooser.randrange(keys)}"))
                )
            time.sleep(max(0, start + turn / PER_SECOND - time.perf_counter()))
        now = get(port, "/api/status")["stats"]
        rows = now["rows_in"] - before["rows_in"]
        rates[looks].append(rows / (now["seconds"] - before["seconds"]) / 1e6)
        before = now
    alone, beside = np.array(rates[False]), np.array(rates[True])
    lost = (alone - beside) / alone.mean()
    error = lost.std() / PAIRS**0.5
    print(
        f"| {keys:,} | {alone.mean():.2f} | {beside.mean():.2f} | {lost.mean():.1%} ± {error:.1%} "
        f"| {1000 * np.median(waits):.1f} |",
        flush=True,
    )


def explore(port: int) -> None:
    with Browser() as page:

        def first_is(key: str) -> None:
            page.until(lambda: page.texts("#keys a")[:1] == [key])

        def show_table() -> None:
            page.get(f"http://127.0.0.1:{port}")
            first_is("0")

        def turn_page() -> None:
            page.one("#next").click()
            page.until(lambda: page.texts("#keys a")[0] != "0")

        def search() -> None:
            page.press("/", "98765")
            first_is("98765")

        def show_key() -> None:
            page.press(Keys.ENTER)
            page.shows("#fields", "value")

        steps = (show_table, turn_page, search, show_key)
        print("\n| Open, ms | Next page, ms | Search, ms | A key's charts, ms |\n|---|---|---|---|")
        times = np.median([[seconds(step) for step in steps] for _ in range(5)], axis=0)
        print("|" + "".join(f" {1000 * took:,.0f} |" for took in times))


def main() -> None:
    print("| Keys | Alone, M rows/s | With lookups | Cost | A lookup, ms |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        with running(Path(scratch), 1_000) as port:
            cost(port, 1_000)
        with running(Path(scratch), 1_000_000) as port:
            cost(port, 1_000_000)
            explore(port)


if __name__ == "__main__":
    main()
