"""Random changes of geometry and image quality, shared by all tasks."""

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn import functional

from bids_app.networks.inference import lattice

Rng = np.random.Generator


def smooth_noise(rng: Rng, shape: tuple[int, ...], knots: int, channels: int = 1) -> torch.Tensor:
    """(channels, x, y, z) noise with `knots` independent standard normal values along each axis."""
    coarse = torch.from_numpy(rng.standard_normal((1, channels, knots, knots, knots), np.float32))
    return functional.interpolate(coarse, shape, mode="trilinear", align_corners=True)[0]


def white_noise(rng: Rng, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def random_matrix(rng: Rng, degrees: float, zoom: float, stretch: float) -> torch.Tensor:
    """A rotation and scaling; the arguments are standard deviations."""
    rotation = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    return torch.from_numpy(rotation * np.exp(rng.normal(0, zoom) + rng.normal(0, stretch, 3))).float()


def warped_lattice(
    rng: Rng, shape: tuple[int, ...], matrix: torch.Tensor, amplitude: float, knots: int
) -> torch.Tensor:
    """(x, y, z, 3) offsets from a patch's centre, bent by `amplitude` voxels and then multiplied by `matrix`."""
    offsets = lattice(shape) - (torch.tensor(shape) - 1) / 2
    return (offsets + amplitude * smooth_noise(rng, shape, knots, 3).movedim(0, -1)) @ matrix.T


def blurred(image: torch.Tensor, sigma: float | np.ndarray) -> torch.Tensor:
    return torch.from_numpy(ndimage.gaussian_filter(image.numpy(), sigma, truncate=3))


def thick_slices(rng: Rng, image: torch.Tensor, sigma: float) -> torch.Tensor:
    """Blur along one random axis."""
    return blurred(image, sigma * np.eye(3)[rng.integers(3)])


def biased(rng: Rng, image: torch.Tensor, strength: float) -> torch.Tensor:
    return image * (rng.uniform(0, strength) * smooth_noise(rng, image.shape, int(rng.integers(2, 5)))[0]).exp()


def blobs(rng: Rng, shape: tuple[int, ...], knots: int) -> torch.Tensor:
    """Soft-edged patches, in 0 to 1, that cover a small share of the volume."""
    field = smooth_noise(rng, shape, knots)[0] + 0.3 * smooth_noise(rng, shape, 3 * knots)[0]
    return ((field - rng.uniform(0.6, 1.3)) * rng.uniform(3, 8)).clamp(0, 1)
