"""How the cost of a row grows with ten times the keys, the rows and the window."""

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


if __name__ == "__main__":
    counts = [1000, 10_000, 100_000, 1_000_000]
    show("keys", counts, [(keys, 5_000_000, 20) for keys in counts])
    counts = [10_000, 100_000, 1_000_000, 10_000_000]
    show("rows", counts, [(100, rows, 20) for rows in counts])
    counts = [10, 100, 1000, 10_000]
    show("window", counts, [(100, 5_000_000, window) for window in counts])
