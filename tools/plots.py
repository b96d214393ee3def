"""Draws the docs' plots, into the folder that it is given."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import drives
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


def by_stage(stage: str, x: Floats) -> dict[str, Any]:
    """Runs what a title says, which is an operator as Python writes it."""
    return sw.Pipeline(stages={"out": eval(stage, vars(sw)).on("x")}).process({"x": x}, final=True)


def smoothers(figure: Figure, random: np.random.Generator) -> None:
    rows = np.arange(300)
    x = 3 * np.exp(-(((rows - 70) / 12) ** 2)) + 3 * (rows > 170) + random.normal(0, 0.3, 300)
    x[[125, 240]] += [5, -5]
    titles = [
        "Ema(span=15)",
        "RollingMean(15, center=True)",
        "RollingMedian(15, center=True)",
        "Savgol(21)",
        "Hampel(15, center=True).pick('value')",
        "Kalman(Q=0.01, R=0.09, gate=16, lag=7).pick('x')",
    ]
    for axes, title in zip(panels(figure, titles, 2), titles, strict=True):
        axes.plot(x, ".", color=GREY, markersize=3)
        axes.plot(by_stage(title, x)["out"], color=BLUE, linewidth=1.4)


def detectors(figure: Figure, random: np.random.Generator) -> None:
    rows = np.arange(3000)
    level = 1.5 * (rows >= 1200) + 8 * (rows == 600)
    x = level + random.normal(0, np.where(rows >= 2100, 3, 1))
    titles = ["Zscore()", "Cusum()", "Ks()", "Bocpd()", "Adwin()", "Anomaly()"]
    for axes, title in zip(panels(figure, titles, 2), titles, strict=True):
        axes.plot(x, color=GREY, linewidth=0.4)
        for row in np.flatnonzero(by_stage(title, x)["out_alarm"]):
            axes.axvline(row, color=RED, linewidth=1.2)


def tracks(figure: Figure, random: np.random.Generator) -> None:
    drive = drives.simulate(drives.STYLES["city"], seed=int(random.integers(100)), seconds=75)
    lags = [0, 5]
    titles = [f"Gps(lag={lag})" for lag in lags]
    for axes, lag in zip(panels(figure, titles, 2), lags, strict=True):
        track = drives.to_metres(drives.follow(drives.to_degrees(drive.fixes), lag))
        axes.plot(drive.position.real, drive.position.imag, color="black", linewidth=0.5)
        axes.plot(drive.fixes.real, drive.fixes.imag, ".", color=GREY, markersize=5)
        axes.plot(track.real, track.imag, color=BLUE, linewidth=1.4)
        corner = drive.position[np.abs(np.diff(np.angle(drive.velocity[5:]))).argmax() + 5]
        axes.set(xlim=corner.real + np.array([-170, 40]), ylim=corner.imag + np.array([-25, 110]))
        axes.set_aspect("equal")


def forecasts(figure: Figure, random: np.random.Generator) -> None:
    rows = np.arange(24 * 8)
    x = rows / 30 + 2 * np.sin(rows * np.pi / 12) ** 3 + random.normal(0, 0.3, len(rows))
    known = 24 * 6
    model = sw.HoltWinters(alpha=0.1, beta=0.02, seasonality=24)
    (axes,) = panels(figure, ["HoltWinters(alpha=0.1, beta=0.02, seasonality=24)"], 1)
    axes.plot(x, ".", color=GREY, markersize=4)
    axes.plot(model.update_many(x[:known])["forecast"], color=BLUE, linewidth=1.4)
    axes.plot(rows[known:], model.forecast(len(rows) - known), color=RED, linewidth=1.4)


def speed(figure: Figure, _: np.random.Generator) -> None:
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
    heights: dict[Callable[[Figure, np.random.Generator], None], float] = {
        smoothers: 4.5,
        detectors: 4.5,
        tracks: 3.2,
        forecasts: 2,
        speed: 7,
    }
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for draw, height in heights.items():
        figure = Figure(figsize=(9, height), dpi=100, layout="constrained")
        draw(figure, np.random.default_rng(1))
        figure.savefig(folder / f"{draw.__name__}.png", metadata={"Software": None})


if __name__ == "__main__":
    main()
