"""Times Stillwell and a peer on the same work, once their results are seen to agree."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Side:
    """One library's way to do the work. `run` starts from nothing each time.

    `prepare` comes before it and `read` after it, and neither is timed.
    """

    run: Callable[[], Any]
    rows: int
    prepare: Callable[[], Any] = lambda: None
    read: Callable[[Any], Any] = lambda result: result

    def result(self) -> Any:
        self.prepare()
        return np.asarray(self.read(self.run()), float)

    def nanoseconds_per_row(self) -> float:
        self.prepare()
        start = time.perf_counter()
        self.run()
        return (time.perf_counter() - start) / self.rows * 1e9


@dataclass(frozen=True)
class Contest:
    """A slow peer takes only the first rows, and those are compared, unless its method differs."""

    work: str
    peer_name: str
    ours: Side
    peer: Side
    same_method: bool = True
    goal: float | None = None


def best_times(sides: list[Side], repeats: int) -> list[float]:
    """They take turns."""
    times = [[side.nanoseconds_per_row() for side in sides] for _ in range(repeats)]
    return list(np.min(times, axis=0))


def report(contests: Iterable[Contest], repeats: int, goals: bool = False) -> None:
    header = ["Work", "Peer", "Peer, ns a row", "Stillwell, ns a row", "Ratio", *["Goal"] * goals]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for contest in contests:
        if contest.same_method:
            expected = contest.peer.result()
            found = contest.ours.result()[: len(expected)]
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=contest.work)
        peer, ours = best_times([contest.peer, contest.ours], repeats)
        name = contest.peer_name + ("" if contest.same_method else " †")
        cells = [contest.work, name, f"{peer:,.1f}", f"{ours:,.1f}", f"{peer / ours:,.1f}x"]
        if contest.goal is not None and goals:
            cells.append(
                f"{contest.goal:g}x" + (", **not met**" if peer / ours < contest.goal else "")
            )
        print("| " + " | ".join(cells) + " |", flush=True)
