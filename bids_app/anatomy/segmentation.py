"""The anatomy network at 1 mm: a probability for each structure, with left and right as one."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from bids_app.anatomy import preindicator
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.probabilities import CLASSES, attached, softmax
from bids_app.anatomy.upright import with_deep_structures_reread
from bids_app.image.morphology import eroded
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import lattice, predict_planes, transformed
from bids_app.settings import Normalisation
from bids_app.volume import Volume, bounding_box

MARGIN = 4  # empty voxels around the brain, as in training
BOUNDARY_OUTPUTS = 2  # they follow the classes
USUAL_THICKNESS_MM = 2.5


def scaled_intensity(image: torch.Tensor) -> torch.Tensor:
    return 3 * (image.clamp(max=1.6) - 0.65)


def network_input(image: torch.Tensor, template_mm: Iterable[torch.Tensor]) -> torch.Tensor:
    """Intensity, and each voxel's x, y and z in the template with left and right as one: (4, x, y, z)."""
    x, y, z = template_mm
    return torch.stack([scaled_intensity(image), (x.abs() - 25) / 30, (y + 18) / 50, (z - 5) / 40], -1).movedim(-1, 0)


class Segmentation(NamedTuple):
    """Each has a row for each voxel of the mask."""

    probabilities: sparse.csr_array
    boundaries: np.ndarray  # it has no columns for the paper's network, and those of cards before format 3

    def distance(self, mask: Volume) -> Volume | None:
        """Millimetres outside the white surface, which hold near it."""
        return mask.holding(self.boundaries[:, 0]) if self.boundaries.size else None

    def thickness(self, mask: Volume) -> Volume | None:
        """Millimetres, near that surface."""
        return (
            mask.like(mask.holding(self.boundaries[:, 1]).data + USUAL_THICKNESS_MM) if self.boundaries.size else None
        )


def segment(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> Segmentation:
    """Of a normalised brain."""
    run = partial(_run, to_template=to_template, network=network)
    image, where = Volume(np.pad(brain.data, MARGIN), brain.grid.widened(MARGIN).affine), np.pad(mask, MARGIN)
    planes = run(image, where)
    if network.architecture.recipe != "paper":
        planes = with_deep_structures_reread(planes, image, where, to_template, run)
    pieces, boundaries = zip(*((softmax(plane), plane[:, CLASSES:].copy()) for plane in planes), strict=True)
    return Segmentation(attached(sparse.vstack(pieces, "csr"), mask), np.concatenate(boundaries))


def _run(image: Volume, where: np.ndarray, to_template: np.ndarray, network: Network) -> Iterator[np.ndarray]:
    """For each plane of `where`: logits, then any boundary outputs. The input is made a plane at a time too."""
    affine = to_template @ image.affine
    first = transformed(affine, lattice((1, *where.shape[1:]))[0]).movedim(-1, 0).contiguous()
    step, channels = torch.tensor(affine[:3, :1, None]).float(), np.empty((*where.shape, 4), np.float32)
    for index, plane in enumerate(torch.from_numpy(image.data)):
        channels[index] = network_input(plane, first + index * step).movedim(0, -1)
    yield from predict_planes(network, np.moveaxis(channels, -1, 0), where)


def intensity_unit(brain: Volume, architecture: Architecture) -> float:
    """What a network takes as 1 in a rescaled brain: the paper's takes the maximum."""
    return float(brain.data.max()) if architecture.recipe == "paper" else 1.0


def first_pass(brain: Volume, mask: np.ndarray, to_template: np.ndarray, network: Network) -> np.ndarray:
    """The classes of a rescaled brain, before it is normalised. They give only intensities, and so need no margin."""
    box = bounding_box(mask)
    image = brain.like(brain.data / intensity_unit(brain, network.architecture)).crop(box)
    winners = [own[:, :CLASSES].argmax(axis=1).astype(np.uint8) for own in _run(image, mask[box], to_template, network)]
    return brain.like(mask).holding(np.concatenate(winners)).data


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
