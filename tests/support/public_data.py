"""Where the public data sets are. They are not in the repository."""

import os
from pathlib import Path

DATA = Path(
    os.environ.get("STILLWELL_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")
)


def folder(name: str) -> Path:
    if not (DATA / name).is_dir():
        raise SystemExit(f"{DATA / name} is absent; set STILLWELL_DATA to the folder above it")
    return DATA / name
