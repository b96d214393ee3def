"""The ways to install, and every example in the docs, outside the checkout."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block with one of these needs a service, and tests/services runs it.
SERVICES = ("kafka://", "pyspark", "pyflink")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_sensors(folder):
    script = ROOT / "examples" / "sensors.awk"
    (folder / "sensors.csv").write_text(run("awk", "-v", "rows=100000", "-f", script))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build" / "dev", "--prefix", path)
    return path


def build_and_run(folder, source, prefix, target="stillwell", *settings):
    """Builds a program with the CMake project that the docs give."""
    project = dict(blocks(ROOT / "docs" / "cpp.md"))["cmake"]
    folder.mkdir()
    make_sensors(folder)
    (folder / "main.cpp").write_text(source)
    (folder / "CMakeLists.txt").write_text(project.replace("::stillwell", f"::{target}"))
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *settings, ".", cwd=folder)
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
            assert page.name in ("kafka.md", "hosts.md") or language == "console"
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            run("bash", "-euc", text)
        elif language == "toml":
            Path("job.toml").write_text(text)
        elif language == "cpp":
            build_and_run(Path(f"program{number}"), text, prefix)
        else:
            assert language in ("console", "cmake")


def test_operators_alone_need_no_rocksdb(prefix):
    source = dict(blocks(ROOT / "README.md"))["cpp"]
    build_and_run(
        Path("app"),
        source,
        prefix,
        "operators stillwell::models",
        "-DCMAKE_DISABLE_FIND_PACKAGE_SharedRocksDB=ON",
    )
    assert "-ffp-contract=off" in Path("app/build.ninja").read_text()


def test_pip_installs_the_package_its_types_and_the_command():
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["CMAKE_BUILD_PARALLEL_LEVEL"] = str(os.cpu_count())
    # With the compiler's name, flags and relative paths that `dev` has, ccache has most objects.
    environment.setdefault("CXX", "c++")
    environment["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    environment["CMAKE_ARGS"] = f"-DSTILLWELL_WERROR={bool(os.environ.get('CI'))}"
    run(sys.executable, "-m", "venv", "clean", env=environment)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as beside_dev:
        run("clean/bin/pip", "install", ROOT, env=environment | {"SKBUILD_BUILD_DIR": beside_dev})
    assert "ema" in run("clean/bin/stillwell", "ops", env=environment)

    Path("user.py").write_text("""
import stillwell as sw

smooth: float = sw.Ema(alpha=0.5).update(2)
alarm: bool | None = sw.Cusum().update(2).alarm
with sw.Pipeline(stages={"m": (sw.Mean() | sw.Delta()).on("x")}, store="state") as pipe:
    print(smooth, alarm, pipe.process({"x": [1, 3]})["m"][1])
""")
    assert run("clean/bin/python", "user.py", env=environment) == "2.0 False 1.0\n"
    with open("user.py", "a") as file:
        file.write('sw.Delta(mode="fast")  # type: ignore[arg-type]\n')
    run("mypy", "--strict", "--python-executable", "clean/bin/python", "user.py", env=environment)


def test_generated_files_are_up_to_date():
    run(sys.executable, ROOT / "tools" / "generate.py", "--check")
