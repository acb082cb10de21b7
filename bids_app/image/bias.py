"""Smooth multiplicative fields, which lie on coarse grids."""

import numpy as np
from scipy import ndimage

from bids_app.volume import Grid, Volume

SPACING_MM = 5.0
REACH = 9  # voxels of 1 mm, of the Lanczos kernel on slices of 3 mm


def remove_bias(scan: Volume, field: Volume, near: Grid | None = None) -> Volume:
    """With `near`, only as much of the scan as resampling to that grid can need."""
    scan = scan.crop(scan.grid.around(near.widened(REACH))) if near else scan
    gain = field_on(field, scan.grid)
    return scan.like(np.divide(scan.data, gain, out=gain))


def field_on(field: Volume, grid: Grid) -> np.ndarray:
    """A coarse field on a finer grid, continued past its edges by its edge values."""
    corners = np.array([[0, 0, 0, 1], [*grid.shape, 1]]) @ (np.linalg.inv(field.affine) @ grid.affine).T
    pad = 2 + int(max(0, -corners[:, :3].min(), (corners[:, :3] - field.data.shape).max()))
    wider = field.grid.widened(pad)
    return Volume(np.pad(field.data, pad, mode="edge"), wider.affine).on(grid).data


def smooth_level(image: Volume, where: np.ndarray, sigma_mm: float) -> Volume:
    """The local mean of the voxels in `where`, on a coarse grid. Far from them it tends to their global mean."""
    weight, total = (
        ndimage.gaussian_filter(image.like(data).at_spacing(SPACING_MM).data, sigma_mm / SPACING_MM)
        for data in (where, image.data * where)
    )
    prior = 0.01 * weight.max()
    level = (total + prior * total.sum() / weight.sum()) / (weight + prior)
    return Volume(level, image.grid.with_spacing(SPACING_MM).affine)
