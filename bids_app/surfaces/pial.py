"""The pial surface: the white surface, moved out until the tissue ends or its distance from the white stops growing.

The second happens where a sulcus's banks touch. Each force has a resting place, so more steps change nothing.
"""

import numpy as np

from bids_app.anatomy.thickness import nearest_points
from bids_app.surfaces.fields import interpolate, sharpened
from bids_app.surfaces.filling import Filled
from bids_app.surfaces.mesh import Mesh, along, directions, lengths
from bids_app.surfaces.untangling import innermost

STEPS = 24
LEVEL = 0.38  # of the sharpened probability, which lies on FreeSurfer's pial surface in the training people
LEAST_SLOPE = 0.45  # of the distance from the white surface, along the normal
SPRING, TETHER, STIFFNESS = 0.8, 0.015, 0.1  # towards the neighbours, towards the white vertex, and against bending


def pial_surface(mesh: Mesh, white: np.ndarray, filled: Filled, thickness: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Points in voxels. `thickness` is only a first guess, and `free` falls to 0 on the medial wall."""
    start, free = innermost(mesh, white), free[:, None]
    normals = directions(mesh.smooth(mesh.normals(white), 2))
    outer, distance = sharpened(filled.outer), _distance(white, normals, filled.inner > 0.5)
    room = 1.3 * interpolate(distance, white + 0.7 * thickness[:, None] * normals).clip(min=0)
    guess = np.minimum(0.7 * thickness, room)
    points = start + free * np.minimum(guess, mesh.smooth(guess, 2))[:, None] * normals
    for _ in range(STEPS):
        normals, pull = mesh.normals(points), mesh.neighbours @ points - points
        ahead, behind = (interpolate(distance, points + mm * normals) for mm in (0.5, -0.5))
        rise = np.minimum(interpolate(outer, points) - LEVEL, (ahead - behind - LEAST_SLOPE) / 2)
        rise = np.maximum(rise, -(ahead + behind) / 4).clip(-0.3, 0.3)
        slide, bend = SPRING * pull + TETHER * (start - points), along(pull, normals)
        rise += STIFFNESS * (bend - mesh.neighbours @ bend + bend.clip(min=0)) - along(slide, normals)
        rise *= np.where((bend > 0) | (rise < 0), mesh.flatness(normals), 1)  # a crease must not fold over
        points += free * (slide + rise[:, None] * normals)
    return points


def _distance(white: np.ndarray, normals: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Millimetres outside the white surface, to each voxel's nearest vertex."""
    nearest = nearest_points(white, normals, inside.shape)
    reached, field = np.nonzero(nearest >= 0), np.full(nearest.shape, 7, np.float32)
    field[reached] = lengths(np.stack(reached, axis=1) - white[nearest[reached]])
    return np.where(inside, -np.minimum(field, 1.2), field)
