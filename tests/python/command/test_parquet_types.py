"""Columns keep their types and values from Parquet and Arrow, to them, and to text."""

import csv
import datetime as dt
import hashlib
import itertools
import json
import math
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import stillwell as sw
from support import stillwell

MEAN = ("--stage", "m=mean(x)")
FAR, OLD = dt.datetime(9999, 12, 31, 23, 59, 59), dt.datetime(1, 1, 1)
NOW = dt.datetime(2026, 3, 4, 5, 6, 7)
INNER = pa.struct([("when", pa.date32()), ("cost", pa.decimal128(30, 5)), ("raw", pa.binary())])
COLUMNS = {
    **{f"i{n}": ([-(2 ** (n - 1)), 2 ** (n - 1) - 1, 0], f"int{n}") for n in (8, 16, 32, 64)},
    **{f"u{n}": ([2**n - 1, 0, 7], f"uint{n}") for n in (8, 16, 32, 64)},
    **{f"f{n}": ([0.1, math.nan, -math.inf], f"float{n}") for n in (16, 32, 64)},
    "flag": ([True, False, True], "bool"),
    "nothing": ([None] * 3, "null"),
    "money": ([Decimal("-0.01"), Decimal("0.00"), Decimal("1234567.89")], pa.decimal128(9, 2)),
    "huge": ([Decimal("9" * 50 + "." + "1" * 20), Decimal("1e-20"), 0], pa.decimal256(70, 20)),
    "day": ([FAR.date(), OLD.date(), NOW.date()], "date32"),
    "clock": ([0, 86_399_999, 1], "time32[ms]"),
    "fine": ([0, 86_399_999_999_999, 1], "time64[ns]"),
    **{f"span_{it}": ([-1, 2**63 - 1, 1500], f"duration[{it}]") for it in ("s", "ns")},
    "naive": ([FAR, OLD, NOW], "timestamp[us]"),
    "zoned": ([NOW, NOW, FAR], pa.timestamp("ms", "America/New_York")),
    "nanos": ([1, -1, 2**63 - 1], pa.timestamp("ns", "UTC")),
    "bytes": ([b"\xff\x00", b"", b"$bytes:00"], "binary"),
    "fixed": ([b"ab", b"\x00\x01", b"NA"], pa.binary(2)),
    "text": (["", "NA", 'a,"é\n'], "string"),
    "large": (["null", "007", "nan"], "large_string"),
    "view": (["a", "longer than twelve bytes", ""], "string_view"),
    "kind": (["b", "a", "b"], pa.dictionary(pa.int32(), pa.string())),
    "list": ([[1.5, None, math.inf], [], [0.1]], pa.list_(pa.float32())),
    "words": ([["a", "nan", ""], [None], ['"']], pa.large_list(pa.string())),
    "pair": ([[1, 2], [3, None], [5, 6]], pa.list_(pa.uint64(), 2)),
    "tags": ([["x"], ["y", "x"], []], pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    "deep": (
        [
            [{"when": FAR.date(), "cost": Decimal("1" * 25 + ".00001"), "raw": b"\x80"}],
            [None],
            [{}],
        ],
        pa.list_(INNER),
    ),
    "named": ([[("a", 1), ("a", None)], [], [("", 3)]], pa.map_(pa.string(), pa.int8())),
    "coded": ([[(1, [NOW])], [], [(2, None)]], pa.map_(pa.int32(), pa.list_(pa.timestamp("us")))),
    "id": ([uuid.UUID(int=n).bytes for n in (0, 2**128 - 1, 5)], pa.uuid()),
}


def every_type():
    """The last row is null in every column that the job does not read."""
    own = {name: pa.array([*cells, None], kind) for name, (cells, kind) in COLUMNS.items()}
    own["level"] = pa.DictionaryArray.from_arrays(
        pa.array([2, 0, 2, None], pa.int8()), ["low", "unused", "high"], ordered=True
    )
    return pa.table({"t": [1, 2, 3, 4], "x": [1.0, 2.0, 3.0, 4.0], **own})


def as_stored(table):
    """With a store, a column of the null type leaves room for later values."""
    place = table.column_names.index("nothing")
    return table.set_column(place, "nothing", table["nothing"].cast(pa.string()))


def write(table, path):
    (pq.write_table if path.endswith("parquet") else feather.write_feather)(table, path)
    return read(path)


def read(path):
    return (pq.read_table if path.endswith("parquet") else feather.read_table)(path)


def assert_same(found, expected):
    for name in expected.column_names:
        ours, theirs = found[name], expected[name]
        assert ours.type == theirs.type, name
        if pa.types.is_floating(ours.type) or pa.types.is_dictionary(ours.type) or name == "tags":
            assert repr(ours.to_pylist()) == repr(theirs.to_pylist()), name
        else:
            assert ours.equals(theirs), (name, ours, theirs)


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_every_type_passes_and_is_appended_to(ending):
    given, output = as_stored(write(every_type(), f"in.{ending}")), f"out.{ending}"
    stillwell("run", "--input", f"in.{ending}", "--output", output, "--state", "state", *MEAN)
    assert read(output).column_names == [*given.column_names, "m"]
    assert_same(read(output), given)
    assert read(output)["level"].chunk(0).dictionary == given["level"].chunk(0).dictionary

    write(every_type(), f"more.{ending}")
    stillwell("run", "--input", f"more.{ending}", "--output", output, "--state", "state", *MEAN)
    assert_same(read(output), pa.concat_tables([given, given]))


def test_types_survive_a_filter_and_a_choice_of_columns():
    given = write(every_type(), "in.parquet")
    chosen = [*reversed(COLUMNS)]
    sw.Pipeline(stages={"m": sw.Mean().on("x")}, where="x != 2", columns=chosen).run(
        "in.parquet", "out.parquet"
    )
    assert read("out.parquet").column_names == chosen
    assert_same(read("out.parquet"), pa.concat_tables([given[:1], given[2:]]).select(chosen))


def test_types_survive_being_held_across_a_restart():
    given = as_stored(write(every_type(), "in.parquet"))
    job = ("run", "--input", "in.parquet", "--output", "out.parquet", "--state", "state", *MEAN)
    job += ("--time", "t", "--time-unit", "s", "--max-delay", "1h")
    stillwell(*job, "--keep-open")
    assert len(read("out.parquet")) == 0
    stillwell(*job)
    assert_same(read("out.parquet"), given)


def test_types_survive_a_merge_with_text():
    given = write(every_type(), "in.parquet")
    Path("in.jsonl").write_text('{"t": 5, "x": 5, "i8": 3, "money": 1.5, "other": "a"}\n')
    inputs = ("--input", "in.jsonl", "--input", "in.parquet", "--time", "t", "--time-unit", "s")
    stillwell("run", *inputs, "--output", "out.parquet", *MEAN)
    assert_same(read("out.parquet")[:4], given)
    (last,) = read("out.parquet")[4:].select(["i8", "money", "other", "u8"]).to_pylist()
    assert last == {"i8": 3, "money": Decimal("1.50"), "other": "a", "u8": None}
    for line in stillwell("run", *inputs, "--output-format", "jsonl", *MEAN).stdout.splitlines():
        json.loads(line, parse_constant=pytest.fail)


def test_types_as_text():
    write(every_type(), "in.parquet")
    lines = stillwell("run", "--input", "in.parquet", "--output-format", "jsonl", *MEAN).stdout
    rows = [json.loads(line, parse_float=Decimal) for line in lines.splitlines()]
    expected = {
        "u64": 2**64 - 1,
        "f32": Decimal("0.1"),
        "money": Decimal("-0.01"),
        "day": "9999-12-31",
        "clock": "00:00:00",
        "span_ns": Decimal("-1e-9"),
        "naive": "9999-12-31T23:59:59",
        "nanos": "1970-01-01T00:00:00.000000001Z",
        "bytes": "$bytes:ff00",
        "list": [Decimal("1.5"), None, "inf"],
        "deep": [{"when": "9999-12-31", "cost": Decimal("1" * 25 + ".00001"), "raw": "$bytes:80"}],
        "coded": [[1, ["2026-03-04T05:06:07"]]],
        "id": str(uuid.UUID(int=0)),
        "level": "high",
    }
    assert {name: rows[0][name] for name in expected} == expected
    assert {rows[3][name] for name in COLUMNS} == {None}
    stillwell("run", "--input", "in.parquet", "--output", "out.txt", *MEAN)
    with open("out.txt", newline="") as file:
        third = list(csv.DictReader(file))[2]
    assert (third["text"], third["naive"]) == ('a,"é\n', "2026-03-04T05:06:07")
    assert (third["f32"], third["named"]) == ("-inf", '{"":3}')


@pytest.mark.parametrize("writer", ["polars", "duckdb", "pandas"])
def test_other_libraries_read_back_what_they_wrote(writer):
    select = """SELECT i::DOUBLE x, i::TINYINT n, (i / 8)::DECIMAL(5, 3) d, [i, NULL] l, {'a': i} s,
        DATE '2026-01-01' + i::INT "day", 'k' || i % 3 k FROM range(100) t(i)"""
    job = ("run", "--input", "in.parquet", "--output", "out.parquet", *MEAN)
    if writer == "duckdb":
        duckdb.sql(f"SELECT *, uuid() u FROM ({select})").write_parquet("in.parquet")
        stillwell(*job)
        found, given = (
            duckdb.sql("SELECT * EXCLUDE (m) FROM 'out.parquet'"),
            duckdb.read_parquet("in.parquet"),
        )
        assert (found.types, found.fetchall()) == (given.types, given.fetchall())
    elif writer == "polars":
        given = duckdb.sql(select).pl()
        given = given.with_columns(
            e=pl.col("k").cast(pl.Enum(["k2", "k9", "k1", "k0"])),
            c=pl.col("k").cast(pl.Categorical),
        )
        given.write_parquet("in.parquet")
        stillwell(*job)
        found = pl.read_parquet("out.parquet").drop("m")
        assert (found.schema, found.rows()) == (given.schema, given.rows())
    else:
        levels = pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"], ordered=True)
        given = pd.DataFrame({"x": [1.0, 2, 3], "level": levels})
        given.to_parquet("in.parquet")
        stillwell(*job)
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns="m"), given)


