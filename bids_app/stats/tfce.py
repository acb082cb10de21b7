"""Threshold-free cluster enhancement on a mesh (Smith and Nichols 2009), integrated exactly rather than in steps."""

import numpy as np
from scipy import sparse

from bids_app.image.jit import jit


def tfce(statistic: np.ndarray, edges: sparse.csr_array, areas: np.ndarray) -> np.ndarray:
    """The integral of area times height squared, as is usual for surfaces. Each sign forms its own clusters."""
    return _enhance(statistic.astype(float), np.argsort(-np.abs(statistic)), edges.indptr, edges.indices, areas)


@jit
def _enhance(
    values: np.ndarray, order: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """From the top down, each vertex becomes the parent of the clusters that it touches."""
    parent, shortcut, extent = np.full(len(values), -1), np.full(len(values), -1), areas.copy()
    for vertex in order:
        shortcut[vertex] = vertex
        for other in neighbours[starts[vertex] : starts[vertex + 1]]:
            if shortcut[other] >= 0 and values[other] * values[vertex] > 0:
                while shortcut[other] != other:
                    shortcut[other] = shortcut[shortcut[other]]
                    other = shortcut[other]
                if other != vertex:
                    parent[other] = shortcut[other] = vertex
                    extent[vertex] += extent[other]
    enhanced = np.zeros(len(values))
    for vertex in order[::-1]:
        below, floor = (enhanced[parent[vertex]], values[parent[vertex]]) if parent[vertex] >= 0 else (0.0, 0.0)
        enhanced[vertex] = below + extent[vertex] * (values[vertex] ** 3 - floor**3) / 3
    return enhanced
