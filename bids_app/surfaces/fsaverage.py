"""FreeSurfer's template sphere, from Nilearn's fsaverage5, which has 10,242 vertices a hemisphere."""

from functools import cache

import numpy as np

from bids_app.io.gifti import load_arrays
from bids_app.io.templates import bundled_fsaverage
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.resampling import Sphere

VERTICES = 10242
SIDES = {"L": "left", "R": "right"}


@cache
def sphere(vertices: int = VERTICES) -> Sphere:
    """Of either hemisphere. fsaverage6 and fsaverage, with 40,962 and 163,842 vertices, are its subdivisions."""
    if vertices <= VERTICES:
        points, faces = load_arrays(bundled_fsaverage("sphere", "left"))
        return Sphere(Mesh(faces), points)
    coarse = sphere((vertices + 6) // 4)
    edges = np.sort(coarse.mesh.faces[:, [[0, 2], [1, 2], [0, 1]]].reshape(-1, 2)).astype(np.int64)
    _, first, which = np.unique(edges @ [vertices, 1], return_index=True, return_inverse=True)
    middles = coarse.mesh.size + first.argsort().argsort()[which]  # FreeSurfer numbers them as it meets them
    (a, b, c), (ac, bc, ab) = coarse.mesh.faces.T, middles.reshape(-1, 3).T
    faces = np.concatenate([np.c_[a, ab, ac], np.c_[ac, bc, c, ab, bc, ac, ab, b, bc].reshape(-1, 3)])
    return Sphere(Mesh(faces), np.concatenate([coarse.points, coarse.points[edges[np.sort(first)]].mean(axis=1)]))


def folding(hemi: str) -> np.ndarray:
    """(vertices, 2): sulcal depth and curvature."""
    return np.stack([load_arrays(bundled_fsaverage(kind, SIDES[hemi]))[0] for kind in ("sulc", "curv")], axis=1)
