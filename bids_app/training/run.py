"""The `train` level: from labelled scans to a model bundle."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from bids_app import __version__
from bids_app.errors import NothingMatchedError, UsageError
from bids_app.io.atomic import write_json
from bids_app.io.checksum import checksum
from bids_app.io.discovery import dataset_name
from bids_app.networks.bundle import Model, build_network, load_model, save_model
from bids_app.networks.cards import read_card
from bids_app.networks.inference import choose_device, place
from bids_app.settings import TrainingSettings
from bids_app.training import outcome
from bids_app.training.anatomy import AnatomyTask
from bids_app.training.brainmask import BrainMaskTask
from bids_app.training.brains import LabelledBrain, load_brain
from bids_app.training.curves import draw_curves
from bids_app.training.glioma import GliomaTask
from bids_app.training.korfiatis import KorfiatisTask
from bids_app.training.loop import Progress, Schedule, TrainingTask, fit
from bids_app.training.parcels import ParcelTask
from bids_app.training.park import ParkTask
from bids_app.training.recipes import defaults_of
from bids_app.training.samples import Sample
from bids_app.training.selection import select_samples
from bids_app.training.wmh import WmhTask


def train(settings: TrainingSettings, load: Callable[[Sample], LabelledBrain] = load_brain) -> Path:
    """Train, or resume, and return the path of the model's card. Runs on the same scans may share a cached `load`."""
    device = choose_device(settings.device)
    training, validation = select_samples(settings)
    label_maps, shapes = _find_label_maps(settings.label_maps), _find_label_maps(settings.lesion_shapes)
    parent = load_model(settings.start_from) if settings.start_from else None
    if parent and parent.network.architecture.recipe != settings.recipe:
        raise UsageError(f"{settings.start_from}: fine-tune it with --recipe {parent.network.architecture.recipe}")
    usual = defaults_of(settings, parent.card if parent else None)
    form = usual.normalisation
    park = (settings.task, settings.recipe) == ("anatomy", "paper")
    schedule = Schedule(settings.minutes, settings.steps, usual.learning_rate, settings.seed, parent is not None)
    card: dict[str, Any] = {
        "task": settings.task,
        "bids_app_version": __version__,
        "data": {
            "training": _by_site(training),
            "validation": _by_site(validation),
            "label_maps": [path.name for path in label_maps],
            "sha256": checksum([*(path for s in training + validation for path in (s.image, s.labels)), *label_maps]),
        }
        | ({"lesion_shapes": [path.name for path in shapes], "shapes_sha256": checksum(shapes)} if shapes else {}),
        "credits": list(dict.fromkeys([*(parent.card["credits"] if parent else ()), *_credits(settings)])),
        "recipe": asdict(schedule)
        | ({"normalisation": form} if form else {})
        | ({"width": settings.width, "augmented": settings.augmented} if park else {}),
        "parent": {key: parent.card[key] for key in ("sha256", "data", "recipe", "steps", "parent")}
        if parent
        else None,
    }
    card_path = settings.output_dir / f"{settings.task}.json"
    checkpoint = settings.output_dir / "checkpoints" / f"{settings.task}.safetensors"
    if card_path.exists() and not checkpoint.parent.joinpath(card_path.name).exists():
        raise UsageError(f"{card_path} is another run's model. Use a new output folder")
    _claim(checkpoint, card)
    outcome.warn_of_seen_scans(validation, card["parent"])
    if checkpoint.exists() and card_path.exists() and read_card(card_path).get("finished"):
        return card_path

    task = _training_task(settings, training, validation, load, label_maps, shapes, form, parent)
    torch.manual_seed(settings.seed)
    network = place(parent.network if parent else build_network(task.architecture), device)

    def publish(progress: Progress) -> None:
        latest = progress.history[-1]
        kept = max(progress.history, key=outcome.merit) if park or parent else latest
        measured = {
            "statistics": task.statistics,
            "steps": progress.step,
            "finished": progress.fraction(schedule) == 1,
            "kept_step": kept["step"],
            "validation_accuracy": outcome.scores(kept),
            "history": progress.history,
        }
        save_model(Model(network if kept is latest else load_model(card_path).network, card | measured), card_path)
        draw_curves(progress.history, settings.output_dir / f"{settings.task}_curves.png")

    torch.set_flush_denormal(True)  # tiny gradients would otherwise slow some CPUs many times over
    try:
        fit(network, task, schedule, checkpoint, publish)
    finally:
        torch.set_flush_denormal(False)  # with it, SciPy's KDTree can crash the caller's process
    return card_path


def _training_task(
    settings: TrainingSettings,
    training: list[Sample],
    validation: list[Sample],
    load: Callable[[Sample], LabelledBrain],
    label_maps: list[Path],
    shapes: list[Path],
    form: Any,
    parent: Model | None,
) -> TrainingTask:
    if settings.task == "brainmask":
        return BrainMaskTask(training, validation, label_maps, parent.network if parent else None)
    if settings.task == "parcels":
        return ParcelTask(training, validation)
    if settings.task == "wmh":
        return WmhTask(training, validation, label_maps, shapes, parent.network if parent else None)
    statistics = parent.card["statistics"] if parent else None
    if settings.task == "glioma":
        kind = KorfiatisTask if settings.recipe == "paper" else GliomaTask
        return kind(training, validation, form, statistics)
    if settings.recipe == "paper":
        return ParkTask(training, validation, load, statistics, width=settings.width, augmented=settings.augmented)
    return AnatomyTask(training, validation, load, label_maps, form, statistics)


def _find_label_maps(folder: Path | None) -> list[Path]:
    paths = sorted(folder.glob("*.nii*")) if folder else []
    if folder and not paths:
        raise NothingMatchedError(f"{folder}: no NIfTI label maps")
    return paths


def _by_site(samples: list[Sample]) -> dict[str, list[str]]:
    sites = sorted({sample.site for sample in samples})
    return {site: [sample.image.name for sample in samples if sample.site == site] for site in sites}


def _credits(settings: TrainingSettings) -> list[str]:
    """Those given, or else the datasets' names."""
    return list(settings.credits or filter(None, (dataset_name(dataset.bids_dir) for dataset in settings.datasets)))


def _claim(checkpoint: Path, card: dict[str, Any]) -> None:
    """A checkpoint resumes only the run that wrote it."""
    plan, wanted = checkpoint.with_suffix(".json"), {key: card[key] for key in ("data", "recipe", "parent")}
    if checkpoint.exists() and json.loads(plan.read_bytes()) != wanted:
        raise UsageError(
            f"{checkpoint} belongs to a run with other data or settings. Repeat that command to resume it, "
            "or use a new output folder, with --model to start from its weights"
        )
    write_json(plan, wanted)
