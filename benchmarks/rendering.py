"""A T1w head rendered from a whole-head label map. Nothing here shares code with the training's painting.

The tissues are drawn on a 0.5 mm grid, with dura, the tentorium and veins as grey as cortex, and then read out at 1 mm
through k-space, with a coil's bias and Rician noise.
"""

from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import fft, ndimage

CSF, GREY = 0.2, 0.62  # of white matter
LEVELS = {
    0.01: (0,),
    0.07: (515,),
    CSF: (4, 5, 14, 15, 24, 43, 44, 72, 506),
    0.45: (136, 137, 163, 164, 502, 514),
    0.6: (25, 57, 30, 62),
    GREY: (3, 42, 17, 53, 18, 54),
    0.67: (8, 47, 11, 50, 26, 58),
    0.79: (12, 51, 10, 49),
    0.9: (13, 52, 16, 28, 60, 85, 512, 530),
    1.0: (2, 41, 7, 46),
    1.15: (516,),
    1.4: (511,),
}
MUSCLE = 0.55


def render(label_map: Path, seed: int) -> tuple[nib.Nifti1Image, np.ndarray]:
    """The head, and its labels on the same grid."""
    rng, source = np.random.default_rng(seed), nib.as_closest_canonical(nib.load(label_map))
    ids = np.asarray(source.dataobj).astype(int)
    [box] = ndimage.find_objects(ndimage.maximum_filter(np.isin(ids, (3, 42, 8, 47)), 45).view(np.uint8))
    ids = ids[box]

    def field(mm: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(rng.standard_normal(ids.shape, np.float32), mm)
        return noise / noise.std()

    tissue = np.full(ids.shape, MUSCLE, np.float32)
    for level, own in LEVELS.items():
        tissue[np.isin(ids, own)] = level
    to_skull = ndimage.distance_transform_edt((ids > 0) & (ids < 500))
    between = sum(ndimage.distance_transform_edt(~np.isin(ids, own)) for own in ((3, 42), (8, 47)))
    veins = np.hypot(field(3), field(3)) < 0.25
    tissue[(ids == 24) & ((to_skull < 1.3) | (between < 3) | veins)] = 0.9 * GREY
    tissue *= 1 + 0.025 * field(4) + 0.03 * field(0.8)
    image = _read_out(tissue) * np.exp(0.1 * field(25))
    image = np.hypot(*(0.025 * rng.standard_normal((2, *ids.shape)) + [image, 0 * image]))
    return nib.Nifti1Image((600 * image).astype(np.int16), source.slicer[box].affine), ids


def _read_out(tissue: np.ndarray) -> np.ndarray:
    """The middle of k-space of the voxels split in eight, which rings at edges as a scan does."""
    for axis, size in enumerate(tissue.shape):
        spectrum = fft.rfft(tissue.repeat(2, axis), axis=axis).take(range(size // 2 + 1), axis)
        waves = np.expand_dims(fft.rfftfreq(size), [other for other in range(3) if other != axis])
        tissue = fft.irfft(spectrum * np.exp(0.5j * np.pi * waves - 2 * waves**2), size, axis) / 2
    return tissue
