"""From a white surface to fsaverage's sphere.

The mesh is decimated to a tetrahedron, which lies on the sphere without a fold, and its vertices are put back a step at
a time (Praun and Hoppe 2003). On the way each coarse mesh is drawn towards the template by its sulcal depth, its
curvature and the network's parcels, so that the registration runs from coarse to fine and never folds.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from bids_app.errors import UnusableScanError
from bids_app.surfaces import fsaverage
from bids_app.surfaces.decimation import TETRAHEDRON, Step, decimate
from bids_app.surfaces.inflation import inflate
from bids_app.surfaces.mesh import Mesh, along, directions
from bids_app.surfaces.sphere import Embedding, reinsert, tetrahedron

TURNED_AT, INFLATED_AT, FINEST = 250, 12_000, 14_000  # vertices
P = dict(sulc=1.2, curv=.7, parcel=4.0, gain=4, work=1.5e4, sweeps=2, sm=600, cap=4.)


@dataclass(frozen=True)
class Unfolded:
    """At every vertex."""

    sphere: np.ndarray  # of radius 1
    inflated: np.ndarray
    depth: np.ndarray  # mm


@dataclass
class Level:
    step: Step
    shape: np.ndarray
    amounts: np.ndarray  # area, then each feature times the area


class Template:
    """The features on fsaverage5. A parcel's feature is its centre, so that a mismatch also says which way to go."""

    def __init__(self, hemi: str, parcels: np.ndarray) -> None:
        """`parcels` is (vertices, parcels): their probabilities."""
        self.sphere = fsaverage.sphere(hemi)
        totals = parcels.T @ self.sphere.points
        self.centres = totals / (np.linalg.norm(totals, axis=1, keepdims=True) + 1e-9)
        self.features = np.c_[_standardised(fsaverage.folding(hemi)), parcels @ self.centres].astype(np.float32)
        self.smoothed = cache(self._smoothed)

    def _smoothed(self, passes: int) -> np.ndarray:
        """(vertices, features × 4): each feature, then its gradient."""
        mesh, points = self.sphere.mesh, self.sphere.points
        values = mesh.smooth(self.features, passes)
        values[:, :2] = _standardised(values[:, :2])
        middle = mesh.neighbours @ points
        spread = (1 - along(middle, points))[:, None]
        slopes = [
            mesh.neighbours @ (values * points[:, [axis]]) - mesh.neighbours @ values * middle[:, [axis]]
            for axis in range(3)
        ]
        return np.stack([values, *(slope / spread for slope in slopes)], axis=2).reshape(mesh.size, -1).astype(np.float32)


def unfold(mesh: Mesh, white: np.ndarray, curvature: np.ndarray, parcels: np.ndarray, template: Template) -> Unfolded:
    """`parcels` gives each vertex's column of the template's, with 0 for the medial wall."""
    areas = mesh.vertex_areas(white)
    areas += 0.2 * areas.mean()
    features = np.c_[np.ones(mesh.size), np.zeros(mesh.size), curvature, template.centres[parcels]]
    levels, shape, amounts, carried = [], white, features * areas[:, None], None
    while mesh.size > TETRAHEDRON:
        if carried is None and mesh.size < INFLATED_AT:
            shape, depth = inflate(mesh, shape)
            amounts[:, 1], carried = depth * amounts[:, 0], np.c_[depth, shape]
        smallest = np.argsort((amounts[:, 0] * 4 / amounts[:, 0].mean()).clip(max=255).astype(np.uint8), kind="stable")
        step = decimate(mesh, shape, smallest[: max(int(0.8 * mesh.size), 30)])
        if step.kept.all():
            raise UnusableScanError("the white surface could not be mapped to a sphere")
        levels.append(Level(step, shape, amounts))
        mesh, shape, amounts = step.coarse, shape[step.kept], step.coarsen(amounts)

    assert carried is not None
    sphere, turned = tetrahedron(mesh), False
    for level in reversed(levels):
        step, areas = level.step, level.amounts[:, 0]
        sphere, embedding = reinsert(step, sphere), Embedding(step.fine, level.shape, areas)
        embedding.relax(sphere, 2, only=np.flatnonzero(~step.kept))
        if len(carried) < len(sphere):
            carried = step.refine(carried)
            level.amounts[:, 1] = carried[:, 0] * areas
        if len(sphere) < TURNED_AT:
            embedding.relax(sphere, 30)
        elif len(sphere) < FINEST:
            features = level.amounts[:, 1:] / areas[:, None]
            if not turned:
                there = template.sphere.points[np.argmax(directions(features[:, 2:]) @ template.sphere.points.T, axis=1)]
                sphere, turned = Rotation.align_vectors(there, sphere, areas)[0].apply(sphere), True
            _register(embedding, sphere, features, areas, template)
        else:
            embedding.relax(sphere, 1)
    return Unfolded(sphere, carried[:, 1:], carried[:, 0])


def _register(
    embedding: Embedding, sphere: np.ndarray, features: np.ndarray, areas: np.ndarray, template: Template
) -> None:
    """Gauss-Newton steps on the features' squared differences."""
    target = template.smoothed(round(P['sm'] * 10 / len(sphere)))
    weights = np.array([P['sulc'], P['curv'] * min(len(sphere) / 8000, 1), *3 * [P['parcel']]])
    features = np.c_[_standardised(features[:, :2]), features[:, 2:]]
    faces, scale = np.full(len(sphere), -1), P['gain'] * 4 * np.pi * areas / areas.sum()
    for _ in range(int(np.clip(P['work'] / len(sphere), 3, 20))):
        there = (template.sphere.interpolation(sphere, faces) @ target).reshape(len(sphere), -1, 4)
        there[:, :, 0] -= features
        there *= weights[:, None]
        trust = scale / (1 + along(there[:, :, 0], there[:, :, 0]) / P['cap'])
        pulls = there.transpose(0, 2, 1) @ there[:, :, 1:] * trust[:, None, None]
        embedding.relax(sphere, P['sweeps'], pulls)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
