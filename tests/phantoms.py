"""Cortex of known thickness, with exact partial volumes."""

import numpy as np
from nibabel import affines
from scipy import ndimage

from bids_app.volume import Grid, Volume

FINE = 4


def _phantom(depth_of, thickness, spacing, size):
    """`depth_of` gives the distance outside the white surface. Returns white and cortex fractions."""
    shape = [round(size / step) for step in spacing]
    axes = [((np.arange(n * FINE) + 0.5) / FINE - n / 2) * step for n, step in zip(shape, spacing, strict=True)]
    depth = depth_of(*np.meshgrid(*axes, indexing="ij", sparse=True))

    def fraction(inside):
        blocks = inside.reshape(shape[0], FINE, shape[1], FINE, shape[2], FINE)
        return Volume(blocks.mean(axis=(1, 3, 5), dtype=np.float32), np.diag([*spacing, 1.0]))

    return fraction(depth < 0), fraction((depth >= 0) & (depth < thickness))


def shell(thickness, spacing=(1, 1, 1), radius=12):
    return _phantom(lambda x, y, z: np.sqrt((x - 0.3) ** 2 + y**2 + (z + 0.2) ** 2) - radius, thickness, spacing, 40)


def folds(thickness, sulcus, spacing=(1, 1, 1)):
    """Oblique blades of white matter whose banks lie `sulcus` mm apart; at 0 they touch."""
    blade, period = 3, 3 + 2 * thickness + sulcus

    def depth(x, y, z):
        return np.abs((0.9 * x + 0.35 * y + 0.26 * z) % period - period / 2) - blade / 2

    return _phantom(depth, thickness + 1e-6, spacing, 48)


def as_flair(head, *, tumour):
    """A simulated T1w head with FLAIR's contrast and 3 mm slices; and its tumour, in the right frontal lobe."""
    level = ndimage.gaussian_filter(head.data / 400, 0.6)
    flair = np.interp(level, [0, 0.2, 0.45, 0.68, 1, 1.4], [0, 0.15, 0.8, 1.2, 0.95, 1.1])
    x, y, z = np.ogrid[tuple(map(slice, level.shape))]
    lumps = 3 * np.sin(x / 6) * np.sin(y / 7) * np.sin(z / 5)
    inside = tumour * ((x - 112) ** 2 + (y - 130) ** 2 + (z - 112) ** 2 < (19 + lumps) ** 2)
    flair += ndimage.gaussian_filter(inside * 1.0, 1) * (1.8 + lumps / 20 - flair)
    grid = Grid((170, 206, 58), head.affine @ affines.from_matvec(np.diag([1, 1, 3]), [0, 0, 1]))
    scan, drawn = (head.like(data).on(grid) for data in (flair, inside))
    return scan.quantised(0.004, np.int16), drawn.like((drawn.data > 0.5).astype(np.uint8))
