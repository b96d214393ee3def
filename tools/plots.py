"""Draws the docs' plots from the public data sets, into the folder that it is given."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

import public_data
import stillwell as sw

GREY, BLUE, RED = "#b8b8b8", "#1f6fb2", "#d1342f"
Floats = NDArray[np.float64]


def panels(figure: Figure, titles: list[str], columns: int) -> list[Any]:
    """Bare axes that share their scales, each with a title."""
    grid = figure.subplots(len(titles) // columns, columns, sharex=True, sharey=True, squeeze=False)
    for axes, title in zip(grid.flat, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=9, family="monospace")
        axes.set_axis_off()
    return list(grid.flat)


def by_stage(stage: str, x: Floats, times: Any = None) -> dict[str, Any]:
    """Runs what a title says, which is an operator as Python writes it."""
    stages = {"out": eval(stage, vars(sw)).on("x")}
    if times is None:
        return sw.Pipeline(stages=stages).process({"x": x}, final=True)
    return sw.Pipeline(time="t", stages=stages).process({"t": times, "x": x}, final=True)


def metric(name: str) -> Floats:
    return np.array(pd.read_csv(public_data.folder("nab") / f"{name}.csv")["value"], float)


def temperature() -> tuple[Floats, Any]:
    """A year of hourly readings at New York's JFK airport, and their times."""
    station = pd.read_csv(public_data.DATA / "weather.csv").query("origin == 'JFK'")
    return np.array(station["temp"], float), station["time_hour"].str[:-1].to_numpy("M8[s]")


def smoothers(figure: Figure) -> None:
    x = metric("realAWSCloudwatch/ec2_cpu_utilization_825cc2")[1580:1980]
    titles = [
        "Ema(span=15)",
        "RollingMean(15, center=True)",
        "RollingMedian(15, center=True)",
        "Savgol(21)",
        "Hampel(15, center=True).pick('value')",
        "Kalman(Q=1, R=9, lag=7).pick('x')",
    ]
    for axes, title in zip(panels(figure, titles, 2), titles, strict=True):
        axes.plot(x, ".", color=GREY, markersize=3)
        axes.plot(by_stage(title, x)["out"], color=BLUE, linewidth=1.2)


def detectors(figure: Figure) -> None:
    x = metric("realAWSCloudwatch/rds_cpu_utilization_e47b3b")
    titles = ["Zscore()", "Cusum()", "Ks()", "Bocpd()", "Anomaly()", "Anomaly(threshold=0.5)"]
    for axes, title in zip(panels(figure, titles, 2), titles, strict=True):
        axes.plot(x, color=GREY, linewidth=0.4)
        axes.set_ylim(10, 40)
        for row in np.flatnonzero(by_stage(title, x)["out_alarm"]):
            axes.axvline(row, color=RED, linewidth=1)


def seasons(figure: Figure) -> None:
    x, times = temperature()
    wild = int(np.argmax(np.abs(np.diff(x, 2))))
    shown = slice(wild - 200, wild + 130)
    parts, checked = by_stage("Seasonal('1d')", x, times), by_stage("SensorCheck()", x, times)
    top, bottom = panels(figure, ["Seasonal('1d'): expected and trend", "SensorCheck()"], 1)
    top.plot(x[shown], ".", color=GREY, markersize=3)
    top.plot(parts["out_expected"][shown], color=BLUE, linewidth=1.2)
    top.plot(parts["out_trend"][shown], color="black", linewidth=0.6)
    bottom.plot(x[shown], ".", color=GREY, markersize=3)
    for row in np.flatnonzero(checked["out_alarm"][shown]):
        bottom.plot(row, x[shown][row], "o", color=RED, fillstyle="none", markersize=9)


def tracks(figure: Figure) -> None:
    ships = pd.read_csv(public_data.DATA / "ships.csv", parse_dates=["time"])
    ship = ships[ships["id"] == ships.groupby("id")["speed_kt"].sum().idxmax()]
    fixes, times = ship[["lat", "lon"]].to_numpy(), ship["time"].to_numpy()
    track = sw.Gps().update_many(fixes, times)
    left, right = figure.subplots(1, 2)
    left.plot(fixes[:, 1], fixes[:, 0], ".", color=GREY, markersize=5)
    left.plot(track["lon"], track["lat"], color=BLUE, linewidth=1.2)
    right.plot(times, ship["speed_kt"] * 1852 / 3600, ".", color=GREY, markersize=5)
    right.plot(times[1:], track["speed"][1:], color=BLUE, linewidth=1.2)
    for axes, title in ((left, "Gps(): position"), (right, "Gps(): speed")):
        axes.set_title(title, loc="left", fontsize=9, family="monospace")
        axes.set_axis_off()


def forecasts(figure: Figure) -> None:
    x, _ = temperature()
    first, known, end = 4200, 4344, 4392
    model = sw.HoltWinters(seasonality=24)
    (axes,) = panels(figure, ["HoltWinters(seasonality=24)"], 1)
    axes.plot(range(first, end), x[first:end], ".", color=GREY, markersize=4)
    axes.plot(range(first, known), model.update_many(x[:known])["forecast"][first:], color=BLUE)
    ahead = model.forecast(end - known, level=0.95)
    axes.plot(range(known, end), ahead["forecast"], color=RED, linewidth=1.4)
    axes.fill_between(range(known, end), ahead["lower"], ahead["upper"], color=RED, alpha=0.1, lw=0)


def speed(figure: Figure) -> None:
    """The benchmarks page's ratios to other libraries."""
    page = (Path(__file__).parents[1] / "docs" / "benchmarks.md").read_text()
    rows, labels = [], []
    for title in ("Keyed", "File to file", "One array", "Model"):
        table = page[page.index(f"| {title} |") :].split("\n\n")[0]
        for line in table.splitlines()[2:]:
            row = [cell.strip() for cell in line.replace("`", "").split("|")[1:-1]]
            if row[4]:
                rows.append(row)
                labels.append(f"{title}: {row[0]}, beside {row[2].rstrip(' †✗')}")
    ratios = np.array([float(row[4].rstrip("x").replace(",", "")) for row in rows])
    axes = figure.subplots()
    bars = axes.barh(labels, ratios - 1, left=1, color=np.where(ratios >= 1, BLUE, RED))
    axes.bar_label(bars, [row[4] for row in rows], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(min(0.2, ratios.min() / 2), 10_000), ylim=(len(rows) - 0.4, -0.6))
    axes.tick_params(labelsize=8, length=0, which="both", labelbottom=False)
    axes.spines[:].set_visible(False)


def main() -> None:
    heights: dict[Callable[[Figure], None], float] = {
        smoothers: 4.5,
        detectors: 4.5,
        seasons: 3.2,
        tracks: 3.2,
        forecasts: 2,
        speed: 7,
    }
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for draw, height in heights.items():
        figure = Figure(figsize=(9, height), dpi=100, layout="constrained")
        draw(figure)
        figure.savefig(folder / f"{draw.__name__}.png", metadata={"Software": None})


if __name__ == "__main__":
    main()
