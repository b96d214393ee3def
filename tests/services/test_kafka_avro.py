"""Avro in Confluent's framing, in and out."""

import json
import math
import random
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from confluent_kafka.serialization import MessageField

from avro_topics import framed, logical, record
from schema_registry import SchemaRegistry
from serving import Listening, ask
from support import query, run_examples, stillwell
from topics import MEAN, Job, committed, messages, wait_for

PLAIN = record(sensor="string", x="double")
POINT = record("geo.Point", lat="double", tags={"type": "array", "items": "string"})
# For each field: its type, a value, and that value in JSON.
EVERYTHING = {
    "sensor": ("string", 'é"\n\0', 'é"\n\0'),
    "x": ("float", 0.5, Decimal("0.5")),
    "big": ("long", -(2**63), -(2**63)),
    "odd": (["null", "long"], 2**53 + 1, 2**53 + 1),
    "none": (["string", "null"], None, None),
    "either": (["double", "string", "int"], "5", "5"),
    "on": ("boolean", True, True),
    "mode": ({"type": "enum", "name": "Mode", "symbols": ["OFF", "ON"]}, "ON", "ON"),
    "blob": ("bytes", b"\0\x7f\x80\xff", "\0\x7f\x80\xff"),
    "mac": ({"type": "fixed", "name": "Mac", "size": 2}, b"\xc3\xa9", "\xc3\xa9"),
    "at": (POINT, {"lat": 1.5, "tags": ["a", ""]}, {"lat": 1.5, "tags": ["a", ""]}),
    "was": (["null", "geo.Point"], {"lat": -0.25, "tags": []}, {"lat": -0.25, "tags": []}),
    "counts": ({"type": "map", "values": ["null", "int"]}, *[{"a": 1, "": None}] * 2),
    "list": (
        record("Link", next=["null", "Link"]),
        *[{"next": {"next": None}}] * 2,
    ),
    "ms": (
        logical("long", "timestamp-millis"),
        datetime(1969, 12, 31, 23, 59, 59, 999000, UTC),
        "1969-12-31T23:59:59.999Z",
    ),
    "never": (
        logical("long", "timestamp-micros"),
        datetime(9999, 12, 31, 0, 0, 0, 1, UTC),
        "9999-12-31T00:00:00.000001Z",
    ),
    "local": (
        logical("long", "local-timestamp-micros"),
        datetime(2024, 2, 29, 12, 30),
        "2024-02-29T12:30:00",
    ),
    "day": (logical("int", "date"), date(1, 1, 1), "0001-01-01"),
    "clock": (logical("int", "time-millis"), time(23, 59, 1, 5000), "23:59:01.005"),
    "price": (
        logical("bytes", "decimal", precision=38, scale=9),
        *[Decimal("-12345678901234567890.123456789")] * 2,
    ),
    "fee": (
        logical("fixed", "decimal", name="Fee", size=4, precision=6, scale=2),
        *[Decimal("-1.28")] * 2,
    ),
    "uuid": (logical("string", "uuid"), UUID(int=7), str(UUID(int=7))),
    "inf": ("double", -math.inf, Decimal("-1e999")),
    "nan": ("double", math.nan, None),
}


