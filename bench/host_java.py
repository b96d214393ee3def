"""The command beside Flink in Java, on the CSV job of file_to_file.py.

The arguments are a folder on the disk to use, and a Python environment that has PyFlink's jars.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import file_to_file
from contest import Contest, Side, report
from file_to_file import ALPHA, ROWS, by_stillwell, write


def by_flink(home: Path, source: Path, few: Path) -> Side:
    classes, work = source.with_name("classes"), source.with_name("work")
    program = Path(__file__).with_name("FlinkEma.java")
    subprocess.run(["javac", "-cp", f"{home}/lib/*", "-d", classes, program], check=True)
    options = re.findall(r"--add-(?:opens|exports)=\S+", (home / "conf/config.yaml").read_text())

    def run(path: Path) -> None:
        java = ["java", *options, "-Xms2g", "-Xmx2g", "-cp", f"{classes}:{home}/lib/*", "FlinkEma"]
        places = [str(path), str(work / "out"), (work / "checkpoints").as_uri()]
        subprocess.run([*java, *places, str(ALPHA)], check=True)

    def read(_: None) -> pl.Series:
        names = ["sensor", "ts", "x", "smooth"]
        rows = pl.scan_csv(list(work.glob("out/*/part-*")), has_header=False, new_columns=names)
        return rows.sort("ts").collect()["smooth"]

    clear = partial(shutil.rmtree, work, ignore_errors=True)
    return Side(partial(run, source), ROWS, clear, read, partial(run, few))


def main() -> None:
    (home,) = Path(sys.argv[2]).glob("lib/*/site-packages/pyflink")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        folder = Path(name).absolute()
        source, few = write(folder / "in.csv", ROWS), write(folder / "few.csv", 20)
        ours = file_to_file.side(by_stillwell, source, ROWS)
        peers = {"Flink in Java": by_flink(home, source, few)}
        report("The command", [Contest("`ema`, CSV", ours, peers)])


if __name__ == "__main__":
    main()
