"""The job that the tests of crashes run, and its input."""

import filecmp

import numpy as np

from support import stillwell

JOB = [
    *("run", "--input", "in.csv", "--key", "sensor", "--time", "ts"),
    *("--stage", "smooth=ema(x, halflife=10m) | cusum(warmup=5)"),
    *("--stage", "spread=rolling_std(x, window=8)"),
    *("--stage", "level=kalman(x, Q=0.1, pick=x) | ks(window=4, reference_size=8, pick=pvalue)"),
]
DURABLE = [*JOB, "--output", "out.csv", "--rejects", "bad.csv"]


def write_input(rows):
    generator = np.random.default_rng(1)
    keys, values = generator.integers(0, 600, rows), generator.normal(size=rows).round(3).tolist()
    values[5::1000] = ["broken"] * len(values[5::1000])
    with open("in.csv", "w") as file:
        file.write("sensor,ts,x\n")
        file.writelines(
            f"s{k},{i},{x}\n" for i, (k, x) in enumerate(zip(keys, values, strict=True))
        )
    stillwell(*JOB, "--output", "unbroken.csv", "--rejects", "unbroken-bad.csv")


def assert_unbroken():
    assert filecmp.cmp("out.csv", "unbroken.csv", shallow=False)
    assert filecmp.cmp("bad.csv", "unbroken-bad.csv", shallow=False)
