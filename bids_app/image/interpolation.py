"""Interpolation at voxel coordinates, several times quicker than SciPy's."""

from functools import cache
from typing import Literal

import numpy as np
from scipy import ndimage

from bids_app.image.jit import ONE, inlined, jit
from bids_app.image.vectors import plus, row
from bids_app.volume import in_c_order

SPLINE_MARGIN = 2


@jit
def interpolate(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Trilinear. Beyond the array, its edge holds."""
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


@inlined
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
    """The index below a coordinate, and the fraction beyond it. An axis must have two voxels."""
    inside = min(max(0.0, coordinate), size - 1.001)
    return np.uintp(int(inside)), inside - int(inside)


@inlined
def _along_z(field: np.ndarray, i: np.uintp, j: np.uintp, k: np.uintp, z: float) -> float:
    return field[i, j, k] + z * (field[i, j, k + ONE] - field[i, j, k])


def affine_transform(
    data: np.ndarray, affine: np.ndarray, shape: tuple[int, ...], order: Literal[0, 1, 3], outside: float = 0
) -> np.ndarray:
    """As SciPy's, in float32: the nearest voxel, trilinear, or a cubic spline."""
    if order == 1 and min(data.shape) < 2:
        raise ValueError("interpolation needs two voxels along each axis")
    if order == 3:
        data = np.pad(ndimage.spline_filter(data, output=np.dtype(np.float32)), SPLINE_MARGIN, mode="reflect")
    field, values = in_c_order(data, np.float32, copy=False), np.full(shape, outside, np.float32)
    return _transform(field, np.ascontiguousarray(affine, float), order, values)


@jit
def _transform(field: np.ndarray, affine: np.ndarray, order: int, values: np.ndarray) -> np.ndarray:
    extra = 1 - 1e-6 + (2 * SPLINE_MARGIN if order == 3 else 0)
    last_x, last_y, last_z = field.shape[0] - extra, field.shape[1] - extra, field.shape[2] - extra
    for i, j in np.ndindex(values.shape[:2]):
        first = plus(plus(row(affine.T, 3), row(affine.T, 0), i), row(affine.T, 1), j)
        for k in range(values.shape[2]):
            x, y, z = plus(first, (affine[0, 2], affine[1, 2], affine[2, 2]), k)
            if min(x, y, z) < -1e-6 or x > last_x or y > last_y or z > last_z:
                continue
            if order == 0:
                values[i, j, k] = field[np.uintp(x + 0.5), np.uintp(y + 0.5), np.uintp(z + 0.5)]
            else:
                values[i, j, k] = value_at(field, (x, y, z)) if order == 1 else _spline_at(field, x, y, z)
    return values


@inlined
def _spline_at(knots: np.ndarray, x: float, y: float, z: float) -> float:
    i, j, k, total = int(x), int(y), int(z), 0.0
    along_x, along_y, along_z = _weights(x - i), _weights(y - j), _weights(z - k)
    for a in range(4):
        for b in range(4):
            line = 0.0
            for c in range(4):
                line += along_z[c] * knots[np.uintp(i + 1 + a), np.uintp(j + 1 + b), np.uintp(k + 1 + c)]
            total += along_x[a] * along_y[b] * line
    return total


@jit
def _weights(t: float) -> tuple[float, float, float, float]:
    s = 1 - t
    return s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6


@cache
def warm_up() -> None:
    """Load these loops, and with the first of them Numba itself."""
    field, points = np.zeros((2, 2, 2), np.float32), np.zeros((1, 3))
    for own in (field, field.astype(float)):
        interpolate(own, points)
    interpolate_rows(field[..., None].copy(), points)
    affine_transform(field, np.eye(4), field.shape, order=1)
