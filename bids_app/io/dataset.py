"""Finding scans in a BIDS dataset, with pybids."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from bids import BIDSLayout, BIDSLayoutIndexer
from bids.exceptions import BIDSValidationError
from bids_validator import BIDSValidator

from bids_app.errors import InvalidDatasetError, NothingMatchedError
from bids_app.io.scan import Scan


def find_scans(
    root: Path, subjects: Sequence[str] = (), sessions: Sequence[str] = (), *, validate: bool = True
) -> list[Scan]:
    """The magnitude T1w scans of these subjects and sessions, or of all. Other subjects are not indexed."""
    if not root.is_dir():
        raise InvalidDatasetError(f"{root}: no such folder")
    if broken := [
        str(path) for path in ([root / name for name in subjects] or root.iterdir()) if _is_broken_subject(path)
    ]:
        raise InvalidDatasetError(f"{', '.join(broken)}: a link to nothing. Restore or remove it")
    wanted = "|".join(map(re.escape, subjects)) or "sub-[^/]+"
    ignore = [re.compile(rf"^/(?!(?:{wanted})(?:/|$))."), re.compile(r"/\.")]
    try:
        indexer = BIDSLayoutIndexer(validate=False, ignore=ignore, index_metadata=False)
        layout = BIDSLayout(root, validate=validate, indexer=indexer)
    except (BIDSValidationError, ValueError) as error:
        raise InvalidDatasetError(f"{root}: {str(error).splitlines()[0]}") from None
    files = layout.get(suffix="T1w", extension=[".nii", ".nii.gz"])
    scans = sorted((Scan(root, Path(file.relpath)) for file in files), key=lambda scan: scan.relative)
    scans = [scan for scan in scans if scan.is_magnitude and (not sessions or scan.session in sessions)]
    found = {name for scan in scans for name in (scan.subject, scan.session)}
    missing = [name for name in (*subjects, *sessions) if name not in found]
    if missing or not scans:
        raise NothingMatchedError(f"{root}: no T1w scan found" + (f" for {', '.join(missing)}" if missing else ""))
    _require_clear_names(scans, validate)
    return scans


def _is_broken_subject(path: Path) -> bool:
    return path.name.startswith("sub-") and path.is_symlink() and not path.exists()


def _require_clear_names(scans: list[Scan], validate: bool) -> None:
    if twice := [str(first.path) for first, second in pairwise(scans) if first.prefix == second.prefix]:
        raise InvalidDatasetError(f"{', '.join(twice)}: there is also a compressed copy. Keep one of the two")
    validator = BIDSValidator()
    if validate and (odd := [str(s.path) for s in scans if not validator.is_bids(f"/{s.relative.as_posix()}")]):
        raise InvalidDatasetError(f"{', '.join(odd)}: not a BIDS name. Rename, or use --skip-bids-validation")
