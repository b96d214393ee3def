"""The programs in examples/. The GPS job runs in pipeline/test_look_ahead.py."""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import drives
from following import append, lines_of
from support import ROOT, data_file, state_info, stillwell

EXAMPLES = ROOT / "examples"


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
