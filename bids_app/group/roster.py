"""Which scans a study has or should have, and which results are of scans that it no longer has."""

import re
from collections.abc import Iterable
from pathlib import Path

from bids_app.errors import NothingMatchedError
from bids_app.io.checksum import checksum, stamp
from bids_app.io.discovery import discover_scans
from bids_app.io.filters import read_filter
from bids_app.io.participants import Participants
from bids_app.io.scan import Scan
from bids_app.io.status import Status, find_prefixes
from bids_app.settings import GroupSettings


class Roster:
    """The scans of one kind, by prefix. Those that only the output folder knows have a made-up file name."""

    def __init__(self, settings: GroupSettings, suffix: str, record: str | None = None) -> None:
        self.root = settings.bids_dir
        self.raw = {scan.prefix: scan for scan in raw_scans(settings, suffix)}
        prefixes = find_prefixes(settings.output_dir, suffix=record or suffix)
        done = (named_scan(self.root, prefix, suffix) for prefix in prefixes)
        self.processed = {scan.prefix: scan for scan in _chosen(done, settings)}
        self.scans = self.processed | self.raw

    def why_outdated(self, prefix: Path, status: Status | None) -> str | None:
        """Results stand when there is nothing to check them by: no scans at all, or a file that is not fetched."""
        if not (scan := self.raw.get(prefix)):
            subject = self.root / prefix.parts[0]
            uninstalled = (self.root / ".gitmodules").exists() and subject.is_dir() and not any(subject.iterdir())
            return "the dataset no longer has this scan" if self.raw and not uninstalled else None
        recorded = status.provenance if status and status.measured else {}
        if not recorded.get("source_sha256") or recorded.get("source_stamp") == stamp(scan.path):
            return None
        changed = checksum([scan.path]) not in (None, recorded["source_sha256"]) and scan.path.stat().st_size
        return "the scan has changed since it was measured" if changed else None


def named_scan(root: Path, prefix: Path, suffix: str = "T1w") -> Scan:
    return Scan(root, Path(f"{prefix}_{suffix}.nii.gz"))


def raw_scans(settings: GroupSettings, suffix: str) -> list[Scan]:
    """Those that the dataset has, if it is at hand."""
    return _chosen(
        (scan for scan in discover_scans(settings.bids_dir, strict=False) if scan.suffix == suffix), settings
    )


def expected_scans(
    settings: GroupSettings, roster: Roster, participants: Participants, flairs: list[Scan]
) -> tuple[list[Scan], list[str]]:
    """The roster's and one for each listed person without any or a measured FLAIR, by name; and what does not match."""
    if not (roster.processed or flairs):
        raise NothingMatchedError(
            f"{settings.output_dir}: no participant-level output matches. Run the participant level first"
        )
    scans = list(roster.scans.values())
    every = [*scans, *flairs]
    unlisted = {scan.subject for scan in every if participants.describe(scan.subject, scan.session) is None}
    warnings = [f"{subject} has no row in participants.tsv." for subject in sorted(unlisted) if participants.rows]
    with_sessions = {subject for subject, session in participants.rows if session}
    undescribed = {
        f"{scan.subject} {scan.session}"
        for scan in every
        if scan.session and scan.subject.casefold() in with_sessions
        if (scan.subject.casefold(), scan.session.casefold()) not in participants.rows
    }
    warnings += [f"{visit} has no row in its sessions table." for visit in sorted(undescribed)]
    seen = {scan.subject.casefold() for scan in every}
    for (subject, _), row in participants.rows.items():
        if subject not in seen:
            seen.add(subject)
            name = row.subject.replace("/", "")
            if not (flairs and discover_scans(roster.root, [name], strict=False)):  # an unmeasured FLAIR has its own
                warnings.append(f"{row.origin}: {name} matches no scan.")
            scans.append(named_scan(roster.root, Path(name, "anat", name)))
    return sorted(scans, key=lambda scan: (natural_order(scan.subject), natural_order(scan.prefix.name))), warnings


def _chosen(scans: Iterable[Scan], settings: GroupSettings) -> list[Scan]:
    passes = read_filter(settings.filter_file)
    return [scan for scan in scans if scan.is_magnitude and passes(scan)]


def natural_order(name: str) -> list[str]:
    """A sort key under which ses-2 comes before ses-10, and ses-pre and ses-baseline before both."""
    name = re.sub("_ses-(?=pre|bl|base|sc)", "_ses-0", name, flags=re.IGNORECASE)
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
