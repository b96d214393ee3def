"""What an export and an import refuse, and the choice of positions."""

import json
import shutil
from pathlib import Path

import pytest

import stillwell as sw
from support import state_info, stillwell

KEYS = [f"k{n}" for n in range(8)]


def feed(path, keys=KEYS, x=1):
    header = "" if Path(path).exists() else "key,ts,x\n"
    with open(path, "a") as file:
        file.write(header + "".join(f"{key},{x},{x}\n" for key in keys))


def run(store, path="in.csv", window=3, unit="s"):
    job = ["--key", "key", "--time", "ts", "--time-unit", unit]
    job += ["--stage", f"m=rolling_mean(x, window={window}, center=true)"]
    stillwell("run", *job, "-i", path, "--state", store, "--keep-open")


def export(store, *flags):
    stillwell("state", "export", store, "--output", "state.jsonl", "--overwrite", *flags)


def load(store, *flags):
    return stillwell("state", "import", store, "state.jsonl", *flags)


def files_of(store):
    return Path(store).exists() and {path: path.read_bytes() for path in Path(store).iterdir()}


def refusal(store, *flags, status=2):
    before = files_of(store)
    message = stillwell("state", "import", store, "state.jsonl", *flags, status=status).stderr
    assert files_of(store) == before
    return message


def rows_read(store):
    inputs = [at for name, at in state_info(store)["positions"].items() if "input:" in name]
    return {Path(at["path"]).name: at["rows"] for at in inputs}


@pytest.fixture(autouse=True)
def whole(in_scratch_folder):
    feed("in.csv")
    run("whole")
    export("whole")


@pytest.fixture
def halves():
    for store, shards in [("low", "0-255"), ("high", "256-511")]:
        export("whole", "--shards", shards)
        load(store)


def test_a_file_that_is_cut_anywhere_is_refused():
    text = Path("state.jsonl").read_bytes()
    ends = [at + 1 for at, byte in enumerate(text[:-1]) if byte == ord("\n")]
    for size in [*range(0, len(text) - 1, 37), *ends, len(text) - 2]:
        Path("cut.jsonl").write_bytes(text[:size])
        line = text[: size + 1].count(b"\n") + 1
        with pytest.raises(sw.InputError, match=f"^cut.jsonl, line {line}: .*cut"):
            sw.import_state("new", "cut.jsonl")
    assert not Path("new").exists()


def test_a_changed_byte_is_refused_by_its_line():
    text = Path("state.jsonl").read_bytes()
    for at in range(0, len(text), 7):
        Path("bad.jsonl").write_bytes(text[:at] + bytes([text[at] ^ 1]) + text[at + 1 :])
        line = text[:at].count(b"\n") + 1
        with pytest.raises(sw.InputError, match=f"^bad.jsonl, line {line}: "):
            sw.import_state("new", "bad.jsonl")
    assert not Path("new").exists()


