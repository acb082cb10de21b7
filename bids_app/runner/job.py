"""A scan, and everything that a run has for it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_app.io.atlases import AtlasSource
from bids_app.io.checksum import checksum, stamp
from bids_app.io.results import Results, read_results
from bids_app.io.scan import Scan
from bids_app.io.status import Status, read_status, status_path
from bids_app.io.surface_spaces import SurfaceSpace
from bids_app.io.templates import Space
from bids_app.runner.origin import Origin
from bids_app.schema.lesions import KINDS
from bids_app.settings import Normalisation, ParticipantSettings, Task


@dataclass(frozen=True)
class Setup:
    """What all the jobs of a run share."""

    settings: ParticipantSettings
    cards: dict[Task, dict[str, Any]]
    normalisation: Normalisation
    origin: Origin
    spaces: dict[str, Space]  # by request
    surface_spaces: list[SurfaceSpace]
    atlases: list[AtlasSource]


@dataclass(frozen=True, eq=False)
class Job:
    scan: Scan
    setup: Setup
    recon: Path | None = None
    # By the record of each first stage that is asked for: its "brain" and "lesion" masks, and its raters' by name.
    corrected: dict[str, dict[str, Path]] = field(default_factory=dict)
    raters: dict[str, dict[str, Path]] = field(default_factory=dict)
    t1ws: tuple[Scan, ...] = ()  # of a FLAIR's session

    @property
    def settings(self) -> ParticipantSettings:
        return self.setup.settings

    @property
    def rater_names(self) -> set[str]:
        return {name for masks in self.raters.values() for name in masks}

    @cached_property
    def source(self) -> dict[str, str | None]:
        """The scan is read again only if its size or times have changed since its last record."""
        now, earlier = stamp(self.scan.path), first_statuses(self.scan, self.settings)
        known = next((own.provenance for own in earlier if now and own.provenance.get("source_stamp") == now), {})
        return {"source_sha256": known.get("source_sha256") or checksum([self.scan.path]), "source_stamp": now}

    def measured_t1ws(self) -> dict[str, Results]:
        """By name. They are final once the session's T1w jobs have ended."""
        found = (read_results(self.settings.output_dir, scan.prefix) for scan in self.t1ws)
        return {own.prefix.name: own for own in found if own and own.status.measured}


def first_records(scan: Scan, settings: ParticipantSettings) -> list[str]:
    """Those of the stages that a run asks for and that start from this scan."""
    return [KINDS[kind].record for kind in settings.lesions] if scan.suffix == "FLAIR" else [scan.suffix]


def first_statuses(scan: Scan, settings: ParticipantSettings) -> list[Status]:
    paths = (status_path(settings.output_dir, scan.prefix, record) for record in first_records(scan, settings))
    return [status for path in paths if (status := read_status(path))]
