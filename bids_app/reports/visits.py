"""When and how a subject's scans were made, as far as the raw dataset says. Nothing that it lacks stops a report."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from bids_app.errors import BidsAppError
from bids_app.io.discovery import discover_scans
from bids_app.io.participants import Participants, read_participants
from bids_app.io.scan import Scan
from bids_app.io.sidecars import FORMS, describe_scanner, read_metadata

SEQUENCE = {"RepetitionTime": "TR {} s", "EchoTime": "TE {} s", "InversionTime": "TI {} s", "FlipAngle": "flip {}°"}


@dataclass(frozen=True)
class Visit:
    date: str | None = None
    years: float | None = None  # since the first
    acquisition: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """The part of a raw dataset that a run covers. Tables and sidecars are read once, for repeat scans only."""

    root: Path
    subjects: Sequence[str]

    def visits(self, subject: str) -> dict[Scan, Visit]:
        scans = self._scans.get(subject, [])
        if not any(scan in self._metadata for scan in scans):
            return dict.fromkeys(scans, Visit())
        from bids_app.group.timeline import (  # the models that it imports are slow to load
            VISIT,
            visit_time,
            visit_years,
        )

        people, dates, years = self._participants, {}, {}
        frame = pd.DataFrame([(subject, scan.session) for scan in scans], columns=VISIT, dtype=object)
        rows = [people.describe(subject, scan.session) or {} for scan in scans]
        with suppress(BidsAppError, OSError):
            times = {own: visit_time(people, self.root, subject, own) for own in frame["session_id"].dropna()}
            dates = {session: own[0].partition("T")[0] for session, own in times.items() if own}
            cells = pd.DataFrame(rows, columns=people.columns, dtype=object)
            years = visit_years(frame, cells, people, self.root)[0].dropna().to_dict()
        return {
            scan: Visit(dates.get(scan.session), years.get(place), self._acquisition(scan, rows[place]))
            for place, scan in enumerate(scans)
        }

    def _acquisition(self, scan: Scan, row: dict[str, str]) -> dict[str, str | None]:
        metadata = self._metadata.get(scan, {})
        sequence = ", ".join(form.format(metadata[key]) for key, form in SEQUENCE.items() if key in metadata)
        return {"Site": row.get("site"), "Scanner": describe_scanner(metadata), "Sequence": sequence or None}

    @cached_property
    def _scans(self) -> dict[str, list[Scan]]:
        found: dict[str, list[Scan]] = {}
        for scan in discover_scans(self.root, self.subjects, strict=False):
            found.setdefault(scan.subject, []).extend([scan] * scan.is_magnitude)
        return found

    @cached_property
    def _metadata(self) -> dict[Scan, dict[str, object]]:
        scans = [scan for own in self._scans.values() for scan in own]
        counts = Counter((scan.subject, scan.suffix) for scan in scans)
        repeated = [scan for scan in scans if counts[scan.subject, scan.suffix] > 1]
        return read_metadata(self.root, repeated, [*FORMS, *SEQUENCE])

    @cached_property
    def _participants(self) -> Participants:
        with suppress(BidsAppError, OSError):
            return read_participants(self.root, subjects=self.subjects)
        return Participants({}, [], {})
