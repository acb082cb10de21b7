"""From the white surfaces' vertices to the voxels of the cortex."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from bids_app.anatomy.thickness import nearest_points


def nearest_vertices(points: np.ndarray, normals: np.ndarray, where: np.ndarray) -> np.ndarray:
    """For each voxel of a 1 mm mask, the index of the nearest of these points, which are in voxels."""
    nearest = nearest_points(points, normals, where.shape)[where]
    missed = nearest < 0
    nearest[missed] = KDTree(points, balanced_tree=False).query(np.argwhere(where)[missed])[1]
    return nearest
