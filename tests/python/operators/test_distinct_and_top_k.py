"""`distinct` and `top_k`, against exact counts."""

import collections
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw
from support import stillwell


def skewed(rows, seed=0):
    return np.random.default_rng(seed).zipf(1.2, rows) % 10**9


def as_names(numbers):
    return np.array([f"user-{number}" for number in numbers], object)


@pytest.mark.parametrize("convert", [np.asarray, as_names])
@pytest.mark.parametrize("precision", [10, 14])
def test_distinct_is_exact_for_few_values_and_then_within_its_error(convert, precision):
    values = convert(skewed(200_000))
    exact = np.cumsum(~pd.Series(values).duplicated().to_numpy())
    found = sw.Distinct(precision).update_many(values)
    few = exact <= 2**precision / 16
    np.testing.assert_array_equal(found[few], exact[few])
    assert np.abs(found / exact - 1).max() < 4 * 1.04 / 2 ** (precision / 2)


@pytest.mark.parametrize("cut", [0, 100, 4000, 7900])
def test_merged_distinct_sketches_equal_one_run(cut):
    values = as_names(skewed(8000))
    whole, first, second = sw.Distinct(), sw.Distinct(), sw.Distinct()
    whole.update_many(values)
    first.update_many(values[:cut])
    second.update_many(values[cut:])
    assert first.merge(second).state == whole.state


def test_a_text_is_a_number_only_if_the_number_is_written_that_way():
    texts = [f"{i:03x}" for i in range(900)] + ["3.10", "3.1", "+1", "NA", "12e45678"]
    texts += [str(2**60), str(2**60 + 1)]
    assert sw.Distinct().update_many(texts)[-1] == len(set(texts))
    distinct = sw.Distinct()
    assert [distinct.update(it) for it in (7, 7.0, "7", "7.0", 0.0, -0.0)] == [1, 1, 1, 1, 2, 2]
    assert distinct.update_many([7, "a"])[-1] == 3


@pytest.mark.parametrize("held", [[], ["--time", "t", "--max-delay", "5s"]])
def test_a_marker_is_missing_only_in_an_input_with_no_types(held):
    frame = pd.DataFrame({"t": 1.7e9 + np.arange(4), "x": ["NA", "1e2", "100", "0000e123"]})
    assert sw.Pipeline(stages={"n": sw.Distinct().on("x")}).process(frame).n.iloc[-1] == 4
    frame.to_csv("in.csv", index=False)
    stages = ["--stage", "n=distinct(x)", "--stage", "all=distinct(x, as_text=true)"]
    stillwell("run", "-i", "in.csv", "-o", "out.csv", *stages, *held)
    assert pd.read_csv("out.csv")[["n", "all"]].iloc[-1].tolist() == [3, 4]


def test_top_k_gives_a_text_column_as_texts_in_every_batch():
    pipe = sw.Pipeline(stages={"t": sw.TopK(2).on("x")})
    out = pl.concat(pipe.process(pl.DataFrame({"x": [it]})) for it in ["10", "10", "a"])
    assert out["t_value0"].to_list() == ["10"] * 3
    assert out["t_value1"].to_list() == [None, None, "a"]


def test_a_text_is_not_lost_in_a_chain():
    with pytest.raises(sw.InputError, match="a stage of its own"):
        (sw.TopK(1) | sw.Changed()).update_many(["a", "b"])
    pipe = sw.Pipeline(stages={"new": (sw.Distinct() | sw.Delta()).on("x")})
    assert list(pipe.process({"x": ["a", "b", "a"]})["new"][1:]) == [1, 0]


def test_a_window_with_no_values_has_none_that_are_distinct():
    window = sw.Window(every="1m", aggregate={"n": "distinct(x)"})
    pipe = sw.Pipeline(time="t", time_unit="s", stages={"w": window})
    assert list(pipe.process({"t": [0, 60], "x": [None, "a"]}, final=True)["w_n"]) == [0, 1]


@pytest.mark.parametrize("parts", [1, 7])
def test_top_k_keeps_its_bounds_on_skewed_data(parts):
    values = as_names(skewed(50_000))
    top = sw.TopK(size=50)
    for part in np.array_split(values, parts):
        other = sw.TopK(size=50)
        other.update_many(part)
        top.merge(other)
    exact, state = collections.Counter(values), top.state
    counters = {it["text"]: it for it in state["counters"]}
    assert 0 < state["max_error"] <= len(values) / 50
    for name, it in counters.items():
        assert it["count"] - it["error"] <= exact[name] <= it["count"]
        assert it["error"] <= state["max_error"]
    assert all(name in counters for name, count in exact.items() if count > state["max_error"])
    assert [it["value"] for it in state["top"]] == [name for name, _ in exact.most_common(3)]


def test_top_k_outputs_texts_and_numbers():
    top = sw.TopK(1)
    assert top.update_many(["a", "b", "b"])["value"].tolist() == ["a", "a", "b"]
    assert top.predict("c") == ("b", 2)
    assert pickle.loads(pickle.dumps(top)).update("b") == ("b", 3)
    assert sw.TopK(2).pick("value1").update_many(["a", "a", "b"]).tolist() == [None, None, "b"]
    assert (sw.Delta() | sw.TopK(1)).update_many([0, 2, 4, 5])["value"][-1] == 2
    assert (sw.TopK(1).pick("count") | sw.Sum()).update_many(["a", "a"])[-1] == 3
    with pytest.raises(sw.UsageError, match="size must be at least k"):
        sw.TopK(5, size=4)


def test_both_are_aggregates_of_a_window_that_spans_two_runs():
    pages = as_names(skewed(3000) % 40)
    times = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(range(3000), "s")
    frame = pd.DataFrame({"ts": times, "page": pages})
    stages = {"w": sw.Window(every="10m", aggregate={"n": "distinct(page)", "t": "top_k(page)"})}
    outputs = []
    for part, final in [(frame[:1000], False), (frame[1000:], True)]:
        with sw.Pipeline(time="ts", stages=stages, store="s") as pipe:
            outputs.append(pipe.process(part, final=final))
    out = pd.concat(outputs)
    exact = [collections.Counter(part) for part in pages.reshape(5, 600)]
    assert out.w_n.tolist() == [len(it) for it in exact]
    assert list(zip(out.w_t_value0, out.w_t_count0, strict=True)) == [
        it.most_common(1)[0] for it in exact
    ]


def test_the_command_writes_texts_and_sql_shows_them():
    stages = ["--stage", "top=top_k(page, k=1)", "--stage", "pages=distinct(page)"]
    pd.DataFrame({"page": ["home", "404", "404", "home", "home"]}).to_csv("in.csv", index=False)
    stillwell("run", "-i", "in.csv", "-o", "out.csv", "--state", "s", *stages)
    out = pd.read_csv("out.csv")
    assert out.top_value.tolist() == ["home", "home", "404", "404", "home"]
    assert out.pages.tolist() == [1, 2, 2, 2, 2]
    assert "home" in stillwell("state", "sql", "s", "select top from top").stdout


def test_every_operator_is_listed_once_under_a_purpose():
    listing = stillwell("ops").stdout
    names = [line.split()[0] for line in listing.splitlines() if line.startswith(" ")]
    assert "Other operators" not in listing
    assert sorted(names[:-3]) == sorted(entry["name"] for entry in sw._core.catalogue())
