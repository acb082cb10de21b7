"""Simulated heads, made from Nilearn's bundled template, for the demo and the tests."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy import ndimage

from bids_app.image.morphology import filled
from bids_app.image.sampling import sample
from bids_app.io.images import load_volume
from bids_app.io.templates import bundled_template
from bids_app.training import augment
from bids_app.volume import Volume

SHAPE = (170, 206, 174)
SHRINK = 1.14  # the template is larger than a usual head
# Millimetres outside the brain, and the intensity there: CSF, skull with marrow, scalp, air.
LAYERS = ((0, 0.2), (3, 0.15), (4, 0.06), (6, 0.35), (8, 0.06), (10, 0.6), (12, 1.3), (14, 0.6), (16, 0))


@dataclass(frozen=True)
class Scanner:
    gain: float = 400
    grey_white_ratio: float = 0.68
    noise: float = 0.02


def simulate_head(seed: int, scanner: Scanner, atrophy_mm: float = 0) -> Volume:
    """A 1 mm T1w head. The seed sets its shape, bias field and noise; atrophy moves the pial surface inwards."""
    rng = np.random.default_rng(seed)
    template, fractions, distance = _anatomy()
    tissue, whiteness = fractions
    if atrophy_mm:
        tissue = tissue - atrophy_mm * (tissue - ndimage.minimum_filter(tissue, 3)) * (1 - whiteness)
    grey = scanner.grey_white_ratio
    head = tissue * (grey + (1 - grey) * whiteness) + (1 - tissue) * np.interp(distance, *np.transpose(LAYERS))
    bent = augment.warped_lattice(rng, SHAPE, augment.random_matrix(rng, 2, 0.015, 0.01) * SHRINK, 1.5, knots=5)
    image = sample(torch.from_numpy(head).float()[None], bent + (torch.tensor(head.shape) - 1) / 2)[0]
    image = augment.biased(rng, image, 0.12) + scanner.noise * augment.white_noise(rng, SHAPE)
    return template.like((scanner.gain * image.abs()).round().numpy().astype(np.int16))


@cache
def _anatomy() -> tuple[Volume, tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The template; how much of each voxel is tissue, and how white; and the distance outside the brain.

    The template is an average of many people, so its edges are sharpened to those of a single brain.
    """
    template = load_volume(bundled_template())
    template = template.on(template.grid.crop((slice(6, 191), slice(4, 229), slice(-10, 180))))
    white = load_volume(bundled_template("wm")).on(template.grid).data
    level = template.data / np.median(template.data[white > 0.95 * white.max()])
    sharp = level + 1.0 * (level - ndimage.gaussian_filter(level, 2))
    tissue = np.clip((sharp - 0.48) / 0.14, 0, 1)
    whiteness = np.clip((level - 0.80) / 0.13, 0, 1)
    coarse = template.like(filled(level > 0)).at_spacing(2)
    distance = coarse.like(ndimage.gaussian_filter(ndimage.distance_transform_edt(coarse.data < 0.5, 2), 1.5))
    return template, (tissue, whiteness), distance.on(template.grid).data
