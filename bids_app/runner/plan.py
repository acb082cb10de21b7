"""From the settings to a job for each scan. Nothing is written, and no image is read."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import NothingMatchedError, UsageError
from bids_app.io.atlases import find_atlases
from bids_app.io.dataset import choose_scans, list_scans
from bids_app.io.derivatives import is_among_subjects, is_our_dataset
from bids_app.io.filters import read_filter
from bids_app.io.freesurfer import find_subject_dirs
from bids_app.io.masks import CORRECTABLE, find_mask
from bids_app.io.scan import Scan
from bids_app.io.surface_spaces import ALWAYS_WRITTEN, find_surface_space, is_surface_space
from bids_app.io.templates import find_space
from bids_app.networks.cards import find_cards, read_card
from bids_app.reports.links import report_path
from bids_app.runner.job import Job, Setup, first_records
from bids_app.runner.origin import Origin
from bids_app.runner.records import in_the_way
from bids_app.runner.work import Work, pending_work
from bids_app.schema import outputs
from bids_app.schema.lesions import KINDS
from bids_app.settings import ParticipantSettings

log = logging.getLogger(__name__)

FLAIR_HINT = "FLAIR is not used unless you ask: add --lesions wmh, or --lesions glioma for people who have one"


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    skipped: dict[Scan, str]  # with the reason

    def pending(self) -> dict[Job, list[Work]]:
        """The jobs with stages that are missing or stale. One that reads its session waits for the session's T1w."""
        works = {job: pending_work(job) for job in self.jobs}
        t1ws = {job.scan for job, own in works.items() if any(not work.stage.follows for work in own)}
        works |= {job: pending_work(job, session_changes=True) for job in self.jobs if t1ws.intersection(job.t1ws)}
        _require_no_loss([work for own in works.values() for work in own if not work.stage.follows])
        return {job: own for job, own in works.items() if own}


