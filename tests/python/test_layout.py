"""The shape of the code: dependencies point one way, and nothing is exported by accident."""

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


def includes(folder):
    files = [*(ROOT / folder).rglob("*.[ch]pp"), *(PUBLIC / folder).glob("*.hpp")]
    assert files
    return [
        (file, name)
        for file in files
        for name in re.findall(r'#include (["<]\S+)', file.read_text())
    ]


def test_dependencies_point_one_way():
    for folder, allowed in MAY_USE.items():
        for file, name in includes(folder):
            used = re.match(r'"(?:stillwell/)?(\w+)[/.]', name)
            if used and used[1] in MAY_USE and ("/" in name):
                assert used[1] in [folder, *allowed], f"{file} includes {name}"


def test_public_headers_need_no_private_one_and_no_heavy_library():
    for file in PUBLIC.rglob("*.hpp"):
        text = file.read_text()
        assert not re.search(r'#include "(?!stillwell/)', text), file
        assert not re.search(HEAVY, text), file


def cpp_names():
    """Those that the headers declare outside `detail`, going by the code's one format."""
    declares = re.compile(
        r"(?:class|struct|enum class|concept|using) (\w+)|inline constexpr \S+ (\w+) ?[={]|"
        r"(?!template|static_assert|CEREAL|void (?:load|save|serialize)\()\S.*?(\w+)\("
    )
    for file in PUBLIC.rglob("*.hpp"):
        hidden = r"namespace ((?:stillwell::)?detail|cereal) \{.*?\}  // namespace \1\n"
        for line in re.sub(hidden, "", file.read_text(), flags=re.DOTALL).splitlines():
            if re.match(r"[a-zA-Z\[]", line) and (found := declares.match(line)):
                yield found[found.lastindex]


def public_names():
    python = [f"Python {name}" for name in dir(sw) if not name.startswith("_")]
    hosts = {f"Python {name}" for name in ("flink", "numaflow", "spark")}
    return sorted({*python, *hosts, *(f"C++ {name}" for name in cpp_names())})


def test_the_public_names_are_the_listed_ones():
    """A name in that list is kept for good, so add one only on purpose."""
    assert public_names() == Path(ROOT, "tests", "public_names.txt").read_text().splitlines()