def strict_json(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return [json.loads(it, parse_float=Decimal, parse_constant=refuse) for it in text.splitlines()]


def types_in(schema):
    return {field["name"]: field["type"][1:] for field in schema["fields"]}


def test_every_type_is_read_as_json_and_passes_to_avro_unchanged(avro):
    types, row, as_json = ({name: it[i] for name, it in EVERYTHING.items()} for i in range(3))
    avro.write(record("plant.Reading", **types), [row])
    assert strict_json(stillwell(*MEAN, "-i", avro.input).stdout) == [as_json | {"m": 0.5}]

    stillwell(*MEAN, *avro.flags())
    [found], [schema] = avro.rows(), avro.schemas()
    assert math.isnan(found["nan"])
    assert found | {"nan": 0} == row | {"nan": 0, "m": 0.5}
    written = types_in(schema)
    assert all(written[name] == [types[name]] for name in ["x", "big", "ms", "day", "price"])
    assert written["mode"][0]["name"] == "plant.Mode"


def test_dates_and_decimals_of_every_size_agree_with_python(avro):
    dice = random.Random(1)
    units = [0, 127, 128, -128, -129, 255, 256, -256, -32768]
    units += [dice.randint(-(10**n), 10**n) for n in range(27) for _ in range(10)]
    days = [date.fromordinal(dice.randint(1, date.max.toordinal())) for _ in units]
    rows = [{"n": Decimal(n).scaleb(-3), "day": day} for n, day in zip(units, days, strict=True)]
    decimal = logical("bytes", "decimal", precision=28, scale=3)
    avro.write(record(n=decimal, day=logical("int", "date")), rows)
    job = ["run", "--stage", "m=mean(n)"]
    found = strict_json(stillwell(*job, "-i", avro.input).stdout)
    assert [(it["n"], it["day"]) for it in found] == [(it["n"], str(it["day"])) for it in rows]
    stillwell(*job, *avro.flags())
    assert [{"n": it["n"], "day": it["day"]} for it in avro.rows()] == rows


def test_the_output_follows_new_versions_while_the_job_runs_and_after_it(avro):
    def version(count, symbols, inner, **more):
        mode = {"type": "enum", "name": "Mode", "symbols": symbols}
        return record(sensor="string", x=count, mode=mode, at=record("At", **inner), **more)

    old = version("int", ["A"], {"a": "int"})
    new = version("long", ["A", "B"], {"a": "int", "b": ("bytes", "\0")}, unit=("string", "C"))
    first = {"sensor": "s", "x": 1, "mode": "A", "at": {"a": 1}}
    second = first | {"x": 2**40 + 1, "mode": "B", "at": {"a": 2, "b": b"b"}, "unit": "K"}
    avro.write(old, [first])
    with Job(*MEAN, *avro.flags(), "--follow") as job:
        wait_for(lambda: job.check() and avro.rows())
        avro.write(new, [second])
        avro.write(old, [first])
        wait_for(lambda: job.check() and len(avro.rows()) == 3)
        job.stop()
    avro.write(old, [first])
    stillwell(*MEAN, *avro.flags())
    promoted = first | {"at": {"a": 1, "b": b"\0"}, "unit": None}
    found = avro.rows()
    assert [row.pop("m") for row in found][:2] == [1, 2**39 + 1]
    assert found == [first, second, promoted, promoted]
    assert len(avro.schemas()) == 2


def test_a_union_keeps_its_branch(avro, registry):
    mode = {"type": "enum", "name": "Mode", "symbols": ["ON"]}
    events = [record("Created", id="int"), record("Deleted", id="int")]
    # For each field: its branches, and the bytes and the JSON of a value of each.
    unions = {
        "event": (events, [b"\x02"] * 2, [{"Created": {"id": 1}}, {"Deleted": {"id": 1}}]),
        "mode": (["string", mode], [b"\x04ON", b"\0"], [{"string": "ON"}, {"Mode": "ON"}]),
        "blob": (["string", "bytes"], [b"\x02a"] * 2, [{"string": "a"}, {"bytes": "a"}]),
        "up": (["int", "long"], [b"\x0a"] * 2, [5, 5]),
        "down": (["long", "int"], [b"\x0a"] * 2, [5, 5]),
        "real": (["double", "float"], [struct.pack(it, 0.5) for it in ("<d", "<f")], [0.5, 0.5]),
    }
    schema = record(**{name: ["null", *it[0]] for name, it in unions.items()})
    bodies = [b"".join(bytes([2 * i + 2]) + it[1][i] for it in unions.values()) for i in range(2)]
    avro.produce([framed(registry.add(f"{avro.source}-value", schema)) + it for it in bodies])
    job = ["run", "--stage", "m=sum(up)", "--stage", "n=count(event.Deleted.id)"]
    found = strict_json(stillwell(*job, "-i", avro.input).stdout)
    for i, row in enumerate(found):
        assert {name: row[name] for name in unions} == {
            name: it[2][i] for name, it in unions.items()
        }
    assert (found[1]["m"], found[1]["n"]) == (10, 1)
    stillwell(*job, *avro.flags())
    written = [
        it.value()[5 : 5 + len(body)]
        for it, body in zip(messages(avro.broker, avro.sink), bodies, strict=True)
    ]
    assert written == bodies


def test_the_latest_version_may_have_a_lower_id(avro, registry):
    old, new = (record("Counted", sensor="string", x=it) for it in ("int", "long"))
    registry.add("elsewhere", new)
    avro.write(old, [{"sensor": "a", "x": 1}])
    avro.write(new, [{"sensor": "a", "x": 2**40}])
    registry.requests.clear()
    stillwell(*MEAN, *avro.flags())
    fetched = [it for it in registry.requests if it.startswith("/schemas/ids/")]
    assert {it.partition("?")[2] for it in fetched} == {f"subject={avro.source}-value"}
    assert [row["x"] for row in avro.rows()] == [1, 2**40]


def test_a_key_that_only_looks_framed_is_a_bad_row(avro):
    avro.produce(avro.serialize(record(x="int"), [{"x": 1}] * 2), [b"\0abc", b"\0abcd"])
    error = stillwell(*MEAN, *avro.flags(source=["key=sensor"]), status=3).stderr
    assert "offset 1: the message's key cannot be read as Avro" in error


def test_a_csv_output_has_the_fields_of_the_latest_version(avro):
    avro.write(PLAIN, [{"sensor": "a", "x": 1}] * 3000)
    newer = record(sensor="string", x="double", unit=("string", "C"))
    avro.write(newer, [{"sensor": "a", "x": 1, "unit": "K"}])
    stillwell(*MEAN, "-i", avro.input, "-o", "out.csv")
    lines = Path("out.csv").read_text().splitlines()
    assert [*lines[:2], lines[-1]] == ["sensor,x,unit,m", "a,1.0,,1.0", "a,1.0,K,1.0"]


def test_references_nested_fields_and_plain_values_are_read(avro, registry):
    registry.add("geo/point", POINT)
    link = {"name": "geo.Point", "subject": "geo/point", "version": 1}
    number = registry.add("other", record(sensor="string", at="geo.Point"), references=[link])
    row = {"sensor": "a", "at": {"lat": 3.0, "tags": []}}
    avro.produce([framed(number, record(sensor="string", at=POINT), row)])
    stillwell("run", "--stage", "m=mean(at.lat)", *avro.flags())
    assert avro.rows() == [row | {"m": 3}]
    avro.produce([framed(registry.add("bare", "double"), "double", 2.5)])
    done = stillwell("run", "--stage", "m=mean(value)", "-i", avro.input)
    assert strict_json(done.stdout)[1] == {"value": 2.5, "m": 2.5}


def test_keys_may_be_avro_or_text(avro, registry):
    def key(schema, value):
        return framed(registry.add("keys", schema), schema, value)

    keys = [*avro.serialize("string", ["a"], MessageField.KEY), b"a", key("long", 7)]
    keys += [key(record(id="int"), {"id": 7})]
    keys += [key(record(site="int", sensor="string"), {"site": 1, "sensor": "b"})]
    avro.produce(avro.serialize(record(x="int"), [{"x": x} for x in (1, 3, 5, 7, 9)]), keys)
    stillwell(*MEAN, *avro.flags(source=["key=sensor"]))
    found = [(row["sensor"], row["m"]) for row in avro.rows()]
    assert found == [("a", 1), ("a", 2), ("7", 5), ("7", 6), ("b", 9)]
    avro.produce([None], keys[:1])
    stillwell(*MEAN, *avro.flags(source=["key=sensor", "tombstones=delete"]))
    assert query("state", "SELECT sensor FROM m ORDER BY 1") == [{"sensor": "7"}, {"sensor": "b"}]


def test_a_damaged_message_is_a_bad_row_that_keeps_its_bytes(avro, registry):
    [good] = avro.serialize(PLAIN, [{"sensor": "a", "x": 1}])

    def of(kind):
        return framed(registry.add("odd", record(y=kind)))

    huge = b"\xfe" + b"\xff" * 7 + b"\x7f"
    bad = [
        (b'{"sensor": "a",\n"x": 1}', "not Avro"),
        (b"", "not Avro"),
        (framed(999), "does not have it"),
        (framed(registry.add("proto", "", schemaType="PROTOBUF")), "PROTOBUF"),
        (of("Unknown"), "not defined"),
        *((good[:size], "truncated") for size in range(5, len(good))),
        (good + b"\n", "1 byte too many"),
        (good[:5] + huge, "truncated"),
        (good[:5] + b"\x01", "wrong length"),
        (good[:5] + b"\x02\xff" + good[7:], "not UTF-8"),
        (of({"type": "array", "items": "null"}) + huge, "more values"),
        (of({"type": "enum", "name": "E", "symbols": ["A"]}) + b"\x50", "index 40"),
        (of(["null", "Reading"]) + b"\x02" * 100_000, "nested"),
    ]
    avro.produce([good, *(value for value, _ in bad), good])
    assert f"{avro.source}/0, offset 1: " in stillwell(*MEAN, *avro.flags(), status=3).stderr
    stillwell(*MEAN, *avro.flags(), "--rejects", "bad.jsonl")
    assert len(avro.rows()) == 2
    rejects = strict_json(Path("bad.jsonl").read_text())
    for offset, (reject, (value, words)) in enumerate(zip(rejects, bad, strict=True), 1):
        assert (reject["line"], reject["row"]) == (offset, "$bytes:" + value.hex())
        assert words in reject["reason"]
    assert "add registry=URL" in stillwell(*MEAN, "-i", avro.input.split("?")[0], status=3).stderr


def test_a_file_gives_a_schema_with_valid_names_that_restarts_keep(avro, broker):
    header = "sensor,ts,x,t °C,t-°C,2nd,late\n"
    Path("in.csv").write_text(header + "007,1700000000,1,5,a,true,\n")
    rejects = broker.new_topic()
    command = [*MEAN, "--time", "ts", "-i", "in.csv", "-o", avro.output, "--state", "state"]
    command += ["--rejects", broker.url(rejects, avro.setting)]
    stillwell(*command)
    for line in ["007,1700000001,3,,7,false,2.5\n", "007,1700000002,2,warm,,,\n"]:
        with open("in.csv", "a") as file:
            file.write(line)
        stillwell(*command)
    when = [datetime.fromtimestamp(1700000000 + i, UTC) for i in range(2)]
    names = ["sensor", "ts", "x", "t___C", "t___C_2", "_2nd", "m", "late"]
    assert avro.rows() == [
        dict(zip(names, ["007", when[0], 1, 5, "a", True, 1], strict=False)),
        dict(zip(names, ["007", when[1], 3, None, "7", False, 2, 2.5], strict=True)),
    ]
    assert '"warm" does not fit' in avro.rows(rejects)[0]["reason"]


def test_windows_of_merged_partitions_keep_the_types_of_the_key_and_the_time(avro):
    avro.grow(2)
    schema = record(device="int", ts=logical("long", "timestamp-millis"), x="double")
    values = avro.serialize(schema, [{"device": 1, "ts": 20_000 * i, "x": i} for i in range(6)])
    for i, value in enumerate(values):
        avro.producer.produce(avro.source, value, partition=i % 2)
    avro.producer.flush()
    stage = 'name = "w"\nop = "window"\nevery = "1m"\naggregate = { top = "max(x)" }\n'
    Path("job.toml").write_text(f'key = "device"\ntime = "ts"\n[[stage]]\n{stage}')
    stillwell("run", "job.toml", *avro.flags())
    found = [(row["device"], row["ts"].timestamp(), row["w_top"]) for row in avro.rows()]
    assert found == [(1, 0, 2), (1, 60, 5)]


def test_an_incompatible_schema_is_refused_before_any_commit(avro, broker, registry):
    avro.write(PLAIN, [{"sensor": "a", "x": 1}])
    registry.add(f"{avro.sink}-value", record("StillwellRow", m="string"))
    assert "refuses the output's schema" in stillwell(*MEAN, *avro.flags(), status=2).stderr
    # A type that is inferred is known only with the first row.
    registry.add(f"{avro.sink}-value", record("StillwellRow", note="boolean"))
    flags = ["-o", avro.output, "--state", "other"]
    done = stillwell(*MEAN, *flags, stdin="sensor,x,note\na,1,hi\n", status=2)
    assert "refuses the output's schema" in done.stderr
    assert committed() == committed("other") == 0
    assert not messages(broker, avro.sink, "read_uncommitted")


def test_a_registry_that_is_away_is_reported_and_waited_for(avro, registry):
    avro.write(PLAIN, [{"sensor": "a", "x": 1}])
    with Listening(*MEAN, *avro.flags(), "--follow", "--rejects", "bad.jsonl") as job:
        wait_for(avro.rows)
        values = avro.serialize(record(sensor="string", x=["double"]), [{"sensor": "a", "x": 3}])
        registry.stop()
        avro.produce(values)
        wait_for(lambda: ask(job, "/healthz").status == 503, 30)
        assert "schema registry" in job.stderr.readline()
        metrics = ask(job, "/metrics").text
        assert f'connection_up{{role="registry",name="{registry.url}"}} 0' in metrics
        assert 'connection_lag{role="input"' in metrics
        registry.start()
        wait_for(lambda: len(avro.rows()) == 2)
        assert ask(job, "/healthz").status == 200
    assert Path("bad.jsonl").read_text() == ""
    wrong = avro.input + "/wrong"
    assert "URL of a schema registry" in stillwell(*MEAN, "-i", wrong, status=4).stderr


def test_a_registry_takes_a_password_and_certificates_and_no_password_is_shown(avro, broker):
    pem, password = broker.certificate.with_name("both.pem"), "s3cr3t/+@:%"
    with SchemaRegistry(("job", password), pem) as secure:
        avro.produce([framed(secure.add("any", PLAIN), PLAIN, {"sensor": "a", "x": 1})])
        files = [f"registry.ca_file={broker.certificate}", f"registry.cert_file={pem}"]

        def run(status, *settings):
            done = stillwell(*MEAN, "-i", broker.url(avro.source, *settings), status=status)
            assert "s3cr3t" not in done.stderr
            return done.stdout + done.stderr

        Path("client").write_text(f"registry.user=job\nregistry.password={password}\n")
        assert '"m":1' in run(0, f"registry={secure.url}", "config=client", *files)
        inside = secure.url.replace("//", f"//job:{quote(password, safe='')}@")
        assert '"m":1' in run(0, f"registry={quote(inside)}", *files)
        assert "status 401" in run(4, f"registry={inside.split('%')[0]}@{secure.url[8:]}", *files)
        assert "certificate" in run(4, f"registry={secure.url}", "config=client")


def test_the_example_runs(avro, broker):
    avro.write(record(sensor="string", temp="double"), [{"sensor": "a", "temp": 1}])
    places = {"localhost:9092": broker.address, "http://localhost:8081": avro.registry.url}
    names = {"/readings": f"/{avro.source}", "/levels": f"/{avro.sink}"}
    run_examples("avro.md", places | names)
    assert avro.rows() == [{"sensor": "a", "temp": 1, "smooth": 1}]
