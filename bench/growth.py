"""How costs grow with ten times the keys, rows, window, held rows, stages, terms and files."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import stillwell as sw
from contest import Side, best_times


def cost(operator: sw.Operator, keys: int, rows: int) -> str:
    random = np.random.default_rng(1)
    frame = {"key": random.integers(0, keys, rows), "x": random.normal(size=rows)}
    side = Side(lambda: sw.Pipeline(key="key", stages={"s": operator.on("x")}).process(frame), rows)
    return f"{best_times([side], 3)[0]:.1f}"


def show(title: str, sizes: list[int], cases: list[tuple[int, int, int]]) -> None:
    print(f"\n| ns a row, by {title} | " + " | ".join(f"{it:,}" for it in sizes) + " |")
    print("|---" * (1 + len(sizes)) + "|")
    for kind in (sw.Ema, sw.RollingMean, sw.RollingMedian):
        costs = [
            cost(sw.Ema(span=window) if kind is sw.Ema else kind(window), keys, rows)
            for keys, rows, window in cases
        ]
        print(f"| {kind.__name__} | " + " | ".join(costs) + " |", flush=True)


def seconds(work: Callable[[], object]) -> float:
    return best_times([Side(work, 1)], 3)[0] / 1e9


def shuffled_rows(rows: int) -> float:
    frame = {"t": np.random.default_rng(1).permutation(rows), "x": np.ones(rows)}
    stages = {"m": sw.Mean().on("x")}
    make = partial(sw.Pipeline, time="t", time_unit="s", max_delay="100d", stages=stages)
    return seconds(lambda: make().process(frame, final=True))


def restart(stages: int) -> float:
    tables = (f'[[stage]]\nname = "s{i}"\nop = "mean"\ninput = "x"\n' for i in range(stages))
    Path("job.toml").write_text('key = "k"\n' + "".join(tables))
    Path("in.csv").write_text("k,x\n")

    def run() -> None:
        with open("in.csv", "a") as file:
            file.writelines(f"{key},1\n" for key in range(10))
        flags = ["-q", "-i", "in.csv", "-o", "out.csv", "--state", "state"]
        subprocess.run(["stillwell", "run", "job.toml", *flags], check=True)

    run()
    return seconds(run)


def expression(terms: int) -> float:
    """Past the limit, this is the time to refuse it."""

    def make() -> None:
        with contextlib.suppress(sw.UsageError):
            sw.Expr(text)

    text = "+".join(["x"] * terms)
    return seconds(make)


def kernel(rows: int) -> float:
    def make() -> None:
        with contextlib.suppress(sw.UsageError):
            sw.Savgol(window=rows)

    return seconds(make)


def new_file(files: int) -> float:
    """The worst of three waits."""

    def wait_for(rows: int) -> None:
        while not output.exists() or output.read_bytes().count(b"\n") <= rows:
            time.sleep(0.005)

    output, waits = Path("out.csv"), []
    Path("in").mkdir()
    for i in range(files):
        Path(f"in/{i}.csv").write_text(f"x\n{i}\n")
    flags = ["-q", "-i", "in", "-o", "out.csv", "--state", "state", "--follow"]
    with subprocess.Popen(
        ["stillwell", "run", "--stage", "m=mean(x)", *flags], stderr=subprocess.DEVNULL
    ) as job:
        wait_for(files)
        for i in range(files, files + 3):
            time.sleep(1)
            start = time.perf_counter()
            Path(f"in/{i}.csv").write_text(f"x\n{i}\n")
            wait_for(i + 1)
            waits.append(time.perf_counter() - start)
        job.terminate()
    return max(waits)


def show_tenfold(cases: list[tuple[str, Callable[[int], float], int]]) -> None:
    print("\n| Work | N | ms at N | ms at 10 N | Ratio |\n|---|---|---|---|---|")
    for title, measure, size in cases:
        times = []
        for n in (size, 10 * size):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                times.append(1000 * measure(n))
        cells = f"{size:,} | {times[0]:,.2f} | {times[1]:,.2f} | {times[1] / times[0]:.1f}"
        print(f"| {title} | {cells} |", flush=True)


if __name__ == "__main__":
    show_tenfold(
        [
            ("Ordering N shuffled rows of one key", shuffled_rows, 40_000),
            ("A restart with N stages", restart, 100),
            ("Parsing an expression of N terms", expression, 800),
            ("Refusing one", expression, 20_000),
            ("Making `savgol` with a window of N", kernel, 99_999),
            ("Refusing one", kernel, 9_999_999),
            ("Noticing a new file in a followed folder of N", new_file, 2000),
        ]
    )
    counts = [1000, 10_000, 100_000, 1_000_000]
    show("keys", counts, [(keys, 5_000_000, 20) for keys in counts])
    counts = [10_000, 100_000, 1_000_000, 10_000_000]
    show("rows", counts, [(100, rows, 20) for rows in counts])
    counts = [10, 100, 1000, 10_000]
    show("window", counts, [(100, 5_000_000, window) for window in counts])
