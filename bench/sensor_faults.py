"""Sensor faults injected into hourly weather: `sensor_check` beside `anomaly` and a baseline."""

import numpy as np
from numpy.typing import NDArray

import faults
import public_data
import stillwell as sw

RUNS = 20
#: The constants of `sensor_check` were chosen with other places for the faults.
SEED = 1000
ROWS = {
    "stuck": "Stuck for 48 rows",
    "spike": "A spike of 5 s",
    "step": "A step of 2 s, for 336 rows",
    "swap": "The day's highest value at the hour of its lowest",
}


def sensor_check(values: faults.Floats, times: faults.Times) -> NDArray[np.bool_]:
    return sw.SensorCheck().update_many(values, times)["alarm"]


def anomaly(values: faults.Floats, _times: faults.Times) -> NDArray[np.bool_]:
    return sw.Anomaly().update_many(values)["alarm"]


def print_table(series: list[faults.Series]) -> None:
    detectors: list[faults.Detector] = [anomaly, faults.baseline, sensor_check]
    results = [faults.measure_all(detector, series, RUNS, SEED).mean() for detector in detectors]
    print("| Fault | Within | `anomaly` | Baseline | `sensor_check` |\n|---|---|---|---|---|")
    for kind, title in ROWS.items():
        found = " | ".join(f"{result[kind]:.1%}" for result in results)
        print(f"| {title} | {faults.WITHIN[kind]} rows | {found} |")
    alarms = " | ".join(f"{result['alarms']:.1f}" for result in results)
    print(f"| Alarms in a year of the untouched series | | {alarms} |")


def main() -> None:
    path = public_data.DATA / "weather.csv"
    if not path.exists():
        raise SystemExit(f"{path} is absent; set STILLWELL_DATA to its folder")
    print_table(faults.weather(path))
    print("\nTemperature and dew point in whole degrees Celsius:\n")
    print_table(faults.in_whole_celsius(faults.weather(path, ["temp", "dewp"])))


if __name__ == "__main__":
    main()
