"""The stream clock: timers of quiet keys, and output that no batching or restart changes."""

import csv
import itertools
import json
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw

DEVICES = 24
ROWS = 800


@dataclass
class Seen:
    count: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def watchdog(state, row):
    state.count += 1
    row.cancel_timers()
    row.set_timer(after="40s")
    return 0


@watchdog.on_timer
def _(state, row):
    return state.count


@sw.stateful_map(state=Seen, output={"n": int})
def fussy(state, row):
    state.count += 1
    if (row["x"] or 0) > 2.2:
        raise ValueError("too high")
    return state.count


def pipeline(stages, **settings):
    return sw.Pipeline(key="k", time="t", time_unit="s", stages=stages, **settings)


def each_second(times, devices):
    return pd.DataFrame([(k, t) for t in times for k in devices], columns=["k", "t"])


def fired(frame):
    return [(k, t, n) for k, t, n in zip(frame["k"], frame["t"], frame["n"], strict=True) if n]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_dead_keys_timer_fires_when_the_others_reach_its_time(restarts):
    pipe = pipeline({"n": watchdog}, store="state")
    found = []
    for times, devices in [(range(3), "abc"), (range(3, 42), "ab"), ([42], "ab"), ([43], "ab")]:
        found.append(fired(pipe.process(each_second(times, devices))))
        if restarts:
            pipe.close()
            pipe = pipeline({"n": watchdog}, store="state")
    pipe.close()
    assert found == [[], [], [("c", 42, 3)], []]


def test_timers_that_are_due_together_fire_in_order_of_time_and_then_of_arrival():
    pipe = pipeline({"n": watchdog})
    pipe.process(pd.DataFrame({"k": list("dcba"), "t": [0, 2, 2, 2]}))
    assert fired(pipe.advance(100)) == [("d", 40, 1), ("c", 42, 1), ("b", 42, 1), ("a", 42, 1)]


def test_a_key_that_is_behind_the_clock_has_as_long_as_any_other():
    pipe = pipeline({"n": watchdog})
    pipe.process(each_second([1000], "ab"))
    assert fired(pipe.process(each_second([0], "c"))) == []
    assert fired(pipe.process(each_second(range(1001, 1040), "ab"))) == []
    assert fired(pipe.process(each_second([1040], "ab"))) == [("c", 40, 1)]


def test_rows_sorted_by_key_fire_no_timer_early_and_expire_no_state():
    given = each_second(range(0, 600, 10), "abcd").sort_values(["k", "t"])
    found = pipeline({"n": watchdog}, ttl="1m").process(given, final=True)
    assert sorted(fired(found)) == [(key, 630, 60) for key in "abcd"]


def random_rows(seed, disorder):
    """Devices that pause or stop, with some rows that are late, far ahead or without a value."""
    generator = np.random.default_rng(seed)
    size = 2 * ROWS
    devices = generator.integers(0, DEVICES, size)
    times = np.cumsum(generator.choice([0, 1, 2, 150], size, p=[0.4, 0.4, 0.197, 0.003]))
    pauses, lengths = generator.integers(0, 600, DEVICES), generator.choice([0, 90, 999], DEVICES)
    since = times - pauses[devices]
    kept = np.flatnonzero((since < 0) | (since >= lengths[devices]))[:ROWS]
    kept = kept[np.argsort(times[kept] + disorder * generator.random(len(kept)), kind="stable")]
    devices, times, size = devices[kept], times[kept], len(kept)
    errors = generator.choice([0, -70, 10**6], size, p=[0.985, 0.012, 0.003])
    values = np.where(generator.random(size) < 0.05, np.nan, generator.normal(size=size))
    return pl.DataFrame(
        {
            "k": [f"d{it}" for it in devices],
            "t": 10_000 + times + errors,
            "site": [f"s{it % 5}" for it in devices],
            "x": pl.Series(values, nan_to_null=True),
            "mode": [f"m{i % 7}" if i % 4 == 0 else None for i in range(size)],
            "i": np.arange(size),
        }
    )


# The last device is not in the table.
TABLE = {
    "k": [f"d{i}" for i in range(DEVICES - 1)],
    "top": [i / DEVICES for i in range(DEVICES - 1)],
    "zone": [f"z{i % 3}" for i in range(DEVICES - 1)],
}
ROW_STAGES = {
    "smooth": sw.Ema(alpha=0.2).on("x").when("x > -1"),
    "hot": sw.Threshold(above=sw.col("l_top")).on("x"),
    "filled": sw.FillForward().on("mode").by("site"),
    "zone_total": sw.Sum().on("x").by("l_zone"),
    "seen": sw.Count().by(),
    "own_recent": sw.RollingSum("20s").on("x"),
    "site_recent": sw.RollingSum("20s").on("x").by("site"),
    "around": sw.RollingMean(3, center=True).on("x"),
    "site_around": sw.RollingMean(3, center=True).on("x").by("site"),
    "quiet": sw.Silence(after="45s"),
    "site_quiet": sw.Silence(after="15s").by("site"),
    "watch": watchdog,
    "site_watch": watchdog.by("site"),
    "picky": fussy,
}
# Each kind of window, and the number of windows that a row is in, if that is fixed.
WINDOWS = [
    (None, None),
    ({"every": "30s"}, 1),
    ({"every": "20s", "size": "1m"}, 3),
    ({"every": "1m"}, 1),
    ({"gap": "25s"}, 1),
    ({"during": "x > -0.5"}, None),
    ({"every": "1d"}, 1),
]
LATER_STAGES = {
    "trend": sw.Ema(span=3).on("w_n"),
    "w_around": sw.RollingMean(3, center=True).on("w_n"),
    "w_quiet": sw.Silence(after="100s"),
    "w_seen": sw.Count().by(),
}


