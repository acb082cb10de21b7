"""What the brain-mask network learns from: real heads, and heads synthesised from label maps."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional
from tqdm import tqdm

from bids_app.errors import UnusableScanError
from bids_app.image import brainmask
from bids_app.image.sampling import sample
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of
from bids_app.schema import labels
from bids_app.stats.overlap import dice
from bids_app.training import augment, synthesis
from bids_app.training.augment import Rng
from bids_app.training.samples import MASK_MARGIN_MM, Sample, envelope_distance, load_labels
from bids_app.volume import Volume, bounding_box

PATCH = (56, 56, 56)
CAVITY_MARGIN_MM = 2.5  # brain labels do not show the skull; in the label maps it lies about this far out
ATROPHY_MM = (1.3, 2.4)
PAIRED_SHARE = 0.5

Item = TypeVar("Item")


@dataclass(frozen=True)
class Head:
    """On a 2 mm grid. `image` holds intensities, or material fractions for a synthetic head."""

    image: torch.Tensor
    distances: torch.Tensor  # mm outside the brain, and outside the intracranial space
    centre: torch.Tensor


class BrainMaskTask:
    architecture = Architecture(inputs=1, outputs=2, widths=(8, 16, 32, 64), depths=(0, 1, 2, 3))

    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        label_maps: Sequence[Path],
        parent: Network | None,
    ) -> None:
        self.statistics: dict[str, float] = {}
        self.real = [_real_heads(scan, parent) for scan in tqdm(training, "Preparing scans")]
        self.synthetic = [_synthetic_heads(path) for path in tqdm(label_maps, "Preparing label maps")]
        self.validation = [scan.load() for scan in validation]

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        """Cross-entropy. When both examples are one head, with and without atrophy, also the change in its ICV."""
        paired = rng.random() < PAIRED_SHARE
        if paired:
            whole, *shrunken = _pick(rng, self.synthetic if self.synthetic and rng.random() < 0.3 else self.real)
            examples = [_example(copy.deepcopy(rng), head) for head in (whole, _pick(rng, shrunken))]
        else:
            people = (_pick(rng, heads) for heads in (self.real, self.synthetic or self.real))
            examples = [_example(rng, whole if rng.random() < 0.5 else _pick(rng, rest)) for whole, *rest in people]
        image, target, weight = map(torch.stack, zip(*examples, strict=True))
        logits = network.head(features_of(network, image)).movedim(-1, 1).cpu()
        loss = 5 * functional.binary_cross_entropy_with_logits(logits, target, weight)
        before, after = (logits[:, 1].sigmoid() * weight[:, 1]).sum((1, 2, 3)) / (target[0, 1].sum() + 1)
        return loss + 3 * functional.smooth_l1_loss(after, before, beta=0.01) if paired else loss

    def validate(self, network: Network) -> dict[str, float]:
        rows = []
        for scan, ids in self.validation:
            tissue = _brain_tissue(ids)
            try:
                mask = brainmask.strip_skull(scan, network).mask.on(ids.grid, "nearest").data
            except UnusableScanError:
                mask = np.zeros_like(tissue.data)
            envelope = envelope_distance(tissue).on(ids.grid).data < MASK_MARGIN_MM
            rows.append((dice(mask, envelope), mask[tissue.data].mean()))
        return dict(zip(("mask_dice", "tissue_kept"), np.mean(rows, axis=0).tolist(), strict=True))


def _pick(rng: Rng, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def _brain_tissue(ids: Volume) -> Volume:
    return ids.like(ids.data > 0)


def _head(image: torch.Tensor, *distances: Volume) -> Head:
    centre = torch.tensor(ndimage.center_of_mass(distances[1].data < 0)).float()
    return Head(image, torch.from_numpy(np.stack([distance.data for distance in distances])), centre)


def _real_heads(labelled: Sample, parent: Network | None) -> list[Head]:
    """The head as it is, and with its outer tissue darkened to CSF inside the same skull."""
    scan, ids = labelled.load()
    tissue = _brain_tissue(ids)
    distance = envelope_distance(tissue)
    intracranial = distance.like(distance.data - CAVITY_MARGIN_MM)
    if parent:  # a patient's brain has drawn away from the skull, which the parent network can find
        coarse, _, cavity = brainmask.coarse_probabilities(scan, parent)
        intracranial = envelope_distance(tissue.like(tissue.data | (coarse.like(cavity).on(ids.grid).data > 0.5)))
    image = scan.on(distance.grid).data
    fluid = np.minimum(image, 0.35 * np.median(image[distance.data < 0]))
    heads = [_head(torch.from_numpy(np.ascontiguousarray(image)), distance, intracranial)]
    for mm in ATROPHY_MM:
        core = tissue.like(synthesis.shrunken(tissue.data, mm))
        lost = (1 - core.on(distance.grid).data) * (1.5 - distance.data).clip(0, 1)
        heads.append(_head(torch.from_numpy(image + lost * (fluid - image)), envelope_distance(core), intracranial))
    return heads


def _synthetic_heads(path: Path) -> list[Head]:
    """The head as it is, and with a shrunken brain in the same skull."""
    ids = load_labels(path)
    ids = ids.crop(bounding_box(ids.data > 0, margin=4))
    cavity = (ids.data > 0) & (ids.data < synthesis.FIRST_EXTRACRANIAL)
    cavity[:, :, : bounding_box(labels.to_classes(ids.data) != labels.OUTSIDE)[2].start] = False  # the spinal canal
    intracranial = envelope_distance(ids.like(cavity))
    brain = labels.to_classes(ids.data) != labels.OUTSIDE
    heads = []
    for core in (brain, *(synthesis.shrunken(brain, mm) for mm in ATROPHY_MM)):
        head = ids.like(np.where(brain & ~core, synthesis.EXTRACEREBRAL_CSF, ids.data))
        heads.append(_head(synthesis.material_fractions(head), envelope_distance(ids.like(core)), intracranial))
    return heads


def _example(rng: Rng, head: Head) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """An image with the two targets, brain and intracranial space, and their weights."""
    matrix = augment.random_matrix(rng, degrees=12, zoom=0.08, stretch=0.05) * brainmask.SPACING_MM / 2
    matrix[:, 0] *= rng.choice((-1, 1))
    centre = head.centre + torch.from_numpy(rng.normal((0, 0, -4), 11)).float()
    points = centre + augment.warped_lattice(rng, PATCH, matrix, rng.uniform(0, 1.2), knots=5)
    synthetic = head.image.ndim == 4
    source = head.image.float() @ synthesis.random_contrast(rng) / 255 if synthetic else head.image
    sampled = sample(torch.cat([source[None], head.distances - 24]), points)
    image, brain, cavity = sampled[0], sampled[1] + 24, sampled[2] + 24

    weight = torch.ones(2, *PATCH)
    if synthetic:
        texture = augment.smooth_noise(rng, PATCH, int(rng.integers(12, 40)))[0]
        image = image * (texture * torch.where(cavity > 0, rng.uniform(0, 0.5), rng.uniform(0, 0.1))).exp()
    elif rng.random() < 0.3:
        image = _recoloured(rng, image)
    image = _acquired(rng, image, brain)
    if rng.random() < 0.1:  # already stripped
        image, weight[1] = image * (0.5 + (rng.uniform(0, 5) - brain) / 3).clamp(0, 1), 0
    if rng.random() < 0.3:  # a short field of view
        cut = int(rng.integers(4, 20))
        image[:, :, :cut], weight[..., :cut] = 0, 0
    target = (0.5 - torch.stack([brain - MASK_MARGIN_MM, cavity]) / brainmask.SPACING_MM).clamp(0, 1)
    return torch.from_numpy(brainmask.network_input(image.numpy())) * rng.uniform(0.75, 1.25), target, weight


def _recoloured(rng: Rng, image: torch.Tensor) -> torch.Tensor:
    """A random curve, not monotonic, that keeps air dark."""
    curve = np.interp(image, (0, 0.06, 0.2, 0.35, 0.5, 0.7, 1.2), (0, 0.05, *rng.uniform(0.1, 1, 5)))
    return torch.from_numpy(curve).float()


def _acquired(rng: Rng, image: torch.Tensor, brain_distance: torch.Tensor) -> torch.Tensor:
    """Add a lesion and what scanners do: noisy air as in MP2RAGE, bias, thick slices and noise."""
    level = float(image[brain_distance < 0].mean())
    if rng.random() < 0.3:
        image = image.lerp(
            torch.tensor(level * 2 * rng.random() ** 2), augment.blobs(rng, PATCH, 5) * (brain_distance < 0)
        )
    if rng.random() < 0.12:
        empty = (1 - image / (0.35 * level)).clamp(0, 1) * (brain_distance > 2)
        image = image.lerp(level * (rng.uniform(0.5, 1) + 0.15 * augment.white_noise(rng, PATCH)), empty)
    image = augment.biased(rng, image.clamp(min=0) ** rng.uniform(0.7, 1.4), 0.35)
    image = augment.blurred(image, rng.uniform(0.2, 0.55))
    if rng.random() < 0.3:
        image = augment.thick_slices(rng, image, rng.uniform(0.4, 1.0))
    return (image + level * 0.06 * rng.random() ** 2 * augment.white_noise(rng, PATCH)).abs()
