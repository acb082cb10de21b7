"""Nilearn's fsaverage5: FreeSurfer's template, with 10,242 vertices a hemisphere."""

from functools import cache

import numpy as np

from bids_app.io.gifti import load_arrays
from bids_app.io.templates import bundled_fsaverage
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.resampling import Sphere

SIDES = {"L": "left", "R": "right"}


@cache
def sphere(hemi: str) -> Sphere:
    points, faces = load_arrays(bundled_fsaverage("sphere", SIDES[hemi]))
    return Sphere(Mesh(faces), points)


def folding(hemi: str) -> np.ndarray:
    """(vertices, 2): sulcal depth and curvature."""
    return np.stack([load_arrays(bundled_fsaverage(kind, SIDES[hemi]))[0] for kind in ("sulc", "curv")], axis=1)
