"""One array through a statistic, beside each peer, and which of those keep their digits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import bottleneck
import numpy as np
import pandas as pd
import polars as pl
import screamer
from numpy.typing import NDArray

import stillwell as sw
from contest import Contest, Side, best_times

Floats = NDArray[np.float64]
Method = Callable[[Floats], Any]

ROWS, WINDOW, ALPHA = 1_000_000, 100, 0.1
STATISTICS = ["ema", "mean", "std", "max", "median"]


def methods(name: str, window: int) -> dict[str, Method]:
    if name == "ema":
        return {
            "Stillwell": lambda x: sw.Ema(alpha=ALPHA).update_many(x),
            "Polars": lambda x: pl.Series(x).ewm_mean(alpha=ALPHA),
            "pandas": lambda x: pd.Series(x, copy=False).ewm(alpha=ALPHA).mean(),
            "screamer": lambda x: screamer.EwMean(alpha=ALPHA)(x),
        }
    kind = f"Rolling{name.title()}"
    sample = {"ddof": 1} if name == "std" else {}
    return {
        "Stillwell": lambda x: getattr(sw, kind)(window).update_many(x),
        "Polars": lambda x: getattr(pl.Series(x), f"rolling_{name}")(window),
        "pandas": lambda x: getattr(pd.Series(x, copy=False).rolling(window), name)(),
        "Bottleneck": lambda x: getattr(bottleneck, f"move_{name}")(x, window, **sample),
        "screamer": lambda x: getattr(screamer, kind)(window)(x),
    }


def hard_cases() -> dict[str, Floats]:
    noise = np.random.default_rng(2).normal(size=3000)
    return {
        "an offset of 1e9": 1e9 + noise,
        "a spike of 1e15": np.where(np.arange(len(noise)) == 500, 1e15, 5 + noise),
        "a run of spikes": np.where(np.arange(len(noise)) // 50 == 10, 1e15 * noise, 5 + noise),
    }


def reference(name: str, x: Floats) -> Floats:
    """For the last rows, each from its own values alone, in extended precision."""
    windows = np.lib.stride_tricks.sliding_window_view(
        x.astype(np.longdouble), 1000 if name == "ema" else WINDOW
    )[-1000:]
    if name == "ema":
        weights = (1 - np.longdouble(ALPHA)) ** np.arange(1000)[::-1]
        return np.asarray(windows @ weights / weights.sum(), float)
    sample = {"ddof": 1} if name == "std" else {}
    return np.asarray(getattr(np, name)(windows, axis=1, **sample), float)


def first_failure(name: str, method: Method) -> str | None:
    for case, x in hard_cases().items():
        if not np.allclose(np.asarray(method(x), float)[-1000:], reference(name, x), 1e-9, 0):
            return case
    return None


def sides(name: str, window: int) -> dict[str, Side]:
    x = np.random.default_rng(1).normal(size=ROWS)
    return {
        peer: Side(partial(method, x), ROWS, read=lambda it: np.asarray(it, float)[window:])
        for peer, method in methods(name, window).items()
    }


def contests() -> Iterator[Contest]:
    """Each is against the fastest peer that passes the hard cases, or else the fastest of all."""
    for name in STATISTICS:
        peers, ways = sides(name, WINDOW), methods(name, WINDOW)
        ours = peers.pop("Stillwell")
        assert first_failure(name, ways["Stillwell"]) is None
        times = dict(zip(peers, best_times(list(peers.values()), 5), strict=True))
        fails = {peer: first_failure(name, ways[peer]) is not None for peer in peers}
        best = min(peers, key=lambda peer: (fails[peer], times[peer]))
        work = "one array: " + ("EMA" if name == "ema" else f"rolling {name}")
        label = best + (" (none passes)" if fails[best] else "")
        yield Contest(work, label, ours, peers[best], goal=1 if name == "ema" else 1.2)


def show_all() -> None:
    names = list(methods("mean", WINDOW))
    print("\n| ns a row | Window | " + " | ".join(names) + " |\n" + "|---" * (2 + len(names)) + "|")
    for name in STATISTICS:
        failures = {peer: first_failure(name, it) for peer, it in methods(name, WINDOW).items()}
        for window in [0] if name == "ema" else [20, WINDOW, 1000]:
            each = sides(name, window)
            times = dict(zip(each, best_times(list(each.values()), 5), strict=True))
            cells = [
                f"{times[it]:.1f}{' ✗' if failures[it] else ''}" if it in times else ""
                for it in names
            ]
            print(
                f"| {name} | {f'{window:,}' if window else ''} | " + " | ".join(cells) + " |",
                flush=True,
            )
