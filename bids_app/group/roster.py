"""Which scans a study has or should have."""

import re
from collections.abc import Iterable
from pathlib import Path

from bids_app.errors import NothingMatchedError
from bids_app.io.discovery import discover_scans
from bids_app.io.filters import read_filter
from bids_app.io.participants import Participants
from bids_app.io.scan import Scan
from bids_app.settings import GroupSettings


def chosen(scans: Iterable[Scan], settings: GroupSettings) -> list[Scan]:
    passes = read_filter(settings.filter_file)
    return [
        scan for scan in scans if settings.covers(scan.subject, scan.session) and scan.is_magnitude and passes(scan)
    ]


def raw_scans(settings: GroupSettings, suffix: str) -> list[Scan]:
    """Those that the dataset has, if it is at hand."""
    return chosen((scan for scan in discover_scans(settings.bids_dir, strict=False) if scan.suffix == suffix), settings)


def expected_scans(
    settings: GroupSettings, processed: set[Path], participants: Participants
) -> tuple[dict[str, Scan], list[str]]:
    """Those processed, those in the dataset, and one for each table row without any; and what does not match."""
    root = settings.bids_dir
    done = [Scan(root, Path(f"{prefix}_T1w.nii.gz")) for prefix in processed]
    scans = raw_scans(settings, "T1w") + chosen(done, settings)
    if not any(scan.prefix in processed for scan in scans):
        raise NothingMatchedError(
            f"{settings.output_dir}: no participant-level output matches. Run the participant level first"
        )
    unlisted = {scan.subject for scan in scans if participants.describe(scan.subject, scan.session) is None}
    warnings = [f"{subject} has no row in participants.tsv." for subject in sorted(unlisted)]
    seen = {(scan.subject.casefold(), name.casefold()) for scan in scans for name in ("", scan.session or "")}
    with_sessions = {subject for subject, session in participants.rows if session}
    undescribed = {
        f"{scan.subject} {scan.session}"
        for scan in scans
        if scan.session and scan.subject.casefold() in with_sessions
        if (scan.subject.casefold(), scan.session.casefold()) not in participants.rows
    }
    warnings += [f"{visit} has no row in its sessions table." for visit in sorted(undescribed)]
    for (subject, session), row in participants.rows.items():
        if (subject, session) not in seen and settings.covers(row.subject, row.session):
            names = [part.replace("/", "") for part in (row.subject, row.session) if part]
            warnings.append(f"{row.origin}: {' '.join(names)} matches no scan.")
            if session or subject not in with_sessions:
                scans.append(Scan(root, Path(*names, "anat", f"{'_'.join(names)}_T1w")))

    def order(scan: Scan) -> tuple[object, ...]:
        """Each person's scans by `acq_time`, which BIDS writes so that it sorts as text, and then by name."""
        time = (participants.describe(scan.subject, scan.session) or {}).get("acq_time", "unknown")
        return _natural(scan.subject), time, _natural(scan.prefix.name)

    return {scan.prefix.name: scan for scan in sorted(scans, key=order)}, warnings


def _natural(name: str) -> list[str]:
    """A sort key under which ses-2 comes before ses-10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
