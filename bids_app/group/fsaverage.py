"""Nilearn's fsaverage5 as one mesh, the left hemisphere and then the right, and its parcels."""

from functools import cache

import numpy as np
from nilearn import datasets

from bids_app.schema.legends import DEFAULT_ATLAS, volume_ids
from bids_app.stats.mesh import Mesh
from bids_app.surfaces.atlas import shipped_atlas
from bids_app.surfaces.fsaverage import SIDES, VERTICES


@cache
def load_mesh(surface: str) -> Mesh:
    left, right = (datasets.load_fsaverage("fsaverage5")[surface].parts[side] for side in SIDES.values())
    points = np.vstack([left.coordinates, right.coordinates]).astype(float)
    return Mesh(points, np.vstack([left.faces, right.faces + VERTICES]))


@cache
def load_parcels() -> np.ndarray:
    """FreeSurfer's id of each vertex's most probable parcel; 0 on the medial wall."""
    return volume_ids([shipped_atlas(DEFAULT_ATLAS, hemi)[0].argmax(axis=1) for hemi in SIDES], DEFAULT_ATLAS).astype(
        int
    )
