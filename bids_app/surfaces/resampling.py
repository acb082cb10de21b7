"""Values from one mesh on the sphere to another."""

from functools import cached_property

import numpy as np
from scipy import sparse

from bids_app.image.jit import jit
from bids_app.image.vectors import cross, dot, row, set_row
from bids_app.surfaces.mesh import Mesh, directions

NATIVE_VERTICES = 100_000
LONGEST_WALK = 5000  # faces
CELLS = 48  # along each axis


class Sphere:
    """A mesh without folds, with its points on the unit sphere."""

    def __init__(self, mesh: Mesh, points: np.ndarray) -> None:
        self.mesh, self.points = mesh, directions(np.ascontiguousarray(points, float))

    @classmethod
    def facing_out(cls, mesh: Mesh, points: np.ndarray) -> "Sphere":
        """For someone else's mesh, whose faces may run either way."""
        return cls(Mesh(mesh.faces[:, ::-1]) if 2 * mesh.folds(points) > len(mesh.faces) else mesh, points)

    @cached_property
    def _across(self) -> np.ndarray:
        return _faces_across(self.mesh.faces, *self.mesh.rings)

    @cached_property
    def _signposts(self) -> np.ndarray:
        """A face in each cell of a grid, or −1."""
        posts = np.full((CELLS,) * 3, -1)
        posts[_cells(self.points[self.mesh.faces[:, 0]])] = np.arange(len(self.mesh.faces))
        return posts

    def interpolation(self, places: np.ndarray, guesses: np.ndarray | None = None) -> sparse.csr_array:
        """The (places, vertices) barycentric weights. `guesses` of each place's face, or −1, are improved in place."""
        found = np.full(len(places), -1) if guesses is None else guesses
        if (found < 0).all():
            found[:] = self._signposts[_cells(places)]
        weights = _locate(places, self.points, self.mesh.faces, self._across, found)
        starts = np.arange(0, weights.size + 1, 3, dtype=np.int32)
        return sparse.csr_array(
            (weights.ravel(), self.mesh.faces[found].ravel(), starts), (len(places), self.mesh.size)
        )


def resample(values: np.ndarray, areas: np.ndarray, source: Sphere, target: Sphere) -> np.ndarray:
    """(vertices, maps): interpolated on a target as fine as a native mesh, and on others averaged by area."""
    weights = source.interpolation(target.points)
    if target.mesh.size < NATIVE_VERTICES:
        weights = target.interpolation(source.points).T.multiply(areas) + areas.mean() * weights
    return weights @ values / weights.sum(axis=1)[:, None]


def _cells(points: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(((points.T + 1) * (CELLS / 2)).astype(int).clip(0, CELLS - 1))


@jit
def _faces_across(faces: np.ndarray, starts: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """The face beyond the edge that is opposite each corner."""
    across = np.zeros_like(faces)
    for face in range(len(faces)):
        for corner in range(3):
            start, end = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            for other in range(starts[end], starts[end + 1]):
                if ring[other, 0] == start:
                    across[face, corner] = ring[other, 2] // 3
    return across


@jit
def _locate(
    places: np.ndarray, points: np.ndarray, faces: np.ndarray, across: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Walk towards each place. Trying the edges in a changing order keeps the walk from circling."""
    weights, face, turn = np.empty((len(places), 3), np.float32), 0, 1
    for index in range(len(places)):
        place, face, shares = row(places, index), found[index] if found[index] >= 0 else face, (1.0, 1.0, 1.0)
        for _ in range(LONGEST_WALK):
            a, b, c = row(points, faces[face, 0]), row(points, faces[face, 1]), row(points, faces[face, 2])
            shares = dot(place, cross(b, c)), dot(place, cross(c, a)), dot(place, cross(a, b))
            if min(shares) >= -1e-14:
                break
            turn = turn * 75 % 65537
            edge = turn % 3
            while shares[edge] >= -1e-14:
                edge = (edge + 1) % 3
            face = across[face, edge]
        found[index], total = face, sum(shares)
        set_row(weights, index, (shares[0] / total, shares[1] / total, shares[2] / total))
    return weights
