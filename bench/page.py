"""Runs benchmarks through ./dev, and puts their tables into a page.

The arguments are the page and the benchmarks. A table replaces the page's one that has the same
header, and other tables are only shown. A benchmark that fails changes nothing, and the rest run.
"""

import re
import subprocess
import sys
from pathlib import Path

TABLE = re.compile(r"^(\|.*\n)\|---.*\n(?:\|.*\n(?!\|---))*", re.MULTILINE)


def with_tables(page: str, output: str) -> str:
    measured = {table[1]: table[0] for table in TABLE.finditer(output)}
    return TABLE.sub(lambda table: measured.get(table[1], table[0]), page)


def output_of(benchmark: str) -> str | None:
    lines = []
    command = ["./dev", "bench", *benchmark.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return "".join(lines) if process.returncode == 0 else None


def main() -> None:
    page, failed = Path(sys.argv[1]), []
    for benchmark in sys.argv[2:]:
        if (output := output_of(benchmark)) is None:
            failed.append(benchmark)
        else:
            page.write_text(with_tables(page.read_text(), output))
    if failed:
        raise SystemExit(f"these failed, and {page} keeps their old tables: {', '.join(failed)}")


if __name__ == "__main__":
    main()
