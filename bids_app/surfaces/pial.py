"""The pial surface: the white surface, moved out until the tissue ends or its distance from the white stops growing.

The second happens where a sulcus's banks touch.
"""

import numpy as np

from bids_app.anatomy.thickness import nearest_points
from bids_app.image.interpolation import interpolate, value_at
from bids_app.image.jit import jit
from bids_app.image.vectors import ZERO, dot, minus, plus, row, set_row
from bids_app.surfaces.fields import sharpened
from bids_app.surfaces.filling import Filled
from bids_app.surfaces.mesh import Mesh, directions, flatness_of, lengths
from bids_app.surfaces.untangling import innermost

STEPS = 24
LEVEL = 0.38  # of the sharpened probability, which lies on FreeSurfer's pial surface in the training people
LEAST_SLOPE = 0.45  # of the distance from the white surface, along the normal
SPRING, TETHER, STIFFNESS = 0.8, 0.015, 0.1  # towards the neighbours, towards the white vertex, and against bending


def pial_surface(mesh: Mesh, white: np.ndarray, filled: Filled, thickness: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Points in voxels. `thickness` is only a first guess, and `free` falls to 0 on the medial wall."""
    start = innermost(mesh, white)
    normals = directions(mesh.smooth(mesh.normals(white), 2))
    outer, distance = sharpened(filled.outer), _distance(white, normals, filled.inner > 0.5)
    room = 1.3 * interpolate(distance, white + 0.7 * thickness[:, None] * normals).clip(min=0)
    guess = np.minimum(0.7 * thickness, room)
    points = start + (free * np.minimum(guess, mesh.smooth(guess, 2)))[:, None] * normals
    for _ in range(STEPS):
        _step(
            points, mesh.normals(points), mesh.neighbours.indptr, mesh.neighbours.indices, start, free, outer, distance
        )
    return points


@jit
def _step(
    points: np.ndarray,
    normals: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    anchors: np.ndarray,
    free: np.ndarray,
    outer: np.ndarray,
    distance: np.ndarray,
) -> None:
    pulls, bends = np.empty_like(points), np.empty(len(points))
    for vertex in range(len(points)):
        total = ZERO
        for corner in range(starts[vertex], starts[vertex + 1]):
            total = plus(total, minus(row(points, neighbours[corner]), row(points, vertex)), 1.0)
        set_row(pulls, vertex, plus(ZERO, total, 1 / (starts[vertex + 1] - starts[vertex])))
        bends[vertex] = dot(row(pulls, vertex), row(normals, vertex))
    for vertex in range(len(points)):
        here, normal, bend = row(points, vertex), row(normals, vertex), bends[vertex]
        agreement, around, share = 0.0, 0.0, 1 / (starts[vertex + 1] - starts[vertex])
        for corner in range(starts[vertex], starts[vertex + 1]):
            agreement += share * dot(normal, row(normals, neighbours[corner]))
            around += share * bends[neighbours[corner]]
        ahead, behind = value_at(distance, plus(here, normal, 0.5)), value_at(distance, plus(here, normal, -0.5))
        rise = min(value_at(outer, here) - LEVEL, (ahead - behind - LEAST_SLOPE) / 2)
        rise = min(max(rise, -(ahead + behind) / 4, -0.3), 0.3)
        slide = plus(plus(ZERO, row(pulls, vertex), SPRING), minus(row(anchors, vertex), here), TETHER)
        rise += STIFFNESS * (bend - around + max(bend, 0.0)) - dot(slide, normal)
        if bend > 0 or rise < 0:  # a crease must not fold over
            rise *= flatness_of(agreement)
        set_row(points, vertex, plus(here, plus(slide, normal, rise), free[vertex]))


def _distance(white: np.ndarray, normals: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Millimetres outside the white surface, to each voxel's nearest vertex."""
    nearest = nearest_points(white, normals, inside.shape)
    reached, field = np.nonzero(nearest >= 0), np.full(nearest.shape, 7, np.float32)
    field[reached] = lengths(np.stack(reached, axis=1) - white[nearest[reached]])
    return np.where(inside, -np.minimum(field, 1.2), field)