def plan_run(settings: ParticipantSettings) -> Plan:
    _require_folders(settings)
    passes = read_filter(settings.filter_file)

    def why_not(scan: Scan) -> str | None:
        reasons = {
            "not a magnitude image": not scan.is_magnitude,
            "not in --session-label": bool(settings.sessions) and scan.session not in settings.sessions,
            "left out by --bids-filter-file": not passes(scan),
            FLAIR_HINT: scan.suffix == "FLAIR" and not settings.lesions,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    listed = list_scans(settings.bids_dir, settings.subjects, validate=settings.validate)
    skipped = {scan: reason for scan in listed if (reason := why_not(scan))}
    if FLAIR_HINT in skipped.values():
        log.info("%s", FLAIR_HINT)
    scans = choose_scans(
        settings.bids_dir,
        listed,
        lambda scan: scan not in skipped,
        settings.subjects,
        settings.sessions,
        validate=settings.validate,
        kind="T1w or FLAIR" if settings.lesions else "T1w",
    )
    visits = defaultdict(list)
    for scan in listed:
        if scan.suffix == "T1w" and scan.is_magnitude:
            visits[scan.relative.parent].append(scan)
    setup, raters = _setup(settings), _name_raters(settings.raters)
    recons = find_subject_dirs(settings.fs_subjects_dir, scans) if settings.fs_subjects_dir else {}
    jobs = [_job(scan, setup, raters, visits[scan.relative.parent], recons.get(scan)) for scan in scans]
    _check(jobs, settings, raters)
    return Plan(jobs, skipped)


def _require_no_loss(works: list[Work]) -> None:
    """Stop a run whose options are wrong for its output folder, before it writes anything."""
    if not works:
        return
    output_dir, again = works[0].job.settings.output_dir, [(work, own) for work in works if (own := work.earlier())]
    if taken := {work.job.scan.prefix.name: None for work, earlier in again if work.collides_with(earlier)}:
        raise UsageError(
            f"{output_dir} has results for {', '.join(taken)} from other images, and nothing else shows that they are "
            "of this dataset and not another dataset. Use a new output folder or, if you replaced these scans, "
            "move their files, with the status records, out of anat/ and figures/ there"
        )
    if corrected := [work.job.scan.relative.name for work, earlier in again if work.would_undo(earlier)]:
        raise UsageError(
            f"{', '.join(corrected)}: measured with a corrected mask that this run lacks. "
            "Give --derivatives again, or delete that mask from the output folder to drop the correction"
        )
    for work in () if is_our_dataset(output_dir) else works:
        if obstacle := in_the_way(work):
            raise UsageError(f"{output_dir} holds files of your own: {obstacle.message}")
        report = report_path(output_dir, work.job.scan.subject)
        if report.exists() and not any(output_dir.glob(f"{report.stem}/**/*_{outputs.status('*')}")):
            raise UsageError(f"{report} is not one of our reports, and is not replaced. Use another output folder")


def _require_folders(settings: ParticipantSettings) -> None:
    options = {
        "--fs-subjects-dir": [settings.fs_subjects_dir],
        "--raters": settings.raters,
        "--derivatives": settings.corrections,
    }
    for option, folders in options.items():
        for folder in filter(None, folders):
            if not folder.is_dir():
                raise UsageError(f"{option} {folder}: no such folder")
            if option != "--fs-subjects-dir" and folder.resolve() == settings.output_dir.resolve():
                raise UsageError(f"{option} {folder}: a run overwrites the masks there. Copy yours to another folder")
    export = settings.export_dir and settings.export_dir.resolve()
    if export and any(is_among_subjects(export, own) for own in (settings.bids_dir, settings.output_dir)):
        raise UsageError(f"--export-freesurfer {export}: give a folder of its own, such as OUT/sourcedata/freesurfer")


def _setup(settings: ParticipantSettings) -> Setup:
    paths = find_cards(settings.models)
    cards = {task: read_card(path) for task, path in paths.items()}
    for task, card in cards.items():
        if card.get("finished") is False:
            log.warning("%s: its training has not finished", paths[task])
    normalisation = settings.normalisation or cards["anatomy"]["recipe"]["normalisation"]
    requests = [request for request in settings.output_spaces if request not in ALWAYS_WRITTEN]
    spaces = {request: find_space(request) for request in requests if not is_surface_space(request)}
    surface_spaces = list(dict.fromkeys(find_surface_space(own) for own in requests if is_surface_space(own)))
    origin = Origin(settings.bids_dir, settings.output_dir)
    return Setup(settings, cards, normalisation, origin, spaces, surface_spaces, find_atlases(settings.atlases))


def _name_raters(folders: tuple[Path, ...]) -> dict[str, Path]:
    """By their folders' names, with the parent's where two are alike."""
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise UsageError("--raters names one folder twice, which would give that rater two votes")
    taken = Counter(["model", "STAPLE", *(folder.name for folder in folders)])
    names = [folder.name if taken[folder.name] == 1 else f"{folder.parent.name}/{folder.name}" for folder in folders]
    return dict(zip(names if len(set(names)) == len(names) else map(str, folders), folders, strict=True))


def _job(scan: Scan, setup: Setup, raters: dict[str, Path], t1ws: list[Scan], recon: Path | None) -> Job:
    settings = setup.settings
    corrected = {
        record: {
            kind: path
            for folder in settings.corrections
            for kind, endings in CORRECTABLE[record].items()
            if (path := find_mask(folder, scan, endings))
        }
        for record in first_records(scan, settings)
    }
    if scan.suffix == "T1w":
        return Job(scan, setup, recon, corrected)
    drawn = {
        kind.record: {name: path for name, folder in raters.items() if (path := find_mask(folder, scan, kind.drawn))}
        for kind in map(KINDS.__getitem__, settings.lesions)
    }
    return Job(scan, setup, None, corrected, drawn, tuple(t1ws))


def _check(jobs: list[Job], settings: ParticipantSettings, raters: dict[str, Path]) -> None:
    masks = " or ".join(f"P_{KINDS[kind].mask}" for kind in settings.lesions)
    problems = [
        f"--raters {folder}: no {masks} for any of these scans"
        for name, folder in raters.items()
        if not any(name in job.rater_names for job in jobs)
    ]
    if settings.corrections and not any(own for job in jobs for own in job.corrected.values()):
        problems.append("--derivatives: no mask is named for any of these scans, as P_desc-brain_mask.nii.gz would be")
    if settings.lesions and not any(job.scan.suffix == "FLAIR" for job in jobs):
        problems = ["--lesions: there is no FLAIR scan"]
    for problem in problems:
        if not settings.subjects:  # a few subjects may well have none
            raise NothingMatchedError(problem)
        log.warning("%s", problem)
