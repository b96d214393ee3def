"""Silence alarms: exactly one for each device that stops, while the job runs."""

import time

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from following import Running, append
from support import assert_close

START = 1_704_067_200  # 2024-01-01, in seconds.
YEAR_2077 = 3_376_684_800
LAST_MINUTE = 19
ALARM_TIME = START + 60 * (LAST_MINUTE + 10)
FOLLOW = [
    *("run", "-i", "in.csv", "-o", "out.csv", "--state", "state", "--follow"),
    *("--key", "k", "--time", "t"),
]
WATCH = [*FOLLOW, "--time-unit", "s", "--stage", "quiet=silence(after=10m)"]


def reports(first, end, devices="abc", stopping=("c",)):
    """A row for each device and minute, until those that are `stopping` stop."""
    return [
        (device, START + 60 * minute)
        for minute in range(first, end)
        for device in devices
        if minute <= LAST_MINUTE or device not in stopping
    ]


def frame_of(pairs):
    return pd.DataFrame(pairs, columns=["k", "t"]).assign(x=1.0)


def text_of(pairs):
    return "".join(f"{k},{t}\n" for k, t in pairs)


def pipeline(stages=None, **settings):
    stages = stages or {"quiet": sw.Silence(after="10m")}
    return sw.Pipeline(stages=stages, **({"key": "k", "time": "t", "time_unit": "s"} | settings))


def cells(frame, name):
    return [None if it is np.ma.masked or pd.isna(it) else it for it in frame[name]]


def rows(frame, *names):
    return list(zip(*(cells(frame, name) for name in names), strict=True))


def alarms(frame, stage="quiet"):
    flags = cells(frame, f"{stage}_alarm")
    if not any(flags):
        return []
    return [row for row, flag in zip(rows(frame, "k", "t"), flags, strict=True) if flag]


def alarms_by_minute(pipe, minutes, *devices):
    found = {it: alarms(pipe.process(frame_of(reports(it, it + 1, *devices)))) for it in minutes}
    return {minute: raised for minute, raised in found.items() if raised}


def test_one_frame_has_one_alarm_in_its_place_and_a_drain_adds_none():
    pipe = pipeline()
    found = pipe.process(frame_of(reports(0, 60)))
    assert rows(found, "k", "t") == [*reports(0, 31), ("c", ALARM_TIME), *reports(31, 60)]
    assert alarms(found) == [("c", ALARM_TIME)]
    assert cells(found, "x").count(None) == 1
    assert alarms(pipe.drain()) == []


@pytest.mark.parametrize(("devices", "stopping"), [("abc", "c"), ("ab", "a"), ("ab", "b")])
@pytest.mark.parametrize("settings", [{}, {"ttl": "5m"}, {"max_ahead": "1h"}], ids=str)
def test_the_alarm_comes_as_soon_as_the_others_pass_its_time(devices, stopping, settings):
    found = alarms_by_minute(pipeline(**settings), range(60), devices, stopping)
    assert found == {30: [(stopping, ALARM_TIME)]}


def test_max_delay_postpones_the_alarm_but_does_not_change_its_time():
    assert alarms_by_minute(pipeline(max_delay="2m"), range(60)) == {32: [("c", ALARM_TIME)]}


def test_keys_that_are_not_in_memory_have_their_alarms():
    stopping = [f"c{i:03}" for i in range(200)]
    devices = (["a", "b", *stopping], stopping)
    with pipeline(store="state", memory_limit="4KiB") as pipe:
        assert alarms_by_minute(pipe, range(30), *devices) == {}
        assert pipe.stats["keys_in_memory"] < 100
        found = alarms_by_minute(pipe, range(30, 45), *devices)
    assert found == {30: [(device, ALARM_TIME) for device in stopping]}


@pytest.mark.parametrize("limit", [None, "1KiB"])
def test_restarts_before_and_after_the_alarm_neither_lose_nor_repeat_it(store, limit):
    found = []
    for first, end in [(0, 20), (20, 30), (30, 31), (31, 60)]:
        with pipeline(store=store, memory_limit=limit) as pipe:
            found.append(alarms(pipe.process(frame_of(reports(first, end)))))
    assert found == [[], [], [("c", ALARM_TIME)], []]
    with pipeline(store=store, memory_limit=limit) as pipe:
        back = pipe.process(frame_of([("c", START + 3600)]))
    assert rows(back, "quiet_resumed", "quiet_gap") == [(True, 3600 - 60 * LAST_MINUTE)]


