"""Closed triangle meshes. Points are (vertices, 3) arrays kept apart, since a hemisphere's surfaces share one mesh."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bids_app.image.jit import inlined, jit
from bids_app.image.vectors import Vector, cross, minus, plus, row, set_row, unit


class Mesh:
    def __init__(self, faces: np.ndarray) -> None:
        """Each face runs anticlockwise, seen from outside."""
        self.faces = np.ascontiguousarray(faces, np.int32)
        self.size = int(self.faces.max()) + 1

    @cached_property
    def rings(self) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `ring`. Vertex v has the rows from starts[v] to starts[v + 1], one for each of its faces:
        the vertex ahead in that face, the vertex behind, and v's place in the flattened faces.
        """
        starts = np.zeros(self.size + 1, np.int32)
        np.cumsum(np.bincount(self.faces.ravel()), out=starts[1:])
        return starts, _sorted_corners(self.faces, starts[:-1].copy())

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """Multiplying by it gives each vertex the mean of its neighbours."""
        starts, ring = self.rings
        weights = np.repeat(1 / np.diff(starts).astype(np.float32), np.diff(starts))
        return sparse.csr_array((weights, ring[:, 0].copy(), starts), (self.size, self.size))

    @cached_property
    def _half_step(self) -> sparse.csr_array:
        return (3 * self.neighbours + sparse.eye_array(self.size, dtype=np.float32)) / np.float32(4)

    @property
    def euler_number(self) -> int:
        return self.size - len(self.faces) // 2

    def smooth(self, values: np.ndarray, times: int) -> np.ndarray:
        for _ in range(times):
            values = self._half_step @ values
        return values

    def normals(self, points: np.ndarray) -> np.ndarray:
        return _normals(points, self.faces)

    def face_areas(self, points: np.ndarray) -> np.ndarray:
        return lengths(_face_normals(points, self.faces)) / 2

    def vertex_areas(self, points: np.ndarray) -> np.ndarray:
        """A third of each face around the vertex."""
        return np.bincount(self.faces.ravel(), np.repeat(self.face_areas(points) / 3, 3))

    def folds(self, sphere: np.ndarray) -> int:
        """The faces that look into a sphere about the origin."""
        return len(self.faces) - int((along(_face_normals(sphere, self.faces), sphere[self.faces[:, 0]]) > 0).sum())

    def flatness(self, normals: np.ndarray) -> np.ndarray:
        return flatness_of(along(normals, self.neighbours @ normals))

    def curvature(self, points: np.ndarray) -> np.ndarray:
        """Mean curvature per mm, positive in sulci, a little smoothed."""
        starts, ring = self.rings
        edges = points[ring[:, 0]] - np.repeat(points, np.diff(starts), axis=0)
        spread = np.add.reduceat(along(edges, edges), starts[:-1]) / np.diff(starts)
        rise = along(self.neighbours @ points - points, self.normals(points))
        return 2 * self.smooth(rise, 3) / self.smooth(spread, 3)


def along(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, directions)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(along(vectors, vectors))


def directions(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)[:, None]


@jit
def flatness_of(agreement: Any) -> Any:
    """From a normal's mean cosine with its neighbours': 1 within 30°, and 0 from about 50°."""
    return np.minimum(np.maximum(4 * agreement - 2.5, 0), 1)


@jit
def _sorted_corners(faces: np.ndarray, places: np.ndarray) -> np.ndarray:
    ring = np.empty((faces.size, 3), np.int32)
    for face in range(len(faces)):
        for corner in range(3):
            place = places[faces[face, corner]]
            places[faces[face, corner]] += 1
            ring[place, 0], ring[place, 1] = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            ring[place, 2] = 3 * face + corner
    return ring


@jit
def _face_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Twice as long as the faces' areas."""
    normals = np.empty((len(faces), 3))
    for face in range(len(faces)):
        set_row(normals, face, _face_normal(points, row(faces, face)))
    return normals


@inlined
def _face_normal(points: np.ndarray, face: tuple[int, int, int]) -> Vector:
    first = row(points, face[0])
    return cross(minus(row(points, face[1]), first), minus(row(points, face[2]), first))


@jit
def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(points)
    for face in range(len(faces)):
        side = unit(_face_normal(points, row(faces, face)))
        for corner in row(faces, face):
            set_row(normals, corner, plus(row(normals, corner), side, 1.0))
    for vertex in range(len(points)):
        set_row(normals, vertex, unit(row(normals, vertex)))
    return normals
