"""Simulated drives, and the errors of `gps` on them and on real tracks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

import stillwell as sw

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]  # Metres east, plus metres north times i.

METRES_PER_DEGREE = 6_371_008.8 * np.pi / 180
KNOT = 1852 / 3600
TICKS = 10  # Steps of the simulation in a second.
AT_ONCE = 1e6


@dataclass(frozen=True)
class Style:
    """A drive is a series of straights, each of which ends in a stop or a turn.

    A pair is a range to draw from. The units are metres, seconds and degrees.
    """

    speed: tuple[float, float] = (8, 16)
    straight: tuple[float, float] = (10, 40)
    acceleration: float = 1.5
    braking: float = 2.5
    stop_chance: float = 0.4
    stop: tuple[float, float] = (10, 40)
    turn: tuple[float, float] = (90, 90)
    turn_speed: float = 6
    turn_rate: float = 22
    # How far speed, as a share, and course, in radians, stray in a second on a straight.
    wander: float = 0.003


STYLES = {
    "city": Style(),
    "highway": Style((25, 36), (20, 60), 1, 2, 0.05, turn=(10, 45), turn_speed=36, turn_rate=3),
    "winding road": Style(
        (12, 20), (2, 10), stop_chance=0.1, turn=(30, 120), turn_speed=14, turn_rate=12
    ),
    "long bends": Style(stop_chance=0.25, turn=(30, 120), turn_speed=16, turn_rate=5),
    "turns at full speed": Style(straight=(10, 30), stop_chance=0.25, turn_speed=16, turn_rate=18),
    "hard braking": Style((15, 28), (5, 20), 3.5, 8, 0.7, (3, 15)),
    "long stops": Style(stop_chance=0.6, stop=(60, 240)),
    "instant turns and stops": Style(
        acceleration=AT_ONCE, braking=AT_ONCE, stop_chance=0.3, turn_speed=16, turn_rate=AT_ONCE
    ),
    "traffic": Style(wander=0.04),
}


def velocities(style: Style, random: np.random.Generator) -> Iterator[complex]:
    """The velocity at each tick, without end."""
    speed, course = 0.0, random.uniform(0, 2 * np.pi)

    def go(seconds: float, to_speed: float, turn: float = 0) -> Iterator[complex]:
        nonlocal speed, course
        shares = np.linspace(0, 1, max(1, round(seconds * TICKS)) + 1)[1:]
        yield from (speed + (to_speed - speed) * shares) * np.exp(1j * (course + turn * shares))
        speed, course = to_speed, course + turn

    def reach(target: float) -> Iterator[complex]:
        rate = style.acceleration if target > speed else style.braking
        return go(abs(target - speed) / rate, target)

    while True:
        yield from reach(random.uniform(*style.speed))
        seconds = round(random.uniform(*style.straight))
        for faster, veer in random.normal(0, style.wander, (seconds, 2)):
            yield from go(1, speed * (1 + faster), veer)
        if random.random() < style.stop_chance:
            yield from reach(0)
            yield from go(random.uniform(*style.stop), 0)
        else:
            yield from reach(min(speed, style.turn_speed))
            degrees = random.uniform(*style.turn)
            yield from go(
                degrees / style.turn_rate, speed, np.radians(degrees) * random.choice([-1, 1])
            )


@dataclass(frozen=True)
class Drive:
    """The truth at each second, and a noisy fix of it."""

    position: Points
    velocity: Points
    fixes: Points


def simulate(style: Style, seed: int, seconds: int = 900, noise: float = 5) -> Drive:
    """`noise` is the standard deviation of a fix along each axis."""
    random = np.random.default_rng(seed)
    velocity = np.array(list(islice(velocities(style, random), seconds * TICKS)))
    position = velocity.cumsum()[::TICKS] / TICKS
    east, north = random.normal(0, noise, (2, seconds))
    return Drive(position, velocity[::TICKS], position + east + 1j * north)


def scatter(noise: float, rows: int, seed: int = 3) -> Points:
    """White noise, with that standard deviation along each axis."""
    east, north = np.random.default_rng(seed).normal(0, noise, (2, rows))
    points: Points = east + 1j * north
    return points


def correlated(noise: float, kept: float, rows: int, seed: int = 3) -> Points:
    """AR(1) noise, which keeps that share of its last value."""
    points: Points = lfilter([np.sqrt(1 - kept**2)], [1, -kept], scatter(noise, rows, seed))
    return points


def to_degrees(points: Points, lat: float = 48, lon: float = 11) -> Floats:
    """Rows of latitude and longitude, for points around a place that is far from the poles."""
    lats = lat + points.imag / METRES_PER_DEGREE
    lons = lon + points.real / METRES_PER_DEGREE / np.cos(np.radians(lat))
    return np.column_stack([lats, (lons + 180) % 360 - 180])


def to_metres(track: dict[str, Any], lat: float = 48, lon: float = 11) -> Points:
    """The points of what `gps` gave: the inverse of `to_degrees`."""
    east = ((track["lon"] - lon + 180) % 360 - 180) * np.cos(np.radians(lat))
    points: Points = (east + 1j * (track["lat"] - lat)) * METRES_PER_DEGREE
    return points


def track_at(seconds: NDArray[Any], fixes: Floats, **params: Any) -> dict[str, Any]:
    """The outputs of `gps` for fixes at those times."""
    times = (seconds * 10**9).astype(np.int64).astype("M8[ns]")
    track: dict[str, Any] = sw.Gps(**params).update_many(fixes, times, final=True)
    return track


def follow(fixes: Floats, lag: int = 0) -> dict[str, Any]:
    """The outputs of `gps` for one fix a second."""
    return track_at(np.arange(len(fixes)), fixes, lag=lag)


def error_cut(drive: Drive, lag: int = 0) -> float:
    """The share of the fixes' root-mean-square error that `gps` removes."""
    found = to_metres(follow(to_degrees(drive.fixes), lag))
    error, noise = (np.linalg.norm(points - drive.position) for points in (found, drive.fixes))
    return float(1 - error / noise)


def speed_errors(tracks: pd.DataFrame, lag: int = 0) -> tuple[float, float]:
    """The mean error in m/s against the reported speed, of `gps` and of plain differencing.

    The columns are id, time, lat, lon and speed_kt. Rows over a knot count, after the first.
    """
    errors = []
    for _, rows in tracks.sort_values("time", kind="stable").groupby("id"):
        times = pd.to_datetime(rows["time"]).to_numpy()
        lat, lon, knots = rows[["lat", "lon", "speed_kt"]].to_numpy().T
        found = sw.Gps(lag=lag).update_many(np.column_stack([lat, lon]), times, final=True)["speed"]
        degrees = np.hypot(np.diff(lat), np.diff(lon) * np.cos(np.radians(lat[1:])))
        differenced = degrees * METRES_PER_DEGREE / (np.diff(times) / np.timedelta64(1, "s"))
        speeds = np.column_stack([found[1:], differenced])
        errors.append(np.abs(speeds - KNOT * knots[1:, None])[knots[1:] > 1])
    ours, plain = np.concatenate(errors).mean(axis=0)
    return float(ours), float(plain)
