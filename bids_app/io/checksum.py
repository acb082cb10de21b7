"""Recognising files by their content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def checksum(paths: Iterable[Path]) -> str | None:
    """One SHA-256 for them all. None if one cannot be read; the step that needs it will say why."""
    digest = hashlib.sha256()
    try:
        for path in paths:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    except OSError:
        return None
    return digest.hexdigest()


def stamp(path: Path) -> str | None:
    """Changes whenever the file does, even if its modification time is set back."""
    try:
        found = path.stat()
    except OSError:
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
