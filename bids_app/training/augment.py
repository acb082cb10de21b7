"""Random changes of geometry and image quality, shared by all tasks."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

Rng = np.random.Generator


def smooth_noise(rng: Rng, shape: tuple[int, ...], knots: int, channels: int = 1) -> torch.Tensor:
    """(channels, x, y, z) noise with `knots` independent standard normal values along each axis."""
    coarse = torch.from_numpy(rng.standard_normal((channels, knots, knots, knots), np.float32))
    return filtered(coarse, [_linear_matrix(knots, size) for size in shape])


@cache
def _linear_matrix(knots: int, size: int) -> np.ndarray:
    return (1 - np.abs(np.linspace(0, knots - 1, size)[:, None] - np.arange(knots))).clip(min=0)


def white_noise(rng: Rng, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def length(vectors: torch.Tensor) -> torch.Tensor:
    """Along the first axis, where Torch's `norm` is slow."""
    return vectors.square().sum(0).sqrt()


def random_matrix(rng: Rng, degrees: float, zoom: float, stretch: float) -> torch.Tensor:
    """A rotation and scaling; the arguments are standard deviations."""
    rotation = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    return torch.from_numpy(rotation * np.exp(rng.normal(0, zoom) + rng.normal(0, stretch, 3))).float()


def warped_lattice(
    rng: Rng, shape: tuple[int, ...], matrix: torch.Tensor, amplitude: float, knots: int
) -> torch.Tensor:
    """(x, y, z, 3) offsets from a patch's centre, bent by `amplitude` voxels and then multiplied by `matrix`."""
    offsets = amplitude * smooth_noise(rng, shape, knots, 3)
    for own, steps in zip(
        offsets, np.ix_(*(np.arange(size, dtype=np.float32) - (size - 1) / 2 for size in shape)), strict=True
    ):
        own += torch.from_numpy(steps)
    return torch.tensordot(matrix, offsets, 1).movedim(0, -1)


def blurred(image: torch.Tensor, sigma: float | np.ndarray) -> torch.Tensor:
    """By a Gaussian along the last three axes."""
    sigmas = np.broadcast_to(sigma, 3).tolist()
    return filtered(image, [gaussian_matrix(size, own) for size, own in zip(image.shape[-3:], sigmas, strict=True)])


@lru_cache(32)
def gaussian_matrix(size: int, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(np.eye(size), (sigma, 0), truncate=3)


def filtered(image: torch.Tensor, matrices: Sequence[np.ndarray]) -> torch.Tensor:
    """With a (new size, size) matrix applied along each of the last three axes. That is quickest on a patch."""
    x, y, z = (matrix.astype(np.float32) for matrix in matrices)
    planes = y @ (image.numpy() @ z.T)
    return torch.from_numpy(x @ planes.reshape(*planes.shape[:-2], -1)).unflatten(-1, (len(y), len(z)))


def thick_slices(rng: Rng, image: torch.Tensor, sigma: float) -> torch.Tensor:
    """Blur along one random axis."""
    return blurred(image, sigma * np.eye(3)[rng.integers(3)])


def biased(rng: Rng, image: torch.Tensor, strength: float) -> torch.Tensor:
    return image * (rng.uniform(0, strength) * smooth_noise(rng, image.shape, int(rng.integers(2, 5)))[0]).exp()


def blobs(rng: Rng, shape: tuple[int, ...], knots: int) -> torch.Tensor:
    """Soft-edged patches, in 0 to 1, that cover a small share of the volume."""
    field = smooth_noise(rng, shape, knots)[0] + 0.3 * smooth_noise(rng, shape, 3 * knots)[0]
    return ((field - rng.uniform(0.6, 1.3)) * rng.uniform(3, 8)).clamp(0, 1)
