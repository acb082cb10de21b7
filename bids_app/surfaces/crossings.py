"""Faces that pass through other faces."""

import numpy as np

from bids_app.image.jit import inlined, jit
from bids_app.image.vectors import Vector, cross, dot, minus, row

CELL_MM = 1.6
FINE = 8  # bits for the place within a cell
# A corner of a box is three fields of 21 bits in one integer, so that one subtraction compares all its coordinates.
FIELD = 21
GUARDS = sum(1 << FIELD * axis + FIELD - 1 for axis in range(3))


def crossing_faces(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A mask of the faces. Only those that share a cell of a grid are compared."""
    boxes = _boxes(points, faces)
    return _crossings(points, faces, boxes, *_occupied(boxes))


@jit
def _boxes(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(faces, 2): the least and the greatest corner."""
    boxes, origin = np.zeros((len(faces), 2), np.int64), points.min()
    for face in range(len(faces)):
        for axis in range(3):
            a, b, c = points[faces[face, 0], axis], points[faces[face, 1], axis], points[faces[face, 2], axis]
            boxes[face, 0] |= int((min(a, b, c) - origin) * (2**FINE / CELL_MM)) << FIELD * axis
            boxes[face, 1] |= int((max(a, b, c) - origin) * (2**FINE / CELL_MM)) << FIELD * axis
    return boxes


@jit
def _cell(corner: int) -> tuple[int, int, int]:
    mask = 2 ** (FIELD - FINE) - 1
    return corner >> FINE & mask, corner >> FIELD + FINE & mask, corner >> 2 * FIELD + FINE & mask


@jit
def _occupied(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell's members end, and the members: 8 × a box's number, plus a bit for each axis that it starts."""
    x = y = z = 0
    for corner in boxes[:, 1]:
        x, y, z = max(x, _cell(corner)[0] + 1), max(y, _cell(corner)[1] + 1), max(z, _cell(corner)[2] + 1)
    places, members = np.zeros(x * y * z + 1, np.int32), np.empty(0, np.int32)
    for counting in (True, False):
        for face in range(len(boxes)):
            low, high = _cell(boxes[face, 0]), _cell(boxes[face, 1])
            for i in range(low[0], high[0] + 1):
                for j in range(low[1], high[1] + 1):
                    for k in range(low[2], high[2] + 1):
                        cell = (i * y + j) * z + k
                        if not counting:
                            members[places[cell]] = 8 * face + 4 * (i == low[0]) + 2 * (j == low[1]) + (k == low[2])
                        places[cell + counting] += 1
        if counting:
            for cell in range(len(places) - 1):
                places[cell + 1] += places[cell]
            members = np.empty(places[-1], np.int32)
    return places, members


@jit
def _crossings(
    points: np.ndarray, faces: np.ndarray, boxes: np.ndarray, ends: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """A pair is tested in the first cell that it shares: there one or the other begins, on each axis."""
    found, start = np.zeros(len(faces), np.bool_), 0
    near = np.empty(len(faces), np.int32)
    for end in ends:
        for place in range(start, end):
            one, count = members[place], 0
            low, high = boxes[np.uintp(one >> 3), 0], boxes[np.uintp(one >> 3), 1] | GUARDS
            for later in range(place + 1, end):
                other = members[np.uintp(later)]
                index = np.uintp(other >> 3)
                overlap = high - boxes[index, 0] & (boxes[index, 1] | GUARDS) - low & GUARDS
                near[np.uintp(count)] = index
                count += (overlap == GUARDS) & ((one | other) & 7 == 7)
            for face in near[:count]:
                a, b = row(faces, one >> 3), row(faces, face)
                if _pierces(points, a, b) or _pierces(points, b, a):
                    found[one >> 3] = found[face] = True
        start = end
    return found


@inlined
def _pierces(points: np.ndarray, face: tuple[int, int, int], target: tuple[int, int, int]) -> bool:
    """Whether an edge of the face, which has no vertex in common with the target, passes through it."""
    free = _is_free(face[0], target), _is_free(face[1], target), _is_free(face[2], target)
    if free[0] + free[1] + free[2] < 2:
        return False
    a, b, c = row(points, target[0]), row(points, target[1]), row(points, target[2])
    p, q, r = row(points, face[0]), row(points, face[1]), row(points, face[2])
    normal = cross(minus(b, a), minus(c, a))
    u, v, w = dot(minus(p, a), normal), dot(minus(q, a), normal), dot(minus(r, a), normal)
    return (
        (free[0] & free[1] & (u * v < 0) and _aims_at(p, q, a, b, c))
        or (free[1] & free[2] & (v * w < 0) and _aims_at(q, r, a, b, c))
        or (free[2] & free[0] & (w * u < 0) and _aims_at(r, p, a, b, c))
    )


@jit
def _is_free(vertex: int, face: tuple[int, int, int]) -> bool:
    return (vertex != face[0]) & (vertex != face[1]) & (vertex != face[2])


@jit
def _aims_at(start: Vector, end: Vector, a: Vector, b: Vector, c: Vector) -> bool:
    line, a, b, c = minus(end, start), minus(a, start), minus(b, start), minus(c, start)
    u, v, w = dot(line, cross(a, b)), dot(line, cross(b, c)), dot(line, cross(c, a))
    return min(u, v, w) > 0 or max(u, v, w) < 0
