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
    if settings.resources.device == "cuda":
        from bids_app.networks.inference import choose_device  # torch takes seconds to import

        choose_device("cuda")
    scans = find_scans(settings.bids_dir, settings.subjects, settings.sessions, validate=settings.validate)
    jobs = plan_jobs(scans, settings)
    statuses = {job.scan: status for job in jobs if (status := read_status(job.status_path))}
    if taken := [
        job.scan.prefix.name for job in jobs if job.scan in statuses and job.collides_with(statuses[job.scan])
    ]:
        raise UsageError(
            f"{settings.output_dir} has results for {', '.join(taken)} from other images in another dataset. "
            "Use a new output folder, or remove those results"
        )
    describe_dataset(settings.output_dir, settings.bids_dir)
    if settings.resources.work_dir:
        settings.resources.work_dir.mkdir(parents=True, exist_ok=True)

    pending = [job for job in jobs if not (job.scan in statuses and job.is_met_by(statuses[job.scan]))]
    if len(pending) < len(jobs):
        log.info("%d of %d scans are already done", len(jobs) - len(pending), len(jobs))
    finished = tqdm(supervise(pending, settings.resources), total=len(pending), unit="scan", disable=not pending)
    for job, exit_code in finished:
        statuses[job.scan] = _close(job, exit_code)
        _report(job)
    for job in jobs:
        report = report_path(settings.output_dir, job.scan.subject)
        if not report.exists() or report.stat().st_mtime < job.status_path.stat().st_mtime:
            _report(job)
        if job.provenance["source_sha256"] is None and statuses[job.scan].measured:
            log.warning("%s cannot be read now; its earlier results are kept", job.scan.path)
    return _summarise([statuses[scan] for scan in scans], settings)


def _report(job: Job) -> None:
    try:
        write_subject_report(job.settings.output_dir, job.scan.subject)
    except (OSError, ValueError) as error:
        log.warning("No report for %s: %s", job.scan.subject, error)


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
