"""Which scanner made each scan, from its JSON sidecars. No measurement needs them, so a damaged one stops nothing."""

import json
import logging
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from bids import BIDSLayout, BIDSLayoutIndexer

from bids_app.io.scan import SUFFIXES, Scan

log = logging.getLogger(__name__)

FORMS = {"Manufacturer": "{}", "ManufacturersModelName": "{}", "MagneticFieldStrength": "{} T"}


def describe_scanners(root: Path, scans: Sequence[Scan]) -> dict[Scan, str | None]:
    """Make, model and field strength."""
    return {scan: describe_scanner(metadata) for scan, metadata in read_metadata(root, scans, FORMS).items()}


def read_metadata(root: Path, scans: Sequence[Scan], keys: Collection[str]) -> dict[Scan, dict[str, Any]]:
    """Those of these keys that each scan has or inherits.

    Indexing is slow, so pybids gets only the scans whose own sidecar lacks one, and the sidecars that they may share.
    """
    own = {scan: _own_metadata(scan, keys) for scan in scans}
    lacking = [scan for scan, metadata in own.items() if metadata is not None and len(metadata) < len(keys)]
    sharing = {scan.relative.parent for scan in lacking if not (root / _sidecar(scan)).exists()}
    hidden = [_sidecar(scan) for scan in scans if own[scan] is None or scan.relative.parent not in sharing]
    inherited = _inherited(root, lacking, hidden) if lacking else {}
    return {scan: _chosen(inherited.get(scan, {}), keys) | (own[scan] or {}) for scan in scans}


def describe_scanner(metadata: dict[str, Any]) -> str | None:
    return " ".join(form.format(metadata[key]) for key, form in FORMS.items() if key in metadata) or None


def _sidecar(scan: Scan) -> Path:
    return Path(f"{scan.prefix}_{scan.source_suffix}.json")


def _own_metadata(scan: Scan, keys: Collection[str]) -> dict[str, Any] | None:
    """None if the sidecar is damaged."""
    path = scan.root / _sidecar(scan)
    try:
        return _chosen({**json.loads(path.read_text("utf-8"))}, keys)
    except FileNotFoundError:
        return None if path.is_symlink() else {}
    except (OSError, ValueError, TypeError):
        return None


def _inherited(root: Path, scans: list[Scan], hidden: list[Path]) -> dict[Scan, dict[str, Any]]:
    ignore = [
        rf"^/(?=[^/.]+$)(?!{_any_of({scan.subject for scan in scans})}$)",  # other top-level folders
        r"^/[^/]+/(ses-[^/]+/)?(?!anat$|ses-)[^/.]+$",  # other data types
        rf"^(?!.*({_any_of(SUFFIXES)})\.(json|nii)).*\.[^/]*$",  # other files
        rf"^/(?=.*json$){_any_of(path.as_posix() for path in hidden)}$",
    ]
    try:
        indexer = BIDSLayoutIndexer(validate=False, ignore=[re.compile(pattern) for pattern in ignore])
        layout = BIDSLayout(root, validate=False, indexer=indexer)
    except (OSError, ValueError, TypeError) as error:
        log.warning("%s: no scanner is read from shared sidecars. %s", root, error)
        return {}
    return {scan: layout.get_metadata(str(scan.path)) for scan in scans}


def _chosen(metadata: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: metadata[key] for key in keys if key in metadata}


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"
