"""Trilinear interpolation at voxel coordinates, several times quicker than SciPy's. Beyond the array, its edge holds."""

import numpy as np

from bids_app.image.jit import jit

ONE = np.uintp(1)  # unsigned indices spare Numba a test for negative ones


@jit
def interpolate(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty(len(points))
    for index in range(len(points)):
        values[index] = value_at(field, (points[index, 0], points[index, 1], points[index, 2]))
    return values


@jit
def interpolate_rows(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From (x, y, z, channels) to (points, channels)."""
    rows = np.zeros((len(points), field.shape[3]), np.float32)
    for index in range(len(points)):
        (i, x), (j, y) = cell(points[index, 0], field.shape[0]), cell(points[index, 1], field.shape[1])
        k, z = cell(points[index, 2], field.shape[2])
        for corner in range(4):
            a, b = np.uintp(corner >> 1), np.uintp(corner & 1)
            weight = (x if a else 1 - x) * (y if b else 1 - y)
            low, high = np.float32(weight * (1 - z)), np.float32(weight * z)
            for channel in range(field.shape[3]):
                rows[index, channel] += (
                    low * field[i + a, j + b, k, channel] + high * field[i + a, j + b, k + ONE, channel]
                )
    return rows


@jit
def value_at(field: np.ndarray, point: tuple[float, float, float]) -> float:
    (i, x), (j, y), (k, z) = (
        cell(point[0], field.shape[0]),
        cell(point[1], field.shape[1]),
        cell(point[2], field.shape[2]),
    )
    near = (1 - y) * _along_z(field, i, j, k, z) + y * _along_z(field, i, j + ONE, k, z)
    far = (1 - y) * _along_z(field, i + ONE, j, k, z) + y * _along_z(field, i + ONE, j + ONE, k, z)
    return near + x * (far - near)


@jit
def cell(coordinate: float, size: int) -> tuple[np.uintp, float]:
    """The index below a coordinate, and the fraction beyond it."""
    inside = min(max(0.0, coordinate), size - 1.001)
    return np.uintp(int(inside)), inside - int(inside)


@jit
def _along_z(field: np.ndarray, i: np.uintp, j: np.uintp, k: np.uintp, z: float) -> float:
    return field[i, j, k] + z * (field[i, j, k + ONE] - field[i, j, k])
