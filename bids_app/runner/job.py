"""Everything that one scan's process needs to know."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app import __version__
from bids_app.io.checksum import checksum
from bids_app.io.freesurfer import find_subject_dir
from bids_app.io.scan import Scan
from bids_app.io.status import Status, read_status, status_path
from bids_app.io.templates import Space, find_space
from bids_app.networks.cards import find_cards, read_card
from bids_app.settings import Normalisation, ParticipantSettings, Task


@dataclass(frozen=True)
class Job:
    scan: Scan
    settings: ParticipantSettings
    cards: dict[Task, Path]
    normalisation: Normalisation
    spaces: tuple[Space, ...]
    recon: Path | None
    provenance: dict[str, Any]  # results with the same provenance need not be made again

    @property
    def status_path(self) -> Path:
        return status_path(self.settings.output_dir, self.scan.prefix)

    def started(self) -> Status:
        """The record of a scan in progress. It lists earlier outputs, so that a success can clear the stale ones."""
        earlier = read_status(self.status_path)
        return Status(
            self.scan.relative.as_posix(),
            "started",
            self.provenance,
            dataset=str(self.scan.root.resolve()),
            outputs=earlier.outputs if earlier else [],
        )

    def is_met_by(self, earlier: Status) -> bool:
        """Whether earlier results are current, and hold all that is asked for. They outlive a dropped source file."""
        wanted, had = dict(self.provenance), earlier.provenance
        if wanted["source_sha256"] is None:
            del wanted["source_sha256"]
        return (
            earlier.measured
            and not earlier.retry
            and set(wanted.pop("output_spaces")) <= set(had["output_spaces"])
            and wanted.items() <= had.items()
            and all((self.settings.output_dir / name).exists() for name in earlier.outputs)
        )

    def collides_with(self, earlier: Status) -> bool:
        """Whether earlier results of this name are of another dataset's scan."""
        other_scan = earlier.provenance["source_sha256"] != self.provenance["source_sha256"]
        return earlier.measured and other_scan and earlier.dataset != str(self.scan.root.resolve())


def plan_jobs(scans: list[Scan], settings: ParticipantSettings) -> list[Job]:
    card_paths = find_cards(settings.models)
    cards = {task: read_card(path) for task, path in card_paths.items()}
    for task, card in cards.items():
        if card.get("finished") is False:
            logging.getLogger(__name__).warning("%s: its training has not finished", card_paths[task])
    normalisation = settings.normalisation or cards["anatomy"]["recipe"]["normalisation"]
    spaces = tuple(map(find_space, settings.output_spaces))
    shared = {
        "version": __version__,
        "models": {task: card["sha256"] for task, card in cards.items()},
        "normalisation": normalisation,
        "output_spaces": list(settings.output_spaces),
    }
    jobs = []
    for scan in scans:
        recon = find_subject_dir(settings.fs_subjects_dir, scan) if settings.fs_subjects_dir else None
        inputs = {"source_sha256": checksum([scan.path])}
        if settings.fs_subjects_dir:
            compared = [*recon.glob("mri/aparc+aseg.mgz"), *sorted(recon.glob("stats/*.stats"))] if recon else []
            inputs["freesurfer_sha256"] = checksum(compared)
        jobs.append(Job(scan, settings, card_paths, normalisation, spaces, recon, shared | inputs))
    return jobs
