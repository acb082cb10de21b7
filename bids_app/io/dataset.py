"""Finding scans in a BIDS dataset. Only the subjects asked for are listed, since indexing 2,000 takes half a minute."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from bids.exceptions import BIDSValidationError
from bids.layout.validation import validate_root
from bids_validator import BIDSValidator
from upath import UPath

from bids_app.errors import InvalidDatasetError, NothingMatchedError
from bids_app.io.scan import Scan

ANATOMICAL = re.compile(r"[^.].*_(T1w|FLAIR)\.nii(\.gz)?")


def list_scans(root: Path, subjects: Sequence[str] = (), *, validate: bool = True) -> list[Scan]:
    """Every T1w and FLAIR file of these subjects, or of all."""
    if not root.is_dir():
        raise InvalidDatasetError(f"{root}: no such folder")
    try:
        validate_root(UPath(root), validate)
    except (BIDSValidationError, ValueError, TypeError) as error:
        raise InvalidDatasetError(f"{root}: {str(error).splitlines()[0]}") from None
    folders = [root / name for name in dict.fromkeys(subjects)] or list(root.glob("sub-*"))
    files = sorted(path for folder in folders if folder.parent == root for path in _files(folder, depth=3))
    return [Scan(root, path.relative_to(root)) for path in files]


def dataset_name(root: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((root / "dataset_description.json").read_bytes())["Name"])
    return None


def choose_scans(
    root: Path,
    scans: Sequence[Scan],
    wanted: Callable[[Scan], bool],
    subjects: Sequence[str] = (),
    sessions: Sequence[str] = (),
    *,
    validate: bool = True,
    kind: str = "T1w",
) -> list[Scan]:
    """The wanted scans. Each subject and session named must have one."""
    chosen = [scan for scan in scans if wanted(scan)]
    found = {name for scan in chosen for name in (scan.subject, scan.session)}
    missing = [name for name in (*subjects, *sessions) if name not in found]
    message = f"{root}: no {kind} scan found" + (f" for {', '.join(missing)}" if missing else "")
    if not chosen or (missing and not (subjects and found.issuperset(subjects))):
        raise NothingMatchedError(message)
    if missing:  # a few subjects need not have every session
        logging.getLogger(__name__).warning("%s", message)
    _require_clear_names(chosen, validate)
    return chosen


def find_scans(root: Path, suffix: str, *, validate: bool = True) -> list[Scan]:
    """The dataset's magnitude scans of one kind."""
    scans = list_scans(root, validate=validate)
    return choose_scans(
        root, scans, lambda scan: scan.suffix == suffix and scan.is_magnitude, validate=validate, kind=suffix
    )


def _files(folder: Path, depth: int) -> list[Path]:
    """Links to folders are followed. An unreadable folder is an error, not an empty one."""
    if re.fullmatch("(sub|ses)-[^.]+|anat", folder.name) and folder.is_symlink() and not folder.exists():
        raise InvalidDatasetError(f"{folder}: a link to nothing. Restore or remove it")
    found = []
    for path in folder.iterdir() if depth and not folder.name.startswith(".") and folder.is_dir() else ():
        found += [path] if ANATOMICAL.fullmatch(path.name) else _files(path, (depth - 1) * (not path.suffix))
    return found


def _require_clear_names(scans: list[Scan], validate: bool) -> None:
    if twice := [str(a.path) for a, b in pairwise(scans) if (a.prefix, a.suffix) == (b.prefix, b.suffix)]:
        raise InvalidDatasetError(f"{', '.join(twice)}: there is also a compressed copy. Keep one of the two")
    validator = BIDSValidator()
    if validate and (odd := [str(s.path) for s in scans if not validator.is_bids(f"/{s.relative.as_posix()}")]):
        raise InvalidDatasetError(f"{', '.join(odd)}: not a BIDS name. Rename, or use --skip-bids-validation")
