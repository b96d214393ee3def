"""A stateful map that pickles by name. It numbers a key's rows, and drops those with a high x."""

import dataclasses

import stillwell as sw


@dataclasses.dataclass
class Seen:
    rows: int = 0


@sw.stateful_map(state=Seen, output={"n": int})
def numbered(state, row):
    state.rows += 1
    return {"n": state.rows} if row["x"] < 99 else None
