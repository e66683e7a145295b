"""Reading and writing JSON Lines files."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from experiments.internals import write_atomically

type JsonObject = dict[str, Any]


def read_json_lines(path: Path) -> list[JsonObject]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_json_lines(path: Path, rows: Iterable[Mapping[str, object]]) -> Path:
    """Replace `path` atomically, and return it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes("".join(json.dumps(row, default=str) + "\n" for row in rows).encode())
    return path
