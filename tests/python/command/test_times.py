"""Times as people write them. The expected ones are those of Python's datetime and zoneinfo."""

from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import stillwell as sw
from support import stillwell


class Nothing:
    pass


@sw.stateful_map(state=Nothing, output={"seen": str}, allow_pickle=True)
def show_time(state, row):
    return {"seen": str(row.time)}


def pipeline(**settings):
    return sw.Pipeline(time="t", stages={"s": show_time}, **settings)


def in_frame(*cells, **settings):
    return [np.datetime64(it) for it in pipeline(**settings).process({"t": list(cells)})["s"]]


def in_file(*cells, **settings):
    Path("in.csv").write_text("t;x\n" + "".join(f"{cell};1\n" for cell in cells))
    pipeline(columns="s", **settings).run("in.csv", "out.csv")
    return [np.datetime64(it) for it in Path("out.csv").read_text().split()[1:]]


def utc(moment):
    return np.datetime64(moment.astimezone(timezone.utc).replace(tzinfo=None))


MOMENTS = [
    datetime(2026, 3, 14, 0, 5, 9, 250000, timezone(timedelta(hours=5, minutes=30))),
    datetime(1999, 12, 1, 12, 59, 1, 1000, timezone(timedelta(hours=-8))),
    datetime(2024, 2, 29, 23, 0, 0, 0, timezone.utc),
]
FORMS = [
    *(
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%Y%m%dT%H%M%S%z",
        "%Y/%m/%d %H:%M:%S",
    ),
    *(
        "%d.%m.%Y %H:%M:%S,%f",
        "%d.%m.%y",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
    ),
    *("%d-%m-%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y at %I:%M %p", "%A, %d %B %Y %H:%M", "%d%b%Y"),
    *("%a, %d %b %Y %H:%M:%S %z", "%a %b %d %H:%M:%S UTC %Y", "%d/%b/%Y:%H:%M:%S %z"),
    *("%Y-%m-%d %H:%M:%S %z CET", "%a %b %d %Y %H:%M:%S GMT%z (Somewhere)", "%Y-%b-%d %I%p"),
]


@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_read_as_strptime_reads_it_with_or_without_its_format(form):
    texts = [moment.strftime(form) for moment in MOMENTS]
    read = [datetime.strptime(text, form) for text in texts]
    expected = [utc(it) if it.tzinfo else np.datetime64(it) for it in read]
    assert in_file(*texts) == expected
    assert in_frame(*texts, time_format=form) == expected


@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_the_unit_of_a_count_follows_from_its_size(digits):
    assert in_file(1_772_619_300 * 10**digits) == [np.datetime64("2026-03-04T10:15")]


def test_a_count_may_have_a_decimal_comma_that_cannot_part_thousands():
    assert in_file("1772619300,250") == [np.datetime64("2026-03-04T10:15:00.25")]
    with pytest.raises(sw.InputError, match="1,234"):
        in_file("1,234")


def test_a_date_that_could_be_either_is_settled_by_the_file_or_else_refused():
    filler = ["01/01/2026"] * 5000
    assert in_file("03/04/2026", *filler, "13/04/2026")[0] == np.datetime64("2026-04-03")
    assert in_file("03/04/2026", *filler, "04/13/2026")[0] == np.datetime64("2026-03-04")
    for read in (in_file, in_frame):
        with pytest.raises(sw.InputError, match=r"03/04/2026.*day or the month.*time_format"):
            read("01/01/2026", "03/04/2026")
    with pytest.raises(sw.InputError, match=r"line 3.*day first"):
        in_file("13/04/2026", "04/14/2026")


def test_merged_files_each_have_their_own_order():
    Path("a.csv").write_text("t,x\n03/04/2026,1\n20/04/2026,3\n")
    Path("b.csv").write_text("t,x\n04/05/2026,2\n04/21/2026,4\n")
    done = stillwell("run", "-i", "a.csv", "-i", "b.csv", "--time", "t", "--stage", "d=delta(x)")
    assert [line.split(",")[1] for line in done.stdout.split()[1:]] == list("1234")


@pytest.mark.parametrize(
    ("cell", "message", "settings", "expected"),
    [
        ("20260304", "time_format %Y%m%d", {"time_format": "%Y%m%d"}, "2026-03-04"),
        ("20260304", "time_unit", {"time_unit": "s"}, "1970-08-23T11:51:44"),
        ("46085.75", "time_format excel", {"time_format": "excel"}, "2026-03-04T18:00"),
        ("46085,75", "time_format excel", {"time_format": "excel"}, "2026-03-04T18:00"),
        ("2026030410", "time_format %Y%m%d%H", {"time_format": "%Y%m%d%H"}, "2026-03-04T10"),
        ("202603", "time_format %Y%m", {"time_format": "%Y%m"}, "2026-03-01"),
        ("260304", "time_format %y%m%d", {"time_format": "%y%m%d"}, "2026-03-04"),
        ("26/03/04", "day or the year", {"time_format": "%y/%m/%d"}, "2026-03-04"),
        (
            "2026-03-04 10:00 CST",
            "zone CST",
            {"time_format": "%F %H:%M CST", "timezone": "-06:00"},
            "2026-03-04T16:00",
        ),
    ],
)
def test_a_doubtful_time_names_the_option_that_settles_it(cell, message, settings, expected):
    with pytest.raises(sw.InputError, match=message):
        in_file(cell)
    assert in_file(cell, **settings) == [np.datetime64(expected)]


def test_a_zone_applies_to_texts_that_have_none():
    zone = ZoneInfo("America/New_York")
    local = [datetime(2026, month, 1, 12, tzinfo=zone) for month in range(1, 13)]
    texts = [moment.strftime("%Y-%m-%d %H:%M") for moment in local]
    assert in_frame(*texts, timezone=zone) == [utc(moment) for moment in local]
    assert in_file("2026-01-01T00:00Z", 0, timezone=zone) == [
        np.datetime64("2026"),
        np.datetime64("1970"),
    ]

    with pytest.raises(sw.InputError, match="skipped by the clocks"):
        in_frame("2026-03-08 02:30", timezone=zone)
    with pytest.raises(sw.InputError, match=r"came twice.*ambiguous_time"):
        in_frame("2026-11-01 01:30", timezone=zone)
    for fold, which in enumerate(["earlier", "later"]):
        moment = datetime(2026, 11, 1, 1, 30, tzinfo=zone, fold=fold)
        assert in_frame("2026-11-01 01:30", timezone=zone, ambiguous_time=which) == [utc(moment)]


@pytest.mark.parametrize(
    "cell", ["2026-02-30", "31/31/2026", "4 Smarch 2026", "2026-03-04 25:00", "1 Jan 9999"]
)
def test_what_is_no_time_is_a_bad_row(cell):
    with pytest.raises(sw.InputError, match="line 2"):
        in_file(cell)


def test_wrong_settings_are_refused_and_a_new_zone_is_a_changed_job():
    for name, value in [
        ("timezone", "Mars/Base"),
        ("timezone", "../UTC"),
        ("time_format", "%Z"),
        ("time_format", "yyyy"),
        ("ambiguous_time", "first"),
    ]:
        with pytest.raises(sw.UsageError, match=name):
            pipeline(**{name: value})
    with pipeline(store="state") as pipe:
        pipe.process({"t": ["2026-01-01"]})
    with pytest.raises(sw.UsageError, match="timezone"):
        pipeline(store="state", timezone="Asia/Tokyo")
