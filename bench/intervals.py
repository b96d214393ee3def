"""The accuracy of forecasts on hourly weather, and the coverage of their 95% intervals.

Models are fitted to the first half of each station's series, and scored on the second half.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import stillwell as sw
from public_data import DATA

HORIZON = 24


def score(model: sw.Transform, values: NDArray[np.float64]) -> list[float]:
    """The RMSE as a share of that of the last value, and the coverage at 1 and at 24 steps."""
    half = len(values) // 2
    model.update_many(values[:half])
    last = pd.Series(values).ffill().to_numpy()
    rows = []
    for i in range(half, len(values) - HORIZON):
        ahead, actual = model.forecast(HORIZON, level=0.95), values[i : i + HORIZON]
        inside = (ahead["lower"] <= actual) & (actual <= ahead["upper"])
        inside = np.where(np.isnan(actual), np.nan, inside)
        errors = actual[0] - ahead["forecast"][0], actual[0] - last[i - 1]
        rows.append([*np.square(errors), inside[0], inside[-1]])
        model.update(values[i])
    ours, naive, near, far = np.nanmean(rows, axis=0)
    return [np.sqrt(ours / naive), near, far]


def main() -> None:
    weather = pd.read_csv(DATA / "weather.csv")
    print("| Column | Model | RMSE / last value's | Coverage, 1 step | 24 steps |")
    print("|---|---|---|---|---|")
    for column in ("temp", "dewp", "humid", "pressure"):
        scores: dict[str, list[list[float]]] = {}
        for _, station in weather.groupby("origin"):
            values = station[column].to_numpy(float)
            history = values[: len(values) // 2]
            models = {
                "HoltWinters(seasonality=24)": sw.HoltWinters(seasonality=24),
                "HoltWinters.fit(seasonality=24)": sw.HoltWinters.fit(history, seasonality=24),
                "Kalman.fit()": sw.Kalman.fit(history),
            }
            for name, model in models.items():
                scores.setdefault(name, []).append(score(model, values))
        for name, stations in scores.items():
            ratio, near, far = np.mean(stations, axis=0)
            print(f"| {column} | `{name}` | {ratio:.2f} | {near:.1%} | {far:.1%} |")


if __name__ == "__main__":
    main()
