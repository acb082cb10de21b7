"""Recognising files by their content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from bids_app.errors import UnusableScanError
from bids_app.io.placeholders import require_content


def checksum(paths: Iterable[Path]) -> str | None:
    """One SHA-256 for them all. None if one cannot be read or is not fetched; the step that needs it will say why."""
    digest = hashlib.sha256()
    try:
        for path in paths:
            require_content(path)
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    except (OSError, UnusableScanError):
        return None
    return digest.hexdigest()


def stamp(path: Path) -> str | None:
    """Changes whenever the file does, even if its modification time is set back."""
    try:
        found = path.stat()
    except OSError:
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
