"""Takes the README's picture of the explorer, on made-up readings."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import stillwell as sw
from browser import Browser

PUMPS = 50
BATCHES = 120


def main() -> None:
    stages = {
        "smooth": sw.Ema(alpha=0.1).on("temp"),
        "recent": sw.RollingMean(window=60).on("temp"),
        "spread": sw.Histogram(bins=24).on("temp"),
    }
    random = np.random.default_rng(1)
    pumps = np.arange(10 * PUMPS) % PUMPS
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        sw.Pipeline(key="sensor", stages=stages, store="pumps", workers=2) as pipe,
        sw.serve(pipe) as server,
        Browser() as page,
    ):
        page.set_window_size(1280, 1140)
        page.get(f"{server.url}/#key=pump-17")
        for batch in range(BATCHES):
            temp = 20 + pumps / 10 + random.normal(0, 0.5, len(pumps))
            temp += 2 * (pumps == 17) * (batch > 0.7 * BATCHES)
            frame = {"sensor": [f"pump-{it}" for it in pumps], "temp": temp}
            pipe.process(frame, offsets={"readings": (batch + 1) * len(pumps)})
            pipe.confirm(commit=False)
            time.sleep(0.05)
        page.shows("#fields", "counts")
        picture = page.get_screenshot_as_png()
    Path(sys.argv[1]).write_bytes(picture)


if __name__ == "__main__":
    main()
