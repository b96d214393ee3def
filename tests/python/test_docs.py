"""Every example in the docs, outside the checkout."""

import sys
from pathlib import Path

import pytest

from support import ROOT, blocks, make_sensors, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block with one of these needs a service, and tests/services or connectors/ runs it.
SERVICES = ("kafka://", "pyspark", "pyflink", "nats://", "mqtt://", "?table=", "https://example")
SERVED_PAGES = ("kafka.md", "hosts.md", "nats.md", "mqtt.md", "outputs.md")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build" / "dev", "--prefix", path)
    return path


def build_and_run(folder, source, prefix):
    """Builds a program with the CMake project that the docs give."""
    project = next(text for kind, text in blocks(ROOT / "docs" / "cpp.md") if kind == "cmake")
    folder.mkdir()
    make_sensors(folder)
    (folder / "main.cpp").write_text(source)
    (folder / "CMakeLists.txt").write_text(project)
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=folder)
    run("cmake", "--build", ".", cwd=folder)
    run("./app", cwd=folder)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, prefix):
    make_sensors(Path())
    names = {}
    for number, (language, text) in enumerate(blocks(page)):
        if any(word in text for word in SERVICES):
            assert page.name in SERVED_PAGES or language == "console"
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            run("bash", "-euc", text)
        elif language == "toml":
            Path("job.toml").write_text(text)
        elif language == "cpp":
            build_and_run(Path(f"program{number}"), text, prefix)
        else:
            assert language in ("console", "cmake", "text")


def test_generated_files_are_up_to_date():
    run(sys.executable, ROOT / "tools" / "generate.py", "--check")
