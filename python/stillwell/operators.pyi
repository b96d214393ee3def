# Generated from the operators' declarations by `./dev generate`.

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillwell._col import col
from stillwell._operator import Duration, Fittable, Model, Time, TimeUnit, Transform

class _HasGeoInterface(Protocol):
    @property
    def __geo_interface__(self) -> Any: ...

class _AdwinResult(NamedTuple):
    score: float
    alarm: bool | None

class Adwin(Transform):
    """Detects a change of the mean by an adaptive window, as River's does."""

    def __init__(
        self,
        delta: float = 0.002,
        *,
        clock: int = 32,
        max_buckets: int = 5,
        min_window_length: int = 5,
        grace_period: int = 10,
        max_rows: int = 1000000000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _AdwinResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _AnomalyResult(NamedTuple):
    score: float
    alarm: bool | None

class Anomaly(Transform):
    """Detects what a series has not done before, with no knowledge of it."""

    def __init__(
        self,
        threshold: float | None = None,
        *,
        memory: int = 4096,
        cooldown: int = 64,
        warmup: int = 100,
        false_alarm_rate: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _AnomalyResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Atr(Transform):
    """Wilder's average true range, of the inputs high, low and close."""

    def __init__(self, window: int = 14) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _BocpdResult(NamedTuple):
    score: float
    alarm: bool | None
    age: float

class Bocpd(Transform):
    """Detects a change of level, trend or noise, and says when it happened."""

    def __init__(
        self,
        hazard: float = 0.0001,
        *,
        threshold: float = 0.9,
        min_size: int = 5,
        trend: float = 0.1,
        outliers: float = 0.01,
        memory: int = 250,
        max_runs: int = 24,
        false_alarm_rate: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _BocpdResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _BollingerResult(NamedTuple):
    upper: float
    middle: float
    lower: float

class Bollinger(Transform):
    """Bollinger bands around a window's mean."""

    def __init__(
        self,
        window: float | Duration = 20,
        *,
        deviations: float = 2.0,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _BollingerResult | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Changed(Transform):
    """Whether a number or text differs from the last one reported."""

    def __init__(self, deadband: float = 0.0, *, as_text: bool = False) -> None: ...
    def update(
        self,
        x: float | str | None = ...,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> bool | None: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.bool_]: ...

class CircularMean(Transform):
    """The mean direction of angles, such as the wind's."""

    def __init__(
        self,
        window: float | Duration | None = None,
        *,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        period: float = 360.0,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Count(Transform):
    """The number of rows, or of values, so far."""

    def __init__(self) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _CovarianceResult(NamedTuple):
    cov: float
    corr: float

class Covariance(Transform):
    """The covariance and correlation of two inputs."""

    def __init__(
        self,
        window: float | Duration | None = None,
        *,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        adjust: bool = True,
        ddof: int = 1,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _CovarianceResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _CusumResult(NamedTuple):
    score: float
    alarm: bool | None

class Cusum(Transform):
    """Detects a lasting rise or fall of the level."""

    def __init__(
        self,
        drift: float = 0.5,
        *,
        threshold: float = 12.0,
        clip: float = 3.0,
        warmup: int = 30,
        mean: float | None = None,
        std: float | None = None,
        autocorrelation: float | None = None,
        false_alarm_rate: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _CusumResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Delta(Transform):
    """The change since an earlier value."""

    def __init__(
        self,
        periods: float | Duration = 1,
        *,
        mode: Literal["difference", "percent", "rate", "counter"] = "difference",
        max_rows: int = 100000000,
        wrap: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Distinct(Transform):
    """The number of distinct numbers or texts so far."""

    def __init__(self, precision: int = 14, *, as_text: bool = False) -> None: ...
    def update(
        self,
        x: float | str | None = ...,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Elapsed(Transform):
    """The seconds since the previous row, or since a flag became true."""

    def __init__(self) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Ema(Transform):
    """The exponentially weighted moving average."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        adjust: bool = True,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class EwStd(Transform):
    """The exponentially weighted standard deviation."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        adjust: bool = True,
        bias: bool = False,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class EwSum(Transform):
    """The exponentially weighted sum."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class EwVar(Transform):
    """The exponentially weighted variance."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        adjust: bool = True,
        bias: bool = False,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Expr(Transform):
    """A formula over a row's columns."""

    def __init__(self, expression: str) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> Any: ...

class FillForward(Transform):
    """The last value that was not missing."""

    def __init__(self, limit: float | Duration | None = None) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class First(Transform):
    """The first value that was not missing."""

    def __init__(self) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _HampelResult(NamedTuple):
    value: float
    outlier: bool | None

class Hampel(Transform):
    """Replaces outliers by the median of their window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        threshold: float = 3.0,
        tolerance: float = 0.0,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _HampelResult | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Histogram(Transform):
    """Counts values in bins, and ranks each among those before it."""

    def __init__(
        self,
        edges: ArrayLike | None = None,
        *,
        bins: int | None = None,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Increase(Transform):
    """A counter's total increase, across resets."""

    def __init__(self, wrap: float | None = None) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Integral(Transform):
    """The integral of a signal over time, such as energy from power."""

    def __init__(
        self,
        per: float | Duration = "1s",
        *,
        method: Literal["trapezoid", "step"] = "trapezoid",
        max_gap: float | Duration | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _KsResult(NamedTuple):
    score: float
    pvalue: float
    alarm: bool | None

class Ks(Transform):
    """Detects any change of distribution, by a Kolmogorov-Smirnov test."""

    def __init__(
        self,
        window: int = 50,
        *,
        reference_size: int = 200,
        alpha: float = 1e-05,
        reference: Literal["sliding", "frozen", "history"] = "sliding",
        sample: ArrayLike | None = None,
        false_alarm_rate: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _KsResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Lag(Transform):
    """An earlier value."""

    def __init__(self, periods: float | Duration = 1, *, max_rows: int = 100000000) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Last(Transform):
    """The latest value that was not missing."""

    def __init__(self) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _MacdResult(NamedTuple):
    macd: float
    signal: float
    histogram: float

class Macd(Transform):
    """Moving average convergence/divergence."""

    def __init__(self, fast: int = 12, *, slow: int = 26, signal: int = 9) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _MacdResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Max(Transform):
    """The largest value so far."""

    def __init__(self) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Mean(Transform):
    """The average of all values so far."""

    def __init__(self, weight: str | None = None) -> None: ...
    def update(
        self, x: Any = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Min(Transform):
    """The smallest value so far."""

    def __init__(self) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _MomentsResult(NamedTuple):
    count: float  # type: ignore[assignment]
    sum: float
    mean: float
    var: float
    std: float
    skew: float
    kurt: float
    min: float
    max: float

class Moments(Transform):
    """The count, sum, mean, spread, shape and range so far."""

    def __init__(self, ddof: int = 1, *, bias: bool = False) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _MomentsResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _PageHinkleyResult(NamedTuple):
    score: float
    alarm: bool | None

class PageHinkley(Transform):
    """Detects a rise or fall of the mean, as River's does."""

    def __init__(
        self,
        min_instances: int = 30,
        *,
        delta: float = 0.005,
        threshold: float = 50.0,
        alpha: float = 0.9999,
        mode: Literal["up", "down", "both"] = "both",
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _PageHinkleyResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Quantile(Transform):
    """A quantile of all values so far, from a sketch."""

    def __init__(self, q: float = 0.5, *, size: int = 1000) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingMax(Transform):
    """The greatest value in a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingMean(Transform):
    """The mean of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingMedian(Transform):
    """The median of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingMin(Transform):
    """The least value in a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingQuantile(Transform):
    """A quantile of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        q: float = 0.5,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingStd(Transform):
    """The standard deviation of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        ddof: int = 1,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingSum(Transform):
    """The sum of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingVar(Transform):
    """The variance of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
        ddof: int = 1,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class RollingWeighted(Transform):
    """A weighted sum or mean of a window."""

    def __init__(
        self,
        weights: ArrayLike | None = None,
        *,
        kernel: Literal["none", "gaussian", "triangular"] = "none",
        window: float | Duration | None = None,
        std: float | Duration | None = None,
        normalize: bool = False,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Rsi(Transform):
    """Wilder's relative strength index."""

    def __init__(self, window: int = 14) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class Savgol(Transform):
    """Smooths, or differentiates, by a polynomial around each row."""

    def __init__(
        self, window: int, *, order: int = 2, deriv: int = 0, delta: float = 1.0
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _SeasonalResult(NamedTuple):
    score: float
    residual: float
    expected: float
    trend: float
    season: float

class Seasonal(Transform):
    """Splits a series into a trend, seasons and a residual."""

    def __init__(
        self,
        periods: float | Duration | Sequence[float | Duration] = ["1d", "7d"],
        *,
        cycles: int = 8,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _SeasonalResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _SensorCheckResult(NamedTuple):
    score: float
    alarm: bool | None
    spike: bool | None
    step: bool | None
    stuck: bool | None

class SensorCheck(Transform):
    """Finds spikes, steps and stuck values, with no tuning."""

    def __init__(self, threshold: float = 1.0) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _SensorCheckResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Sum(Transform):
    """The sum of all values so far."""

    def __init__(self) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class _ThresholdResult(NamedTuple):
    active: bool | None
    started: bool | None
    stopped: bool | None

class Threshold(Transform):
    """Whether a value is past a level, with hysteresis and debounce."""

    def __init__(
        self,
        above: float | col | None = None,
        *,
        below: float | col | None = None,
        hold: float | Duration = 1,
        invert: bool = False,
    ) -> None: ...
    def update(
        self, x: Any = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _ThresholdResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class TimeMean(Transform):
    """The time-weighted mean, for values at irregular times."""

    def __init__(
        self,
        method: Literal["trapezoid", "step"] = "trapezoid",
        *,
        max_gap: float | Duration | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> float: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> NDArray[np.float64]: ...

class TopK(Transform):
    """The most frequent numbers or texts so far, with their counts."""

    def __init__(self, k: int = 3, *, size: int = 200, as_text: bool = False) -> None: ...
    def update(
        self,
        x: float | str | None = ...,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _ZscoreResult(NamedTuple):
    score: float
    alarm: bool | None

class Zscore(Transform):
    """Scores each value by its distance from the values before it."""

    def __init__(
        self,
        window: float | Duration | None = None,
        *,
        robust: bool = False,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | Duration | None = None,
        threshold: float = 5.0,
        min_periods: int | None = None,
        max_rows: int = 100000000,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _ZscoreResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _BayesianRegressionResult(NamedTuple):
    prediction: float
    std: float

class BayesianRegression(Model):
    """Linear regression that says how sure each prediction is."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        beta: float | None = None,
        forgetting: float = 1.0,
        intercept: bool = True,
    ) -> None: ...
    def update(
        self,
        x: ArrayLike,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> _BayesianRegressionResult: ...
    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _GeofenceResult(NamedTuple):
    inside: bool | None
    entered: bool | None
    left: bool | None

class Geofence(Transform):
    """Whether a fix is in an area, and when it enters or leaves."""

    def __init__(
        self,
        polygons: str | PathLike[str] | dict[str, Any] | list[Any] | _HasGeoInterface | None = None,
        *,
        circles: ArrayLike | None = None,
        label: str | None = None,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _GeofenceResult | Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Gps(Transform):
    """A vehicle's position, speed and heading, from noisy fixes."""

    def __init__(
        self,
        lag: int = 0,
        *,
        accuracy: float | None = None,
        gate: float = 25.0,
        max_speed: float | None = None,
        distance: bool | None = None,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _HalfSpaceTreesResult(NamedTuple):
    score: float
    alarm: bool | None

class HalfSpaceTrees(Transform):
    """Detects rows whose features are unusual together."""

    def __init__(
        self,
        n_trees: int = 10,
        *,
        height: int = 8,
        window_size: int = 250,
        limits: ArrayLike | None = None,
        seed: int = 0,
        tolerance: float = 4.0,
        threshold: float | None = None,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _HalfSpaceTreesResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _HoltWintersResult(NamedTuple):
    forecast: float
    residual: float

class HoltWinters(Fittable):
    """Forecasts from a smoothed level, trend and season."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        beta: float | None = None,
        gamma: float | None = None,
        seasonality: int = 0,
        multiplicative: bool = False,
        damping: float = 1.0,
        horizon: int = 1,
        step: float | Duration | None = None,
        initial_level: float | None = None,
        initial_trend: float | None = None,
        initial_seasonal: ArrayLike | None = None,
        initial_error: float | None = None,
        average_season: bool | None = None,
        gate: float | None = None,
    ) -> None: ...
    def update(
        self, x: float | None = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> _HoltWintersResult: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Kalman(Fittable):
    """The linear Kalman filter."""

    def __init__(
        self,
        F: ArrayLike = 1.0,
        *,
        H: ArrayLike = 1.0,
        Q: ArrayLike = 1.0,
        R: ArrayLike = 1.0,
        x0: ArrayLike = 0.0,
        P0: ArrayLike | None = None,
        B: ArrayLike | None = None,
        gate: float | None = None,
        max_gated: int = 10,
        lag: int = 0,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class Kinematic(Fittable):
    """Position, velocity and acceleration, over irregular time."""

    def __init__(
        self,
        order: int = 1,
        *,
        Q: float = 1.0,
        R: ArrayLike = 1.0,
        measures: ArrayLike = 0.0,
        x0: ArrayLike = 0.0,
        P0: ArrayLike | None = None,
        gate: float | None = None,
        max_gated: int = 10,
        lag: int = 0,
    ) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _LinearRegressionResult(NamedTuple):
    prediction: float
    residual: float

class LinearRegression(Model):
    """Linear regression by gradient descent."""

    def __init__(
        self,
        optimizer: Literal["sgd", "adagrad", "adam"] = "sgd",
        *,
        lr: float | None = None,
        intercept_lr: float | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        standardize: bool = True,
        limit_step: bool = True,
        clip_gradient: float | None = None,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        eps: float = 1e-08,
        categorical: str | list[str] | tuple[str, ...] | None = None,
        buckets: int | None = None,
        label_by: str | None = None,
        wait: float | Duration | None = None,
        max_rows: int | None = None,
    ) -> None: ...
    def update(
        self,
        x: Any,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> _LinearRegressionResult: ...
    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _LogisticRegressionResult(NamedTuple):
    prediction: float
    label: bool | None

class LogisticRegression(Model):
    """Tells two classes apart, by gradient descent."""

    def __init__(
        self,
        optimizer: Literal["sgd", "adagrad", "adam"] = "sgd",
        *,
        lr: float | None = None,
        intercept_lr: float | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        standardize: bool = True,
        limit_step: bool = True,
        clip_gradient: float | None = None,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        eps: float = 1e-08,
        categorical: str | list[str] | tuple[str, ...] | None = None,
        buckets: int | None = None,
        label_by: str | None = None,
        wait: float | Duration | None = None,
        max_rows: int | None = None,
    ) -> None: ...
    def update(
        self,
        x: Any,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> _LogisticRegressionResult: ...
    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _MetricsResult(NamedTuple):
    mae: float
    rmse: float
    r2: float
    accuracy: float
    log_loss: float

class Metrics(Model):
    """How good a model's predictions have been so far."""

    def __init__(
        self,
        task: Literal["regression", "classification"] = "regression",
        *,
        forgetting: float = 1.0,
    ) -> None: ...
    def update(
        self,
        x: ArrayLike,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> _MetricsResult: ...
    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class _RlsResult(NamedTuple):
    prediction: float
    residual: float

class Rls(Model):
    """Linear regression by recursive least squares."""

    def __init__(
        self, forgetting: float = 1.0, *, l2: float = 0.0, intercept: bool = True
    ) -> None: ...
    def update(
        self,
        x: ArrayLike,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> _RlsResult: ...
    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...

class StandardScaler(Transform):
    """Scales each input to mean 0 and variance 1."""

    def __init__(self, n_features: int | None = None, *, with_std: bool = True) -> None: ...
    def update(
        self, x: ArrayLike = ..., time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any: ...
    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> dict[str, NDArray[Any]]: ...
