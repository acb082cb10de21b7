"""Cortex of known thickness, with exact partial volumes."""

import numpy as np

from bids_app.volume import Volume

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
