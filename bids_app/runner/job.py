"""Everything that one scan's process needs to know, and whether it need run at all."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_app import __version__
from bids_app.io.checksum import checksum, stamp
from bids_app.io.freesurfer import compared_files
from bids_app.io.scan import Scan
from bids_app.io.status import Status, read_status, status_path
from bids_app.io.templates import Space
from bids_app.settings import Normalisation, ParticipantSettings, Task

TASKS: dict[str, tuple[Task, ...]] = {"T1w": ("anatomy", "parcels", "brainmask"), "FLAIR": ("brainmask", "glioma")}


@dataclass(frozen=True)
class Setup:
    """What all the jobs of a run share."""

    settings: ParticipantSettings
    card_paths: dict[Task, Path]
    cards: dict[Task, dict[str, Any]]
    normalisation: Normalisation
    spaces: tuple[Space, ...]
    dataset_name: str | None


@dataclass(frozen=True, eq=False)
class Job:
    scan: Scan
    setup: Setup
    recon: Path | None = None
    corrected: dict[str, Path] = field(default_factory=dict)  # "brain" and "lesion" masks
    raters: dict[str, Path] = field(default_factory=dict)
    t1ws: tuple[Scan, ...] = ()  # of a FLAIR's session

    @property
    def settings(self) -> ParticipantSettings:
        return self.setup.settings

    @property
    def status_path(self) -> Path:
        return status_path(self.settings.output_dir, self.scan.prefix, self.scan.suffix)

    @property
    def models(self) -> dict[Task, str]:
        """The checksums of those that it uses."""
        return {task: self.setup.cards[task]["sha256"] for task in TASKS[self.scan.suffix]}

    @cached_property
    def source(self) -> dict[str, str | None]:
        """The scan is read again only if its size or times have changed since its last record."""
        earlier, now = read_status(self.status_path), stamp(self.scan.path)
        known = earlier.provenance if earlier and now and earlier.provenance.get("source_stamp") == now else {}
        return {"source_sha256": known.get("source_sha256") or checksum([self.scan.path]), "source_stamp": now}

    @cached_property
    def measured_t1ws(self) -> dict[Scan, Status]:
        """Ask only once the session's T1w jobs have ended."""
        statuses = {scan: read_status(status_path(self.settings.output_dir, scan.prefix)) for scan in self.t1ws}
        return {scan: status for scan, status in statuses.items() if status and status.measured}

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """Results with the same provenance need not be made again."""
        own: dict[str, Any] = {"version": __version__, "models": self.models} | self.source
        if self.corrected:
            own["corrected_sha256"] = {name: checksum([path]) for name, path in self.corrected.items()}
        if self.scan.suffix == "T1w":
            own |= {"normalisation": self.setup.normalisation, "output_spaces": list(self.settings.output_spaces)}
            if self.settings.fs_subjects_dir:
                own["freesurfer_sha256"] = checksum(compared_files(self.recon) if self.recon else [])
            return own
        card = self.setup.cards["glioma"]
        own |= {"normalisation": card["recipe"]["normalisation"], "recipe": card["architecture"]["recipe"]}
        own["t1w_sha256"] = {scan.prefix.name: status.identity for scan, status in self.measured_t1ws.items()}
        if self.settings.raters:
            own["raters_sha256"] = {name: checksum([path]) for name, path in self.raters.items()}
        return own

    def record(self) -> Status:
        """That of a scan in progress."""
        return Status(
            self.scan.relative.as_posix(),
            "started",
            self.provenance,
            dataset=str(self.scan.root.resolve()),
            dataset_name=self.setup.dataset_name,
        )

    def is_met_by(self, earlier: Status | None) -> bool:
        """Whether earlier results are current, and hold all that is asked for. They outlive a dropped source file."""
        if not earlier or not earlier.measured or earlier.retry:
            return False
        wanted, had = dict(self.provenance), earlier.provenance
        del wanted["source_stamp"]
        if wanted["source_sha256"] is None:
            del wanted["source_sha256"]
        return (
            set(wanted.pop("output_spaces", ())) <= set(had.get("output_spaces", ()))
            and all(had.get(key) == value for key, value in wanted.items())
            and all((self.settings.output_dir / name).exists() for name in earlier.outputs)
        )

    def is_vouched_for_by(self, earlier: Status | None) -> bool:
        """Whether it records results of this very image, or of one that cannot be read now."""
        if not earlier or not earlier.measured:
            return False
        return self.source["source_sha256"] in (None, earlier.provenance["source_sha256"])

    def would_undo(self, earlier: Status | None) -> bool:
        """Whether earlier results have a corrected mask that this job lacks."""
        return bool(earlier and set(earlier.provenance.get("corrected_sha256") or ()) - self.corrected.keys())

    def collides_with(self, earlier: Status | None) -> bool:
        """Whether earlier results of this name are of another dataset's scan."""
        if not earlier or not earlier.measured:
            return False
        same_name = earlier.dataset_name in (None, self.setup.dataset_name)  # a container sees each one as /bids
        same_dataset = same_name and earlier.dataset == str(self.scan.root.resolve())
        return not same_dataset and not self.is_vouched_for_by(earlier)
