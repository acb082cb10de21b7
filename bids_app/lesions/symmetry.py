"""The plane between the hemispheres. What lies across it shows how a place would look without a tumour."""

import numpy as np
import torch
from nibabel import affines
from scipy import ndimage, optimize

from bids_app.image.sampling import sample
from bids_app.networks.inference import transformed
from bids_app.volume import Volume

SPACING_MM = 5.0


def find_reflection(brain: Volume) -> np.ndarray:
    """The reflection, in world mm, that best maps a standardised brain in RAS+ axis order onto itself."""
    coarse = brain.like(np.minimum(brain.data, 1)).at_spacing(SPACING_MM)  # a bright tumour must not count
    image = torch.from_numpy(ndimage.gaussian_filter(coarse.data, 0.6))
    points = (image > 0.3).nonzero()[::2]
    values, centre = image[*points.T], points.float().mean(0).numpy()

    def reflection(plane: np.ndarray) -> np.ndarray:
        normal = np.array([10, *plane[1:]]) / np.linalg.norm([10, *plane[1:]])
        return affines.from_matvec(np.eye(3) - 2 * np.outer(normal, normal), 2 * (normal @ centre + plane[0]) * normal)

    def mismatch(plane: np.ndarray) -> np.ndarray:
        return (sample(image[None], transformed(reflection(plane), points.float()))[0] - values).numpy()

    def slopes(plane: np.ndarray) -> np.ndarray:
        return np.stack([mismatch(plane + step) - mismatch(plane - step) for step in np.eye(3) / 20], axis=1) * 10

    best = optimize.least_squares(mismatch, np.zeros(3), slopes, max_nfev=30).x
    return coarse.affine @ reflection(best) @ np.linalg.inv(coarse.affine)
