"""Files that appear whole or not at all."""

import glob
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name with the same extension, renamed to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Those that a killed writer left. Fresh ones may be another run's."""
    for partial in path.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(path.name)}"):
        with suppress(FileNotFoundError):
            if partial.stat().st_mtime < time.time() - 60:
                partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
