"""The anatomy network at 1 mm: a probability for each structure, with left and right as one."""

import numpy as np
import torch

from bids_app.anatomy import preindicator
from bids_app.anatomy.preindicator import Intensities
from bids_app.image.morphology import eroded
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import lattice, predict, transformed
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.volume import Volume

MARGIN = 4  # empty voxels around the brain, as in training
NEGLIGIBLE = 0.01


def scaled_intensity(image: torch.Tensor) -> torch.Tensor:
    return 3 * (image.clamp(max=1.6) - 0.65)


def network_input(image: torch.Tensor, template_mm: torch.Tensor) -> torch.Tensor:
    """Intensity, and each voxel's place in the template with left and right as one: (4, x, y, z)."""
    x, y, z = template_mm.unbind(-1)
    return torch.stack([scaled_intensity(image), (x.abs() - 25) / 30, (y + 18) / 50, (z - 5) / 40])


def segment(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> torch.Tensor:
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


def white_and_cortex(probabilities: np.ndarray, mask: Volume) -> tuple[Volume, Volume]:
    white, cortex = (probability_map(probabilities, mask, own) for own in (labels.CEREBRAL_WHITE, [labels.CORTEX]))
    return white, cortex


def winning_classes(scores: torch.Tensor | np.ndarray, mask: np.ndarray) -> np.ndarray:
    classes = np.full(mask.shape, labels.OUTSIDE, np.uint8)
    classes[mask] = np.asarray(scores).argmax(axis=1)
    return classes


def intensity_unit(brain: Volume, architecture: Architecture) -> float:
    """What a network takes as 1 in a rescaled brain: the paper's takes the maximum."""
    return float(brain.data.max()) if architecture.recipe == "paper" else 1.0


def first_pass(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> np.ndarray:
    """The classes of a rescaled brain, before it is normalised."""
    image = brain.like(brain.data / intensity_unit(brain, network.architecture))
    return winning_classes(segment(image, mask, to_template, network), mask)


def normalise_for(
    architecture: Architecture,
    brain: Volume,
    classes: np.ndarray,
    measured: Intensities,
    target: Intensities,
    form: Normalisation,
) -> Volume:
    """Map a rescaled brain to a network's training statistics."""
    unit = intensity_unit(brain, architecture)
    image = preindicator.normalise(brain.like(brain.data / unit), classes, measured.over(unit), target, form)
    if architecture.recipe == "paper":
        return image.like(np.minimum(image.data * (target.wm_mean if form == "landmarks" else 1), 1))
    # CSF surrounds a brain. Where a tight strip has left zeros instead, the cortex would read 1% thick.
    rim = eroded(eroded(brain.data == 0)) ^ (brain.data == 0)
    return image.like(np.where(rim, np.float32(target.csf if form == "landmarks" else measured.csf), image.data))
