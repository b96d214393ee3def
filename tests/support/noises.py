"""Stationary noise of many kinds, on which every alarm is a false one."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]


def autoregression(shocks: Floats, carry: float) -> Floats:
    """It has the variance of the shocks."""
    values = lfilter([(1 - carry**2) ** 0.5], [1, -carry], shocks[1:], zi=[carry * shocks[0]])[0]
    return np.append(shocks[0], values)


def gaussian(random: Generator, rows: int, carry: float = 0) -> Floats:
    return autoregression(random.normal(size=rows), carry)


def with_seasons(noise: Floats) -> Floats:
    """Adds a season of 24 rows and one of 168."""
    rows = np.arange(len(noise))
    return np.asarray(noise + 10 * np.sin(rows * np.pi / 12) + 3 * np.cos(rows * np.pi / 84))


# Each takes a generator and a number of rows.
NOISES: dict[str, Callable[[Generator, int], Floats]] = {
    "Gaussian": gaussian,
    "AR(1) -0.5": lambda r, n: gaussian(r, n, -0.5),
    "AR(1) 0.2": lambda r, n: gaussian(r, n, 0.2),
    "AR(1) 0.5": lambda r, n: gaussian(r, n, 0.5),
    "AR(1) 0.7": lambda r, n: gaussian(r, n, 0.7),
    "AR(1) 0.9": lambda r, n: gaussian(r, n, 0.9),
    "AR(1) 0.95": lambda r, n: gaussian(r, n, 0.95),
    "AR(1) 0.9 plus white noise": lambda r, n: gaussian(r, n, 0.9) + gaussian(r, n),
    "AR(2) 1.5, -0.6": lambda r, n: lfilter([1], [1, -1.5, 0.6], gaussian(r, n)),
    "moving average of 5": lambda r, n: lfilter(np.ones(5), 1, gaussian(r, n)),
    "Student's t, 3": lambda r, n: r.standard_t(3, n),
    "Cauchy": lambda r, n: r.standard_cauchy(n),
    "uniform": lambda r, n: r.random(n),
    "exponential": lambda r, n: r.exponential(size=n),
    "log-normal": lambda r, n: r.lognormal(size=n),
    "Poisson 0.1": lambda r, n: r.poisson(0.1, n).astype(float),
    "Poisson 3": lambda r, n: r.poisson(3, n).astype(float),
    "rounded": lambda r, n: gaussian(r, n).round(),
    "rounded AR(1) 0.9": lambda r, n: gaussian(r, n, 0.9).round(),
    "AR(1) 0.9 of Student's t, 3": lambda r, n: autoregression(r.standard_t(3, n), 0.9),
    "clustered volatility": lambda r, n: np.exp(gaussian(r, n, 0.98) / 2) * gaussian(r, n),
    "log-normal AR(1) 0.7": lambda r, n: np.exp(gaussian(r, n, 0.7)),
}
