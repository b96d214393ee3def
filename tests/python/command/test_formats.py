"""Files as people save them. Each variant must give what the clean file does."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import stillwell as sw
from support import ROOT, query, run, stillwell

JOB = ["run", "--key", "site", "--time", "at", "--stage", "m=mean(air_temp)"]
HEADER = ["site", "at", "air_temp", "note"]
ROWS = [
    ["Zürich", "2026-03-04T10:00:00", "1.5", "007"],
    ["Köln", "2026-03-04T10:01:00", "1234.25", 'a "b", c; d|e'],
    ["Zürich", "2026-03-04T10:02:00", "", "two\nlines"],
    ["Zürich", "2026-03-14T10:03:00", "-2.5", "12345678901234567890 €"],
]
MEANS = [1.5, 1234.25, None, -0.5]


def written(rows=ROWS, header=HEADER, **style):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | style).writerows([header, *rows])
    return text.getvalue()


def with_temps(*temps):
    return [[*row[:2], temp, row[3]] for row, temp in zip(ROWS, temps, strict=True)]


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


CLEAN = written()
QUOTED = written(quoting=csv.QUOTE_ALL)
VARIANTS = {
    "semicolon": written(delimiter=";"),
    "tab": written(delimiter="\t"),
    "bar": written(delimiter="|"),
    "named delimiter": "sep=;\n" + written(delimiter=";"),
    "decimal comma": written(with_temps("1,5", "1.234,25", "", "-2,5"), delimiter=";"),
    "quoted decimal comma": written(with_temps("1,5", "1\u202f234,25", "", "\u22122,5")),
    "thousands": written(with_temps("1.5", "1,234.25", "", "-2.5")),
    "mark": "\ufeff" + CLEAN,
    "CRLF": written(lineterminator="\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": written(lineterminator="\r\r\n"),
    "blank lines": "\n\n" + QUOTED.replace('"\n"', '"\n\n,,,\n"') + ",,,\n\n",
    "title": "Readings of 4 March\nExported by site office, north\n\n" + CLEAN,
    "padded title": "Readings;;;\n;;;\n" + written(delimiter=";"),
    "other names": written(header=["SITE", " At ", "Air Temp", "note"]),
    "padded": QUOTED.replace('","', '", "'),
    "last delimiter": QUOTED.replace('"\n', '",\n'),
    **{
        f"missing {it}": written(with_temps("1.5", "1234.25", it, "-2.5"))
        for it in ["NA", "#N/A", "NULL", "<NA>", "\\N", "-", "?", "."]
    },
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-32")},
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(CLEAN[:40].encode()) + gzip.compress(CLEAN[40:].encode()),
    "zstd": zstd(CLEAN.encode()),
    "all at once": gzip.compress(written(delimiter=";").replace("\n", "\r").encode("utf-16")),
}


def save(content, name="in.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def results(*flags):
    out = stillwell(*JOB, "--output-format", "jsonl", *flags).stdout
    return [json.loads(line) for line in out.split("\n")[:-1]]


def means(*flags):
    return [row["m"] for row in results(*flags)]


def assert_clean(rows):
    assert [list(row) for row in rows] == [[*HEADER, "m"]] * len(ROWS)
    assert [(row["site"], row["note"], row["m"]) for row in rows] == [
        (row[0], row[3], mean) for row, mean in zip(ROWS, MEANS, strict=True)
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file_from_a_file_and_from_a_pipe(variant):
    assert_clean(results("-i", save(VARIANTS[variant])))
    with open("in.csv") as file:
        command = ["stillwell", *JOB, "--output-format", "jsonl"]
        out = subprocess.run(command, stdin=file, capture_output=True, check=True).stdout
    assert_clean([json.loads(line) for line in out.splitlines()])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_is_resumed_and_written_as_plain_csv(variant):
    flags = ["-i", save(VARIANTS[variant]), "--state", "state"]
    stillwell(*JOB, *flags, "-o", "first.csv")
    assert "0 rows in" in stillwell(*JOB, *flags, "-o", "first.csv").stderr
    stillwell("state", "sql", "state", "UPDATE _offsets SET rows = 1 WHERE kind = 'input'")
    stillwell(*JOB, *flags, "-o", "again.csv")
    for name, rows in (("first.csv", ROWS), ("again.csv", ROWS[1:])):
        with open(name, newline="", encoding="utf-8") as file:
            found = [(row["site"], row["note"]) for row in csv.DictReader(file)]
        assert found == [(row[0], row[3]) for row in rows]


def test_what_is_passed_over_is_said():
    assert 'The first is "Readings of 4' in stillwell(*JOB, "-i", save(VARIANTS["title"])).stderr


def test_options_name_what_cannot_be_detected():
    text = written(with_temps("1.5", "1234.25", "-999.0", "-2.5"), delimiter=":")
    save(text.encode("iso8859_15"))
    options = ["--delimiter", ":", "--encoding", "iso-8859-15", "--missing", "-999"]
    assert_clean(results("-i", "in.csv", *options))
    pipe = sw.Pipeline(key="site", stages={"m": sw.Mean().on("air_temp")})
    pipe.run("in.csv", "out.jsonl", delimiter=":", encoding="iso-8859-15", missing=["x", "-999"])
    assert_clean([json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()])
    for wrong in (["--delimiter", "ab"], ["--decimal", ";"], ["--encoding", "runes"]):
        assert wrong[1] in stillwell(*JOB, "-i", "in.csv", *wrong, status=2).stderr


DITTO = 'site\tat\tair_temp\tnote\na\t1\t1\tdry\na\t2\t2\t"\n\na\t3\t3\t"'


@pytest.mark.parametrize("end", ["", "\n"])
def test_stray_quotes_in_tsv_do_not_join_rows_unasked(end):
    save(DITTO + end, "in.tsv")
    message = stillwell(*JOB, "-i", "in.tsv", status=3).stderr
    assert "line 3" in message
    assert "--quoting none" in message
    assert [row["note"] for row in results("-i", "in.tsv", "--quoting", "none")] == ["dry", *'""']
    joined = results("-i", "in.tsv", "--quoting", "standard")
    assert [row["note"] for row in joined] == ["dry", "\n\na\t3\t3\t"]
    assert "odd" in stillwell(*JOB, "-i", "in.tsv", "--quoting", "odd", status=2).stderr


MEAN = ["run", "--stage", "m=mean(x)", "--output-format", "jsonl"]


@pytest.mark.parametrize(
    "text",
    [
        'x\tn\t\n1\t"\t\n2\t"\t\n3\tok\t\n',
        'x\tn\n1\t"a\n2\tb\n3\t5"\n',
        'x\t"n\n1\ta\n2\t5"\n3\tb\n',
        'x,n\n1,"wet" again\n2,a\n3,b\n',
        'x,n\n1,"wet\n2,a\n3,b\n',
    ],
)
def test_any_stray_quote_names_the_option_which_also_serves_a_pipe(text):
    assert "--quoting none" in stillwell(*MEAN, stdin=text, status=3).stderr
    out = stillwell(*MEAN, "--quoting", "none", stdin=text).stdout
    assert [json.loads(line)["m"] for line in out.splitlines()] == [1, 1.5, 2]


def test_lines_in_doubt_are_rejected_together_unless_the_header_is_quoted():
    rows = '1\t"a\n7\tc"\n2\td\n'
    out = stillwell(*MEAN, "--rejects", "bad.jsonl", stdin="x\tn\n" + rows).stdout
    assert json.loads(out)["m"] == 2
    assert json.loads(Path("bad.jsonl").read_text())["row"] == '1\t"a\n7\tc"'
    out = stillwell(*MEAN, stdin='"x"\t"n"\n' + rows).stdout
    assert [json.loads(line)["n"] for line in out.splitlines()] == ["a\n7\tc", "d"]


def test_a_run_that_met_stray_quotes_goes_on_without_quoting_and_keeps_to_that():
    flags = ["-i", save(DITTO + "\n", "in.tsv"), "-o", "out.tsv", "--state", "state"]
    stillwell(*JOB, *flags, status=3)
    stillwell(*JOB, *flags, "--quoting", "none")
    save(DITTO + '\na\t4\t4\t"wet" again\n', "in.tsv")
    stillwell(*JOB, *flags)
    with open("out.tsv", newline="") as file:
        notes = [row["note"] for row in csv.DictReader(file, delimiter="\t")]
    assert notes == ["dry", '"', '"', '"wet" again']
    save(Path("in.tsv").read_text() + "a\t5\t5\tdry\n", "in.tsv")
    assert "quoting" in stillwell(*JOB, *flags, "--quoting", "standard", status=2).stderr


def test_without_quoting_a_name_may_start_with_a_quote():
    pipe = sw.Pipeline(stages={"m": sw.Mean().on("x")})
    pipe.run(save('"size,x\n"5,1\n'), "out.jsonl", quoting="none")
    assert json.loads(Path("out.jsonl").read_text()) == {'"size': '"5', "x": "1", "m": 1}


@pytest.mark.parametrize(("later", "first"), [("2,5", 1.234), ("2.5", 1234), ("1,000,000", 1234)])
def test_a_later_number_settles_an_ambiguous_one(later, first):
    filler = [["a", "1", "7", ""]] * 5000
    save(written([["a", "1", "1,234", ""], *filler, ["a", "1", later, ""]]))
    assert means("-i", "in.csv")[0] == first


def test_an_ambiguous_number_is_refused_with_the_option_that_settles_it():
    save(written(with_temps("7", "1,234", "", "2")))
    message = stillwell(*JOB, "-i", "in.csv", status=3).stderr
    assert all(part in message for part in ("line 3", '"1,234"', "--decimal"))
    assert means("-i", "in.csv", "--decimal", ",")[1] == 1.234
    assert means("-i", "in.csv", "--decimal", ".")[1] == 1234


def test_a_column_does_not_change_its_decimal_mark():
    save(written(with_temps("1.5", "2,5", "", "2")))
    assert "not a number with a decimal point" in stillwell(*JOB, "-i", "in.csv", status=3).stderr


def test_a_resumed_run_reads_the_file_as_the_first_did():
    first = "Title\nsite;at;air_temp\na;13/04/2026;2,5\n"
    flags = ["-i", save(first), "--state", "state", "--keep-open"]
    assert means(*flags, "--missing", "gone") == [2.5]
    save(first + "b;03/05/2026;1,234\nb;04/05/2026;gone\n")
    assert means(*flags) == [1.234, None]
    assert json.loads(stillwell("state", "info", "state", "--format", "json").stdout)[
        "clock"
    ].startswith("2026-05-03")
    save(first + "b;03/05/2026;1,234\nb;04/05/2026;gone\nc;05/05/2026;1\n")
    assert 'delimiter ";", not ","' in stillwell(*JOB, *flags, "--delimiter", ",", status=2).stderr


def numbered(count, start=0):
    return "site,at,air_temp\n" + "".join(f"a,{i},{i}\n" for i in range(start, count))


@pytest.mark.parametrize(("name", "pack"), [("in.csv.gz", gzip.compress), ("in.csv.zst", zstd)])
def test_a_cut_archive_stops_the_run_and_the_whole_one_goes_on(name, pack):
    whole = pack(numbered(200_000).encode())
    flags = ["-i", save(whole[: len(whole) // 2], name), "-o", "out.csv", "--state", "state"]
    assert "is cut short" in stillwell(*JOB, *flags, status=3).stderr
    assert 0 < query("state", "SELECT count FROM m")[0]["count"] < 200_000
    save(pack(numbered(200_000, 1).encode()), name)
    assert "--new-input" in stillwell(*JOB, *flags, status=3).stderr
    save(whole, name)
    stillwell(*JOB, *flags)
    lines = Path("out.csv").read_text().splitlines()[1:]
    assert lines == [f"a,{i},{i},{i / 2}" for i in range(200_000)]


def test_a_file_that_is_compressed_after_it_was_read_does_not_count_twice():
    Path("days").mkdir()
    flags = ["-i", "days", "--state", "state"]
    save(numbered(3), "days/a.csv")
    assert means(*flags) == [0, 0.5, 1]
    save(gzip.compress(numbered(4).encode()), "days/a.csv.gz")
    assert means(*flags) == []
    Path("days/a.csv").unlink()
    assert means(*flags) == [1.5]
    assert means(*flags) == []


def test_a_growing_utf16_file_is_read_on_from_the_middle_of_a_character():
    whole = numbered(4).encode("utf-16")
    flags = ["-i", "in.csv", "--state", "state", "--keep-open"]
    found = []
    for end in (1, 9, 51, 60, len(whole)):
        save(whole[:end])
        found += means(*flags)
    assert found == [0, 0.5, 1, 1.5]


def test_a_row_in_two_encodings_is_a_bad_row():
    save("site,at,air_temp\nZü".encode() + b"\xfc,1,1\n")
    assert (
        "line 2: the row is not text in UTF-8" in stillwell(*JOB, "-i", "in.csv", status=3).stderr
    )


def test_json_fields_are_found_by_path():
    rows = [
        {"Device": {"id": "a"}, "v": {"air": {"temp": 1}}},
        {"Device": {"id": "a"}, "v": {"air.temp": 3, "other": [1]}},
        {"Device.id": "a", "v.air.temp": 8, "v": {"air": {"temp": 100}}},
        {"Device.id": "a", "v": 5},
    ]
    lines = [json.dumps(row) for row in rows]
    job = ["run", "--key", "Device.id", "--stage", "m=mean(v.air.temp)"]
    expected = [
        f'{line[:-1]},"m":{m}}}' for line, m in zip(lines, [1.0, 2.0, 4.0, "null"], strict=True)
    ]
    for content in ("\n".join(lines).encode("utf-16"), zstd("\r\n".join(lines).encode())):
        assert stillwell(*job, "-i", save(content, "in.jsonl")).stdout.splitlines() == expected
    picked = stillwell(*job, "-i", "in.jsonl", "--columns", "v.air.temp", "--output-format", "csv")
    assert picked.stdout == 'v.air.temp\n1\n3\n8\n""\n'


def test_json_fields_may_have_other_case():
    save('{"Site": "a", "AT": 1, "Air Temp": 4}\n', "in.jsonl")
    assert results("-i", "in.jsonl") == [{"Site": "a", "AT": 1, "Air Temp": 4, "m": 4}]


def test_formulas_are_guarded_on_request_in_the_output():
    notes = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "-1.10", "a=b"]
    save(written([*(["a", "1", "1", note] for note in notes), ["a", "1", "=B2", ""]]))
    for flags, marks in (([], 0), (["--guard-formulas"], 5)):
        out = stillwell(*JOB, "-i", "in.csv", "--rejects", "bad.csv", *flags).stdout
        expected = ["'" * (i < marks) + note for i, note in enumerate(notes)]
        assert [row["note"] for row in csv.DictReader(io.StringIO(out))] == expected


def test_each_limit_is_refused_by_name():
    wide = ",".join(f"c{i}" for i in range(100_000))
    cases = {
        "more than 100,000 columns": f"site,at,air_temp,{wide}\n",
        "more than 100,000 fields": json.dumps(dict.fromkeys(["site", *wide.split(",")], 1)),
        "64 KiB that a key": f"site,at,air_temp\n{'k' * 65_537},1,1\n",
        "longer than 16 MiB": "site,at,air_temp\n" + "x" * (17 << 20),
        "is a quote never closed": '"site,at,air_temp\n' + "a,1,1\n" * (3 << 20),
    }
    for message, content in cases.items():
        assert message in stillwell(*JOB, "-i", save(content, "in"), status=3).stderr
    assert means("-i", save(f"site,at,air_temp\n{'k' * 65_536},1,1\n")) == [1]


def test_no_operator_takes_a_size_of_a_million_millions():
    """Or if it does, that sets no size: it then runs in the memory that it is given."""
    program = """
import resource, numpy as np, stillwell as sw
from fixtures import examples, feed
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for description, inputs in examples():
    (entry,) = (it for it in sw._core.catalogue() if it["name"] == description["op"])
    for name in [it["name"] for it in entry["params"] if it["type"] in ("integer", "extent")]:
        try:
            made = sw._operator.from_description(description | {name: 10**12}, inputs=inputs)
        except sw.UsageError:
            continue
        assert "window" not in name, description
        feed(made, inputs, 0, 20)
"""
    folders = f"{ROOT / 'tests' / 'python'}:{os.environ['PYTHONPATH']}"
    run(sys.executable, "-c", program, env=os.environ | {"PYTHONPATH": folders}, timeout=60)
