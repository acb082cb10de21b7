"""Bias-field correction with ANTs' N4 (Tustison et al. 2010)."""

import ants
import numpy as np
from scipy import ndimage

from bids_app.volume import Grid, Volume, bounding_box

FIT_SPACING_MM = 5.0
ITERATIONS = [15, 15, 10]
SPLINE_MESH = [1, 1, 1]  # doubled at each level
BRIGHT_LESION = 1.3  # of the median


def fit_bias(scan: Volume, mask: Volume, *, tumour: bool = False) -> Volume:
    """The multiplicative field, fitted in the mask. It lies on a coarse grid and its median in the mask is 1.

    A bright `tumour` would pass for bias, so then the field is stiffer and bright voxels are left out.
    """
    brain = mask.crop(bounding_box(mask.data))
    grid = brain.grid.with_spacing(FIT_SPACING_MM)
    coarse = scan.on(grid).data
    inside = brain.on(grid).data > 0.9
    coarse /= np.median(coarse[inside])
    inside &= coarse > 0.5  # CSF is mostly noise, and N4 needs positive values
    if tumour:
        inside &= coarse < BRIGHT_LESION
    spacing = (FIT_SPACING_MM,) * 3
    field = ants.n4_bias_field_correction(
        ants.from_numpy(np.maximum(coarse, 0.01), spacing=spacing),
        ants.from_numpy(inside.astype(np.float32), spacing=spacing),
        shrink_factor=1,
        convergence={"iters": ITERATIONS[:2] if tumour else ITERATIONS, "tol": 0},
        spline_param=SPLINE_MESH,
        return_bias_field=True,
    ).numpy()
    return Volume(field / np.median(field[inside]), grid.affine)


def remove_bias(scan: Volume, field: Volume) -> Volume:
    return scan.like(scan.data / field_on(field, scan.grid))


def field_on(field: Volume, grid: Grid) -> np.ndarray:
    """A coarse field on a finer grid, continued past its edges by its edge values."""
    corners = np.array([[0, 0, 0, 1], [*grid.shape, 1]]) @ (np.linalg.inv(field.affine) @ grid.affine).T
    pad = 2 + int(max(0, -corners[:, :3].min(), (corners[:, :3] - field.data.shape).max()))
    wider = field.grid.widened(pad)
    return Volume(np.pad(field.data, pad, mode="edge"), wider.affine).on(grid).data


def smooth_level(image: Volume, where: np.ndarray, sigma_mm: float) -> Volume:
    """The local mean of the voxels in `where`, on a coarse grid. Far from them it tends to their global mean."""
    weight, total = (
        ndimage.gaussian_filter(image.like(data).at_spacing(FIT_SPACING_MM).data, sigma_mm / FIT_SPACING_MM)
        for data in (where, image.data * where)
    )
    prior = 0.01 * weight.max()
    level = (total + prior * total.sum() / weight.sum()) / (weight + prior)
    return Volume(level, image.grid.with_spacing(FIT_SPACING_MM).affine)
