"""Interpolation at voxel coordinates, several times quicker than SciPy's."""

import numpy as np
from scipy import ndimage

from bids_app.image.jit import ONE, inlined, jit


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
    """The index below a coordinate, and the fraction beyond it."""
    inside = min(max(0.0, coordinate), size - 1.001)
    return np.uintp(int(inside)), inside - int(inside)


@inlined
def _along_z(field: np.ndarray, i: np.uintp, j: np.uintp, k: np.uintp, z: float) -> float:
    return field[i, j, k] + z * (field[i, j, k + ONE] - field[i, j, k])


def spline_transform(data: np.ndarray, affine: np.ndarray, shape: tuple[int, ...], outside: float = 0) -> np.ndarray:
    """As `ndimage.affine_transform` with its default, a cubic spline."""
    knots = np.pad(ndimage.spline_filter(data, output=np.dtype(np.float32)), 2, mode="reflect")
    return _spline(
        np.ascontiguousarray(knots), np.ascontiguousarray(affine, float), np.full(shape, outside, np.float32)
    )


@jit
def _spline(knots: np.ndarray, affine: np.ndarray, values: np.ndarray) -> np.ndarray:
    for i, j, k in np.ndindex(values.shape):
        x = affine[0, 0] * i + affine[0, 1] * j + affine[0, 2] * k + affine[0, 3]
        y = affine[1, 0] * i + affine[1, 1] * j + affine[1, 2] * k + affine[1, 3]
        z = affine[2, 0] * i + affine[2, 1] * j + affine[2, 2] * k + affine[2, 3]
        if 0 <= x <= knots.shape[0] - 5 and 0 <= y <= knots.shape[1] - 5 and 0 <= z <= knots.shape[2] - 5:
            along_x, along_y, along_z, total = _weights(x - int(x)), _weights(y - int(y)), _weights(z - int(z)), 0.0
            for a in range(4):
                for b in range(4):
                    line = 0.0
                    for c in range(4):
                        line += (
                            along_z[c]
                            * knots[np.uintp(int(x) + 1 + a), np.uintp(int(y) + 1 + b), np.uintp(int(z) + 1 + c)]
                        )
                    total += along_x[a] * along_y[b] * line
            values[i, j, k] = total
    return values


@jit
def _weights(t: float) -> tuple[float, float, float, float]:
    s = 1 - t
    return s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6
