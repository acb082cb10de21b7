"""Skull stripping and intracranial volume, for any contrast."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_app.anatomy.conform import bright_level
from bids_app.anatomy.masks import filled, largest_component
from bids_app.errors import UnusableScanError
from bids_app.networks.architecture import Network
from bids_app.networks.inference import predict
from bids_app.volume import Volume, bounding_box

SPACING_MM = 3.0
MIN_BRAIN_ML, MAX_BRAIN_ML = 200, 3500
IN_MASK = 0.35  # under a half, since lost cortex is worse than extra CSF
MIN_SCALP_SHARE = 0.2
NO_SIGNAL = 0.02  # of bright tissue


@dataclass(frozen=True)
class BrainMask:
    mask: Volume  # on the scan's 1 mm grid, cropped to the brain
    icv: float  # mm³ inside the skull; NaN when the scan came without it


def network_input(image: np.ndarray) -> np.ndarray:
    return np.minimum(image / bright_level(image), 1.5)[None]


def coarse_probabilities(scan: Volume, network: Network) -> tuple[Volume, np.ndarray, np.ndarray]:
    """The scan as the network sees it, and the probabilities of brain and of intracranial space."""
    coarse = scan.at_spacing(SPACING_MM)
    brain, intracranial = predict(network, network_input(coarse.data)).sigmoid().movedim(-1, 0).numpy()
    return coarse, brain, intracranial


def strip_skull(scan: Volume, network: Network) -> BrainMask:
    """Find the brain in a conformed scan. A scan that is already stripped keeps all its voxels."""
    coarse, brain, intracranial = coarse_probabilities(scan, network)
    core = filled(largest_component(brain > 0.5))
    if core.sum() * coarse.grid.voxel_volume < 1000 * MIN_BRAIN_ML:
        raise UnusableScanError("no brain was found in the image")
    distance = ndimage.distance_transform_edt(~core, SPACING_MM)
    grid = scan.grid.with_spacing(1)
    stripped = np.mean(coarse.data[(distance > 8) & (distance < 16)] > NO_SIGNAL) < MIN_SCALP_SHARE
    if stripped:
        mask = (
            scan.like(scan.data > NO_SIGNAL).on(grid).data * coarse.like(distance < 16).on(grid, "nearest").data > 0.5
        )
    else:
        mask = coarse.like(np.where(core, np.maximum(brain, 0.51), brain * (distance < 5))).on(grid).data > IN_MASK
    cavity = ndimage.binary_dilation(largest_component(intracranial > 0.5))
    icv = np.nan if stripped else float(intracranial[cavity].sum()) * coarse.grid.voxel_volume
    cropped = _cropped(Volume(mask, grid.affine))
    return BrainMask(cropped.like(filled(cropped.data)), icv)


def adopt(drawn: Volume) -> Volume:
    """A corrected mask, from the scan's grid to that of the network's masks."""
    if not MIN_BRAIN_ML <= (ml := drawn.data.sum() * drawn.grid.voxel_volume / 1000) <= MAX_BRAIN_ML:
        raise UnusableScanError(
            f"a mask of {ml:.0f} mL is no brain; the limits are {MIN_BRAIN_ML} and {MAX_BRAIN_ML} mL"
        )
    share = drawn.at_spacing(1)
    return _cropped(share.like(share.data > 0.5))


def _cropped(mask: Volume) -> Volume:
    return mask.crop(bounding_box(mask.data, margin=2))
