"""Prints the errors of `gps` on real tracks, and on simulated ones with sparse or noisy fixes."""

import numpy as np
import pandas as pd

import public_data
from drives import correlated, speed_errors, to_degrees, track_at

INTERVALS = (1, 5, 30, 300)


def real() -> None:
    print("The mean error in m/s against the reported speed, on rows over one knot.\n")
    print("| Tracks | Differencing | `gps` | `lag=3` |\n|---|---|---|---|")
    for name in ("ships.csv", "flights.csv"):
        tracks = pd.read_csv(public_data.DATA / name)
        found, differenced = speed_errors(tracks)
        print(f"| {name} | {differenced:.2f} | {found:.2f} | {speed_errors(tracks, 3)[0]:.2f} |")


def parked(noise: float, interval: int, kept: float, rows: int = 1000) -> str:
    """The noise is AR(1), and `kept` is its coefficient."""
    fixes = to_degrees(correlated(noise, kept, rows, seed=interval))
    track = track_at(interval * np.arange(rows), fixes, distance=True)
    return f"{np.mean(track['speed'] > 1):.1%}, {track['distance'][-1]:.0f} m"


def main() -> None:
    real()
    print("\nParked for 1,000 fixes: the share of rows over 1 m/s, and the distance.\n")
    print("| Noise |" + "".join(f" Every {interval} s |" for interval in INTERVALS))
    print("|---" * (1 + len(INTERVALS)) + "|")
    for noise, kept in ((5, 0), (20, 0), (50, 0), (20, 0.5), (20, 0.9)):
        name = f"{noise} m, AR(1) {kept}" if kept else f"{noise} m"
        print(f"| {name} |" + "".join(f" {parked(noise, it, kept)} |" for it in INTERVALS))


if __name__ == "__main__":
    main()
