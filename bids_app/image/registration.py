"""Affine registration to a template, and resampling."""

from functools import cache

import numpy as np

from bids_app.image import pose
from bids_app.image.conform import RAS
from bids_app.image.interpolation import affine_transform
from bids_app.io.images import load_volume
from bids_app.io.templates import Space, bundled_template
from bids_app.volume import Grid, Volume, in_c_order


@cache
def load_template(space: Space | None = None) -> Volume:
    """A template's brain in RAS+ axis order; by default the bundled one's."""
    image = load_volume(space.image if space else bundled_template()).oriented(RAS)
    inside = load_volume(space.mask).oriented(RAS).data > 0.5 if space and space.mask else 1
    return image.like(in_c_order(image.data * inside, np.float32, copy=False))


def register(brain: Volume, template: Volume) -> np.ndarray:
    """The affine from the scan's millimetres to the template's. Both are stripped and in RAS+ axis order."""
    return pose.fit_affine(brain, template)


def resample(volume: Volume, to_template: np.ndarray, grid: Grid, *, labels: bool = False) -> Volume:
    """The volume on a template's grid."""
    voxels = np.linalg.inv(to_template @ volume.affine) @ grid.affine
    data = affine_transform(volume.data, voxels, grid.shape, order=0 if labels else 1)
    return Volume(data.astype(volume.data.dtype) if labels else data, grid.affine)
