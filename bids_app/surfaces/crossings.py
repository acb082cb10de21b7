"""Faces that pass through other faces."""

import numpy as np

from bids_app.image.jit import jit
from bids_app.surfaces.vectors import Vector, cross, dot, minus, row

CELL_MM = 1.6


def crossing_faces(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A mask of the faces. Only those that share a cell of a grid are compared."""
    boxes = _boxes(points, faces)
    boxes -= boxes[:, 0].min(initial=np.inf)
    shape = np.array([int(boxes[:, 1, axis].max(initial=0)) + 1 for axis in range(3)])
    return _crossings(points, faces, boxes, shape, *_occupied(boxes, shape))


@jit
def _boxes(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(faces, 2, 3): the least and the greatest coordinates, in cells."""
    boxes = np.empty((len(faces), 2, 3), np.float32)
    for face in range(len(faces)):
        for axis in range(3):
            a, b, c = points[faces[face, 0], axis], points[faces[face, 1], axis], points[faces[face, 2], axis]
            boxes[face, 0, axis], boxes[face, 1, axis] = min(a, b, c) / CELL_MM, max(a, b, c) / CELL_MM
    return boxes


@jit
def _occupied(boxes: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells that the boxes reach, in order, and the box in each."""
    places = np.zeros(shape.prod() + 1, np.int32)
    cells = members = np.empty(0, np.int32)
    for counting in (True, False):
        for face in range(len(boxes)):
            for i in range(int(boxes[face, 0, 0]), int(boxes[face, 1, 0]) + 1):
                for j in range(int(boxes[face, 0, 1]), int(boxes[face, 1, 1]) + 1):
                    for k in range(int(boxes[face, 0, 2]), int(boxes[face, 1, 2]) + 1):
                        cell = (i * shape[1] + j) * shape[2] + k
                        if not counting:
                            cells[places[cell]], members[places[cell]] = cell, face
                        places[cell + counting] += 1
        if counting:
            for cell in range(len(places) - 1):
                places[cell + 1] += places[cell]
            cells, members = np.empty(places[-1], np.int32), np.empty(places[-1], np.int32)
    return cells, members


@jit
def _crossings(
    points: np.ndarray, faces: np.ndarray, boxes: np.ndarray, shape: np.ndarray, cells: np.ndarray, members: np.ndarray
) -> np.ndarray:
    found = np.zeros(len(faces), np.bool_)
    for place in range(len(cells)):
        one, later = members[place], place + 1
        while later < len(cells) and cells[later] == cells[place]:
            other, cell, overlap = members[later], 0, True
            later += 1
            for axis in range(3):
                low = max(boxes[one, 0, axis], boxes[other, 0, axis])
                overlap &= low <= min(boxes[one, 1, axis], boxes[other, 1, axis])
                cell = cell * shape[axis] + int(low)
            if overlap and cell == cells[place]:  # a pair is tested in the first cell that it shares
                a, b = row(faces, one), row(faces, other)
                if _pierces(points, a, b) or _pierces(points, b, a):
                    found[one] = found[other] = True
    return found


@jit
def _pierces(points: np.ndarray, face: tuple[int, int, int], target: tuple[int, int, int]) -> bool:
    """Whether an edge of the face, which has no vertex in common with the target, passes through it."""
    free = face[0] not in target, face[1] not in target, face[2] not in target
    if free[0] + free[1] + free[2] < 2:
        return False
    a, b, c = row(points, target[0]), row(points, target[1]), row(points, target[2])
    p, q, r = row(points, face[0]), row(points, face[1]), row(points, face[2])
    normal = cross(minus(b, a), minus(c, a))
    u, v, w = dot(minus(p, a), normal), dot(minus(q, a), normal), dot(minus(r, a), normal)
    return (
        (free[0] and free[1] and u * v < 0 and _aims_at(p, q, a, b, c))
        or (free[1] and free[2] and v * w < 0 and _aims_at(q, r, a, b, c))
        or (free[2] and free[0] and w * u < 0 and _aims_at(r, p, a, b, c))
    )


@jit
def _aims_at(start: Vector, end: Vector, a: Vector, b: Vector, c: Vector) -> bool:
    line, a, b, c = minus(end, start), minus(a, start), minus(b, start), minus(c, start)
    u, v, w = dot(line, cross(a, b)), dot(line, cross(b, c)), dot(line, cross(c, a))
    return min(u, v, w) > 0 or max(u, v, w) < 0
