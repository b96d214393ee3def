"""Prints the errors of `gps` on real tracks, and on simulated ones with sparse or noisy fixes."""

import numpy as np
import pandas as pd

import public_data
import stillwell as sw
from drives import speed_errors, to_degrees

INTERVALS = (1, 5, 30, 300)


def real() -> None:
    print("The mean error in m/s against the reported speed, on rows over one knot.\n")
    print("| Tracks | Differencing | `gps` | `lag=3` |\n|---|---|---|---|")
    for name in ("ships.csv", "flights.csv"):
        tracks = pd.read_csv(public_data.DATA / name)
        found, differenced = speed_errors(tracks)
        print(f"| {name} | {differenced:.2f} | {found:.2f} | {speed_errors(tracks, 3)[0]:.2f} |")


def parked(noise: float, interval: int, rows: int = 1000) -> str:
    east, north = np.random.default_rng(interval).normal(0, noise, (2, rows))
    times = (interval * np.arange(rows)).astype("M8[s]")
    track = sw.Gps(distance=True).update_many(to_degrees(east + 1j * north), times)
    return f"{np.mean(track['speed'] > 1):.1%}, {track['distance'][-1]:.0f} m"


def main() -> None:
    real()
    print("\nParked for 1,000 fixes: the share of rows over 1 m/s, and the distance.\n")
    print("| Noise |" + "".join(f" Every {interval} s |" for interval in INTERVALS))
    print("|---" * (1 + len(INTERVALS)) + "|")
    for noise in (5, 20, 50):
        print(f"| {noise} m |" + "".join(f" {parked(noise, it)} |" for it in INTERVALS))


if __name__ == "__main__":
    main()
