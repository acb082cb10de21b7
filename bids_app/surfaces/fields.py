"""Between points and the voxels of a 1 mm grid."""

import numpy as np
from scipy import ndimage

from bids_app.image.jit import jit


def sharpened(probability: np.ndarray, amount: float = 1) -> np.ndarray:
    """With the thin blades and narrow sulci that interpolation between voxels would round off."""
    return (probability + amount * (probability - ndimage.gaussian_filter(probability, 1, truncate=2))).clip(0, 1)


@jit
def interpolate(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Trilinear, and several times quicker than SciPy's. Beyond the array, the nearest value holds."""
    values = np.zeros(len(points))
    for index in range(len(points)):
        x = min(max(0.0, points[index, 0]), field.shape[0] - 1.001)
        y = min(max(0.0, points[index, 1]), field.shape[1] - 1.001)
        z = min(max(0.0, points[index, 2]), field.shape[2] - 1.001)
        for i in range(int(x), int(x) + 2):
            for j in range(int(y), int(y) + 2):
                low, high = field[i, j, int(z)], field[i, j, int(z) + 1]
                values[index] += (low + (z - int(z)) * (high - low)) * (1 - abs(x - i)) * (1 - abs(y - j))
    return values
