"""The programs in examples/. The GPS job runs in pipeline/test_look_ahead.py."""

import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import drives
from following import append, lines_of
from support import ROOT, assert_close, data_file, state_info, stillwell

EXAMPLES = ROOT / "examples"
START = pd.Timestamp("2026-03-04", tz="UTC")


def test_a_delta_against_the_previous_message():
    command = [sys.executable, EXAMPLES / "previous_message.py", "in.jsonl", "out.jsonl", "state"]
    for status, items in [("new", [1]), ("new", [1]), ("paid", [1, 2]), ("delivered", [1, 2])]:
        append("in.jsonl", json.dumps({"order": 7, "status": status, "items": items}) + "\n")
        subprocess.run(command, check=True)
    rows = map(json.loads, lines_of("out.jsonl"))
    assert [[row[f"change_{part}"] for part in ("field", "before", "after")] for row in rows] == [
        ["status", "new", "paid"],
        ["items", [1], [1, 2]],
        ["status", "paid", "delivered"],
    ]
    assert state_info("state")["keys"] == 0


def test_a_river_model_per_key_killed_and_resumed_predicts_as_river_alone_does():
    path = data_file("weather.csv")
    script = EXAMPLES / "river_per_key.py"
    command = [sys.executable, script, path, "out.csv", "state"]
    committed = [0]

    def is_time_to_kill(share):
        if not Path("out.csv").exists() or os.path.getsize("out.csv") < share * path.stat().st_size:
            return False
        return state_info("state")["rows"] > committed[-1]

    for share in (0.1, 0.3, 0.5):
        with subprocess.Popen(command) as process:
            while not is_time_to_kill(share):
                assert process.poll() is None
                time.sleep(0.001)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        committed.append(state_info("state")["rows"])
    subprocess.run(command, check=True)

    weather = pd.read_csv(path)
    assert committed[-1] < len(weather)
    new_model = runpy.run_path(str(script))["new_model"]
    models = {origin: new_model() for origin in weather.origin.unique()}
    expected = []
    for row in weather.to_dict("records"):
        features = {name: row[name] for name in ("temp", "humid") if pd.notna(row[name])}
        expected.append(models[row["origin"]].predict_one(features))
        if pd.notna(row["dewp"]):
            models[row["origin"]].learn_one(features, row["dewp"])
    assert list(pd.read_csv("out.csv").predicted) == expected
    assert "<pickle of" in stillwell("state", "get", "state", "JFK").stdout


def test_an_event_loop_finds_the_leak_however_often_it_is_restarted():
    def alarms(store, *counts):
        runs = [["event_loop", store, str(count)] for count in counts]
        return "".join(subprocess.check_output(run, text=True) for run in runs)

    unbroken = alarms("whole", 6000)
    pump, _, _, number = unbroken.split()[:4]
    assert pump == "pump-1"
    assert 3000 <= int(number) < 3060
    assert unbroken.count("\n") == unbroken.count("pump-1")
    assert alarms("pieces", 1234, 3003, 3003, 6000) == unbroken


def run_job(name, frame):
    frame.sort_values("timestamp", kind="stable").to_csv("in.csv", index=False)
    stillwell("run", EXAMPLES / name, "--input", "in.csv", "--output", "out.csv", "--state", "s")
    return pd.read_csv("out.csv")


def test_each_start_and_stop_of_a_noisy_drive_is_reported_once():
    fleet = {f"van-{seed}": drives.simulate(drives.STYLES["city"], seed) for seed in range(10)}
    fixes = [
        pd.DataFrame(drives.to_degrees(drive.fixes), columns=["latitude", "longitude"]).assign(
            vehicle_id=name, timestamp=range(len(drive.fixes))
        )
        for name, drive in fleet.items()
    ]
    events = run_job("starts_and_stops.toml", pd.concat(fixes))
    assert len(events) > 100
    for name, drive in fleet.items():
        moving = np.abs(drive.velocity) > 0
        moving[0] = False
        changes = np.flatnonzero(np.diff(moving)) + 1
        own = events[events.vehicle_id == name]
        # The drive may end before its last change has shown.
        assert (changes < len(moving) - 8).sum() <= len(own) <= len(changes)
        assert own.moving_active.tolist() == moving[changes[: len(own)]].tolist()
        assert np.abs(own.timestamp - changes[: len(own)]).max() <= 8


def test_an_error_ratio_raises_one_alarm_for_each_outage_and_none_for_a_restart():
    random = np.random.default_rng(1)
    seconds = np.arange(0, 4 * 3600, 15)
    outages = {"shop": [3000, 9000], "search": [6000], "mail": []}
    frames = []
    for service, starts in outages.items():
        requests = random.poisson(300, len(seconds)) * ((seconds < 12_000) | (seconds > 13_000))
        share = 0.005 + sum(0.2 * ((seconds >= at) & (seconds < at + 600)) for at in starts)
        counts = pd.DataFrame(
            {"requests_total": requests, "errors_total": random.binomial(requests, share)}
        )
        counters = counts.groupby(seconds // 5000).cumsum()  # It restarts twice.
        frames.append(counters.assign(service=service, timestamp=seconds))
    alarms = run_job("error_ratio.toml", pd.concat(frames))
    assert list(alarms.columns) == ["timestamp", "service", "ratio", "requests"]
    assert alarms.service.tolist() == ["shop", "search", "shop"]
    assert (alarms.timestamp - [3000, 6000, 9000]).between(60, 120).all()
    assert alarms.ratio.between(0.05, 0.25).all()


def read_with_times(path, *times):
    frame = pd.read_csv(path)
    for name in times:
        frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=True)
    return frame


