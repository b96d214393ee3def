"""examples/backfill.toml: Parquet and then NATS on one store, to Parquet and PostgreSQL."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal

import stillwell as sw
from contract import as_json
from following import Running
from support import ROOT, assert_close, state_info, stillwell

STAGES = {
    "smooth": sw.Ema(halflife="5m").on("temp"),
    "shift": sw.Cusum().on("temp"),
    "quiet": sw.Silence(after="10m"),
}


def readings(count=12_000):
    """They are a little out of order. Two devices warm up, and one stops across the handover."""
    random = np.random.default_rng(1)
    place = np.arange(count)
    device = place % 6
    temp = random.normal(20, 0.5, count).round(2)
    temp += 3 * ((device == 1) & (place > count / 4)) + 3 * ((device == 2) & (place > count * 0.8))
    milliseconds = place * 2000 + random.integers(0, 20_000, count)
    frame = pl.DataFrame({"device": device.astype("i4"), "ts": milliseconds, "temp": temp})
    frame = frame.filter((device != 3) | (abs(place - count / 2) > 500))
    start = 1_767_225_600_000
    return frame.with_columns((pl.col("ts") + start).cast(pl.Datetime("ms", "UTC")))


def test_a_backfill_and_a_live_run_equal_one_run(nats, server, monkeypatch):
    shutil.copy(ROOT / "examples" / "backfill.toml", ".")
    server.psql("CREATE DATABASE plant")
    database = server.database.removesuffix("postgres") + "plant"
    monkeypatch.setenv("NATS_SERVER", nats.address.removeprefix("nats://"))
    monkeypatch.setenv("DATABASE_URL", database)
    everything = readings()
    history, live = everything[: len(everything) // 2], everything[len(everything) // 2 :]
    Path("history").mkdir()
    for number, part in enumerate(history.iter_slices(2000)):
        part.write_parquet(f"history/{number}.parquet", row_group_size=500)
    nats.add_stream("readings")

    stillwell("run", "backfill.toml", "--input", "history/", "--no-follow", "--keep-open")
    sent = len(history)
    for part in live.iter_slices(2000):
        with Running("run", "backfill.toml") as job:  # The end of the block kills it.
            rows = (row | {"ts": row["ts"].isoformat()} for row in part.iter_rows(named=True))
            nats.publish("readings", as_json(rows))
            job.wait_until(lambda sent=sent: state_info("state")["rows"] > sent)
        sent += len(part)
    stillwell("run", "backfill.toml", "--no-follow")

    everything.write_csv("all.csv")
    pipe = sw.Pipeline(key="device", time="ts", max_delay="30s", stages=STAGES)
    pipe.run("all.csv", "unbroken.csv")
    archive = pl.read_parquet("archive/")
    assert archive.select(history.columns).schema == history.schema
    assert_frame_equal(
        archive, pl.read_csv("unbroken.csv", schema=archive.schema), check_exact=True
    )
    assert Path("rejects.jsonl").read_text() == ""

    one = everything.filter(device=0).sort("ts").to_pandas()
    smooth = one.temp.ewm(halflife="5min", times=one.ts.dt.as_unit("ns")).mean()
    assert_close(archive.filter(device=0, quiet_alarm=False)["smooth"], smooth)

    found = server.psql("SELECT json_agg(alarms ORDER BY ctid) FROM alarms", database=database)
    alarms = [it | {"ts": pd.Timestamp(it["ts"])} for it in json.loads(found.stdout)]
    expected = archive.filter(pl.col("shift_alarm") | pl.col("quiet_alarm"))
    assert alarms == expected.select(list(alarms[0])).to_dicts()
    assert {1, 2} <= {it["device"] for it in alarms if it["shift_alarm"]}
    assert 3 in {it["device"] for it in alarms if it["quiet_alarm"]}
