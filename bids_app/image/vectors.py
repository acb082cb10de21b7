"""Three-vectors as tuples, which compiled loops keep in registers."""

import numpy as np

from bids_app.image.jit import inlined, jit

Vector = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


@inlined
def row(array: np.ndarray, index: int) -> Vector:
    at = np.uintp(index)  # which spares Numba a test for a negative one
    return array[at, 0], array[at, 1], array[at, 2]


@inlined
def set_row(array: np.ndarray, index: int, value: Vector) -> None:
    at = np.uintp(index)
    array[at, 0], array[at, 1], array[at, 2] = value


@jit
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@jit
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit
def unit(a: Vector) -> Vector:
    return plus(ZERO, a, 1 / np.sqrt(dot(a, a) + 1e-40))


@jit
def gap(a: Vector, b: Vector) -> float:
    """The squared distance."""
    return dot(minus(a, b), minus(a, b))
