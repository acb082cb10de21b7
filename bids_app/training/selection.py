"""Which scans train a model and which validate it. Scans marked `split = test` do neither."""

import logging
from collections.abc import Iterator
from pathlib import Path

from bids_app.errors import NothingMatchedError, UsageError, naming
from bids_app.io.dataset import find_scans
from bids_app.io.derivatives import generators
from bids_app.io.freesurfer import find_subject_dirs, is_dkt, lies_on_scan
from bids_app.io.images import load_volume
from bids_app.io.masks import find_mask
from bids_app.io.participants import read_participants
from bids_app.io.scan import Scan
from bids_app.schema import outputs
from bids_app.schema.lesions import KINDS
from bids_app.settings import LabelledDataset, Task, TrainingSettings
from bids_app.training.samples import Sample

log = logging.getLogger(__name__)


def labelled_samples(settings: TrainingSettings) -> list[Sample]:
    first, *added = settings.datasets
    tasks = [(first, settings.task), *((dataset, _drawn_for(dataset, settings.task)) for dataset in added)]
    return [sample for dataset, task in tasks for sample in _labelled(dataset, task, settings.validate)]


def select_samples(settings: TrainingSettings) -> tuple[list[Sample], list[Sample]]:
    samples = [scan for scan in labelled_samples(settings) if not scan.test and settings.site in (None, scan.site)]
    subjects = sorted({sample.subject for sample in samples})
    unknown = sorted({*settings.subjects, *settings.validation} - {*subjects})
    if unknown:
        raise NothingMatchedError(f"{', '.join(unknown)}: no labelled scan outside the test split")
    subjects = sorted({*settings.subjects, *settings.validation}) if settings.subjects else subjects
    held_out = settings.validation or subjects[::-5]
    training = [sample for sample in samples if sample.subject in subjects and sample.subject not in held_out]
    if not training:
        raise UsageError(f"{settings.datasets[0].labels}: training needs labelled scans of two people, one to validate")
    return training, [sample for sample in samples if sample.subject in held_out]


def _drawn_for(dataset: LabelledDataset, task: Task) -> Task:
    """An added dataset with masks of only the other kind of lesion shows what this kind is not."""
    kinds = [name for name, kind in KINDS.items() if any(dataset.labels.glob(f"sub-*/**/*_label-{kind.label}_*"))]
    if task not in KINDS or task in kinds or not kinds:
        return task
    log.info("%s has masks of %s only, so its scans serve as ones without %s", dataset.labels, kinds[0], task)
    return kinds[0]


def _labelled(dataset: LabelledDataset, task: Task, validate: bool) -> Iterator[Sample]:
    participants = read_participants(dataset.bids_dir)
    unlabelled = []
    tools = set(generators(dataset.labels)) - {"Manual"}
    ours = "bids_app" in tools if tools else None
    sites: dict[str, str] = {}  # each in its first spelling
    scans = find_scans(dataset.bids_dir, "FLAIR" if task in KINDS else "T1w", validate=validate)
    recons = find_subject_dirs(dataset.labels, scans)
    for scan in scans:
        row = participants.describe(scan.subject, scan.session) or {}
        if labels := _find_labels(dataset.labels, scan, task, recons.get(scan)):
            site = sites.setdefault((name := row.get("site", dataset.bids_dir.name)).casefold(), name)
            yield Sample(scan.subject, site, scan.path, labels, ours, row)
        else:
            unlabelled.append(scan.prefix.name)
    if unlabelled:
        log.warning("%s has no labels for %s", dataset.labels, ", ".join(unlabelled))


def _find_labels(folder: Path, scan: Scan, task: Task, recon: Path | None) -> Path | None:
    if task == "glioma" or task == "wmh":
        return find_mask(folder, scan, KINDS[task].drawn)
    candidates = [
        folder / f"{scan.prefix}_{ending}" for ending in (outputs.APARCASEG, outputs.FORMER[outputs.APARCASEG])
    ]
    if recon and lies_on_scan(recon):
        candidates.append(recon / "mri" / "aparc+aseg.mgz")
    elif recon:
        log.warning("%s is not used: its volumes lie in its template's space, not on the scan", recon)
    if task == "brainmask":
        candidates.insert(0, folder / f"{scan.prefix}_{outputs.BRAIN_MASK}")
    return next((path for path in candidates if path.exists() and not (task == "parcels" and _has_dkt(path))), None)


def _has_dkt(path: Path) -> bool:
    with naming(path):
        if dkt := is_dkt(load_volume(path).data):
            log.warning("%s is not used: its parcels are DKT's, as FastSurfer makes, not Desikan-Killiany's", path)
    return dkt
