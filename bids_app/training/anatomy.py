"""What the anatomy network learns from: patches of labelled brains, made older, sicker and from other scanners."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from bids_app.anatomy import preindicator, segmentation
from bids_app.anatomy.preindicator import Intensities
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.stats.overlap import class_dice
from bids_app.training import synthesis
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, prepare
from bids_app.training.patches import PatchSource
from bids_app.training.samples import Sample, load_labels, site_weights

PAIRED_SHARE = 0.35
PAINTED_SHARE = 0.2  # of the other batches have one patch painted from a label map
DICE_SMOOTHING = 60.0  # voxels


class AnatomyLesson:
    architecture = Architecture(inputs=4, outputs=len(labels.STRUCTURES), widths=(16, 32, 64, 96), depths=(1, 2, 2, 2))

    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        label_maps: Sequence[Path],
        form: Normalisation,
        statistics: dict[str, float] | None,
    ) -> None:
        real = [prepare(*sample.load()) for sample in tqdm(training, "Preparing scans")]
        self.validation = [prepare(*sample.load()) for sample in validation]
        self.weights = site_weights(training)
        self.form = form
        self.statistics = statistics or asdict(mean_intensities(real, training, self.architecture))
        self.target = Intensities(**self.statistics)
        self.real = [PatchSource(scan, self.target, form, painted=False) for scan in real]
        self.painted = []
        for seed, path in enumerate(tqdm(label_maps, "Painting label maps")):
            ids = load_labels(path)
            scan = prepare(synthesis.paint_t1w(ids, np.random.default_rng(seed)), ids)
            self.painted.append(PatchSource(scan, self.target, form, painted=True))

    def loss(self, network: Network, rng: Rng) -> torch.Tensor:
        """Cross-entropy and Dice on two patches; when they show one place, also the error in their difference."""
        paired = rng.random() < PAIRED_SHARE
        first, second = (self.real[index] for index in rng.choice(len(self.real), 2, p=self.weights))
        patches = first.draw(rng, around_cortex=not paired or rng.random() < 0.7, views=2 if paired else 1)
        if not paired:
            if self.painted and rng.random() < PAINTED_SHARE:
                second = self.painted[rng.integers(len(self.painted))]
            patches += second.draw(rng, around_cortex=False)
        features = features_of(network, torch.stack([patch.inputs for patch in patches]))
        scored = torch.stack([patch.scored for patch in patches]).flatten().nonzero()[:, 0].to(features.device)
        log_p = network.head(features.flatten(0, 3).index_select(0, scored)).log_softmax(dim=1)
        target = torch.cat([patch.target for patch in patches]).to(features.device)
        p, present = log_p.exp(), (target.sum(0) > 0).float()
        dice_loss = ((1 - soft_dice(p, target)) * present).sum() / (present.sum() + 1)
        loss = dice_loss - (target * log_p).sum() / max(len(target), 1)
        return loss + _change_error(p, target) if paired else loss

    def validate(self, network: Network) -> dict[str, float]:
        return whole_brain_dice(self.validation, network, self.target, self.form)


def mean_intensities(
    scans: Sequence[LabelledBrain], samples: Sequence[Sample], architecture: Architecture
) -> Intensities:
    measured = [
        preindicator.measure(scan.brain, scan.classes).over(segmentation.intensity_unit(scan.brain, architecture))
        for scan in scans
    ]
    return Intensities(*(site_weights(samples) @ np.array([astuple(row) for row in measured])).tolist())


def soft_dice(p: torch.Tensor, target: torch.Tensor, smoothing: float = DICE_SMOOTHING) -> torch.Tensor:
    """For each column of two (voxels, structures) arrays."""
    return (2 * (p * target).sum(0) + smoothing) / ((p * p + target * target).sum(0) + smoothing)


def whole_brain_dice(
    scans: Sequence[LabelledBrain], network: Network, target: Intensities, form: Normalisation
) -> dict[str, float]:
    """The labels stand in for the first pass, which an untrained network cannot make."""
    rows = []
    for scan in scans:
        measured = preindicator.measure(scan.brain, scan.classes)
        brain = segmentation.normalise_for(network.architecture, scan.brain, scan.classes, measured, target, form)
        logits = segmentation.segment(brain, scan.mask, scan.to_template, network)
        rows.append(class_dice(segmentation.winning_classes(logits, scan.mask), scan.classes))
    return {f"{name}_dice": float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _change_error(p: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """How far the change in cortex and white matter between two views is from the true change, as a share of cortex.

    The labels' own errors cancel here, so this teaches both to ignore the scanner and to follow atrophy in full.
    """
    first, second = (p - target).unflatten(0, (2, -1)).sum(1)
    error = (first - second) / (target[:, labels.CORTEX].sum() / 2 + 1000)
    errors = torch.stack([error[labels.CORTEX], error[labels.CEREBRAL_WHITE].sum()])
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum", beta=0.02)
