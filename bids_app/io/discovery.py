"""Which files of a dataset are scans. Only the subjects asked for are listed, since pybids takes long to index all."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from bids_app.errors import InvalidDatasetError
from bids_app.io.scan import SUFFIXES, Scan

log = logging.getLogger(__name__)

ANATOMICAL = re.compile(rf"[^.].*_({'|'.join(SUFFIXES)})\.nii(\.gz)?")
DEPTH = 3  # of folders: subject, session and data type


def discover_scans(root: Path, subjects: Sequence[str] = (), *, strict: bool) -> list[Scan]:
    """Those of these subjects, or of all. A folder that cannot be read is an error only if `strict`.

    A UNIT1 image counts only where there is no T1w, which would usually be a copy of it.
    """
    folders = [root / name for name in dict.fromkeys(subjects)] or list(root.glob("sub-*"))
    files = sorted(path for folder in folders if folder.parent == root for path in _files(folder, DEPTH, strict))
    found, ignored = [Scan(root, path.relative_to(root)) for path in files], _read_bidsignore(root)
    scans = [scan for scan in found if not ignored.match_file(scan.relative)]
    if len(scans) < len(found):
        log.info("%s leaves out %d of %d scans", root / ".bidsignore", len(found) - len(scans), len(found))
    with_t1w = {scan.relative.parent for scan in scans if scan.source_suffix == "T1w" and scan.is_magnitude}
    return [scan for scan in scans if scan.source_suffix != "UNIT1" or scan.relative.parent not in with_t1w]


def dataset_name(root: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((root / "dataset_description.json").read_bytes())["Name"])
    return None


def _files(folder: Path, depth: int, strict: bool) -> list[Path]:
    """Links to folders are followed."""
    if not depth or folder.name.startswith(".") or folder.name == "extra_data":
        return []
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        if strict and missing and folder.is_symlink() and re.fullmatch("(sub|ses)-[^.]+|anat", folder.name):
            raise InvalidDatasetError(f"{folder}: a link to nothing. Restore or remove it") from None
        if strict and not (missing or isinstance(error, NotADirectoryError)):
            raise
        return []
    below = [found for path in paths if not path.suffix for found in _files(path, depth - 1, strict)]
    return below + [path for path in paths if ANATOMICAL.fullmatch(path.name)]


def _read_bidsignore(root: Path) -> GitIgnoreSpec:
    path = root / ".bidsignore"
    try:
        return GitIgnoreSpec.from_lines(path.read_text("utf-8-sig").splitlines() if path.exists() else ())
    except ValueError as error:
        raise InvalidDatasetError(f"{path}: expected UTF-8 text with patterns as in .gitignore ({error})") from None
