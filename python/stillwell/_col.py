"""Parameters whose value comes from a column."""

from typing import Any

from stillwell._columns import row_names


class col(str):  # noqa: N801
    """A column that gives a parameter's value for each row: `Threshold(above=col("limit"))`."""

    # Pickles name this class, so it must not move.
    __slots__ = ()

    def __repr__(self) -> str:
        return f"col({super().__repr__()})"


def input_names(values: Any, parameters: list[str]) -> list[str]:
    """The column names of a row or a table, if it has any, with those of `parameters` last."""
    names = row_names(values)
    return [name for name in names if name not in parameters] + parameters if names else []
