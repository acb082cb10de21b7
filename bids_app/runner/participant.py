"""The participant level."""

import errno
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from tqdm import tqdm

from bids_app.errors import BidsAppError
from bids_app.io.derivatives import describe_dataset
from bids_app.io.status import Status
from bids_app.reports.links import is_behind, reported_subjects
from bids_app.reports.subject import write_subject_report
from bids_app.reports.visits import Dataset
from bids_app.runner.claims import open_claims
from bids_app.runner.device import settle_device
from bids_app.runner.job import Job, first_statuses
from bids_app.runner.plan import plan_run
from bids_app.runner.records import flag_lesions, retire
from bids_app.runner.scratch import run_scratch
from bids_app.runner.stages import STAGES
from bids_app.runner.supervisor import Errors, supervise
from bids_app.runner.work import scan_results
from bids_app.runner.workers import Workers
from bids_app.settings import ParticipantSettings

log = logging.getLogger(__name__)


def run_participants(settings: ParticipantSettings, workers: Workers) -> int:
    """Measure the scans that are missing or stale, and return the exit code."""
    settings = replace(settings, resources=settle_device(settings.resources))
    plan = plan_run(settings)
    pending, report = list(plan.pending()), _reporter(plan.jobs, settings)
    if len(pending) < len(plan.jobs):
        log.info("%d of %d scans are already done", len(plan.jobs) - len(pending), len(plan.jobs))
    try:
        describe_dataset(settings.output_dir, settings.bids_dir)
        errors = _measure(pending, settings, workers, report) if pending else {}
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BidsAppError(
            f"{error.filename2 or error.filename or settings.output_dir}: {error.strerror}. "
            "Finished scans are kept; make room and run the same command again"
        ) from None
    statuses = []
    for job in plan.jobs:
        retire(job)
        if job.scan.suffix == "T1w":  # in case a run was killed between a FLAIR's record and its T1w's flag
            flag_lesions(settings.output_dir, job.scan.prefix)
        statuses += [results.status for results in scan_results(job)]
        if is_behind(settings.output_dir, job.scan.subject):
            report(job.scan.subject)
        _warn_of_gaps(job)
    _summarise(statuses, errors, settings)
    return 1 if any(errors.values()) else 0


def _measure(
    jobs: list[Job], settings: ParticipantSettings, workers: Workers, report: Callable[[str], None]
) -> dict[Job, Errors]:
    """T1w scans come first, since the others' stages may read their results."""
    errors = {}
    with (
        open_claims(settings.output_dir) as claims,
        run_scratch(settings.resources.work_dir) as scratch,
        closing(workers),
        tqdm(total=len(jobs), unit="scan", smoothing=0, mininterval=0) as bar,
    ):
        for suffix in dict.fromkeys(stage.suffix for stage in STAGES):
            own = [job for job in jobs if job.scan.suffix == suffix]
            with closing(supervise(own, claims, workers, scratch)) as ended:
                for job, errors[job] in ended:
                    for scan in job.t1ws if suffix == "FLAIR" else [job.scan]:
                        flag_lesions(settings.output_dir, scan.prefix)
                    report(job.scan.subject)
                    bar.update()
    return errors


def _warn_of_gaps(job: Job) -> None:
    """What this run lacked for a measured scan."""
    settings = job.settings
    if not any(status.measured for status in first_statuses(job.scan, settings)):
        return
    if job.source["source_sha256"] is None:
        log.warning("%s cannot be read now; its earlier results are kept", job.scan.path)
    if job.scan.suffix == "T1w" and settings.fs_subjects_dir and not job.recon:
        log.info("%s: No FreeSurfer comparison: the subjects folder has no result for this scan.", job.scan.relative)
    if job.scan.suffix == "FLAIR" and (drew := len(job.rater_names)) < len(settings.raters):
        log.info("%s: Only %d of the %d raters drew this scan.", job.scan.relative, drew, len(settings.raters))


def _reporter(jobs: list[Job], settings: ParticipantSettings) -> Callable[[str], None]:
    """What writes a subject's page."""
    subjects = list(dict.fromkeys(job.scan.subject for job in jobs))
    dataset, others = Dataset(settings.bids_dir, subjects), reported_subjects(settings.output_dir, subjects)

    def report(subject: str) -> None:
        try:
            write_subject_report(settings.output_dir, subject, dataset, others)
        except (OSError, ValueError, LookupError) as error:
            log.warning("No report for %s: %s", subject, error)

    return report


def _summarise(statuses: list[Status], errors: dict[Job, Errors], settings: ParticipantSettings) -> None:
    for status in statuses:
        for note in status.notes:
            log.info("%s: %s", status.source, note)
        for flag in status.flags:
            log.warning("%s: %s", status.source, flag.message)
    for job, causes in errors.items():
        for cause in causes.values():
            log.error("%s: %s", job.scan.path, cause)
    counts = Counter(status.state for status in statuses)
    log.info(
        "%s. Reports are in %s", ", ".join(f"{count} {state}" for state, count in counts.items()), settings.output_dir
    )
