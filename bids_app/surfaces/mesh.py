"""Closed triangle meshes. Points are (vertices, 3) arrays kept apart, since a hemisphere's surfaces share one mesh."""

from functools import cached_property

import numpy as np
from scipy import sparse

from bids_app.image.jit import jit
from bids_app.surfaces.vectors import cross, minus, plus, row, set_row, unit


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
        """1 where a vertex's normal is within 30° of its neighbours', and 0 from about 50°."""
        return (4 * along(normals, self.neighbours @ normals) - 2.5).clip(0, 1)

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
        first, second, third = row(points, faces[face, 0]), row(points, faces[face, 1]), row(points, faces[face, 2])
        set_row(normals, face, cross(minus(second, first), minus(third, first)))
    return normals


@jit
def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals, sides = np.zeros_like(points), _face_normals(points, faces)
    for face in range(len(faces)):
        side = unit(row(sides, face))
        for corner in range(3):
            set_row(normals, faces[face, corner], plus(row(normals, faces[face, corner]), side, 1.0))
    for vertex in range(len(points)):
        set_row(normals, vertex, unit(row(normals, vertex)))
    return normals
