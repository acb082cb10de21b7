"""The participant level."""

import errno
import logging
from collections import Counter
from contextlib import closing
from dataclasses import replace

from tqdm import tqdm

from bids_app.errors import BidsAppError
from bids_app.io.derivatives import describe_dataset
from bids_app.io.status import Status, read_status
from bids_app.reports.subject import report_path, write_subject_report
from bids_app.runner.claims import open_claims
from bids_app.runner.device import settle_device
from bids_app.runner.job import TASKS, Job
from bids_app.runner.plan import plan_run
from bids_app.runner.records import flag_lesions
from bids_app.runner.scratch import run_scratch
from bids_app.runner.supervisor import supervise
from bids_app.settings import ParticipantSettings

log = logging.getLogger(__name__)


def run_participants(settings: ParticipantSettings) -> int:
    """Measure the scans that are missing or stale, and return the exit code."""
    settings = replace(settings, resources=settle_device(settings.resources))
    plan = plan_run(settings)
    pending = plan.pending()
    if len(pending) < len(plan.jobs):
        log.info("%d of %d scans are already done", len(plan.jobs) - len(pending), len(plan.jobs))
    try:
        describe_dataset(settings.output_dir, settings.bids_dir)
        ended = _measure(pending, settings) if pending else {}
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BidsAppError(
            f"{error.filename2 or error.filename or settings.output_dir}: {error.strerror}. "
            "Finished scans are kept; make room and run the same command again"
        ) from None
    statuses = []
    for job in plan.jobs:
        if job.scan.suffix == "T1w":  # in case a run was killed between a FLAIR's record and its T1w's flag
            flag_lesions(settings.output_dir, job.scan.prefix)
        if status := ended.get(job) or read_status(job.status_path):
            statuses.append(status)
        report = report_path(settings.output_dir, job.scan.subject)
        if not report.exists() or (
            job.status_path.exists() and report.stat().st_mtime < job.status_path.stat().st_mtime
        ):
            _report(job)
        if status and status.measured and job.source["source_sha256"] is None:
            log.warning("%s cannot be read now; its earlier results are kept", job.scan.path)
    return _summarise(statuses, settings)


def _measure(jobs: list[Job], settings: ParticipantSettings) -> dict[Job, Status]:
    """T1w scans come first, since a FLAIR's lesion is placed among their regions."""
    ended = {}
    with (
        open_claims(settings.output_dir) as claims,
        run_scratch(settings.resources.work_dir) as scratch,
        tqdm(total=len(jobs), unit="scan", smoothing=0, mininterval=0) as bar,
    ):
        for suffix in TASKS:
            with closing(supervise([job for job in jobs if job.scan.suffix == suffix], claims, scratch)) as results:
                for job, status in results:
                    ended[job] = status
                    for scan in job.t1ws if suffix == "FLAIR" else [job.scan]:
                        flag_lesions(settings.output_dir, scan.prefix)
                    _report(job)
                    bar.update()
    return {job: status for job, status in ended.items() if status.error}


def _report(job: Job) -> None:
    try:
        write_subject_report(job.settings.output_dir, job.scan.subject)
    except (OSError, ValueError) as error:
        log.warning("No report for %s: %s", job.scan.subject, error)


def _summarise(statuses: list[Status], settings: ParticipantSettings) -> int:
    for status in statuses:
        for note in status.notes:
            log.info("%s: %s", status.source, note)
        for flag in status.flags:
            log.warning("%s: %s", status.source, flag)
    failed = [status for status in statuses if status.error]
    for status in failed:
        log.error("%s: %s", settings.bids_dir / status.source, status.error)
    counts = Counter(status.state for status in statuses)
    log.info(
        "%s. Reports are in %s", ", ".join(f"{count} {state}" for state, count in counts.items()), settings.output_dir
    )
    return 1 if failed else 0
