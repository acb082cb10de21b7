"""Tensors at any points. Torch's `grid_sample` takes several times as long on a CPU."""

import numpy as np
import torch

from bids_app.image.interpolation import cell
from bids_app.image.jit import ONE, jit


def sample(channels: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Interpolate (channels, x, y, z) at (..., 3) voxel coordinates, giving (channels, ...). Outside is zero."""
    if min(channels.shape[1:]) < 2:
        raise ValueError("interpolation needs two voxels along each axis")
    values = _sample(channels.float().numpy(), _axes(points))
    return torch.from_numpy(values).reshape(-1, *points.shape[:-1])


def sample_classes(classes: torch.Tensor, count: int, points: torch.Tensor) -> torch.Tensor:
    """(count, ...): each class's indicator, interpolated at (..., 3) points. Beyond the array, its edge holds."""
    shares = np.zeros((count, *points.shape[:-1]), np.float32)
    _add_shares(shares.reshape(count, -1), classes.numpy(), _axes(points))
    return torch.from_numpy(shares)


def _axes(points: torch.Tensor) -> np.ndarray:
    return points.movedim(-1, 0).reshape(3, -1).float().contiguous().numpy()


@jit
def _sample(channels: np.ndarray, points: np.ndarray) -> np.ndarray:
    values = np.empty((len(channels), points.shape[1]), np.float32)
    for index in range(points.shape[1]):
        i, x0, x1 = _taps(points[0, index], channels.shape[1])
        j, y0, y1 = _taps(points[1, index], channels.shape[2])
        k, z0, z1 = _taps(points[2, index], channels.shape[3])
        for own in range(len(channels)):
            total = np.float32(0)
            for a, b, weight in (
                (i, j, x0 * y0),
                (i, j + ONE, x0 * y1),
                (i + ONE, j, x1 * y0),
                (i + ONE, j + ONE, x1 * y1),
            ):
                total += weight * (z0 * channels[own, a, b, k] + z1 * channels[own, a, b, k + ONE])
            values[own, index] = total
    return values


@jit
def _taps(coordinate: float, size: int) -> tuple[np.uintp, np.float32, np.float32]:
    """The first of two voxels in the array, and their weights."""
    first = int(min(max(0.0, coordinate), size - 2.0))
    low, high = 1 - abs(coordinate - first), 1 - abs(coordinate - first - 1)
    return np.uintp(first), np.float32(max(low, 0.0)), np.float32(max(high, 0.0))


@jit
def _add_shares(shares: np.ndarray, classes: np.ndarray, points: np.ndarray) -> None:
    for index in range(points.shape[1]):
        (i, x), (j, y) = cell(points[0, index], classes.shape[0]), cell(points[1, index], classes.shape[1])
        k, z = cell(points[2, index], classes.shape[2])
        for a, along_x in ((i, 1 - x), (i + ONE, x)):
            for b, along_y in ((j, 1 - y), (j + ONE, y)):
                shares[classes[a, b, k], index] += along_x * along_y * (1 - z)
                shares[classes[a, b, k + ONE], index] += along_x * along_y * z
