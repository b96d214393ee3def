import json
import pickle

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from drives import (
    KNOT,
    METRES_PER_DEGREE,
    STYLES,
    error_cut,
    follow,
    scatter,
    simulate,
    speed_errors,
    to_degrees,
    to_metres,
    track_at,
)
from fixtures import FOLDER, ROWS, feed, pickles
from support import ROOT, SECOND, assert_close, data_file, instants

RADIUS = np.degrees(METRES_PER_DEGREE)
# These are nearly always turning or braking, which no filter foresees.
RESTLESS = {"winding road", "hard braking"}
with_and_without_lag = pytest.mark.parametrize("lag", [0, 5])


def straight(velocity=15, seconds=120, noise=5):
    """The true points, and fixes of them."""
    points = velocity * np.arange(seconds, dtype=complex)
    east, north = np.random.default_rng(1).normal(0, noise, (2, seconds))
    return points, points + east + 1j * north


def turn_between(a, b):
    return np.abs((a - b + 180) % 360 - 180)


@pytest.mark.parametrize("name", STYLES)
def test_the_error_is_cut_and_more_so_with_a_lag(name):
    drive = simulate(STYLES[name], seed=1000, seconds=3600)
    assert error_cut(drive) > (0.2 if name in RESTLESS else 0.3)
    assert error_cut(drive, lag=5) > max(0.5, error_cut(drive))
    assert not follow(to_degrees(drive.fixes))["outlier"].any()


@pytest.mark.parametrize("noise", [3.5, 8, 10, 20])
@pytest.mark.parametrize("name", ["city", "highway", "long bends", "traffic"])
def test_the_error_is_cut_whatever_the_noise(name, noise):
    drive = simulate(STYLES[name], seed=1003, seconds=1800, noise=noise)
    assert 0.3 < error_cut(drive) < error_cut(drive, lag=5)
    assert follow(to_degrees(drive.fixes))["outlier"][60:].sum() <= 1


@pytest.mark.parametrize("step", [0.2, 1, 2])
@pytest.mark.parametrize(("before", "after"), [(3, 12), (30, 4)])
def test_the_noise_is_learnt_and_followed_over_uneven_steps(before, after, step):
    random, gps = np.random.default_rng(2), sw.Gps()
    for seconds, noise in zip(
        np.split(step * random.uniform(0.7, 1.3, 2000).cumsum(), 2), (before, after), strict=True
    ):
        east, north = random.normal(0, noise, (2, len(seconds)))
        fixes = 300 * np.exp(0.05j * seconds) + east + 1j * north
        gps.update_many(to_degrees(fixes), instants(seconds * SECOND))
        # The estimate has a standard deviation of about 6%.
        assert gps.state["noise"]["accuracy"] == pytest.approx(noise, rel=0.2)


def test_an_accuracy_that_is_given_is_not_learnt():
    fixes, times = to_degrees(straight(noise=12)[1]), instants(np.arange(120) * SECOND)
    given, rated = sw.Gps(accuracy=9), sw.Gps()
    rows = np.column_stack([fixes, np.full(120, 9)])
    assert_close(given.update_many(fixes, times)["lat"], rated.update_many(rows, times)["lat"])
    assert given.state["noise"] == rated.state["noise"] == sw.Gps().state["noise"]


@with_and_without_lag
def test_speed_and_heading_settle_and_a_stop_keeps_its_heading(lag):
    drive = simulate(STYLES["long stops"], seed=1001, seconds=3600)
    track = follow(to_degrees(drive.fixes), lag)
    stopped = np.convolve(drive.velocity == 0, np.ones(7))[:-6] == 7
    moving = np.abs(drive.velocity) > 5
    heading = 90 - np.degrees(np.angle(drive.velocity))
    assert np.quantile(track["speed"][stopped], 0.95) < 0.5
    assert np.median(np.abs(track["speed"] - np.abs(drive.velocity))[moving]) < 1
    assert np.median(turn_between(track["heading"], heading)[moving]) < 4
    on_arrival = pd.Series(heading).where(moving).ffill()
    assert np.quantile(turn_between(track["heading"], on_arrival)[stopped], 0.8) < 30