def test_bars_and_their_trend_equal_those_of_pandas():
    random = np.random.default_rng(1)
    trades = pd.DataFrame(
        {
            "symbol": random.choice(["ABC", "DEF", "XYZ"], 3000),
            "ts": START + pd.to_timedelta(np.sort(random.integers(0, 4 * 3600, 3000)), "s"),
            "price": (100 + random.normal(0, 0.1, 3000).cumsum()).round(2),
            "size": random.integers(1, 500, 3000),
        }
    )
    trades.to_csv("in.csv", index=False)
    stillwell("run", EXAMPLES / "bars.toml", "-i", "in.csv", "-o", "out.csv", "--state", "s")
    bars = read_with_times("out.csv", "ts").sort_values(["symbol", "ts"])

    trades["value"] = trades.price * trades["size"]
    minutes = trades.groupby(["symbol", trades.ts.dt.floor("1min")])
    expected = minutes.price.ohlc().assign(
        volume=minutes["size"].sum(),
        vwap=minutes["value"].sum() / minutes["size"].sum(),
        trades=minutes.size(),
    )
    assert list(zip(bars.symbol, bars.ts, strict=True)) == list(expected.index)
    assert list(bars.columns[-8:]) == [*(f"bar_{name}" for name in expected), "trend"]
    for name in expected:
        assert_close(bars[f"bar_{name}"], expected[name])
    closes = expected.close.groupby("symbol")
    assert_close(bars.trend, closes.transform(lambda it: it.ewm(span=12).mean()))


def test_a_plant_reports_each_excess_and_each_silence_in_a_file_of_their_own():
    Path("plant").mkdir()
    for name in ("plant.toml", "plant_limits.csv"):
        shutil.copy(EXAMPLES / name, "plant")
    limits = pd.read_csv("plant/plant_limits.csv").set_index("device")["max"]
    rows = pd.DataFrame(
        [
            (device, START + pd.Timedelta(minutes=minute))
            for minute in range(240)
            for device in limits.index
            if device != "fan" or not 100 < minute < 130
        ],
        columns=["device", "ts"],
    )
    limit = rows.device.map(limits)
    rows["temp"] = (limit + np.random.default_rng(1).normal(-8, 5, len(rows))).round(1)
    rows.to_csv("in.csv", index=False)
    stillwell("run", "plant/plant.toml", "--input", "in.csv", "--state", "s")

    is_hot = rows.temp > limit
    readings = read_with_times("plant/readings.csv", "ts")
    assert readings[list(rows)].to_numpy().tolist() == rows.to_numpy().tolist()
    assert readings.limit_max.tolist() == limit.tolist()
    assert readings.hot_active.tolist() == is_hot.tolist()

    alarms = read_with_times("plant/alarms.csv", "ts")
    started = rows[is_hot & ~is_hot.groupby(rows.device).shift(fill_value=False)]
    assert len(started) > 10
    assert (
        alarms[~alarms.quiet_alarm][list(rows)].to_numpy().tolist() == started.to_numpy().tolist()
    )
    silences = alarms[alarms.quiet_alarm][["device", "ts"]].to_numpy().tolist()
    assert silences == [["fan", START + pd.Timedelta(minutes=110)]]


def test_trips_are_the_runs_of_fixes_in_which_a_vehicle_moves():
    frames = []
    for seed in range(5):
        fixes = drives.to_degrees(drives.simulate(drives.STYLES["long stops"], seed).fixes)
        times = START + pd.to_timedelta(range(len(fixes)), "s")
        frame = pd.DataFrame(fixes, columns=["latitude", "longitude"])
        frames.append(frame.assign(vehicle_id=f"van-{seed}", timestamp=times))
    run_job("trips.toml", pd.concat(frames))
    trips = read_with_times("out.csv", "trip_start", "trip_end")
    trips = trips.sort_values(["vehicle_id", "trip_start"])

    stillwell(
        *("run", "-i", "in.csv", "-o", "rows.csv", "--key", "vehicle_id", "--time", "timestamp"),
        *("--stage", "track=gps(latitude, longitude)"),
        *("--stage", "moving=threshold(track_speed, above=3, below=1, hold=5s)"),
    )
    rows = read_with_times("rows.csv", "timestamp")
    vehicles = rows.assign(started=rows.moving_started.eq(True)).groupby("vehicle_id")
    rows["trip"] = vehicles.started.cumsum()
    rows["following"] = vehicles.timestamp.shift(-1).fillna(rows.timestamp)
    expected = (
        rows[rows.moving_active.eq(True)]
        .groupby(["vehicle_id", "trip"])
        .agg(
            start=("timestamp", "first"),
            end=("following", "last"),
            from_lat=("track_lat", "first"),
            from_lon=("track_lon", "first"),
            to_lat=("track_lat", "last"),
            to_lon=("track_lon", "last"),
            top_speed=("track_speed", "max"),
            mean_speed=("track_speed", "mean"),
            fixes=("timestamp", "size"),
        )
    )
    assert len(trips) == len(expected) > 10
    assert trips.trip_start.tolist() == expected.start.tolist()
    assert trips.trip_end.tolist() == expected.end.tolist()
    for name in expected.columns[2:]:
        assert_close(trips[f"trip_{name}"], expected[name])
