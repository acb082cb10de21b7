"""Drawing a mesh on the sphere towards fsaverage, by its sulcal depth, its curvature and the network's parcels."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from bids_app.surfaces import fsaverage
from bids_app.surfaces.atlas import shipped_atlas
from bids_app.surfaces.mesh import along, directions
from bids_app.surfaces.sphere import Embedding

SULC, CURV, PARCEL = 1.1, 0.6, 2.2  # the features' weights
GAIN = 4.0  # of the features against the mesh's own shape
OUTLIER = 4.0  # a squared mismatch at which a vertex counts half
SMOOTHING = 6000  # passes over the template, times the mesh's vertices


class Template:
    """The features on fsaverage5. A parcel's feature is its centre, so that a mismatch also says which way to go."""

    def __init__(self, hemi: str, parcels: np.ndarray) -> None:
        """`parcels` is (vertices, parcels): their probabilities."""
        self.sphere = fsaverage.sphere()
        self.centres = directions(parcels.T @ self.sphere.points + 1e-9)
        self.features = np.c_[fsaverage.folding(hemi), parcels @ self.centres].astype(np.float32)
        self.smoothed = cache(self._smoothed)

    def turn(self, sphere: np.ndarray, features: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """The rotated points, whose parcels lie nearest to the template's."""
        return Rotation.align_vectors(features[:, 2:], sphere, areas)[0].apply(sphere)

    def attract(self, embedding: Embedding, sphere: np.ndarray, features: np.ndarray, areas: np.ndarray) -> None:
        """Gauss-Newton steps, in place. The template is as smooth as the mesh is coarse."""
        size = len(sphere)
        target, features = self.smoothed(round(SMOOTHING / size)), _standardised(features)
        weights = np.array([SULC, CURV * min(size / 8000, 1), PARCEL, PARCEL, PARCEL])
        faces, gains = np.full(size, -1), GAIN * 4 * np.pi * areas / areas.sum()
        for _ in range(np.clip(15_000 // size, 3, 20)):
            there = (self.sphere.interpolation(sphere, faces) @ target).reshape(size, -1, 4)
            there[:, :, 0] -= features
            there *= weights[:, None]
            trust = gains / (1 + along(there[:, :, 0], there[:, :, 0]) / OUTLIER)
            embedding.relax(sphere, 2, there.transpose(0, 2, 1) @ there[:, :, 1:] * trust[:, None, None])

    def _smoothed(self, passes: int) -> np.ndarray:
        """(vertices, features × 4): each feature, then its gradient."""
        mean, points = self.sphere.mesh.neighbours, self.sphere.points
        values = _standardised(self.sphere.mesh.smooth(self.features, passes))
        middle = mean @ points
        spread = 1 - along(middle, points)[:, None]
        slopes = [(mean @ (values * points[:, [n]]) - mean @ values * middle[:, [n]]) / spread for n in range(3)]
        return np.stack([values, *slopes], axis=2).reshape(len(points), -1).astype(np.float32)


@cache
def shipped_template(hemi: str) -> Template:
    return Template(hemi, shipped_atlas("DK", hemi)[0])


def _standardised(features: np.ndarray) -> np.ndarray:
    """With depth and curvature in units of their SD."""
    folding = features[:, :2]
    return np.c_[(folding - folding.mean(axis=0)) / (folding.std(axis=0) + 1e-9), features[:, 2:]]
