"""Inputs that go on: half-written lines, rotation, folders and globs."""

import bz2
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from following import Running, append, lines_of
from support import state_info, stillwell

JOB = ["run", "--stage", "m=mean(x)", "--state", "state", "--commit-interval", "2ms"]
HEADER = "k,x\n"
LOG = Path("logs/app.csv")


@pytest.fixture(autouse=True)
def logs(in_scratch_folder):
    LOG.parent.mkdir()


def run(source, *more, output="out.csv", status=0):
    return stillwell(*JOB, "-i", source, "-o", output, *more, status=status).stderr


def follow(source, *more):
    return Running(*JOB, "-i", source, "-o", "out.csv", "--follow", *more)


def rows(begin, end):
    return "".join(f"a,{x}\n" for x in range(begin, end))


def write(name, text):
    Path("logs", name).write_text(text)


def taken():
    return [int(line.split(",")[1]) for line in lines_of("out.csv")[1:]]


def assert_each_row_once(count):
    assert lines_of("out.csv") == ["k,x,m", *(f"a,{x},{x / 2}" for x in range(count))]


def rotate(how):
    """As logrotate does."""
    for number in sorted(int(old.suffix[1:]) for old in LOG.parent.glob("app.csv.*"))[::-1]:
        os.rename(f"{LOG}.{number}", f"{LOG}.{number + 1}")
    (os.rename if how == "rename" else shutil.copy)(LOG, f"{LOG}.1")
    LOG.write_text("")


BOTH_WAYS = pytest.mark.parametrize("how", ["rename", "copy"])
ALL_INPUTS = pytest.mark.parametrize("source", [LOG, "logs", "logs/*.csv"], ids=str)


class TestAnUnfinishedLine:
    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("in.csv", '\ufeffk,x\r\n"a\n""b",12\n\nc,"3"\n'),
            ("in", '{"k":"a","x":12}\n{"x":3}\n'),
        ],
        ids=["csv", "jsonl"],
    )
    def test_is_never_taken_wherever_the_file_ends(self, name, text):
        for byte in text.encode():
            with open(name, "ab") as file:
                file.write(bytes([byte]))
            run(name, "--keep-open", output="out.jsonl")
        whole = stillwell("run", "--stage", "m=mean(x)", "-i", name, "--output-format", "jsonl")
        assert Path("out.jsonl").read_text() == whole.stdout

    def test_is_reported_and_is_taken_by_a_run_that_ends(self):
        LOG.write_text(HEADER + "a,0\na,1")
        for _ in range(2):
            assert "app.csv, line 3: this line is unfinished" in run(LOG, "--keep-open")
            assert_each_row_once(1)
        assert "unfinished" not in run(LOG)
        assert_each_row_once(2)

    @pytest.mark.parametrize("flags", [[], ["--keep-open"]])
    @pytest.mark.parametrize("before", [0, 2])
    def test_is_taken_before_the_next_input(self, flags, before):
        write("a.csv", HEADER + rows(0, before + 1)[:-1])
        run("logs/a.csv", "--keep-open")
        os.rename("logs/a.csv", "logs/done.csv")
        write("b.csv", HEADER + rows(before + 1, 5))
        for _ in range(2):
            assert "warning" not in run("logs/b.csv", *flags)
            assert_each_row_once(5)

    def test_is_missed_aloud_if_its_file_is_gone(self):
        write("a.csv", HEADER + "a,0\na,9")
        run("logs/a.csv", "--keep-open")
        os.unlink("logs/a.csv")
        write("b.csv", HEADER + rows(1, 3))
        assert "a.csv is gone" in run("logs/b.csv")
        assert "warning" not in run("logs/b.csv")
        assert_each_row_once(3)

    def test_is_taken_when_a_new_file_follows_in_its_folder(self):
        write("1.csv", HEADER + "a,0\na,1")
        write("2.csv", "")
        run("logs", "--keep-open")
        assert_each_row_once(1)
        write("2.csv", "k,x")
        write("3.csv", HEADER + "a,2\na,3")
        assert "3.csv, line 3" in run("logs", "--keep-open")
        assert_each_row_once(3)

    def test_is_not_taken_when_another_file_is_rotated(self):
        LOG.write_text(HEADER + rows(0, 1))
        write("other.csv", HEADER + "a,1\na,")
        run("logs", "--keep-open")
        rotate("rename")
        append(LOG, HEADER + rows(2, 3))
        assert "other.csv, line 3" in run("logs", "--keep-open")
        assert_each_row_once(3)

    def test_waits_under_follow_as_do_the_file_and_its_header(self):
        with follow(LOG) as job:
            job.wait_for_signal_handler()
            append(LOG, "k,")
            append(LOG, "x\n" + rows(0, 10) + "a,1")
            job.wait_for_rows(10)
            append(LOG, "0\na,1")
            job.wait_for_rows(11)
            assert "line 13: this line is unfinished" in job.stop()
        assert_each_row_once(11)

    def test_a_signal_ends_the_wait_for_a_file(self):
        with follow("logs/*.csv") as job:
            assert "0 rows in" in job.stop()

    def test_the_two_signals_of_timeout_are_one_request(self):
        LOG.write_text(HEADER + rows(0, 1))
        with follow(LOG) as job:
            job.wait_for_rows(1)
            with job.paused():
                job.send_signal(signal.SIGINT)
                job.terminate()
            assert job.wait() == 0


