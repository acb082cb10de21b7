"""Registration: affine to a template, and rigid between two contrasts."""

import tempfile
from contextlib import chdir
from functools import cache

import ants
import numpy as np
from nibabel import affines
from scipy import ndimage

from bids_app.image import pose
from bids_app.image.conform import RAS, bright_level
from bids_app.io.images import load_volume
from bids_app.io.templates import Space, bundled_template
from bids_app.volume import Grid, Volume, bounding_box

SPACING_MM = 5.0


@cache
def load_template(space: Space | None = None) -> Volume:
    """A template's brain in RAS+ axis order; by default the bundled one's."""
    image = load_volume(space.image if space else bundled_template()).oriented(RAS)
    return (
        image.like(image.data * (load_volume(space.mask).oriented(RAS).data > 0.5)) if space and space.mask else image
    )


def register(brain: Volume, template: Volume) -> np.ndarray:
    """The affine from the scan's millimetres to the template's. Both are stripped and in RAS+ axis order."""
    return pose.fit_affine(brain, template)


def register_rigidly(brain: Volume, other: Volume) -> np.ndarray:
    """The motion from one scan's millimetres to those of another contrast's scan of the same brain."""
    voxels = np.linalg.norm(brain.affine[:3, :3] @ np.diag(brain.data.shape)) / other.grid.spacing.min()
    middle = affines.apply_affine(np.linalg.inv(other.affine) @ brain.affine, np.divide(brain.data.shape, 2))
    around = other.grid.crop(tuple(slice(int(at - voxels / 2), int(at + voxels / 2)) for at in middle))
    turned = resample(brain, np.eye(4), around.with_spacing(2))  # to the other's axes, as the headers have them
    (moving, moving_frame), (fixed, fixed_frame) = _coarse(turned), _coarse(other)
    return fixed_frame @ np.linalg.inv(moving_frame @ _rigid_motion(fixed, moving))


def resample(volume: Volume, to_template: np.ndarray, grid: Grid, *, labels: bool = False) -> Volume:
    """The volume on a template's grid."""
    voxels = np.linalg.inv(to_template @ volume.affine) @ grid.affine
    data = ndimage.affine_transform(volume.data, voxels, output_shape=grid.shape, order=0 if labels else 1)
    return Volume(data, grid.affine)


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
