"""Times Stillwell and its peers on the same work, and checks that their results agree."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# Says whether to run the row of a table that has this name.
Wanted = Callable[[str], bool]


def scaled(rows: int) -> int:
    """A small `BENCH_SCALE` tries the benchmarks out quickly. Its times mean nothing."""
    return max(2000, int(rows * float(os.environ.get("BENCH_SCALE", "1"))))


@dataclass(frozen=True)
class Side:
    """One library's way to do the work. `run` starts from nothing each time.

    `prepare` comes before it and `read` after it, and neither is timed. `start_up` does the same
    work on very few rows, and its time is subtracted.
    """

    run: Callable[[], Any]
    rows: int
    prepare: Callable[[], Any] = lambda: None
    read: Callable[[Any], Any] = lambda result: result
    start_up: Callable[[], Any] | None = None

    def _timed(self, work: Callable[[], Any]) -> tuple[float, Any]:
        self.prepare()
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result

    def measure(self) -> tuple[float, Any]:
        """The nanoseconds a row, and what `run` returned."""
        fixed = min(self._timed(self.start_up)[0] for _ in range(2)) if self.start_up else 0
        seconds, result = self._timed(self.run)
        return (seconds - fixed) / self.rows * 1e9, result


@dataclass(frozen=True)
class Goal:
    """It is met by a ratio to the fastest peer, or by a time for a row, whichever are given."""

    ratio: float | None = None
    nanoseconds: float | None = None

    def verdict(self, ratio: float, nanoseconds: float) -> str:
        terms = {}
        if self.ratio is not None:
            terms[f"{self.ratio:g}x"] = ratio >= self.ratio
        if self.nanoseconds is not None:
            terms[f"{self.nanoseconds:,} ns"] = nanoseconds <= self.nanoseconds
        return judged(" or ".join(terms), any(terms.values())) if terms else ""


@dataclass(frozen=True)
class Contest:
    """A slow peer takes only the first rows, and those are compared, unless its method differs."""

    work: str
    ours: Side
    peers: dict[str, Side]
    goal: Goal = Goal()
    same_method: bool = True


def judged(goal: str, is_met: bool) -> str:
    return goal if is_met else f"{goal}, **not met**"


def assert_agree(found: Any, expected: Any, what: str) -> None:
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=what)


def best_times(sides: Sequence[Side], repeats: int) -> list[float]:
    """They take turns."""
    times = [[side.measure()[0] for side in sides] for _ in range(repeats)]
    return list(np.min(times, axis=0))


def _checked_turn(contest: Contest) -> list[float]:
    """The first times of Stillwell and then of each peer."""
    cost, result = contest.ours.measure()
    times = [cost]
    found = np.asarray(contest.ours.read(result), float) if contest.same_method else None
    for name, peer in contest.peers.items():
        cost, result = peer.measure()
        times.append(cost)
        if found is not None:
            expected = np.asarray(peer.read(result), float)
            part = found if peer.rows == contest.ours.rows else found[: len(expected)]
            assert_agree(part, expected, f"{contest.work}, beside {name}")
    return times


def race(contest: Contest) -> list[float]:
    """The best times of Stillwell and then of each peer.

    All take a turn, and two more if they are quick. Stillwell and the fastest peer then go on
    alone, since a third library's allocations slow the cheapest work down.
    """
    sides, times = [contest.ours, *contest.peers.values()], np.array(_checked_turn(contest))

    def seconds(places: list[int]) -> float:
        return max(1e-9, sum(float(times[i]) * sides[i].rows for i in places) / 1e9)

    def take_turns(places: list[int], repeats: int) -> None:
        times[places] = np.minimum(times[places], best_times([sides[i] for i in places], repeats))

    everyone = list(range(len(sides)))
    if len(sides) > 2 and seconds(everyone) < 1:
        take_turns(everyone, 2)
    finalists = [0, 1 + int(np.argmin(times[1:]))]
    is_job = any(side.start_up for side in sides)
    take_turns(finalists, 2 if is_job else int(np.clip(2 / seconds(finalists), 2, 15)))
    return list(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as it comes, and nothing if there is none."""
    for i, cells in enumerate(rows):
        if i == 0:
            print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
        print("| " + " | ".join(cells) + " |", flush=True)


def _figure(nanoseconds: float) -> str:
    return f"{nanoseconds:,.{1 if nanoseconds < 1000 else 0}f}"


def _cells(contest: Contest) -> list[str]:
    ours, *times = race(contest)
    mark = "" if contest.same_method else " †"
    (best, name), *rest = sorted(zip(times, contest.peers, strict=True))
    ratio = best / ours
    return [
        contest.work,
        _figure(ours),
        name + mark,
        _figure(best),
        f"{ratio:,.{2 if ratio < 2 else 1}f}x",
        contest.goal.verdict(ratio, ours),
        "; ".join(f"{peer} {_figure(cost)}" for cost, peer in rest),
    ]


def report(title: str, contests: Iterable[Contest], wanted: Wanted = lambda _: True) -> None:
    header = [title, "Stillwell, ns", "Fastest peer", "Peer, ns", "Ratio", "Goal", "Others, ns"]
    print_table(header, (_cells(it) for it in contests if wanted(it.work)))
