"""The participant level."""

import logging
from collections import Counter
from dataclasses import replace

from tqdm import tqdm

from bids_app.errors import UsageError
from bids_app.io.dataset import find_scans
from bids_app.io.derivatives import describe_dataset
from bids_app.io.status import Status, read_status, write_status
from bids_app.reports.subject import report_path, write_subject_report
from bids_app.runner.job import Job, plan_jobs
from bids_app.runner.supervisor import supervise
from bids_app.settings import ParticipantSettings

log = logging.getLogger(__name__)


def run_participants(settings: ParticipantSettings) -> int:
    """Measure the scans that are missing or stale, and return the exit code."""
    if settings.fs_subjects_dir and not settings.fs_subjects_dir.is_dir():
        raise UsageError(f"--fs-subjects-dir {settings.fs_subjects_dir}: no such folder")
    scans = find_scans(settings.bids_dir, settings.subjects, settings.sessions, validate=settings.validate)
    jobs = plan_jobs(scans, settings)
    describe_dataset(settings.output_dir, settings.bids_dir)
    if settings.resources.work_dir:
        settings.resources.work_dir.mkdir(parents=True, exist_ok=True)

    statuses = {job.scan: read_status(job.status_path) for job in jobs}
    pending = [job for job in jobs if not _is_current(job, statuses[job.scan])]
    if len(pending) < len(jobs):
        log.info("%d of %d scans are already done", len(jobs) - len(pending), len(jobs))
    for job, exit_code in tqdm(
        supervise(pending, settings.resources), total=len(pending), unit="scan", disable=not pending
    ):
        statuses[job.scan] = _close(job, exit_code)
        write_subject_report(settings.output_dir, job.scan.subject)
    for subject in {scan.subject for scan in scans}:
        if not report_path(settings.output_dir, subject).exists():
            write_subject_report(settings.output_dir, subject)
    return _summarise([status for status in statuses.values() if status], settings)


def _is_current(job: Job, status: Status | None) -> bool:
    if not (status and status.measured and status.provenance == job.provenance):
        return False
    return all((job.settings.output_dir / name).exists() for name in status.outputs)


def _close(job: Job, exit_code: int | None) -> Status:
    """The record that the process left, or one that says how it died."""
    if exit_code == 0 and (status := read_status(job.status_path)):
        return status
    if exit_code and exit_code < 0:
        cause = f"its process was killed by signal {-exit_code}, perhaps for lack of memory"
        status = replace(job.started(), state="killed", error=cause)
    else:
        status = replace(job.started(), state="failed", error="its process crashed; the log has the traceback")
    write_status(status, job.status_path)
    return status


def _summarise(statuses: list[Status], settings: ParticipantSettings) -> int:
    for status in statuses:
        for note in status.notes:
            log.info("%s: %s", status.source, note)
        for flag in status.flags:
            log.warning("%s: %s", status.source, flag)
    failed = [status for status in statuses if not status.measured]
    for status in failed:
        log.error("%s: %s", settings.bids_dir / status.source, status.error)
    counts = Counter(status.state for status in statuses)
    log.info(
        "%s. Reports are in %s", ", ".join(f"{count} {state}" for state, count in counts.items()), settings.output_dir
    )
    return 1 if failed else 0
