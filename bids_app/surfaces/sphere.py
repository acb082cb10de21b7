"""A mesh on the unit sphere, kept free of folds.

Each vertex in turn takes a Newton step on an energy with three terms: the Dirichlet energy, which keeps angles; a
barrier, which keeps areas and is infinite at a fold; and any pull from the registration.
"""

import numpy as np

from bids_app.image.jit import inlined, jit
from bids_app.image.vectors import ZERO, Vector, cross, dot, gap, minus, plus, row, set_row, unit
from bids_app.surfaces.decimation import Step
from bids_app.surfaces.mesh import Mesh

BARRIER = 0.5
OVERSHOOT = 1.6
ROUNDNESS = 0.1  # thin faces are made a little more like equilateral ones
MOST_AREA_LOST = 0.6  # by a face in one step


class Embedding:
    """One mesh, with the shape and the area that each of its faces should have."""

    def __init__(self, mesh: Mesh, shape: np.ndarray, areas: np.ndarray) -> None:
        """Angles come from the points `shape`, and sizes from the vertices' `areas`."""
        self.mesh = mesh
        shares = (areas / np.diff(mesh.rings[0]))[mesh.faces].sum(axis=1)
        whole = 8 * np.pi * len(shares) / (len(shares) + 30)  # doubled; few flat faces cover less than the sphere
        self.springs = _springs(shape, mesh.faces, shares * whole / shares.sum(), mesh.rings[1])

    def relax(
        self, sphere: np.ndarray, sweeps: int, pulls: np.ndarray | None = None, only: np.ndarray | None = None
    ) -> None:
        """`pulls` is (vertices, 4, 3): a quadratic energy's gradient at these places, and its Hessian."""
        vertices = np.arange(self.mesh.size) if only is None else only
        pace = OVERSHOOT if only is None and self.mesh.size > 100 else 1.0
        anchors, pulls = (sphere, np.empty((0, 4, 3))) if pulls is None else (sphere.copy(), pulls)
        for _ in range(sweeps):
            _sweep(sphere, *self.mesh.rings, self.springs, vertices, pace, anchors, pulls)


def tetrahedron(mesh: Mesh) -> np.ndarray:
    corners = (2 * np.eye(4, 3) - 1 + [[0], [0], [0], [2]]) / np.sqrt(3)
    return -corners if mesh.folds(corners) else corners


def reinsert(step: Step, coarse: np.ndarray) -> np.ndarray:
    """Put the vertices of a step back, each where it folds no face."""
    sphere = step.refine(coarse)
    _settle(sphere, *step.fine.rings, step.into)
    return sphere


@jit
def _settle(sphere: np.ndarray, starts: np.ndarray, ring: np.ndarray, into: np.ndarray) -> None:
    """Amid its neighbours or else, since that is always possible, just beside the vertex that it had merged into."""
    for vertex in range(len(sphere)):
        host = into[vertex]
        if host == vertex:
            continue
        place, inward, reach, best = unit(row(sphere, vertex)), ZERO, 0.0, -np.inf
        for attempt in range(40):
            least, total = np.inf, 0.0
            for corner in range(starts[vertex], starts[vertex + 1]):
                ahead, behind = ring[corner, 0], ring[corner, 1]
                side = cross(row(sphere, ahead), row(sphere, behind))
                least, total = min(least, dot(place, side)), total + dot(place, side)
                if attempt == 0 and (host == ahead or host == behind):  # noqa: SIM109
                    inward, reach = plus(inward, unit(side), 1.0), max(reach, np.sqrt(dot(side, side)))
            if least > best:
                set_row(sphere, vertex, place)
            if least > 0.02 * abs(total) or 0 < least < best:
                break
            best, place = max(best, least), unit(plus(row(sphere, host), unit(inward), reach * 0.5 ** (attempt + 1)))


@jit
def _springs(shape: np.ndarray, faces: np.ndarray, areas: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """For each row of the ring: the cotangent weights of the edges ahead and behind, and the face's doubled area."""
    cotangents = np.empty(faces.shape)
    for face in range(len(faces)):
        p, q, r = row(shape, faces[face, 0]), row(shape, faces[face, 1]), row(shape, faces[face, 2])
        a, b, c = gap(q, r), gap(r, p), gap(p, q)
        extra = ROUNDNESS * (a + b + c) / 3 + 1e-9
        a, b, c = a + extra, b + extra, c + extra
        size = np.sqrt(2 * (a * b + b * c + c * a) - a * a - b * b - c * c)
        set_row(cotangents, face, ((b + c - a) / size, (c + a - b) / size, (a + b - c) / size))
    springs = np.empty(ring.shape)
    for index in range(len(ring)):
        face, corner = divmod(ring[index, 2], 3)
        set_row(springs, index, (cotangents[face, (corner + 2) % 3], cotangents[face, (corner + 1) % 3], areas[face]))
    return springs


@jit
def _sweep(
    sphere: np.ndarray,
    starts: np.ndarray,
    ring: np.ndarray,
    springs: np.ndarray,
    vertices: np.ndarray,
    pace: float,
    anchors: np.ndarray,
    pulls: np.ndarray,
) -> None:
    growth = np.empty((np.diff(starts).max(), 2))  # of each face's area, relative to itself, along east and north
    for vertex in vertices:
        here = row(sphere, vertex)
        east = unit(cross(here, (0.0, 0.0, 1.0) if abs(here[2]) < 0.8 else (1.0, 0.0, 0.0)))
        north, slope, ee, en, nn = cross(here, east), ZERO, 0.0, 0.0, 0.0
        for index, corner in enumerate(range(starts[vertex], starts[vertex + 1])):
            ahead, behind = row(sphere, ring[corner, 0]), row(sphere, ring[corner, 1])
            to_ahead, to_behind, wanted = row(springs, corner)
            side = cross(ahead, behind)
            inverse = 1 / dot(here, side)
            barrier = BARRIER * wanted * (wanted * inverse) ** 2
            slope = plus(plus(plus(slope, ahead, -to_ahead), behind, -to_behind), side, -barrier * inverse)
            e, n = growth[index, 0], growth[index, 1] = dot(side, east) * inverse, dot(side, north) * inverse
            ee += to_ahead + to_behind + 3 * barrier * e * e
            nn += to_ahead + to_behind + 3 * barrier * n * n
            en += 3 * barrier * e * n
        if len(pulls):
            moved = _times(pulls, vertex, minus(here, row(anchors, vertex)))
            slope = plus(plus(slope, row(pulls[vertex], 0), 1.0), moved, 1.0)
            along_east = _times(pulls, vertex, east)
            ee, en = ee + dot(along_east, east), en + dot(along_east, north)
            nn += dot(_times(pulls, vertex, north), north)
        scale, e, n = -pace / (ee * nn - en * en), dot(slope, east), dot(slope, north)
        e, n = scale * (nn * e - en * n), scale * (ee * n - en * e)
        lost = max(MOST_AREA_LOST, 2 * np.sqrt(e * e + n * n))
        for index in range(starts[vertex + 1] - starts[vertex]):
            lost = max(lost, -growth[index, 0] * e - growth[index, 1] * n)
        if scale < 0 and np.isfinite(e + n):
            share = MOST_AREA_LOST / lost
            set_row(sphere, vertex, unit(plus(plus(here, east, share * e), north, share * n)))


@inlined
def _times(pulls: np.ndarray, vertex: int, vector: Vector) -> Vector:
    own = pulls[vertex]
    return dot(row(own, 1), vector), dot(row(own, 2), vector), dot(row(own, 3), vector)
