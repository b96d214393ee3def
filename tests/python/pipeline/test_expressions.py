"""Formulas over texts and times, which give the same answers for a file and for a frame."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import stillwell as sw

FRAME = pl.DataFrame(
    {
        "mode": [" On", "off", None, "AUTO "],
        "other": [" On", "on", "x", None],
        "kw": [9.5, None, 1.0, 7.0],
        "n": [3, 4, 1, None],
        "id": [2**53, 2**53 + 1, 5, 6],
        "twin": [2**53 + 1, 2**53 + 1, 5, 7],
    }
)


def computed(frame, source, formulas, **settings):
    stages = {name: sw.Expr(text) for name, text in formulas.items()}
    pipe = sw.Pipeline(stages=stages, **settings)
    if source == "frame":
        return pipe.process(frame)
    frame.write_csv("in.csv")
    pipe.run("in.csv", "out.csv")
    return pl.read_csv("out.csv")


@pytest.mark.parametrize("source", ["frame", "file"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lower(trim(mode))", ["on", "off", None, "auto"]),
        ("upper(coalesce(other, 'none'))", [" ON", "ON", "X", "NONE"]),
        ("coalesce(mode, other)", [" On", "off", "x", "AUTO "]),
        ("coalesce(kw, n)", [9.5, 4, 1, 7]),
        ("if(kw > 5, 'high', 'low')", ["high", None, "low", "high"]),
        ("if(mode == 'off', n, kw)", [9.5, 4, None, 7]),
        ("lower(trim(mode)) in ('on', 'auto') and kw > 8", [True, False, False, False]),
        ("mode not in ('off', null)", [True, False, False, True]),
        ("mode == other", [True, False, None, None]),
        ("kw == n", [False, None, True, None]),
        ("id == twin", [False, True, True, False]),
        ("missing(mode)", [False, False, True, False]),
    ],
)
def test_texts_and_numbers_mix(text, expected, source):
    found = computed(FRAME, source, {"f": text})["f"].to_list()
    assert [x if x == x else None for x in found] == expected


@pytest.mark.parametrize("source", ["frame", "file"])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "Asia/Kolkata"])
def test_times_give_what_polars_does_across_a_clock_change(zone, source):
    start = datetime(2026, 3, 25, tzinfo=UTC)
    ts = pl.Series([start + timedelta(minutes=47 * i) for i in range(300)])
    frame = pl.DataFrame({"ts": ts, "due": ts.reverse()})
    local = ts.dt.convert_time_zone(zone)
    seconds = (ts - ts.reverse()).dt.total_seconds()
    expected = {
        "hour(ts)": local.dt.hour(),
        "minute(ts)": local.dt.minute(),
        "weekday(ts)": local.dt.weekday(),
        "date(ts)": local.dt.strftime("%Y-%m-%d"),
        "hour(due)": local.reverse().dt.hour(),
        "ts - due": seconds,
        "time(due) - ts": -seconds,
        "ts < due": seconds < 0,
        "ts >= '2026-03-30'": local.dt.date() >= datetime(2026, 3, 30).date(),
        "date(ts) == '2026-03-29'": local.dt.day() == 29,
    }
    formulas = {f"f{i}": text for i, text in enumerate(expected)}
    out = computed(frame, source, formulas, time="ts", timezone=zone)
    for name, text in formulas.items():
        assert out[name].to_list() == expected[text].to_list(), text


@pytest.mark.parametrize("source", ["frame", "file"])
def test_an_integer_time_is_a_number_until_it_meets_a_time(source):
    frame = pl.DataFrame({"ts": [61_000, 7_200_000], "sent": [60_500, 7_000_000]})
    formulas = {"a": "ts - sent", "b": "ts % 60000", "c": "hour(ts)", "d": "ts - '1970-01-01'"}
    out = computed(frame, source, formulas, time="ts", time_unit="ms")
    assert out.select(*formulas).rows() == [(500, 1000, 0, 61), (200_000, 0, 2, 7200)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day + 1", 'column "day" holds text, not numbers, at character 1'),
        ("hour(m)", 'column "m" holds numbers, not times, at character 6'),
        ("hour(ts) + ts", "both as a time and as a number"),
    ],
)
def test_a_type_mistake_is_refused_before_any_row(text, message):
    stages = {"day": sw.Expr("date(ts)"), "m": sw.Mean().on("x"), "f": sw.Expr(text)}
    with pytest.raises(sw.UsageError, match=message):
        sw.Pipeline(time="ts", stages=stages)