@with_and_without_lag
def test_longitude_180_is_like_any_other(lag):
    fixes = simulate(STYLES["city"], seed=1002, seconds=300).fixes
    fixes -= fixes.mean()
    across, elsewhere = (follow(to_degrees(fixes, lon=lon), lag) for lon in (180, 11))
    assert -180 <= across["lon"].min() < 0 < across["lon"].max() <= 180
    assert np.abs(to_metres(across, lon=180) - to_metres(elsewhere)).max() < 1e-5
    assert_close(across["speed"], elsewhere["speed"], atol=1e-5)


@with_and_without_lag
@pytest.mark.parametrize("pole", [90, -90])
@pytest.mark.parametrize(("miss", "noise"), [(0, 0), (0, 5), (30j, 5)])
def test_a_pole_is_like_any_other_place(pole, miss, noise, lag):
    fixes = straight(noise=noise)[1] - 900 + miss
    lats = np.sign(pole) * (90 - np.abs(fixes) / METRES_PER_DEGREE)
    polar = follow(np.column_stack([lats, np.angle(fixes, deg=True)]), lag)
    found = (90 - np.abs(polar["lat"])) * METRES_PER_DEGREE * np.exp(1j * np.radians(polar["lon"]))
    equatorial = follow(to_degrees(fixes, 0), lag)
    assert np.abs(found - to_metres(equatorial, 0)).max() < 1e-4
    assert_close(polar["speed"], equatorial["speed"], atol=1e-4)
    assert turn_between(polar["heading"][[30, -1]], np.array([0, 180]) + 90 - pole).max() < 15


@with_and_without_lag
def test_heading_goes_through_north_without_a_jump(lag):
    heading = np.linspace(-30, 30, 200)
    points = np.cumsum(20j * np.exp(-1j * np.radians(heading)))
    found = follow(to_degrees(points), lag)["heading"]
    assert ((found >= 0) & (found < 360)).all()
    assert turn_between(found, heading)[3:].max() < 3


@with_and_without_lag
@pytest.mark.parametrize("wild", [[100j], [5e3], [4e6j], [900, 900], [1e3, -1e3j, 3e3j, -2e3]])
def test_wild_fixes_are_ignored(wild, lag):
    points, fixes = straight()
    fixes[60 : 60 + len(wild)] += wild
    track = follow(to_degrees(fixes), lag)
    assert list(np.flatnonzero(track["outlier"])) == list(range(60, 60 + len(wild)))
    assert np.abs(to_metres(track) - points)[55:70].max() < 12


@with_and_without_lag
@pytest.mark.parametrize("speed", [0, 15, 30])
@pytest.mark.parametrize("metres", [40, 50, 60, 80])
def test_a_fix_that_is_only_somewhat_wild_is_not_followed(metres, speed, lag):
    points, fixes = straight(speed)
    for way in np.exp(2j * np.pi * np.arange(8) / 8):
        fixes[90] = points[90] + metres * way
        track = follow(to_degrees(fixes), lag)
        assert np.abs(to_metres(track) - points)[85:100].max() < 12
        assert np.abs(track["speed"] - speed)[85:100].max() < 5
        assert not np.delete(track["outlier"], 90).any()
        assert track["outlier"][90] or (metres == 40 and lag == 0)


@with_and_without_lag
@pytest.mark.parametrize("jump", [40j, 50, -60, 80j])
def test_a_short_jump_is_followed_and_is_no_burst_of_speed(jump, lag):
    points, fixes = straight()
    points[60:] += jump
    fixes[60:] += jump
    track = follow(to_degrees(fixes), lag)
    assert np.abs(to_metres(track) - points)[62:].max() < 20
    assert track["speed"][55:].max() < 30


