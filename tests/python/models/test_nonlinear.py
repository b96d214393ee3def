"""`Ekf` and `Ukf` are C++ only, so tests/programs/radar_filters.cpp runs them, on this model."""

import subprocess

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, MerweScaledSigmaPoints, UnscentedKalmanFilter

from support import assert_close

R = np.array([[4, 0.005], [0.005, 1e-4]])
Q = np.diag([0.1, 0.1, 0.5, 0.5])
X0, P0 = np.array([-500.0, 200, 1, -8]), np.diag([400.0, 400, 25, 25])


def move(x, dt):
    return np.append(x[:2] + x[2:] * dt, x[2:] / (1 + 0.001 * dt * np.sqrt(x[2:] @ x[2:])))


def sense(x, bearing=None):
    """Range and bearing. Where a bearing is given, within half a turn of it."""
    z = np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])
    return z if bearing is None else np.array([z[0], np.unwrap([bearing, z[1]])[1]])


class Extended(ExtendedKalmanFilter):
    def __init__(self):
        super().__init__(4, 2)

    def step(self, dt):
        self.F = np.column_stack([move(self.x + 1e-30j * e, dt).imag * 1e30 for e in np.eye(4)])
        x = move(self.x, dt)
        self.predict()
        self.x = x

    def correct(self, z, present, h):
        place = self.x[:2] / np.hypot(*self.x[:2])
        H = np.array([[*place, 0, 0], np.array([-place[1], place[0], 0, 0]) / sense(self.x)[0]])
        self.update(z, lambda x: H[present], h, R[present][:, present])


class Unscented(UnscentedKalmanFilter):
    def __init__(self):
        super().__init__(4, 2, 1, sense, move, MerweScaledSigmaPoints(4, 0.5, 2, -1))

    def step(self, dt):
        self.predict(dt)

    def correct(self, z, present, h):
        self.sigmas_f = self.points_fn.sigma_points(self.x, self.P)
        self.update(z, R[present][:, present], hx=h)


def run(name, mode, seconds, z):
    text = "".join(f"{t} {a!r} {b!r}\n" for t, (a, b) in zip(seconds, z.tolist(), strict=True))
    done = subprocess.run(["radar_filters", name, mode], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    numbers = np.frombuffer(done.stdout)
    return numbers[:-8].reshape(len(z), 12), numbers[-8:]


def readings(steps, random):
    x, z = X0, []
    for dt in steps:
        x = move(x, dt)
        z.append(sense(x) + random.multivariate_normal([0, 0], R))
    return np.array(z)


@pytest.mark.parametrize("mode", ["timed", "steps"])
@pytest.mark.parametrize(("name", "kind"), [("ekf", Extended), ("ukf", Unscented)])
def test_matches_filterpy(name, kind, mode):
    random = np.random.default_rng(1)
    steps = random.choice([0, 1, 1, 2, 5], 80) if mode == "timed" else np.ones(80, int)
    z = readings(steps, random)
    assert z[0, 1] > 2
    assert z[-1, 1] < -2  # The bearing wraps on the way.
    z[1:][random.random((79, 2)) < 0.25] = np.nan
    found, forecast = run(name, mode, steps.cumsum(), z)

    peer, last = kind(), steps[0]
    peer.x, peer.P = X0, P0
    for row, time, out in zip(z, steps.cumsum(), found, strict=True):
        present = ~np.isnan(row)
        dt, last = time - last if mode == "timed" else 1, time
        peer.Q = Q * dt
        peer.step(dt)
        if not present.any():
            assert_close(out, [*peer.x, *peer.P.diagonal(), *[np.nan] * 4])
            continue
        near = row[1] if present[1] else None
        peer.correct(row[present], present, lambda x, near=near, p=present: sense(x, near)[p])
        nis = peer.y @ np.linalg.solve(peer.S, peer.y)
        loglik = -0.5 * (nis + np.linalg.slogdet(2 * np.pi * peer.S)[1])
        innovation = np.full(2, np.nan)
        innovation[present] = peer.y
        assert_close(out, [*peer.x, *peer.P.diagonal(), *innovation, nis, loglik])

    dt = 3 if mode == "timed" else 1
    peer.Q = Q * dt
    peer.step(dt)
    assert_close(forecast, [*peer.x, *peer.P.diagonal()])


@pytest.mark.parametrize("name", ["ekf", "ukf"])
def test_a_huge_reading_is_ignored(name):
    z = readings(np.ones(20), np.random.default_rng(2))
    z[10, 0] = 1e300
    found, _ = run(name, "timed", range(20), z)
    assert sense(found[-1, :4])[0] == pytest.approx(z[-1, 0], abs=6)
