"""What `gps` takes for noise and what for travel."""

import numpy as np
import pytest

from drives import STYLES, correlated, scatter, simulate, to_degrees, to_metres, track_at

with_and_without_lag = pytest.mark.parametrize("lag", [0, 5])


@with_and_without_lag
@pytest.mark.parametrize("step", [1, 5, 30, 300])
@pytest.mark.parametrize("noise", [3, 10, 20, 30])
def test_a_parked_vehicle_has_no_speed_and_covers_no_distance(noise, step, lag):
    fixes = to_degrees(scatter(noise, 600))
    track = track_at(step * np.arange(600), fixes, lag=lag, distance=True)
    assert (track["speed"] > 1).mean() < 0.1
    assert track["distance"][-1] == 0


@with_and_without_lag
@pytest.mark.parametrize(("kept", "repeats"), [(0.3, 1), (0.5, 1), (0.7, 1), (0.9, 1), (0, 2)])
def test_a_parked_vehicle_stands_still_in_correlated_noise(kept, repeats, lag):
    fixes = to_degrees(correlated(20, kept, 2000 // repeats).repeat(repeats))
    track = track_at(5 * np.arange(2000), fixes, lag=lag, distance=True)
    assert (track["speed"] > 1).mean() < 0.1
    assert track["distance"][-1] == 0


def test_a_walk_is_told_from_a_drift():
    walking = np.arange(2400) // 120 % 2
    points = 7 * walking.cumsum()
    track = track_at(5 * np.arange(2400), to_degrees(points + correlated(5, 0.9, 2400)))
    assert np.abs(track["speed"] - 1.4 * walking).mean() < 0.12


@pytest.mark.parametrize(("noise", "step", "rows"), [(20, 5, 50), (100, 10, 500), (100, 60, 500)])
def test_wide_noise_is_learnt_soon(noise, step, rows):
    tracks = [
        track_at(step * np.arange(rows), to_degrees(scatter(noise, rows, seed)), distance=True)
        for seed in range(60)
    ]
    assert np.mean([track["speed"] > 1 for track in tracks]) < 0.1
    assert np.mean([track["distance"][-1] for track in tracks]) < 20 * noise


@pytest.mark.parametrize("step", [20, 30, 45, 60])
def test_bends_between_sparse_fixes_are_not_learnt_as_noise(step):
    drive = simulate(STYLES["winding road"], seed=77, seconds=7200)
    track = track_at(np.arange(0, 7200, step), to_degrees(drive.fixes[::step]))
    noise = np.linalg.norm((drive.fixes - drive.position)[::step])
    assert np.linalg.norm(to_metres(track) - drive.position[::step]) < 1.05 * noise


@with_and_without_lag
@pytest.mark.parametrize("noise", [0, 3, 5])
@pytest.mark.parametrize("radius", [20, 30, 50])
def test_small_laps_add_up(radius, noise, lag):
    seconds = np.arange(2000)
    fixes = to_degrees(radius * np.exp(3j * seconds / radius) + scatter(noise, 2000))
    found = track_at(seconds, fixes, lag=lag, distance=True)["distance"]
    assert found[-1] == pytest.approx(6000, rel=0.06)


@pytest.mark.parametrize("step", [1, 10, 60])
def test_a_drifting_error_covers_no_distance(step):
    drift = correlated(8, np.exp(-step / 120), 3600)
    assert track_at(step * np.arange(3600), to_degrees(drift), distance=True)["distance"][-1] == 0


@with_and_without_lag
@pytest.mark.parametrize("step", [1, 5, 30])
@pytest.mark.parametrize("name", ["city", "highway", "long stops"])
def test_the_distance_is_the_length_of_the_path(name, step, lag):
    drive = simulate(STYLES[name], seed=1004, seconds=1800)
    seconds = np.arange(0, 1800, step)
    found = track_at(seconds, to_degrees(drive.fixes[seconds]), lag=lag, distance=True)["distance"]
    assert (np.diff(found, prepend=0) >= 0).all()
    assert found[-1] == pytest.approx(np.abs(np.diff(drive.position[seconds])).sum(), rel=0.03)
