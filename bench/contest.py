"""Times Stillwell and a peer on the same work, once their results are seen to agree."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Side:
    """One library's way to do the work. `run` starts from nothing each time."""

    run: Callable[[], Any]
    rows: int

    def nanoseconds_per_row(self) -> float:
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


def report(contests: Iterable[Contest], repeats: int) -> None:
    print("| Work | Peer | Peer, ns a row | Stillwell, ns a row | Ratio |\n|---|---|---|---|---|")
    for contest in contests:
        if contest.same_method:
            expected = np.asarray(contest.peer.run(), float)
            found = np.asarray(contest.ours.run(), float)[: len(expected)]
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=contest.work)
        # The two take turns, and the best time of each counts.
        sides = contest.peer, contest.ours
        times = [[side.nanoseconds_per_row() for side in sides] for _ in range(repeats)]
        peer, ours = np.min(times, axis=0)
        name = contest.peer_name + ("" if contest.same_method else " †")
        figures = f"{peer:,.1f} | {ours:,.1f} | {peer / ours:,.1f}x"
        print(f"| {contest.work} | {name} | {figures} |", flush=True)
