"""The job that the hosts run on weather.csv, and what it gives when it is embedded."""

from dataclasses import dataclass

import pandas as pd

import stillwell as sw
from support import data_file

COLUMNS = ["origin", "time_hour", "temp", "humid", "wind_dir"]


def weather():
    frame = pd.read_csv(data_file("weather.csv"), usecols=COLUMNS, dtype={"wind_dir": "Int64"})
    return frame[COLUMNS].sort_values(["time_hour", "origin"], ignore_index=True)


def pipeline():
    @dataclass
    class Seen:
        count: int = 0

    @sw.stateful_map(state=Seen, output={"n": int})
    def number(state, row):
        state.count += 1
        return {"n": state.count}

    stages = {
        "smooth": sw.Ema(halflife="6h").on("temp"),
        "middle": sw.RollingMean(window=7, center=True).on("smooth"),
        "shift": sw.Cusum().pick("alarm").on("humid"),
        "n": number,
    }
    return sw.Pipeline(key="origin", time="time_hour", stages=stages)


def silence(**settings):
    """A job that reports each key whose rows stop for a minute."""

    @dataclass
    class Nothing:
        rows: int = 0

    @sw.stateful_map(state=Nothing, output={"silent": bool})
    def watch(state, row):
        row.cancel_timers()
        row.set_timer(after="1m")

    watch.on_timer(lambda state, row: {"silent": True})
    return sw.Pipeline(key="key", time="time", stages={"silent": watch}, **settings)


def assert_same(found, expected):
    """To the bit, whatever the order of the keys."""

    def plain(frame):
        frame = frame.sort_values(["origin", "n"], ignore_index=True)[list(expected.columns)]
        return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()

    assert plain(found) == plain(expected)