def random_job(seed):
    """The stages, the settings, and the number of times that the output counts each row."""
    chooser = random.Random(seed)
    names = list(ROW_STAGES)
    chosen = dict.fromkeys([names[seed % len(names)], *chooser.sample(names, chooser.randrange(4))])
    stages = {"l": sw.Lookup(TABLE)} | {name: ROW_STAGES[name] for name in chosen}
    settings = {
        "max_delay": chooser.choice([None, "10s"]),
        "max_ahead": chooser.choice([None, None, "2m"]),
        "ttl": chooser.choice([None, "1m"]),
    }
    parameters, times_counted = WINDOWS[(seed + seed // len(names)) % len(WINDOWS)]
    if parameters is None:
        return stages, settings, None

    # A row from a timer has no `i`. The ids show which rows a window has, and not just how many.
    aggregate = {"n": sw.Count().on("i"), "ids": sw.Sum().on("i"), "mode": sw.Last().on("mode")}
    aggregate |= {f"{it}_mean": sw.Mean().on(it) for it in chosen if it.endswith("around")}
    window = sw.Window(**parameters, aggregate=aggregate)
    stages["w"] = chooser.choice([window, window, window.by("site"), window.by("l_zone")])
    stages |= dict(chooser.sample(list(LATER_STAGES.items()), chooser.randrange(3)))
    if chooser.random() < 0.3:
        totals = {"n": sw.Sum().on("w_n"), "ids": sw.Sum().on("w_ids")}
        window = sw.Window(every="2m", aggregate=totals)
        stages["v"] = chooser.choice([window, window.by()])
    return stages, settings, times_counted


def outcome(name, stages, frame, cuts, restarts=False, **settings):
    """The rows that a job emits for the frame's pieces and a drain, and those that it rejects."""

    def opened():
        return pipeline(stages, rejects=f"{name}.csv", **settings)

    pipe, parts = opened(), []
    for first, end in itertools.pairwise([0, *cuts, len(frame)]):
        if restarts and first > 0:
            pipe.close()
            pipe = opened()
        parts.append(pipe.process(frame[first:end]))
    parts.append(pipe.drain())
    pipe.close()
    # A drain that has no rows does not know their kind of frame.
    parts = [it.fill_nan(None) for it in parts if isinstance(it, pl.DataFrame)]
    with open(f"{name}.csv") as file:
        rejected = sorted((row["row"], row["reason"]) for row in csv.DictReader(file))
    return [row for part in parts for row in part.to_dicts()], rejected


@pytest.mark.parametrize("seed", range(2 * len(ROW_STAGES)))
def test_a_random_job_gives_the_same_rows_however_it_is_run_and_loses_none(seed):
    stages, settings, times_counted = random_job(seed)
    frame = random_rows(seed, disorder=10 if settings["max_delay"] else 0)
    rows, rejected = outcome("whole", stages, frame, [], workers=1, **settings)
    assert len(rejected) < len(frame)

    def cuts(count):
        return sorted(random.Random(seed + count).sample(range(1, len(frame)), count))

    ways = {
        "parallel": {"cuts": [], "workers": 2},
        "pieces": {"cuts": cuts(40), "workers": 1 + seed % 2},
        "restarted": {"cuts": cuts(2), "store": "restarted", "restarts": True},
        "evicted": {"cuts": cuts(12), "store": "evicted", "memory_limit": "1KiB"},
    }
    for name, way in ways.items():
        other_rows, other_rejected = outcome(name, stages, frame, **way, **settings)
        assert other_rejected == rejected, name
        assert other_rows == rows, name

    lost = [json.loads(row).get("i") for row, _ in rejected]
    lost = [i for i in lost if i is not None]
    if "w" not in stages:
        kept = [row["i"] for row in rows if row["i"] is not None]
        assert sorted(kept + lost) == list(range(len(frame)))
    elif times_counted:
        last = "v" if "v" in stages else "w"
        count, ids = (sum(row[f"{last}_{it}"] or 0 for row in rows) for it in ("n", "ids"))
        assert count == times_counted * (len(frame) - len(lost))
        assert ids == times_counted * (frame["i"].sum() - sum(lost))