def test_a_followed_file_has_its_alarm_while_the_job_runs():
    append("in.csv", "k,t\n" + text_of(reports(0, 30)))
    with Running(*WATCH) as run:
        run.wait_for_rows(len(reports(0, 30)))
        assert alarms(pd.read_csv("out.csv")) == []
        append("in.csv", text_of(reports(30, 31)))
        run.wait_for_rows(len(reports(0, 31)) + 1)
        assert alarms(pd.read_csv("out.csv")) == [("c", ALARM_TIME)]
        append("in.csv", text_of(reports(31, 60)))
        run.wait_for_rows(len(reports(0, 60)) + 1)
        run.stop()
    assert alarms(pd.read_csv("out.csv")) == [("c", ALARM_TIME)]


@pytest.mark.parametrize("waits_for_commit", [False, True])
def test_kills_before_and_after_the_alarm_neither_lose_nor_repeat_it(waits_for_commit):
    append("in.csv", "k,t\n")
    for first, end in [(0, 25), (25, 31), (31, 60)]:
        append("in.csv", text_of(reports(first, end)))
        with Running(*WATCH) as run:
            run.wait_for_rows(len(reports(0, end)) + (end > 30))
            if waits_for_commit:
                run.wait_for_commit_past(len(reports(0, first)))
            if end == 60:
                run.stop()
    found = pd.read_csv("out.csv")
    assert rows(found, "k", "t") == [*reports(0, 31), ("c", ALARM_TIME), *reports(31, 60)]
    assert alarms(found) == [("c", ALARM_TIME)]


def brief_reports(devices):
    """Times in milliseconds, and the alarms that they call for after 300 ms."""
    given = [(device, 1000 * START + 100 * i) for i in range(5) for device in devices]
    return given, [(device, given[-1][1] + 300) for device in devices]


@pytest.mark.parametrize("devices", ["a", "abc"])
def test_the_wall_clock_raises_the_alarms_when_a_followed_input_stops(devices):
    given, expected = brief_reports(devices)
    append("in.csv", "k,t\n" + text_of(given))
    flags = ["--time-unit", "ms", "--idle-timeout", "100ms"]
    with Running(*FOLLOW, *flags, "--stage", "quiet=silence(after=300ms)") as run:
        run.wait_for_rows(len(given) + len(expected))
        time.sleep(0.4)  # Long enough for a second alarm.
        run.stop()
    assert alarms(pd.read_csv("out.csv")) == expected


@pytest.mark.parametrize("idle_timeout", ["100ms", "1h", None])
def test_release_idle_follows_the_wall_clock_only_after_idle_timeout(idle_timeout):
    given, expected = brief_reports("abc")
    stages = {"quiet": sw.Silence(after="300ms")}
    pipe = pipeline(stages, time_unit="ms", idle_timeout=idle_timeout)
    found = alarms(pipe.process(frame_of(given)))
    time.sleep(0.35)
    found += alarms(pipe.release_idle()) + alarms(pipe.release_idle())
    assert found == (expected if idle_timeout == "100ms" else [])


WRONG_TIMES = {
    "in 2077": [YEAR_2077 + 60 * i for i in range(40)],
    "stuck in 2077": [YEAR_2077] * 40,
    "hours ahead": [START + 600 + 3600 * i for i in range(40)],
    "days ahead": [START + 600 + 86_400 * i for i in range(40)],
}


def with_fourth_device(times, place):
    wrong = [("d", it) for it in times]
    if place == "first":
        return wrong + reports(0, 60)
    if place == "burst":
        return reports(0, 11) + wrong + reports(11, 60)
    return [row for i in range(60) for row in reports(i, i + 1) + wrong[i : i + 1]]