def test_every_reader_agrees_on_long_columns_of_every_variety():
    """Dictionaries that grow, overflow or are not used, and nulls that come in runs."""
    generator, rows = np.random.default_rng(1), 200_000
    wide, index = generator.integers(-(2**63), 2**63 - 1, rows), np.arange(rows)
    varieties = {"one": 0 * wide, "few": wide % 300, "all": wide, "later": wide * (index > 9000)}
    masks = {"": None, "_some": wide % 5 == 0, "_run": (index < 40_000) | (index > 120_000)}
    columns = {"x": index}
    for (variety, cells), (gaps, mask) in itertools.product(varieties.items(), masks.items()):
        for kind in ("int64", "int32", "float64", "float32", "str"):
            columns[f"{kind}_{variety}{gaps}"] = pa.array(cells.astype(kind), mask=mask)
    given = write(pa.table(columns), "in.parquet")
    stillwell("run", "--input", "in.parquet", "--output", "out.parquet", *MEAN)
    found = pq.read_table("out.parquet", page_checksum_verification=True)
    assert found.drop_columns("m").equals(given)
    assert pl.read_parquet("out.parquet").drop("m").equals(pl.from_arrow(given))
    assert duckdb.read_parquet("out.parquet").pl().drop("m").equals(pl.from_arrow(given))
    group = pq.read_metadata("out.parquet").row_group(0)
    for i, column in enumerate(given[: group.num_rows].columns):
        known = group.column(i).statistics
        assert known.null_count == column.null_count
        assert {"min": known.min, "max": known.max} == pc.min_max(column).as_py()


