"""White-matter hyperintensities in a stripped, bias-corrected FLAIR scan at 1 mm.

One network finds the lesions, the cerebral white matter and the lateral ventricles. As with the preindicator of Park
et al., a first pass finds the normal white matter, and the second sees the scan in units of its intensity.
"""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from bids_app.image.morphology import large_components
from bids_app.lesions.segmentation import scaled_intensity
from bids_app.networks.architecture import Network
from bids_app.networks.inference import features_of
from bids_app.volume import Volume, bounding_box

LESION, WHITE, VENTRICLE = range(3)  # the network's outputs. Lesions are also white matter
SLAB_MM = (-8, 40)  # above the brain's centre, where most of the white matter is
IN_VENTRICLE, MIN_VENTRICLE_MM3 = 0.3, 300  # under a half, since a thick slice blurs a narrow ventricle
RIM_MM, HALO_MM = 3, 20  # around a tumour


def logits_of(network: Network, images: torch.Tensor) -> torch.Tensor:
    """From (batch, x, y, z) to (batch, x, y, z, outputs). Two slices go in as two channels, which halves the work."""
    x, y, z = images.shape[1:]
    pairs = functional.pad(images, (0, -z % 16, 0, -y % 8, 0, -x % 8)).unflatten(-1, (-1, 2))  # with air, not tissue
    logits = network.head(features_of(network, scaled_intensity(pairs).movedim(-1, 1)))
    return logits.unflatten(-1, (2, -1)).flatten(3, 4)[:, :x, :y, :z]


@torch.inference_mode()
def probabilities(image: np.ndarray, network: Network) -> np.ndarray:
    """(x, y, z, outputs), in one pass."""
    return logits_of(network, torch.from_numpy(np.ascontiguousarray(image))[None])[0].sigmoid().cpu().numpy()


def white_level(brain: Volume, network: Network) -> float:
    """The median intensity of normal-appearing white matter, in a brain whose mode is 1."""
    areas = (brain.data > 0).sum(axis=(0, 1))
    centre = round(np.average(np.arange(len(areas)), weights=areas))
    slab = brain.data[..., max(centre + SLAB_MM[0], 0) : centre + SLAB_MM[1]]
    inside = slab[::2, ::2, ::2] > 0
    found = probabilities(slab, network)[::2, ::2, ::2][inside]
    weights = (found[:, WHITE] * (1 - found[:, LESION])).astype(float) ** 4
    return float(np.quantile(slab[::2, ::2, ::2][inside], 0.5, weights=weights, method="inverted_cdf"))


def find_lesions(brain: Volume, network: Network) -> tuple[Volume, Volume]:
    """The probability of lesion, and the lateral ventricles. The answers for the scan and its mirror are averaged."""
    image = brain.data / np.float32(white_level(brain, network))
    found = (probabilities(image, network) + probabilities(image[::-1], network)[::-1]) / 2
    ventricles = large_components((found[..., VENTRICLE] > IN_VENTRICLE) & (image > 0), MIN_VENTRICLE_MM3)
    return brain.like(found[..., LESION] * (image > 0)), brain.like(ventricles)


def tumour_zone(probability: Volume, tumour: Volume) -> np.ndarray:
    """On the scan's grid: the tumour, its rim, and the brightness that runs on from it, which is likely oedema."""
    zone, spacing = np.zeros(tumour.data.shape, bool), tumour.grid.spacing
    if tumour.data.any():
        box = bounding_box(tumour.data, margin=int(HALO_MM / spacing.min()) + 1)
        distance = ndimage.distance_transform_edt(~tumour.data[box], spacing)
        bright = (probability.data[box] > 0.25) & (distance <= HALO_MM)
        parts, _ = ndimage.label(bright | (distance <= RIM_MM), np.ones((3, 3, 3)))
        zone[box] = np.isin(parts, np.unique(parts[tumour.data[box]]))
    return zone