@pytest.mark.parametrize("turn", [1j, -1j, -1, 0])
def test_a_swerve_that_looks_wild_is_taken_in_at_the_next_fix(turn):
    points, fixes = straight(25)
    swerve = (turn - 1) * 25 * np.maximum(np.arange(120) - 59, 0)
    fixes = to_degrees(fixes + swerve)
    assert np.abs(to_metres(follow(fixes)) - points - swerve)[61:].max() < 16
    smoothed = follow(fixes, lag=5)
    assert np.abs(to_metres(smoothed) - points - swerve).max() < 16
    assert not smoothed["outlier"].any()


@pytest.mark.parametrize("off", [0, 30j, 500])
def test_a_flush_keeps_the_track(off):
    fixes, times = straight()[1], instants(np.arange(120) * SECOND)
    fixes[59] += off
    fixes = to_degrees(fixes)
    plain, lagging = sw.Gps(), sw.Gps(lag=5)
    last = [gps.update_many(fixes[:60], times[:60], final=True) for gps in (plain, lagging)]
    for name in last[0]:
        assert last[0][name][-1] == last[1][name][-1]
    assert plain.forecast("5s") == lagging.forecast("5s")
    rest = lagging.update_many(fixes[60:], times[60:], final=True)
    assert_close(rest["speed"], follow(fixes, lag=5)["speed"][60:])


@with_and_without_lag
@pytest.mark.parametrize("jump", [150j, 2e3, 1e5])
def test_a_real_jump_is_followed_at_the_third_fix(jump, lag):
    points, fixes = straight()
    points[60:] += jump
    fixes[60:] += jump
    track = follow(to_degrees(fixes), lag)
    assert list(np.flatnonzero(track["outlier"])) == [60, 61]
    assert np.delete(np.abs(to_metres(track) - points), [60, 61]).max() < 20
    # A speed from three fixes has a standard deviation of 3.5.
    assert np.abs(track["speed"][55:70] - 15).max() < 3 * 3.5


@with_and_without_lag
@pytest.mark.parametrize("wild", [0, 1])
def test_a_wild_fix_at_the_start_is_outvoted(wild, lag):
    points, fixes = straight()
    degrees = to_degrees(fixes)
    degrees[wild] = 1
    assert np.abs(to_metres(follow(degrees, lag)) - points)[2:].max() < 16


def test_fixes_that_never_agree_do_not_lock_the_filter_out():
    track = follow(to_degrees(straight(velocity=5000)[1]))
    assert list(np.flatnonzero(~track["outlier"])[:3]) == [0, 11, 22]


@with_and_without_lag
@pytest.mark.parametrize(("gap", "moved"), [(60, 0), (60, 900), (3600, 3e4j), (10**9, 1e5)])
def test_the_fix_after_a_gap_is_believed(gap, moved, lag):
    points, fixes = straight()
    seconds = np.arange(120)
    seconds[60:] += gap
    points[60:] += moved
    fixes[60:] += moved
    track = sw.Gps(lag).update_many(to_degrees(fixes), instants(seconds * SECOND), final=True)
    assert not track["outlier"].any()
    assert np.abs(to_metres(track) - points).max() < 16
    assert track["speed"][5:].max() < 30


def test_fixes_at_one_time_are_averaged_by_their_accuracy():
    points, accuracy = np.array([0, 6 + 3j, 4j, -5]), np.array([10, 2, np.nan, 0])
    rows = np.column_stack([to_degrees(points, 0), accuracy])
    track = sw.Gps(accuracy=4).update_many(rows, np.zeros(4))
    expected = np.average(points, weights=np.array([10.0, 2, 4, 4]) ** -2)
    assert abs(to_metres(track, 0)[-1] - expected) < 1e-9 * abs(expected)
    assert (track["speed"] == 0).all()


