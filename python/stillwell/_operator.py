"""Base classes of the operators. `stillwell.operators` generates the concrete classes."""

from __future__ import annotations

import collections
import datetime
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, TypeVar, cast, get_args

import numpy as np

from stillwell import _core, _fit, _forecast, _html
from stillwell._columns import as_numpy, by_name, import_column, import_columns, row_by_name
from stillwell._errors import UsageError
from stillwell._values import as_names, plain

if TYPE_CHECKING:
    from stillwell._map import StatefulMap
    from stillwell._stages import _Builtin

Duration: TypeAlias = str | datetime.timedelta | np.timedelta64
Time: TypeAlias = int | float | str | datetime.date | np.datetime64
TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]

_Self = TypeVar("_Self", bound="Operator")
_Fitted = TypeVar("_Fitted", bound="Fittable")

# The declared classes, by the operator's name.
CLASSES: dict[str, type[Operator]] = {}


def class_name(name: str) -> str:
    return name.title().replace("_", "")


@functools.cache
def _result_maker(names: tuple[str, ...]) -> Callable[[tuple[Any, ...]], object]:
    make_class: Callable[..., Any] = collections.namedtuple
    kind = make_class("Result", names)
    kind.__reduce__ = lambda self: (_result, (names, tuple(self)))
    return functools.partial(tuple.__new__, kind)


def _result(names: tuple[str, ...], values: tuple[Any, ...]) -> object:
    return _result_maker(names)(values)


def from_description(
    description: dict[str, Any], saved: bytes | None = None, inputs: int = 0, subclass: Any = None
) -> Any:
    """An operator from its job-file form. Pickles name this function, so it must not move."""
    stream = _core.Stream(description, inputs)
    if saved is not None:
        stream.restore(saved)
    description = stream.description()
    kind = CLASSES[description.get("steps", [description])[0]["op"]]
    if "steps" in description or "pick" in description:
        kind = Model if issubclass(kind, Model) else Transform
    operator: Any = object.__new__(subclass or kind)
    operator._attach(stream)
    return operator


def _brief(value: Any) -> str:
    """A document, such as a geofence's polygons, may have megabytes."""
    return repr(value[:60] + "..." if isinstance(value, str) and len(value) > 2000 else value)


def as_code(description: dict[str, Any]) -> str:
    if "steps" in description:
        return " | ".join(map(as_code, description["steps"]))
    arguments = [f"{k}={_brief(v)}" for k, v in description.items() if k not in ("op", "pick")]
    code = f"{class_name(description['op'])}({', '.join(arguments)})"
    return f"{code}.pick({description['pick']!r})" if "pick" in description else code


def _in_unit(time: Any, unit: TimeUnit | None) -> Any:
    """Converts integers in `unit` to times."""
    if unit is None or time is None:
        return time
    counts = np.asarray(time)
    if unit not in get_args(TimeUnit) or counts.dtype.kind not in "iu":
        raise UsageError("time_unit must be s, ms, us or ns, and the times must then be integers")
    return counts.astype(f"M8[{unit}]")[()]


def _times(time: Any, unit: TimeUnit | None) -> _core.Column | None:
    return None if time is None else import_column("time", _in_unit(time, unit))


def column_names(columns: Sequence[str | Sequence[str]]) -> tuple[str, ...]:
    return tuple(name for item in columns for name in as_names(item))


class StageLike:
    """Anything that can be a pipeline's stage."""

    __slots__ = ()

    def _as_stage(self) -> Stage:
        return Stage(cast(Any, self), ())

    def by(self, *columns: str | Sequence[str]) -> Stage:
        """A stage with its own key, in place of the job's. With no columns, all rows share one."""
        return replace(self._as_stage(), key=column_names(columns))

    def when(self, condition: str) -> Stage:
        """A stage that takes only the rows where an expression is true.

        Other rows pass, with missing outputs. After several calls, every condition must be true.
        """
        if not isinstance(condition, str) or not condition.strip():
            raise UsageError(f'when takes an expression such as "kw > 0", not {condition!r:.80}')
        stage = self._as_stage()
        if stage.condition is not None:
            condition = f"({stage.condition}) and ({condition})"
        return replace(stage, condition=condition)


