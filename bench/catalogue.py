"""Each operator beside the usual way to do its work in Python.

Neither side has keys here. The operators that are missing are in bench/peers.py.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from filterpy.common import kinematic_kf
from river import anomaly, drift, linear_model, metrics, optim, preprocessing, stats, time_series

import stillwell as sw
from contest import Contest, Side, report, scaled

ROWS = max(50_000, scaled(1_000_000))
SLOW_ROWS = scaled(5_000)
WINDOW = 100
RANDOM = np.random.default_rng(1)
FEATURES = RANDOM.normal(size=(ROWS, 4))
X = FEATURES[:, 0].copy()
Y = FEATURES.sum(axis=1) + RANDOM.normal(size=ROWS)
SECONDS = np.arange(ROWS).astype("M8[s]")
GAPPY = np.where(X > 1, np.nan, X)
ROLLING = [sw.RollingSum, sw.RollingVar, sw.RollingMin]

Make = Callable[[], Any]


def ours(make: Make, *arrays: Any, output: str | None = None) -> Side:
    def run() -> Any:
        out = make().update_many(*(arrays or [X]), final=True)
        return out if output is None else out[output]

    return Side(run, len(arrays[0]) if arrays else ROWS)


def against(name: str, peer: Side, make: Make, side: Side, same: bool = True) -> Contest:
    return Contest(f"`{make().description['op']}`", side, {name: peer}, same_method=same)


def by_array(name: str, peer: Make, make: Make, *arrays: Any, output: str | None = None) -> Contest:
    return against(name, Side(peer, ROWS), make, ours(make, *arrays, output=output))


def arrays() -> Iterator[Contest]:
    """Peers that take a whole array at once, and keep no state."""
    x, y, column = pd.Series(X), pd.Series(Y), pl.Series(X)
    pair = np.asfortranarray(np.column_stack([X, Y]))
    yield by_array("pandas", pd.Series(GAPPY).ffill, sw.FillForward, GAPPY)

    def latch() -> Any:
        return pd.Series(np.where(X > 1, 1, np.where(X < -1, 0, np.nan))).ffill().fillna(0)

    yield by_array("pandas", latch, partial(sw.Threshold, above=1, below=-1), output="active")
    yield by_array("pandas", x.expanding().mean, sw.Mean)

    def moments() -> Any:
        names = ["count", "sum", "mean", "var", "std", "skew", "kurt", "min", "max"]
        return x.expanding().agg(names)["var"]

    yield by_array("pandas", moments, sw.Moments, output="var")

    def correlation() -> Any:
        x.rolling(WINDOW).cov(y)
        return x.rolling(WINDOW).corr(y)

    yield by_array("pandas", correlation, partial(sw.Covariance, WINDOW), pair, output="corr")
    for name, kind in {"var": sw.EwVar, "std": sw.EwStd, "sum": sw.EwSum}.items():
        yield by_array("pandas", getattr(x.ewm(alpha=0.1), name), partial(kind, alpha=0.1))
    for rolling in ROLLING:
        peer = partial(getattr(column, rolling(WINDOW).description["op"]), WINDOW)
        yield by_array("Polars", peer, partial(rolling, WINDOW))
    peer = partial(column.rolling_quantile, 0.9, "linear", WINDOW)
    yield by_array("Polars", peer, partial(sw.RollingQuantile, WINDOW, q=0.9))

    def hampel() -> Any:
        windows = np.lib.stride_tricks.sliding_window_view(X, 7)
        median = np.median(windows, axis=1)
        spread = 1.482602218505602 * np.median(np.abs(windows - median[:, None]), axis=1)
        return np.append(X[:6], np.where(np.abs(X[6:] - median) > 3 * spread, median, X[6:]))

    yield by_array("NumPy", hampel, partial(sw.Hampel, 7), output="value")
    ranks = Side(x.expanding().rank, ROWS)
    yield against("pandas", ranks, sw.Histogram, ours(sw.Histogram), same=False)


def loop(make: Make, step: Callable[..., Any], *columns: list[Any]) -> Side:
    """A peer that takes a row at a time."""

    def run() -> list[Any]:
        model = make()
        return [step(model, *row) for row in zip(*columns, strict=True)]

    return Side(run, SLOW_ROWS)


def rows() -> Iterator[Contest]:
    """Peers that keep a state, as Stillwell does."""
    xs, ys = X[:SLOW_ROWS].tolist(), Y[:SLOW_ROWS].tolist()
    dicts = [dict(enumerate(row)) for row in FEATURES[:SLOW_ROWS].tolist()]
    few = X[: ROWS // 10]

    def detect(model: Any, x: float) -> Any:
        model.update(x)
        return model.drift_detected

    def estimate(model: Any, *row: float) -> Any:
        model.update(*row)
        return model.get()

    def learn(ask: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        def step(model: Any, x: Any, *target: Any) -> Any:
            answer = ask(model, x)
            model.learn_one(x, *target)
            return answer

        return step

    def standardised(model: Any) -> Make:
        return lambda: preprocessing.StandardScaler() | model(optim.SGD(0.01))

    yield against(
        "River", loop(stats.Quantile, estimate, xs), sw.Quantile, ours(sw.Quantile), False
    )
    hinkley, adwin = loop(drift.PageHinkley, detect, xs), loop(drift.ADWIN, detect, xs)
    yield against("River", hinkley, sw.PageHinkley, ours(sw.PageHinkley, output="alarm"))
    yield against("River", adwin, sw.Adwin, ours(sw.Adwin, output="alarm"))
    yield against("River's PageHinkley", hinkley, sw.Cusum, ours(sw.Cusum), False)
    yield against("River's ADWIN", adwin, sw.Bocpd, ours(sw.Bocpd, few), False)

    score = learn(lambda model, x: model.score_one(x))
    trees = loop(anomaly.HalfSpaceTrees, score, dicts)
    yield against(
        "River", trees, sw.HalfSpaceTrees, ours(sw.HalfSpaceTrees, FEATURES[: len(few)]), False
    )
    trees = loop(anomaly.HalfSpaceTrees, score, [{0: x} for x in xs])
    yield against("River's HalfSpaceTrees", trees, sw.Anomaly, ours(sw.Anomaly), False)

    predict = learn(lambda model, x: model.predict_one(x))
    chance = learn(lambda model, x: model.predict_proba_one(x)[True])
    bayesian = loop(linear_model.BayesianLinearRegression, predict, dicts, ys)
    labels = [y > 0 for y in ys]
    models: list[tuple[Side, Make, Any]] = [
        (bayesian, partial(sw.Rls, l2=1, intercept=False), Y),
        (bayesian, partial(sw.BayesianRegression, beta=1, intercept=False), Y),
        (
            loop(standardised(linear_model.LinearRegression), predict, dicts, ys),
            partial(sw.LinearRegression, lr=0.01),
            Y,
        ),
        (
            loop(standardised(linear_model.LogisticRegression), chance, dicts, labels),
            partial(sw.LogisticRegression, lr=0.01),
            Y > 0,
        ),
    ]
    for peer, make, target in models:
        yield against("River", peer, make, ours(make, FEATURES, target, output="prediction"))
    peer = loop(preprocessing.StandardScaler, learn(lambda it, x: it.transform_one(x)[0]), dicts)
    yield against(
        "River", peer, sw.StandardScaler, ours(sw.StandardScaler, FEATURES, output="value0")
    )
    peer = loop(metrics.MAE, estimate, ys, xs)
    yield against("River's MAE", peer, sw.Metrics, ours(sw.Metrics, X, Y, output="mae"))

    def forecast(model: Any, row: int, x: float) -> Any:
        expected = model.forecast(1)[0] if row >= 2 else np.nan
        model.learn_one(x)
        return expected

    peer = loop(partial(time_series.HoltWinters, 0.3), forecast, list(range(SLOW_ROWS)), xs)
    fixed = partial(sw.HoltWinters, 0.3)
    yield against("River", peer, fixed, ours(fixed, output="forecast"))

    def track(model: Any, z: Any) -> None:
        model.predict()
        model.update(z)

    peer = loop(partial(kinematic_kf, 1, 1), track, xs)
    yield against("FilterPy", peer, sw.Kinematic, ours(sw.Kinematic, X, SECONDS), False)
    fixes = FEATURES[: len(few), :2] * 5e-5
    peer = loop(partial(kinematic_kf, 2, 1, dim_z=2), track, list(fixes[:SLOW_ROWS]))
    yield against("FilterPy", peer, sw.Gps, ours(sw.Gps, fixes, SECONDS[: len(few)]), False)


def main() -> None:
    peers = ("numpy", "pandas", "polars", "river", "filterpy")
    print(", ".join(f"{name} {version(name)}" for name in peers))
    report("Operator", [*arrays(), *rows()])


if __name__ == "__main__":
    main()
