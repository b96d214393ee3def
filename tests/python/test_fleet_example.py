"""examples/fleet.toml."""

import numpy as np
import pandas as pd

from support import ROOT, stillwell


def test_each_trip_has_its_origin_its_destination_and_the_zones_on_its_way():
    # From the depot through the centre to the port, and after a stop, back to the open road.
    seconds = np.arange(1200)
    longitude = np.interp(seconds, [100, 500, 800, 920], [4.40, 4.47, 4.47, 4.45])
    noise = np.random.default_rng(0).normal(0, 1e-5, (2, len(seconds)))
    times = pd.Timestamp("2026-03-04", tz="UTC") + pd.to_timedelta(seconds, "s")
    fixes = {"latitude": 51.9 + noise[0], "longitude": longitude + noise[1]}
    pd.DataFrame({"vehicle_id": "van", "timestamp": times, **fixes}).to_csv("in.csv", index=False)
    stillwell("run", ROOT / "examples/fleet.toml", "-i", "in.csv", "-o", "out.csv", "--state", "s")
    trips = pd.read_csv("out.csv")[
        ["trip_origin", "trip_destination", "trip_entries", "trip_zones"]
    ]
    assert trips.to_numpy().tolist() == [["depot", "port", 2, 3], ["port", "road", 0, 1]]