class TestRotation:
    @BOTH_WAYS
    @ALL_INPUTS
    def test_while_running_to_a_file_that_outgrows_the_old_one(self, how, source):
        LOG.write_text(HEADER + rows(0, 3))
        with follow(source) as job:
            job.wait_for_rows(3)
            with job.paused():
                append(LOG, rows(3, 6)[:-1])
                rotate(how)
                append(LOG, "x,k\n" + "".join(f"{x},a\n" for x in range(6, 2000)))
            job.wait_for_rows(2000)
            assert "warning" not in job.stop()
        assert_each_row_once(2000)

    @BOTH_WAYS
    @ALL_INPUTS
    @pytest.mark.parametrize("flags", [[], ["--keep-open"]])
    def test_several_times_between_runs(self, how, source, flags):
        LOG.write_text(HEADER + rows(0, 2))
        run(source, "--keep-open")
        for x in range(2, 26, 2):
            append(LOG, rows(x, x + 1))
            rotate(how)
            append(LOG, HEADER + rows(x + 1, x + 2))
        for _ in range(2):
            assert "warning" not in run(source, *flags)
            assert_each_row_once(26)

    def test_a_folder_keeps_the_order_while_no_file_has_the_live_name(self):
        LOG.write_text(HEADER + rows(0, 1))
        run("logs")
        for x in range(1, 4):
            rotate("rename")
            append(LOG, HEADER + rows(x, x + 1))
        rotate("rename")
        LOG.unlink()
        run("logs")
        assert_each_row_once(4)

    def test_a_file_with_only_a_header_may_be_cut_too(self):
        LOG.write_text(HEADER)
        with follow(LOG) as job:
            job.wait_until(lambda: lines_of("out.csv"))
            with job.paused():
                append(LOG, rows(0, 2))
                rotate("copy")
                append(LOG, HEADER + rows(2, 4))
            job.wait_for_rows(4)
        assert_each_row_once(4)

    def test_dated_files_count_unless_they_are_older_than_the_known_one(self):
        write("app.csv-20260101", HEADER + "a,99\n")
        LOG.write_text(HEADER + rows(0, 1))
        run(LOG, "--keep-open")
        for day in (2, 3, 4):
            LOG.rename(f"{LOG}-2026010{day}")
            LOG.write_text(HEADER + rows(day - 1, day))
        with follow(LOG) as job:
            job.wait_for_rows(4)
        assert_each_row_once(4)

    @pytest.mark.parametrize("old", ["logs/app.csv.1", "elsewhere"])
    def test_the_old_file_is_read_until_the_new_one_has_data(self, old):
        LOG.write_text(HEADER + rows(0, 1))
        with follow(LOG) as job:
            job.wait_for_rows(1)
            LOG.rename(old)
            LOG.touch()
            for count, text in ((2, "a,1\na,"), (3, "2\na,"), (4, "3\na,4")):
                append(old, text)
                job.wait_for_rows(count)
            append(LOG, HEADER + rows(5, 6))
            job.wait_for_rows(6)
            assert "warning" not in job.stop()
        assert_each_row_once(6)

    @pytest.mark.parametrize("running", [True, False])
    def test_a_cut_with_no_copy_is_refused_unless_the_job_had_seen_the_end(self, running):
        LOG.write_text(HEADER + rows(0, 3))
        run(LOG, "--keep-open")
        if not running:
            LOG.write_text(HEADER + rows(3, 900))
            assert "--new-input" in run(LOG, "--keep-open", status=3)
            assert "--new-input" in run(LOG, "--follow", status=3)
        with follow(LOG, *([] if running else ["--new-input"])) as job:
            if running:
                job.wait_for_signal_handler()
                LOG.write_text(HEADER + rows(3, 900))
            job.wait_for_rows(900)
            assert "cut or replaced after its line 4" in job.stop()
        assert_each_row_once(900)

    @ALL_INPUTS
    def test_rows_read_between_the_copy_and_the_cut_count_once(self, source):
        LOG.write_text(HEADER + rows(0, 2))
        run(source, "--keep-open")
        shutil.copy(LOG, f"{LOG}.1")
        append(LOG, rows(2, 4))
        run(source, "--keep-open")
        assert_each_row_once(4)
        LOG.write_text(HEADER + rows(4, 6))
        assert "between its copy and its cut" in run(source, "--keep-open")
        assert_each_row_once(6)

    @BOTH_WAYS
    @ALL_INPUTS
    def test_files_that_start_with_equal_rows_all_count(self, how, source):
        LOG.write_text(HEADER + "a,1\n")
        run(source, "--keep-open")
        append(LOG, "a,2\n")
        rotate(how)
        append(LOG, HEADER + "a,1\na,3\n")
        run(source, "--keep-open")
        assert taken() == [1, 2, 1, 3]

    @BOTH_WAYS
    @ALL_INPUTS
    def test_kills_change_no_byte(self, how, source):
        seeded = random.Random(f"{how} {source}")
        count, rest = 0, HEADER

        def write_some():
            nonlocal count, rest
            if count > 0 and seeded.random() < 0.3:
                append(LOG, rest)
                rotate(how)
                rest = HEADER
            begin, count = count, count + seeded.choice([2, 50, 3000])
            text = rest + rows(begin, count)
            cut = len(text) - seeded.randrange(4)
            append(LOG, text[:cut])
            rest = text[cut:]

        write_some()
        run(source, "--keep-open")
        for kill in range(10):
            with follow(source) as job:
                if kill % 3 == 2:  # On a slow disk, every kill could come before a commit.
                    job.wait_for_commit_past(count - 2)
                for _ in range(seeded.randrange(1, 5)):
                    write_some()
                    if seeded.random() < 0.6:
                        job.wait_for_rows(count - 1)
                    time.sleep(seeded.uniform(0, 0.02))
            write_some()
        assert state_info("state")["rows"] > count / 10
        append(LOG, rest)
        with follow(source) as job:
            job.wait_for_rows(count)
            job.stop()
        assert_each_row_once(count)