@pytest.mark.parametrize("ttl", [None, "15m"])
@pytest.mark.parametrize("place", ["first", "burst", "interleaved"])
@pytest.mark.parametrize("times", WRONG_TIMES)
def test_a_device_with_wrong_times_changes_nothing_for_the_others(times, place, ttl):
    given = frame_of(with_fourth_device(WRONG_TIMES[times], place))
    stages = {"quiet": sw.Silence(after="10m"), "n": sw.Count()}
    found = pipeline(stages, ttl=ttl).process(given)
    others = found[found.k != "d"]
    assert alarms(others) == [("c", ALARM_TIME)]
    counts = [row for row in rows(others, "k", "t", "n") if row[:2] != ("c", ALARM_TIME)]
    assert counts == [(k, t, (t - START) // 60 + 1) for k, t in reports(0, 60)]

    stages = {"w": sw.Window(every="5m", aggregate={"n": sw.Count()})}
    found = pipeline(stages, ttl=ttl).process(given, final=True)
    expected = [(k, t, False, 5) for k, t in reports(0, 60) if t % 300 == 0]
    assert sorted(rows(found[found.k != "d"], "k", "t", "w_late", "w_n")) == sorted(expected)


def test_a_gap_of_exactly_after_is_no_alarm_and_the_next_row_after_an_alarm_resumes():
    found = pipeline().process(frame_of([("a", t) for t in (0, 60, 660, 1261, 1321, 9000)]))
    assert rows(found, "t", "quiet_alarm", "quiet_resumed", "quiet_gap") == [
        (0, False, False, None),
        (60, False, False, 60),
        (660, False, False, 600),
        (1260, True, False, 600),
        (1261, False, True, 601),
        (1321, False, False, 60),
        (1921, True, False, 600),
        (9000, False, True, 9000 - 1321),
    ]


def test_devices_that_report_at_exactly_that_interval_have_no_alarm():
    stages = {"quiet": sw.Silence(after="1m")}
    assert alarms(pipeline(stages).process(frame_of(reports(0, 60, stopping=())))) == []


@pytest.mark.parametrize("order", [("slow", "dead"), ("dead", "slow")])
def test_one_silences_alarm_is_no_sign_of_life_for_another(order):
    after = {"slow": "3m", "dead": "10m"}
    pipe = pipeline({name: sw.Silence(after=after[name]) for name in order})
    found = pipe.process(frame_of(reports(0, 60)))
    assert alarms(found, "slow") == [("c", ALARM_TIME - 7 * 60)]
    assert alarms(found, "dead") == [("c", ALARM_TIME)]
    assert len(found) == len(reports(0, 60)) + 2


def test_an_alarm_is_counted_only_by_a_stage_that_asks_for_it():
    given = frame_of([("a", t) for t in (0, 60, 1000, 2000)])
    quiet = {"quiet": sw.Silence(after="10m")}
    stages = quiet | {"n": sw.Count(), "raised": sw.Count().when("quiet_alarm")}
    found = pipeline(stages).process(given)
    assert_close(found.n, [1, 2, np.nan, 3, np.nan, 4])
    assert_close(found.raised, [np.nan, np.nan, 1, np.nan, 2, np.nan])

    for aggregate, expected in [(sw.Count(), 4), (sw.Sum().on("quiet_alarm"), 2)]:
        stages = quiet | {"w": sw.Window(every="1h", aggregate={"n": aggregate})}
        assert list(pipeline(stages).process(given, final=True).w_n) == [expected]


def test_rows_that_fail_when_are_no_sign_of_life():
    given = frame_of(reports(0, 60, stopping=()))
    given["x"] = ((given.k != "c") | (given.t <= START + 60 * LAST_MINUTE)).astype(float)
    found = pipeline({"quiet": sw.Silence(after="10m").when("x > 0")}).process(given)
    assert alarms(found) == [("c", ALARM_TIME)]


def test_advance_returns_each_alarm_once_and_never_goes_back():
    pipe = pipeline()
    pipe.process(frame_of([("a", 0), ("b", 60), ("c", 30)]))
    assert [alarms(pipe.advance(it)) for it in (600, 601, 601, 10, 9000, 99_000)] == [
        [],
        [("a", 600)],
        [],
        [],
        [("c", 630), ("b", 660)],
        [],
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Silence(after="0s"), "after must be more than 0"),
        (lambda: sw.Silence(after="soon"), "after must be a duration"),
        (lambda: sw.Silence(after=None), "give after"),
        (lambda: sw.Pipeline(stages={"quiet": sw.Silence("1m")}), "needs a time column"),
    ],
)
def test_bad_parameters_are_refused_with_the_reason(call, message):
    with pytest.raises(sw.UsageError, match=message):
        call()


def test_the_only_key_to_return_from_an_outage_has_its_alarm_when_all_input_stops():
    stages = {"q": sw.Silence("1s")}
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", idle_timeout="100ms", stages=stages)
    rows = [(key, t) for t in range(30) for key in "abc"] + [("a", 3600), ("a", 3601)]
    pipe.process(pd.DataFrame(rows, columns=["k", "t"]))
    alarms = []
    deadline = time.monotonic() + 30
    while len(alarms) < 3 and time.monotonic() < deadline:
        time.sleep(0.1)
        out = pipe.release_idle()
        alarms += zip(out["k"], out["t"], strict=True)
    assert sorted(alarms) == [("a", 3602), ("b", 30), ("c", 30)]