def test_similar_strings_stay_distinct_in_a_dictionary():
    texts = ["a" * n + b + "a" * m for n in range(20) for m in range(20) for b in ("", "b", "\0")]
    given = write(pa.table({"x": [1] * 2 * len(texts), "s": texts * 2}), "in.parquet")
    stillwell("run", "--input", "in.parquet", "--output", "out.parquet", *MEAN)
    assert_same(read("out.parquet"), given)


def test_old_spark_timestamps_keep_far_years():
    table = pa.table({"x": [1, 2], "ts": [FAR, NOW]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    stillwell("run", "--input", "in.parquet", "--output", "out.parquet", *MEAN)
    assert read("out.parquet")["ts"].to_pylist() == [FAR, NOW]


@pytest.mark.parametrize(
    "key", [pa.array([7]), pa.array(["7"]).dictionary_encode(), pa.array([b"7"])]
)
@pytest.mark.parametrize("zone", [(), ("--timezone", "Asia/Tokyo")])
def test_a_store_and_an_archive_go_on_from_json(key, zone):
    first = pa.table(
        {"k": key, "ts": [NOW], "x": pa.array([1], pa.float32()), "n": [Decimal("1.25")]}
    )
    pq.write_table(first, "in.parquet")
    Path("in.jsonl").write_text('{"x": 4, "ts": "2026-03-04T05:07:07", "k": 7}\n')
    job = ("run", "--key", "k", "--time", "ts", "--output", "archive/", "--state", "state", *zone)
    for name in ("in.parquet", "in.jsonl"):
        stillwell(*job, "--input", name, "--stage", "m=ema(x, halflife=1m)")
    one, other = map(pq.read_table, sorted(Path("archive").iterdir()))
    assert one.schema == other.schema
    assert other.drop_columns("m").to_pylist() == [
        {"k": key[0].as_py(), "ts": NOW + dt.timedelta(minutes=1), "x": 4, "n": None}
    ]
    assert other["m"][0].as_py() == pytest.approx((0.5 * 1 + 4) / 1.5)


@pytest.mark.parametrize("day", [NOW.date(), dt.datetime(2026, 3, 4)])
def test_a_windows_start_is_a_local_time_as_the_rows_are(day):
    pq.write_table(pa.table({"ts": [day], "x": [1]}), "in.parquet")
    job = ("run", "--input", "in.parquet", "--output", "out.parquet", "--time", "ts")
    stillwell(*job, "--timezone", "Asia/Tokyo", "--stage", "w=window(every=1d, n=count())")
    (row,) = read("out.parquet").to_pylist()
    assert row["ts"] == day
    assert row["w_start"] == dt.datetime(2026, 3, 3, 15, tzinfo=dt.timezone.utc)


def test_types_of_text_are_inferred_from_the_whole_first_part():
    rows = [f"{i},{i},{i}.50,true,1e-05,,{2**60 + i}" for i in range(30_000)]
    Path("in.csv").write_text(
        "\n".join(["x,code,late,ok,tiny,empty,id", *rows, "1,007,n/a!,,2,,1\n"])
    )
    stillwell("run", "--input", "in.csv", "--output", "out.parquet", "--state", "state", *MEAN)
    found = read("out.parquet").drop_columns("m")
    kinds = ["double", "string", "string", "bool", "double", "string", "int64"]
    assert [str(it) for it in found.schema.types] == kinds
    assert [*found.to_pylist()[1].values()] == [1, "1", "1.50", True, 1e-5, None, 2**60 + 1]
    assert [*found.to_pylist()[-1].values()] == [1, "007", "n/a!", None, 2, None, 1]


def test_a_later_cell_that_does_not_fit_is_a_bad_row():
    job = ("run", "--output", "out/", "--output-format", "parquet", "--state", "state", *MEAN)
    Path("a.csv").write_text("x,n\n1,5\n")
    Path("b.csv").write_text("x,n\n2,6.5\n3,many\n4,007\n5,8\n")
    stillwell(*job, "--input", "a.csv")
    assert '"many" does not fit' in stillwell(*job, "--input", "b.csv", status=3).stderr
    stillwell(*job, "--input", "b.csv", "--rejects", "bad.csv")
    assert pq.read_table("out")["n"].to_pylist() == [5, 6.5, 8]
    assert pd.read_csv("bad.csv")["line"].tolist() == [3, 4]
    Path("c.csv").write_text("x,new\n1,1\n")
    assert 'has no column "new"' in stillwell(*job, "--input", "c.csv", status=2).stderr


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_narrow_dictionary_indices_widen_when_they_must(ending):
    Path("in").mkdir()
    names = [f"k{i}" for i in range(200)]
    for part in (0, 1):
        keys = pa.array(names[part * 100 :][:100], pa.dictionary(pa.int8(), pa.string()))
        write(pa.table({"x": [1] * 100, "k": keys}), f"in/{part}.{ending}")
    stillwell("run", "--input", "in", "--output", f"out.{ending}", *MEAN)
    assert read(f"out.{ending}")["k"].to_pylist() == names


TEXTS = [f"longer than twelve bytes {i}" for i in range(7)]


@pytest.mark.parametrize("kind", [pl.String, pl.Binary, pl.Categorical, pl.Enum(TEXTS[::-1])])
def test_views_inside_other_types_are_written_to_parquet(kind):
    texts = pl.Series(TEXTS * 400).cast(kind)
    given = pl.DataFrame({"x": 1.0, "a": texts}).select(
        "x", "a", one=pl.struct("a"), many=pl.concat_list(pl.struct("a"))
    )
    given.write_ipc("in.arrow")
    stillwell("run", "-i", "in.arrow", "-o", "out.parquet", *MEAN)
    found = pl.read_parquet("out.parquet").drop("m")
    assert (found.rows(), found.schema) == (given.rows(), given.schema)


def test_texts_that_outgrow_their_dictionary_are_compressed_as_well_as_by_pyarrow():
    ids = np.random.default_rng(0).integers(0, 30_000, 400_000)
    given = pa.table({"id": [hashlib.md5(str(i).encode()).hexdigest() for i in ids]})
    pq.write_table(given, "in.parquet", compression="zstd", compression_level=3)
    stillwell("run", "-i", "in.parquet", "-o", "out.parquet", "--stage", "n=count()")
    assert Path("out.parquet").stat().st_size < 1.25 * Path("in.parquet").stat().st_size


def test_a_type_that_arrow_lacks_is_not_called_damage():
    pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)}).write_parquet("in.parquet")
    done = stillwell("run", "-i", "in.parquet", *MEAN, status=3)
    assert "a type or a feature that Apache Arrow cannot read" in done.stderr
