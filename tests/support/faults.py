"""The sensor-fault benchmark: faults injected into real series, and a baseline detector."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
#: Gives each row's alarm, from the values and their times.
Detector = Callable[[Floats, Times], NDArray[np.bool_]]

FIRST_ROW = 900
SPACING = 1100
STUCK_ROWS = 48
STEP_ROWS = 336
#: Each kind of fault, and the rows within which it must be found.
WITHIN = {"stuck": 48, "spike": 2, "step": 48, "swap": 2}


@dataclass(frozen=True)
class Series:
    name: str
    values: Floats
    times: Times

    @cached_property
    def spread(self) -> float:
        """The standard deviation about the centred 30-day mean."""
        x = pd.Series(self.values, self.times)
        return float((x - x.rolling("30D", center=True).mean()).std())

    @property
    def years(self) -> float:
        return float((self.times[-1] - self.times[0]) / np.timedelta64(365, "D"))


def weather(path: Path, columns: Iterable[str] = ("temp", "dewp", "pressure")) -> list[Series]:
    """Each column of each station, without its missing rows."""
    table = pd.read_csv(path, parse_dates=["time_hour"])
    series = []
    for column in columns:
        for station, rows in table.dropna(subset=column).groupby("origin"):
            times = rows["time_hour"].dt.tz_localize(None).to_numpy("M8[ns]")
            series.append(Series(f"{station} {column}", rows[column].to_numpy(float), times))
    return series


def in_whole_celsius(series: Iterable[Series]) -> list[Series]:
    """Series in Fahrenheit, as a station that rounds to degrees Celsius would report them."""
    return [Series(one.name, np.round((one.values - 32) / 1.8), one.times) for one in series]


def inject(series: Series, kind: str, random: np.random.Generator) -> tuple[Floats, list[int]]:
    """The values with faults of one kind, and the first row of each fault."""
    x = series.values.copy()
    starts = []
    for base in range(FIRST_ROW, len(x) - STEP_ROWS - 200, SPACING):
        row = base + int(random.integers(200))
        size = series.spread * random.choice([-1, 1])
        if kind == "stuck":
            x[row : row + STUCK_ROWS] = x[row]
        elif kind == "spike":
            x[row] += 5 * size
        elif kind == "step":
            x[row : row + STEP_ROWS] += 2 * size
        else:  # The day's highest value, at the hour of its lowest.
            day = x[row : row + 24]
            row += int(day.argmin())
            x[row] = day.max()
        starts.append(row)
    return x, starts


def measure(detector: Detector, series: Series, runs: int, seed: int = 0) -> dict[str, float]:
    """The share of each kind of fault that is found, and the alarms in an untouched year."""
    random = np.random.default_rng(seed)
    result = {}
    for kind, within in WITHIN.items():
        found = []
        for _ in range(runs):
            values, starts = inject(series, kind, random)
            alarms = detector(values, series.times)
            found += [alarms[row : row + within].any() for row in starts]
        result[kind] = float(np.mean(found))
    result["alarms"] = float(detector(series.values, series.times).sum() / series.years)
    return result


def measure_all(detector: Detector, series: list[Series], runs: int, seed: int = 0) -> pd.DataFrame:
    """One row for each series."""
    rows = [measure(detector, one, runs, seed + i) for i, one in enumerate(series)]
    return pd.DataFrame(rows, [one.name for one in series])


def baseline(values: Floats, times: Times) -> NDArray[np.bool_]:
    """The z-score of the hourly change less its median at that hour over 21 days, cut at 7, or 16
    equal values. There is at most one alarm in 24 rows."""
    change = pd.Series(values).diff()
    by_hour = change.groupby(pd.DatetimeIndex(times).hour)
    error = change - by_hour.transform(lambda x: x.shift().rolling(21, min_periods=7).median())
    score = error / error.shift().rolling(21 * 24, min_periods=7 * 24).std()
    is_stuck = (change == 0).rolling(15).sum() == 15
    alarms = np.zeros(len(values), bool)
    for row in np.flatnonzero((score.abs() > 7) | is_stuck):
        alarms[row] = not alarms[max(0, row - 23) : row].any()
    return alarms