@with_and_without_lag
@pytest.mark.parametrize(
    "bad", [(91, 0), (0, -181), (0, 361), (1e300, 1e300), (48, np.nan), (0, 0)]
)
def test_a_fix_that_is_out_of_range_is_missing(bad, lag):
    fixes, times = to_degrees(straight()[1]), instants(np.arange(120) * SECOND)
    expected = sw.Gps(lag).update_many(np.delete(fixes, 50, 0), np.delete(times, 50), final=True)
    fixes[50] = bad
    assert_close(follow(fixes, lag)["lat"], np.insert(expected["lat"], 50, np.nan))


@pytest.mark.parametrize("accuracy", [1e-300, 1e300])
def test_an_absurd_accuracy_does_no_lasting_harm(accuracy):
    points, fixes = straight()
    rows = np.column_stack([to_degrees(fixes), np.where(np.arange(120) % 50, 5, accuracy)])
    assert np.abs(to_metres(follow(rows)) - points).max() < 16


def test_a_forecast_follows_a_great_circle():
    def on_circle(metres):
        angle, tilt = metres / RADIUS, np.radians(60)
        lon = np.arctan2(np.sin(angle) * np.cos(tilt), np.cos(angle))
        lat = np.arcsin(np.sin(angle) * np.sin(tilt))
        return np.column_stack([np.degrees(lat), np.degrees(lon) + 11])

    gps = sw.Gps()
    assert np.isnan(gps.forecast("1s")["lat"]).all()
    gps.update_many(on_circle(250.0 * np.arange(-600, 1)), instants(np.arange(601) * SECOND))
    quarter = RADIUS * np.pi / 2 / 250
    ahead = gps.forecast(f"{quarter:.6f}s")
    np.testing.assert_allclose(np.ravel(list(ahead.values())), [60, 101, 250, 90], rtol=1e-6)


def test_the_example_keeps_to_real_buses_and_calls_no_fix_an_outlier():
    buses = pd.read_csv(data_file("buses.csv"), parse_dates=["timestamp"])
    with sw.Pipeline.from_job(ROOT / "examples" / "gps_smoothing.toml") as pipe:
        found = pd.concat([pipe.process(buses), pipe.drain()])
    assert len(found) == len(buses)
    assert not found.track_outlier.any()
    smooth = to_metres({"lat": found.track_lat, "lon": found.track_lon}, lat=53.4)
    raw = to_metres({"lat": found.latitude, "lon": found.longitude}, lat=53.4)
    assert np.abs(smooth - raw).max() < 10
    assert found.track_speed.max() < 20
    assert turn_between(found.track_heading, found.bearing).median() < 10


