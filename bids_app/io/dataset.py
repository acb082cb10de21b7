"""Choosing the scans of a valid BIDS dataset."""

import logging
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from bids.exceptions import BIDSValidationError
from bids.layout.validation import validate_root
from bids_validator import BIDSValidator
from upath import UPath

from bids_app.errors import InvalidDatasetError, NothingMatchedError
from bids_app.io.discovery import discover_scans
from bids_app.io.scan import Scan

log = logging.getLogger(__name__)


def list_scans(root: Path, subjects: Sequence[str] = (), *, validate: bool = True) -> list[Scan]:
    """Every T1w and FLAIR scan of these subjects, or of all. A folder that cannot be read is an error."""
    if not root.is_dir():
        raise InvalidDatasetError(f"{root}: no such folder")
    try:
        validate_root(UPath(root), validate)
    except (BIDSValidationError, ValueError, TypeError) as error:
        raise InvalidDatasetError(f"{root}: {str(error).splitlines()[0]}") from None
    return discover_scans(root, subjects, strict=True)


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
        log.warning("%s", message)
    _require_clear_names(chosen, validate)
    return chosen


def find_scans(root: Path, suffix: str, *, validate: bool = True) -> list[Scan]:
    """The dataset's magnitude scans of one kind."""
    scans = list_scans(root, validate=validate)
    return choose_scans(
        root, scans, lambda scan: scan.suffix == suffix and scan.is_magnitude, validate=validate, kind=suffix
    )


def _require_clear_names(scans: list[Scan], validate: bool) -> None:
    if twice := [str(a.path) for a, b in pairwise(scans) if (a.prefix, a.suffix) == (b.prefix, b.suffix)]:
        raise InvalidDatasetError(f"{', '.join(twice)}: there is also a compressed copy. Keep one of the two")
    validator = BIDSValidator()
    if validate and (odd := [str(s.path) for s in scans if not validator.is_bids(f"/{s.relative.as_posix()}")]):
        raise InvalidDatasetError(
            f"{', '.join(odd)}: not a BIDS name. Rename it, list it in .bidsignore, or use --skip-bids-validation"
        )
