"""From a white surface to the inflated one, and to fsaverage's sphere.

The mesh is decimated to a tetrahedron, which lies on the sphere without a fold, and its vertices are put back a step at
a time (Praun and Hoppe 2003). On the way each coarse mesh is drawn towards the template, so that the registration runs
from coarse to fine and never folds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.surfaces.decimation import TETRAHEDRON, Step, decimate
from bids_app.surfaces.inflation import inflate
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.registration import Template
from bids_app.surfaces.sphere import Embedding, reinsert, tetrahedron

REGISTERED = range(250, 14_000)  # the sizes of mesh, in vertices
INFLATED_BELOW = 12_000
MOST_STEPS = 200


@dataclass(frozen=True)
class Unfolded:
    sphere: np.ndarray  # of radius 1
    inflated: np.ndarray  # with the white surface's area
    depth: np.ndarray  # mm


def unfold(mesh: Mesh, white: np.ndarray, curvature: np.ndarray, parcels: np.ndarray, template: Template) -> Unfolded:
    """`parcels` is (vertices, parcels): their probabilities, in the template's columns."""
    areas = mesh.vertex_areas(white)
    areas += 0.2 * areas.mean()  # so that no face on the sphere is tiny
    fine = list(_decimated(mesh, white, areas, INFLATED_BELOW))
    middle, shape, shares = fine[-1].coarser() if fine else (mesh, white, areas)
    inflated, depth = inflate(middle, shape)
    levels = fine + list(_decimated(middle, inflated, shares, TETRAHEDRON + 1))
    for level in reversed(fine):
        inflated, depth = level.step.refine(inflated), level.step.refine(depth)

    amounts = [np.c_[depth, curvature, parcels @ template.centres] * areas[:, None]]
    for level in levels[:-1]:
        amounts.append(level.step.coarsen(amounts[-1]))
    sphere = tetrahedron(levels[-1].step.coarse)
    for level, own in zip(reversed(levels), reversed(amounts), strict=True):
        features, first = own / level.areas[:, None], len(sphere) < REGISTERED.start
        sphere, embedding = reinsert(level.step, sphere), Embedding(level.step.fine, level.shape, level.areas)
        embedding.relax(sphere, 2, only=np.flatnonzero(~level.step.kept))
        if len(sphere) in REGISTERED:
            sphere = template.turn(sphere, features, level.areas) if first else sphere
            template.attract(embedding, sphere, features, level.areas)
        else:
            embedding.relax(sphere, 30 if first else 1)
    inflated = mesh.smooth(inflated, 4)
    centre, scale = inflated.mean(axis=0), np.sqrt(mesh.face_areas(white).sum() / mesh.face_areas(inflated).sum())
    return Unfolded(sphere, centre + scale * (inflated - centre), mesh.smooth(depth, 2))


@dataclass(frozen=True)
class _Level:
    step: Step
    shape: np.ndarray  # the points of the step's finer mesh
    areas: np.ndarray  # of the white surface, that each of them stands for

    def coarser(self) -> tuple[Mesh, np.ndarray, np.ndarray]:
        return self.step.coarse, self.shape[self.step.kept], self.step.coarsen(self.areas)


def _decimated(mesh: Mesh, shape: np.ndarray, areas: np.ndarray, below: int) -> Iterator[_Level]:
    """Until the mesh has fewer vertices than `below`. Those that stand for least area go first."""
    for _ in range(MOST_STEPS):
        if mesh.size < below:
            return
        order = np.argsort((4 * areas / areas.mean()).clip(max=255).astype(np.uint8), kind="stable")
        step = decimate(mesh, shape, order[: max(int(0.8 * mesh.size), 30)])
        yield (level := _Level(step, shape, areas))
        mesh, shape, areas = level.coarser()
    raise UnusableScanError("the white surface could not be mapped to a sphere")
