"""Thinning the cortex of a training patch by a known amount."""

import numpy as np
import torch
from scipy import ndimage

from bids_app.schema import labels

CURVATURE = 0.12  # per mm; gentler convergence is a fold's bend, not a sulcus


def pial_area(classes: np.ndarray) -> np.ndarray:
    """Roughly in proportion to the pial surface in each 1 mm voxel, including where a sulcus's banks touch.

    A flow that leaves the white matter at unit speed ends at that surface, so the area is the flow's convergence.
    """
    distance = ndimage.distance_transform_edt(~np.isin(classes, labels.CEREBRAL_WHITE)).astype(np.float32)
    distance = ndimage.gaussian_filter(distance, 0.6)
    tissue = ndimage.gaussian_filter((classes != labels.OUTSIDE).astype(np.float32), 0.5)
    convergence = np.zeros_like(distance)
    for axis in range(3):
        slope = np.roll(distance, -1, axis) - distance
        flow = slope * np.where(slope > 0, np.roll(tissue, -1, axis), tissue)
        convergence += np.roll(flow, 1, axis) - flow
    in_cortex = 2 * ndimage.gaussian_filter((classes == labels.CORTEX).astype(np.float32), 0.7)
    area = (convergence - CURVATURE).clip(min=0) * in_cortex.clip(max=1) * (distance - 0.8).clip(0, 1)
    return ndimage.gaussian_filter(area, 0.55)  # or the labels' staircase would show in the image


def thinned(
    image: torch.Tensor, target: torch.Tensor, scored: torch.Tensor, share: torch.Tensor, levels: tuple[float, float]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Turn a `share` of each voxel from cortex to CSF, in the image and in the `scored` voxels' partial volumes."""
    csf, cortex = levels
    lost = share.clamp(max=1) * ((image - csf) / (cortex - csf)).clamp(0, 1)
    weight = lost[scored] * target[:, labels.CORTEX]  # the labels are coarser than the image, but lose as much in all
    moved = (weight * lost[scored].sum() / (weight.sum() + 1e-3)).minimum(target[:, labels.CORTEX])
    target = target.clone()
    target[:, labels.CORTEX] -= moved
    target[:, labels.OUTSIDE] += moved
    return image - lost * (cortex - csf) * moved.sum() / (lost[scored].sum() + 1e-3), target
