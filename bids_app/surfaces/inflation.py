"""The inflated surface, and sulcal depth: how far each vertex rises on the way (Fischl et al. 1999)."""

import numpy as np

from bids_app.surfaces.mesh import Mesh, along

PASSES_PER_VERTEX = 0.004  # smoothing reaches a distance that goes with the root of passes over vertices


def inflate(mesh: Mesh, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a coarse mesh. Depth is in mm, positive in sulci, with a mean of 0."""
    points, depth = points.copy(), np.zeros(mesh.size)
    for _ in range(round(PASSES_PER_VERTEX * mesh.size)):
        normals, pull = mesh.normals(points), 0.8 * (mesh.neighbours @ points - points)
        rise = along(pull, normals)
        points += pull - rise.mean() * normals
        depth += rise - rise.mean()
    return points, depth
