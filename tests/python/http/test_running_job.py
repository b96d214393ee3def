"""Metrics and state of the command's job while it runs."""

import re
import threading
from collections import Counter
from pathlib import Path

from following import append
from scraping import scrape
from serving import Listening, get
from support import stillwell

JOB = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "sensor", "--follow"]
ODD_STAGE = 'a "b" \\ é'


def test_the_counters_agree_with_the_summary(store):
    good = [f"k{i % 7},{1000 + i},{i % 3}\n" for i in range(700)]
    bad = ["k0,5,1\n", "k1,5,1\n", "k2,2000,warm\n"]
    Path("in.csv").write_text("".join(["sensor,ts,x\n", *good, *bad]))
    Path("job.toml").write_text(
        f"time = 'ts'\nmax_delay = '10s'\nwhere = 'x > 0'\n"
        f"[[stage]]\nname = '{ODD_STAGE}'\nop = 'mean'\ninput = 'x'\n"
    )
    flags = ["job.toml", "--state", store, "--rejects", "bad.csv", "--workers", 2]
    with Listening(*JOB, *flags) as job, Listening("serve", store) as beside:
        job.wait_for_committed(703)
        found, through_socket = scrape(job), scrape(beside)
        summary = job.stop()
        stopped = scrape(beside)

    pattern = (
        r"(?P<rows_in_total>\d+) rows in, (?P<rows_out_total>\d+) out, "
        r"(?P<rows_filtered_total>\d+) filtered out, (?P<rows_rejected_total>\d+) rejected "
        r"\((?P<rows_late_total>\d+) late\); (?P<keys>\d+) keys;.* (?P<workers>\d+) workers;"
        r".*waiting for more input: (?P<rows_held>\d+) held"
    )
    told = {n: int(it) for n, it in re.search(pattern, summary, re.DOTALL).groupdict().items()}
    assert told == {name: found[name] for name in told} == {n: through_socket[n] for n in told}
    # Each key's last two rows are within max_delay of its newest.
    assert [told[f"rows_{it}"] for it in ("rejected_total", "late_total", "held")] == [3, 2, 14]
    assert found[f"stage_rows_in_total {ODD_STAGE}"] == 700 - 14
    assert found["source_read_bytes_total"] == Path("in.csv").stat().st_size
    assert (found["source_lag_bytes"], found["clock_timestamp_seconds"]) == (0, 1698)
    assert found["commit_seconds_total"] > 0
    assert found["memory_bytes"] > 2**20
    assert (found["running"], stopped["running"]) == (1, 0)
    assert (stopped["position_rows"], stopped["keys"], stopped["rows_held"]) == (703, 7, 14)
    assert "rows_in_total" not in stopped


def test_each_answer_is_one_commit_while_rows_keep_coming(store):
    rows = "".join(f"k{i % 50},1\n" for i in range(5000))
    Path("in.csv").write_text("sensor,x\n" + rows)
    done = threading.Event()

    def feed():
        while not done.wait(0.01):
            append("in.csv", rows)

    stages = ["--stage", "m=mean(x)", "--stage", "n=mean(x)", "--commit-interval", "5ms"]
    with Listening(*JOB, *stages, "--state", store, "--workers", 2) as job:
        job.wait_for_committed(5000)
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            commits = Counter()
            while len(commits) < 20:
                page = get(job, "/api/keys")
                counts = [entry["state"]["count"] for entry in page["keys"]]
                assert len(counts) == 50
                assert max(counts) - min(counts) <= 1
                states = get(job, "/api/state", key="k7")["states"]
                assert states["m"] == states["n"]
                assert get(job, "/api/status")["stats"]["rows_in"] >= sum(counts)
                commits[page["commit"]] += 1
        finally:
            done.set()
            feeder.join()
        before = scrape(job)["shard_moves_total"]
        moved = int(re.search(r"moved (\d+)", stillwell("rescale", store, 4).stdout)[1])
        assert scrape(job)["shard_moves_total"] >= before + moved > 0
        job.stop()
