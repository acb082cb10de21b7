"""Rigid registration between two contrasts, with ANTs."""

import tempfile
from contextlib import chdir

import ants
import numpy as np
from nibabel import affines

from bids_app.image.conform import bright_level
from bids_app.image.registration import resample
from bids_app.volume import Volume, bounding_box

SPACING_MM = 5.0


def register_rigidly(brain: Volume, other: Volume) -> np.ndarray:
    """The motion from one scan's millimetres to those of another contrast's scan of the same brain."""
    voxels = np.linalg.norm(brain.affine[:3, :3] @ np.diag(brain.data.shape)) / other.grid.spacing.min()
    middle = affines.apply_affine(np.linalg.inv(other.affine) @ brain.affine, np.divide(brain.data.shape, 2))
    around = other.grid.crop(tuple(slice(int(at - voxels / 2), int(at + voxels / 2)) for at in middle))
    turned = resample(brain, np.eye(4), around.with_spacing(2))  # to the other's axes, as the headers have them
    (moving, moving_frame), (fixed, fixed_frame) = _coarse(turned), _coarse(other)
    return fixed_frame @ np.linalg.inv(moving_frame @ _rigid_motion(fixed, moving))


def _rigid_motion(fixed: ants.ANTsImage, moving: ants.ANTsImage) -> np.ndarray:
    """The affine from the fixed image's space to the moving image's."""
    ants.config.set_ants_deterministic(True, seed_value=1)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # ANTs cannot parse every path
        result = ants.registration(
            fixed,
            moving,
            "Rigid",
            outprefix="./",
            aff_metric="mattes",
            aff_random_sampling_rate=1,
            aff_iterations=(40, 25, 15),
            aff_shrink_factors=(3, 2, 1),
            aff_smoothing_sigmas=(1.5, 1, 0),
        )
        transform = ants.read_transform(result["fwdtransforms"][0])
    matrix, centre = transform.parameters[:9].reshape(3, 3), transform.fixed_parameters
    return affines.from_matvec(matrix, transform.parameters[9:] + centre - matrix @ centre)


def _coarse(brain: Volume) -> tuple[ants.ANTsImage, np.ndarray]:
    """A small upright image for ANTs, so that the header's obliquity plays no part, and its frame in the world."""
    coarse = brain.crop(bounding_box(brain.data > 0)).at_spacing(SPACING_MM)
    data = np.pad(coarse.data / bright_level(coarse.data), 3).clip(0, 1)
    image = ants.from_numpy(data, origin=(-3 * SPACING_MM,) * 3, spacing=(SPACING_MM,) * 3)
    return image, coarse.affine @ np.diag([1 / SPACING_MM] * 3 + [1])
