# Generated from the operators' declarations by `./dev generate`.

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillwell._operator import Duration, Model, Time, Transform

class Changed(Transform):
    """Whether a number or text differs from the last one reported."""

    def __init__(self, deadband: float = 0.0, *, as_text: bool = False) -> None: ...
    def update(self, x: float | str | None, time: Time | None = None) -> bool | None: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> NDArray[np.bool_]: ...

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
    ) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> _CusumResult: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> dict[str, NDArray[Any]]: ...

class Delta(Transform):
    """The change since an earlier value."""

    def __init__(
        self,
        periods: float | Duration = 1,
        *,
        mode: Literal["difference", "percent", "rate", "counter"] = "difference",
        max_rows: int = 1000000,
    ) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> float: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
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
    def update(self, x: float | None, time: Time | None = None) -> float: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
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
    ) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> _KsResult: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> dict[str, NDArray[Any]]: ...

class Mean(Transform):
    """The average of all values so far."""

    def __init__(self) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> float: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> NDArray[np.float64]: ...

class RollingMean(Transform):
    """The mean of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 1000000,
    ) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> float | Any: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> NDArray[np.float64]: ...

class RollingStd(Transform):
    """The standard deviation of a window."""

    def __init__(
        self,
        window: float | Duration,
        *,
        center: bool = False,
        min_periods: int | None = None,
        max_rows: int = 1000000,
        ddof: int = 1,
    ) -> None: ...
    def update(self, x: float | None, time: Time | None = None) -> float | Any: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
    ) -> NDArray[np.float64]: ...

class Kalman(Transform):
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
    ) -> None: ...
    def update(self, x: ArrayLike, time: Time | None = None) -> Any: ...
    def update_many(
        self, values: Any, time: Any = None, *, final: bool = False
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
        self, x: ArrayLike, y: float | None = None, time: Time | None = None
    ) -> _RlsResult: ...
    def update_many(
        self, X: Any, y: Any = None, time: Any = None, *, final: bool = False
    ) -> dict[str, NDArray[Any]]: ...
