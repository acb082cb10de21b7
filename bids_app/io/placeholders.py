"""What git-annex, DataLad and Git LFS leave in place of a file whose content is elsewhere."""

import re
from pathlib import Path

from bids_app.errors import UnusableScanError

ANNEX_POINTER = re.compile(rb"(/|(\.\./)*\.git/)annex/objects/")  # unlocked, or a link where links are not supported
LFS_POINTER = b"version https://git-lfs."


def require_content(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise UnusableScanError("the file is a link to nothing. In a DataLad dataset, run `datalad get` on it")
    with path.open("rb") as file:
        start = file.read(128)
    if ANNEX_POINTER.match(start):
        raise UnusableScanError("the file is only a git-annex pointer. Fetch it with `datalad get` or `git annex get`")
    if start.startswith(LFS_POINTER):
        raise UnusableScanError("the file is only a Git LFS pointer. Fetch it with `git lfs pull`")
