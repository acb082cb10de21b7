"""Refusing what is not a whole T1w brain, by comparison with the template, before any network labels it."""

import numpy as np

from bids_app.errors import MisshapenMaskError, UnusableScanError
from bids_app.image.registration import resample
from bids_app.volume import Volume

SPACING_MM = 3
MIN_TEMPLATE_OVERLAP = 0.8
MAX_SATURATED = 0.04  # of the brain
MAX_STRETCH = 1.5
MAX_GREY_OVER_WHITE = 0.98


def require_unsaturated(scan: Volume, mask: Volume) -> None:
    share = (scan.on(mask.grid, "nearest").data[mask.data] == scan.data.max()).mean()
    if share > MAX_SATURATED:
        raise UnusableScanError(
            f"its intensities are capped: {share:.0%} of the brain is at the image's highest value, "
            "which hides the edge of white matter. Convert it again, without clipping or windowing"
        )


def template_overlap(mask: Volume, to_template: np.ndarray, template: Volume) -> float:
    """Dice of the registered mask and the template's brain. Refuses what is not shaped like a whole brain."""
    coarse = template.like(template.data > 0).at_spacing(SPACING_MM)
    moved = resample(mask.at_spacing(SPACING_MM), to_template, coarse.grid).data
    overlap = float(2 * np.minimum(moved, coarse.data).sum() / (moved.sum() + coarse.data.sum()))
    scales = np.linalg.svd(to_template[:3, :3], compute_uv=False)
    if overlap < MIN_TEMPLATE_OVERLAP or scales[0] / scales[2] > MAX_STRETCH:
        raise MisshapenMaskError(
            "the image does not match the shape of a whole brain. It may cover only part of the brain, "
            "or the header's orientation or voxel size may be wrong"
        )
    return overlap


def grey_over_white(brain: Volume, to_template: np.ndarray, template: Volume) -> float:
    """The scan's intensity where the template has grey matter, over that where it has white matter.

    An upper percentile passes over the CSF that atrophy and an affine fit leave in both places.
    """
    coarse = template.at_spacing(SPACING_MM, "nearest")
    low, high, white = np.percentile(coarse.data[coarse.data > 0], (25, 50, 85))
    moved = resample(brain, to_template, coarse.grid).data
    places = (coarse.data > low) & (coarse.data < high), coarse.data > white
    return float(np.divide(*(np.percentile(moved[place], 70) for place in places)))


def require_bright_white_matter(brain: Volume, to_template: np.ndarray, template: Volume) -> None:
    """The anatomy network cannot tell this: it would take whatever is bright for white matter."""
    if not grey_over_white(brain, to_template, template) < MAX_GREY_OVER_WHITE:
        raise UnusableScanError(
            "white matter is not brighter than grey matter, so this is not a T1w scan. "
            "Check whether it is a T2w, FLAIR or PD scan"
        )
