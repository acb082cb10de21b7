"""Nilearn's fsaverage5 as one mesh, the left hemisphere and then the right, and its parcels."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from nilearn import datasets

from bids_app.stats.mesh import Mesh

VERTICES = 10242  # of a hemisphere
HEMISPHERES = {"L": "left", "R": "right"}
# The parcel of each vertex, model-labelled by scripts/label_surface.py.
SURFACE_LABELS = Path(__file__).parents[1] / "reports" / "fsaverage5_parcels.json"


@cache
def load_mesh(surface: str) -> Mesh:
    left, right = (datasets.load_fsaverage("fsaverage5")[surface].parts[side] for side in HEMISPHERES.values())
    points = np.vstack([left.coordinates, right.coordinates]).astype(float)
    return Mesh(points, np.vstack([left.faces, right.faces + VERTICES]))


@cache
def load_parcels() -> np.ndarray:
    """FreeSurfer's id for each vertex; 0 on the medial wall."""
    ids = json.loads(SURFACE_LABELS.read_bytes())
    return np.concatenate([ids[side] for side in HEMISPHERES.values()])
