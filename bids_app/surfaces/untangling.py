"""Moving the white and pial surfaces only where their faces cross."""

import numpy as np

from bids_app.image.jit import jit
from bids_app.image.vectors import Vector, plus, row
from bids_app.surfaces.crossings import crossing_faces
from bids_app.surfaces.mesh import Mesh, along, lengths

ROUNDS = 24
PIAL_TRIES = 8  # at a vertex, before the white surface is smoothed there too
RETREAT_MM = 0.03  # times the square of the tries
LEAST_GAP_MM = 0.05  # between the surfaces, even on the medial wall
NEAR_MM = 3.0
CELLS = 64  # of that size, along each axis


def innermost(mesh: Mesh, white: np.ndarray) -> np.ndarray:
    """The pial surface where there is no cortex."""
    return white + LEAST_GAP_MM * mesh.normals(white)


def untangle(mesh: Mesh, white: np.ndarray, pial: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Both surfaces, and the number of their faces that still cross.

    The pial surface is smoothed, and gives way towards the white more each time.
    """
    both, faces = np.concatenate([white, pial]), np.concatenate([mesh.faces, mesh.faces + mesh.size])
    (white, pial), tries, normals = np.split(both, 2), np.zeros(mesh.size, int), mesh.normals(white)
    crossing = faces[crossing_faces(both, faces)]
    best, fewest = both.copy(), len(crossing)
    for _ in range(ROUNDS):
        if not len(rows := np.unique(crossing % mesh.size)):
            break
        rows = np.union1d(rows, mesh.neighbours[rows[tries[rows] % 2 == 1]].indices)
        tries[rows] += 1
        if len(stuck := rows[tries[rows] > PIAL_TRIES]):
            _relax(mesh, white, stuck)
            normals = mesh.normals(white)
        _relax(mesh, pial, rows)
        offsets, outward = pial[rows] - white[rows], normals[rows]
        offsets -= along(offsets, outward).clip(max=LEAST_GAP_MM)[:, None] * outward
        kept = (1 - RETREAT_MM * tries[rows] ** 2 / (lengths(offsets) + 1e-9)).clip(min=0)
        pial[rows] = white[rows] + kept[:, None] * offsets + LEAST_GAP_MM * outward
        ring = np.unique(mesh.neighbours[rows].indices)
        near = faces.compress(near_faces(both, faces, np.r_[ring, ring + mesh.size]), axis=0)
        crossing = near[crossing_faces(both, near)]
        if len(crossing) < fewest:
            best[:], fewest = both, len(crossing)
    return best[: mesh.size], best[mesh.size :], fewest


def _relax(mesh: Mesh, points: np.ndarray, rows: np.ndarray) -> None:
    mean = mesh.neighbours[rows]
    for _ in range(3):
        points[rows] += 0.6 * (mean @ points - points[rows])


@jit
def near_faces(points: np.ndarray, faces: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A mask of the faces in the same or the next coarse cell as any of these points. Cells repeat, harmlessly."""
    marked, near = np.zeros((CELLS, CELLS, CELLS), np.bool_), np.empty(len(faces), np.bool_)
    for index in rows:
        for i, j, k in np.ndindex(3, 3, 3):
            marked[_cell(plus(row(points, index), (i - 1.0, j - 1.0, k - 1.0), NEAR_MM))] = True
    for face in range(len(faces)):
        near[face] = marked[_cell(row(points, faces[face, 0]))]
    return near


@jit
def _cell(point: Vector) -> tuple[int, int, int]:
    x, y, z = plus((CELLS, CELLS, CELLS), point, 1 / NEAR_MM)
    return int(x) % CELLS, int(y) % CELLS, int(z) % CELLS
