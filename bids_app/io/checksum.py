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