def held(lines):
    return lines[3]["held"]["m"]["rows"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda all_: all_[0].update(stillwell_export=2, check=""), "1: the file has format 2"),
        (lambda all_: all_.pop(0), "1: the file is not an export"),
        (lambda all_: all_[0].update(rows=0), "1: rows must be at least 1"),
        (lambda all_: all_[0].update(shards="0"), "and the header has shards 0"),
        (lambda all_: all_[0]["job"]["stages"]["m"].update(table=0), "cannot have table 0"),
        (lambda all_: all_[1].update(position="input:x"), "2: expected a number after the colon"),
        (lambda all_: all_[2].update(shape=1), "3: expected shape 0, found 1"),
        (lambda all_: all_.pop(4), "11: expected 11 lines before the end line, found 10"),
        (lambda all_: all_.append(all_[0]), "13: there is more after the end line"),
        (lambda all_: all_[4].update(key=all_[3]["key"]), "comes twice"),
        (lambda all_: all_[3].update(key=["a", "b"]), "so expected 1 value, found 2"),
        (lambda all_: all_.insert(3, {"key": ["z"]}), '4: key ["z"] has no state'),
        (lambda all_: all_[3].update(reorder={}), '4: "reorder" is unknown'),
        (lambda all_: all_[3]["states"].update(n={}), '4: states: "n" is unknown'),
        (lambda all_: all_[3]["states"]["m"].popitem(), "is missing"),
        (lambda all_: held(all_).update(line="1"), "4: held: m: line: expected a whole number"),
        (lambda all_: held(all_).update(shape=1), "no earlier line has shape 1"),
        (lambda all_: held(all_).update(sequence=8), "the header counts only 8 rows"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(change, message):
    lines = [json.loads(line) for line in Path("state.jsonl").read_text().splitlines()]
    # This leaves the header, the input's position, its shape, eight keys and the end.
    lines = [line for line in lines if not line.get("position", "").startswith("columns:")]
    lines[-1]["end"] = len(lines) - 1
    for line in lines:
        del line["check"]
    change(lines)
    Path("state.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert message in refusal("new", status=3)


def test_another_job_or_time_unit_is_refused():
    feed("other.csv", ["z"])
    run("wider", "other.csv", window=5)
    assert "stages.m.operator.window: 5 -> 3" in refusal("wider")
    run("finer", "other.csv", unit="ms")
    assert "its times in ms, and the file in s" in refusal("finer")


def test_a_key_in_two_whole_stores_is_an_overlap():
    feed("other.csv", ["z", "k5"])
    run("other", "other.csv")
    assert 'both have the key ["k5"]' in refusal("other")


def test_a_shard_that_both_have_is_an_overlap(halves):
    assert "both have shards 256-511" in refusal("whole")
    export("whole", "--shards", "255-300")
    assert "both have shards 255\n" in refusal("low")


def test_parts_at_different_places_are_joined_once_they_have_caught_up(halves):
    feed("in.csv", x=2)
    run("high")
    export("high")
    message = refusal("low")
    assert 'in.csv" after 8 rows' in message
    assert 'in.csv" after 16 rows' in message
    assert "lose or repeat rows" in refusal("low", "--positions", "both")
    run("low")
    load("low")
    assert state_info("low")["rows"] == 16


@pytest.mark.parametrize(("choice", "rows"), [("store", 8), ("file", 16)])
def test_the_user_may_choose_whose_positions_count(halves, choice, rows):
    feed("in.csv", x=2)
    run("high")
    export("high")
    load("low", "--positions", choice)
    assert rows_read("low") == {"in.csv": rows}


def test_parts_that_read_other_files_are_joined_only_on_request(halves):
    for store, x in [("low", 2), ("high", 3)]:
        feed(f"{store}.csv", x=x)
        run(store, f"{store}.csv")
    export("high")
    assert 'high.csv" after 8 rows' in refusal("low")
    assert "are lost" in load("low", "--positions", "both").stderr
    assert rows_read("low") == {"in.csv": 8, "low.csv": 8, "high.csv": 8}


def test_parts_that_were_fed_their_own_keys_count_each_row_once(halves):
    for store, is_low in [("low", True), ("high", False)]:
        key = next(key for key in KEYS if (sw.shard_of(key) < 256) == is_low)
        feed(f"{store}.csv", [key] * 3)
        run(store, f"{store}.csv")
    assert (
        f"Its shard is {sw.shard_of(key)}" in stillwell("state", "get", "low", key, status=2).stderr
    )
    export("high")
    assert "warning" not in load("low").stderr
    assert state_info("low")["rows"] == 8 + 3 + 3


def test_a_new_part_resumes_in_a_copy_of_the_input(halves):
    for store in ("low", "high"):
        shutil.copy("in.csv", f"{store}.csv")
        feed(f"{store}.csv", x=2)
        run(store, f"{store}.csv")
    export("high")
    load("low")
    assert (state_info("low")["rows"], rows_read("low")) == (16, {"low.csv": 16})


def test_a_part_keeps_the_clock_of_the_whole_stream():
    def job(store):
        stages = {"m": sw.Mean().on("x")}
        return sw.Pipeline(
            key="key", time="t", time_unit="ns", ttl="100ns", stages=stages, store=store
        )

    a, b = [key for key in KEYS if sw.shard_of(key) < 256][:2]
    other = next(key for key in KEYS if sw.shard_of(key) >= 256)
    with job("all") as pipe:
        pipe.process({"key": [a], "t": [1], "x": [10]})
    sw.export_state("all", "part.jsonl", shards=range(256))
    sw.import_state("part", "part.jsonl")
    with job("part") as pipe:
        # Its own two wild times are not in a row. The other part's later times are.
        keys = [b, other, b, other, a, other, other, a]
        out = pipe.process({"key": keys, "t": [9000, 3, 9001, 4, 5, 200, 201, 6], "x": [20] * 8})
    assert list(out["m"][2:]) == [15, 20]


def test_parts_without_positions_must_have_read_as_many_rows():
    def take(store):
        with sw.Pipeline(key="key", stages={"m": sw.Mean().on("x")}, store=store) as pipe:
            pipe.process({"key": KEYS, "x": range(8)})

    take("frames")
    export("frames", "--shards", "0-255")
    load("low")
    take("low")
    export("frames", "--shards", "256-511")
    assert "the store has read 16 rows, and the file 8" in refusal("low")


def test_a_new_job_is_seeded_without_positions():
    load("new", "--positions", "store")
    assert (state_info("new")["keys"], rows_read("new")) == (8, {})


def test_a_store_in_use_is_refused():
    with sw.Pipeline(stages={"m": sw.Mean().on("x")}, store="open"):
        assert "in use" in refusal("open", status=4)


def test_an_export_is_refused_before_it_touches_its_file(halves):
    def message(store, *flags):
        return stillwell("state", "export", store, "-o", "state.jsonl", *flags, status=2).stderr

    before = Path("state.jsonl").read_bytes()
    assert "state.jsonl exists" in message("low")
    assert "0-255, and not 256-260" in message("low", "--shards", "250-260", "--overwrite")
    assert "expected shards from 0 to 511" in message("low", "--shards", "512", "--overwrite")
    feed("empty.csv", [])
    run("empty", "empty.csv")
    assert "has taken no rows" in message("empty", "--overwrite")
    assert Path("state.jsonl").read_bytes() == before
