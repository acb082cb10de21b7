"""Our maps at FreeSurfer's exact white-surface points, which are given as (n, 3) coordinates of 1 mm voxels."""

import numpy as np
from scipy import ndimage

STEPS = np.arange(-3, 3.01, 0.05)  # mm


def white_offsets(white: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mm from each point, out along the normal, to where the probability is one half; at most 3."""
    slopes = np.gradient(ndimage.gaussian_filter(white, 0.8))
    normals = -np.stack([ndimage.map_coordinates(slope, points.T, order=1) for slope in slopes])
    normals /= np.linalg.norm(normals, axis=0) + 1e-9
    inside = ndimage.map_coordinates(white, points.T[..., None] + normals[..., None] * STEPS, order=1) > 0.5
    places = np.where(np.diff(inside), STEPS[1:] - 0.025, 3)
    return np.take_along_axis(places, np.abs(places).argmin(axis=1)[:, None], 1)[:, 0]


def thickness_at(thickness: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The map is zero outside the cortex, so only the cortex voxels around each point count. NaN if there are none."""
    total, weight = (
        ndimage.map_coordinates(data, points.T, float, order=1) for data in (thickness, 1.0 * (thickness > 0))
    )
    return total / np.where(weight > 0, weight, np.nan)
