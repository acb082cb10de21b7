"""Fitting a bias field with ANTs' N4 (Tustison et al. 2010)."""

import ants
import numpy as np

from bids_app.volume import Volume, bounding_box

SPACING_MM, ITERATIONS = 7.0, [20, 12, 5]
TUMOUR_SPACING_MM, TUMOUR_ITERATIONS = 5.0, [15, 15]
SPLINE_MESH = [1, 1, 1]  # doubled at each level
BRIGHT_LESION = 1.3  # of the median


def fit_bias(scan: Volume, mask: Volume, *, tumour: bool = False) -> Volume:
    """The multiplicative field, fitted in the mask. It lies on a coarse grid and its median in the mask is 1.

    A bright `tumour` would pass for bias, so then the field is stiffer and bright voxels are left out.
    """
    brain = mask.crop(bounding_box(mask.data))
    mm = TUMOUR_SPACING_MM if tumour else SPACING_MM
    grid = brain.grid.with_spacing(mm)
    coarse = scan.on(grid).data
    inside = brain.on(grid).data > 0.9
    coarse /= np.median(coarse[inside])
    inside &= coarse > 0.5  # CSF is mostly noise, and N4 needs positive values
    if tumour:
        inside &= coarse < BRIGHT_LESION
    spacing = (mm,) * 3
    field = ants.n4_bias_field_correction(
        ants.from_numpy(np.maximum(coarse, 0.01), spacing=spacing),
        ants.from_numpy(inside.astype(np.float32), spacing=spacing),
        shrink_factor=1,
        convergence={"iters": TUMOUR_ITERATIONS if tumour else ITERATIONS, "tol": 0},
        spline_param=SPLINE_MESH,
        return_bias_field=True,
    ).numpy()
    return Volume(field / np.median(field[inside]), grid.affine)