class TestAFolder:
    @pytest.mark.parametrize("source", ["logs", "logs/*.csv"])
    def test_gives_what_is_new_with_known_files_first(self, source):
        write("d.csv", HEADER + rows(2, 4))
        write("b.csv", HEADER + rows(0, 2))
        run(source)
        write("a.csv", HEADER + rows(5, 7))
        append("logs/d.csv", rows(4, 5))
        os.rename("logs/b.csv", "logs/z.csv")
        assert "3 rows in" in run(source)
        commit = state_info("state")["commit"]
        assert "0 rows in" in run(source)
        assert state_info("state")["commit"] == commit
        assert_each_row_once(7)

    def test_a_copy_counts_unless_its_original_was_cut(self):
        write("a.csv", HEADER + "a,1\n")
        run("logs")
        write("b.csv", HEADER + "a,1\n")
        run("logs")
        write("c.csv", HEADER + "a,1\na,2\n")
        write("b.csv", HEADER + "a,3\n")
        run("logs")
        assert taken() == [1, 1, 2, 3]

    def test_skips_what_is_not_input(self):
        write("a.csv", HEADER + rows(0, 2))
        write("b.csv.tmp", HEADER + rows(2, 3))
        write(".hidden.csv", "junk")
        Path("logs/sub.csv").mkdir()
        Path("logs/c.csv.bz2").write_bytes(bz2.compress(b"k,x\na,9\n"))
        summary = run("logs")
        assert [line.split()[1] for line in summary.splitlines() if "skipped" in line] == [
            "logs/b.csv.tmp",
            "logs/c.csv.bz2",
        ]
        assert_each_row_once(2)
        run("logs", "--input-format", "csv")
        assert_each_row_once(3)

    def test_never_reads_the_output_or_the_rejects(self):
        write("a.csv", HEADER + "a,0\na,bad\n")
        flags = ["-o", "logs/out.csv", "--rejects", "logs/bad.csv"]
        for _ in range(2):
            done = stillwell("run", "--stage", "m=mean(x)", "-i", "logs", *flags)
            assert "2 rows in" in done.stderr
        run("logs", *flags[2:], "--overwrite", output="logs/out.csv")
        assert "0 rows in" in run("logs", output="logs/next.csv")

    def test_may_be_empty_but_a_glob_must_match(self):
        assert "0 rows in" in run("logs")
        assert "no file matches logs/*.csv" in run("logs/*.csv", status=4)

    def test_a_path_that_exists_is_no_glob(self):
        write("[a].csv", HEADER + rows(0, 1))
        write("a.csv", HEADER + rows(5, 6))
        run("logs/[a].csv")
        assert_each_row_once(1)

    def test_unites_columns_and_keeps_them_when_files_go(self):
        write("1.csv", "k,x\na,1\n")
        write("2.tsv", "note\tx\nhi, you\t3\n")
        write("3.jsonl", '{"x": 5, "k": "c"}\n')
        run("logs")
        shutil.rmtree("logs")
        LOG.parent.mkdir()
        write("4.csv", "x\n7\n")
        run("logs")
        expected = ["k,x,note,m", "a,1,,1.0", ',3,"hi, you",2.0', "c,5,,3.0", ",7,,4.0"]
        assert lines_of("out.csv") == expected

    def test_a_later_column_is_not_lost(self):
        write("1.csv", HEADER + rows(0, 1))
        with follow("logs") as job:
            job.wait_for_rows(1)
            write("2.csv", "k,x,more\na,1,z\n")
            assert job.wait() == 3
            assert 'logs/2.csv has the column "more"' in job.stderr.read()
        assert "other columns" in run("logs", status=2)
        run("logs", output="wider.csv")
        assert lines_of("wider.csv") == ["k,x,more,m", "a,1,z,0.5"]

    def test_json_rows_keep_their_text_even_if_the_folder_starts_empty(self):
        with Running(*JOB, "-i", "logs", "-o", "out.jsonl", "--follow") as job:
            job.wait_for_signal_handler()
            write("1.jsonl", '{"x": 1}\n')
            job.wait_until(lambda: lines_of("out.jsonl"))
            write("2.jsonl", '{"x": 3, "more": []}\n')
            job.wait_until(lambda: len(lines_of("out.jsonl")) == 2)
        assert json.loads(lines_of("out.jsonl")[1]) == {"x": 3, "more": [], "m": 2}

    def test_a_bad_row_is_named_by_its_own_file(self):
        write("1.csv", HEADER + rows(0, 2))
        write("2.csv", HEADER + "a,two\n")
        assert "logs/2.csv, line 2" in run("logs", status=3)
        write("2.csv", HEADER + "a,2\n")
        run("logs")
        assert_each_row_once(3)

    def test_a_thousand_files_survive_kills_with_few_open(self):
        for i in range(1000):
            write(f"{i:04}.csv", HEADER + rows(i * 100, (i + 1) * 100))
        seeded = random.Random(3)
        for size in sorted(seeded.sample(range(1_000_000), 6)):
            with follow("logs") as job:
                job.wait_until(
                    lambda n=size: lines_of("out.csv") and os.path.getsize("out.csv") > n
                )
        subprocess.run(
            ["stillwell", *JOB, "-i", "logs", "-o", "out.csv"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
            check=True,
        )
        assert_each_row_once(100_000)


def test_a_writer_whose_file_is_cut_need_not_repeat_its_header():
    job = ["run", "-i", "app.csv", "-o", "out.csv", "--state", "s", "--stage", "m=mean(x)"]
    Path("app.csv").write_text("k,x\na,1\n")
    with Running(*job, "--follow") as run:
        run.wait_for_rows(1)
        with run.paused():
            Path("app.csv").write_text("a,3\na,5\n")
        run.wait_for_rows(3)
        assert "was cut or replaced" in run.stderr.readline()  # While it still runs.
        run.stop()
    append("app.csv", "a,7\n")
    stillwell(*job)
    assert lines_of("out.csv") == ["k,x,m", "a,1,1.0", "a,3,2.0", "a,5,3.0", "a,7,4.0"]

    stillwell("state", "sql", "s", "UPDATE _offsets SET rows = 2 WHERE rows = 3")
    stillwell(*job)
    assert lines_of("out.csv")[5:] == ["a,7,4.6"]


def test_a_new_file_that_sorts_earlier_does_not_end_a_half_written_line():
    job = ["run", "-i", "d", "-o", "out.csv", "--state", "s", "--stage", "m=mean(x)", "--keep-open"]
    Path("d").mkdir()
    for name, text in [("north", "x\n1\n1"), ("east", "x\n2\n"), ("north", "5\n")]:
        append(f"d/{name}.csv", text)
        stillwell(*job)
    assert lines_of("out.csv") == ["x,m", "1,1.0", "2,1.5", "15,6.0"]


def test_new_files_in_a_large_folder_are_each_read_once():
    """How soon they are noticed is in bench/growth.py."""
    for i in range(5000):
        write(f"{i}.csv", HEADER + rows(i, i + 1))
    with follow("logs") as job:
        job.wait_for_rows(5000)
        for i in range(5000, 5005):
            write(f"{i}.csv", HEADER + rows(i, i + 1))
            job.wait_for_rows(i + 1)
    assert_each_row_once(5005)
