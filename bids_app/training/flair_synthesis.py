"""Simulated FLAIR: a brain painted from its labels, and what a scanner makes of a patch."""

from functools import partial

import numpy as np
import torch

from bids_app.schema import labels
from bids_app.training import synthesis
from bids_app.training.augment import Rng, blurred, filtered, gaussian_matrix
from bids_app.training.hosts import PATCH, Patch
from bids_app.training.textures import ramp, texture

# Intensity on a scale from white matter (0) to cortex (1): its mean and SD.
GREYNESS = {
    "Cerebral-Cortex": (1, 0),
    "Cerebellum-Cortex": (0.8, 0.4),
    "Cerebellum-White-Matter": (0.2, 0.3),
    "Brain-Stem": (0.2, 0.3),
    "VentralDC": (0.1, 0.3),
    "Thalamus": (0.4, 0.3),
    "Caudate": (0.8, 0.3),
    "Accumbens-area": (1.1, 0.3),
    "Putamen": (0.4, 0.5),
    "Pallidum": (-0.7, 0.5),
    "Hippocampus": (1.35, 0.35),
    "Amygdala": (1.25, 0.3),
}
FLUIDS = [labels.CLASS[name] for name in ("Lateral-Ventricle", "Inf-Lat-Vent", "3rd-Ventricle", "4th-Ventricle")]
IN_SLICE = 0.39  # the share of a thick slice from which it counts as lesion. This keeps the volume of real shapes


def paint(rng: Rng, patch: Patch) -> None:
    """Normal FLAIR, with all that is bright without being lesion."""
    noise = partial(texture, rng, PATCH)
    classes, cortex, csf = patch.classes.round().long(), rng.uniform(0.05, 0.42), 0.03 + 0.45 * rng.random() ** 2
    greyness = np.zeros(len(labels.STRUCTURES))
    greyness[[labels.CLASS[name] for name in GREYNESS]] = rng.normal(*np.transpose(list(GREYNESS.values())))
    grey = blurred(_lookup(greyness, classes), rng.uniform(0.4, 1.0))
    brain = 1 + grey * (cortex + rng.uniform(0.02, 0.07) * (noise(6) + noise(14)))
    brain += rng.uniform(0.01, 0.05) * noise(6) + rng.uniform(0, 0.035) * noise(2.5) + rng.uniform(0, 0.03) * noise(1.2)
    brain += rng.uniform(-0.03, 0.14) * ramp(patch.wall + 5 * noise(6), 20, 4) * ramp(patch.interior, 0.6, 1)

    near = blurred(patch.ventricle, rng.uniform(0.7, 1.2))
    lining = ramp(near, 0.02, 0.25) * (rng.uniform(-0.2, 0.55) + 0.2 * noise(6)).clamp(min=0)
    septum = ramp(blurred(patch.ventricle, 3), 0.3, 0.5) * ramp(patch.places[..., 0].abs(), 9, 5)
    brain += torch.maximum(lining * (0.4 + 0.6 * patch.white), septum * rng.uniform(0, 0.7))
    if rng.random() < 0.3:  # perivascular spaces
        brain *= 1 - ramp(noise(0.8) + 0.4 * noise(6), 2.4, 3.4) * (classes != labels.CORTEX)

    ids = np.r_[:200, 755 - np.arange(200, 256)]
    around = 1.4 * rng.uniform(*synthesis.FLAIR_RANGES.T)
    around[list(synthesis.MATERIALS).index("fluid")] = csf
    fluid = _lookup(around[synthesis.to_materials(ids)], patch.ids.round().long()) * (0.2 * noise(1.2)).exp()
    plexus = rng.uniform(0.5, 1.5) * (1 + 0.3 * noise(1.2))
    fluid = fluid.where(classes != labels.CLASS["choroid-plexus"], plexus)
    if rng.random() < 0.4:  # flow, and plexus that the labels miss
        flow = ramp(noise(2.5) + noise(6) + 0.4 * noise(0.8), 1.2, rng.uniform(1.8, 3.5))
        fluid = fluid.lerp(torch.tensor(rng.uniform(0.8, 1.9)), flow * (1 - ramp(near, 0.9, 0.6) * patch.ventricle))
    tissue = np.ones(len(labels.STRUCTURES))
    tissue[[labels.OUTSIDE, labels.CLASS["choroid-plexus"], *FLUIDS]] = 0
    patch.image = fluid.lerp(brain, _lookup(tissue, classes))


def scanned(rng: Rng, patch: Patch, *, slice_mm: float, painted: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The image, and (x, y, z, 4): the network's three targets and the weight. `slice_mm` is the patch's own."""
    take, restore = [np.eye(size) for size in PATCH], [np.eye(size) for size in PATCH]
    sliced = slice_mm < 3 and rng.random() < 0.55
    if sliced:
        axis = int(rng.choice(3, p=(0.1, 0.1, 0.8)))
        take[axis], restore[axis] = _slices(rng, PATCH[axis], rng.uniform(2, 8.2))
    sigma, sharpening = rng.uniform(0.4, 0.85) if painted else rng.uniform(0.1, 0.6), rng.uniform(-1, 1.2)
    spreads = [gaussian_matrix(size, sigma) for size in PATCH]
    spreads = [own + max(sharpening, 0) * (own - gaussian_matrix(len(own), 1) @ own) for own in spreads]
    image = filtered(patch.image, [first @ second for first, second in zip(take, spreads, strict=True)])
    noise = 0.1 * rng.random() ** 2 * (0.6 if sliced or slice_mm > 3 else 1) + 0.015 * painted
    image = filtered((image + noise * texture(rng, image.shape, float(rng.choice((0, 0.6))))).abs(), restore)

    first_pass = rng.random() < 0.12  # whose white matter is not yet at 1
    gain = rng.uniform(0.75, 1.15) if first_pass else np.exp(rng.normal(0, 0.025))
    image = image ** float(np.exp(rng.normal(0, 0.06 if painted else 0.2)))
    image *= gain * (rng.uniform(0, 0.05) * texture(rng, PATCH, 14)).exp()
    margin = rng.normal(0, 1.2) + rng.uniform(0, 2) * texture(rng, PATCH, 14)
    inside = patch.outside < (margin if painted else margin.clamp(min=0) * (patch.image > 0.03)) + 0.5

    targets = [patch.lesion, patch.white, patch.ventricle, patch.weight]
    if sliced:
        lesion, *others = (filtered(own, take) for own in targets)
        targets = [filtered(own, restore) for own in (ramp(lesion, IN_SLICE - 0.1, IN_SLICE + 0.1), *others)]
    return image.clamp(min=0.02) * inside, torch.stack(targets, dim=-1).clamp_(0, 1)


def _slices(rng: Rng, size: int, mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that average voxels into slices this far apart, perhaps with gaps, and that interpolate them back."""
    distance = np.abs(np.arange(-rng.uniform(0, mm), size + mm, mm)[:, None].clip(0, size - 1) - np.arange(size))
    take, restore = (0.5 + mm * rng.uniform(0.75, 1.05) / 2 - distance).clip(0, 1), (1 - distance.T / mm).clip(min=0)
    return take / take.sum(axis=1, keepdims=True), restore / restore.sum(axis=1, keepdims=True)


def _lookup(table: np.ndarray, indices: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(table).float().take(indices)
