"""Targets below a voxel: the signed distance from the white surface, and the cortex's thickness beside it.

The labels give both roughly, everywhere. Where recon-all's surfaces and stats exist, they correct them.
"""

from dataclasses import dataclass

import numpy as np
from nibabel import affines
from scipy import ndimage

from bids_app.anatomy.thickness import measure_thickness
from bids_app.io.recon_surfaces import WhitePoints
from bids_app.schema import labels
from bids_app.volume import Volume

FROM_LABELS, FROM_STATS = 0.2, 0.5  # weights in the loss, where an exact point has 1
SIGMA = 0.7  # voxels


@dataclass(frozen=True)
class Reference:
    """What recon-all knows beyond the labels."""

    white: WhitePoints
    thickness: dict[int, float]  # by parcel id


def boundary_targets(ids: Volume, reference: Reference | None) -> np.ndarray:
    """(3, x, y, z) on the labels' 1 mm grid: mm outside the white surface, thickness in mm, and their weight."""
    classes = labels.to_classes(ids.data)
    white, cortex = np.isin(classes, labels.CEREBRAL_WHITE), classes == labels.CORTEX
    distance = _signed_distance(white)
    inside = (0.5 - distance).clip(0, 1)
    surface, _ = measure_thickness(ids.like(inside), ids.like((1 - inside) * (white | cortex)))
    values, parcels = surface.thickness.copy(), ids.data.ravel()[surface.voxel]
    for number, mean in reference.thickness.items() if reference else ():
        if (own := parcels == number).any():
            values[own] += mean - values[own].mean()
    density = _spread(surface.points, 1, white.shape)
    thickness = (_spread(surface.points, values, white.shape) + 2.5e-4) / (density + 1e-4)
    weight = (10 * density).clip(max=1) * (FROM_STATS if reference and reference.thickness else FROM_LABELS)
    if reference and len(reference.white.points):
        points = affines.apply_affine(np.linalg.inv(ids.affine), reference.white.points)
        density = _spread(points, 1, white.shape)
        for field, true in 3 * [(distance, 0), (thickness, reference.white.thickness)]:
            error = true - ndimage.map_coordinates(field, points.T, order=1, mode="nearest")
            field += _spread(points, error, white.shape) / (density + 0.01)
        weight = np.maximum(weight, (10 * density).clip(max=1))
    return np.stack([distance, thickness, weight])


def _signed_distance(inside: np.ndarray) -> np.ndarray:
    """Without the voxels' staircase. Smoothing twice and adding back what it took keeps thin blades as they are."""
    steps = np.where(
        inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
    )
    smooth = ndimage.gaussian_filter(steps.astype(np.float32), SIGMA)
    return (2 * smooth - ndimage.gaussian_filter(smooth, SIGMA)) / 0.86  # centre to centre, slopes read this low


def _spread(points: np.ndarray, values: np.ndarray | float, shape: tuple[int, ...]) -> np.ndarray:
    """The values at these voxel coordinates, summed on the grid and blurred."""
    voxels = np.ravel_multi_index(points.round().astype(int).T, shape, mode="clip")
    total = np.bincount(voxels, np.broadcast_to(values, len(voxels)), np.prod(shape))
    return ndimage.gaussian_filter(total.astype(np.float32).reshape(shape), SIGMA)
