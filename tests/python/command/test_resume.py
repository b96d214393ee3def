"""How a run with a store treats files that it has seen before, and files that it has not."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import state_info, stillwell

IN, OUT = Path("in.csv"), Path("out.csv")
JOB = ["run", "--key", "k", "--stage", "m=mean(x)", "--state", "state"]
FIRST = "k,x,m\na,1,1.0\na,3,2.0\n"


def run(*more, source=IN, sink=OUT, status=0):
    return stillwell(*JOB, "--input", source, "--output", sink, *more, status=status).stderr


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


@pytest.fixture
def finished():
    IN.write_text("k,x\na,1\na,3\n")
    run()
    assert OUT.read_text() == FIRST


@pytest.mark.usefixtures("finished")
class TestAfterAFinishedRun:
    def test_running_again_changes_nothing(self):
        def files():
            return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

        before = files()
        assert "resumed at line 4, after 2 committed rows\n0 rows in" in run()
        assert files() == before

    def test_a_grown_input_gives_only_its_new_rows(self):
        append(IN, "a,5\n")
        run()
        assert OUT.read_text() == FIRST + "a,5,3.0\n"

    def test_renamed_files_resume(self):
        IN.rename("in.csv.1")
        OUT.rename("moved.csv")
        append("in.csv.1", "a,5\n")
        run(source="in.csv.1", sink="moved.csv")
        assert Path("moved.csv").read_text() == FIRST + "a,5,3.0\n"

    def test_a_few_equal_rows_do_not_make_a_new_file_a_deleted_one(self):
        text = IN.read_text()
        IN.unlink()
        Path("next.csv").write_text(text + "a,5\n")
        assert "3 rows in" in run(source="next.csv")

    def test_a_replaced_file_no_longer_holds_its_path(self):
        text = IN.read_text()
        for rows, flags, status in (("k,x\nb,7\n", ["--new-input"], 0), (text + "c,2\n", [], 3)):
            Path("next").write_text(rows)
            os.replace("next", IN)
            run(*flags, status=status)

    def test_another_file_is_new_input_even_with_the_same_rows(self):
        shutil.copy(IN, "copy.csv")
        assert "all its rows counted as new" in run(source="copy.csv")
        assert state_info("state")["rows"] == 4
        assert "0 rows in" in run()

    def test_a_known_path_with_other_bytes_needs_new_input(self):
        IN.write_text("k,x\na,8\na,8\na,5\n")
        assert "--new-input" in run(status=3)
        for _ in range(2):
            run("--new-input")
            assert OUT.read_text() == FIRST + "a,8,4.0\na,8,5.0\na,5,5.0\n"

    @pytest.mark.parametrize("text", [FIRST + "mine\n", FIRST.replace("3", "4"), FIRST[:-3]])
    def test_an_edited_output_needs_overwrite(self, text):
        OUT.write_text(text)
        append(IN, "a,5\n")
        assert "--overwrite" in run(status=2)
        assert OUT.read_text() == text
        for _ in range(2):
            run("--overwrite")
            assert OUT.read_text() == "k,x,m\na,5,3.0\n"

    def test_a_deleted_output_is_not_silently_left_empty(self):
        OUT.unlink()
        assert "no longer has the 22 bytes" in run(status=2)

    def test_rows_with_other_columns_do_not_join_the_output(self):
        Path("other.csv").write_text("x,k\n5,a\n")
        assert "other columns" in run(source="other.csv", status=2)
        assert OUT.read_text() == FIRST

    def test_another_job_is_refused(self):
        assert 'key: ["k"] -> ["k", "x"]' in run("--key", "x", status=2)


def test_an_unknown_output_is_not_touched():
    IN.write_text("k,x\na,1\n")
    OUT.write_text("precious")
    assert "the state does not know it" in run(status=2)
    assert OUT.read_text() == "precious"


def test_no_two_of_the_files_may_be_one():
    IN.write_text("k,x\na,1\n")
    os.link(IN, "link.csv")
    assert "same file" in run("--overwrite", sink="link.csv", status=2)
    assert "same file" in run("--overwrite", "--rejects", IN, status=2)
    assert "same file" in run("--rejects", "./out.csv", status=2)
    assert IN.read_text() == "k,x\na,1\n"


def test_a_bad_row_stops_the_run_and_a_mended_one_resumes_it():
    IN.write_text("k,x\na,1\na,3\na,five\na,7\n")
    assert 'in.csv, line 4: column "x": "five" is not a number' in run(status=3)
    assert OUT.read_text() == FIRST
    Path("edited").write_text(IN.read_text().replace("five", "5"))
    os.replace("edited", IN)
    assert "resumed at line 4" in run()
    assert OUT.read_text() == FIRST + "a,5,3.0\na,7,4.0\n"


def test_a_misspelt_job_does_not_tie_the_store_to_itself():
    IN.write_text("k,x\na,1\na,3\n")
    run("--stage", "d=delta(y)", status=2)
    assert not OUT.exists()
    run()


@pytest.mark.parametrize("second_output", ["out.csv", "other.csv"])
def test_a_failed_write_loses_and_repeats_nothing(second_output):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    IN.write_text("k,x\n" + "".join(f"a,{i}\n" for i in range(200_000)))
    command = ["stillwell", *JOB, "-i", IN, "-o", OUT, "--commit-interval", "0s"]
    failed = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert (failed.returncode, "cannot write out.csv" in failed.stderr) == (4, True)

    run(sink=second_output)
    names = dict.fromkeys(["out.csv", second_output])
    lines = [line for name in names for line in Path(name).read_text().splitlines()[1:]]
    assert lines == [f"a,{i},{i / 2}" for i in range(200_000)]


@pytest.mark.parametrize(("flags", "rows"), [([], "1 row in"), (["--new-input"], "2,001 rows in")])
def test_a_move_to_another_file_system_resumes_unless_it_is_said_to_be_new(flags, rows):
    IN.write_text("k,x\n" + "a,1\n" * 2000)
    run()
    for old, new in ((IN, "far-in.csv"), (OUT, "far-out.csv")):
        shutil.copy(old, new)
        old.unlink()
    append("far-in.csv", "a,1\n")
    assert rows in run(*flags, source="far-in.csv", sink="far-out.csv")


def test_a_row_that_grows_after_it_was_committed_is_not_read_as_two():
    IN.write_text("k,x\na,12")
    run()
    append(IN, "34\n")
    assert "line 2: this row had no line end" in run(status=3)
    IN.write_text("k,x\na,12\na,4\n")
    run()
    assert OUT.read_text() == "k,x,m\na,12,12.0\na,4,8.0\n"


def test_a_file_that_could_not_be_made_is_not_claimed():
    IN.write_text("k,x\na,1\n")
    run(sink="later/out.csv", status=4)
    Path("later").mkdir()
    Path("later/out.csv").write_text("precious")
    assert "does not know it" in run(sink="later/out.csv", status=2)


def test_the_time_unit_is_settled_by_a_good_row_and_then_kept():
    IN.write_text("k,t,x\n,0,1\na,1700000000000,1\n")
    assert "1 out, 1 rejected" in run("--time", "t", "--rejects", "bad.csv")
    assert "has read its times in ms" in run("--time", "t", "--time-unit", "s", status=2)


def test_many_short_runs_leave_few_files():
    IN.write_text("k,x\n")
    for i in range(150):
        append(IN, f"a,{i}\n")
        run()
    assert len(list(Path("state").iterdir())) < 50
    assert OUT.read_text().endswith("a,149,74.5\n")


def test_rows_before_an_endless_line_are_committed():
    IN.write_text("k,x\na,1\na,3\n" + "x" * 20_000_000)
    assert "line 4: the row is longer than 16 MiB" in run(status=3)
    assert state_info("state")["rows"] == 2
