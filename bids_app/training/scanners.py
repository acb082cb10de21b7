"""What scanning does to a patch whose white matter is at 1."""

import numpy as np
import torch

from bids_app.anatomy import preindicator
from bids_app.training import augment
from bids_app.training.augment import Rng

FIRST_PASS_SHARE = 0.2  # have any scanner's contrast, as the first pass sees it


def acquired(rng: Rng, image: torch.Tensor, usual: tuple[float, float]) -> torch.Tensor:
    """Another scanner's sharpness, contrast, bias and noise. `usual` are the image's CSF and cortex levels."""
    choice = rng.random()
    if choice < 0.35:
        image = image + rng.uniform(0, 1.3) * (image - augment.blurred(image, 0.8))
    elif choice < 0.6:
        image = augment.blurred(image, rng.uniform(0.35, 0.75))
    elif choice < 0.68:
        image = augment.thick_slices(rng, image, rng.uniform(0.4, 1.3))
    if rng.random() < FIRST_PASS_SHARE:
        cortex = rng.uniform(0.42, 0.86)
        levels, spread = (cortex * rng.uniform(0.05, 0.6), cortex), 0.07
    else:
        levels, spread = (usual[0] * rng.uniform(0.6, 1.4), usual[1] + rng.normal(0, 0.02)), 0.025
    image = torch.from_numpy(preindicator.remap(image.numpy(), usual, levels))
    image = augment.biased(rng, image, 1.5 * spread) * float(np.exp(rng.normal(0, spread)))
    noise = augment.blurred(augment.white_noise(rng, image.shape), rng.uniform(0.1, 0.6))
    return (image + 0.07 * rng.random() ** 2 * noise / noise.std()).abs()


def spoilt(rng: Rng, image: torch.Tensor) -> torch.Tensor:
    """With a ghost, or with the ringing of a head that moved between the lines of k-space."""
    axis = int(rng.integers(3))
    if rng.random() < 0.4:
        ghost = image.flip(axis).roll(rng.integers(8, 24, 3).tolist(), (0, 1, 2))
        return image.lerp(ghost, rng.uniform(0.1, 0.4)) if ghost.mean() > 0 else image
    waves = torch.stack(torch.meshgrid(*map(torch.fft.fftfreq, image.shape), indexing="ij"), dim=-1)
    poses = torch.from_numpy(rng.normal(0, rng.uniform(0.4, 2), (int(rng.integers(6, 40)), 3))).float()
    pose = ((waves[..., axis] + 0.5) * len(poses)).long()
    phase = (waves * (poses[pose] - poses[pose[0, 0, 0]])).sum(-1)
    return torch.fft.ifftn(torch.fft.fftn(image) * torch.exp(2j * torch.pi * phase)).abs()
