"""Windows, silences, second keys and lookups, from job files and from --stage."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import assert_close, stillwell

START = pd.Timestamp("2026-03-04", tz="UTC")
KEYED = ("--key", "device", "--time", "ts")


def at(*seconds):
    return [START + pd.Timedelta(seconds=it) for it in seconds]


def times(column):
    return pd.to_datetime(column, format="ISO8601", utc=True).tolist()


@pytest.fixture(autouse=True)
def rows(in_scratch_folder):
    """Three devices at two sites, with a row each second for ten minutes."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"device": random.choice(["a", "b", "c"], 600), "ts": at(*range(600))})
    frame["site"] = frame.device.map({"a": "north", "b": "north", "c": "south"})
    frame["kw"] = random.normal(1, 2, 600).round(2)
    frame.to_csv("in.csv", index=False)
    return frame


def run_stages(*stages):
    flags = [word for stage in stages for word in ("--stage", stage)]
    stillwell("run", "-i", "in.csv", "-o", "out.csv", *KEYED, *flags)
    return pd.read_csv("out.csv")


def test_every_way_to_write_a_window_gives_the_same_rows_in_the_written_order(rows):
    found = run_stages("w=window(every=1m, top=max(kw), n=count(), drawn=sum(kw, when='kw > 0'))")
    names = ["start", "end", "late", "top", "n", "drawn"]
    assert list(found) == ["device", "ts", *(f"w_{name}" for name in names)]
    rows["drawn"] = rows.kw.where(rows.kw > 0)
    minutes = rows.groupby(["device", rows.ts.dt.floor("1min")])
    ordered = found.sort_values(["device", "ts"])
    assert_close(ordered.w_top, minutes.kw.max())
    assert_close(ordered.w_n, minutes.size())
    assert_close(ordered.w_drawn, minutes.drawn.sum())

    in_braces = "{top=max(kw), n=count(), drawn=sum(kw, when='kw > 0')}"
    assert run_stages(f"w=window(every=1m, aggregate={in_braces})").equals(found)
    for aggregates in (
        """aggregate = { top = "max(kw)", n = "count()", drawn = "sum(kw, when='kw > 0')" }""",
        """aggregate.top = { op = "max", input = "kw" }
           aggregate.n = "count()"
           aggregate.drawn = { op = "sum", input = ["kw"], when = "kw > 0" }""",
    ):
        Path("job.toml").write_text(f"[[stage]]\nname='w'\nop='window'\nevery='1m'\n{aggregates}")
        stillwell("run", "job.toml", "-i", "in.csv", "-o", "again.csv", *KEYED)
        assert pd.read_csv("again.csv").equals(found)


def test_a_chain_is_an_aggregate(rows):
    found = run_stages("w=window(every=5m, jump=delta(kw) | max())").sort_values(["device", "ts"])
    windows = rows.groupby(["device", rows.ts.dt.floor("5min")])
    assert_close(found.w_jump, windows.kw.agg(lambda it: it.diff().max()))


def test_a_session_ends_a_gap_after_its_last_row():
    pd.DataFrame({"device": "a", "ts": at(0, 20, 100, 110)}).to_csv("in.csv", index=False)
    found = run_stages("s=window(gap=30s, n=count())")
    assert (times(found.s_start), times(found.s_end)) == (at(0, 100), at(50, 140))
    assert found.s_n.tolist() == [2, 2]


def test_by_and_when_equal_a_groupby_of_the_chosen_rows(rows):
    found = run_stages(
        "load=sum(kw, by=site, when='kw > 0')",
        "pair=count(by=[site,device])",
        "all=count(by=[])",
        "twice=expr(kw * 2, when='kw > 0')",
    )
    assert_close(found.load, rows.kw.where(rows.kw > 0).groupby(rows.site).cumsum())
    assert_close(found.pair, rows.groupby(["site", "device"]).cumcount() + 1)
    assert_close(found["all"], rows.index + 1)
    assert_close(found.twice, 2 * rows.kw.where(rows.kw > 0))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("limits.csv", "device,max,owner\na,1.5,Ann\nb,NA,\n"),
        ("limits.csv", "device;max;owner\r\na;1,5;Ann\r\nb;;\r\n;;\r\n"),
        ("limits.tsv", "device\tmax\towner\na\t1.5\tAnn\nb\t\tnull\n"),
        ("limits.jsonl", '{"device": "a", "max": 1.5, "owner": "Ann"}\n{"device": "b"}\n'),
    ],
)
def test_a_lookup_reads_any_dialect(rows, name, text):
    Path(name).write_text(text)
    for stage in (f"limit=lookup({name})", f"limit=lookup(table={name}, by=device)"):
        found = run_stages(stage, "room=expr(limit_max - kw)")
        assert_close(found.room, rows.device.map({"a": 1.5}) - rows.kw)
        assert found.limit_owner.fillna("").tolist() == [
            "Ann" if device == "a" else "" for device in rows.device
        ]


def test_a_lookup_in_a_job_file_is_beside_it_and_its_keys_stay_text():
    Path("jobs").mkdir()
    Path("jobs/rates.csv").write_text("line;rate\n007;0,5\n7;2\n+44;1.000,25\n")
    Path("jobs/job.toml").write_text(
        "key='line'\n[[stage]]\nname='l'\nop='lookup'\ntable='rates.csv'"
    )
    stillwell("run", "jobs/job.toml", "-o", "out.csv", stdin="line\n7\n007\n+44\n44\n")
    assert_close(pd.read_csv("out.csv").l_rate, [2, 0.5, 1000.25, np.nan])


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ("l=lookup(absent.csv)", 'stage "l": there is no file absent.csv'),
        ("l=lookup(ragged.csv)", "ragged.csv, line 3: expected 2 cells"),
        ("l=lookup(path=ragged.csv)", 'did you mean "table"?'),
        ("l=lookup()", "a lookup needs a table"),
        ("w=window(every=1m, n=count(), n=count())", "n is given twice"),
        ("w=window(every=1m, n=count()) | ema(alpha=0.1)", "window is a stage of its own"),
        ("w=window(every=1m, top=maxx(kw))", 'did you mean "max"?'),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(stage, message):
    Path("ragged.csv").write_text("device,max\na,1\nb,2,3\n")
    done = stillwell("run", "-i", "in.csv", "-o", "out.csv", *KEYED, "--stage", stage, status=2)
    assert message in done.stderr
    assert not Path("out.csv").exists()


def test_the_summary_counts_windows_and_reports_timers_only_while_input_is_expected():
    def summary(name, stage, *flags):
        files = ("-i", "in.csv", "-o", f"{name}.csv", "--state", name)
        return stillwell("run", *files, *KEYED, "--stage", stage, *flags).stderr

    window, silence = "w=window(every=1m, n=count())", "q=silence(after=10m)"
    assert "600 rows in, 30 windows out" in summary("ended", window)
    assert "more input: 3 timers for open windows" in summary("open", window, "--keep-open")
    assert "more input: 3 timers for silences" in summary("quiet", silence, "--keep-open")
    assert "waiting" not in summary("quiet", silence)
