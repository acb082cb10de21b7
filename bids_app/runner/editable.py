"""Scripts that users may edit. Each ends with the checksum of what we wrote, by which an edit is known."""

import hashlib
import logging
from pathlib import Path

from bids_app.io.atomic import write_text

log = logging.getLogger(__name__)

MARK = b"# Checksum of this script as bids_app wrote it: "


def replace_script(path: Path, text: str) -> None:
    """An edited script is first moved aside."""
    if edited := _edited(path):
        copy = path.replace(path.with_name(f"{path.name}.edited-{_digest(edited)}"))
        log.warning("%s was written anew. Your version is now %s: carry over your edits", path, copy.name)
    _write(path, text)


def offer_script(path: Path, text: str) -> None:
    """An edited script stays in use. If ours has changed since, it goes beside it."""
    new = path.with_name(f"{path.name}.new")
    if not (edited := _edited(path)):
        _write(path, text)
    elif _last_line(text.encode()) not in edited:
        replace_script(new, text)
        log.warning("%s is kept as you have it, but is of other settings or another version. See %s", path, new.name)


def _edited(path: Path) -> bytes | None:
    """Its content, unless it is absent or as we wrote it."""
    content = path.read_bytes() if path.exists() else b""
    body = content.rpartition(MARK)[0]
    return None if content == body + _last_line(body) else content or None


def _write(path: Path, text: str) -> None:
    write_text(path, text + _last_line(text.encode()).decode())


def _last_line(body: bytes) -> bytes:
    return MARK + f"{_digest(body)}\n".encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
