"""The maps in which the surfaces are placed."""

import numpy as np
from scipy import ndimage


def sharpened(probability: np.ndarray, amount: float = 1) -> np.ndarray:
    """With the thin blades and narrow sulci that interpolation between voxels would round off."""
    return (probability + amount * (probability - ndimage.gaussian_filter(probability, 1, truncate=2))).clip(0, 1)
