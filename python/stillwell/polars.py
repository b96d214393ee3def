"""A pipeline's job as a step of a Polars query."""

from typing import TypeVar

import polars as pl

from stillwell import _core, _frames
from stillwell._errors import InputError, UsageError
from stillwell._frames.polars import is_kept
from stillwell._pipeline import Pipeline

__all__ = ["apply"]

_Frame = TypeVar("_Frame", pl.DataFrame, pl.LazyFrame)


def apply(pipeline: Pipeline, frame: _Frame) -> _Frame:
    """The frame's rows with the stages' columns, lazily if the frame is lazy.

    Only the pipeline's job is used, and the pipeline may have no store. Each `collect` starts from
    empty states, takes all of the frame's rows in order, and drains. So a later filter or slice
    does not change what the stages see. A bad row fails the query.
    """
    if not isinstance(pipeline, Pipeline) or not isinstance(frame, (pl.DataFrame, pl.LazyFrame)):
        raise UsageError(
            "apply takes a Pipeline and a Polars DataFrame or LazyFrame, not "
            f"{type(pipeline).__name__} and {type(frame).__name__}"
        )
    pipeline._refuse_store("a query may run many times, and each run starts from empty states")
    job = pipeline._job_only()
    given = frame.collect_schema()
    numbers = [name for name, kind in given.items() if kind.is_numeric() or kind == pl.Boolean]
    types = _core.output_types(job._job, numbers)

    def run(data: pl.DataFrame) -> pl.DataFrame:
        rows = _frames.wrap(data)
        results = job._job_only()._take(rows, {}, None, final=True)
        return pl.DataFrame(results.with_types(types).as_frame(rows, job._job))

    schema = run(pl.DataFrame(schema=given)).schema

    def run_in_schema(data: pl.DataFrame) -> pl.DataFrame:
        result = run(data)
        return pl.DataFrame([_cast(result[name], kind) for name, kind in schema.items()])

    if isinstance(frame, pl.DataFrame):
        return run_in_schema(frame)
    # A pushdown would hide rows or columns from the stages. A streamable function must give the
    # same result on parts of the frame as on the whole.
    return frame.map_batches(
        run_in_schema,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )


def _cast(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.dtype == kind:
        return column
    cast = column.cast(kind, strict=False)
    if not is_kept(column, cast):
        raise InputError(f'column "{column.name}" of the result does not fit its type, {kind}')
    return cast
