"""Models with `label_by` and `wait`, and the fraud example."""

import datetime
import filecmp
import os
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from river import evaluate, linear_model, metrics, optim, preprocessing

import stillwell as sw
from support import ROOT, assert_close, state_info, stillwell

START = pd.Timestamp("2026-01-01")


def payments(rows):
    """A payment a minute. Each label comes up to three days later, at a time of its own."""
    random = np.random.default_rng(0)
    merchant, amount = random.integers(0, 100, rows), random.lognormal(3, 1, rows).round(2)
    log_odds = np.log(amount) - 4 + random.normal(0, 2, 100)[merchant]
    seconds = 60 * random.integers(0, 4000, rows) + 1 + 58 * np.arange(rows) / rows
    return pd.DataFrame(
        {
            "timestamp": START + pd.to_timedelta(np.arange(rows), "min"),
            "txn_id": [f"t{i}" for i in range(rows)],
            "amount": amount,
            "merchant": [f"m{i}" for i in merchant],
            "country": random.choice(["FR", "NA", "US"], rows),
            "fraud": (random.random(rows) < 1 / (1 + np.exp(-log_odds))) * 1.0,
            "delay": pd.to_timedelta(seconds, "s").round("us"),
        }
    )


def as_stream(frame):
    labels = frame[["txn_id", "fraud"]].assign(timestamp=frame.timestamp + frame.delay)
    both = pd.concat([frame.drop(columns=["fraud", "delay"]), labels])
    return both.sort_values("timestamp", ignore_index=True)


def late(wait="7d", **parameters):
    model = sw.LogisticRegression(label_by="txn_id", wait=wait, **parameters)
    return model.on("amount", target="fraud")


def rows(*cells):
    frame = pd.DataFrame(cells, columns=["shop", "timestamp", "txn_id", "amount", "fraud"])
    return frame.assign(timestamp=START + pd.to_timedelta(frame.timestamp, "h"))


