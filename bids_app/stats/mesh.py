"""A surface for statistics, which may be open or in several pieces, and smoothing along it. Lengths are in mm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from bids_app.surfaces import mesh

SOURCES_AT_ONCE = 256


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray
    faces: np.ndarray

    @cached_property
    def edges(self) -> sparse.csr_array:
        ends = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        edges = sparse.csr_array((np.ones(self.faces.size, bool), ends), (len(self.points),) * 2)
        return edges + edges.T

    @cached_property
    def areas(self) -> np.ndarray:
        """Of the vertices."""
        return mesh.Mesh(self.faces).vertex_areas(self.points)

    def kernel(self, fwhm: float) -> sparse.csr_array:
        """Each vertex's weights: area times a Gaussian of the distance along the surface, out to 3.5 SDs."""
        if not fwhm:
            return sparse.eye_array(len(self.points), dtype=np.float32, format="csr")
        sd = fwhm / np.sqrt(8 * np.log(2))
        start, end = (self.edges @ self.edges).nonzero()  # paths along single edges zigzag, and are too long
        steps = sparse.csr_array((np.linalg.norm(self.points[start] - self.points[end], axis=1), (start, end)))
        parts = []
        for sources in np.array_split(np.arange(len(self.points)), len(self.points) // SOURCES_AT_ONCE + 1):
            distances = csgraph.dijkstra(steps, indices=sources, limit=3.5 * sd)
            near = np.nonzero(distances < np.inf)
            weights = np.exp(-((distances[near] / sd) ** 2) / 2) * self.areas[near[1]]
            parts.append(sparse.csr_array((weights, near), distances.shape, np.float32))
        return sparse.vstack(parts, "csr")


def smooth(values: np.ndarray, kernel: sparse.csr_array) -> np.ndarray:
    """Of (maps, vertices). A NaN adds nothing to its neighbours, and takes their mean."""
    known = np.isfinite(values.T)
    with np.errstate(invalid="ignore"):
        return (kernel @ np.where(known, values.T, 0) / (kernel @ known.astype(np.float32))).T