@with_and_without_lag
@pytest.mark.parametrize("uneven", [0, 0.8])
@pytest.mark.parametrize("step", [0.1, 1, 3, 10, 60, 600, 3600])
@pytest.mark.parametrize("speed", [2, 15, 250])
def test_a_steady_speed_is_found_at_any_interval(speed, step, uneven, lag):
    rows = max(40, round(40 / step))
    seconds = step * np.random.default_rng(4).uniform(1 - uneven, 1 + uneven, rows).cumsum()
    lons = (speed * seconds / METRES_PER_DEGREE + 180) % 360 - 180
    track = track_at(seconds, np.column_stack([np.zeros(rows), lons]), lag=lag, distance=True)
    np.testing.assert_allclose(track["speed"][rows // 2 :], speed, rtol=0.02)
    assert track["distance"][-1] == pytest.approx(speed * np.ptp(seconds), rel=0.01, abs=70)
    assert not track["outlier"].any()


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("step", [0.1, 0.5, 1, 2, 5, 30, 3600])
@pytest.mark.parametrize("speed", [0.2, 0.5, 1])
def test_a_slow_speed_is_found_from_exact_fixes(speed, step, lag):
    seconds = step * np.arange(60)
    track = track_at(seconds, to_degrees(1j * speed * seconds), lag=lag)
    np.testing.assert_allclose(track["speed"][10:], speed, rtol=0.02)


@with_and_without_lag
def test_a_small_jump_in_exact_fixes_is_no_outlier(lag):
    seconds = np.arange(200) / 10
    track = track_at(seconds, to_degrees(1j * seconds + 3 * (seconds > 10)), lag=lag)
    assert not track["outlier"].any()
    assert track["speed"].max() < 3 / 0.1 / 4  # A quarter of what differencing gives.


def test_a_lag_brings_a_flights_speed_closer_to_that_of_the_legs_on_both_sides():
    # A reported speed is that of the leg before the fix, which only a lag can see beyond.
    errors = {0: [], 3: []}
    for _, rows in pd.read_csv(data_file("flights.csv")).groupby("id"):
        rows = rows.sort_values("time", kind="stable")
        fixes, times = rows[["lat", "lon"]].to_numpy(), pd.to_datetime(rows["time"]).to_numpy()
        centred = KNOT * np.convolve(rows["speed_kt"], [0.5, 0.5], "valid")
        for lag, found in errors.items():
            speed = sw.Gps(lag).update_many(fixes, times, final=True)["speed"]
            found.extend(np.abs(speed[:-1] - centred)[1:])
    assert np.mean(errors[3]) < 0.8 * np.mean(errors[0])


def test_the_speed_of_real_ships_is_no_worse_than_differencing():
    found, differenced = speed_errors(pd.read_csv(data_file("ships.csv")))
    assert found <= differenced < 0.61


def test_the_speed_of_real_flights_survives_their_wild_fixes():
    found, differenced = speed_errors(pd.read_csv(data_file("flights.csv")))
    assert found < 5.5
    assert differenced > 70


@with_and_without_lag
@pytest.mark.parametrize(("speed", "asleep", "zeros"), [(0, 8 * 3600, 1), (15, 0, 3), (15, 0, 20)])
def test_0_0_is_no_fix(speed, asleep, zeros, lag):
    points, fixes = straight(speed)
    seconds, degrees = np.arange(120), to_degrees(fixes)
    seconds[60:] += asleep
    degrees[60 : 60 + zeros] = 0
    track = track_at(seconds, degrees, lag=lag)
    assert list(np.flatnonzero(np.isnan(track["lat"]))) == list(range(60, 60 + zeros))
    assert np.nanmax(np.abs(to_metres(track) - points)) < 16
    assert not np.any(track["outlier"][60 + zeros :])


@pytest.mark.parametrize("speed", [0, 5])
@pytest.mark.parametrize(("step", "off"), [(10, 500j), (60, 1e3j), (60, 5e3), (600, -2e4)])
def test_the_next_fix_refutes_a_wild_one_between_sparse_fixes(step, off, speed):
    seconds = step * np.arange(50)
    fixes = speed * seconds + scatter(3, 50)
    fixes[35] += off
    track = track_at(seconds, to_degrees(fixes), lag=3, distance=True)
    assert list(np.flatnonzero(track["outlier"])) == [35]
    assert np.abs(track["speed"] - speed)[30:].max() < 1
    assert track["distance"][-1] == pytest.approx(speed * seconds[-1], rel=0.02)
    prompt = track_at(seconds, to_degrees(fixes), distance=True)
    assert not prompt["outlier"][36:].any()
    assert prompt["distance"][-1] == track["distance"][-1]


@pytest.mark.parametrize("off", [500, 5e3, 1e5])
@pytest.mark.parametrize("stays", [False, True])
def test_the_fix_after_a_sleep_is_judged_by_the_next(stays, off):
    seconds, points = 10 * np.arange(60), np.zeros(60)
    seconds[30:] += 8 * 3600
    points[30 : 60 if stays else 31] = off
    fixes = to_degrees(points + scatter(5, 60))
    track, prompt = (track_at(seconds, fixes, lag=lag, distance=True) for lag in (3, 0))
    assert list(np.flatnonzero(track["outlier"])) == ([] if stays else [30])
    assert not prompt["outlier"][31:].any()
    for found in track, prompt:
        assert found["distance"][-1] == pytest.approx(stays * off, abs=20)


@pytest.mark.parametrize("speed", [0, 5])
@pytest.mark.parametrize("step", [1, 10, 60])
@pytest.mark.parametrize("wild", [0, 1, 2])
def test_a_wild_fix_among_the_first_is_an_outlier(wild, step, speed):
    seconds = step * np.arange(60)
    fixes = 1j * speed * seconds + scatter(5, 60)
    fixes[wild] += 5e3
    track = track_at(seconds, to_degrees(fixes), lag=3, distance=True)
    assert list(np.flatnonzero(track["outlier"])) == [wild]
    assert np.abs(to_metres(track).real).max() < 20
    # Noise alone puts the first two fixes 25 m apart. The wild fix would give 5000 / step.
    assert np.abs(track["speed"] - speed).max() < 50 / step
    assert track["distance"][-1] == pytest.approx(speed * seconds[-1], rel=0.15)


def test_an_arrival_at_the_second_fix_is_believed():
    fixes = to_degrees(900 * (np.arange(20) > 0) + scatter(5, 20))
    track = track_at(60 * np.arange(20), fixes, lag=3, distance=True)
    assert not track["outlier"].any()
    assert track["distance"][-1] == pytest.approx(abs(900 + np.diff(scatter(5, 20))[0]), abs=10)


@with_and_without_lag
@pytest.mark.parametrize("step", [30, 60, 600])
@pytest.mark.parametrize("speed", [1, 8, 25])
def test_a_departure_and_an_arrival_between_sparse_fixes_are_believed(speed, step, lag):
    points = speed * step * np.clip(np.arange(60) - 20, 0, 20)
    track = track_at(step * np.arange(60), to_degrees(points + scatter(3, 60)), lag=lag)
    assert not track["outlier"].any()
    assert np.abs(to_metres(track) - points).max() < 16
    assert np.abs(track["speed"][23:38] - speed).max() < 0.3
    assert track["speed"][43:].max() < 0.3


def test_the_distance_is_an_option_and_leaves_out_a_jump():
    fixes = straight()[1]
    fixes[60:] += 1e5j
    assert "distance" not in follow(to_degrees(fixes))
    found = track_at(np.arange(120), to_degrees(fixes), distance=True)["distance"]
    assert found[-1] == pytest.approx(15 * 119, rel=0.05)


@with_and_without_lag
@pytest.mark.parametrize("wild", [1, 4])
def test_max_speed_rejects_what_is_out_of_reach(wild, lag):
    seconds = 600 * np.arange(40)
    fixes = 2 * seconds + scatter(3, 40)
    fixes[20 : 20 + wild] += 1e4j + 6e3j * np.arange(wild)
    assert not track_at(seconds, to_degrees(fixes))["outlier"][20]
    track = track_at(seconds, to_degrees(fixes), lag=lag, max_speed=5)
    assert list(np.flatnonzero(track["outlier"])) == list(range(20, 20 + wild))
    assert np.abs(track["speed"][1:] - 2).max() < 0.5


@with_and_without_lag
def test_max_speed_allows_for_noise_and_caps_the_speed(lag):
    track = track_at(np.arange(120), to_degrees(straight()[1]), lag=lag, max_speed=15)
    assert not track["outlier"].any()
    assert track["speed"].max() == 15


def test_a_track_of_format_1_goes_on():
    saved = [it for it in pickles(FOLDER / "1") if json.loads(it[0])["op"] == "gps"]
    assert len(saved) == 2
    for description, inputs, data in saved:
        loaded, fresh = pickle.loads(data), sw.Gps(lag=json.loads(description).get("lag", 0))
        feed(fresh, inputs, 0, ROWS)
        found, expected = (feed(gps, inputs, ROWS, 2 * ROWS) for gps in (loaded, fresh))
        assert np.nanmax(np.abs(to_metres(found, 0, 0) - to_metres(expected, 0, 0))) < 5
