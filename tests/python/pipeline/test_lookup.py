"""Lookups: their types and keys, when their table is loaded, and what later stages do with them."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw
from support import assert_close

LIMITS = {"k": ["a", "b", "c"], "top": [1.0, 2.0, 0.5], "site": ["north", "north", "south"]}


def cells(column):
    return [None if it is np.ma.masked or pd.isna(it) else it for it in column]


@pytest.fixture
def readings():
    random = np.random.default_rng(5)
    keys = random.choice(["a", "b", "c", "unknown"], 500)
    return pd.DataFrame({"k": keys, "t": np.arange(500), "x": random.normal(1, 1, 500)})


@pytest.mark.parametrize("source", ["frame", "file"])
def test_each_column_keeps_its_type_and_an_unknown_key_has_missing_cells(source):
    since = datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)
    table = pl.DataFrame(
        {
            "k": ["a", "b"],
            "top": [1.5, None],
            "serial": [2**60 + 1, None],
            "on": [True, None],
            "room": ["007", None],
            "since": [since, None],
        }
    )
    table.write_csv("table.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
    stages = {"l": sw.Lookup(table if source == "frame" else "table.csv")}
    found = sw.Pipeline(key="k", stages=stages).process(pl.DataFrame({"k": ["z", "a", "b"]}))
    assert found.columns == ["k", *(f"l_{name}" for name in table.columns[1:])]
    for name in ("top", "serial", "on", "room"):
        assert found[f"l_{name}"].dtype == table[name].dtype
        assert cells(found[f"l_{name}"]) == [None, table[name][0], None]
    assert found["l_since"].dt.epoch("s").to_list() == [None, since.timestamp(), None]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_lookup_by_two_columns_equals_a_left_join(workers):
    random = np.random.default_rng(6)
    pairs = pd.MultiIndex.from_product([range(100), list("xyz")], names=["line", "part"])
    table = pd.DataFrame({"price": random.random(300)}, pairs).sample(200, random_state=1)
    given = pairs.to_frame(index=False).sample(20_000, replace=True, random_state=2)
    expected = given.merge(table.reset_index(), how="left").price
    lookup = sw.Lookup(table)
    for key, stage in [(["line", "part"], lookup), ("line", lookup.by("part", "line"))]:
        found = sw.Pipeline(key=key, stages={"l": stage}, workers=workers).process(given)
        assert_close(found.l_price, expected)


def test_a_threshold_takes_each_keys_level_from_a_lookup(readings):
    given = readings[readings.k != "unknown"]
    stages = {"l": sw.Lookup(LIMITS), "hot": sw.Threshold(above=sw.col("l_top")).on("x")}
    found = sw.Pipeline(key="k", stages=stages).process(given)
    active = given.x > given.merge(pd.DataFrame(LIMITS), how="left").top.to_numpy()
    assert list(found.hot_active) == list(active)
    assert list(found.hot_started) == list(
        active & ~active.groupby(given.k).shift(fill_value=False)
    )


def test_a_lookups_output_is_the_key_of_later_stages(readings):
    sites = {"l_site": ["north", "south"], "owner": ["ann", "bob"]}
    stages = {
        "l": sw.Lookup(LIMITS),
        "s": sw.Lookup(sites).by("l_site"),
        "total": sw.Sum().on("x").by("s_owner"),
    }
    found = sw.Pipeline(key="k", stages=stages).process(readings)
    owners = readings.k.map({"a": "ann", "b": "ann", "c": "bob"})
    assert cells(found.s_owner) == cells(owners)
    assert_close(found.total, readings.x.groupby(owners).cumsum(), atol=1e-12)


def test_a_window_by_a_lookups_output_has_that_column_and_a_group_for_unknown_keys(readings):
    window = sw.Window(every="1m", aggregate={"n": sw.Count()})
    stages = {"l": sw.Lookup(LIMITS), "w": window.by("l_site"), "so_far": sw.Sum().on("w_n")}
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages=stages)
    found = pipe.process(readings, final=True)
    found = found.assign(site=found.l_site.fillna("none")).sort_values(["site", "t"])
    sites = readings.k.map({"a": "north", "b": "north", "c": "south", "unknown": "none"})
    expected = readings.groupby([sites, readings.t // 60 * 60]).size()
    assert list(zip(found.site, found.t, strict=True)) == list(expected.index)
    assert_close(found.w_n, expected)
    assert_close(found.so_far[found.site == "north"], expected["north"].cumsum())


def test_a_lookup_follows_a_window_and_obeys_when(readings):
    stages = {
        "w": sw.Window(every="1m", aggregate={"n": sw.Count()}),
        "l": sw.Lookup(LIMITS).when("w_n > 14"),
    }
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages=stages)
    found = pipe.process(readings, final=True)
    tops = found.k.map(dict(zip(LIMITS["k"], LIMITS["top"], strict=True)))
    assert_close(found.l_top, tops.where(found.w_n > 14))


def tops_of(pipe):
    return cells(pipe.process({"k": ["a", "b", "c"]})["l_top"])


@pytest.mark.parametrize("source", ["frame", "file"])
def test_an_edit_survives_restarts_until_the_source_changes(store, source):
    def opened(**tops):
        table = pd.DataFrame({"k": list(tops), "top": list(tops.values())})
        table.to_csv("table.csv", index=False)
        stages = {"l": sw.Lookup(table if source == "frame" else Path("table.csv"))}
        return sw.Pipeline(key="k", stages=stages, store=store)

    with opened(a=1, b=2) as pipe:
        assert tops_of(pipe) == [1, 2, None]
        pipe.sql("UPDATE l SET top = 1.5 WHERE k = 'a'")
        pipe.sql("INSERT INTO l (k, top) VALUES ('c', 3)")
        assert tops_of(pipe) == [1.5, 2, 3]
    with opened(b=2, a=1) as pipe:  # The order of the rows is no change.
        assert tops_of(pipe) == [1.5, 2, 3]
    for _ in range(2):
        with opened(a=1, c=9) as pipe:
            assert tops_of(pipe) == [1, None, 9]


def test_a_lookups_rows_neither_expire_nor_are_evicted():
    stages = {"l": sw.Lookup({"k": np.arange(300), "top": np.arange(300) / 2}), "n": sw.Count()}
    settings = {"time": "t", "time_unit": "s", "ttl": "10s", "memory_limit": "1KiB"}
    with sw.Pipeline(key="k", stages=stages, store="state", **settings) as pipe:
        for turn in range(3):
            found = pipe.process({"k": np.arange(300), "t": np.arange(300) + 300 * turn})
            assert_close(found["l_top"], np.arange(300) / 2)
            assert_close(found["n"], np.ones(300))


@pytest.mark.parametrize(
    ("table", "key", "message"),
    [
        ({"id": ["a"], "top": [1]}, "k", "the table needs the key's columns"),
        ({"k": ["a"]}, "k", "no column besides the key's"),
        ({"k": ["a", "b", "a"], "top": [1, 2, 3]}, "k", "rows 1 and 3 .* have the same k"),
        ({"k": ["a", None], "top": [1, 2]}, "k", "row 2 of the table"),
        (LIMITS, None, "the stage has none; give it by"),
        ("absent.csv", "k", r"no file .*absent\.csv"),
    ],
)
def test_a_bad_table_is_refused_with_the_reason(table, key, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Pipeline(key=key, stages={"l": sw.Lookup(table)})


def test_a_column_of_texts_is_refused_where_numbers_are_needed():
    with pytest.raises(sw.UsageError, match=r'"l_site" holds .*, not numbers'):
        sw.Pipeline(key="k", stages={"l": sw.Lookup(LIMITS), "m": sw.Mean().on("l_site")})


def test_a_key_that_is_spelt_like_a_missing_value_is_found():
    with open("regions.csv", "w") as file:
        file.write("region,rate\nNA,2\nEU,NA\n")
    pipe = sw.Pipeline(key="region", stages={"r": sw.Lookup("regions.csv")})
    rates = pipe.process({"region": ["NA", "EU"]})["r_rate"]
    assert rates[0] == 2
    assert rates[1] != rates[1]
