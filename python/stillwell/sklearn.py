"""A job as a scikit-learn transformer, whose features depend only on earlier rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from stillwell import _core, _frames, _stage_params
from stillwell._columns import is_instance
from stillwell._errors import UsageError
from stillwell._features import Features, concatenated
from stillwell._frames.base import Arrays
from stillwell._operator import Model, Operator, Stage, StageLike, TimeUnit
from stillwell._pipeline import Pipeline
from stillwell._stages import describe_stages
from stillwell._values import as_names

__all__ = ["Transformer"]

# The names of stages and of a target that the caller has not named. They must differ from columns.
_STAGE, _TARGET = "stillwell stage", "stillwell target"


@dataclass(frozen=True)
class _Job:
    """What a transformer uses of a `Pipeline`. Unlike one, it can be copied and pickled."""

    stages: Any
    settings: dict[str, Any]


def _job_of(stages: Any) -> _Job:
    if isinstance(stages, Pipeline):
        stages._refuse_store("a transformer is cloned and fitted many times")
        given = {name: stages._job[name] for name in _core.settings()}
        return _Job(stages._stages, {k: it for k, it in given.items() if it not in (None, [])})
    return stages if isinstance(stages, _Job) else _Job(stages, {})


def _takes_together(stage: Stage) -> bool:
    try:
        _core.check_job({"stages": describe_stages({_STAGE: stage})})
    except UsageError:
        return False
    return True


def _bound(given: Any, columns: list[str]) -> dict[str, Stage]:
    """The stages for one operator or stage, by the names of their features."""
    if not isinstance(given, StageLike):
        raise UsageError(
            "stages must be an operator, a stage, a dict of stages or a Pipeline, not "
            f"{type(given).__name__}"
        )
    stage = given._as_stage()
    operator = stage.operator
    if not isinstance(operator, Operator):
        return {getattr(operator, "__name__", type(operator).__name__.lower()): stage}
    name = operator.description.get("steps", [operator.description])[-1]["op"]
    if isinstance(operator, Model) and stage.target is None:
        stage = replace(stage, target=_TARGET)
    if stage.inputs or not _core.needs_input(operator.description):
        return {name: stage}
    columns = [it for it in columns if it not in (*(stage.key or ()), stage.target)]
    if not columns:
        raise UsageError("X has no column for the operator, besides the key and the time")
    together = replace(stage, inputs=tuple(columns))
    if stage.target or (operator._stream.takes_columns() and _takes_together(together)):
        return {name: together}
    return {f"{it}_{name}": replace(stage, inputs=(it,)) for it in columns}


class Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives the stages' outputs for each row of X, in X's order.

    `stages` is a dict of stages, one stage, an operator or a `Pipeline`, of which only the job is
    used. An operator with no `on` reads all columns but the key and the time: together if it takes
    several, and otherwise each apart. The columns of an array are `x0`, `x1` and so on. `key` and
    `time` are names or positions, and `settings` has any other settings of a `Pipeline`. A model
    learns from `y`, unless its target is a column of X.

    With `time`, rows are processed in order of time, and `transform` gives each row the state left
    by the training rows and the rows of X that are before it. Without `time`, nothing says which
    rows came first, so `transform` starts from empty states. `resume=True` says that X follows the
    training rows, which is also assumed for a model that learns from `y`.

    `transform` changes nothing. An operator's parameters have names such as `stages__alpha`, or
    `stages__smooth__alpha` in a dict.
    """

    def __init__(
        self,
        stages: Mapping[str, StageLike] | StageLike | Pipeline,
        *,
        key: str | int | Sequence[str | int] | None = None,
        time: str | int | Sequence[str | int] | None = None,
        time_unit: TimeUnit | None = None,
        resume: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.stages: Any = stages
        self.key = key
        self.time = time
        self.time_unit = time_unit
        self.resume = resume
        self.settings = settings

    def fit(self, X: Any, y: Any = None) -> Transformer:
        """Checks the rows, and keeps the columns that `transform` needs of them."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[Any]:
        """Fits, and returns each row's features from the rows before it."""
        return self._fit(X, y)

    def partial_fit(self, X: Any, y: Any = None) -> Transformer:
        """Adds training rows."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        features = self._features()
        rows = self._training_rows(features, *self._columns(X, reset=False), y)
        features(rows)
        if self._history is not None:
            self._history: Arrays | None = concatenated(self._history, rows)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """The features of X's rows: floats, with NaN if missing, or objects if any is no number."""
        check_is_fitted(self)
        features = self._features()
        return features(features.read(*self._columns(X, reset=False)), self._history)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The names of the outputs. `input_features` names the columns of an array."""
        check_is_fitted(self)
        names = self._names[: self.n_features_in_]
        given = names if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and given != names:
            raise UsageError("input_features is not equal to feature_names_in_")
        if len(given) != len(names):
            raise UsageError(
                f"input_features should have length equal to number of features ({len(names)}), "
                f"got {len(given)}"
            )
        shown = dict(zip(names, given, strict=True))

        def public(output: str) -> str:
            for own, (label, stage) in self._labels.items():
                if output == own or output.startswith(f"{own}_"):
                    column = stage.inputs[0] if stage.inputs else ""
                    if column in shown and label.startswith(f"{column}_"):
                        label = f"{shown[column]}{label.removeprefix(column)}"
                    return label + output.removeprefix(own)
            return output

        return np.array([public(name) for name in self._outputs], object)

    def _fit(self, X: Any, y: Any) -> NDArray[Any]:
        self._outputs: list[str] = []  # A fit that fails leaves the transformer unfitted.
        job = _job_of(self.stages)
        settings = job.settings | dict(self.settings or {})
        own = {"key": self.key, "time": self.time, "time_unit": self.time_unit}
        settings |= {name: it for name, it in own.items() if it is not None}
        columns, size = self._columns(X, reset=True)
        for name in ("key", "time"):
            settings[name] = self._named(settings.get(name))
        stages, self._labels = job.stages, {}
        if not isinstance(stages, Mapping):
            names = self._names[: self.n_features_in_]
            bound = _bound(
                stages, [n for n in names if n not in settings["key"] + settings["time"]]
            )
            self._labels = {f"{_STAGE} {i}": it for i, it in enumerate(bound.items())}
            stages = {name: stage for name, (_, stage) in self._labels.items()}
        self._job = _Job(dict(stages), settings)
        features = self._features()
        rows = self._training_rows(features, columns, size, y)
        result = features(rows)
        self._history = rows if settings["time"] or self.resume or features.targets else None
        self._outputs = features.names
        return result

    def _features(self) -> Features:
        return Features(self._job.stages, self._job.settings, self._names)

    def _named(self, given: Any) -> list[str]:
        """Positions as names."""
        if given is None:
            return []
        items = [given] if isinstance(given, (str, int, np.integer)) else given
        names = self._names[: self.n_features_in_]
        try:
            return [it if isinstance(it, str) else names[it] for it in items]
        except IndexError:
            raise UsageError(f"X has {len(names)} columns, and so none at {given}") from None

    @staticmethod
    def _training_rows(features: Features, columns: dict[str, Any], size: int, y: Any) -> Arrays:
        if not features.targets:
            return features.read(columns, size)
        if y is None:
            raise UsageError("the model requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True)
        if len(y) != size:
            raise UsageError(f"X has {size} rows, and y has {len(y)}")
        return features.read(columns, size, y)

    def _columns(self, X: Any, reset: bool) -> tuple[dict[str, Any], int]:
        """X's columns, and the named levels of its index, under the names that `fit` saw."""
        levels = {}
        if _frames.is_frame(X) and not isinstance(X, Mapping):
            frame = _frames.wrap(X)
            cells, size = [frame.column(i) for i in range(len(frame.names))], len(frame)
            if is_instance(X, "pandas", "DataFrame"):
                named = [it for it in X.index.names if it is not None and it not in frame.labels]
                levels = {str(it): X.index.get_level_values(it) for it in named}
        else:
            # NumPy would turn the numbers among a list's texts into texts.
            is_mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
            array = check_array(X, dtype=object if is_mixed else None, ensure_all_finite=False)
            cells, size = list(array.T), len(array)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(cells))])
            self._names: list[str] = [*as_names(names), *levels]
        return levels | dict(zip(self._names, cells, strict=False)), size

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        stages = self.stages._stages if isinstance(self.stages, Pipeline) else self.stages
        inner = _stage_params.get_params(getattr(stages, "stages", stages)) if deep else {}
        return params | {f"stages__{name}": it for name, it in inner.items()}

    def set_params(self, **params: Any) -> Transformer:
        """Sets parameters. The operators that were given are replaced, and not changed."""
        inner = {
            name.removeprefix("stages__"): params.pop(name)
            for name in list(params)
            if name.startswith("stages__")
        }
        super().set_params(**params)
        if inner:
            job = _job_of(self.stages)
            stages = _stage_params.with_params(job.stages, inner)
            self.stages = replace(job, stages=stages) if job.settings else stages
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if isinstance(self.stages, Pipeline):
            state["stages"] = _job_of(self.stages)
        return state

    def __sklearn_clone__(self) -> Any:
        return BaseEstimator.__sklearn_clone__(copy.copy(self))

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "_outputs", None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        stage = self.stages._as_stage() if isinstance(self.stages, StageLike) else None
        tags.target_tags.required = bool(
            stage and isinstance(stage.operator, Model) and stage.target is None
        )
        return tags
