"""What the tests share."""

import json
import os
import re
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from public_data import DATA

ROOT = Path(__file__).resolve().parents[2]
SECOND = 10**9


def data_file(name):
    """A public data file. They are not in the repository; .ci/run makes their absence a failure."""
    path = DATA / name
    if not path.exists():
        (pytest.fail if os.environ.get("STILLWELL_REQUIRE_DATA") else pytest.skip)(
            f"{path} is absent; see STILLWELL_DATA"
        )
    return path


def instants(nanoseconds):
    """One integer or several, as times."""
    return np.asarray(nanoseconds, np.int64).astype("M8[ns]")[()]


def stillwell(*arguments, status=0, stdin=""):
    """Runs the command, and checks its exit status unless that is None."""
    command = ["stillwell", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert status is None or done.returncode == status, done.stderr
    return done


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_sensors(folder):
    script = ROOT / "examples" / "sensors.awk"
    (folder / "sensors.csv").write_text(run("awk", "-v", "rows=100000", "-f", script))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def run_examples(page, changes=None, only=""):
    """Runs those of a page's Python and shell blocks that have a word, with some texts changed."""
    chosen = [it for it in blocks(ROOT / "docs" / page) if it[0] != "console" and only in it[1]]
    assert chosen
    for language, text in chosen:
        for old, new in (changes or {}).items():
            text = text.replace(old, new)
        if language == "python":
            exec(text, {"__name__": "__main__"})
        else:
            assert language == "sh"
            subprocess.run(["bash", "-euc", text], check=True)


def state_info(store):
    return json.loads(stillwell("state", "info", store, "--format", "json").stdout)


def query(store, statement, *flags):
    return json.loads(
        stillwell("state", "sql", store, statement, "--format", "json", *flags).stdout
    )


def assert_close(found, expected, atol=0.0):
    """Equal to 1e-9 relative, and missing in the same places."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=atol)


def exact_mean(values):
    return sum(map(Fraction, values)) / len(values)


def exact_std(values, ddof=1):
    if len(values) <= ddof:
        return np.nan
    mean = exact_mean(values)
    return float(sum((Fraction(x) - mean) ** 2 for x in values) / (len(values) - ddof)) ** 0.5
