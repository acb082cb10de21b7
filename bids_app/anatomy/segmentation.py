"""The anatomy network at 1 mm: a probability for each structure, with left and right as one."""

import numpy as np
import torch

from bids_app.anatomy import labels, preindicator
from bids_app.anatomy.preindicator import Intensities
from bids_app.networks.inference import lattice, predict, transformed
from bids_app.networks.unet import UNet
from bids_app.settings import Normalisation
from bids_app.volume import Volume

MARGIN = 4  # empty voxels around the brain, as in training
NEGLIGIBLE = 0.01


def network_input(image: torch.Tensor, template_mm: torch.Tensor) -> torch.Tensor:
    """Intensity, and each voxel's place in the template with left and right as one: (4, x, y, z)."""
    x, y, z = template_mm.unbind(-1)
    return torch.stack([3 * (image.clamp(max=1.6) - 0.65), (x.abs() - 25) / 30, (y + 18) / 50, (z - 5) / 40])


def segment(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: UNet) -> torch.Tensor:
    """Logits, (voxels in the mask, structures), for a normalised brain."""
    image = np.pad(brain.data, MARGIN)
    places = transformed(to_template @ brain.affine, lattice(image.shape) - MARGIN)
    return predict(network, network_input(torch.from_numpy(image), places).numpy(), np.pad(mask, MARGIN))


def to_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """Without the softmax's tails, which over a whole brain would add up to a small structure's volume."""
    kept = torch.threshold_(logits.softmax(dim=1), NEGLIGIBLE, 0)
    return kept.div_(kept.sum(dim=1, keepdim=True))


def probability_map(probabilities: np.ndarray, mask: Volume, classes: list[int]) -> Volume:
    """The probability of any of these classes, on the mask's grid."""
    data = np.zeros(mask.data.shape, np.float32)
    data[mask.data] = probabilities @ np.isin(np.arange(len(labels.STRUCTURES)), classes).astype(np.float32)
    return mask.like(data)


def winning_classes(scores: torch.Tensor | np.ndarray, mask: np.ndarray) -> np.ndarray:
    classes = np.full(mask.shape, labels.OUTSIDE, np.uint8)
    classes[mask] = np.asarray(scores).argmax(axis=1)
    return classes


def normalise_by_first_pass(
    brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: UNet, target: Intensities, form: Normalisation
) -> tuple[Volume, Intensities]:
    """Find the tissue in a rescaled brain, measure it, and map the brain to the training statistics."""
    classes = winning_classes(segment(brain, mask, to_template, network), mask)
    measured = preindicator.measure(brain, classes)
    preindicator.require_t1w_contrast(measured)
    return preindicator.normalise(brain, classes, measured, target, form), measured
