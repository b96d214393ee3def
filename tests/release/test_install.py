"""Each way to install, from a fresh clone of the last commit, and used outside it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, blocks, make_sensors, run

PYBIND11 = run(sys.executable, "-m", "pybind11", "--cmakedir").strip()
PROGRAM = """
import stillwell as sw

smooth: float = sw.Ema(alpha=0.5).update(2)
alarm: bool | None = sw.Cusum().update(2).alarm
with sw.Pipeline(stages={"m": (sw.Mean() | sw.Delta()).on("x")}, store="own") as pipe:
    print(smooth, alarm, pipe.process({"x": [1, 3]})["m"][1])
"""
PARQUET_PROGRAM = """
import stillwell as sw

sw.Pipeline(stages={"d": sw.Delta().on("m")}).run("out.parquet", "parts/")
import pyarrow.parquet

print(len(pyarrow.parquet.read_table("parts")))
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    path = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, path)
    return path


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # With the compiler's name, flags and relative paths that `dev` has, ccache has most objects.
    settings = {
        "TMPDIR": tmp_path,
        "CCACHE_BASEDIR": tmp_path_factory.getbasetemp(),
        "CXX": "c++",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_BUILD_PARALLEL_LEVEL": os.cpu_count(),
        "CMAKE_ARGS": f"-DSTILLWELL_WERROR={bool(os.environ.get('CI'))} -Dpybind11_DIR={PYBIND11}",
        "SKBUILD_BUILD_DIR": "build/wheel",
        "PIP_NO_CACHE_DIR": 1,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))


def install_and_use(package):
    """Runs the README's job, and a program, in a new environment."""
    run(sys.executable, "-m", "venv", "clean")
    run("clean/bin/pip", "install", package)
    environment = os.environ | {"PATH": f"{Path('clean/bin').absolute()}:/usr/bin:/bin"}
    make_sensors(Path())
    job = next(text for kind, text in blocks(ROOT / "README.md") if kind == "sh")
    assert "pump-7" in run("bash", "-euc", job, env=environment)
    assert len(Path("out.csv").read_text().splitlines()) == 100_001
    Path("user.py").write_text(PROGRAM)
    assert run("clean/bin/python", "user.py") == "2.0 False 1.0\n"


def add_parquet(package):
    """The command says what it lacks until the extra is installed, and then it and Python work."""
    job = ["clean/bin/stillwell", "run", "--stage", "m=mean(temp)", "--input", "sensors.csv"]
    job += ["--output", "out.parquet"]
    assert "stillwell[parquet]" in subprocess.run(job, capture_output=True, text=True).stderr
    run("clean/bin/pip", "install", f"{package}[parquet]")
    run(*job)
    assert run("clean/bin/python", "-c", PARQUET_PROGRAM) == "100000\n"


def test_a_repaired_wheel_has_its_own_libraries_and_its_types(clone):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "plain", clone)
    arrow = ("--exclude", "libarrow.so.*", "--exclude", "libparquet.so.*")
    run("auditwheel", "repair", *arrow, "--wheel-dir", "repaired", *Path("plain").iterdir())
    (wheel,) = Path("repaired").glob("*manylinux*.whl")
    install_and_use(wheel)
    add_parquet(wheel)
    (packages,) = Path("clean/lib").glob("*/site-packages")
    programs = [*packages.glob("stillwell/_core*.so"), *packages.glob("stillwell.scripts/*")]
    assert len(programs) == 2
    for program in programs:
        system = set(re.findall(r"=> (?:/usr)?/lib\S*/(\S+?)\.so", run("ldd", program)))
        assert system <= {
            "libc",
            "libm",
            "libgcc_s",
            "libstdc++",
            "libz",
            "libresolv",
            "libpthread",
        }

    Path("user.py").write_text(PROGRAM + 'sw.Delta(mode="fast")  # type: ignore[arg-type]\n')
    run("mypy", "--strict", "--python-executable", "clean/bin/python", "user.py")


def test_an_sdist_installs(clone):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", "dist", clone)
    install_and_use(*Path("dist").iterdir())


def test_a_git_url_installs(clone):
    install_and_use(f"git+{clone.as_uri()}")
    add_parquet("stillwell")


def test_a_build_names_the_packages_that_it_lacks(clone, monkeypatch):
    absent = " -DCMAKE_DISABLE_FIND_PACKAGE_simdjson=ON -DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON"
    monkeypatch.setenv("CMAKE_ARGS", absent)
    monkeypatch.delenv("SKBUILD_BUILD_DIR")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", clone]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "apt-get install libhwy-dev libsimdjson-dev" in done.stdout + done.stderr


def build_with_cmake(clone, build, *settings):
    environment = os.environ | {
        "CCACHE_BASEDIR": str(clone),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    }
    strict = f"-DSTILLWELL_WERROR={bool(os.environ.get('CI'))}"
    run("cmake", "-G", "Ninja", "-S", clone, "-B", build, strict, *settings, env=environment)
    run("cmake", "--build", build, "--parallel", os.cpu_count(), env=environment)


def test_a_build_needs_no_optional_library(clone):
    options = ("POSTGRES", "KAFKA", "AVRO", "NATS", "MQTT", "WEBHOOK", "PARQUET")
    build = clone / "build" / "least"
    build_with_cmake(clone, build, *(f"-DSTILLWELL_{it}=OFF" for it in options))
    command = build / "bin" / "stillwell"
    assert not re.search("libpq|kafka|nats|mosquitto|curl", run("ldd", command))
    make_sensors(Path())
    run(command, "run", "-i", "sensors.csv", "-o", "out.csv", "--stage", "n=count()")
    assert len(Path("out.csv").read_text().splitlines()) == 100_001


def build_program(project, everything, *settings):
    """The docs' own CMake project, with the README's program or with one that has a store."""
    pages = ["docs/cpp.md"] if everything else ["README.md"]
    programs = [text for page in pages for kind, text in blocks(ROOT / page) if kind == "cpp"]
    Path("main.cpp").write_text(next(it for it in programs if ("run_files" in it) == everything))
    targets = "::stillwell" if everything else "::operators stillwell::models"
    Path("CMakeLists.txt").write_text(project.replace("::stillwell", targets))
    run("cmake", "-G", "Ninja", "-B", "made", *settings)
    run("cmake", "--build", "made", "--target", "app")
    make_sensors(Path())
    run("made/app")
    assert ("librocksdb" in run("ldd", "made/app")) == everything
    assert "-ffp-contract=off" in Path("made/build.ninja").read_text()


FOUND, FETCHED = [text for kind, text in blocks(ROOT / "docs" / "cpp.md") if kind == "cmake"]


@pytest.fixture(scope="module")
def prefix(clone, tmp_path_factory):
    path, build = tmp_path_factory.mktemp("prefix"), clone / "build" / "plain"
    build_with_cmake(clone, build)
    run("cmake", "--install", build, "--prefix", path)
    return path


@pytest.mark.parametrize("everything", [False, True])
def test_find_package(prefix, everything):
    build_program(FOUND, everything, f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.parametrize(("compiler", "everything"), [("g++", False), ("clang++-22", True)])
def test_fetch_content(clone, compiler, everything, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    settings = [f"-DSTILLWELL_URL={clone.as_uri()}", f"-DSTILLWELL_PIPELINE={everything}"]
    build_program(FETCHED, everything, *settings)