class Operator(StageLike):
    """Validated parameters, and one state that `update` advances.

    `|`, `pick` and `on` copy only the parameters, so their results start with a new state. A pickle
    or a copy includes the state, and continues bit for bit.
    """

    __slots__ = ("__dict__", "__weakref__", "_address")  # Each `update` looks it up.

    def __init__(self, description: dict[str, Any]) -> None:
        self._attach(_core.Stream(plain(description)))

    def _attach(self, stream: _core.Stream) -> None:
        self._stream = stream
        self._address = stream.address()
        if len(self.outputs) > 1:
            stream.make_result = _result_maker(self.outputs)

    @property
    def description(self) -> dict[str, Any]:
        """The operator's name and parameters, as a job file has them."""
        return self._stream.description()

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that have a value, as the constructor takes them. A chain has `steps`."""
        return {name: it for name, it in self.description.items() if name not in ("op", "pick")}

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs."""
        return tuple(self._stream.outputs())

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the state's fields, with its derived values."""
        return self._stream.show()

    def on(self, *inputs: str | Sequence[str], target: str | None = None) -> Stage:
        """A pipeline's stage that runs this operator on the named columns."""
        return self._as_stage().on(*inputs, target=target)

    def flush(self) -> list[Any]:
        """Ends the segment, and returns the outputs of the rows still held for look-ahead."""
        return self._stream.flush()

    def predict(
        self, x: Any, time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any:
        """What the next `update` would return, with no target. Nothing is learnt."""
        return self._stream.predict(x, _in_unit(time, time_unit))

    def forecast(
        self,
        horizon: int | Duration = 1,
        *,
        level: float | None = None,
        every: Duration | None = None,
    ) -> Any:
        """Returns the forecast as an array, or as a dict of arrays if it has several outputs.

        There is an entry for each of the next `horizon` rows. A model that measures time takes a
        duration, and gives one entry, for that long after its last row. With `every`, or with a
        number of the model's own `step`, it gives the whole path.

        `level`, such as 0.95, adds `forecast`, `lower` and `upper`: the reading to expect, and its
        prediction interval. They are numbered from 0 if a `Kalman` has several sensors.
        """
        columns = _forecast.path(self._stream, horizon, level, every)
        return columns["forecast"] if len(columns) == 1 else columns

    def merge(self: _Self, other: _Self) -> _Self:
        """Merges in `other` as if its rows had followed this operator's, and returns self."""
        if not isinstance(other, Operator):
            raise UsageError(f"only an operator can be merged, not {type(other).__name__}")
        ours, theirs = self._stream.names, other._stream.names
        if ours and theirs and ours != theirs:
            raise UsageError(f"one has the inputs {ours}, and the other {theirs}")
        self._stream.merge(other._stream)
        self._stream.names = ours or theirs
        return self

    def _picked(self, output: str) -> Any:
        return from_description({"op": "chain", "steps": [self.description], "pick": output})

    def _chained(self, other: object) -> Any:
        if not isinstance(other, Operator):
            return NotImplemented
        return from_description({"op": "chain", "steps": [self.description, other.description]})

    def __reduce__(self) -> tuple[Any, ...]:
        is_ours = type(self) in (Transform, Model, *CLASSES.values())
        own = {name: it for name, it in vars(self).items() if name != "_stream"}
        if self._stream.names != self._stream.named_inputs():
            own["_names"] = self._stream.names
        subclass = () if is_ours else (0, type(self))
        return from_description, (self.description, self._stream.save(), *subclass), own or None

    def __setstate__(self, own: dict[str, Any]) -> None:
        self._stream.names = own.get("_names", self._stream.names)
        vars(self).update({name: it for name, it in own.items() if name != "_names"})

    def __repr__(self) -> str:
        return as_code(self.description)

    def _repr_html_(self) -> str:
        title = f"{self!r} gives {', '.join(self.outputs)}"
        return _html.table(title, ["state", "value"], self.state.items())

    def _fit(self, inputs: int) -> None:
        """A hook that receives the number of inputs in each call."""

    def _inputs(self, values: Any, label: str) -> tuple[list[_core.Column], list[str]]:
        """The columns in the operator's order, and their names if those are known."""
        items, names = None, self._stream.names
        if values is None:
            return [], names
        if self._stream.takes_columns():
            items, names = by_name(values, self._stream.names_for(values))
        if items is None:
            columns = import_columns(label, values)
        else:
            columns = [import_column(label, item) for item in items]
        self._fit(len(columns))
        return columns, names

    def _with_target(self, X: Any, y: Any) -> tuple[list[_core.Column], list[str]]:
        features, names = self._inputs(X, "X")
        if not features:
            raise UsageError("X has no columns")
        targets = import_columns("y", np.full(len(features[0]), np.nan) if y is None else y)
        if len(targets) != 1:
            raise UsageError(f"y must have one column, not {len(targets)}")
        return features + targets, names

    def _named(self, columns: list[Any]) -> Any:
        arrays = [as_numpy(column) for column in columns]
        return arrays[0] if len(arrays) == 1 else dict(zip(self.outputs, arrays, strict=True))


class Transform(Operator):
    """An operator that takes values."""

    def pick(self, output: str) -> Transform:
        """This operator with only the named output, which is then what a chain passes on."""
        return cast(Transform, self._picked(output))

    def __or__(self, other: Transform) -> Transform:
        """A chain: this operator's first output is the next one's input."""
        return cast(Transform, self._chained(other))

    @_core.Stream.quick_update
    def update(
        self, x: Any = None, time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any:
        """Processes one row, and returns its output, or a named tuple if there are several.

        A missing number is NaN, and a missing flag is None. An integer time needs `time_unit`,
        unless the unit can be inferred from its magnitude. An operator that looks ahead returns a
        list of the outputs that are now ready.
        """
        # With no keywords, the call is a compiled one.
        return Transform.update(self, x, _in_unit(time, time_unit))

    def update_many(
        self,
        values: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> Any:
        """Processes an array of rows. Returns an array, or a dict of them for several outputs.

        An operator with several inputs takes a column for each. A missing flag is False. An
        operator that looks ahead returns the outputs that are ready, or all of them with `final`.
        An operator that reads only times needs no `values`.
        """
        inputs, names = self._inputs(values, "values")
        outputs = self._stream.update_many(inputs, False, _times(time, time_unit), final)
        self._stream.names = names
        return self._named(outputs)

    def predict_many(
        self, values: Any, time: Any = None, *, time_unit: TimeUnit | None = None
    ) -> Any:
        """`predict` for each row of an array, all from the present state."""
        inputs, _ = self._inputs(values, "values")
        return self._named(self._stream.predict_many(inputs, False, _times(time, time_unit)))


class Fittable(Transform):
    """A transform whose parameters can be estimated from data."""

    _name: ClassVar[str]

    @_fit.ClassOrInstanceMethod
    def fit(
        self: _Fitted | type[_Fitted],
        /,
        history: Any,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        **given: Any,
    ) -> _Fitted:
        """An operator with maximum-likelihood parameters, and a state that has seen no rows.

        `history` and `time` are as for `update_many`. Other keywords are parameters to hold fixed.
        A filter estimates the variances in `Q` and `R`. `HoltWinters` estimates `alpha`, `gamma` if
        it has a season, `beta` with `trend=True`, `damping` too with `damped=True`, and the state
        before the first row unless `initial=False`.

        Called on an operator, it replaces those estimates and the state, holds the operator's other
        parameters fixed, and returns the operator.
        """
        if not isinstance(self, type):
            given = _fit.held_parameters(self._name, self.params, given)
        columns = import_columns("history", history)
        fitted = _core.fit(self._name, plain(given), columns, _times(time, time_unit))
        operator = object.__new__(self) if isinstance(self, type) else self
        operator._attach(_core.Stream(fitted | {"op": self._name}))
        return operator


class Sized(Transform):
    """A transform whose outputs depend on the number of inputs, by default set at first use."""

    _parameter: ClassVar[str]

    def _fit(self, inputs: int) -> None:
        if self._parameter not in (description := self.description):
            self._attach(_core.Stream(description | {self._parameter: inputs}))

    def update(
        self, x: Any = None, time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any:
        self._fit(np.size(row_by_name(x, self._stream.names)[0]))
        return super().update(x, _in_unit(time, time_unit))

    def predict(
        self, x: Any, time: Time | None = None, *, time_unit: TimeUnit | None = None
    ) -> Any:
        self._fit(np.size(row_by_name(x, self._stream.names)[0]))
        return super().predict(x, time, time_unit=time_unit)

    def merge(self, other: Sized) -> Sized:
        for one, another in ((self, other), (other, self)):
            if isinstance(other, Sized) and self._parameter in another.description:
                one._fit(another.description[self._parameter])
        return super().merge(other)


class Model(Operator):
    """An operator that predicts a target from features, and then learns from it."""

    def pick(self, output: str) -> Model:
        """This operator with only the named output, which is then what a chain passes on."""
        return cast(Model, self._picked(output))

    def __or__(self, other: Transform) -> Model:
        """A chain: this operator's first output is the next one's input."""
        return cast(Model, self._chained(other))

    def update(
        self,
        x: Any,
        y: float | None = None,
        time: Time | None = None,
        *,
        time_unit: TimeUnit | None = None,
    ) -> Any:
        """Predicts from one row's features. With a target, it then learns."""
        return self._stream.learn(x, y, time if time_unit is None else _in_unit(time, time_unit))

    def predict_many(self, X: Any, time: Any = None, *, time_unit: TimeUnit | None = None) -> Any:
        """`predict` for each row of a 2-D array, all from the present state."""
        inputs, _ = self._with_target(X, None)
        return self._named(self._stream.predict_many(inputs, True, _times(time, time_unit)))

    def update_many(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        *,
        time_unit: TimeUnit | None = None,
        final: bool = False,
    ) -> Any:
        """`update` for a 2-D array with a column for each feature, and an array of targets."""
        inputs, names = self._with_target(X, y)
        outputs = self._stream.update_many(inputs, True, _times(time, time_unit), final)
        self._stream.names = names
        return self._named(outputs)


@dataclass(frozen=True)
class Stage(StageLike):
    """An operator on named columns. `on`, `by` and `when` each make one, in any order."""

    operator: Operator | StatefulMap[Any] | _Builtin
    inputs: tuple[str, ...]
    # Older pickles lack the later fields, and so get these defaults.
    target: str | None = None
    key: tuple[str, ...] | None = None
    condition: str | None = None

    def _as_stage(self) -> Stage:
        return self

    def on(self, *inputs: str | Sequence[str], target: str | None = None) -> Stage:
        """This stage on the named columns."""
        if not hasattr(self.operator, "on"):
            raise UsageError(f"a {type(self.operator).__name__} takes no input columns")
        if target is not None and not isinstance(self.operator, Operator):
            raise UsageError("a stateful map takes no target")
        named = None if target is None else str(target)
        return replace(self, inputs=column_names(inputs), target=named)

    def __repr__(self) -> str:
        is_chain = isinstance(self.operator, Operator) and "steps" in self.operator.description
        code = f"({self.operator!r})" if is_chain else repr(self.operator)
        target = [] if self.target is None else [f"target={self.target!r}"]
        calls = "" if self.key is None else f".by({', '.join(map(repr, self.key))})"
        calls += "" if self.condition is None else f".when({self.condition!r})"
        if self.inputs or target or (not calls and hasattr(self.operator, "on")):
            code += f".on({', '.join([*map(repr, self.inputs), *target])})"
        return code + calls
