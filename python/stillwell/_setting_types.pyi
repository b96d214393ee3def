# Generated from the settings' declarations by `./dev generate`.

from collections.abc import Sequence
from typing import Literal, TypedDict

from stillwell._operator import Duration

class JobSettings(TypedDict, total=False):
    key: str | Sequence[str] | None
    time: str | Sequence[str] | None
    time_unit: Literal["s", "ms", "us", "ns"] | None
    time_format: str | None
    timezone: str | None
    ambiguous_time: Literal["earlier", "later"] | None
    max_delay: Duration | None
    max_ahead: Duration | None
    reject_duplicates: bool | None
    ttl: Duration | None
    where: str | None
    columns: str | Sequence[str] | None
    idle_timeout: Duration | None
    max_held: int | None
    max_state_size: int | str | None
    max_pending: int | None
    max_ids: int | None
    workers: int | Literal["auto"] | None
    memory_limit: int | str | None
    history: Duration | None
    history_size: int | str | None
