"""The shape of the code: dependencies point one way, and nothing is exported by accident."""

import graphlib
import re
from pathlib import Path

import stillwell as sw
from support import ROOT

MAY_USE = {
    "core": [],
    "operators": ["core"],
    "models": ["core", "operators"],
    "testing": ["core"],
    "state": ["core"],
    "io": ["core", "state"],
    "cli": ["core", "state", "io"],
    "python": ["core", "state", "io"],
}
PUBLIC = ROOT / "include" / "stillwell"
HEAVY = r"<(rocksdb|boost|sqlite|pybind11|simdjson|librdkafka|libpq|httplib|cctz|hwy|zstd|zlib)"
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text()


def sources(folder):
    files = [*(ROOT / folder).rglob("*.[ch]pp"), *(PUBLIC / folder).glob("*.hpp")]
    assert files
    return files


def includes(file):
    return re.findall(r'#include "(\S+)"', file.read_text())


def test_libraries_depend_one_way():
    for folder, allowed in MAY_USE.items():
        for file in sources(folder):
            for name in includes(file):
                used = re.match(r"(?:stillwell/)?(\w+)[/.]", name)[1]
                if used in MAY_USE and "/" in name:
                    assert used in [folder, *allowed], f"{file} includes {name}"


def test_a_layer_includes_only_those_before_it_in_the_architecture_page():
    for library in ("state", "io"):
        layers = re.findall(rf"^\| `{library}/(\w+)` \|", ARCHITECTURE, re.MULTILINE)
        entries = {it.name for it in (ROOT / library).iterdir() if it.suffix != ".txt"}
        assert sorted(layers) == sorted(entries)
        for level, layer in enumerate(layers):
            for file in (ROOT / library / layer).rglob("*.[ch]pp"):
                for name in includes(file):
                    parts = name.split("/")
                    if parts[0] == library:
                        assert parts[1] in layers[: level + 1], f"{file} includes {name}"


def test_no_modules_include_each_other():
    """A module is a header with the source of the same name."""
    graph = {}
    for folder in ("core", "state", "io"):
        for file in sources(folder):
            module = str(file.relative_to(ROOT).with_suffix("")).removeprefix("include/")
            used = {name.removesuffix(".hpp") for name in includes(file)}
            graph.setdefault(module, set()).update(used - {module})
    graphlib.TopologicalSorter(graph).prepare()


def test_other_libraries_use_just_the_declared_interface_of_state():
    lines = (ROOT / "state" / "internal_interface.txt").read_text().splitlines()
    declared = {line.split()[0] for line in lines if line.startswith("state/")}
    files = [file for folder in ("io", "cli", "python") for file in sources(folder)]
    assert {it for file in files for it in includes(file) if it.startswith("state/")} == declared


def test_tests_import_nothing_from_the_benchmarks():
    benchmarks = {file.stem for file in (ROOT / "bench").glob("*.py")}
    for file in (ROOT / "tests").rglob("*.py"):
        imported = re.findall(r"^\s*(?:from|import) (\w+)", file.read_text(), re.MULTILINE)
        assert not benchmarks & set(imported), file


def test_public_headers_need_no_private_one_and_no_heavy_library():
    for file in PUBLIC.rglob("*.hpp"):
        text = file.read_text()
        assert not re.search(r'#include "(?!stillwell/)', text), file
        assert not re.search(HEAVY, text), file


def cpp_names():
    """Those that the headers declare outside `detail`, going by the code's one format."""
    declares = re.compile(
        r"(?:class|struct|enum class|concept|using) (\w+)|inline constexpr \S+ (\w+) ?[={]|"
        r"(?!template|static_assert)\S.*?(\w+)\("
    )
    for file in PUBLIC.rglob("*.hpp"):
        hidden = r"namespace ((?:stillwell::)?detail(?:::\w+)?|cereal) \{.*?\}  // namespace \1\n"
        for line in re.sub(hidden, "", file.read_text(), flags=re.DOTALL).splitlines():
            if re.match(r"[a-zA-Z\[]", line) and (found := declares.match(line)):
                yield found[found.lastindex]


def public_names():
    python = [f"Python {name}" for name in dir(sw) if not name.startswith("_")]
    hosts = {f"Python {name}" for name in ("flink", "numaflow", "polars", "sklearn", "spark")}
    return sorted({*python, *hosts, *(f"C++ {name}" for name in cpp_names())})


def test_the_public_names_are_the_listed_ones():
    """A name in that list is kept for good, so add one only on purpose."""
    assert public_names() == Path(ROOT, "tests", "public_names.txt").read_text().splitlines()


def test_every_public_name_is_documented():
    """An operator's entry stands for its class and for the struct of its parameters."""
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    code = re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL)
    documented = set(re.findall(r"\w+", " ".join(code)))
    for name in sw._operator.CLASSES.values():
        documented |= {name.__name__, f"{name.__name__}Params"}
    assert [it for it in public_names() if it.split()[1] not in documented] == []
