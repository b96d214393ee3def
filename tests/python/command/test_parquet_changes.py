"""What an output's schema makes of files and runs whose types differ."""

import datetime as dt
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import stillwell

JOB = ("run", "--input", "in", "--stage", "m=mean(x)")
ONCE = (*JOB, "--output", "out.parquet")
STORED = (*JOB, "--output", "out/", "--state", "state")


def add(**columns):
    """Adds a file to the input."""
    Path("in").mkdir(exist_ok=True)
    rows = len(next(iter(columns.values())))
    path = f"in/{len(list(Path('in').iterdir()))}.parquet"
    if any(isinstance(it, pl.Series) for it in columns.values()):
        pl.DataFrame({"x": [1.0] * rows, **columns}).write_parquet(path)
    else:
        pq.write_table(pa.table({"x": [1.0] * rows, **columns}), path)


def test_a_folders_categories_may_outgrow_the_first_parts_indices():
    names = [f"k{i}" for i in range(300)]
    for some in (pd.Categorical(names[:2], ["unused", "k1", "k0"]), pd.Categorical(names[2:])):
        add(c=some)
        stillwell(*STORED)
    found = pd.read_parquet("out")["c"]
    assert found.tolist() == names
    assert found.cat.categories[:3].tolist() == ["unused", "k1", "k0"]


@pytest.mark.parametrize(
    ("lists", "order"),
    [
        (["lo hi", "lo mid hi"], "lo mid hi"),
        (["lo mid hi", "lo hi"], "lo mid hi"),
        (["lo hi", "hi lo"], None),
        (["lo hi", "lo mid"], None),
    ],
)
def test_ordered_categories_are_merged_or_lose_their_order(lists, order):
    for levels in lists:
        add(c=pd.Categorical(levels.split(), levels.split(), ordered=True))
    stillwell(*ONCE)
    found = pd.read_parquet("out.parquet")["c"]
    assert found.tolist() == " ".join(lists).split()
    assert (" ".join(found.cat.categories) if found.cat.ordered else None) == order


def test_the_fuller_of_two_enums_is_kept():
    for levels in (["lo", "hi"], ["lo", "mid", "hi"]):
        add(c=pl.Series(levels[1:2], dtype=pl.Enum(levels)))
    stillwell(*ONCE)
    found = pl.read_parquet("out.parquet")["c"]
    assert (found.dtype, found.to_list()) == (pl.Enum(["lo", "mid", "hi"]), ["hi", "mid"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_value_outside_ordered_categories_is_a_bad_row(library):
    if library == "pandas":
        add(c=pd.Categorical(["hi"], ["lo", "hi"], ordered=True))
    else:
        add(c=pl.Series(["hi"], dtype=pl.Enum(["lo", "hi"])))
    stillwell(*STORED)
    add(c=["mid", "lo", None])
    assert '"mid" is not one of' in stillwell(*STORED, status=3).stderr
    stillwell(*STORED, "--rejects", "bad.csv")
    assert pl.read_parquet("out/")["c"].to_list() == ["hi", "lo", None]
    assert len(pd.read_csv("bad.csv")) == 1


def test_ordered_categories_may_differ_between_row_groups():
    chunks = [pa.DictionaryArray.from_arrays([0], [it], ordered=True) for it in "ab"]
    Path("in").mkdir()
    table = pa.table({"x": [1, 2], "c": pa.chunked_array(chunks)})
    pq.write_table(table, "in/a.parquet", row_group_size=1)
    stillwell(*ONCE)
    assert pq.read_table("out.parquet")["c"].to_pylist() == ["a", "b"]


def test_columns_that_start_as_null_take_later_values():
    add(x=[None], note=[None], tags=[[]])
    stillwell(*STORED)
    add(x=[1.5], note=["hi"], tags=[["a"]])
    stillwell(*STORED)
    assert pq.read_table("out").drop_columns("m").to_pydict() == {
        "x": [None, 1.5],
        "note": [None, "hi"],
        "tags": [[], ["a"]],
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "x,n,f\n1,7,1.0\n2,None,2\n"),
        ("a.jsonl", '{"x":1,"n":7,"f":1.0}\n{"x":2,"f":2}\n'),
    ],
)
def test_integers_of_text_stay_integers_where_no_fraction_can_follow(name, text):
    Path("in").mkdir()
    Path("in", name).write_text(text)
    stillwell(*ONCE)
    found = pq.read_table("out.parquet")
    assert [str(it) for it in found.schema.types] == ["double", "int64", "double", "double"]
    assert found["n"].to_pylist() == [7, None]
    stillwell(*JOB, "--output", "kept.parquet", "--state", "state")
    assert pq.read_schema("kept.parquet").field("n").type == pa.float64()


def test_widening_changes_no_value():
    day, noon = dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 12)
    add(big=[2**60 + 1], small=[3], unsigned=pa.array([2**64 - 1], pa.uint64()), when=[day])
    add(big=[1.5], small=[1.5], unsigned=[-1], when=[noon])
    stillwell(*ONCE)
    assert pq.read_table("out.parquet").drop_columns(["x", "m"]).to_pydict() == {
        "big": [str(2**60 + 1), "1.5"],
        "small": [3, 1.5],
        "unsigned": [str(2**64 - 1), "-1"],
        "when": [dt.datetime(2020, 1, 1), noon],
    }


def test_a_later_integer_is_not_rounded_to_a_narrow_float():
    add(f=pa.array([1], pa.float32()))
    stillwell(*STORED)
    add(f=[2**24 + 1, 2**24])
    stillwell(*STORED, "--rejects", "bad.csv")
    assert pq.read_table("out")["f"].to_pylist() == [1, 2**24]
    assert pd.read_csv("bad.csv")["line"].tolist() == [1]


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
def test_floats_in_a_list_are_exact(kind):
    cells = pa.array([[-0.0, 0.0, 123456792.0]], pa.list_(kind))
    add(l=cells)
    stillwell(*ONCE)
    assert repr(pq.read_table("out.parquet")["l"].to_pylist()) == repr(cells.to_pylist())
