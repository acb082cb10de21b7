"""From a FLAIR scan to a network's input and back; and the whole tumour in it (after Korfiatis et al. 2016)."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from bids_app.image import bias, n4
from bids_app.image.morphology import large_components
from bids_app.image.sampling import sample
from bids_app.lesions.standardisation import standardise
from bids_app.lesions.symmetry import find_reflection
from bids_app.networks.architecture import Network
from bids_app.networks.inference import lattice, predict, transformed
from bids_app.settings import Lesion, Recipe
from bids_app.volume import Grid, Volume

SPACING_MM = {("glioma", "default"): 2, ("glioma", "paper"): 1, ("wmh", "default"): 1}
SMALL_MM3 = {("glioma", "default"): 500, ("glioma", "paper"): 10, ("wmh", "default"): 4}  # such components are removed
UNSURE_MM3, SURE = 3000, 0.9  # a part of a tumour up to this size must somewhere pass this probability
TILINGS = [(0, 0), (2, 4), (4, 8), (6, 2), (8, 6)]  # so that every pixel is near the middle of some patch
MARGIN = 3  # empty voxels around the brain
RIM_MM = 4  # of the mask, where leftover skull would distort the statistics


def working_head(scan: Volume, mask: Volume, recipe: Recipe, kind: Lesion = "glioma") -> tuple[Volume, Volume]:
    """On the network's grid: the bias-corrected head, and the share of each voxel that lies in the brain mask."""
    grid = mask.grid.with_spacing(SPACING_MM[kind, recipe]).widened(MARGIN)
    return bias.remove_bias(scan, n4.fit_bias(scan, mask, tumour=True)).on(grid), mask.on(grid)


def inner_values(head: Volume, share: Volume) -> np.ndarray:
    """The intensities well inside the brain."""
    side = 1 + 2 * round(RIM_MM / share.grid.spacing[0])
    return head.data[ndimage.minimum_filter(share.data > 0.5, side)]


def standardised(head: Volume, share: Volume, form: str, landmarks: Mapping[str, float]) -> Volume:
    """On the scale of the training data."""
    return head.like(standardise(head.data, inner_values(head, share), form, landmarks))


def stripped(head: Volume, share: Volume) -> Volume:
    return head.like(head.data * (share.data > 0.5))


def scaled_intensity(image: torch.Tensor) -> torch.Tensor:
    return 2.5 * (image.clamp(max=3) - 1)


def network_input(image: torch.Tensor, opposite: torch.Tensor, apart_mm: torch.Tensor) -> torch.Tensor:
    """Intensity, that at the same place in the other hemisphere, and the distance between the two: (3, x, y, z)."""
    return torch.stack([scaled_intensity(image), scaled_intensity(opposite), (apart_mm - 60) / 50])


def tumour_probability(brain: Volume, network: Network) -> Volume:
    """For a standardised brain. The 3D network also sees it mirrored, and its two answers are averaged."""
    image = torch.from_numpy(brain.data)
    if network.architecture.dimensions == 2:
        probability = sum(_tiled(image, shift, network) for shift in TILINGS) / torch.tensor(len(TILINGS))
    else:
        points = lattice(image.shape)
        across = transformed(np.linalg.inv(brain.affine) @ find_reflection(brain) @ brain.affine, points)
        apart_mm = (across - points).norm(dim=-1) * brain.grid.spacing[0]
        channels = network_input(image, sample(image[None], across)[0], apart_mm)
        plain, mirrored = (predict(network, view.numpy())[..., 0].sigmoid() for view in (channels, channels.flip(1)))
        probability = (plain + mirrored.flip(0)) / 2
    return brain.like(probability.numpy() * ndimage.maximum_filter(brain.data > 0, 3))


def _tiled(image: torch.Tensor, shift: tuple[int, int], network: Network) -> torch.Tensor:
    """The autoencoder's probability, with its patches moved back by `shift` pixels."""
    moved = scaled_intensity(functional.pad(image, (0, 0, shift[1], 0, shift[0], 0)))
    return predict(network, moved[None].numpy())[shift[0] :, shift[1] :].softmax(dim=-1)[..., 1]


def on_scan(probability: Volume, mask: Volume, grid: Grid, kind: Lesion) -> Volume:
    """The probability on the scan's grid, and zero outside the brain mask.

    At a thick slice's centre, the network for white-matter lesions already answers for the whole slice.
    """
    moved = probability.on(grid, "point" if kind == "wmh" else "linear")
    return moved.like(moved.data * mask.on(grid, "nearest").data)


def lesion_mask(probability: Volume, recipe: Recipe, kind: Lesion = "glioma") -> Volume:
    voxels = SMALL_MM3[kind, recipe] / probability.grid.voxel_volume
    mask = large_components(probability.data > 0.5, voxels + 1e-6)
    if (kind, recipe) == ("glioma", "default"):
        parts, _ = ndimage.label(mask, np.ones((3, 3, 3)))
        kept = np.bincount(parts[mask], minlength=1) * probability.grid.voxel_volume > UNSURE_MM3
        kept[parts[mask & (probability.data > SURE)]] = True
        mask = kept[parts]
    return probability.like(mask)