@pytest.mark.parametrize("batch", [7, 10_000])
def test_the_score_is_rivers_delayed_progressive_validation(batch):
    frame = payments(3000)
    frame["delay"] = pd.to_timedelta(
        np.arange(3000) * 37 % 500 * 60 + 1 + np.arange(3000) / 100, "s"
    )
    frame["delay"] = frame.delay.dt.round("us")
    moments = iter(frame.timestamp.dt.to_pydatetime())
    delays = iter(datetime.timedelta(microseconds=it.value // 1000) for it in frame.delay)
    expected = evaluate.progressive_val_score(
        [({"amount": x}, bool(y)) for x, y in zip(frame.amount, frame.fraud, strict=True)],
        preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(0.05)),
        metrics.LogLoss(),
        moment=lambda _: next(moments),
        delay=lambda *_: next(delays),
    )
    score = sw.Metrics("classification").on("risk_prediction", target="fraud")
    stream = as_stream(frame)
    with sw.Pipeline(time="timestamp", stages={"risk": late(lr=0.05), "score": score}) as pipe:
        for first in range(0, len(stream), batch):
            found = pipe.process(stream[first : first + batch])
    assert_close(found.score_log_loss.iloc[-1], expected.get())


def test_labels_that_are_unknown_repeated_or_too_late_are_counted():
    given = rows(
        ("a", 0, 1, 5.0, None),
        ("a", 0, 2, 6.0, None),
        ("a", 1, 9, None, 1),
        ("a", 2, 1, None, 1),
        ("a", 2, 1, None, 1),
        ("a", 3, 2, 6.0, 1),
    )
    with sw.Pipeline(key="shop", time="timestamp", stages={"m": late("2h")}) as pipe:
        assert_close(pipe.process(given).m_prediction, [0.5, 0.5, np.nan, 0.5, np.nan, np.nan])
        state = pipe.state("a")["m"]
        assert (state["count"], state["unmatched"], pipe.stats["labels_unmatched"]) == (1, 3, 3)


def test_a_row_with_a_target_and_no_id_trains_at_once():
    with sw.Pipeline(time="timestamp", stages={"m": late()}) as pipe:
        pipe.process(rows(("a", 0, None, 5.0, 1)))
        assert (pipe.state()["m"]["count"], pipe.stats["labels_unmatched"]) == (1, 0)


@pytest.mark.parametrize("settings", [{}, {"max_delay": "1m"}])
def test_rows_and_labels_may_come_in_frames_of_their_own(settings):
    given = rows(("a", 0, 1, 5.0, None), ("a", 1, 1, None, 1))
    with sw.Pipeline(key="shop", time="timestamp", stages={"m": late()}, **settings) as pipe:
        pipe.process(given[:1].drop(columns="fraud"))
        pipe.process(given[1:].drop(columns="amount"), final=True)
        assert pipe.state("a")["m"]["count"] == 1
        with pytest.raises(sw.UsageError, match='unknown column "amount"'):
            pipe.process(given.drop(columns=["amount", "fraud"]))


def test_a_misspelt_column_is_not_taken_for_an_input_of_only_rows_or_labels():
    given = rows(("a", 0, 1, 5.0, None), ("a", 1, 1, None, 1))
    with pytest.raises(sw.UsageError, match='unknown column "fraud"'):
        sw.Pipeline(time="timestamp", stages={"m": late()}).process(
            given.rename(columns={"fraud": "is_fraud"})
        )
    with pytest.raises(sw.InputError, match='no column "amount"'):
        sw.Pipeline(time="timestamp", stages={"m": late()}).process(
            given.rename(columns={"amount": "sum"})
        )


def test_the_command_takes_labels_in_a_later_run_and_reports_the_unmatched():
    given = rows(("a", 0, 1, 5.0, None), ("a", 1, 1, None, 1), ("a", 2, 9, None, 1))
    given[:1].drop(columns="fraud").to_csv("rows.csv", index=False)
    given[1:].drop(columns="amount").to_csv("labels.csv", index=False)
    stage = "m=logistic_regression(amount, target=fraud, label_by=txn_id, wait=7d)"
    job = ["run", "--time", "timestamp", "--stage", stage, "--state", "s"]
    stillwell(*job, "-i", "rows.csv", "-o", "scores.csv")
    done = stillwell(*job, "-i", "labels.csv", "-o", "labelled.csv")
    assert "1 label matched no waiting row" in done.stderr
    assert_close(pd.read_csv("labelled.csv").m_prediction, [0.5, np.nan])


def test_a_shorter_wait_keeps_the_model_and_applies_to_quiet_keys():
    with sw.Pipeline(key="shop", time="timestamp", stages={"m": late()}, store="s") as pipe:
        pipe.process(rows(("a", 0, 1, 5.0, None), ("a", 0, 2, 6.0, None), ("a", 0, 1, None, 1)))
    stages = {"m": late("2h")}
    with sw.Pipeline(key="shop", time="timestamp", stages=stages, store="s", evolve=True) as pipe:
        pipe.advance(START + pd.Timedelta("3h"))
        state = pipe.state("a")["m"]
    assert (state["count"], state["waiting"]) == (1, [])


def test_a_label_in_a_window_is_counted_if_it_matches_nothing():
    window = sw.Window(every="1d", aggregate={"m": late()})
    with sw.Pipeline(time="timestamp", stages={"w": window}) as pipe:
        pipe.process(rows(("a", 0, 1, None, 1)), final=True)
        assert pipe.stats["labels_unmatched"] == 1


@pytest.mark.parametrize("own_key", [False, True])
def test_a_quiet_key_keeps_no_features_after_wait_across_restarts(own_key):
    def waiting_after(*cells):
        stage = late("10h").by("shop") if own_key else late("10h")
        key = [] if own_key else "shop"
        with sw.Pipeline(key=key, time="timestamp", stages={"m": stage}, store="state") as pipe:
            pipe.process(rows(*cells))
        stored = stillwell("state", "sql", "state", "select * from m", "--format", "json").stdout
        return [it for it in ("first", "second") if it in stored]

    quiet = [("quiet", 0, "first", 1.0, None), ("quiet", 5, "second", 2.0, None)]
    assert waiting_after(*quiet) == ["first", "second"]
    assert waiting_after(*[("busy", hour, "x", 1.0, None) for hour in range(5, 13)]) == ["second"]
    assert waiting_after(*[("busy", hour, "x", 1.0, None) for hour in range(13, 18)]) == []


def test_more_waiting_rows_than_max_rows_stop_the_run():
    pipe = sw.Pipeline(time="timestamp", stages={"m": late(max_rows=2)})
    with pytest.raises(sw.InputError, match="raise max_rows"):
        pipe.process(rows(*[("a", 0, i, 1.0, None) for i in range(3)]))


def test_the_fraud_example_learns_and_survives_a_kill():
    frame = payments(100_000)
    as_stream(frame).to_csv("in.csv", index=False)
    job = ["run", str(ROOT / "examples" / "fraud.toml"), "--input", "in.csv", "--output"]
    stillwell(*job, "unbroken.csv")
    share = frame.fraud.mean()
    guessing = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert pd.read_csv("unbroken.csv").quality.iloc[-1] < 0.75 * guessing

    # The followed file has only half of the rows, so the kill comes while rows wait for labels.
    with open("in.csv") as file:
        lines = file.readlines()
    with open("in.csv", "w") as file:
        file.writelines(lines[:100_001])
    durable = [*job, "out.csv", "--state", "state"]
    with subprocess.Popen(["stillwell", *durable, "--follow"]) as process:
        try:
            deadline = time.monotonic() + 60
            while (
                not os.path.exists("out.csv")
                or not os.path.getsize("out.csv")
                or not state_info("state")["rows"]
            ):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            process.kill()
    with open("in.csv", "a") as file:
        file.writelines(lines[100_001:])
    stillwell(*durable)
    assert filecmp.cmp("out.csv", "unbroken.csv", shallow=False)
