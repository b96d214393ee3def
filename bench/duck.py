"""DuckDB's window functions as a peer."""

from functools import cache
from typing import Any

import duckdb
import polars as pl

from contest import Side


def last_rows(count: int) -> str:
    return f"ROWS {count - 1} PRECEDING"


def in_memory(frame: pl.DataFrame, formula: str, skip: int = 0) -> Side:
    """Selects a formula, and drops the first `skip` results. `ts` must give the rows' order.

    The rows are in DuckDB's own table beforehand, and the results may come in any order.
    """

    @cache
    def connection() -> Any:
        database = duckdb.connect(config={"preserve_insertion_order": False})
        database.execute("SET enable_progress_bar = false")
        database.from_arrow(frame.to_arrow()).create("readings")
        return database

    def run() -> Any:
        return connection().sql(f"SELECT ts, {formula} AS y FROM readings").to_arrow_table()

    def read(table: Any) -> pl.Series:
        return pl.DataFrame(table).sort("ts")["y"][skip:]

    return Side(run, len(frame), connection, read)
