"""Coarser meshes of the same topology, by merging vertices into their neighbours (Hoppe 1996)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bids_app.image.jit import jit
from bids_app.image.vectors import gap, row
from bids_app.surfaces.mesh import Mesh

TETRAHEDRON = 4


@dataclass(frozen=True)
class Step:
    """From a mesh to the next coarser. No two of the vertices that go are neighbours."""

    fine: Mesh
    into: np.ndarray  # the fine vertex that each merges into: itself, if it is kept

    @cached_property
    def kept(self) -> np.ndarray:
        return self.into == np.arange(self.fine.size)

    @cached_property
    def coarse(self) -> Mesh:
        return Mesh(_renumbered(self.fine.faces, (np.cumsum(self.kept, dtype=np.int32) - 1)[self.into]))

    def refine(self, values: np.ndarray) -> np.ndarray:
        """A vertex that comes back takes the mean of its neighbours."""
        fine = np.empty((self.fine.size, *values.shape[1:]), values.dtype)
        fine[self.kept] = values
        fine[~self.kept] = self._heirs @ fine
        return fine

    def coarsen(self, amounts: np.ndarray) -> np.ndarray:
        """A vertex that goes shares what it has among its neighbours."""
        return (amounts + self._heirs.T @ amounts[~self.kept])[self.kept]

    @cached_property
    def _heirs(self) -> sparse.csr_array:
        return self.fine.neighbours[np.flatnonzero(~self.kept)]


def decimate(mesh: Mesh, points: np.ndarray, candidates: np.ndarray) -> Step:
    """Remove as many of these vertices as can go at once, in their order, each along a short edge."""
    return Step(mesh, _merges(points, *mesh.rings, candidates))


@jit
def _merges(points: np.ndarray, starts: np.ndarray, ring: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    size = left = len(points)
    into, beside, counted = np.arange(size), np.full(size, -1), np.full(size, -1)
    has_taken = np.zeros(size, np.bool_)
    stays = np.zeros(size, np.bool_)
    for vertex in candidates:
        if stays[vertex] or left == TETRAHEDRON:
            continue
        for corner in range(starts[vertex], starts[vertex + 1]):
            beside[ring[corner, 0]] = vertex
        least = np.inf
        for corner in range(starts[vertex], starts[vertex + 1]):
            other, shared = ring[corner, 0], 0
            cost = (gap(row(points, vertex), row(points, other)) + 1e-9) * (starts[other + 1] - starts[other]) ** 2
            if has_taken[other] or cost >= least:
                continue
            for far in range(starts[other], starts[other + 1]):
                third = into[ring[far, 0]]
                shared += beside[third] == vertex and counted[third] != corner
                counted[third] = corner
            if shared == 2:  # a third neighbour in common would pinch the surface
                least, into[vertex] = cost, other
        if into[vertex] != vertex:
            has_taken[into[vertex]], left = True, left - 1
            for corner in range(starts[vertex], starts[vertex + 1]):
                stays[ring[corner, 0]] = True
    return into


@jit
def _renumbered(faces: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    kept, count = np.empty_like(faces), 0
    for face in range(len(faces)):
        first, second, third = numbers[faces[face, 0]], numbers[faces[face, 1]], numbers[faces[face, 2]]
        kept[count, 0], kept[count, 1], kept[count, 2] = first, second, third
        count += first != second and second != third and third != first
    return kept[:count]
