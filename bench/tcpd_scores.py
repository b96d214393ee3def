"""Scores `bocpd` on the Turing Change Point Dataset, at its defaults and leaving one series out."""

from itertools import product
from typing import Any

import numpy as np

import public_data
import stillwell as sw
from tcpd import changes, f1, read_series

GRID: dict[str, list[float]] = {"hazard": [1e-5, 1e-4, 1e-3], "trend": [0.03, 0.1, 0.3]}


def main() -> None:
    series = list(read_series(public_data.folder("tcpd")))

    def scores(**params: Any) -> list[float]:
        return [f1(marks, changes(sw.Bocpd(**params), values)) for _, values, marks in series]

    grid = np.array([scores(**dict(zip(GRID, v, strict=True))) for v in product(*GRID.values())])
    best_on_others = (grid.sum(axis=1, keepdims=True) - grid).argmax(axis=0)
    columns = {
        "Defaults": scores(),
        "Chosen on the others": grid[best_on_others, np.arange(len(series))],
        "Predicting nothing": [f1(marks, []) for _, _, marks in series],
    }
    table = np.column_stack(list(columns.values()))
    print(f"| Series | {' | '.join(columns)} |\n{'|---' * 4}|")
    names = [name for name, _, _ in series]
    for name, row in zip([*names, "Mean"], [*table, table.mean(axis=0)], strict=True):
        print(f"| {name} |" + "".join(f" {score:.3f} |" for score in row))


if __name__ == "__main__":
    main()
