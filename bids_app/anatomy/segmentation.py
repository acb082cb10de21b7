"""The anatomy network at 1 mm: a probability for each structure, with left and right as one."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from bids_app.anatomy import preindicator
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.upright import CLASSES, reread_deep_structures
from bids_app.image.morphology import eroded, largest_component
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import lattice, predict, transformed
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.volume import Volume

MARGIN = 4  # empty voxels around the brain, as in training
NEGLIGIBLE = 0.01
ATTACHED_MM = 4  # from the brain's solid core
BOUNDARY_OUTPUTS = 2  # they follow the classes
USUAL_THICKNESS_MM = 2.5


def scaled_intensity(image: torch.Tensor) -> torch.Tensor:
    return 3 * (image.clamp(max=1.6) - 0.65)


def network_input(image: torch.Tensor, template_mm: torch.Tensor) -> torch.Tensor:
    """Intensity, and each voxel's place in the template with left and right as one: (4, x, y, z)."""
    x, y, z = template_mm.unbind(-1)
    return torch.stack([scaled_intensity(image), (x.abs() - 25) / 30, (y + 18) / 50, (z - 5) / 40])


@torch.inference_mode()
def segment(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> torch.Tensor:
    """(voxels in the mask, outputs) for a normalised brain: logits, then any boundary outputs."""
    outputs = _run(brain, mask, to_template, network)
    if network.architecture.recipe != "paper":
        reread_deep_structures(outputs, brain, mask, to_template, lambda box: _run(box, None, to_template, network))
    return outputs


def _run(brain: Volume, mask: np.ndarray | None, to_template: np.ndarray, network: Network) -> torch.Tensor:
    """Without a mask, the image is a box inside the brain, and every voxel counts."""
    margin, where = (0, np.ones(brain.data.shape, bool)) if mask is None else (MARGIN, np.pad(mask, MARGIN))
    image = np.pad(brain.data, margin)
    places = transformed(to_template @ brain.affine, lattice(image.shape) - margin)
    return predict(network, network_input(torch.from_numpy(image), places).numpy(), where)


def to_probabilities(outputs: torch.Tensor, mask: np.ndarray) -> np.ndarray:
    """(voxels in the mask, structures), without tissue that is apart from the brain, such as marrow or fat.

    The softmax's tails go too: over a whole brain they would add up to a small structure's volume.
    """
    kept = torch.threshold_(outputs[:, :CLASSES].softmax(dim=1), NEGLIGIBLE, 0)
    probabilities = kept.div_(kept.sum(dim=1, keepdim=True)).numpy()
    tissue = np.zeros_like(mask)
    tissue[mask] = probabilities[:, labels.OUTSIDE] < 0.5
    apart = ~ndimage.maximum_filter(largest_component(eroded(tissue)), 2 * ATTACHED_MM + 1)[mask]
    probabilities[apart] = np.eye(CLASSES)[labels.OUTSIDE]
    return probabilities


class BoundaryMaps(NamedTuple):
    """Millimetres, which hold near the white surface."""

    distance: Volume  # outside that surface
    thickness: Volume


def boundary_maps(outputs: torch.Tensor, mask: Volume) -> BoundaryMaps | None:
    """None for the paper's network, and those of cards before format 3."""
    if outputs.shape[1] == CLASSES:
        return None
    distance, thickness = np.zeros((2, *mask.data.shape), np.float32)
    distance[mask.data], thickness[mask.data] = outputs[:, CLASSES], outputs[:, CLASSES + 1]
    return BoundaryMaps(mask.like(distance), mask.like(thickness + USUAL_THICKNESS_MM))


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
    classes[mask] = np.asarray(scores)[:, :CLASSES].argmax(axis=1)
    return classes


def intensity_unit(brain: Volume, architecture: Architecture) -> float:
    """What a network takes as 1 in a rescaled brain: the paper's takes the maximum."""
    return float(brain.data.max()) if architecture.recipe == "paper" else 1.0


def first_pass(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> np.ndarray:
    """The classes of a rescaled brain, before it is normalised."""
    image = brain.like(brain.data / intensity_unit(brain, network.architecture))
    return winning_classes(_run(image, mask, to_template, network), mask)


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
