"""One stage of one scan, and whether it need run at all."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bids_app import __version__
from bids_app.io.masks import CORRECTABLE
from bids_app.io.results import Results, read_results
from bids_app.io.status import Status, read_records, status_path
from bids_app.runner.job import Job
from bids_app.runner.stage import Stage
from bids_app.runner.stages import STAGES, Surfaces
from bids_app.schema.outputs import output_path


@dataclass(frozen=True, eq=False)
class Work:
    job: Job
    stage: Stage
    provenance: dict[str, Any]

    @property
    def status_path(self) -> Path:
        return status_path(self.job.settings.output_dir, self.job.scan.prefix, self.stage.record)

    def earlier(self) -> Status | None:
        return scan_records(self.job).get(self.stage.record)

    def rewrites_inputs(self, records: dict[str, Status]) -> bool:
        """Whether it changes the files that later stages read: by refining them, or by undoing that."""
        refined = (own := records.get(Surfaces.record)) and own.outputs and self.stage.suffix == Surfaces.suffix
        return bool(self.stage.refines or (refined and not self.stage.follows))

    def record(self) -> Status:
        """That of the stage in progress."""
        status = Status(self.job.scan.relative.as_posix(), "started", self.provenance)
        return status if self.stage.follows else replace(status, **self.job.setup.origin.fields)

    def is_met_by(self, earlier: Status) -> bool:
        """Whether earlier results are current. They outlive a dropped source file, and a correction not given again."""
        wanted = {key: value for key, value in self.provenance.items() if key != "source_stamp" and value is not None}
        if earlier.retry or not all(earlier.provenance.get(key) == value for key, value in wanted.items()):
            return False
        if not earlier.measured:
            return not self.stage.required and earlier.error_code == "unusable_input"
        present = all((self.job.settings.output_dir / name).exists() for name in earlier.outputs)
        return present and self.stage.is_intact(self.job)

    def is_vouched_for_by(self, earlier: Status) -> bool:
        """Whether it records results of this very input, or of an image that cannot be read now."""
        key = "follows" if self.stage.follows else "source_sha256"
        return earlier.measured and self.provenance[key] in (None, earlier.provenance[key])

    def would_undo(self, earlier: Status) -> bool:
        """Whether earlier results still hold a corrected mask that this run lacks."""
        had, has = (own.get("corrected_sha256") or {} for own in (earlier.provenance, self.provenance))
        scan, folder = self.job.scan, self.job.settings.output_dir
        lacking = (CORRECTABLE[self.stage.record][kind][0] for kind in had.keys() - has.keys())
        return earlier.measured and any((folder / output_path(scan.prefix, own)).exists() for own in lacking)

    def collides_with(self, earlier: Status) -> bool:
        """Whether earlier results of this name are of another dataset's scan."""
        replaces = earlier.measured and not self.stage.follows and not self.is_vouched_for_by(earlier)
        return replaces and not self.job.setup.origin.gave(earlier)


def pending_work(job: Job, *, session_changes: bool = False) -> list[Work]:
    """The stages asked for whose results are missing or stale, or will be once the session's T1w is measured."""
    records, pending = scan_records(job), list[Work]()
    identities: dict[str, str] = {}
    rewritten = False
    for stage in (own for kind in STAGES for own in kind.instances(job)):
        follows = stage.follows.record if stage.follows else None
        if stage.suffix != job.scan.suffix or (follows and follows not in identities) or not stage.is_asked_for(job):
            continue
        earlier = records.get(stage.record)
        provenance: dict[str, Any] = {"version": __version__}
        if stage.models:
            provenance["models"] = {task: job.setup.cards[task]["sha256"] for task in stage.models}
        if follows:
            provenance["follows"] = {follows: identities[follows]}
        if used := stage.uses and stage.uses.record:
            provenance["options"] = {used: identities.get(used) or _standing(job, records.get(used))}
        work = Work(job, stage, provenance | stage.provenance(job, earlier))
        due = rewritten or (session_changes and stage.reads_session)
        due |= bool(earlier and not earlier.measured) and any(own.stage.record == follows for own in pending)
        if earlier and work.is_met_by(earlier) and not due:
            identities |= {stage.record: earlier.identity} if earlier.measured else {}
        else:
            identities[stage.record] = Status("", "started", work.provenance).identity
            pending.append(work)
            rewritten |= work.rewrites_inputs(records)
    return pending


def scan_results(job: Job) -> list[Results]:
    found = (read_results(job.settings.output_dir, job.scan.prefix, record) for record in _first_records(job))
    return [results for results in found if results]


def scan_records(job: Job) -> dict[str, Status]:
    chains = (read_records(job.settings.output_dir, job.scan.prefix, record) for record in _first_records(job))
    return {name: status for chain in chains for name, status in chain.items()}


def _standing(job: Job, status: Status | None) -> str | None:
    """The identity of an earlier run's results, if they are of this very image."""
    if status and status.measured and job.source["source_sha256"] in (None, status.provenance["source_sha256"]):
        return status.identity
    return None


def _first_records(job: Job) -> list[str]:
    return [stage.record for stage in STAGES if stage.suffix == job.scan.suffix and not stage.follows]
