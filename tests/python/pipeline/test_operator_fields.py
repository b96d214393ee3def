"""Built-in operators as fields of a handler's state."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close, query, stillwell


@dataclass
class Card:
    usual: sw.Mean = field(default_factory=sw.Mean)
    chain: sw.Transform = field(default_factory=lambda: sw.RollingMax(3) | sw.Sum())
    shops: dict[str, sw.Sum] = field(default_factory=lambda: defaultdict(sw.Sum))
    lazy: sw.RollingMin | None = None


@sw.stateful_map(state=Card, output=dict.fromkeys(["usual", "chain", "shop", "lazy"], float))
def spend(card, row):
    card.lazy = card.lazy or sw.RollingMin(int(row.key) + 2)
    operators = [card.usual, card.chain, card.shops[row["shop"]], card.lazy]
    results = [it.update(row["x"]) for it in operators]
    return dict(zip(["usual", "chain", "shop", "lazy"], results, strict=True))


def test_operators_continue_after_a_restart_and_read_in_sql():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"card": np.arange(60) % 2, "shop": random.choice(["a", "b"], 60), "x": random.random(60)}
    )
    parts = []
    for first in range(0, 60, 20):
        with sw.Pipeline(key="card", stages={"s": spend}, store="state") as pipe:
            parts.append(pipe.process(frame[first : first + 20]))
    found = pd.concat(parts)
    with sw.Pipeline(key="card", stages={"s": spend}) as pipe:
        pd.testing.assert_frame_equal(found, pipe.process(frame), check_exact=True)
    assert_close(found.s_shop, frame.groupby(["card", "shop"]).x.cumsum())
    assert_close(found.s_lazy[5::2], frame.x[1::2].rolling(3).min()[2:])
    sums = query("state", "select json_extract(usual, '$.sum') as total from s order by card")
    assert_close([it["total"] for it in sums], frame.groupby("card").x.sum())


def test_an_operator_in_an_untyped_container_is_stored_and_can_be_edited():
    @dataclass
    class Loose:
        all: list = field(
            default_factory=lambda: [sw.Ema(alpha=0.5, adjust=False), sw.Mean(weight="w")]
        )

    stage = sw.stateful_map(state=Loose, output={"y": float})(
        lambda state, row: state.all[0].update(row["x"])
    )
    with sw.Pipeline(stages={"s": stage}, store="state") as pipe:
        pipe.process({"x": [10.0]})
    edit = """update s set "all" = json_set("all", '$[0].value.state.value', 1000.0)"""
    stillwell("state", "sql", "state", edit)
    with sw.Pipeline(stages={"s": stage}, store="state") as pipe:
        assert list(pipe.process({"x": [10.0]})["s"]) == [505]


def test_an_operator_that_all_keys_would_share_is_refused():
    @dataclass
    class Shared:
        usual: sw.Mean = sw.Mean()  # noqa: RUF009

    with pytest.raises(sw.UsageError, match="default_factory"):
        sw.stateful_map(state=Shared, output={"x": float})(lambda state, row: 0)
