"""Compares each message with the one before it that has the same key.

Usage: python previous_message.py ORDERS.jsonl CHANGES.jsonl STORE
"""

import sys
from dataclasses import dataclass, field
from typing import Any

import stillwell as sw


@dataclass
class Previous:
    message: dict[str, Any] = field(default_factory=dict)


@sw.stateful_map(state=Previous, output={"field": str, "before": object, "after": object})
def changes(state: Previous, row: sw.Row) -> list[dict[str, Any]]:
    """One row for each field that differs, so none for a first message or a repeat."""
    previous, state.message = state.message, dict(row)
    if row["status"] == "delivered":
        row.clear_state()  # No more will come for this order.
    return [
        {"field": name, "before": before, "after": row[name]}
        for name, before in previous.items()
        if row[name] != before
    ]


if __name__ == "__main__":
    orders, output, store = sys.argv[1:]
    with sw.Pipeline(key="order", stages={"change": changes}, store=store) as pipe:
        pipe.run(orders, output)
